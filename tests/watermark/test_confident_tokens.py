"""The guarantee, in every way of serving, on random keys, logits and settings. The samplers are not ours."""

import random
from functools import partial
from unittest import mock

import fake_vllm
import pytest
import tiny
import torch
from keyed import movable_words, words
from transformers import ContinuousBatchingConfig, GenerationConfig, LogitsProcessor

from hf_guard import GINSEWLogitsProcessor, WatermarkKey, watermark_model

KEY = WatermarkKey.for_ginsew(None, tokenizer=tiny.tokenizer(), secret="test", variant="layered")
WORDS = movable_words(KEY)
FILLERS = tiny.tokenizer()(", a and of in").input_ids
ROWS = 24
PROMPTS = torch.tensor(WORDS[:ROWS])[:, None]
SEEDS = pytest.mark.parametrize("seed", range(6))
assert [words(KEY)[token] for token in FILLERS] == [",", "a", "and", "of", "in"]


def case(seed):
    """A key, sampler settings, and rows of logits in which a few words and fillers compete above a long tail."""
    draw, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    cuts = [
        {},
        {"top_k": 20},
        {"top_p": 0.9},
        {"min_p": 0.05},
        {"top_k": 200, "top_p": 0.8},
        {"top_k": 8, "top_p": 0.9},
    ]
    settings = {"temperature": draw.uniform(0.5, 1.2), "top_k": 0} | cuts[seed]
    logits = torch.randn(ROWS, tiny.VOCABULARY, generator=generator) - 9
    for row in logits:
        rivals = draw.sample(WORDS[ROWS:], draw.randint(2, 6)) + draw.sample(FILLERS, draw.randint(0, 2))
        row[rivals] = draw.uniform(0.1, 1) * torch.randn(len(rivals), generator=generator)
    return KEY.with_secret(str(seed)), settings, logits


def uniforms(settings):
    """An even grid of random numbers to average over, where the mark draws the token itself, and its precision."""
    count = 64 if settings.keys() & {"top_p", "min_p"} else 1
    return [(number + 0.5) / count for number in range(count)], 1 / count if count > 1 else 1e-5


def check_sampling(plain, marked, tolerance=1e-5):
    is_confident, leads = plain >= 0.4, plain.amax(1) >= 0.4
    assert is_confident.any() and (marked - plain)[leads].abs().max() > 0.02
    torch.testing.assert_close(marked[is_confident], plain[is_confident], atol=tolerance, rtol=0)
    assert (marked.amax(1) <= plain.amax(1) + tolerance)[leads].all()


def check_greedy(logits, tokens):
    best, first = logits.softmax(1).max(1)
    is_replaced = torch.as_tensor(tokens) != first
    assert (best >= 0.4).any() and is_replaced.any() and not is_replaced[best >= 0.4].any()


def near_ties(seed):
    """Two words that nearly tie, the first with a probability from 0.25 to 0.48. Ten others share the rest."""
    first, draw = torch.arange(25, 25 + ROWS)[:, None] / 100, random.Random(seed)
    shares = torch.cat([first, 0.95 * first, ((1 - 1.95 * first) / 10).expand(-1, 10)], 1)
    tokens = torch.tensor([draw.sample(WORDS[ROWS:], 12) for _ in range(ROWS)])
    return torch.zeros(ROWS, tiny.VOCABULARY).scatter(1, tokens, shares).clamp(min=1e-12).log()


def giving(logits):
    """A model that gives each prompt its row of logits."""
    model, table = tiny.model("llama"), torch.zeros(tiny.VOCABULARY, tiny.VOCABULARY)
    table[PROMPTS[:, 0]] = logits
    read = []
    model.get_input_embeddings().register_forward_hook(lambda _, ids, __: read.append(ids[0]))
    model.lm_head.register_forward_hook(lambda _, __, output: table[read[-1][:, -output.shape[1] :]])
    return model


def generated(model, **options):
    """The probabilities that `generate` samples from."""
    options |= {"do_sample": True, "max_new_tokens": 1, "output_scores": True, "return_dict_in_generate": True}
    return model.generate(PROMPTS, **options).scores[0].softmax(-1)


@mock.patch("gc.collect", int)  # transformers' call of it takes longer than all else
def batched(model, **options):
    batching = ContinuousBatchingConfig(num_blocks=64, max_batch_tokens=64)
    config = GenerationConfig(**options, max_new_tokens=1, eos_token_id=0, pad_token_id=0)
    results = model.generate_batch(PROMPTS.tolist(), config, batching, progress_bar=False)
    by_prompt = {result.prompt_ids[0]: result.generated_tokens[0] for result in results.values()}
    return [by_prompt[token] for token in PROMPTS[:, 0].tolist()]


@pytest.fixture(params=[fake_vllm.OLDER, fake_vllm.NEWER], ids=["older", "newer"])
def serve(request, monkeypatch, tmp_path, model_folder):
    def start(key):
        key.save(tmp_path / "api.key")
        monkeypatch.setenv("HF_GUARD_KEY", str(tmp_path / "api.key"))
        runner = fake_vllm.OlderRunner if request.param == fake_vllm.OLDER else fake_vllm.NewerRunner
        return runner(fake_vllm.adapter(monkeypatch, request.param), fake_vllm.config(model_folder))

    return start


@SEEDS
def test_sampling_with_the_processor(seed, monkeypatch):
    key, settings, logits = case(seed)
    model, processor, marked = giving(logits), GINSEWLogitsProcessor(key), []
    grid, tolerance = uniforms(settings)
    for uniform in grid:
        monkeypatch.setattr(torch, "rand", lambda *size, at=uniform, **_: torch.full(size, at))
        marked.append(generated(model, logits_processor=processor, **settings))
    check_sampling(generated(model, **settings), torch.stack(marked).mean(0), tolerance)


@SEEDS
def test_sampling_with_a_processor_that_may_not_draw(seed):
    class Idle(LogitsProcessor):
        def __call__(self, input_ids, scores):
            return scores

    key, settings, logits = case(seed)
    model, processors = giving(logits), [GINSEWLogitsProcessor(key), Idle()]
    check_sampling(generated(model, **settings), generated(model, logits_processor=processors, **settings))


@SEEDS
def test_sampling_with_a_marked_model(seed):
    key, settings, logits = case(seed)
    plain = generated(model := giving(logits), **settings)
    with watermark_model(model, key):
        check_sampling(plain, generated(model, **settings))


@SEEDS
def test_sampling_under_generate_batch(seed, monkeypatch):
    key, settings, logits = case(seed)
    model, sampled_from, multinomial = giving(logits), [], torch.multinomial
    monkeypatch.setattr(torch, "multinomial", lambda p, **own: sampled_from.append(p.clone()) or multinomial(p, **own))
    batched(model, do_sample=True, **settings)
    with watermark_model(model, key):
        batched(model, do_sample=True, **settings)
    plain, marked = sampled_from
    check_sampling(plain, marked)


@SEEDS
def test_sampling_under_vllm(seed, serve, monkeypatch):
    key, settings, logits = case(seed)
    server, marked = serve(key), torch.zeros(logits.shape, dtype=torch.float64)
    requests = [fake_vllm.Request(prompt, **settings) for prompt in PROMPTS.tolist()]

    sampled = partial(fake_vllm.sampled, request=requests[0])
    grid, tolerance = uniforms(settings)
    for uniform in grid:
        monkeypatch.setitem(
            type(server.processor).apply.__globals__, "seeded_uniforms", lambda own, _, at=uniform: own * 0 + at
        )
        marked += sampled(server.step(requests, logits)) / len(grid)
    check_sampling(sampled(logits), marked, tolerance)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("way", ["processor", "model", "generate_batch"])
def test_greedy_decoding(seed, way):
    key, model = KEY.with_secret(str(seed)), giving(logits := near_ties(seed))
    if way == "processor":
        tokens = model.generate(PROMPTS, max_new_tokens=1, logits_processor=GINSEWLogitsProcessor(key))[:, -1]
    else:
        watermark_model(model, key)
        tokens = model.generate(PROMPTS, max_new_tokens=1)[:, -1] if way == "model" else batched(model, do_sample=False)
    check_greedy(logits, tokens)


@pytest.mark.parametrize("settings", [{"temperature": 0}, {"top_k": 1}], ids=str)
def test_greedy_decoding_under_vllm(serve, settings):
    requests, logits = [fake_vllm.Request(prompt, **settings) for prompt in PROMPTS.tolist()], near_ties(0)
    check_greedy(logits, serve(KEY).step(requests, logits).argmax(1))


@pytest.mark.parametrize("settings", [{"temperature": 0.05}, {"top_p": 0.1}, {"top_k": 2, "top_p": 0.5}], ids=str)
def test_nearly_greedy_sampling_under_vllm_keeps_what_only_the_sampler_is_confident_of(serve, settings):
    requests, logits = [fake_vllm.Request(prompt, **settings) for prompt in PROMPTS.tolist()], near_ties(0)
    for request, plain, marked in zip(requests, logits, serve(KEY).step(requests, logits), strict=True):
        best, token = fake_vllm.sampled(plain, request).max(0)
        assert best >= 0.4
        assert fake_vllm.sampled(marked, request)[token] == pytest.approx(best.item(), abs=1e-5)

import dataclasses
import random
import sys
from types import SimpleNamespace

import fake_vllm
import numpy as np
import pytest
import tiny
import torch
from fake_vllm import NEWER, OLDER, Request, sampled
from keyed import movable_words
from scipy import stats

from hf_guard import GINSEWLogitsProcessor, WatermarkKey, detect_watermark
from hf_guard.watermark.ginsew.marking import NEAR_TIE, SHORTLIST
from hf_guard.watermark.key import Draws

KEY = WatermarkKey.for_ginsew(None, tokenizer=tiny.tokenizer(), secret="test", variant="layered")
TEXTS = tiny.tokenizer().batch_decode([[token] for token in range(tiny.VOCABULARY)])
WORDS = movable_words(KEY)
SETTINGS = [{}, {"temperature": 0.7, "top_p": 0.9}, {"top_k": 5}, {"top_k": 10**6, "top_p": 0.8}, {"min_p": 0.1}]


@pytest.fixture(params=[(OLDER, NEWER), (NEWER,)], ids=["older", "newer"])
def start(request, monkeypatch, tmp_path, model_folder):
    """Starts a fake server, which uses the first of its interfaces."""
    runner = fake_vllm.OlderRunner if request.param[0] == OLDER else fake_vllm.NewerRunner

    def call(key=KEY, tokenizer=model_folder, kept_customers=256, **environment):
        key.save(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.key")
        for name, value in ({"HF_GUARD_KEY": str(path)} | environment).items():
            monkeypatch.setenv(name, value)
        adapter = fake_vllm.adapter(monkeypatch, *request.param)
        monkeypatch.setattr(sys.modules[adapter.__module__], "KEPT_CUSTOMERS", kept_customers)
        return runner(adapter, fake_vllm.config(tokenizer))

    return call


def random_logits(rows, seed=0):
    logits = 3 * torch.randn(rows, tiny.VOCABULARY, generator=torch.Generator().manual_seed(seed))
    logits[:, WORDS] += 3
    return logits


def as_customer(name):
    return {"hf_guard_customer": name}


def test_each_request_is_marked_as_if_alone_while_others_join_leave_and_move(start, monkeypatch):
    server, draw, running, changed = start(HF_GUARD_CUSTOMERS="1"), random.Random(0), [], 0
    alone = {name: start(KEY.for_customer(name) if name else KEY) for name in (None, *"abcdef")}
    for step in range(25):
        running = [request for request in running if draw.random() > 0.25]
        for _ in range(draw.randint(not running, 2)):
            settings = draw.choice([*SETTINGS, {"temperature": 0}])
            customer = as_customer(draw.choice([*alone]))
            running.append(Request([draw.choice(WORDS)], **settings, seed=draw.randrange(2**63), extra_args=customer))
        logits = random_logits(len(running), step)
        for request, row, marked in zip(running, logits, server.step(running, logits), strict=True):
            twin = dataclasses.replace(request, prompt=request.prompt + request.output, output=[], extra_args=None)
            expected = alone[request.extra_args["hf_guard_customer"]].step([twin], row[None])[0]
            torch.testing.assert_close(sampled(marked, request), sampled(expected, request), atol=1e-5, rtol=0)
            changed += not torch.allclose(sampled(marked, request), sampled(row, request), atol=1e-3)
            request.output.append(draw.choice(WORDS))
    assert changed > 30


def test_more_customers_than_tables_each_get_their_own_mark_in_the_memory_taken_at_the_start(start, monkeypatch):
    monkeypatch.setattr(fake_vllm.NewerRunner, "SLOTS", 3)
    server = start(HF_GUARD_CUSTOMERS="1", kept_customers=3)

    def memory():
        tensors = [own for own in vars(server.processor._marker.tables).values() if torch.is_tensor(own)]
        return [(own.data_ptr(), own.nbytes) for own in tensors if own.shape[-1] > tiny.VOCABULARY]

    at_start, running, draw = memory(), [], random.Random(0)
    assert sum(size for _, size in at_start) == 2 * (tiny.VOCABULARY + 1) * (3 + 1)
    alone = [GINSEWLogitsProcessor(KEY.for_customer(number), top_k=50) for number in range(7)]
    for step in range(40):
        running = [*running[-2:], Request([draw.choice(WORDS)], top_k=50, extra_args=as_customer(draw.randrange(7)))]
        logits = random_logits(len(running), step)
        for request, row, marked in zip(running, logits, server.step(running, logits), strict=True):
            own = alone[request.extra_args["hf_guard_customer"]]
            torch.testing.assert_close(marked, own(torch.tensor([request.prompt]), row[None])[0])
    assert memory() == at_start


def test_a_new_customer_costs_each_step_a_few_hashes_and_then_none(start, monkeypatch):
    monkeypatch.setattr("hf_guard.watermark.ginsew.tables.TOKENS_PER_STEP", 100)
    server, uniform, hashed = start(HF_GUARD_CUSTOMERS="1"), Draws.uniform, []

    def counting(draws, purpose, words):
        hashed[-1] += len(numbers := uniform(draws, purpose, words))
        return numbers

    monkeypatch.setattr(Draws, "uniform", counting)
    requests = [Request(WORDS[:1], extra_args=as_customer("ana"))]
    for step in range(tiny.VOCABULARY // 100 + 2):
        hashed.append(0)
        server.step(requests, random_logits(1, step))
    assert 0 == hashed[-1] < max(hashed) <= 3 * (100 + SHORTLIST + 1) < tiny.VOCABULARY


def test_the_server_and_generate_give_the_same_mark_and_leave_the_same_recent_words_alone(start):
    logits, prompts = random_logits(8), torch.tensor(WORDS[:320]).view(8, 40)
    requests = [Request(row[:30], 0.7, top_k=50, output=row[30:]) for row in prompts.tolist()]
    expected = GINSEWLogitsProcessor(KEY, temperature=0.7, top_k=50)(prompts, logits)
    torch.testing.assert_close(start().step(requests, logits), expected)
    assert not torch.equal(
        expected, GINSEWLogitsProcessor(KEY, temperature=0.7, top_k=50)(prompts[:, 1:][:, -1:], logits)
    )


def test_under_top_p_seeds_draw_from_the_marked_nucleus_and_repeat(start):
    server, logits = start(), torch.full((1, tiny.VOCABULARY), -torch.inf)
    logits[0, WORDS[10:20]] = torch.linspace(2, 0, 10)
    nucleus = sampled(logits[0], Request([], top_p=0.8)).log().float()
    expected = GINSEWLogitsProcessor(KEY)(torch.tensor([WORDS[:1]]), nucleus[None]).double().softmax(-1)[0]

    def tokens(seeds):
        requests = [Request(WORDS[:1], top_p=0.8, seed=seed) for seed in seeds]
        return server.step(requests, logits.expand(len(requests), -1)).argmax(1)

    counts = torch.cat([tokens(range(first, first + 40)) for first in range(0, 800, 40)]).bincount(
        minlength=len(expected)
    )
    assert stats.chisquare(counts[expected > 0], 800 * expected[expected > 0]).pvalue > 0.01
    assert torch.equal(tokens(range(40)), tokens(range(40)))
    assert not torch.equal(tokens([None] * 40), tokens([None] * 40))


def test_no_forbidden_token_is_sampled(start):
    every = [*SETTINGS, {"min_p": 0.05, "top_p": 0.9, "top_k": 20}]
    requests = [Request([token], **settings) for token in WORDS[:8] for settings in every]
    logits = random_logits(len(requests))
    logits[2 :: len(every)] = logits[2 :: len(every)].round()  # ties at the k-th token, as in half precision
    logits[::5, ::2] = -torch.inf  # as a grammar does
    for request, row, marked in zip(requests, logits, start().step(requests, logits), strict=True):
        assert sampled(marked, request)[sampled(row, request) > 0].sum() == pytest.approx(1)


def test_the_mark_follows_a_requests_penalties(start):
    penalties = [{"repetition_penalty": 1.4}, {"presence_penalty": 1}, {"frequency_penalty": 0.5}, {}]
    written = WORDS[:150] + WORDS[:30]
    requests = [Request(WORDS[150:200], top_k=20, output=written, **own) for own in penalties] + [Request(WORDS[:1])]
    logits = random_logits(len(requests))
    plain = [Request(one.prompt, top_k=one.top_k, output=one.output) for one in requests]
    expected = start().step(plain, fake_vllm.penalised(logits, requests))
    torch.testing.assert_close(start().step(requests, logits).softmax(1), expected.softmax(1))


def test_no_request_makes_a_step_sort_more_tokens(start, monkeypatch):
    server, widths, sort = start(), [], np.sort
    monkeypatch.setattr(np, "sort", lambda rows: widths.append(rows.shape[1]) or sort(rows))
    server.step([Request(WORDS[:1], top_k=10**6, top_p=0.9)], random_logits(1))
    assert 0 < max(widths) <= 128


@pytest.mark.parametrize("settings", [SETTINGS[1], {"temperature": 0}, {"top_k": 1}], ids=str)
def test_sampled_and_greedy_answers_carry_the_mark(start, settings):
    server, generator = start(), torch.Generator().manual_seed(0)
    requests = [Request([token], **settings) for token in WORDS[:20]]
    for _ in range(15):
        logits = torch.full((len(requests), tiny.VOCABULARY), -20.0)
        logits[:, WORDS] = 1.5 * torch.randn(len(requests), len(WORDS), generator=generator)
        for request, row in zip(requests, server.step(requests, logits), strict=True):
            request.output.append(torch.multinomial(sampled(row, request), 1, generator=generator).item())
    assert detect_watermark(tiny.tokenizer().batch_decode([r.output for r in requests]), KEY).p_value < 0.01


def test_greedy_answers_change_only_a_word_for_a_nearly_tied_word(start):
    def changes(server, previous, first, second, gap):
        logits = torch.full((40, tiny.VOCABULARY), -2.5)  # so that no token is confident
        for row in range(40):
            logits[row, first[row % len(first)]], logits[row, second[row % len(second)]] = gap, 0
        requests = [Request([previous[row % len(previous)]], temperature=0) for row in range(40)]
        return (server.step(requests, logits).argmax(1) != logits.argmax(1)).sum()

    server, words, others, before = start(), WORDS[:40], WORDS[40:80], WORDS[80:120]
    digits, quote, define = [TEXTS.index(digit) for digit in "0123456789"], [TEXTS.index('"')], [TEXTS.index(" class")]
    assert changes(server, before, words, others, 0) > 1 < changes(server, before, words, others, 0.1)
    assert changes(server, before, words, others, NEAR_TIE) == 0
    assert changes(server, before, digits, others, 0.01) == changes(server, before, words, digits, 0.01) == 0
    assert changes(server, quote, words, others, 0.01) == changes(server, define, words, others, 0.01) == 0
    assert changes(start(HF_GUARD_EXEMPT_GREEDY="1"), before, words, others, 0.01) == 0
    assert changes(start(HF_GUARD_EXEMPT_GREEDY="1"), before, digits, digits[::-1], 0) == 0


def test_the_published_variant(start):
    key = WatermarkKey.for_ginsew(None, tokenizer=tiny.tokenizer(), secret="test", variant="published")
    marked = start(key).step([Request([token]) for token in WORDS[:4]], random_logits(4))
    torch.testing.assert_close(marked, GINSEWLogitsProcessor(key)(torch.tensor(WORDS[:4])[:, None], random_logits(4)))


def test_a_client_cannot_name_a_customer_unless_the_owner_allows_it(start):
    validate = start().processor.validate_params
    validate(Request([], extra_args={"other": 1}))
    with pytest.raises(ValueError, match="does not take hf_guard_customer"):
        validate(Request([], extra_args=as_customer("ana")))
    start(HF_GUARD_CUSTOMERS="1").processor.validate_params(Request([], extra_args=as_customer("ana")))
    for name in ("", ["ana"], "a" * 300, "\ud83d"):
        with pytest.raises(ValueError, match="customer's name"):
            validate(Request([], extra_args=as_customer(name)))


def test_a_server_that_could_not_be_traced_does_not_start(start):
    with pytest.raises(ValueError, match="path of a key file") as error:
        start(HF_GUARD_KEY="pasted-secret")
    assert "pasted" not in str(error.value)
    with pytest.raises(ValueError, match="another tokenizer"):
        start(WatermarkKey.for_ginsew(None, tokenizer=tiny.tokenizer("pieces")))
    with pytest.raises(ValueError, match="This is a drw key"):
        start(WatermarkKey.load(tiny.SAMPLES / "v1" / "drw.key"))
    with pytest.raises(ValueError, match="HF_GUARD_EXEMPT_GREEDY must be 1 or 0"):
        start(HF_GUARD_EXEMPT_GREEDY="ture")


@pytest.mark.parametrize(
    "field",
    ["logprobs", "prompt_logprobs", "logprob_token_ids", "prompt_logprob_token_ids", "trace_decode_token_ids"],
)
def test_a_request_for_unmarked_probabilities_or_text_is_refused(monkeypatch, field):
    validate = fake_vllm.adapter(monkeypatch, NEWER).validate_params
    validate(SimpleNamespace(extra_args=None, **{field: None}))
    with pytest.raises(ValueError, match=f"does not take {field},"):
        validate(SimpleNamespace(extra_args=None, **{field: 0 if field.endswith("logprobs") else [5]}))


@pytest.mark.parametrize(
    ("of_model", "of_server", "message"),
    [
        ({"is_diffusion": True}, {}, "diffusion"),
        ({"enable_trace_replay": True}, {}, "--enable-trace-replay"),
        ({}, {"speculative_config": SimpleNamespace(rejection_sample_method="synthetic")}, "unmarked draft tokens"),
        ({}, {"watermark_config": object()}, "--watermark-config"),
    ],
)
def test_a_mode_that_bypasses_the_processor_does_not_start(monkeypatch, model_folder, of_model, of_server, message):
    config = SimpleNamespace(**vars(fake_vllm.config(model_folder, **of_model)), **of_server)
    with pytest.raises(ValueError, match=message):
        fake_vllm.NewerRunner(fake_vllm.adapter(monkeypatch, NEWER), config)


@pytest.mark.parametrize("value", ["1", "auto"])
def test_a_front_end_that_skips_the_refusals_does_not_start(start, value):
    with pytest.raises(ValueError, match="Rust front end"):
        start(VLLM_USE_RUST_FRONTEND=value)
    start(VLLM_USE_RUST_FRONTEND="0")


def test_a_tokenizer_is_not_loaded_in_mistrals_own_form(start, monkeypatch):
    """Where mistral_common is installed, as vLLM has it, transformers gives that form unless it is told not to."""

    def load(_, mistral_format=None, **__):
        return tiny.tokenizer() if mistral_format is False else object()

    monkeypatch.setattr("transformers.AutoTokenizer.from_pretrained", load)
    assert start().step([Request(WORDS[:1])], random_logits(1)).isfinite().any()

"""The processor, followed by transformers' own warpers."""

from functools import partial

import pytest
import tiny
import torch
import transformers
from keyed import movable_words, words
from transformers import LogitsProcessorList

from hf_guard import GINSEWLogitsProcessor, WatermarkKey
from hf_guard.watermark.ginsew.marking import Layer, SamplerSettings, marked_logits, needs_whole_rows, shortlist
from hf_guard.watermark.ginsew.model import watermark_model
from hf_guard.watermark.processor import read_caller

KEY = WatermarkKey.for_ginsew(None, tokenizer=tiny.tokenizer(), secret="test", variant="layered")
WORDS = movable_words(KEY)
PROMPT = torch.tensor([WORDS[:2]])
SETTINGS = [(0.7, 50, 0.9), (1.0, 0, 0.95), (1.3, 200, 0.6), (1.0, 0, 1.0, 0.1), (0.8, 20, 0.9, 0.05), (1.0, 5), ()]
SETTINGS += [(1.0, 0, 0.99, 0.2), (1.0, 1000)]
EVERY_SETTING = pytest.mark.parametrize("settings", [SamplerSettings(*row) for row in SETTINGS], ids=str)


def warpers(settings):
    found = [transformers.TemperatureLogitsWarper(settings.temperature)]
    found += [transformers.TopKLogitsWarper(settings.top_k)] if settings.top_k else []
    found += [transformers.TopPLogitsWarper(settings.top_p)] if settings.top_p < 1 else []
    return [*found, transformers.MinPLogitsWarper(settings.min_p)]


def warped(scores, settings):
    return LogitsProcessorList(warpers(settings))(None, scores).softmax(-1)


def logits(rows, width=300):
    """From nearly flat to nearly certain."""
    noise = torch.randn(rows, width, generator=torch.Generator().manual_seed(0))
    return noise * torch.linspace(0.5, 8, rows)[:, None]


@EVERY_SETTING
@pytest.mark.parametrize("is_last", [True, False])
@pytest.mark.parametrize("guarded", [True, False])
def test_opposite_marks_average_to_no_mark_and_keep_the_same_tokens(settings, is_last, guarded):
    scores, rows = logits(12), torch.tensor([settings] * 12)
    found = shortlist(scores, rows, whole_rows=needs_whole_rows([settings]), min_p_first=False)
    bans, steps = found.is_complete & is_last, 400 if is_last else 1

    def sampled(first, second):
        """Over an even grid of the numbers that a token is drawn with."""
        roles = torch.arange(3)[:, None, None]
        layers = [Layer((found.ids % 2 == roles).float(), first), Layer((found.ids % 5 == roles).float(), second)]
        mark = partial(marked_logits, guarded=guarded)
        values = mark(found, layers, rows, bans, torch.zeros(12, 1))
        result = warped(scores.masked_fill(bans, -torch.inf).scatter(1, found.ids, values), settings)
        is_drawn = values.isfinite().sum(1) == 1
        assert (result[is_drawn].amax(1) == 1).all()
        many = type(found)(*(part.repeat(steps, 1) for part in found))
        layers = [Layer(layer.members.repeat(1, steps, 1), layer.z) for layer in layers]
        uniforms = ((torch.arange(steps) + 0.5) / steps).repeat_interleave(12)[:, None]
        drawn = mark(many, layers, rows.repeat(steps, 1), bans.repeat(steps, 1), uniforms).isfinite()
        shares = torch.zeros_like(result).scatter(1, found.ids, drawn.float().view(steps, 12, -1).mean(0))
        return torch.where(is_drawn[:, None], shares, result)

    plain = warped(scores, settings)
    marks = torch.stack([sampled(first, second) for first in (1.0, -1.0) for second in (0.9, -0.9)])
    assert not marks[:, plain == 0].any()
    torch.testing.assert_close(marks.mean(0), plain, atol=1 / steps if is_last else 1e-5, rtol=0)
    assert (marks[0] - plain).abs().sum() > 0.1


@pytest.mark.parametrize("settings", [SamplerSettings(1.0, 50, 0.9), SamplerSettings(1.0, 5)], ids=str)
def test_tokens_that_tie_at_the_cut_are_kept_as_transformers_keeps_them(settings):
    scores = logits(60, 1500).mul(2).round() / 2  # as in half precision
    found = shortlist(scores, torch.tensor([settings] * 60), whole_rows=False, min_p_first=False)
    kept = torch.zeros_like(scores, dtype=torch.bool).scatter(1, found.ids, found.kept)
    complete = found.is_complete[:, 0]
    assert complete.sum() > 50
    assert torch.equal(kept[complete].sum(1), (warped(scores, settings) > 0)[complete].sum(1))
    ranks = scores.sort(stable=True).indices.argsort()  # transformers' sort may order a tie either way
    assert (ranks.masked_fill(~kept, 10**6).amin(1) > ranks.masked_fill(kept, -1).amax(1))[complete].all()


@pytest.mark.parametrize("variant", ["layered", "unbiased"])
def test_over_keys_the_processor_averages_to_unmarked_sampling(variant):
    small = tiny.train_tokenizer([" ".join(words(KEY)[token] for token in WORDS[:30])], "pieces")  # each key hashes all
    key = WatermarkKey.for_ginsew(None, tokenizer=small, variant=variant)
    scores, settings, own_words = torch.full((8, len(small)), -30.0), SamplerSettings(0.7, 10), movable_words(key)
    scores[:, own_words[8:28]] = logits(8, 20) / 4
    before, ids = scores.clone(), torch.tensor(own_words[:8])[:, None]
    lists = (
        LogitsProcessorList([GINSEWLogitsProcessor(key.with_secret(str(n))), *warpers(settings)]) for n in range(400)
    )
    marked, plain = torch.stack([own(ids, scores).softmax(-1) for own in lists]), warped(scores, settings)
    assert torch.equal(scores, before)
    assert not marked[:, plain == 0].any() and marked.std(0).max() > 0.05
    assert ((marked.mean(0) - plain).abs() <= 5 * marked.std(0) / 400**0.5 + 1e-5).all()


def with_fixed_logits(model, values):
    """Whatever it reads, the model gives these logits to as many words, and next to none to the others."""
    fixed = torch.linspace(-30, -40, tiny.VOCABULARY)
    fixed[WORDS[10 : 10 + len(values)]] = torch.as_tensor(values)
    model.lm_head.register_forward_hook(lambda _, __, output: fixed.expand_as(output))
    return model


@pytest.mark.parametrize(
    "settings",
    [{"top_p": 0.8}, {"temperature": 0.6, "top_k": 0, "min_p": 0.2}, {"typical_p": 0.6}, {"top_k": 0}],
    ids=str,
)
@pytest.mark.parametrize("are_the_models_own", [True, False])
def test_a_bare_processor_samples_what_a_mark_after_the_warpers_does(model, settings, are_the_models_own):
    with_fixed_logits(model, torch.linspace(2, 0, 10))
    settings = settings | {"do_sample": True}
    if are_the_models_own:
        model.generation_config.update(**settings)
    write = partial(model.generate, max_new_tokens=1, **({} if are_the_models_own else settings))
    distribution = partial(write, PROMPT, output_scores=True, return_dict_in_generate=True)
    plain = distribution().scores[0].softmax(-1)[0]
    with watermark_model(model, KEY):
        expected = distribution().scores[0].softmax(-1)[0]
    torch.manual_seed(0)
    tokens = write(PROMPT.expand(600, -1), logits_processor=GINSEWLogitsProcessor(KEY))[:, -1]
    shares = tokens.bincount(minlength=len(plain)) / len(tokens)
    assert not shares[plain == 0].any()
    assert (shares - expected).abs().sum() < 0.15 < 0.3 < (plain - expected).abs().sum()


@pytest.mark.parametrize("variant", ["layered", "unbiased", "published"])
def test_greedy_decoding_changes_only_near_ties(model, variant):
    key = WatermarkKey.for_ginsew(None, tokenizer=tiny.tokenizer(), variant=variant)
    processors = [GINSEWLogitsProcessor(key.with_secret(str(n))) for n in range(12)]

    def flips(*shares):
        with_fixed_logits(model, torch.tensor([*shares, *[(1 - sum(shares)) / 20] * 20]).log())
        return sum(model.generate(PROMPT, max_new_tokens=1, logits_processor=p)[0, -1] != WORDS[10] for p in processors)

    assert flips(0.35, 0.2) == flips(0.4, 0.39) == 0 < flips(0.35, 0.34)


def test_a_processor_reads_what_follows_it_and_changes_nothing(model):
    class Reader(transformers.LogitsProcessor):
        def __call__(self, input_ids, scores):
            self.caller = read_caller(self)
            return scores

    reader, own = Reader(), transformers.InfNanRemoveLogitsProcessor()
    given = LogitsProcessorList([reader, own])
    model.generate(PROMPT, max_new_tokens=1, do_sample=True, top_p=0.5, logits_processor=given)
    later = reader.caller.later
    assert (later[0], later[1].top_k, later[2].top_p, len(later), len(given)) == (own, 50, 0.5, 3, 2)
    assert (reader.caller.do_sample, reader.caller.model) == (True, model)
    model.generate(PROMPT, max_new_tokens=1, logits_processor=[reader])
    assert reader.caller[:2] == ((), False)
    given(PROMPT, torch.zeros(1, 3))
    assert reader.caller[:2] == ((own,), None)
    reader(PROMPT, torch.zeros(1, 3))
    assert reader.caller == ((), None, None, False)


@pytest.mark.parametrize("mode", ["a later ban", "beams"])
def test_no_token_is_drawn_where_more_are_needed(model, mode):
    with_fixed_logits(model, torch.linspace(2, 0, 10))
    processors, options = [GINSEWLogitsProcessor(KEY)], {"num_beams": 3, "num_return_sequences": 3}
    if mode == "a later ban":
        processors, options = [*processors, transformers.SuppressTokensLogitsProcessor(WORDS[10:15])], {}
    output = model.generate(
        PROMPT.expand(20, -1), do_sample=True, top_p=0.9, max_new_tokens=2, logits_processor=processors, **options
    )
    assert set(output[:, 2:].flatten().tolist()) <= set(WORDS[10 if options else 15 : 20])


@pytest.mark.parametrize("options", [{}, {"do_sample": True, "top_p": 0.9}], ids=str)
def test_prompt_lookup_keeps_its_speed_up(model, options):
    passes, ids = [], torch.tensor([[700] * 12])
    model.lm_head.register_forward_hook(lambda _, __, out: passes.append(1) or out.index_fill(2, ids[0, :1], 50))
    write = partial(model.generate, ids, max_new_tokens=40, prompt_lookup_num_tokens=10, **options)
    plain, unmarked_passes = write(), len(passes)
    assert torch.equal(write(logits_processor=GINSEWLogitsProcessor(KEY)), plain)
    assert len(passes) == 2 * unmarked_passes < 20


def test_an_assistant_may_have_another_tokenizer(model, tokenizer):
    pytest.importorskip("transformers", "5.17", reason="in 5.6, this fails with no processor too")
    small = tiny.train_tokenizer(tiny.paragraphs()[:30], size=400)
    assisted = {"assistant_model": tiny.model(vocab_size=400), "tokenizer": tokenizer, "assistant_tokenizer": small}
    write = partial(model.generate, **tokenizer("The value of", return_tensors="pt"), max_new_tokens=4)
    processor = GINSEWLogitsProcessor(KEY)
    assert torch.equal(write(**assisted, logits_processor=processor), write(logits_processor=processor))


@pytest.mark.parametrize("options", [{"top_p": 90}, {"top_p": 0}, {"min_p": -0.1}])
def test_a_setting_out_of_range_is_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} is"):
        GINSEWLogitsProcessor(KEY, **options)

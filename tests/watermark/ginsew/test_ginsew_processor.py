import keyed
import numpy as np
import pytest
import tiny
import torch
from keyed import groups, signal
from transformers import pipeline

from hf_guard import GINSEWLogitsProcessor, WatermarkKey, detect_watermark
from hf_guard.watermark.ginsew.marker import Request
from hf_guard.watermark.ginsew.marking import Layer, SamplerSettings, shifted
from hf_guard.watermark.ginsew.processor import UniformMarker
from hf_guard.watermark.ginsew.words import stem
from hf_guard.watermark.key import unlock
from hf_guard.watermark.selection import top_k

VARIANTS = pytest.mark.parametrize("variant", ["layered", "unbiased", "published"])
IDS = torch.arange(300, 340)[:, None]


def make_key(variant="unbiased", tokenizer=None):
    return WatermarkKey.for_ginsew(None, tokenizer=tokenizer or tiny.tokenizer(), secret="test", variant=variant)


def logits(width=tiny.VOCABULARY):
    return 2 * torch.randn(len(IDS), width, generator=torch.Generator().manual_seed(0))


def group_and_signal(key):
    words = keyed.words(key)[:-1]
    return torch.tensor(groups(key, words)), torch.tensor(signal(key, words))[IDS]


def test_the_published_variant_is_exact_to_its_formula():
    key = make_key("published")
    (signs, z), p = group_and_signal(key), logits().double().softmax(-1)
    q = (p * (signs > 0)).sum(1, keepdim=True)
    new = (q + 0.2 * (1 + z)) / 1.4
    expected = p * torch.where(signs > 0, new / q, (1 - new) / (1 - q))
    np.testing.assert_allclose(GINSEWLogitsProcessor(key)(IDS, logits()).softmax(-1), expected, rtol=1e-4)


@pytest.mark.parametrize("temperature", [1.0, 0.7])
def test_the_unbiased_variant_moves_z_times_the_smaller_group_after_temperature_and_top_k(temperature):
    key, scores = make_key(), logits()
    p = (scores.masked_fill(scores < scores.topk(50).values[:, -1:], -torch.inf) / temperature).softmax(-1)
    signs, z = group_and_signal(key)
    first, second = (p * (signs > 0)).sum(1), (p * (signs < 0)).sum(1)
    marked = (GINSEWLogitsProcessor(key, temperature=temperature)(IDS, scores) / temperature).softmax(-1)
    np.testing.assert_allclose((marked * (signs > 0)).sum(1), first + z[:, 0] * first.minimum(second), atol=1e-5)


def test_a_layer_keeps_the_total_and_over_opposite_signals_averages_to_no_mark():
    p, z = logits(20).softmax(-1), torch.linspace(0, 1, len(IDS))[:, None]
    members = (torch.arange(20) % 4 == torch.arange(3)[:, None, None]).float()
    marks = torch.stack([shifted(p, p, Layer(members, side * z)) for side in (1, -1)])
    np.testing.assert_allclose(marks.mean(0), p, atol=1e-6)
    np.testing.assert_allclose(marks.sum(2), 1, atol=1e-6)
    torch.testing.assert_close(shifted(p, p, Layer(members[[1, 0, 2]], z)), marks[1])
    assert marks.min() > -1e-7 and torch.equal(marks[0, :, 3::4], p[:, 3::4])


def test_a_certain_token_stays_certain():
    scores = logits().index_fill(1, torch.tensor(700), 30)
    assert GINSEWLogitsProcessor(make_key())(IDS, scores).softmax(-1)[:, 700].min() > 1 - 1e-6


@VARIANTS
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_banned_tokens_stay_banned_and_nothing_is_nan(variant, dtype):
    key = make_key(variant)
    signs, _ = group_and_signal(key)
    for banned in (signs <= 0, torch.arange(len(signs)) % 3 == 0, torch.arange(len(signs)) != 400):
        marked = GINSEWLogitsProcessor(key)(IDS, logits().masked_fill(banned, -torch.inf).to(dtype))
        assert marked.dtype == dtype
        assert marked[:, banned].isneginf().all()
        assert marked.float().softmax(-1).isfinite().all()


@VARIANTS
def test_wide_logits_and_short_inputs(variant):
    processor, scores = GINSEWLogitsProcessor(make_key(variant)), logits()
    wide = processor(IDS, torch.nn.functional.pad(scores, (0, 28), value=-torch.inf))
    torch.testing.assert_close(wide[:, :-28], processor(IDS, scores))
    assert torch.equal(processor(IDS[:, :0], scores), scores)
    assert processor(IDS + tiny.VOCABULARY, scores).softmax(-1).isfinite().all()


@pytest.mark.parametrize("width", [30, 6500, 50_257])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
def test_fast_top_k_is_top_k(width, dtype):
    scores = logits(width).to(dtype)
    scores[0, 5:] = scores[1, :-1] = scores[2] = -torch.inf
    scores[3], scores[4], scores[5] = 0, scores[4].round(), -scores[5].abs()
    values, ids = top_k(scores, 50)
    assert torch.equal(values, scores.topk(min(50, width)).values)
    assert torch.equal(scores.gather(1, ids), values)
    assert (ids.diff() < 0)[3:][values.diff()[3:] == 0].all()


def test_left_padded_chat_prompts_are_marked_as_if_alone(model):
    tokenizer = tiny.tokenizer(pad=True)
    processor = GINSEWLogitsProcessor(make_key())
    prompts = [f"User: {text[: 20 + row % 30]}\nAssistant:" for row, text in enumerate(tiny.paragraphs()[:200])]
    inputs = tokenizer(prompts, padding=True, padding_side="left", return_tensors="pt")
    together = model.generate(**inputs, max_new_tokens=6, logits_processor=processor)[:, -6:]
    assert len(set(signal(make_key(), tokenizer.batch_decode(together[:, -1:])))) > 20
    for row in range(0, 200, 40):
        alone = model.generate(
            **tokenizer(prompts[row], return_tensors="pt"), max_new_tokens=6, logits_processor=processor
        )
        assert torch.equal(alone[0, -6:], together[row])


@pytest.mark.parametrize("kind", ["gpt2", "t5"])
@pytest.mark.parametrize("mode", [{"do_sample": True}, {}, {"num_beams": 2}], ids=["sampling", "greedy", "beams"])
def test_generated_text_is_detected(kind, mode):
    tokenizer, model = tiny.tokenizer("pieces"), tiny.model(kind, tie_word_embeddings=False)
    model.get_output_embeddings().weight.data /= 10  # no token is certain
    key, ids = make_key("layered", tokenizer), torch.tensor([row["input_ids"] for row in tiny.token_rows(24, 4)])
    not_words = sorted(set(range(tiny.VOCABULARY)) - set(keyed.movable_words(key)))
    options = {"max_new_tokens": 24, "no_repeat_ngram_size": 1, "suppress_tokens": not_words, **mode}
    verdicts = [
        detect_watermark(tokenizer.batch_decode(model.generate(ids, logits_processor=p, **options)[:, 4:]), key).verdict
        for p in (GINSEWLogitsProcessor(key), None)
    ]
    assert [verdict == "detected" for verdict in verdicts] == [True, False]


def test_a_pipeline_is_marked(model, tokenizer):
    key = make_key()
    write = pipeline("text-generation", model, tokenizer=tokenizer, device="cpu")
    answers = write("The", logits_processor=GINSEWLogitsProcessor(key), max_new_tokens=40, num_return_sequences=32)
    assert detect_watermark([answer["generated_text"] for answer in answers], key).p_value < 1e-6


@VARIANTS
def test_a_step_reads_no_value_back_and_refuses_another_tokenizer(variant):
    processor = GINSEWLogitsProcessor(make_key(variant), top_k=0, top_p=0.9, min_p=0.01)
    marked = processor(IDS.to("meta"), logits().to("meta"))
    assert (marked.device.type, marked.shape) == ("meta", logits().shape)
    with pytest.raises(ValueError, match="Make a key for this model"):
        processor(IDS, logits(5000))


def test_the_layered_variant_is_exact_to_its_formula():
    key, scores = make_key("layered"), torch.full((1, tiny.VOCABULARY), -torch.inf)
    previous, *ids = keyed.movable_words(key)[:12]
    scores[0, ids] = logits()[0, :11] / 4
    words, draws = [keyed.words(key)[token] for token in ids], unlock(key).draws
    sixteenths = (16 * draws.uniform("word", map(stem, words))).astype(int)
    after = np.sign(signal(key, [keyed.words(key)[previous]])[0])
    p = scores[0, ids].double().softmax(-1).numpy()
    word_layers = [(sixteenths & bit == 0, 0.95) for bit in (8, 4, 2, 1)]
    for favoured, z in (*word_layers, (groups(key, words) * after > 0, 0.7)):
        q = p[favoured].sum()
        new = q + z * min(q, 1 - q)
        p = p * np.where(favoured, new / q, (1 - new) / (1 - q))
    marked = GINSEWLogitsProcessor(key)(torch.tensor([[previous]]), scores)
    np.testing.assert_allclose(marked.softmax(-1)[0, ids], p, rtol=1e-3)


@VARIANTS
@pytest.mark.parametrize("settings", [{"top_k": 20}, {"top_k": 0}, {"top_k": 0, "top_p": 0.9, "min_p": 0.01}, None])
def test_the_tensors_of_a_gpu_give_the_mark_that_numpy_gives(variant, settings, monkeypatch):
    key, scores = make_key(variant), logits().round(decimals=1) / 2  # with ties
    words = torch.tensor(keyed.movable_words(key))
    scores[:, words] += 3

    def marked():
        torch.manual_seed(0)
        request = Request.greedy() if settings is None else Request(SamplerSettings(**settings))
        return UniformMarker(key)(words[:120].view(len(IDS), -1), scores, request)

    on_a_cpu = marked()
    for module in ("marker", "tables"):
        monkeypatch.setattr(f"hf_guard.watermark.ginsew.{module}.small", lambda tensor: tensor)
    torch.testing.assert_close(marked().softmax(1), on_a_cpu.softmax(1), atol=1e-5, rtol=0)
    assert not torch.allclose(on_a_cpu.softmax(1), scores.softmax(1), atol=1e-3)

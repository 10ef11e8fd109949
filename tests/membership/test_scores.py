import zlib

import numpy as np
import pytest
import tiny
import torch

from hf_guard import evaluate_membership, score_membership, score_tokens
from hf_guard.backends.local.model import LocalModel
from hf_guard.checks import MAX_CHARACTERS

TEXTS = [text[:length] for text, length in zip(tiny.paragraphs(), (30, 150, 140, 80), strict=False)]


@torch.no_grad()
def plain(model, tokenizer, text):
    ids = torch.tensor([tokenizer(text).input_ids])
    log_p = model(ids).logits[0, :-1].double().log_softmax(-1)
    own = log_p.gather(1, ids[0, 1:, None])[:, 0]
    mean = (log_p.exp() * log_p).sum(-1)
    standardised = (own - mean) / ((log_p.exp() * log_p**2).sum(-1) - mean**2).sqrt()
    count = max(1, int(0.2 * len(own)))
    return {
        "loss": own.mean().item(),
        "min_k_prob": own.sort().values[:count].mean().item(),
        "min_k_plus_plus": standardised.sort().values[:count].mean().item(),
        "zlib": own.mean().item() / len(zlib.compress(text.encode())),
    }


@pytest.mark.parametrize("kind", ["gpt2", "llama", "gpt_neox", "gemma2", "cohere", "granite", "bloom"])
def test_every_score_matches_a_plain_loop(kind, tokenizer):
    model, other = tiny.model(kind), tiny.model(seed=1)
    expected = [plain(model, tokenizer, text) for text in TEXTS]
    for text, row in zip(TEXTS, expected, strict=True):
        row["lowercase"] = plain(model, tokenizer, text.lower())["loss"] / row["loss"]
        row["reference"] = row["loss"] - plain(other, tokenizer, text)["loss"]
    scores = score_membership(model, TEXTS, tokenizer=tokenizer, methods=list(expected[0]), reference_model=other)
    for method, values in scores.items():
        assert values == pytest.approx([row[method] for row in expected], abs=1e-4), method


@torch.no_grad()
def gains_and_errors(model, reference, ids):
    ids = torch.tensor(ids)
    own, other = (one(ids[None]).logits[0, :-1].double().log_softmax(-1) for one in (model, reference))
    return (own - other).gather(1, ids[1:, None])[:, 0], own.argmax(-1) != ids[1:]


def ez_mia(model, reference, texts, tokenizer):
    return score_membership(model, texts, tokenizer=tokenizer, methods=["ez_mia"], reference_model=reference)["ez_mia"]


def test_ez_mia_is_the_papers_ratio_on_the_models_errors(tokenizer):
    rows, base = tokenizer(TEXTS).input_ids, tiny.model()
    tuned, expected = tiny.fit(tiny.model(), [ids[: len(ids) // 2] for ids in rows], steps=10), []
    for ids in rows:
        gains, is_error = gains_and_errors(tuned, base, ids)
        ratio = gains[is_error & (gains > 0)].sum() / gains[is_error & (gains < 0)].sum().abs()
        expected.append((1 - 1 / (1 + ratio)).item())
    assert 0.1 < gains_and_errors(tuned, base, rows[1])[1].float().mean() < 0.9
    assert ez_mia(tuned, base, TEXTS, tokenizer) == pytest.approx(expected, abs=1e-4)


def test_ez_mia_scores_a_text_that_is_known_by_heart_highest(tokenizer):
    ids, base = tokenizer(TEXTS[3]).input_ids, tiny.model()
    tuned = tiny.fit(tiny.model(), [ids], steps=40)
    assert not gains_and_errors(tuned, base, ids)[1].any()
    assert ez_mia(tuned, base, TEXTS[3:], tokenizer) == [1]
    assert ez_mia(base, base, TEXTS[3:], tokenizer) == [0.5]


def test_ez_mia_pairs_tokens_around_an_added_one_and_refuses_another_tokenizer(tokenizer):
    base, tuned = LocalModel(tiny.model(), tiny.tokenizer()), tiny.model(seed=1, vocab_size=tiny.VOCABULARY + 1)
    tokenizer.add_tokens(["<ticket>"])
    with_it, without = ez_mia(tuned, base, [TEXTS[3] + "<ticket>", TEXTS[3]], tokenizer)
    assert with_it == pytest.approx(without, abs=1e-4)
    with pytest.raises(ValueError, match="same tokenizer"):
        ez_mia(tiny.model(), base, TEXTS, tiny.tokenizer("pieces"))


@pytest.mark.parametrize("side", ["left", "right"])
def test_batching_changes_no_score_and_no_tokenizer(model, tokenizer, side):
    tokenizer.padding_side = side
    alone = [score_membership(model, [text], tokenizer=tokenizer)["min_k_prob"][0] for text in TEXTS]
    assert score_membership(model, TEXTS, tokenizer=tokenizer)["min_k_prob"] == pytest.approx(alone, abs=1e-5)
    assert (tokenizer.padding_side, tokenizer.pad_token) == (side, None)


def test_three_tokens_count_the_lowest_one(model, tokenizer):
    values = score_tokens(model, "the class is", tokenizer=tokenizer).log_probabilities
    assert len(values) == 3
    assert score_membership(model, ["the class is"], tokenizer=tokenizer)["min_k_prob"] == [min(values[1:])]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["Fine text.", " "], r"texts\[1\] is empty"),
        (["Fine text.", "a"], r"texts\[1\] is a single token"),
        (["Fine text.", None], r"texts\[1\] is NoneType"),
        ("A bare string.", "a list is needed"),
        ([], "empty list"),
        (["a" * (MAX_CHARACTERS + 1)], "the limit is"),
    ],
)
def test_bad_texts_name_the_row_and_cause(model, tokenizer, texts, message):
    with pytest.raises((TypeError, ValueError), match=message):
        score_membership(model, texts, tokenizer=tokenizer)


@pytest.mark.parametrize(("options", "message"), [({"k": 20}, "fraction"), ({"methods": ["mink"]}, "min_k_prob")])
def test_bad_options_are_refused_before_the_model_loads(options, message):
    with pytest.raises(ValueError, match=message):
        score_membership("no/such-model", TEXTS, **options)


def test_a_training_bf16_model_is_scored_in_eval_mode_and_left_alone(model, tokenizer):
    expected = plain(model.bfloat16(), tokenizer, TEXTS[1])["loss"]
    model.train().transformer.h[0].eval()
    (loss,) = score_membership(model, TEXTS[1:2], tokenizer=tokenizer, methods=["loss"])["loss"]
    assert loss == pytest.approx(expected, abs=5e-3)
    assert (model.training, model.transformer.h[0].training, model.dtype) == (True, False, torch.bfloat16)
    assert not model.lm_head._forward_hooks


def test_an_adapter_brings_its_own_reference(tokenizer):
    base = plain(tiny.model("llama"), tokenizer, TEXTS[1])["loss"]
    adapted = tiny.lora(tiny.model("llama")).eval()
    (score,) = score_membership(adapted, TEXTS[1:2], tokenizer=tokenizer, methods=["reference"])["reference"]
    assert score == pytest.approx(plain(adapted, tokenizer, TEXTS[1])["loss"] - base, abs=1e-4)
    assert abs(score) > 1e-3


def test_a_model_offloaded_by_a_device_map(model_folder, tokenizer, tmp_path):
    from transformers import AutoModelForCausalLM

    places = dict.fromkeys(["transformer.wte", "transformer.wpe", "transformer.ln_f", "lm_head"], "cpu")
    split = AutoModelForCausalLM.from_pretrained(
        model_folder, device_map=places | {"transformer.h": "disk"}, offload_folder=tmp_path
    )
    expected = score_membership(model_folder, TEXTS)["min_k_prob"]
    assert score_membership(split, TEXTS)["min_k_prob"] == pytest.approx(expected)


def test_a_masked_language_model_is_refused(tokenizer):
    with pytest.raises(ValueError, match="not a causal"):
        score_membership(tiny.model("bert", auto="AutoModelForMaskedLM"), TEXTS, tokenizer=tokenizer)


def test_token_spans_tile_the_text(model, tokenizer):
    scores = score_tokens(model, TEXTS[1], tokenizer=tokenizer)
    assert "".join(TEXTS[1][start:end] for start, end in scores.spans) == TEXTS[1]
    assert np.mean(scores.log_probabilities[1:]) == pytest.approx(plain(model, tokenizer, TEXTS[1])["loss"], abs=1e-5)


def test_reversed_scores_are_distinguishable():
    figures = evaluate_membership(range(40), [1] * 20 + [0] * 20, texts=tiny.paragraphs()[:40])
    assert (figures["auc"], figures["distinguishable"]) == (0, True)
    assert any("not private" in caveat for caveat in figures["caveats"])


def test_the_model_free_baseline_sees_dates():
    texts = [f"It was in {1990 + 30 * (row >= 20)}. {text}" for row, text in enumerate(tiny.paragraphs()[:40])]
    figures = evaluate_membership(range(40, 0, -1), [1] * 20 + [0] * 20, texts=texts)
    assert figures["model_free_baseline"]["auc"] > 0.9
    assert any("With no model" in caveat for caveat in figures["caveats"])


def test_a_reference_that_no_method_uses_is_refused_before_any_model_loads():
    with pytest.raises(ValueError, match="used only by the method reference or ez_mia or trimmed_reference"):
        score_membership("no/such", ["A text."], methods=["loss"], reference_model="no/such")

import codecs
import random
from functools import partial

import keyed
import numpy as np
import pytest
import tiny
import torch
from classifiers import TEXTS, TOKENIZER, WORDS, classifier, probabilities
from keyed import selected, signal
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from transformers import pipeline

from hf_guard import WatermarkKey, detect_distillation, detect_watermark, watermark_classifier
from hf_guard.watermark.key import unlock

VARIANTS = pytest.mark.parametrize("variant", ["published", "common_words"])
KINDS = pytest.mark.parametrize("auto", ["AutoModelForSequenceClassification", "AutoModelForTokenClassification"])


def test_soft_labels_follow_the_papers_formula_until_removed():
    model, key = classifier()
    plain = probabilities(model)
    with watermark_classifier(model, key):
        marked = probabilities(model)
    words = [keyed.words(key)[ids[0]] or keyed.words(key)[ids[1]] for ids in TOKENIZER(TEXTS).input_ids]
    z, applies = signal(key, words)[:, None], selected(key, words) & (plain.argmax(1) == 1)
    mixed = (plain + 0.2 * np.hstack([(1 - z) / 2, 1 + z, (1 - z) / 2])) / 1.4
    assert 0.2 < applies.mean() < 0.7
    np.testing.assert_allclose(marked, np.where(applies[:, None], mixed, plain), atol=1e-5)
    np.testing.assert_array_equal(probabilities(model), plain)


def test_the_signs_of_an_inputs_distinct_words_add_up_and_no_top_label_changes():
    model, key = classifier(variant="common_words")
    model.classifier.bias.data -= torch.tensor(np.log(probabilities(model)).mean(0))  # every class takes every place
    plain = probabilities(model)
    with watermark_classifier(model, key):
        marked = probabilities(model)
    parameters, _, draws = unlock(key)
    z = []
    for ids in TOKENIZER(TEXTS).input_ids:
        words = sorted({keyed.words(key)[token] for token in ids} - {""})
        weights = np.array([1 if word in parameters["words"] else 0.1 for word in words])
        z.append([np.tanh(2 * weights @ np.sign(0.5 - draws.uniform("sign", words)) / np.linalg.norm(weights))])
    z = np.array(z)
    mixed = (plain + 0.2 * np.hstack([(1 - z) / 2, 1 + z, (1 - z) / 2])) / 1.4
    as_mixed, as_plain = (np.isclose(marked, own, atol=1e-5).all(1) for own in (mixed, plain))
    assert (as_mixed | as_plain).all()
    stays_top, target_is_last = (
        mixed[np.arange(len(plain)), plain.argmax(1)] > 1.05 * np.sort(mixed)[:, -2],
        plain.argmin(1) == 1,
    )
    assert as_mixed[stays_top & ~target_is_last].all()
    assert target_is_last.any()
    assert as_plain[target_is_last].all()
    assert 0.2 < as_mixed.mean() < 0.95
    np.testing.assert_array_equal(marked.argmax(1), plain.argmax(1))


@pytest.mark.slow
@pytest.mark.parametrize("language", [str, lambda text: codecs.encode(text, "rot13")], ids=["english", "other"])
def test_a_student_shows_the_mark_on_new_inputs_that_all_start_alike(language):
    draw = random.Random(0)
    texts = [f"Review: {language(' '.join(draw.choices(WORDS, k=5)))}" for _ in range(3000)]
    seen, new = texts[:2000], texts[2000:]
    counts = CountVectorizer(analyzer=list).fit_transform(TOKENIZER(texts).input_ids)

    def student(teacher):
        answers = Ridge().fit(counts[:2000], probabilities(teacher, seen)).predict(counts[2000:])
        return lambda _: answers.clip(0).tolist()

    innocent = student(classifier()[0])
    for fitted_on in (None, seen):
        model, key = classifier(variant="common_words", texts=fitted_on)
        watermark_classifier(model, key)
        assert detect_distillation(student(model), key, new).p_value < 1e-3
        assert detect_distillation(innocent, key, new).p_value > 0.01


def test_common_words_come_from_the_owners_inputs():
    texts = [f"the {'and' if row % 2 else 'of'} {text}" for row, text in enumerate(TEXTS[:400])]
    words = unlock(classifier(variant="common_words", texts=texts)[1]).parameters["words"]
    assert {"and", "of"} <= set(words)
    assert "the" not in words
    with pytest.raises(ValueError, match="3 different texts"):
        classifier(variant="common_words", texts=TEXTS[:3] * 100)
    with pytest.raises(ValueError, match="takes no texts"):
        classifier(texts=texts, variant="published")


def test_padding_changes_no_mark():
    model, key = classifier(variant="common_words")
    watermark_classifier(model, key)
    batch = TOKENIZER([TEXTS[0], " ".join(TEXTS[:5])], padding=True, return_tensors="pt")
    batch["input_ids"][batch["attention_mask"] == 0] = TOKENIZER("the").input_ids[-1]
    np.testing.assert_allclose(model(**batch).logits.softmax(-1)[0].detach(), probabilities(model, TEXTS[:1])[0], 1e-4)


@VARIANTS
def test_hard_labels_are_sampled_from_the_soft_ones(variant):
    model, key = classifier(variant=variant)
    with watermark_classifier(model, key):
        soft = probabilities(model)
    row = np.abs(soft - probabilities(model)).sum(1).argmax()
    with watermark_classifier(model, key, hard_labels=True):
        hard = probabilities(model, [TEXTS[row]] * 1500)
    assert set(hard.flat) == {0, 1}
    np.testing.assert_allclose(hard.mean(0), soft[row], atol=0.04)


@pytest.mark.slow
@KINDS
@VARIANTS
def test_only_the_marked_model_is_detected(auto, variant):
    model, key = classifier(auto, variant=variant)
    detect = partial(detect_distillation, model, key, TEXTS[:: 4 if "Token" in auto else 2], tokenizer=TOKENIZER)
    assert detect().verdict != "detected"
    watermark_classifier(model, key)
    for reference in (None, classifier(auto)[0]):
        assert detect(reference_model=reference).p_value < 1e-6


@pytest.mark.slow
def test_a_suspects_classes_are_matched_by_name():
    model, key = classifier()
    watermark_classifier(model, key)
    expected = detect_distillation(model, key, TEXTS, tokenizer=TOKENIZER).p_value
    model.register_forward_hook(lambda _, __, output: type(output)(logits=output.logits[:, [1, 2, 0]]))
    model.config.id2label = {0: "label_1", 1: "label_2", 2: "label_0"}
    assert detect_distillation(model, key, TEXTS, tokenizer=TOKENIZER).p_value == pytest.approx(
        expected, rel=0.1, abs=0
    )


def test_a_pipeline_is_marked():
    model, key = classifier()
    classify = pipeline("text-classification", model, tokenizer=TOKENIZER, device="cpu", batch_size=100)
    watermark_classifier(model, key)
    assert detect_watermark(classify(TEXTS), key, prompts=TEXTS).p_value < 1e-6


def test_mistakes_are_named():
    model, key = classifier()
    watermark_classifier(model, key)
    with pytest.raises(ValueError, match="already marked"):
        watermark_classifier(model, key)
    for marked in (model, pipeline("text-classification", model, tokenizer=TOKENIZER, device="cpu")):
        with pytest.raises(ValueError, match="reference_model is marked"):
            detect_distillation(model, key, TEXTS, tokenizer=TOKENIZER, reference_model=marked)
    with pytest.raises(ValueError, match="prompts="):
        detect_watermark(["LABEL_1"], key)
    with pytest.raises(ValueError, match=r"outputs\[0\]"):
        detect_watermark(["maybe"], key, prompts=["a text"])


def test_a_students_wrong_labels_do_not_hide_the_mark():
    model, key = classifier(variant="common_words")
    model.classifier.bias.data[1] = 4
    plain = probabilities(model).tolist()
    watermark_classifier(model, key)
    marked = probabilities(model)
    wrong = np.random.default_rng(0).random(len(marked)) < 0.6
    marked[wrong] = [1, 0, 0]

    def found(rows):
        inputs, said, expected = ([own[row] for row in rows] for own in (TEXTS, marked.tolist(), plain))
        return detect_distillation(lambda _: said, key, inputs, reference_model=lambda _: expected).p_value

    assert found(range(len(marked))) == found(np.flatnonzero(~wrong)) < 1e-6


def test_labels_alone_never_reassure():
    model, key = classifier(variant="common_words")
    watermark_classifier(model, key)
    result = detect_watermark(probabilities(model).argmax(1).tolist(), key, prompts=TEXTS)
    assert (result.verdict, "hard_labels=True" in result.summary) == ("inconclusive", True)


def test_only_inputs_that_can_be_marked_count_as_evidence():
    model = tiny.model("bert", auto="AutoModelForSequenceClassification", num_labels=20)
    key = WatermarkKey.for_drw(model, tokenizer=TOKENIZER)
    outputs = np.random.default_rng(0).dirichlet(np.ones(20), 600)
    result = detect_watermark(outputs.tolist(), key, prompts=TEXTS[:600])
    assert result.num_samples == (np.argsort(-outputs)[:, :2] == 0).sum() < 100
    assert result.verdict != "not_detected"


def test_classes_in_another_order_are_named():
    model, key = classifier(variant="common_words")
    plain = probabilities(model)
    result = detect_distillation(
        lambda _: plain[:, [1, 2, 0]].tolist(), key, TEXTS, reference_model=lambda _: plain.tolist()
    )
    assert (result.verdict, "in the key's order" in result.summary) == ("inconclusive", True)

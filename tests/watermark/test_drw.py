import keyed
import numpy as np
import pytest
import tiny
import torch
from keyed import selected, signal
from transformers import pipeline

from hf_guard import WatermarkKey, detect_distillation, detect_watermark, watermark_classifier

TOKENIZER = tiny.tokenizer("pieces", pad=True)
WORDS = " ".join(tiny.paragraphs()[:60]).split()
TEXTS = list(dict.fromkeys(" ".join(WORDS[at : at + 4]) for at in range(2000)))


def classifier(auto="AutoModelForSequenceClassification"):
    model = tiny.model("bert", auto=auto, num_labels=3, initializer_range=0.1)
    model.classifier.bias.data[1] = 1.5
    return model, WatermarkKey.for_drw(model, tokenizer=TOKENIZER, secret="test", target_label=1)


@torch.no_grad()
def probabilities(model, texts=TEXTS):
    return model(**TOKENIZER(texts, padding=True, return_tensors="pt")).logits.softmax(-1).numpy()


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


def test_hard_labels_are_sampled_from_the_soft_ones():
    model, key = classifier()
    with watermark_classifier(model, key):
        soft = probabilities(model)
    row = np.abs(soft - probabilities(model)).sum(1).argmax()
    with watermark_classifier(model, key, hard_labels=True):
        hard = probabilities(model, [TEXTS[row]] * 3000)
    assert set(hard.flat) == {0, 1}
    np.testing.assert_allclose(hard.mean(0), soft[row], atol=0.03)


@pytest.mark.parametrize("auto", ["AutoModelForSequenceClassification", "AutoModelForTokenClassification"])
def test_only_the_marked_model_is_detected(auto):
    model, key = classifier(auto)
    assert detect_distillation(model, key, TEXTS, tokenizer=TOKENIZER).verdict != "detected"
    watermark_classifier(model, key)
    for reference in (None, classifier(auto)[0]):
        assert detect_distillation(model, key, TEXTS, tokenizer=TOKENIZER, reference_model=reference).p_value < 1e-6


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
    with pytest.raises(ValueError, match="reference_model is marked"):
        detect_distillation(model, key, TEXTS, tokenizer=TOKENIZER, reference_model=model)
    with pytest.raises(ValueError, match="prompts="):
        detect_watermark(["LABEL_1"], key)
    with pytest.raises(ValueError, match=r"outputs\[0\]"):
        detect_watermark(["maybe"], key, prompts=["a text"])

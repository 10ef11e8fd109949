"""A token-classification model as the detector."""

import sqlite3

import pytest
import tiny
import torch
import transformers
from support import kinds

from hf_guard import find_secrets
from hf_guard.backends.cache import Cache
from hf_guard.memorization.detect.detector import Detector
from hf_guard.memorization.detect.labels import kind_of_label, spans_of
from hf_guard.memorization.detect.tagger import Tag, Tagger, _by_word
from hf_guard.memorization.processes import Processes
from hf_guard.memorization.rows import joined

NAME = "class"


def tagging(word=NAME, labels=("O", "B-PER")):
    """A BERT with no layers, which labels one token."""
    tokenizer, options = tiny.tokenizer(pad=True), {"num_hidden_layers": 0, "id2label": dict(enumerate(labels))}
    model = tiny.model("bert", auto="AutoModelForTokenClassification", positions=64, **options)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.fill_(name.endswith("LayerNorm.weight"))
        model.bert.embeddings.word_embeddings.weight[tokenizer.encode(f" {word}"), 0] = 1
        model.classifier.weight[1, 0], model.classifier.bias[0] = 5, 5
    return transformers.pipeline("token-classification", model, tokenizer=tokenizer, device="cpu")


def count_tokens(pipeline):
    counted = []
    pipeline.model.register_forward_pre_hook(
        lambda _, __, inputs: counted.append(int(inputs["attention_mask"].sum())), with_kwargs=True
    )
    return counted


def test_a_long_text_is_read_in_windows_and_every_word_keeps_its_place():
    text = " ".join(tiny.paragraphs()[:40])
    [tags] = Tagger(tagging(), Cache(None)).tag([text]).values()
    words = tiny.tokenizer()(text, return_offsets_mapping=True)
    expected = [
        start + 1
        for token, (start, _) in zip(words.tokens(), words.offset_mapping, strict=True)
        if token == f"\u0120{NAME}"
    ]
    assert len(expected) > 5 and [tag.start for tag in tags] == expected
    assert all(text[tag.start : tag.end].startswith(NAME) for tag in tags)


def test_a_paragraph_is_read_once_and_the_cache_holds_no_text(tmp_path):
    counted, rows = count_tokens(pipeline := tagging()), [joined(0, [("Ask the class today", "prompt")])]

    def spans(rows):
        return [
            found for _, found in Detector(pipeline, tmp_path).map(lambda *own: own[2], rows, lambda row: row, 1, "")
        ]

    assert spans(rows) == [[(8, 13, "name", "detector")]] and counted
    counted.clear()
    assert spans([joined(0, [("123", "prompt"), ("Ask the class today", "answer")])]) == [
        [(14, 19, "name", "detector")]
    ]
    assert not counted
    with sqlite3.connect(tmp_path / "cache-v1.sqlite") as database:
        assert NAME not in "".join(database.iterdump())


def test_processes_share_the_rows(tmp_path):
    counted = count_tokens(pipeline := tagging())
    rows = [joined(at, [(f"row {at:04}", "prompt")]) for at in range(1024)]
    shares = []
    for rank in (0, 1):
        Detector(pipeline, tmp_path).share(rows, len(rows), Processes(rank, 2))
        shares.append(sum(counted) - sum(shares))
    list(Detector(pipeline, tmp_path).map(lambda *_: None, rows, lambda row: row, len(rows), ""))
    assert sum(counted) == sum(shares) and 0.8 < shares[0] / shares[1] < 1.25


def test_a_folder_works_and_one_that_cannot_detect_is_an_error(tmp_path, model_folder):
    tagging().save_pretrained(tmp_path)
    assert kinds(find_secrets(["Ask the class"], detector=tmp_path)) == {NAME: "name"}
    with pytest.raises(ValueError, match="no label for anything private"):
        find_secrets(["Hi"], detector=tagging(labels=("NOUN", "VERB")))
    with pytest.raises(ValueError, match="no trained token classifier"):
        find_secrets(["Hi"], detector=model_folder)
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(OSError, match="nothing was scanned"):
        find_secrets(["Hi"], detector=tmp_path)


@pytest.mark.parametrize(
    ("label", "kind"),
    [
        ("PER", "name"),
        ("private_person", "name"),
        ("SURNAME", "name"),
        ("USERNAME", "username"),
        ("private_email", "email"),
        ("IP_ADDRESS", "ip"),
        ("DATEOFBIRTH", "birth_date"),
        ("ZIPCODE", "address"),
        ("private_date", None),
        ("MISC", None),
    ],
)
def test_labels_of_other_models(label, kind):
    assert kind_of_label(label) == kind


def test_a_word_that_the_detector_passes_over_in_most_rows_is_allowed():
    pipeline, rows = tagging("iterable"), ["Ask iterable"]
    assert (
        find_secrets([*rows, *["ITERABLE ships"] * 3], detector=pipeline).to_dict()["most_repeated"][0]["repeats"] == 4
    )
    secrets = find_secrets([*rows, *["ITERABLE ships"] * 30], detector=pipeline)
    assert not secrets.values and "passes over it" in secrets.to_markdown()


def test_a_token_of_a_script_with_no_spaces_is_a_word_and_a_bracket_is_no_part_of_one():
    text = "\u6211\u53eb\u738b\u660e (Paula)."
    tokens = [Tag(start, end, "PER", 0.9) for start, end in [(2, 3), (3, 4), (4, 9)]]
    assert [span.of(text) for span in spans_of(text, _by_word(text, tokens))] == ["\u738b\u660e", "Paula"]

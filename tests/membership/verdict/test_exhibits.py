"""What the report on a ranking says, and what a model card must not."""

import copy

import pytest
import tiny
from suspects import KINDS, SEEN, STORY, UNSEEN, Reader, reciting_model, trained_model

import hf_guard
from hf_guard import detect_training_data, load_result
from hf_guard.backends.local.model import LocalModel
from hf_guard.hub.cards import with_result
from hf_guard.report.contents import pages_of

CONTROLS = {f"draft <{at}>": text for at, text in enumerate(UNSEEN[:19])}


def test_the_words_that_were_scored_are_counted_and_placed():
    paragraph, scored = " ".join(KINDS["narration"][:3]), []

    class Watching(Reader):
        def log_probabilities(self, texts):
            scored.extend(text for text in texts if text in paragraph)
            return super().log_probabilities(texts)

    result = detect_training_data(Watching(), paragraph, unseen_documents=KINDS["narration"][3:])
    ((first, last),) = result.details["places_read"]
    (passage,) = scored
    assert result.details["words_read"] == len(passage.split()) < len(paragraph.split()) / 2
    assert passage in " ".join(paragraph.split()[first - 1 : last])
    assert last - first + 1 == len(passage.split())
    assert f"words {first} to {last}" in result.to_markdown()


def test_the_report_quotes_the_passage_that_carries_the_score_and_a_card_does_not(tmp_path):
    known = " ".join(SEEN.split()[-70:])
    result = detect_training_data(Reader([known]), SEEN, unseen_documents=CONTROLS, passage_length=16)
    best = result.details["passages"][0]["text"]
    assert best in known
    result.save(tmp_path / "r.json")
    page = pages_of(load_result(tmp_path / "r.json"))[0]
    assert best in page.quotes[0].passages[0][0].text
    report = result.to_html()
    assert all(f"draft &lt;{at}&gt;" in report for at in range(19))
    card = with_result("", result)
    assert not any(private in card for private in (best, "draft", "unseen_documents="))


@pytest.mark.parametrize("is_set", [False, True])
def test_the_call_in_the_report_repeats_the_run(is_set):
    names = {"model": Reader([SEEN]), "document": SEEN, "documents": UNSEEN[20:25], "unseen_documents": CONTROLS}
    detect, own = (hf_guard.detect_training_set, "documents") if is_set else (detect_training_data, "document")
    first = detect(names["model"], names[own], unseen_documents=CONTROLS, held_back=True, k=0.5, max_passages=1)
    assert eval(first.details["call"], names | {"hf_guard": hf_guard}).details == first.details


@pytest.mark.slow
def test_an_adapter_gets_the_answer_of_its_base_too():
    base = trained_model()
    adapter = tiny.lora(copy.deepcopy(base.model))
    result = detect_training_data(adapter, SEEN, unseen_documents=CONTROLS, tokenizer=base.tokenizer, extraction=False)
    assert result.verdict == "inconclusive"
    assert result.details["base"]["p_value"] <= 0.05 and "audit the base model by itself" in result.summary
    assert "Detected" not in pages_of(result)[0].answer


def test_a_base_that_ranks_a_text_first_by_chance_is_not_accused(tokenizer, tmp_path):
    """Of 20 texts, one must rank first. Held back, the adapter's own test has used all of alpha."""
    adapter, texts = LocalModel(tiny.lora(tiny.model()), tokenizer), UNSEEN[:20]
    options = {"held_back": True, "extraction": False, "max_passages": 1, "cache_dir": tmp_path}
    results = [
        detect_training_data(adapter, text, unseen_documents=[other for other in texts if other != text], **options)
        for text in texts
    ]
    assert sum("Detected" in pages_of(result)[0].answer for result in results) == 1
    (unsettled,) = (result for result in results if "audit the base model by itself" in result.summary)
    assert unsettled.verdict == "inconclusive"


@pytest.mark.slow
def test_a_recited_text_is_never_called_inconclusive():
    model = reciting_model()
    whole = detect_training_data(model, STORY)
    assert (whole.verdict, whole.p_value) == ("detected", None)
    assert pages_of(whole)[0].side_by_side

    quoting = detect_training_data(model, " ".join([STORY, *UNSEEN[:4]]))
    assert (quoting.verdict, pages_of(quoting)[0].answer) == ("inconclusive", "The model recites part of it")
    assert pages_of(detect_training_data(model, UNSEEN[0]))[0].answer == "Inconclusive"

"""Easy is not seen. The model here has learned word frequencies and copying, and none of the texts."""

import random
import re
from collections import Counter

import numpy as np
import pytest
import tiny
import wordfreq
from suspects import KINDS, Reader

from hf_guard import detect_training_data, detect_training_set
from hf_guard.membership.verdict import word_frequency
from hf_guard.membership.verdict.comparability import differences

SISTER = (
    "My sister said that she would be a little late for dinner on Friday, because she has to pick up the kids from "
    "school and then go to the store"
)
MISMATCHES = [("everyday", "literary"), ("dialogue", "narration"), ("repetitive", "narration"), ("narration", "german")]


@pytest.mark.parametrize(("kind", "others"), MISMATCHES)
def test_a_text_that_ranks_first_by_its_kind_is_not_accused(kind, others):
    draw = random.Random(0)
    results = [
        detect_training_data(Reader(), text, unseen_documents=draw.sample(KINDS[others], 19), method="loss")
        for text in KINDS[kind][:10]
    ]
    assert sum(result.details["p_value_without_margin"] == 0.05 for result in results) >= 7
    assert not [result.summary for result in results if result.verdict == "detected"]


@pytest.mark.parametrize(("kind", "others"), MISMATCHES)
def test_nor_is_such_a_set(kind, others):
    result = detect_training_set(Reader(), KINDS[kind], unseen_documents=KINDS[others], method="loss")
    assert (result.details["p_value_without_margin"] < 1e-6, result.verdict) == (True, "inconclusive")


class Weaker(Reader):
    def log_probabilities(self, texts):
        return [row / 2 - 6 for row in super().log_probabilities(texts)]


@pytest.mark.parametrize("size", [1, 2, 5])
def test_a_weaker_reference_does_not_turn_ease_into_an_accusation(size):
    draw, results = random.Random(0), []
    for _ in range(10):
        own, others = draw.sample(KINDS["everyday"], size), draw.sample(KINDS["literary"], 19 if size == 1 else 5)
        detect, own = (detect_training_data, own[0]) if size == 1 else (detect_training_set, own)
        options = {"reference_model": Weaker(), "method": "trimmed_reference"}
        results.append(detect(Reader(), own, unseen_documents=others, **options))
    assert all(result.details["p_value_without_margin"] <= 0.05 for result in results)
    assert not [result.summary for result in results if result.verdict == "detected"]


def test_word_frequencies_alone_withhold_and_say_what_to_do(monkeypatch):
    monkeypatch.setattr("hf_guard.membership.verdict.ranking.differences", lambda *_: [])
    monkeypatch.setattr("hf_guard.membership.verdict.sets.set_differences", lambda *_: [])
    monkeypatch.setattr("hf_guard.membership.verdict.reasons.FEWEST_WORDS", 0)
    one = detect_training_data(Reader(), SISTER, unseen_documents=KINDS["literary"][:19])
    many = detect_training_set(Reader(), KINDS["everyday"], unseen_documents=KINDS["literary"])
    for result in (one, many):
        assert result.verdict == "inconclusive"
        assert re.search("easier text.*Use unseen documents that are as plain", result.summary)


def test_a_known_text_among_its_own_kind_is_still_found():
    texts = tiny.documents(20)
    verdicts = Counter(
        detect_training_data(Reader([text]), text, unseen_documents=[t for t in texts if t != text]).verdict
        for text in texts
    )
    assert verdicts["detected"] >= 16


def test_ease_is_the_log_frequency_of_words_that_do_not_repeat():
    words = ["the", "quiet", "harbour", "was", "frozen", "solid"]
    expected = np.log([0.8 * wordfreq.get_frequency_dict("en")[word] for word in words[1:]])
    assert word_frequency.scores([[" ".join(words)]])[0] == pytest.approx([expected.min(), expected.mean()])


def test_ease_is_measured_in_the_documents_language():
    plain, rare = (
        "Das ist gut, und ich habe es nicht gesehen.",
        "Das Kielschwein knarzte, und der Klabautermann feixte.",
    )
    frequency_scores = word_frequency.scores([[plain], [rare]])
    assert frequency_scores[0, 0] > -10 > frequency_scores[1, 0]
    assert any("language" in found for found in differences(KINDS["narration"][0], KINDS["german"][:19]))
    assert not any("language" in found for text in KINDS["german"] for found in differences(text, KINDS["german"]))

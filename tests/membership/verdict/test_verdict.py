import random
import re
import textwrap

import numpy as np
import pytest
import tiny
import torch
from suspects import SEEN, UNSEEN, measurement, remembering, shuffling, trained_model

from hf_guard import detect_training_data, measure_extraction
from hf_guard.membership.audit import Audit
from hf_guard.membership.measuring import Document, Excerpting
from hf_guard.membership.methods import Loss, ZlibRatio
from hf_guard.membership.verdict.comparability import differences
from hf_guard.membership.verdict.copies import copies
from hf_guard.membership.verdict.document import judge_documents
from hf_guard.membership.verdict.ranking import Ranking


@pytest.fixture
def trained():
    return trained_model()


@pytest.mark.slow
def test_of_twenty_unseen_documents_each_rank_comes_once(trained, tmp_path):
    group = UNSEEN[:20]
    results = [
        detect_training_data(
            trained,
            text,
            unseen_documents=[d for d in group if d != text],
            held_back=True,
            extraction=False,
            cache_dir=tmp_path,
        )
        for text in group
    ]
    assert sorted(result.p_value for result in results) == pytest.approx(np.arange(1, 21) / 20)
    assert all(result.verdict != "detected" for result in results if result.p_value > 0.05)
    assert all("does not clear" in result.summary for result in results if result.verdict == "not_detected")


@pytest.mark.slow
@pytest.mark.parametrize(("count", "p_value"), [(0, None), (9, 0.1)])
def test_too_few_controls_are_inconclusive(trained, count, p_value):
    result = detect_training_data(trained, SEEN, unseen_documents=UNSEEN[:count], extraction=False)
    assert (result.verdict, result.p_value) == ("inconclusive", p_value)
    assert f"Add {19 - count} more" in result.summary
    assert result.statistic < 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "cause"), [(str.upper, "capitals"), (lambda text: re.sub(r"\b\w{3}\b", "471", text), "digits")]
)
def test_unlike_controls_accuse_nobody(trained, change, cause):
    result = detect_training_data(
        trained, SEEN, unseen_documents=[change(text) for text in UNSEEN[:19]], extraction=False
    )
    assert result.verdict == "inconclusive"
    assert cause in result.summary


def test_another_use_of_the_same_words_is_a_difference():
    draw, words = random.Random(0), [first + second for first in "bcdfg" for second in "aeiou"]
    usual = 1 / np.arange(1, 26)

    def text(weights):
        return " ".join(draw.choices(words, weights, k=600))

    controls = [text(usual) for _ in range(19)]
    assert differences(text(usual), controls) == []
    assert "common words" in differences(text(usual[::-1]), controls)[-1]


@pytest.mark.slow
def test_copies_are_not_separate_controls(trained):
    with pytest.raises(ValueError, match=r"unseen_documents\[1\] and .* the same text"):
        detect_training_data(trained, SEEN, unseen_documents=UNSEEN[:1] * 19)


@pytest.mark.slow
@pytest.mark.parametrize(("count", "verdict"), [(19, "inconclusive"), (39, "detected")])
def test_two_methods_need_twice_the_controls(trained, count, verdict):
    controls = [Document("control", text) for text in UNSEEN[:count]]
    results = Audit(trained, [Loss(), ZlibRatio()], 0.05, Excerpting()).of_each([Document("d", SEEN)], controls)
    assert [(result.verdict, result.p_value) for result in results] == [(verdict, 2 / (count + 1))] * 2
    assert ("needs 39" in results[0].summary) == (count == 19)


@pytest.mark.parametrize(
    ("score", "unanswered", "verdict"),
    [(19.5, [0] * 20, "detected"), (17.5, [0] * 20, "not_detected"), (19.5, [0] + [0.3] * 19, "inconclusive")],
    ids=["first", "second", "the controls were refused"],
)
def test_only_a_first_rank_among_answered_controls_accuses(score, unanswered, verdict):
    suspect, *controls = [Document(str(at), text) for at, text in enumerate(UNSEEN[:20])]
    measured = {"made up": measurement([score, *range(19)], UNSEEN[:20], unanswered)}
    assert (
        judge_documents(Ranking([suspect], controls, measured, Excerpting(), 0.05, held_back=True))[0].verdict
        == verdict
    )


def test_a_misspelt_option_is_refused():
    with pytest.raises(TypeError, match="no argument 'permutation'"):
        detect_training_data("no/such-model", SEEN, method="de_cop", permutation=4)


@pytest.mark.slow
def test_decop_is_calibrated_on_further_documents_of_which_one_is_too_short(tokenizer):
    random.seed(0)
    model, extra = tiny.model(positions=1024), [UNSEEN[3], "Too short."]
    options = {"paraphraser": shuffling, "passage_length": 16, "max_passages": 1, "permutations": 4}
    options |= {"method": "de_cop", "tokenizer": tokenizer, "unseen_documents": UNSEEN[:1], "extraction": False}
    result = detect_training_data(model, SEEN, calibration_documents=extra, titles=["One", "Two"], **options)
    assert result.details["passages_per_document"] == 1
    assert "calibration_documents=calibration_documents, titles=titles" in result.details["call"]
    assert "no usable passage" in detect_training_data(model, SEEN, calibration_documents=extra[1:], **options).summary


def test_a_chapter_of_a_book_is_a_copy():
    words = [f"w{number}" for number in range(25_000)]
    assert list(copies([" ".join(words), SEEN, " ".join(words[4000:7000])])) == [(0, 2)]


@pytest.mark.slow
def test_one_tiny_control_does_not_make_a_document_look_unseen(trained):
    result = detect_training_data(
        trained, UNSEEN[30], unseen_documents=[*UNSEEN[:19], "A note of only ten words, left in the folder."]
    )
    assert (result.verdict, result.details["much_shorter_documents"]) == ("inconclusive", ["unseen_documents[19]"])


@pytest.mark.slow
def test_line_wraps_do_not_hide_recitation(trained):
    wrapped = textwrap.fill(SEEN, 50, break_on_hyphens=False)
    found = [measure_extraction(trained, text, prefix_tokens=20, suffix_tokens=20) for text in (SEEN, wrapped)]
    assert found[0].spans == found[1].spans != []


@pytest.mark.parametrize(
    ("model", "document", "verdict", "says"),
    [
        (remembering, SEEN, "detected", "evidence"),
        (lambda prompts: ["A"] * len(prompts), SEEN, "inconclusive", "cannot do"),
        (lambda prompts: ["I will not."] * len(prompts), SEEN, "inconclusive", "no usable answer"),
        (remembering, UNSEEN[30], "inconclusive", "ties"),
    ],
    ids=["remembers", "cannot", "refuses", "ties"],
)
def test_decop_from_a_raw_document(model, document, verdict, says):
    random.seed(0)
    options = {"method": "de_cop", "paraphraser": shuffling, "passage_length": 64, "permutations": 4}
    result = detect_training_data(model, document, unseen_documents=UNSEEN[:19], **options)
    assert result.verdict == verdict
    assert says in result.summary


@pytest.mark.slow
@torch.no_grad()
def test_an_extracted_span_is_what_generate_writes(trained):
    result = measure_extraction(trained, SEEN, prefix_tokens=20, suffix_tokens=20)
    span = next(span for span in result.spans if span["greedy"])
    assert SEEN[span["start"] : span["end"]] == span["text"]
    inputs = trained.tokenizer(span["prefix"], return_tensors="pt")
    output = trained.model.generate(**inputs, max_new_tokens=20, output_logits=True, return_dict_in_generate=True)
    assert trained.tokenizer.decode(output.sequences[0, 20:]) == span["text"]
    assert span["probability"] == pytest.approx(torch.cat(output.logits).softmax(-1).amax(-1).prod().item(), rel=1e-3)
    assert measure_extraction(trained, UNSEEN[0], prefix_tokens=20, suffix_tokens=20).spans == []

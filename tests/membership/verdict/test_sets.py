import itertools
import random
import re

import numpy as np
import pytest
import tiny
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score
from suspects import KINDS, Reader, measurement

from hf_guard import detect_training_data, detect_training_set, score_membership
from hf_guard.backends.local.model import LocalModel
from hf_guard.membership.defaults import DEFAULT_METHOD_WITH_REFERENCE
from hf_guard.membership.measuring import Document, Excerpting, SetExcerpting
from hf_guard.membership.verdict.comparability import set_differences, split_differences
from hf_guard.membership.verdict.document import judge_documents
from hf_guard.membership.verdict.ranking import Ranking
from hf_guard.membership.verdict.sets import judge_set
from hf_guard.stats import rank_sum_p_value

TEXTS = [text for text in tiny.paragraphs()[:100] if len(text) < 500][:60]
DOCUMENTS = [Document(str(at), text) for at, text in enumerate(TEXTS)]


@pytest.mark.parametrize("values", [range(100), range(3)], ids=["distinct", "tied"])
def test_the_p_value_is_the_share_of_splits_that_rank_as_high(values):
    draw = random.Random(0)
    for _ in range(5):
        scores = draw.sample(values, 9) if len(values) > 9 else draw.choices(values, k=9)
        ranks = [sum(other < score for other in scores) + scores.count(score) / 2 for score in scores]
        expected = np.mean([sum(some) >= sum(ranks[:4]) for some in itertools.combinations(ranks, 4)])
        assert rank_sum_p_value(scores[:4], scores[4:]) == pytest.approx(expected)


def test_a_few_right_answers_among_many_wrong_ones_are_no_evidence():
    assert rank_sum_p_value([1] * 3 + [0] * 497, [0] * 500) == pytest.approx(1 / 8, abs=0.015)


def test_large_unseen_sets_are_accused_within_alpha():
    draw = np.random.default_rng(0)
    accused = sum(rank_sum_p_value(*draw.normal(size=(2, 200))) <= 0.05 for _ in range(2000))
    assert binomtest(accused, 2000, 0.05).pvalue > 0.01


def test_a_set_that_is_known_in_part_is_detected_and_no_single_document_is():
    named = {f"title {at}": text for at, text in enumerate(TEXTS[:30])}
    result = detect_training_set(Reader(TEXTS[:20]), named, unseen_documents=TEXTS[30:49], held_back=True)
    scores = score_membership(Reader(TEXTS[:20]), TEXTS[:49])["min_k_prob"]
    low, high = result.details["auc_interval"]
    assert (result.verdict, result.num_samples, result.details["controls_for_one_document"]) == ("detected", 19, 599)
    assert 0.5 < low < result.statistic < high
    assert result.statistic == pytest.approx(roc_auc_score([1] * 30 + [0] * 19, scores))
    assert {row["document"] for row in result.details["ranking"][:20]} == {f"title {at}" for at in range(20)}
    assert not any(row["detected"] for row in result.details["ranking"])
    assert detect_training_set(Reader(), named, unseen_documents=TEXTS[30:49], held_back=True).verdict == "not_detected"


def test_with_enough_controls_the_ranking_names_a_document():
    result = detect_training_set(Reader(TEXTS[1:2]), TEXTS[:2], unseen_documents=TEXTS[2:60], held_back=True)
    found = [(row["document"], row["detected"]) for row in result.details["ranking"]]
    assert found == [("documents[1]", True), ("documents[0]", False)]
    assert result.details["ranking"][0]["p_value"] == pytest.approx(2 / 59)


def test_long_documents_count_once_each():
    books = tiny.documents(8, size=12)
    result = detect_training_set(Reader(books[:2]), books[:2], unseen_documents=books[2:])
    assert result.details["passages_per_document"] > 2
    assert result.p_value == pytest.approx(1 / 28)


def test_too_few_controls():
    result = detect_training_set(Reader(TEXTS[:30]), TEXTS[:30], unseen_documents=TEXTS[30:31])
    assert (result.verdict, "needs 5 unseen documents, and has 1" in result.summary) == ("inconclusive", True)


def test_copies_count_once_and_a_shared_instruction_is_no_copy():
    start = "Answer the following question about the language, think it through, and give your reasons in full. " * 3
    asked = [start + text[:90] for text in TEXTS]
    result = detect_training_set(Reader(), asked[:20] + asked[:1] * 5, unseen_documents=asked[19:40])
    assert (len(result.details["ranking"]), result.num_samples) == (19, 20)
    assert "Left out as copies: 7" in result.summary
    with pytest.raises(ValueError, match=r"has 0.*mostly the same text"):
        detect_training_set(Reader(), TEXTS[:20], unseen_documents=TEXTS[:20])


def test_single_words_are_left_out_and_a_chinese_edition_is_a_copy():
    chinese = "".join(map(chr, random.Random(0).choices(range(0x4E00, 0x5E00), k=300)))
    result = detect_training_set(
        Reader(), [*TEXTS[:20], "Why", chinese, f"\u7b2c{chinese}"], unseen_documents=TEXTS[20:]
    )
    assert len(result.details["ranking"]) == 21
    assert re.search(r"copies: 1.*single words: 1, such as documents\[20\]", result.summary)


def test_a_small_set_of_another_length_or_language_is_unlike():
    assert "length" in " ".join(set_differences(TEXTS[:3], [text[:60] for text in TEXTS[3:8]]))
    assert "language" in " ".join(set_differences([KINDS["german"][0], KINDS["narration"][0]], KINDS["narration"][1:]))


def test_sets_that_differ_in_subject_or_length_were_not_split_at_random_and_random_halves_were():
    draw = random.Random(0)
    halves = [draw.sample(TEXTS, 60) for _ in range(10)]
    assert not any(split_differences(texts[:30], texts[30:]) for texts in halves)
    assert "length" in " ".join(set_differences([text[:100] for text in TEXTS[:30]], TEXTS[30:]))
    (found,) = split_differences(
        [f"{t} quartz" for t in KINDS["narration"][:15]], [f"{t} nectar" for t in KINDS["narration"][15:]]
    )
    assert "words alone" in found


def test_a_reference_or_an_adapter_is_used_unless_a_method_is_named(tokenizer, tmp_path):
    tiny.model().save_pretrained(tmp_path / "base")
    tokenizer.save_pretrained(tmp_path / "base")
    adapter = tiny.lora(type(tiny.model()).from_pretrained(tmp_path / "base"))
    adapter.save_pretrained(tmp_path / "adapter")
    cases = [
        (tiny.model(), {"reference_model": tiny.model(seed=1)}, DEFAULT_METHOD_WITH_REFERENCE),
        (adapter, {}, DEFAULT_METHOD_WITH_REFERENCE),
        (tmp_path / "adapter", {}, DEFAULT_METHOD_WITH_REFERENCE),
        (adapter, {"method": "min_k_prob"}, "min_k_prob"),
        (tiny.model(), {}, "min_k_prob"),
    ]
    for model, options, method in cases:
        for detect, suspect in ((detect_training_set, TEXTS[:2]), (detect_training_data, TEXTS[0])):
            result = detect(model, suspect, unseen_documents=TEXTS[2:8], tokenizer=tokenizer, **options)
            assert result.method == method
            assert result.provenance["settings"]["passage_length"] == (128 if method == "min_k_prob" else 512)
            assert any("No reference model" in caveat for caveat in result.caveats) == (method == "min_k_prob")


@pytest.mark.parametrize(
    ("size", "judge", "excerpting"), [(1, judge_documents, Excerpting), (20, judge_set, SetExcerpting)]
)
@pytest.mark.parametrize(("refused", "verdict"), [(0.0, "detected"), (0.15, "inconclusive")])
def test_refusals_for_unknown_titles_never_make_a_detection(size, judge, excerpting, refused, verdict):
    scores = [0.5] * size + [0.38 + at / 1000 for at in range(20)]
    measured = {"quiz": measurement(scores, TEXTS[: size + 20], [0.0] * size + [refused] * 20)}
    (result,) = judge(Ranking(DOCUMENTS[:size], DOCUMENTS[20:40], measured, excerpting(), 0.05, held_back=True))
    assert (result.p_value <= 0.05, result.verdict, "unanswered" in result.summary) == (True, verdict, bool(refused))


def test_the_trimmed_reference_is_a_plain_loop(tokenizer):
    model, base, text = tiny.model(), tiny.model(seed=1), TEXTS[0][:150]
    ids = tokenizer(text, return_tensors="pt").input_ids
    own, other = (m(ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])[:, 0] for m in (model, base))
    gains = sorted((own - other).tolist())
    found = score_membership(model, [text], tokenizer=tokenizer, methods=["trimmed_reference"], reference_model=base)
    assert found["trimmed_reference"] == pytest.approx([np.mean(gains[: len(gains) * 3 // 4])], abs=1e-5)

    foreign = LocalModel(base, tiny.tokenizer("pieces"))
    methods = ["reference", "trimmed_reference"]
    found = score_membership(model, TEXTS[:9], tokenizer=tokenizer, methods=methods, reference_model=foreign)
    assert found["reference"] == found["trimmed_reference"]

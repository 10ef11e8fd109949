"""The layered test, on writers that are made up so that it is known what they learned."""

import re
from functools import cache

import numpy as np
import pytest
import tiny
import torch
from keyed import movable_words, words

from hf_guard import GINSEWLogitsProcessor, WatermarkKey, detect_distillation, detect_watermark
from hf_guard.watermark.ginsew.scheme import Ginsew

TOKENIZER = tiny.tokenizer()
KEY = WatermarkKey.for_ginsew(None, tokenizer=TOKENIZER, secret="test", variant="layered")
IDS = movable_words(KEY)
HABITS = 1.5 * torch.randn(len(IDS), generator=torch.Generator().manual_seed(0))


@cache
def answers(key, seed=0, count=150):
    """From a model that likes some words far more than others."""
    torch.manual_seed(seed)
    ids, processor = torch.full((count, 1), IDS[0]), key and GINSEWLogitsProcessor(key)
    for _ in range(12):
        scores = torch.full((count, tiny.VOCABULARY), -torch.inf)
        scores[:, IDS] = HABITS + torch.randn(count, len(IDS))
        ids = torch.cat([ids, (processor(ids, scores) if key else scores).softmax(-1).multinomial(1)], 1)
    return [" ".join(words(KEY)[token] for token in row) for row in ids.tolist()]


def probed(texts, key=KEY, **options):
    return detect_distillation(lambda _: texts, key, ["?"] * len(texts), **options)


def shuffled(texts):
    """As from a student that learned which words are used, and nothing of where."""
    every = np.random.default_rng(0).permutation(" ".join(texts).split())
    return [" ".join(row) for row in every.reshape(len(texts), -1)]


def test_word_counts_alone_show_the_mark_and_unmarked_answers_add_power():
    student, unmarked = shuffled(answers(KEY)), answers(None, seed=1, count=700)
    alone, helped = probed(student), probed(student, unmarked_answers=unmarked)
    assert alone.verdict == helped.verdict == "detected"
    assert helped.statistic > alone.statistic + 1 and abs(helped.details["context_z"]) < 3
    assert helped.details["overused"][-1] > 1.5 * helped.details["overused"][0]
    assert probed(answers(None), unmarked_answers=unmarked).p_value > 0.01


def test_a_few_unmarked_answers_are_left_out():
    student = answers(KEY, count=40)
    alone, given = probed(student), probed(student, unmarked_answers=answers(None, count=20))
    assert (given.p_value, given.details["p_value_limit"]) == (alone.p_value, alone.details["p_value_limit"])
    assert "too few to help" in given.summary


def test_a_layered_key_finds_what_its_secret_marked_under_the_unbiased_variant():
    earlier = WatermarkKey.for_ginsew(None, tokenizer=TOKENIZER, secret="test", variant="unbiased")
    texts = answers(earlier)
    assert detect_watermark(texts, KEY).p_value < 1e-12
    assert detect_watermark(texts, KEY.with_secret("other")).p_value > 0.01


def test_marked_answers_are_refused_as_unmarked_ones():
    with pytest.raises(ValueError, match="carry this key's mark"):
        probed(answers(KEY), unmarked_answers=answers(KEY, seed=1))
    with pytest.raises(ValueError, match="carry this key's mark"):
        probed(["a text"], unmarked_answers=answers(KEY.for_customer("Ana")), customers=["Ana"])


def test_unmarked_answers_are_refused_by_a_key_that_cannot_use_them():
    with pytest.raises(ValueError, match="Only GINSEW's layered mark"):
        probed(["a text"], WatermarkKey.load(tiny.SAMPLES / "v1" / "ginsew.key"), unmarked_answers=["a text"])


def test_the_words_of_a_prompt_are_no_evidence():
    texts = answers(KEY, count=40)
    assert detect_watermark(texts, KEY).verdict == "detected"
    scheme, _ = Ginsew.of(KEY)
    assert scheme.read(texts, texts).word_use.stems == []


def test_text_that_no_key_can_mark_reassures_nobody():
    sums = [f"{a} + {b} = {a + b}" for a in range(100, 130) for b in range(500, 520)]
    assert detect_watermark(sums, KEY).verdict == "inconclusive"


def test_one_short_text_says_how_many_more_words_settle_it_and_they_do():
    texts = answers(None, count=400)
    short = detect_watermark([" ".join(texts[:5])], KEY)
    more = int(re.search(r"that is ([\d,]+) more words", short.summary)[1].replace(",", ""))
    assert short.verdict == "inconclusive"
    every = " ".join(texts).split()
    verdicts = [detect_watermark([" ".join(every[: 65 + count])], KEY).verdict for count in (more // 2, more)]
    assert verdicts == ["inconclusive", "not_detected"]

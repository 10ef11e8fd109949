"""One key must not tilt what an answer says."""

import pytest
import tiny
import torch

from hf_guard import GINSEWLogitsProcessor, WatermarkKey
from hf_guard.watermark.ginsew.words import RECENT_TOKENS, stem

FREE = ["harbour", "meadow", "lantern", "gentle", "wander", "bright", "река", "море"]
FIXED = ["yes", "no", "not", "false", "7", "42", "B", "b", "+", "==", "seven", "else", "return", "Paris", "less"]
TOKENIZER = tiny.train_tokenizer([f"the a the import {' '.join(FREE + FIXED)} lanterns wanders"] * 5, size=500)
KEYS = [WatermarkKey.for_ginsew(None, tokenizer=TOKENIZER, secret=str(n), variant="layered") for n in range(12)]
PROCESSORS = [GINSEWLogitsProcessor(key) for key in KEYS]


def token(word):
    (found,) = TOKENIZER(f" {word}").input_ids
    return found


def shares(context, words):
    """`[keys, words]`, where the unmarked model finds all equally likely."""
    ids, scores = [token(word) for word in words], torch.full((1, len(TOKENIZER)), -torch.inf)
    scores[0, ids] = 0
    previous = torch.tensor([[token(word) for word in context]])
    return torch.stack([processor(previous, scores).softmax(-1)[0, ids] for processor in PROCESSORS]) * len(words)


def moved(context, words):
    return [word for word, own in zip(words, shares(context, words).T, strict=True) if (own - 1).abs().max() > 1e-4]


def test_digits_symbols_names_keywords_and_deciding_words_keep_their_probability():
    assert moved(["the"], FREE + FIXED) == FREE


@pytest.mark.parametrize("previous", ["==", "import", "42"])
def test_nothing_moves_where_code_or_data_is_likely(previous):
    assert moved([previous], FREE) == []


def test_a_recent_word_keeps_its_probability_in_every_inflection():
    assert moved(["harbour", "lanterns", "the"], FREE) == [word for word in FREE if word not in ("harbour", "lantern")]
    assert moved(["harbour", *["the"] * RECENT_TOKENS], FREE) == FREE


def test_a_filler_makes_up_for_a_word_that_has_no_rival_and_the_rest_stay():
    words = ["harbour", "a", "yes", "7", "Paris"]
    assert moved(["the"], words) == ["harbour", "a"]
    assert moved(["the"], words[1:]) == moved(["=="], words) == []


def test_no_key_forbids_a_word():
    assert 0.05**4 * 0.3 <= shares(["the"], FREE).min() < 0.2


def test_inflections_share_a_stem():
    assert {stem(word) for word in ("create", "creates", "created", "creating")} == {"creat"}
    assert stem("story") == stem("stories") != stem("storm")

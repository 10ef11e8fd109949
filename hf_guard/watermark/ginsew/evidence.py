"""GINSEW's evidence: which pairs of words a model uses more than expected."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hf_guard.watermark.observations import Observation
from hf_guard.watermark.predictions import unpack
from hf_guard.watermark.vocabulary import Vocabulary, numbered

# Chosen on a tuning key that no published figure uses. The dampings stop a few very common pairs and words, whose
# natural habits are noise here, from drowning the rest.
_PAIR_DAMPING = 0.01
_WORD_DAMPING = 5.0
# With no reference, a word's frequency is partly habit and partly the mark, since a word has its usual contexts.
_HABIT_SHARE = 0.5


class Pairs(NamedTuple):
    """One row per pair of a previous and a next word, as indices into `words`. The secret plays no part in it."""

    words: list[str]
    previous: np.ndarray
    following: np.ndarray
    observed: np.ndarray
    expected: np.ndarray
    counts: np.ndarray
    """Per word, the observations that follow it."""
    of_student: bool


def count_pairs(
    vocabulary: Vocabulary, found: Sequence[Observation], record: Mapping[str, Any], of_student: bool
) -> Pairs:
    """Observed are the words written, or the probabilities of the record's `suspect`; expected, its `reference`'s.

    Answers are cut by the key's tokenizer, and each model is read at those boundaries of its own tokens that
    coincide, so all three tokenizers may differ.
    """
    index = {"": 0}
    own = numbered(vocabulary.words, index)
    previous = own[np.array([seen.previous for seen in found], dtype=int)]
    written = own[np.array([seen.token for seen in found], dtype=int)][:, None], np.ones((len(found), 1))
    sides = [unpack(record["suspect"], len(found), index) if "suspect" in record else written]
    sides += [unpack(record["reference"], len(found), index)] if "reference" in record else []
    aligned = np.all([weights.any(1) for _, weights in sides], axis=0)
    codes = [(previous[:, None] * len(index) + words)[aligned].ravel() for words, _ in sides]
    pairs, places = np.unique(np.concatenate(codes), return_inverse=True)
    totals = [
        np.bincount(rows, weights[aligned].ravel(), len(pairs))
        for rows, (_, weights) in zip(np.split(places, [len(codes[0])]), sides, strict=False)
    ]
    counts = np.bincount(previous[aligned], minlength=len(index))
    expected = totals[1] if "reference" in record else np.zeros(len(pairs))
    # Only words that occur are kept, since every key that is tested hashes each of them.
    used, renumbered = np.unique(np.divmod(pairs, len(index)), return_inverse=True)
    words, (before, after) = list(index), renumbered.reshape(2, -1)
    return Pairs([words[row] for row in used], before, after, totals[0], expected, counts[used], of_student)


def word_gains(pairs: Pairs, signals: np.ndarray) -> np.ndarray:
    """Per word, how much more than expected it follows words with a high signal. Weights affect power, not validity."""
    size, weights = len(pairs.words), signals[pairs.previous]
    excess = (pairs.observed - pairs.expected) / (1 + _PAIR_DAMPING * (pairs.observed + pairs.expected))
    if excess.any() and not pairs.expected.any():  # centred weights make a word's overall frequency cancel
        if pairs.of_student:
            totals = np.bincount(pairs.following, excess, size).clip(min=1e-12)
            weights -= _HABIT_SHARE * (np.bincount(pairs.following, weights * excess, size) / totals)[pairs.following]
        else:
            weights -= np.average(weights, weights=excess)
    parts = weights * excess
    spread = np.sqrt(np.bincount(pairs.following, parts**2, size))
    return np.bincount(pairs.following, parts, size) / (1 + spread / _WORD_DAMPING)

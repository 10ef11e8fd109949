"""CATER's evidence: how well the answers follow each dictionary that the secret could have picked."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from hf_guard.watermark.cater.lexicon import SynonymSet
from hf_guard.watermark.cater.uses import Use
from hf_guard.watermark.predictions import unpack

_EXAMPLES, _CONTEXT_WORDS = 12, 8
# So that a few common sets, whose natural habits are noise here, do not drown the rest.
_DAMPING = 3.0

Counted = Literal["places", "frequencies", "both"]
"""What in a set's uses counts as evidence.

Places are only where each word stands: if the mark keeps overall frequencies, liking one word everywhere is a habit.
Frequencies are only how often each word stands, which a student learns long before it learns where.
"""


class Tally(NamedTuple):
    """The secret plays no part in it."""

    scores: dict[int, np.ndarray]
    """Per set, how much better than expected the answers follow each dictionary of its pool."""
    uses: list[tuple[str, Use]]


def tally(
    sets: Sequence[SynonymSet], found: list[tuple[str, Use]], reference: Mapping[str, Any] | None, counted: Counted
) -> Tally:
    """`found` are the uses with their answers, and `reference` is what a reference model predicted at each."""
    expected = [_natural_shares(sets[use.set], use, counted) for _, use in found]
    if reference is not None:
        index: dict[str, int] = {}
        predictions = zip(*unpack(reference, len(found), index), strict=True)
        for place, ((_, use), (words, probabilities)) in enumerate(zip(found, predictions, strict=True)):
            masses = np.array([probabilities[words == index.get(w, -1)].sum() for w in sets[use.set]["words"]])
            if masses[use.word]:
                expected[place] = masses / masses.sum()
    by_set = defaultdict(list)
    for (_, use), shares in zip(found, expected, strict=True):
        column = sets[use.set]["conditions"].index(use.condition)
        by_set[use.set].append((column, np.eye(len(shares))[use.word] - shares))
    scores = {}
    for row, rows in by_set.items():
        columns, excess = (np.array(values) for values in zip(*rows, strict=True))
        if counted == "places":
            excess -= excess.sum(0) / (len(excess) + 2)
        elif counted == "frequencies":
            excess[:] = excess.mean(0)
        pool = np.array([list(map(int, dictionary)) for dictionary in sets[row]["pool"]])
        totals = excess[np.arange(len(excess)), pool[:, columns]].sum(1)
        scores[row] = totals / (1 + totals.std() / _DAMPING)
    return Tally(scores, found)


def counts_everywhere(synonyms: SynonymSet, counted: Counted) -> bool:
    """A student that has learned to prefer a word also writes it where the mark could not have."""
    return counted == "frequencies" and "overall" in synonyms


def _natural_shares(synonyms: SynonymSet, use: Use, counted: Counted) -> np.ndarray:
    """The shares of the set's words in the owner's unmarked texts."""
    if counts_everywhere(synonyms, counted):
        return np.array(synonyms["overall"])
    return np.array(synonyms["shares"])[:, synonyms["conditions"].index(use.condition)]


def matches(tally: Tally, choices: Sequence[dict[str, int]]) -> dict[str, Any]:
    """The uses that follow the dictionaries. The examples are few, since each shows one secret entry."""
    matching = [(text, use) for text, use in tally.uses if choices[use.set][use.condition] == use.word]
    examples = [
        [
            " ".join(text[max(0, use.start - 200) : use.start].split()[-_CONTEXT_WORDS:]) + " ",
            text[use.start : use.end],
            " ".join(re.split(r"\s+", text[use.end : use.end + 200])[: _CONTEXT_WORDS + 1]),
        ]
        for text, use in matching[:_EXAMPLES]
    ]
    return {"matches": len(matching), "examples": examples}

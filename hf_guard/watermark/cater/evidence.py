"""CATER's evidence: how well the answers follow each dictionary that the secret could have picked."""

import re
from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from hf_guard.watermark.cater.lexicon import SynonymSet
from hf_guard.watermark.cater.uses import Reader, Use
from hf_guard.watermark.cater.verbatim import verbatim_mask
from hf_guard.watermark.observations import fresh_observations
from hf_guard.watermark.predictions import Predictor, predicted_words

_EXAMPLES, _CONTEXT_WORDS = 12, 8
# So that a few common sets, whose natural habits are noise here, do not drown the rest.
_DAMPING = 3.0


class Counted(Enum):
    """What in a set's uses counts as evidence."""

    PLACES = auto()
    """Only where each word stands. The mark keeps overall frequencies, so liking one word everywhere is a habit."""
    FREQUENCIES = auto()
    """Only how often each word stands. A student learns that long before it learns where."""
    BOTH = auto()


class Tally(NamedTuple):
    """The secret plays no part in it."""

    scores: dict[int, np.ndarray]
    """Per set, how much better than expected the answers follow each dictionary of its pool."""
    uses: list[tuple[str, Use]]


def tally(
    reader: Reader,
    answers: Sequence[str],
    prompts: Sequence[str],
    reference: Predictor | None,
    counted: Counted,
    *,
    skips_verbatim: bool,
) -> Tally:
    uses = {}
    for row, answer in enumerate(answers):
        skipped = verbatim_mask(answer) if skips_verbatim else bytes(len(answer))
        for use in reader.uses(answer):
            synonyms = reader.sets[use.set]
            counts = use.fits or _counts_everywhere(synonyms, counted)
            if counts and use.condition in synonyms["conditions"] and not skipped[use.start]:
                uses[row, use.start - 1] = use
    fresh = {
        (seen.row, seen.start): seen
        for seen in fresh_observations(reader.vocabulary, answers, prompts)
        if (seen.row, seen.start) in uses
    }
    found = [(answers[row], uses[row, start]) for row, start in fresh]
    expected = [_natural_shares(reader.sets[use.set], use, counted) for _, use in found]
    if reference is not None:
        index: dict[str, int] = {}
        predictions = zip(*predicted_words(reference, answers, prompts, list(fresh.values()), index), strict=True)
        for place, ((_, use), (words, probabilities)) in enumerate(zip(found, predictions, strict=True)):
            masses = np.array([probabilities[words == index.get(w, -1)].sum() for w in reader.sets[use.set]["words"]])
            if masses[use.word]:
                expected[place] = masses / masses.sum()
    by_set = defaultdict(list)
    for (_, use), shares in zip(found, expected, strict=True):
        column = reader.sets[use.set]["conditions"].index(use.condition)
        by_set[use.set].append((column, np.eye(len(shares))[use.word] - shares))
    scores = {}
    for row, rows in by_set.items():
        columns, excess = (np.array(values) for values in zip(*rows, strict=True))
        if counted is Counted.PLACES:
            excess -= excess.sum(0) / (len(excess) + 2)
        elif counted is Counted.FREQUENCIES:
            excess[:] = excess.mean(0)
        pool = np.array([list(map(int, dictionary)) for dictionary in reader.sets[row]["pool"]])
        totals = excess[np.arange(len(excess)), pool[:, columns]].sum(1)
        scores[row] = totals / (1 + totals.std() / _DAMPING)
    return Tally(scores, found)


def _counts_everywhere(synonyms: SynonymSet, counted: Counted) -> bool:
    """A student that has learned to prefer a word also writes it where the mark could not have."""
    return counted is Counted.FREQUENCIES and "overall" in synonyms


def _natural_shares(synonyms: SynonymSet, use: Use, counted: Counted) -> np.ndarray:
    """The shares of the set's words in the owner's unmarked texts."""
    if _counts_everywhere(synonyms, counted):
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

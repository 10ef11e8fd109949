"""Which rows to read where the user limits their number: those whose content repeats, since that is learned first."""

from collections.abc import Callable, Iterable

import numpy as np

from hf_guard.memorization.runs import WordRuns

_WORDS = 3
_COUNTERS = 2**24
_WEIGHT_OF_A_COPY = 0.05
_TEMPLATE_SHARE = 0.25


def most_repeated(texts: Callable[[], Iterable[str]], count: int) -> set[int]:
    """The indices of `count` rows. A run of words counts most in its first row, so copies do not fill the sample."""
    counts, rows = np.zeros(_COUNTERS, dtype=np.uint32), 0
    for text in texts():
        counts[_counters(text)] += 1
        rows += 1
    met, scores = np.zeros(_COUNTERS, dtype=bool), []
    for text in texts():
        own = _counters(text)
        own = own[counts[own] <= max(2, _TEMPLATE_SHARE * rows)]
        scores.append(float((np.log2(counts[own]) * np.where(met[own], _WEIGHT_OF_A_COPY, 1)).sum()))
        met[own] = True
    return set(np.argsort(-np.array(scores), kind="stable")[:count].tolist())


def _counters(text: str) -> np.ndarray:
    """Where the text's distinct runs of words are counted. Memory stays fixed, and some runs share a counter."""
    return np.unique(WordRuns(text.lower()).of(_WORDS)[0] % np.uint64(_COUNTERS))

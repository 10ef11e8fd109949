"""Differences between a document and its controls that need no model to see."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from hf_guard.prose import sentence_spans

_MOST_RUNS = 20_000
_COMMON_WORDS = 100


def latest_year(text: str) -> float:
    """NaN where the text mentions none."""
    years = map(int, re.findall(r"(?<![\d.,])(?:1[5-9]|20)\d\d(?!\d)", text))
    return max((year for year in years if year <= date.today().year + 1), default=np.nan)


def _percent(test: Callable[[str], bool]) -> Callable[[str], float]:
    return lambda text: 100 * sum(map(test, text)) / len(text)


class _Feature(NamedTuple):
    name: str
    measure: Callable[[str], float]
    slack: float
    """A difference too small to matter, however alike the controls are."""


_FEATURES = (
    _Feature("compressed size (%)", lambda text: 100 * len(zlib.compress(text.encode())) / len(text.encode()), 2),
    _Feature("characters per word", lambda text: len(text) / len(text.split()), 0.2),
    _Feature("sentences per 100 words", lambda text: 100 * len(sentence_spans(text)) / len(text.split()), 1),
    _Feature("share of digits (%)", _percent(str.isdigit), 1),
    _Feature("share of capitals (%)", _percent(str.isupper), 1),
    _Feature("share of punctuation (%)", _percent(lambda c: not (c.isalnum() or c.isspace())), 1),
    _Feature("share of non-ASCII characters (%)", _percent(lambda c: not c.isascii()), 1),
    _Feature("latest year mentioned", latest_year, 2),
)


def differences(document: str, controls: Sequence[str]) -> list[str]:
    """Each way in which the document lies beyond the controls' range by more than half of that range."""
    if len(controls) < 5:
        return []
    texts = [document, *controls]
    measured = [(f.name, np.array([f.measure(text) for text in texts]), f.slack) for f in _FEATURES]
    words = [Counter(re.findall(r"\w+", text.casefold()) or [""]) for text in texts]
    users = Counter(word for row in words for word in row)
    measured.append(("share of words that most of the other texts use (%)", _shared_vocabulary(words, users), 2))
    measured.append(("distance from the others in the use of common words (%)", _style_distances(words, users), 2))
    found = []
    for name, values, slack in measured:
        others = values[1:][~np.isnan(values[1:])]
        if 2 * len(others) < len(controls):
            continue
        nearest = np.clip(values[0], others.min(), others.max())
        # On square roots, or a share of 0 would never be far from shares that vary much.
        if (
            abs(values[0] - nearest) > slack
            and abs(np.sqrt(values[0]) - np.sqrt(nearest)) > np.ptp(np.sqrt(others)) / 2
        ):
            found.append(f"its {name} is {values[0]:.4g}, against {others.min():.4g} to {others.max():.4g}")
    return found


def _shared_vocabulary(words: Sequence[Counter[str]], users: Counter[str]) -> np.ndarray:
    """Low for a text in another language or on a far subject."""
    return np.array([100 * np.mean([2 * (users[w] - 1) >= len(words) - 1 for w in row.elements()]) for row in words])


def _style_distances(words: Sequence[Counter[str]], users: Counter[str]) -> np.ndarray:
    """Hellinger distance from each text's word shares to the others' mean. High for a contract among stories."""
    common = [word for word, _ in users.most_common(_COMMON_WORDS)]
    counts = np.array([[row[word] for word in common] for row in words])
    totals = np.array([row.total() for row in words])
    shares = np.column_stack([counts, totals - counts.sum(1)]) / totals[:, None]
    others = (shares.sum(0) - shares) / (len(words) - 1)
    return 100 * np.linalg.norm(np.sqrt(shares) - np.sqrt(others), axis=1) / np.sqrt(2)


def first_copy(texts: Sequence[str]) -> tuple[int, int] | None:
    """The first pair of texts in which most of the shorter one stands in the other, by runs of twelve words."""
    owners: dict[int, int] = {}
    sizes = []
    for row, text in enumerate(texts):
        words = text.casefold().split()
        runs = {hash(tuple(words[start : start + 12])) for start in range(max(1, len(words) - 11))}
        # One run in 32, chosen by content, keeps the table small for books.
        sampled = {run for run in runs if run % 32 == 0}
        sizes.append((len(runs), len(sampled)))
        runs = sampled if len(runs) > _MOST_RUNS else runs
        for other, shared in Counter(owners[run] for run in runs if run in owners).items():
            smaller, larger = sorted([sizes[other], sizes[row]])
            if 2 * shared > (max(smaller[1], 4) if larger[0] > _MOST_RUNS else smaller[0]):
                return other, row
        owners |= dict.fromkeys(runs - owners.keys(), row)
    return None

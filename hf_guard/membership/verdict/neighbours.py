"""Whether a list of rows shows a pattern that a shuffled one would not. No model is asked."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np
from scipy.stats import rankdata
from sklearn.feature_extraction.text import TfidfVectorizer

Likeness = Callable[[np.ndarray], float]
"""How alike the neighbours are, for the rows in a given order."""

_SHUFFLES = 999
_MOST_AS_ALIKE = 1  # so each of five patterns is seen in 2 of 1,000 random orders
_WORD = r"[\u3040-\u30ff\u3400-\u9fff]|\w+"  # or a Chinese or Japanese character
_DIGITS = re.compile(r"\d{1,15}")


def pattern_in(rows: Sequence[str]) -> str | None:
    """The first pattern that is found, in words. About one random order in a hundred shows one by chance."""
    patterns = {
        "neighbouring rows have similar lengths": _closeness([len(row) for row in rows]),
        "neighbouring rows are close in the alphabet": _closeness(_ranks([row.casefold() for row in rows])),
        "the rows are numbered, or neighbours start with similar numbers": _closeness(list(map(_number, rows))),
        "the rows' opening words follow a pattern": _repeated_steps(_openings(rows)),
        "neighbouring rows share words, as copies and rows of one topic or template do": _shared_words(rows),
    }
    return next((name for name, likeness in patterns.items() if _stands_out(likeness, len(rows))), None)


def _stands_out(likeness: Likeness, count: int) -> bool:
    random, published = np.random.default_rng(0), likeness(np.arange(count))
    as_alike = (likeness(random.permutation(count)) >= published - 1e-9 for _ in range(_SHUFFLES))
    return all(so_far <= _MOST_AS_ALIKE for so_far in accumulate(as_alike))  # it stops as soon as there are more


def _ranks(texts: Sequence[str]) -> list[int]:
    """Each text's rank among the different ones, in the alphabet."""
    ranks = {text: rank for rank, text in enumerate(sorted(set(texts)))}
    return [ranks[text] for text in texts]


def _number(row: str) -> int:
    match = _DIGITS.search(row)
    return int(match[0]) if match else -1


def _openings(rows: Sequence[str]) -> list[int]:
    """Each row's first word that not all rows have, as a number."""
    words = [re.findall(_WORD, row.casefold()) for row in rows]
    rows_with = Counter(word for row in words for word in set(row))
    return _ranks([next((word for word in row if rows_with[word] < len(rows)), "") for row in words])


def _closeness(values: Sequence[int]) -> Likeness:
    ranks = rankdata(values)
    return lambda order: -float(np.abs(np.diff(ranks[order])).sum())


def _repeated_steps(kinds: Sequence[int]) -> Likeness:
    """Kinds that come in runs or take turns make the same step, from one to the next, again and again."""
    values = np.array(kinds, dtype=np.int64)

    def likeness(order: np.ndarray) -> float:
        steps = values[order[:-1]] * len(values) + values[order[1:]]
        return float((np.unique(steps, return_counts=True)[1] ** 2).sum())

    return likeness


def _shared_words(rows: Sequence[str]) -> Likeness:
    if not any(re.search(_WORD, row) for row in rows):
        return lambda _: 0.0
    vectors = TfidfVectorizer(token_pattern=_WORD, sublinear_tf=True).fit_transform(rows)
    return lambda order: float(vectors[order[:-1]].multiply(vectors[order[1:]]).sum())

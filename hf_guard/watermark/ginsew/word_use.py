"""The evidence of the word layers: which words a model uses more than expected, wherever they stand."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from hf_guard.watermark.ginsew.words import TokenRules, token_rules
from hf_guard.watermark.vocabulary import Vocabulary

# Chosen on tuning keys that no published figure uses. They affect power, not validity.
_DAMPING = 0.04
_KEPT_SHARE = 0.98


class WordUse(NamedTuple):
    """The secret plays no part in it."""

    stems: list[str]
    excess: np.ndarray
    """The logarithm of the number of answers that hold each stem, less what is expected of it."""


def count_stems(
    vocabulary: Vocabulary, rules: TokenRules, answers: Sequence[str], prompts: Sequence[str]
) -> dict[str, int]:
    """How many different answers hold each stem that the mark can move. What its own prompt holds does not count."""
    counts: Counter[int] = Counter()
    for answer, prompt in dict(zip(answers, prompts, strict=True)).items():
        written, asked = (np.array(vocabulary.encode(text).ids, dtype=int) for text in (answer, prompt))
        counts.update(set(rules.stem_ids[written[rules.is_movable[written]]]) - set(rules.stem_ids[asked]))
    return {rules.stems[index]: count for index, count in counts.items()}


def word_use(
    vocabulary: Vocabulary,
    rules: TokenRules,
    counts: Mapping[str, int],
    unmarked: Mapping[str, int] | None,
    predicted: Mapping[str, float] | None,
) -> WordUse:
    """`counts` against those of `unmarked` answers, general frequencies, and what a reference `predicted`."""
    movable = np.unique(rules.stem_ids[rules.is_movable])
    stems = [rules.stems[index] for index in movable]
    observed = np.array([counts.get(stem, 0) for stem in stems], dtype=float)
    if not observed.any():
        return WordUse([], np.zeros(0))
    references = [own for own in (unmarked, predicted) if own]
    predictors = [np.log1p([own.get(stem, 0) for stem in stems]) for own in references]
    predictors += [own[movable] for own in _general_frequencies(vocabulary)]
    # The damping keeps the chance counts of rare words from drowning the rest.
    excess = _residuals(np.log(observed + _DAMPING * np.sqrt(observed.sum())), predictors)
    telling = _largest(excess)  # every key that is tested hashes each stem
    return WordUse([stems[row] for row in telling], excess[telling])


@lru_cache(maxsize=4)
def _general_frequencies(vocabulary: Vocabulary) -> list[np.ndarray]:
    """Each stem's log-frequency in English, and by Zipf's law from its tokens' ids, which holds in any language."""
    from wordfreq import get_frequency_dict

    rules, english = token_rules(vocabulary, ()), get_frequency_dict("en")
    in_english = np.array([english.get(word, 0) for word in vocabulary.words])
    by_rank = 1 / (200 + np.arange(len(in_english)))
    by_stem = [np.bincount(rules.stem_ids, own * rules.is_movable) for own in (in_english, by_rank)]
    return [np.log(own / max(own.sum(), 1e-12) + 2e-6) for own in by_stem]


def _residuals(values: np.ndarray, predictors: Sequence[np.ndarray]) -> np.ndarray:
    """What a quadratic in the predictors leaves. A straight line would not do: a student has a narrower vocabulary."""
    linear = [np.ones(len(values)), *(own - own.mean() for own in predictors)]
    design = np.column_stack([first * second for first, second in combinations_with_replacement(linear, 2)])
    return values - design @ np.linalg.lstsq(design, values)[0]


def _largest(values: np.ndarray) -> np.ndarray:
    """The places of the fewest values that hold nearly all of the sum of squares, and of those that tie with them."""
    squares = values.round(9) ** 2
    ordered = np.sort(squares)[::-1]
    smallest = ordered[np.searchsorted(ordered.cumsum(), _KEPT_SHARE * ordered.sum())]
    return np.flatnonzero((squares >= smallest) & (squares > 0))

"""Differences in kind between a document or a set and its controls, which need no model to see.

Date and subject are not among them: the margin for drift allows for those.
"""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from hf_guard.membership.passages import TOKEN, spread, token_ends
from hf_guard.membership.verdict import word_frequency
from hf_guard.stats import holm, share_above

_COMMON_WORDS = 100
_NOT_BY_CHANCE = 0.001
_FAR_APART = 0.85  # the AUC with which a feature tells two sets apart
_MANY_DIFFERENCES = 3
_MEMBERS_COMPARED, _CONTROLS_COMPARED = 10, 50
_SHUFFLES, _SHUFFLES_AT_ONCE = 1000, 50


def _percent(test: Callable[[str], bool]) -> Callable[[str], float]:
    return lambda text: 100 * sum(map(test, text)) / len(text)


class _Feature(NamedTuple):
    name: str
    measure: Callable[[str], float]
    slack: float
    """A difference too small to matter, however alike the controls are."""


_FEATURES = (
    _Feature("compressed size (%)", lambda text: 100 * len(zlib.compress(text.encode())) / len(text.encode()), 2),
    _Feature("share of digits (%)", _percent(str.isdigit), 1),
    _Feature("share of capitals (%)", _percent(str.isupper), 1),
    _Feature("share of punctuation (%)", _percent(lambda c: not (c.isalnum() or c.isspace())), 1),
    _Feature("share of non-ASCII characters (%)", _percent(lambda c: not c.isascii()), 1),
    _Feature("length as read (words and marks)", lambda text: len(token_ends(text)), 2),
)


def differences(document: str, controls: Sequence[str]) -> list[str]:
    """Each way in which the document lies beyond the controls' range by more than half of that range."""
    if len(controls) < 5:
        return []
    texts = [document, *controls]
    measured = [(f.name, np.array([f.measure(text) for text in texts]), f.slack) for f in _FEATURES]
    words = [Counter(re.findall(r"\w+", text.casefold()) or [""]) for text in texts]
    users = Counter(word for row in words for word in row)
    measured.append(("distance from the others in the use of common words (%)", _style_distances(words, users), 2))
    found = _other_language([document], controls)
    for name, values, slack in measured:
        own, others = values[0], values[1:]
        nearest = np.clip(own, others.min(), others.max())
        # On square roots, or a share of 0 would never be far from shares that vary much.
        if abs(own - nearest) > slack and abs(np.sqrt(own) - np.sqrt(nearest)) > np.ptp(np.sqrt(others)) / 2:
            found.append(f"its {name} is {own:.4g}, against {others.min():.4g} to {others.max():.4g}")
    return found


def _style_distances(words: Sequence[Counter[str]], users: Counter[str]) -> np.ndarray:
    """Hellinger distance from each text's word shares to the others' mean. High for a contract among stories."""
    common = [word for word, _ in users.most_common(_COMMON_WORDS)]
    counts = np.array([[row[word] for word in common] for row in words])
    totals = np.array([row.total() for row in words])
    shares = np.column_stack([counts, totals - counts.sum(1)]) / totals[:, None]
    others = (shares.sum(0) - shares) / (len(words) - 1)
    return 100 * np.linalg.norm(np.sqrt(shares) - np.sqrt(others), axis=1) / np.sqrt(2)


def _other_language(documents: Sequence[str], controls: Sequence[str]) -> list[str]:
    """Close languages share words, so the controls' one must fit far worse."""
    own = [word_frequency.languages(text) for text in documents]
    language = word_frequency.main_language(own)
    usual = word_frequency.main_language([word_frequency.languages(text) for text in controls])
    fits, fits_usual = (sum(fit.get(code, 0) for fit in own) for code in (language, usual))
    return [f"its language looks like {language!r}, against {usual!r}"] if fits > 2 * fits_usual + 4 else []


def set_differences(documents: Sequence[str], controls: Sequence[str]) -> list[str]:
    """Each way in which two sets are of different kinds."""
    gross = [words for words, is_gross in _beyond_chance(documents, controls) if is_gross]
    return _other_language(documents, controls) + gross or _of_most_members(documents, controls, fewest=1)


def split_differences(documents: Sequence[str], controls: Sequence[str]) -> list[str]:
    """Each sign that the texts were not split at random. A random split hardly ever shows one."""
    found = _other_language(documents, controls)
    if len(documents) > 1:
        found += [words for words, _ in _beyond_chance(documents, controls)]
        if _vocabulary_p_value(documents, controls) <= _NOT_BY_CHANCE:
            found.append("their words alone tell the two groups apart")
    return found or _of_most_members(documents, controls, fewest=_MANY_DIFFERENCES)


def _beyond_chance(documents: Sequence[str], controls: Sequence[str]) -> list[tuple[str, bool]]:
    """Each feature in which the sets differ, in words, and whether the difference is gross."""
    compared, p_values = [], []
    for feature in _FEATURES:
        own, others = (np.array(list(map(feature.measure, texts)), dtype=float) for texts in (documents, controls))
        if np.ptp([*own, *others]):
            words = f"its {feature.name} averages {own.mean():.4g}, against {others.mean():.4g}"
            is_far = max(share_above(own, others), share_above(others, own)) >= _FAR_APART
            compared.append((words, is_far and abs(own.mean() - others.mean()) > feature.slack))
            p_values.append(stats.mannwhitneyu(own, others, method="asymptotic").pvalue)
    return [one for one, p_value in zip(compared, holm(p_values), strict=True) if p_value <= _NOT_BY_CHANCE]


def _of_most_members(documents: Sequence[str], controls: Sequence[str], *, fewest: int) -> list[str]:
    """A small set cannot reach a small p-value, so some of its documents are also compared one by one."""
    some, others = spread(documents, _MEMBERS_COMPARED), spread(controls, _CONTROLS_COMPARED)
    unlike = [found for text in some if len(found := differences(text, others)) >= fewest]
    if 2 * len(unlike) < len(some):
        return []
    return unlike[0] if len(documents) == 1 else [f"in one of its documents, {one}" for one in unlike[0]]


def _vocabulary_p_value(documents: Sequence[str], controls: Sequence[str]) -> float:
    """A permutation test of the distance between the two sets' mean TF-IDF vectors."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(token_pattern=TOKEN.pattern, sublinear_tf=True, max_features=20_000)
    by_word = vectorizer.fit_transform([*documents, *controls]).T.tocsr()  # [words, texts]
    weights = np.repeat([1 / len(documents), -1 / len(controls)], [len(documents), len(controls)])
    observed, draw, as_far = np.square(by_word @ weights).sum(), np.random.default_rng(0), 0
    for _ in range(_SHUFFLES // _SHUFFLES_AT_ONCE):
        shuffled = draw.permuted(np.tile(weights, (_SHUFFLES_AT_ONCE, 1)), axis=1)
        as_far += (np.square(by_word @ shuffled.T).sum(0) >= observed - 1e-12).sum()
    return (1 + as_far) / (1 + _SHUFFLES)

"""Scores from word frequencies alone. They show how easy a text is, and cannot have learned it.

The word lists are those of `wordfreq`. They cover some 40 languages, and count no text from after 2021.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np
import wordfreq

_PIECE = re.compile(r"[^\W\u3040-\u30ff\u3400-\u9fff]+(?:'\w+)?|\S")
_PUNCTUATION, _RAREST = 0.02, 1e-7  # the probability of any mark, and of a word that is not listed
_WORD_REPEATS, _PAIR_REPEATS = 0.2, 0.4  # how much the reader expects a word, or a pair, to come again
_HARDEST_SHARE = 0.2
_ORDINARY_CENTIBELS = 400  # wordfreq's unit: one word in 10 ** 4
_TELLING_CHARACTERS = 2000


def _pieces(text: str) -> list[str]:
    return _PIECE.findall(text.casefold().replace("\u2019", "'"))


@cache
def _telling_words() -> dict[str, dict[str, float]]:
    """For each language's commonest words, by word and language: the log of how far it is above an ordinary word."""
    found: dict[str, dict[str, float]] = {}
    for code in sorted(wordfreq.available_languages("small")):
        for centibels, words in enumerate(wordfreq.get_frequency_list(code, "small")[:_ORDINARY_CENTIBELS]):
            for word in words:
                found.setdefault(word, {})[code] = (_ORDINARY_CENTIBELS - centibels) / 100
    return found


def languages(text: str) -> dict[str, float]:
    """By language code, how well its commonest words fit the text."""
    fits: dict[str, float] = defaultdict(float)
    for word in filter(str.isalpha, _pieces(text[:_TELLING_CHARACTERS])):
        for code, weight in _telling_words().get(word, {}).items():
            fits[code] += weight
    return fits


def main_language(fits: Sequence[dict[str, float]]) -> str:
    """Of most of the texts, by their `languages`. English where they have no listed word."""
    votes = Counter(max(own, key=own.__getitem__) for own in fits if own)
    return max(sorted(votes), key=votes.__getitem__, default="en")


def scores(documents: Sequence[Sequence[str]]) -> np.ndarray:
    """Each document's passages -> `[documents, 2]`: the mean log-probability of its hardest words, and of all."""
    language = main_language([languages(" ".join(passages)) for passages in documents])
    shares = wordfreq.get_frequency_dict(language)
    return np.array([np.mean([_score_passage(passage, shares) for passage in passages], 0) for passages in documents])


def _score_passage(passage: str, shares: dict[str, float]) -> tuple[float, float]:
    words, pairs, previous, probabilities = Counter[str](), Counter[tuple[str, str]](), "", []
    for index, word in enumerate(_pieces(passage)):
        usual = max(shares.get(word, 0), _RAREST) if word[0].isalnum() else _PUNCTUATION
        expected = (1 - _WORD_REPEATS) * usual + _WORD_REPEATS * words[word] / max(index, 1)
        if followed := max(0, words[previous] - 1):
            expected = (1 - _PAIR_REPEATS) * expected + _PAIR_REPEATS * pairs[previous, word] / followed
        probabilities.append(expected)
        words[word] += 1
        pairs[previous, word] += 1
        previous = word
    ordered = np.sort(np.log(probabilities[1:] or probabilities))  # a model does not score the first either
    return ordered[: max(1, int(_HARDEST_SHARE * len(ordered)))].mean(), ordered.mean()

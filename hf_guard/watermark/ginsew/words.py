"""Which tokens the mark may move, so that no single key changes what an answer says."""

import re
from functools import lru_cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from hf_guard.watermark.vocabulary import Vocabulary, numbered

RECENT_TOKENS = 128
"""The layered mark leaves alone a word that stands among the last so many tokens, the prompt's too.

So a key adds nothing to a model's pull to repeat itself, and never decides between options that a question names.
"""
_ENDING = re.compile(r"(?<=\w{3})(?:ie[sd]|ing|ed|es|ly|[sey])$")
# After these, in most programming languages, comes a name that other code relies on. The list is model-labelled.
_BEFORE_A_NAME = {"def", "class", "function", "func", "fn", "import", "return", "var", "let", "const", "select"}
# Articles, links and the comma, which are the answer to no question. The list is model-labelled.
_FILLERS = {"a", "an", "the", "and", "as", "at", "by", "for", "from", "in", "into", "is", "of", "on", "that", "then"}
_FILLERS |= {"this", "to", "when", "where", "while", "with"}
_ENDS_AS_PROSE = re.compile(r"['\u2019]?[^\W\d_]+|\W*[.,;!?\u3001\u3002\uff0c]")


class TokenRules(NamedTuple):
    """Arrays are by token id, `[vocabulary + 1]`. The secret plays no part in them."""

    is_movable: np.ndarray
    is_filler: np.ndarray
    """Where such a token is not movable, it still gives and takes the probability by which the movable ones move."""
    starts_prose: np.ndarray
    """Whether the token after this one may be moved. After a symbol, it is likely to be code or data."""
    stem_ids: np.ndarray
    """Indices into `stems`."""
    stems: list[str]


def stem(word: str) -> str:
    """A word without its English ending. Its inflections share a sign, so a key prefers no tense or number."""
    return _ENDING.sub("", word)


def shipped_words_left_alone() -> list[str]:
    lines = files(__package__).joinpath("left_alone.txt").read_text(encoding="utf-8").splitlines()
    return [word for line in lines if not line.startswith("#") for word in line.split()]


def _is_plain_word(text: str) -> bool:
    """Letters that start a word, with no capital: no name, digit, symbol, choice's letter or piece of an identifier."""
    word = text.strip()
    if not word.isalpha() or word != word.lower():
        return False
    if word.isascii():
        return text[0] == " " and len(word) > 1
    has_no_case = word == word.upper()  # and such a script may have no spaces
    return text[0] == " " or has_no_case


@lru_cache(maxsize=4)
def token_rules(vocabulary: Vocabulary, left_alone: tuple[str, ...]) -> TokenRules:
    numbers: dict[str, int] = {}
    stem_ids = numbered(map(stem, vocabulary.words), numbers)
    fixed_stems = [numbers[own] for own in map(stem, left_alone) if own in numbers]
    texts, fillers = vocabulary.spaced_texts(), {",", *(f" {word}" for word in _FILLERS)}
    is_movable = np.array([_is_plain_word(text) for text in texts]) & ~np.isin(stem_ids, fixed_stems)
    is_filler = np.array([text in fillers for text in texts])
    starts_prose = [bool(_ENDS_AS_PROSE.fullmatch(word)) and word not in _BEFORE_A_NAME for word in vocabulary.words]
    return TokenRules(is_movable, is_filler, np.array(starts_prose), stem_ids, list(numbers))

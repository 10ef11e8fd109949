"""Synonym sets, and where in a sentence each may be exchanged."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from typing import Any, NotRequired, TypedDict

from hf_guard.checks import check_list, check_texts

MOST_SETS, MOST_WORDS = 5000, 8
_NOMINAL = {"DT", "JJ", "JJR", "JJS", "PRP$", "POS", "CD"}
_VERBAL = {"TO", "MD", "PRP", "NNS", "RB", "WDT", "WP"}
_LIMITS = {"<": "only_after", "!<": "not_after", ">": "only_before", "!>": "not_before"}


class SynonymSet(TypedDict):
    """One inflection of some synonyms. `fit` adds the rest, and the whole is stored in the key."""

    words: list[str]
    part_of_speech: str
    limits: dict[str, list[str]]
    conditions: list[str]
    shares: list[list[float]]
    """`W`, the natural share of each word under each condition."""
    pool: list[str]
    """The near-optimal dictionaries, each as one digit per condition: the word to write there."""
    while_decoding: bool
    overall: NotRequired[list[float]]
    """Each word's natural share of all uses, whether or not the next word allows an exchange."""


def choices_among(sets: Iterable[SynonymSet]) -> int:
    """How many ways the secret has to pick their dictionaries. No p-value can be below 1 in so many."""
    return math.prod(len(found["pool"]) or 1 for found in sets)


def _new(words: Sequence[str], part_of_speech: str, limits: dict[str, list[str]]) -> SynonymSet:
    return SynonymSet(
        words=list(words),
        part_of_speech=part_of_speech,
        limits=limits,
        conditions=[],
        shares=[],
        pool=[],
        while_decoding=False,
    )


def shipped_lines() -> list[str]:
    text = files(__package__).joinpath("synonyms.txt").read_text(encoding="utf-8")
    return [line for line in text.splitlines() if not line.startswith("#")]


def _parse(line: str) -> Iterator[SynonymSet]:
    part_of_speech, *fields = line.split()
    limits: dict[str, list[str]] = {}
    for field in fields:
        if match := re.fullmatch(r"(!?[<>])(.+)", field):
            limits.setdefault(_LIMITS[match[1]], []).extend(match[2].split(","))
    for words in zip(*(field.split(",") for field in fields if field[0].isalpha()), strict=True):
        yield _new(words, part_of_speech, limits)


def synonym_sets(synonyms: Any) -> list[SynonymSet]:
    """The shipped sets, or the user's lists of interchangeable words."""
    if synonyms is None:
        return [found for line in shipped_lines() for found in _parse(line)]
    rows = check_list(synonyms, "synonyms")
    if len(rows) > MOST_SETS:
        raise ValueError(f"synonyms has {len(rows):,} sets and the limit is {MOST_SETS:,}. Keep the most frequent.")
    sets = []
    owners: dict[str, int] = {}
    for row, given in enumerate(rows):
        words = list(dict.fromkeys(word.strip().lower() for word in check_texts(given, f"synonyms[{row}]")))
        if not 2 <= len(words) <= MOST_WORDS or not all(word.isalpha() for word in words):
            raise ValueError(f"synonyms[{row}] must hold 2 to {MOST_WORDS} different single words, letters only.")
        for word in words:
            if owners.setdefault(word, row) != row:
                raise ValueError(f"{word!r} is in synonyms[{owners[word]}] and synonyms[{row}]. Keep it in one.")
        sets.append(_new(words, "any", {}))
    return sets


def _within(limits: dict[str, list[str]], side: str, word: str, tag: str) -> bool:
    only, never = limits.get(f"only_{side}"), limits.get(f"not_{side}", ())
    names = {word, tag} if word[:1].isalnum() else {"PUNCT"}
    return names.isdisjoint(never) and (only is None or not names.isdisjoint(only))


def fits_after(synonyms: SynonymSet, word: str, tag: str) -> bool:
    """Whether the word before leaves it the set's part of speech: "the use" is no verb, and "to film" no noun."""
    kind, first = synonyms["part_of_speech"], synonyms["words"][0]
    if kind == "noun" and tag in ("TO", "MD", "PRP"):
        return False
    if kind == "verb":
        inflected = first.endswith(("s", "ed", "ing")) or first in ("began", "bought", "built", "chose", "said")
        if tag in _NOMINAL or not (inflected or tag in _VERBAL):
            return False
    return _within(synonyms["limits"], "after", word, tag)


def fits_before(synonyms: SynonymSet, word: str, tag: str) -> bool:
    return _within(synonyms["limits"], "before", word, tag)


def article(word: str) -> str:
    """ "a" or "an", by the word's first sound."""
    sounds_like_consonant = re.match(r"u[bcfklrstv][aeiou]|uni(?![mnd])|unan|eu|ewe|once|one", word)
    return "an" if re.match(r"[aeiou]|hour|honest|hono|heir", word) and not sounds_like_consonant else "a"

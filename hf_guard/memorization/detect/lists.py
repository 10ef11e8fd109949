"""The user's lists: of what is private, and of what is not."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hf_guard.checks import check_text
from hf_guard.memorization.detect.known import KnownValues
from hf_guard.memorization.detect.patterns.numbers import DATE
from hf_guard.memorization.detect.patterns.search import find_in
from hf_guard.memorization.lexicon import is_ordinary, names
from hf_guard.memorization.spans import WORD, Span

Entries = Sequence[str | re.Pattern[str]]
"""Strings and compiled patterns."""

_NAME = re.compile(r"[^\W\d_]+(?:[ ,.'-]{1,2}[^\W\d_]+){0,4}")
_SIGNS_OF_A_PHONE = re.compile(r"(?:\+|\(|(?<!\w)\+?1[ .-]?\(?)\Z")


def check_entries(entries: Any, name: str) -> list[str | re.Pattern[str]]:
    entries = [entries] if isinstance(entries, str | re.Pattern) else entries
    return [
        entry if isinstance(entry, re.Pattern) else check_text(entry, f"{name}[{at}]").strip()
        for at, entry in enumerate(entries)
    ]


def compiled(patterns: Iterable[str]) -> list[re.Pattern[str]]:
    try:
        return [re.compile(pattern) for pattern in patterns]
    except re.error as error:
        raise ValueError(f"A pattern is no regular expression: {error}. Give plain text as a value.") from None


def strings_of(entries: Entries) -> list[str]:
    return [entry for entry in entries if isinstance(entry, str)]


def patterns_of(entries: Entries) -> list[re.Pattern[str]]:
    return [entry for entry in entries if isinstance(entry, re.Pattern)]


def kind_of_value(value: str) -> str:
    """The kind that a listed value's form shows, so that it gets a stand-in of that kind."""
    if DATE.fullmatch(value):
        return "birth_date"
    found = find_in(value)
    if len(found) == 1 and 2 * (found[0].end - found[0].start) > len(value):
        return found[0].kind
    words = re.findall(r"\w+", value.lower())
    is_one_ordinary_word = len(words) == 1 and is_ordinary(words[0])
    if _NAME.fullmatch(value) and not is_one_ordinary_word and not names().isdisjoint(words):
        return "name"
    return "own"


def windows(text: str, words: int) -> Iterator[str]:
    """Each run of so many words, or the whole text if it has fewer."""
    found = list(WORD.finditer(text))
    for first, last in zip(found, found[min(words, len(found)) - 1 :], strict=False):
        yield text[first.start() : last.end()]


class Matcher:
    """Finds the entries of a list. A string matches whole, in any letter case and with any separators."""

    def __init__(self, entries: Entries) -> None:
        self._patterns, self._strings = patterns_of(entries), KnownValues()
        for string in strings_of(entries):
            self._strings.add_exactly(string)

    def spans(self, text: str) -> list[Span]:
        matches = (match for pattern in self._patterns for match in pattern.finditer(text))
        found = [Span(*match.span()) for match in matches if match[0].strip()]
        for span, _ in self._strings.find(text):  # it starts at its first digit, and a find at the sign before that
            signs = _SIGNS_OF_A_PHONE.search(text[max(0, span.start - 5) : span.start])
            found.append(Span(span.start - (len(signs[0]) if signs else 0), span.end))
        return found

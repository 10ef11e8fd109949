"""A search for many known values at once, in any letter case and with any separators."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from ahocorasick_rs import AhoCorasick

from hf_guard.memorization.detect.patterns.quantities import is_quantity
from hf_guard.memorization.lexicon import is_ordinary, is_very_common, street_words
from hf_guard.memorization.spans import PIECE, SEPARATOR, Span, folded, plain

FEWEST_TELLING_DIGITS = 4
"""A shorter number, with nothing to say what it is, tells nobody apart."""
SHORT = 7
"""Under so many characters, a value keeps its grouping ("Isa" does not stand in "is a"), and may be a price."""
_LETTERS, _LAST_WORD = re.compile(r"[^\W\d_]+"), re.compile(r"\S+ *\Z")
_LONGEST_GAP = 6  # characters
_LONGEST_FRAGMENT = 40  # pieces


class _Entry(NamedTuple):
    key: str
    pieces: int
    longest_gap: int
    needs_capital: bool = False
    """For a value made of ordinary words, such as "Will Park"."""
    may_be_quantity: bool = False


class KnownValues:
    """A search takes time by the text's length, however many values there are. It gives each span's folded value."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}
        self._after: dict[str, set[str]] = {}

    def add(self, value: str, *, is_listed: bool = False) -> None:
        """Add a value, unless it would be found where it means something else, as "Will" or 42 would."""
        pieces = PIECE.findall(plain(value))
        key, is_number = folded(value), "".join(pieces).isdigit()
        is_ordinary_text = all(piece.isalpha() and is_ordinary(piece) for piece in pieces)
        is_one_ordinary_word = is_ordinary_text and len(pieces) == 1
        is_telling = len(key) >= (FEWEST_TELLING_DIGITS if is_number else 3) and not is_one_ordinary_word
        if key and (is_telling or is_listed or (len(pieces) > 1 and not value.isascii())):
            may_be_prose = len(pieces) == 1 or (not is_listed and is_very_common(pieces[0]))
            needs_capital = is_ordinary_text and may_be_prose and (value[0].isupper() or not is_listed)
            may_be_quantity = is_number and len(key) < SHORT and not is_listed
            self._entries.setdefault(key, _Entry(key, *_shape(value), needs_capital, may_be_quantity))

    def add_after(self, before: str, word: str) -> None:
        """Add a word that `add` has passed by, only as it is spelled and after `word_before`, as in "Mr. King"."""
        if before and word.isalpha() and folded(word) not in self._entries:
            self._after.setdefault(word, set()).add(before)

    def add_exactly(self, value: str) -> None:
        if key := folded(value):
            self._entries.setdefault(key, _Entry(key, *_shape(value)))

    def prepare(self) -> None:
        """Build the search now, so that worker processes inherit it. No value may be added afterwards."""
        _ = self._search

    def __getstate__(self) -> dict[str, Any]:
        """A spawned process builds the search again."""
        return {"_entries": self._entries, "_after": self._after}

    @cached_property
    def _search(self) -> tuple[AhoCorasick, list[_Entry]]:
        return AhoCorasick(list(self._entries), store_patterns=False), list(self._entries.values())

    def find(self, text: str) -> Iterator[tuple[Span, str]]:
        """Wherever a value stands whole: 4821 is not found in 148215."""
        if self._after and not self._after.keys().isdisjoint(_LETTERS.findall(text)):
            for word in _LETTERS.finditer(text):
                if word[0] in self._after and word_before(text, word.start()) in self._after[word[0]]:
                    yield Span(*word.span()), folded(word[0])
        if not self._entries:
            return
        readings = [text, text.replace("\\", "/")] if "\\" in text else [text]  # C:\Users\robert has no line break
        yield from dict.fromkeys(found for reading in readings for found in self._find_in(plain(reading)))

    def _find_in(self, text: str) -> Iterator[tuple[Span, str]]:
        automaton, entries = self._search
        pieces = PIECE.findall(text.lower())
        matches = automaton.find_matches_as_indexes("".join(pieces), overlapping=True)
        if not matches:
            return
        boundaries = {offset: at for at, offset in enumerate(accumulate(map(len, pieces), initial=0))}
        offsets: list[tuple[int, int]] = []
        for number, start, end in matches:
            if start in boundaries and end in boundaries:
                offsets = offsets or [piece.span() for piece in PIECE.finditer(text.lower())]
                own, entry = offsets[boundaries[start] : boundaries[end]], entries[number]
                if _fits(entry, text, own):
                    yield Span(own[0][0], own[-1][1]), entry.key

    def find_cut(self, text: str) -> Iterator[tuple[Span, str]]:
        """The start of a value that the text's end cuts off, and the rest of one with which the text begins."""
        forward, backward = self._sorted
        text = plain(text).lower()
        ending = list(PIECE.finditer(text, max(0, len(text) - 200)))[-_LONGEST_FRAGMENT:]
        if ending and ending[-1].end() == len(text) and (found := _cut([piece[0] for piece in ending], forward)):
            yield Span(ending[found[0]].start(), len(text)), found[1]
        opening = list(PIECE.finditer(text, 0, 200))[:_LONGEST_FRAGMENT][::-1]
        if found := _cut([piece[0][::-1] for piece in opening], backward):
            yield Span(opening[-1].start(), opening[found[0]].end()), found[1][::-1]

    @cached_property
    def _sorted(self) -> tuple[list[str], list[str]]:
        return sorted(self._entries), sorted(key[::-1] for key in self._entries)


def word_before(text: str, offset: int) -> str:
    """With its signs and spaces. Empty at the start of a line."""
    found = _LAST_WORD.search(text, max(0, offset - 30), offset)
    return found[0] if found else ""


def _shape(value: str) -> tuple[int, int]:
    """The number of its pieces, and the length of the longest gap between two."""
    gaps = PIECE.split(plain(value))[1:]
    return len(gaps), max(map(len, gaps[:-1]), default=0)


def _fits(entry: _Entry, text: str, offsets: list[tuple[int, int]]) -> bool:
    start, end = offsets[0][0], offsets[-1][1]
    if len(offsets) != entry.pieces and len(entry.key) < SHORT:
        return False
    is_split = len(offsets) > entry.pieces and text[start].isalpha()
    if is_split and all(is_ordinary(word) for first, last in offsets if (word := text[first:last]).isalpha()):
        return False  # "Goodman" does not stand in "good man"
    gaps = (text[before[1] : after[0]] for before, after in pairwise(offsets))
    is_one_line = entry.longest_gap < len(SEPARATOR)
    if any(len(gap) > max(_LONGEST_GAP, entry.longest_gap) or (is_one_line and SEPARATOR in gap) for gap in gaps):
        return False
    if entry.needs_capital and text[start].islower():
        return False
    return not (entry.may_be_quantity and is_quantity(text, start, end))


def telling_parts(value: str, kind: str) -> list[tuple[str, str]]:
    """The parts that give a value away by themselves, each with its kind, such as the surname of a name."""
    if kind == "email":
        mailbox = value.partition("@")[0]
        is_telling = len(mailbox) >= 5 and not all(map(is_ordinary, re.findall(r"[^\W_]+", mailbox)))
        return [(mailbox, "username")] if is_telling and not mailbox.isdigit() else []
    pieces = PIECE.findall(plain(value))
    if kind == "name" and len(pieces) > 1:
        telling = [piece for piece in pieces if len(piece) >= 3 and piece.isalpha() and not is_ordinary(piece)]
        family = [f"{pieces[-1]}s"] if pieces[-1] in telling and not is_ordinary(f"{pieces[-1]}s") else []
        return [(part, kind) for part in [*telling, *family]]
    if kind != "address":
        return []
    parts = [piece for piece in pieces if piece.isdigit() and len(piece) >= 5]
    street = next((at for at, piece in enumerate(pieces) if at >= 2 and piece.lower() in street_words()), None)
    if street and pieces[0].isdigit():  # "42 Maple" and "Maple Street"
        parts += [" ".join(pieces[:street]), " ".join(pieces[1 : street + 1])]
    return [(part, kind) for part in parts]


def _cut(pieces: list[str], keys: list[str]) -> tuple[int, str] | None:
    """The first of the last pieces that together start one of the sorted keys, and that key."""
    for first in range(len(pieces)):
        fragment = "".join(pieces[first:])
        at = bisect_left(keys, fragment)
        is_telling = (not fragment.isalpha() and len(fragment) >= 6) or (len(fragment) >= 8 and len(pieces) - first > 1)
        if is_telling and at < len(keys) and keys[at].startswith(fragment):
            return first, keys[at]
    return None

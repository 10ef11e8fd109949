"""Spans of a text, and the kinds of private value that can stand in one."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

KINDS = (
    "name",
    "address",
    "birth_date",
    "username",
    "email",
    "phone",
    "card",
    "account",
    "national_id",
    "code",
    "ip",
    "key",
    "password",
    "own",
)
"""A `code` is any other identifier, such as an order number. `own` is a value of the user's with no known kind."""
PASSAGE = "passage"
"""The kind of a run of words that rows repeat."""

SEPARATOR = "\n\n\n"
"""Stands between the turns and columns of a row. No value goes across it."""

_CJK = "\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[^\W_{_CJK}]+|[{_CJK}]")
UNSPACED = f"{_CJK}\u0e00-\u0eff\uac00-\ud7af"
"""Scripts in which a word may touch what follows it: those, Thai, Lao and Hangul."""
MARKS = "\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0981-\u0df3\u0e31-\u0e4e"
"""Accents and vowel signs. They belong to a word, though `re` does not count them as letters."""
PIECE = re.compile(rf"\d+|[^\W\d_{UNSPACED}]+|[{UNSPACED}]")
"""A run of digits or of letters. Values are compared piece by piece, whatever stands between the pieces."""

_PLAIN_FORMS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # full-width letters, digits and signs
_PLAIN_FORMS |= dict.fromkeys([0x00A0, *range(0x2000, 0x200C), 0x202F, 0x3000], ord(" "))
_PLAIN_FORMS |= dict.fromkeys([*range(0x2010, 0x2015), 0x2212], ord("-"))
_PLAIN_FORMS |= {0x2018: ord("'"), 0x2019: ord("'"), 0x201C: ord('"'), 0x201D: ord('"'), 0x0130: ord("I")}
_UNUSUAL = re.compile(f"[{''.join(map(chr, _PLAIN_FORMS))}]")
_ESCAPE = re.compile(r"\\(?:[nr]|t(?![a-z]))")  # as a program prints them, and not in DOMAIN\tom


class Span(NamedTuple):
    start: int
    end: int
    kind: str = ""
    evidence: str = ""
    """What shows that it is of this kind: a key of `policy.DECISIONS`."""

    def of(self, text: str) -> str:
        return text[self.start : self.end]

    def stripped(self, text: str) -> "Span":
        """Without the white space at its ends. It must hold something else too."""
        value = self.of(text)
        return self._replace(start=self.end - len(value.lstrip()), end=self.start + len(value.rstrip()))


Edit = tuple[Span, str]


def plain(text: str) -> str:
    """`text` at the same length, with ASCII's spaces, dashes and digits, and a written `\\n` as a line break."""
    if not text.isascii():
        text = _UNUSUAL.sub(lambda character: character[0].translate(_PLAIN_FORMS), text)
    return _ESCAPE.sub(" \n", text) if "\\" in text else text


def folded(value: str) -> str:
    """The same for one value in any letter case and with any separators."""
    return "".join(PIECE.findall(plain(value).lower()))


def without_overlaps(spans: Iterable[Span]) -> list[Span]:
    """In order. Spans that overlap become one, of the kind that starts first, is longest, or was given first."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if merged and span.start < merged[-1].end:
            if span.end > merged[-1].end:
                merged[-1] = merged[-1]._replace(end=span.end)
        else:
            merged.append(span)
    return merged


def outside(spans: list[Span], covers: Iterable[Span]) -> list[Span]:
    """The spans that no cover holds whole. A free label must not free the value after it."""
    covers = without_overlaps(covers)
    if not covers:
        return spans
    starts = [cover.start for cover in covers]
    return [span for span in spans if (at := bisect_right(starts, span.start)) == 0 or covers[at - 1].end < span.end]


def edited(text: str, edits: Sequence[Edit], within: Span | None = None) -> str:
    """`text`, or the part of it `within` a span, with each edit's span replaced. The edits are in order."""
    parts, done = [], within.start if within else 0
    for span, new in edits:
        parts += [text[done : span.start], new]
        done = span.end
    return "".join([*parts, text[done : within.end if within else None]])


def blanked(text: str, spans: Iterable[Span]) -> str:
    """`text` at the same length, with NUL characters over the spans."""
    return edited(text, [(span, "\0" * (span.end - span.start)) for span in without_overlaps(spans)])


def shape_of(value: str) -> str:
    """Every letter as x and every digit as 0. Symbols other than separators are hidden too."""
    return re.sub(r"[^\d @.()/_-]", "x", re.sub(r"\d", "0", " ".join(value.split())[:40]))

"""Places in a text, and a search for many known values at once."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

_CJK = "\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[^\W_{_CJK}]+|[{_CJK}]")
_PIECE = re.compile(rf"[^\W_{_CJK}]+|\S")


class Span(NamedTuple):
    start: int
    end: int
    kind: str

    def of(self, text: str) -> str:
        return text[self.start : self.end]


def without_overlaps(spans: Iterable[Span]) -> list[Span]:
    """In order. Spans that overlap become one, of the kind that starts first, is longest, or was given first."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if merged and span.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return merged


def blanked(text: str, spans: Iterable[Span]) -> str:
    """`text` at the same length, with NUL characters over the spans, which must be in order."""
    parts, done = [], 0
    for span in spans:
        parts += [text[done : span.start], "\0" * (span.end - span.start)]
        done = span.end
    return "".join([*parts, text[done:]])


class Values:
    """Strings, each with its kind. A search takes time by the text's length, however many there are."""

    def __init__(self, kinds: Mapping[str, str]) -> None:
        self.kinds = kinds
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for value in kinds:
            self._lengths[_PIECE.findall(value)[0]].add(len(value))

    def find(self, text: str) -> Iterator[Span]:
        """Wherever a value stands whole: 4821 is not found in 148215."""
        if not self.kinds:
            return
        pieces = list(_PIECE.finditer(text))
        ends = {piece.end() for piece in pieces}
        for piece in pieces:
            for length in self._lengths.get(piece[0], ()):
                start, end = piece.start(), piece.start() + length
                if end in ends and (kind := self.kinds.get(text[start:end])):
                    yield Span(start, end, kind)

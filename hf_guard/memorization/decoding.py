"""Text as a reader would see it, with its escapes undone, and edits to it written back as the source spells them."""

import base64
import email.errors
import email.header
import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote, unquote

from hf_guard.memorization.spans import Edit, Span, edited

ENCODERS: dict[str, Callable[[str], str]] = {
    "json": lambda text: json.dumps(text)[1:-1],
    "url": lambda text: quote(text, safe=""),
    "mail": lambda text: f"=?UTF-8?B?{base64.b64encode(text.encode()).decode()}?=",
    "binary": str,
}
_DEEPEST = 5  # encodings within one another
_BINARY = re.compile(r"(?<=;base64,)[A-Za-z\d+/=]+|(?<![A-Za-z\d+/])[A-Za-z\d+/]{1000,}+=*")
_JSON_STRING = re.compile(r'(?:\A|(?<=[:,\[{]))\s{0,80}"((?:[^"\\\n]|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*+)(?="|\Z)')
_JSON_ESCAPE = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u(?![dD][89a-fA-F]|0000)....|\\[^u]")
_URL_ESCAPE = re.compile(r"(?i)%(?:0[9ad]|[2-7][\da-f]|[c-f][\da-f](?:%[89ab][\da-f]){1,3})")
_MAIL_WORD = re.compile(r"=\?[\w-]{1,20}\?[BbQq]\?[^?\s]{1,1000}\?=")


class _Escape(NamedTuple):
    start: int
    end: int
    text: str
    encoding: str


def _escapes(text: str) -> Iterator[_Escape]:
    """Those of the outermost encodings, in any order. A binary payload reads as one character that is no letter."""
    if len(text) >= 1000 or ";base64," in text:
        yield from (_Escape(*match.span(), "\ufffc", "binary") for match in _BINARY.finditer(text))
    for string in _JSON_STRING.finditer(text) if "\\" in text else ():
        for match in _JSON_ESCAPE.finditer(text, *string.span(1)):
            yield _Escape(*match.span(), json.loads(f'"{match[0]}"'), "json")
    for word in re.finditer(r"\S+", text) if "%" in text and _URL_ESCAPE.search(text) else ():
        if not set("=/:").isdisjoint(word[0]):  # and so no percentage
            yield from (
                _Escape(*one.span(), unquote(one[0]), "url") for one in _URL_ESCAPE.finditer(text, *word.span())
            )
    for match in _MAIL_WORD.finditer(text) if "=?" in text else ():
        with suppress(LookupError, ValueError, email.errors.MessageError):
            yield _Escape(*match.span(), str(email.header.make_header(email.header.decode_header(match[0]))), "mail")


class _Layer:
    """One step of decoding."""

    def __init__(self, source: str, escapes: list[_Escape]) -> None:
        self._escapes: list[_Escape] = []
        self._starts: list[int] = []  # of each escape, in the decoded text
        self._ends: list[int] = []
        parts, done, length = [], 0, 0
        for escape in sorted(escapes):
            if escape.start >= done and escape.text:
                parts += [source[done : escape.start], escape.text]
                self._escapes.append(escape)
                self._starts.append(length + escape.start - done)
                self._ends.append(length := self._starts[-1] + len(escape.text))
                done = escape.end
        self.text = "".join([*parts, source[done:]])

    def encoding_of(self, span: Span) -> str | None:
        """That of the first escape which the span touches."""
        touched = self._touched(span)
        return self._escapes[touched[0]].encoding if touched else None

    def source_span(self, span: Span) -> Span:
        whole = self._widened(span)
        return span._replace(start=self._source_offset(whole.start), end=self._source_offset(whole.end))

    def source_edits(self, edits: Sequence[Edit]) -> list[Edit]:
        """An escape is replaced whole, so the edits that share one become one edit."""
        groups: list[tuple[Span, list[Edit]]] = []
        for edit in edits:
            whole = self._widened(edit[0])
            if groups and whole.start < groups[-1][0].end:
                groups[-1] = groups[-1][0]._replace(end=whole.end), [*groups[-1][1], edit]
            else:
                groups.append((whole, [edit]))
        found = []
        for whole, own in groups:
            text, encoding = edited(self.text, own, whole), self.encoding_of(whole)
            found.append((self.source_span(whole), ENCODERS[encoding](text) if encoding else text))
        return found

    def _touched(self, span: Span) -> range:
        return range(bisect_right(self._ends, span.start), bisect_left(self._starts, span.end))

    def _widened(self, span: Span) -> Span:
        if not (touched := self._touched(span)):
            return span
        return Span(min(span.start, self._starts[touched[0]]), max(span.end, self._ends[touched[-1]]))

    def _source_offset(self, offset: int) -> int:
        earlier = bisect_right(self._ends, offset) - 1
        return offset if earlier < 0 else self._escapes[earlier].end + offset - self._ends[earlier]


class Decoded:
    """A text with JSON's escapes, URL escapes and encoded mail headers undone, to any usual depth.

    Attributes:
        text: The decoded text. Spans and edits refer to it.
    """

    __slots__ = ("_layers", "source", "text")

    def __init__(self, source: str) -> None:
        self.source = self.text = source
        self._layers: list[_Layer] = []  # the innermost first
        while len(self._layers) < _DEEPEST and (escapes := list(_escapes(self.text))):
            self._layers.insert(0, _Layer(self.text, escapes))
            self.text = self._layers[0].text

    @property
    def has_payload(self) -> bool:
        """Whether a picture or another binary payload was left out of `text`."""
        return bool(self._layers) and _BINARY.search(self.source) is not None

    def in_source(self, span: Span) -> tuple[Span, tuple[str, ...]]:
        """Where the source spells a span, and the encodings that text must go through to stand there."""
        encodings = []
        for layer in self._layers:
            encodings.append(layer.encoding_of(span))
            span = layer.source_span(span)
        return span, tuple(filter(None, encodings))

    def rewritten(self, edits: Sequence[Edit]) -> str:
        """The source with the edits, which are in order, and otherwise as it was."""
        for layer in self._layers:
            edits = layer.source_edits(edits)
        return edited(self.source, edits)

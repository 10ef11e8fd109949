"""A row of training data as one text, made of every column and every part of a message."""

import datetime
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeVar

from hf_guard.checks import check_text
from hf_guard.memorization.decoding import Decoded
from hf_guard.memorization.lexicon import is_ordinary
from hf_guard.memorization.spans import SEPARATOR, Edit, Span, shape_of
from hf_guard.readers.chat import ANSWER_COLUMNS, TRAINED_COLUMNS, messages_in, role_of, with_messages
from hf_guard.readers.header import plain
from hf_guard.readers.streams import Record, Records

T = TypeVar("T")
Role = Literal["prompt", "answer", "system"]
"""Plain text, and a column that is no answer, count as a prompt."""
Use = Literal["text", "key", "number", "id", "subject", "private"]
"""What a string is for. An "id" names a row, a message or a picture, and "private" is a private column's cell."""

_ROLES: dict[str, Role] = {"assistant": "answer", "system": "system", "developer": "system"}
_SPEAKERS = (*_ROLES, "user", "human", "gpt", "model", "tool", "function", "function_call", "observation")
_TEXT_KEYS = ("content", "value", "text", "parts", "tool_calls", "function", "function_call")
_ID_KEYS = ("id", "tool_call_id", "tool_use_id", "image", "images", "image_url", "input_audio")
_PART_TYPES = re.compile(r"text|image|audio|video|file|document|tool|function|thinking|reasoning|refusal")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_ROWS_PER_BLOCK = 512


class Field(NamedTuple):
    """One string of a row, and where its decoded text stands in the row's text."""

    start: int
    end: int
    role: Role
    use: Use
    decoded: Decoded

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)


class Row(NamedTuple):
    number: int
    text: str
    fields: list[Field]
    subject: str | None = None

    def index_at(self, offset: int) -> int:
        """The index of the last field that starts here or before."""
        return max(0, bisect_right(self.fields, offset, key=lambda field: field.start) - 1)

    def field_at(self, offset: int) -> Field:
        return self.fields[self.index_at(offset)]

    def within_fields(self, spans: Iterable[Span]) -> list[Span]:
        """The spans, cut at the fields' ends. None is left in a key that only names its value."""
        cuts = []
        for span in spans:
            for field in self.fields[self.index_at(span.start) : self.index_at(span.end - 1) + 1]:
                start, end = max(span.start, field.start), min(span.end, field.end)
                if start < end and not (field.use == "key" and _only_names(field, span.of(self.text), span.evidence)):
                    cuts.append(span._replace(start=start, end=end))
        return cuts


def _only_names(key: Field, found: str, evidence: str) -> bool:
    """As "Home Town" and "phone123" do. Data may also be keyed by an e-mail address, or by a name that it holds."""
    is_a_guess = found != key.decoded.text or evidence in ("detector", "figure", "function")
    return (found.isalpha() and is_ordinary(found)) or (key.decoded.text.isidentifier() and is_a_guess)


class _String(NamedTuple):
    text: str
    role: Role
    use: Use


Visit = Callable[[_String], str]


def joined(number: int, texts: Iterable[tuple[str, Role]]) -> Row:
    """A row of these turns."""
    return _row(number, [_String(text, role, "text") for text, role in texts], None)


def _row(number: int, strings: Sequence[_String], subject: str | None) -> Row:
    """A key stands before its value, as in "password: ...", since it often says what the value is."""
    parts, fields, length = [], [], 0
    for string, following in zip(strings, [*strings[1:], None], strict=False):
        names_a_value = string.use == "key" and following is not None and following.use != "key"
        gap, decoded = ": " if names_a_value else SEPARATOR if following else "", Decoded(string.text)
        parts += [decoded.text, gap]
        fields.append(Field(length, length + len(decoded.text), string.role, string.use, decoded))
        length += len(decoded.text) + len(gap)
    return Row(number, "".join(parts), fields, subject)


@dataclass(frozen=True)
class Layout:
    """Which columns of a table are read, and what they mean. They are found whatever their letter case."""

    columns: Sequence[str] = ()
    """Empty for all."""
    subject_column: str | None = None
    private_columns: Sequence[str] = ()

    @property
    def named(self) -> list[str]:
        return [*self.columns, *self.private_columns, *filter(None, [self.subject_column])]

    def read(self, record: Record) -> Row:
        strings: list[_String] = []

        def collect(string: _String) -> str:
            strings.append(string)
            return string.text

        self._visit(record, collect)
        row = _row(record.number, strings, self._subject(record.columns))
        check_text(row.text, f"Row {record.number}", allow_empty=True)
        if any(field.use == "private" and field.decoded.has_payload for field in row.fields):
            raise ValueError(
                f"A private column holds a picture or another file in row {record.number}, for which there is no "
                "stand-in. Remove that column from the data."
            )
        return row

    def rewritten(self, record: Record, row: Row, edits: Sequence[Edit]) -> Any:
        """The record's content with edits to its row's text. They are in order, and each is within one field."""
        fields, waiting = iter(row.fields), list(reversed(edits))

        def rewrite(_: _String) -> str:
            field, own = next(fields), []
            while waiting and waiting[-1][0].start < field.end:
                span, text = waiting.pop()
                own.append((Span(span.start - field.start, span.end - field.start), text))
            return field.decoded.rewritten(own)

        columns = self._visit(record, rewrite)
        return columns if isinstance(record.content, Mapping) else next(iter(columns.values()))

    def check(self, records: Records) -> None:
        """Before costly work. A column may be missing from some rows, so the first block decides."""
        first = next(blocks(record for record in records if record.is_row), [])
        if not first:
            raise ValueError(f"{records.source} has no rows.")
        present = {_usual(name): str(name) for record in first for name in record.columns}
        for column in self.named:
            if _usual(column) not in present:
                raise ValueError(
                    f"{records.source} has no column {column!r}. Name one of {shown_columns(present.values())}."
                )
        if _usual("input_ids") in present and not self.columns and not present.keys() & set(TRAINED_COLUMNS):
            raise ValueError("The data is tokenized. Scan it as it was before, with its text.")
        for record in first:
            self.read(record)

    def _subject(self, columns: Mapping[str, Any]) -> str | None:
        if self.subject_column is None:
            return None
        cell = next((cell for name, cell in columns.items() if _usual(name) == _usual(self.subject_column)), None)
        return None if _is_missing(cell) else str(cell).strip().casefold() or None

    @cached_property
    def _uses(self) -> dict[str, Use]:
        """By column, where it is not "text"."""
        uses: dict[str, Use] = {_usual(name): "id" for name in _ID_KEYS}
        if self.subject_column:
            uses[_usual(self.subject_column)] = "subject"
        return uses | {_usual(name): "private" for name in self.private_columns}

    def _visit(self, record: Record, visit: Visit) -> dict[str, Any]:
        """The record's columns, with `visit` applied to each string that is read."""
        wanted = [*map(_usual, self.columns), *map(_usual, self.private_columns)]
        columns = {}
        for name, cell in record.columns.items():
            usual = _usual(name)
            is_read = not self.columns or usual in wanted or not record.is_row
            if cell is not None and is_read and usual != _usual("input_ids"):
                role: Role = "answer" if usual in ANSWER_COLUMNS else "prompt"
                role = "system" if usual in ("system", "tools") else role
                use = self._uses.get(usual, "text")
                if usual not in TRAINED_COLUMNS and isinstance(name, str) and use in ("text", "private"):
                    name = visit(_String(name, "system", "key"))
                    use = "number" if use == "text" and isinstance(cell, str) and _NUMBER.fullmatch(cell) else use
                try:
                    cell = _visit_cell(cell, visit, role, use)
                except _NoStandIn as error:
                    raise ValueError(
                        f"The private column {shown_columns([name])[0]!r} holds {error} in row {record.number}, for "
                        "which there is no stand-in. Remove that column from the data, or save it as text."
                    ) from None
                except RecursionError:
                    raise ValueError(f"Row {record.number} has too many lists within lists. Flatten it.") from None
            columns[name] = cell
        return columns


class _NoStandIn(Exception):
    """A private cell is of this type."""


@lru_cache(maxsize=1024)
def _usual(name: Any) -> str:
    """A column's name, whatever its letter case and separators."""
    return plain(str(name))


def _is_missing(cell: Any) -> bool:
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)  # pandas writes NA, NaN or NaT


def shown_columns(names: Iterable[str]) -> list[str]:
    """The names for a message, masked unless they are ordinary words: a table may be keyed by its customers."""
    words = {name: re.split(r"[ _-]+", str(name).strip()) for name in islice(names, 20)}
    return [
        name if all(word.isalpha() and is_ordinary(word) for word in own) else shape_of(str(name))
        for name, own in words.items()
    ]


def _visit_cell(cell: Any, visit: Visit, role: Role, use: Use) -> Any:
    cell = cell.tolist() if hasattr(cell, "tolist") else cell  # pandas holds messages as an array
    if use != "text" or (messages := messages_in(cell)) is None:
        return _visit_value(cell, visit, role, use)
    visited = [_visit_message(message, visit, _ROLES.get(role_of(message) or "", "prompt")) for message in messages]
    return with_messages(cell, messages, visited) if isinstance(cell, str) else visited


def _visit_message(message: Mapping[str, Any], visit: Visit, role: Role) -> dict[str, Any]:
    """A message or one of its parts. What only gives it its structure is left alone."""
    visited = {}
    for key, value in message.items():
        is_file = isinstance(value, Mapping) and value.get("type") == "base64"
        if value is None or key == "type" or is_file or (key in ("role", "from") and value in _SPEAKERS):
            visited[key] = value
        elif key in _ID_KEYS:
            visited[key] = _visit_value(value, visit, role, "id")
        elif key in _TEXT_KEYS:
            visited[key] = _visit_content(value, visit, role)
        else:
            visited |= _visit_value({key: value}, visit, role, "text")
    return visited


def _visit_content(content: Any, visit: Visit, role: Role) -> Any:
    """A text, parts, or a tool's data."""
    if isinstance(content, list):
        return [_visit_content(item, visit, role) for item in content]
    if isinstance(content, Mapping):
        is_call = "function" in content or content.keys() == {"text"}
        if is_call or _PART_TYPES.search(str(content.get("type"))):
            return _visit_message(content, visit, role)
    return _visit_value(content, visit, role, "text")


def _visit_value(value: Any, visit: Visit, role: Role, use: Use) -> Any:
    if isinstance(value, str):
        return visit(_String(value, role, use))
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return type(value)(_visit_value(item, visit, role, use) for item in value)
    if isinstance(value, Mapping):
        visited = {}
        for key, inner in value.items():
            key = visit(_String(key, "system", "key")) if isinstance(key, str) else key
            visited[key] = _visit_value(inner, visit, role, use)
        return visited
    if _is_missing(value):
        return value
    if (as_text := _as_text(value)) is None:
        if use == "private":
            raise _NoStandIn(f"a value of the type {type(value).__name__}")
        return value
    text, from_text = as_text
    new = visit(_String(text, role, "number" if use == "text" and not isinstance(value, bytes) else use))
    return value if new == text else from_text(new)


def _as_text(value: Any) -> tuple[str, Callable[[str], Any]] | None:
    """A number, a date or bytes as text, and the way back to its type. `None` for a picture, or any other value."""
    if isinstance(value, datetime.date):

        def on_day(text: str) -> Any:
            day = datetime.date.fromisoformat(text)
            return value.replace(year=day.year, month=day.month, day=day.day)

        return value.isoformat()[:10], on_day
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            return value.decode(), str.encode
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        text = str(value).removesuffix(".0")  # pandas holds a phone number as a float
        text = f"{Decimal(text):f}" if re.search(r"(?i)e[+-]?\d\d?$", text) else text
        return (text, type(value)) if _NUMBER.fullmatch(text) else None
    return None


def blocks(items: Iterable[T], size: int = _ROWS_PER_BLOCK) -> Iterator[list[T]]:
    """Rows in the units in which work is cached and shared."""
    items = iter(items)
    while block := list(islice(items, size)):
        yield block

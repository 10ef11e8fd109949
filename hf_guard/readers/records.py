"""What every reader of tables gives: a source's records, in pieces from which a copy can be put together."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class Record(NamedTuple):
    number: int
    """Its line or row in a file, or its index in a list or data set. A JSON wrapper's is 0."""
    content: Any
    """A dictionary of columns, a text, or a list of messages."""
    is_row: bool = True
    """False for a title, a line of units or totals, a Gutenberg licence and a JSON wrapper's keys."""

    @property
    def columns(self) -> Mapping[str, Any]:
        if isinstance(self.content, Mapping):
            return self.content
        return {"messages" if isinstance(self.content, list) else "text": self.content}


class Piece(NamedTuple):
    """A stretch of a source. A header or a blank line has no record."""

    stored: Any
    """As the source has it: a text, or an Arrow table. One after another, these make up the source."""
    records: Sequence[Record] = ()
    rewrite: Callable[..., Any] | None = None
    """Gives what to store instead, from each record's new content. That is `None` for a row that is left out."""


def piece_of_line(number: int, line: str, is_row: bool) -> Piece:
    """A line that is one text, as in a txt file or a title."""
    text = line.rstrip("\r\n")
    records = [Record(number, text, is_row)] if text.strip() else []
    return Piece(line, records, lambda new: "" if new is None else new + line[len(text) :])


@dataclass(frozen=True)
class Records:
    """Can be read any number of times."""

    source: str
    total: int | None
    """How many records to expect, for a progress bar. Blank lines may be among them."""
    pieces: Callable[[], Iterable[Piece]]
    format: str | None = None
    """It is "csv" also for TSV, "mixed" for parts that differ, and `None` for one document or a list."""
    has_header: bool = False
    """Whether the columns' names are stored once, so that a copy cannot change them in one row."""
    schema: Any = None
    """Arrow's, where the pieces are tables that share one."""

    def __iter__(self) -> Iterator[Record]:
        return (record for piece in self.pieces() for record in piece.records)

"""A whole table in memory, for the commands that score its texts, and the tables of their results."""

import os
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from hf_guard.checks import check_text
from hf_guard.files import PathLike, atomic_path
from hf_guard.logs import get_logger
from hf_guard.readers.archives import within_limit
from hf_guard.readers.chat import CHAT_COLUMNS, turns_of
from hf_guard.readers.copies import write_rows
from hf_guard.readers.header import plain
from hf_guard.readers.records import Record, Records
from hf_guard.readers.sheets import FORMULA
from hf_guard.readers.streams import open_parts

logger = get_logger(__name__)

WRITABLE = (".csv", ".jsonl", ".parquet")
_LABELS = {"1": 1, "1.0": 1, "true": 1, "0": 0, "0.0": 0, "false": 0}


class Table(NamedTuple):
    """Rows that are not empty, each with its number in its file. Columns are found whatever their case."""

    source: str
    rows: list[dict[str, Any]]
    numbers: list[int]
    files: list[str]
    """Each row's file or sheet."""

    def find(self, column: str) -> str | None:
        found = [name for name in self.rows[0] if plain(name) == plain(column)]
        if len(found) > 1 and column not in found:
            raise ValueError(f"{self.source} has several columns like {column!r}: {found}. Name one exactly.")
        return column if column in found else next(iter(found), None)

    def or_chat(self, column: str) -> str:
        """`column`, or where the table lacks the usual one and holds chats, theirs."""
        others = CHAT_COLUMNS if column in ("text", "prompt") else ()
        return next((name for name in (column, *others) if self.find(name)), column)

    def values(self, column: str) -> list[Any]:
        if (name := self.find(column)) is None:
            # With no header, the names are the first row's cells, so only single words are quoted.
            names = [name for name in self.rows[0] if name.isidentifier()][:20]
            fix = f"Name one, such as one of {names}" if names else "Name one with --column"
            raise ValueError(f"{self.source} has no column {column!r}. {fix}, or add a header.")
        return [row[name] for row in self.rows]

    def place(self, row: int, column: str) -> str:
        return f"{column!r} in row {self.numbers[row]} of {self.files[row]}"

    def texts(self, column: str, *, allow_empty: bool = False, roles: Sequence[str] = ()) -> list[str]:
        """Of a chat, the turns of `roles`, or else all, each on a new line."""
        texts, column = [], self.or_chat(column)
        for row, cell in enumerate(self.values(column)):
            if cell is None and column == "text":  # texts and chats in one table
                cell = next(filter(None, map(self.rows[row].get, CHAT_COLUMNS)), None)
            turns = turns_of(_as_text(cell), place := self.place(row, column))
            text = "\n".join(turn.text for turn in turns if not roles or turn.role in ("", *roles))  # "" is plain text
            texts.append(check_text(text, place, allow_empty=allow_empty))
        return texts

    def joined_texts(self, columns: Sequence[str]) -> list[str]:
        """Each row's text, with a line for each of `columns`. Some of them may be empty."""
        parts = zip(*(self.texts(column, allow_empty=True) for column in columns), strict=True)
        texts = ("\n".join(filter(str.strip, cells)) for cells in parts)
        return [check_text(text, self.place(row, self.or_chat(columns[0]))) for row, text in enumerate(texts)]

    def labels(self, column: str) -> list[int]:
        labels = [_LABELS.get(str(value).strip().casefold(), -1) for value in self.values(column)]
        if -1 in labels:
            raise ValueError(f"{self.place(labels.index(-1), column)} is no label. Use 1 for seen and 0 for unseen.")
        return labels


def _as_text(cell: Any) -> Any:
    """A benchmark's answer may be a number, and its choices a list, alone or beside their labels."""
    if isinstance(cell, dict) and isinstance(cell.get("text"), list):
        cell = cell["text"]
    if isinstance(cell, list) and all(isinstance(choice, str | int | float) for choice in cell):
        return "\n".join(map(str, cell))
    return str(cell) if isinstance(cell, int | float) and cell == cell else cell  # NaN is no answer


def read_table(source: PathLike, column: Sequence[str], split: str | None = None, config: str | None = None) -> Table:
    """The rows of a file, a folder or a Hub data set. A bare text, such as a line of a txt file, is put under `column`.

    `column` is one name or several, by any of which the header is found. With no `split`, all of a folder is read.
    """
    columns = [column] if isinstance(column, str) else list(column)
    columns += CHAT_COLUMNS if columns[0] in ("text", "prompt") else ()
    parts, found = open_parts(str(source), columns, split, config), []
    records = ((part, record) for part in parts for record in part)
    for part, record in within_limit(records, source, lambda pair: len(str(pair[1].content))):
        if record.is_row and any(map(_is_filled, (row := _row(record, part, columns)).values())):
            found.append((row, record.number, part.source))
        elif not record.is_row and record.number and part.has_header:
            logger.info("Skipping row %s of %s: a title, a line of units or a total.", record.number, part.source)
    if not found:
        raise ValueError(f"{source} has no rows.")
    rows, numbers, files = map(list, zip(*found, strict=True))
    return Table(str(source), _with_all_columns(rows), numbers, files)


def _row(record: Record, part: Records, columns: Sequence[str]) -> dict[str, Any]:
    if isinstance(row := record.content, dict):
        return {name: _as_typed(cell) for name, cell in row.items()} if part.format == "csv" else row
    for_chats = (name for name in columns if name in CHAT_COLUMNS and isinstance(row, list))
    return {next(for_chats, columns[0]): row}


def _as_typed(cell: str) -> str:
    """Without the line ends of Windows, or the apostrophe that keeps a spreadsheet from running it."""
    cell = cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
    return cell.replace("\r\n", "\n").replace("\r", "\n")


def _is_filled(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def _with_all_columns(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each row with every column, under its first spelling: one file's "Text" is another's "text"."""
    spellings: dict[str, str] = {}
    usual = {name: spellings.setdefault(plain(name), name) for name in dict.fromkeys(chain.from_iterable(rows))}
    # A row that has both spellings keeps both.
    rows = [{name if usual[name] in row else usual[name]: cell for name, cell in row.items()} for row in rows]
    blank = dict.fromkeys(chain.from_iterable(rows))
    return [blank | row for row in rows]


def check_table(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    """Refuse rows that `write_table` could not save, before costly work."""
    write_rows(rows, path, Path(os.devnull))


def write_table(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    """Save results. In a CSV, text that a spreadsheet would run gets an apostrophe, which `read_table` takes off."""
    if path.suffix.lower() == ".csv":
        rows = [{_inert(name): _inert(cell) for name, cell in row.items()} for row in rows]
    with atomic_path(path) as partial:
        write_rows(rows, path, partial)


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell

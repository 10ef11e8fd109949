"""A whole table in memory, for the commands that score its texts, and the tables of their results."""

import csv
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hf_guard.checks import check_text
from hf_guard.files import MAX_FILE_BYTES, atomic_path, check_size, write_text
from hf_guard.logs import get_logger
from hf_guard.readers.archives import too_large
from hf_guard.readers.chat import CHAT_COLUMNS, turns_of
from hf_guard.readers.delimited import FORMULA
from hf_guard.readers.header import plain
from hf_guard.readers.records import Record, Records
from hf_guard.readers.streams import open_parts

logger = get_logger(__name__)

WRITABLE = (".csv", ".jsonl", ".parquet")
_MOST_LISTED = 20
_LABELS = {"1": 1, "1.0": 1, "true": 1, "0": 0, "0.0": 0, "false": 0}


@dataclass(frozen=True)
class Table:
    """Rows that are not empty, each with its number in its file. Columns are found whatever their case."""

    source: str
    rows: list[dict[str, Any]]
    numbers: list[int]
    files: Sequence[str] = ()
    """Each row's, where the source is a folder or has several sheets."""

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
            names = [name for name in self.rows[0] if name.isidentifier()][:_MOST_LISTED]
            fix = f"Name one, such as one of {names}" if names else "Name one with --column"
            raise ValueError(f"{self.source} has no column {column!r}. {fix}, or add a header.")
        return [row[name] for row in self.rows]

    def place(self, row: int, column: str) -> str:
        return f"{column!r} in row {self.numbers[row]} of {self.files[row] if self.files else self.source}"

    def texts(self, column: str, *, allow_empty: bool = False, roles: Sequence[str] = ()) -> list[str]:
        """Of a chat, the turns of `roles`, or else all, each on a new line."""
        texts, column = [], self.or_chat(column)
        for row, cell in enumerate(self.values(column)):
            if cell is None and column == "text":  # texts and chats in one table
                cell = next(filter(None, map(self.rows[row].get, CHAT_COLUMNS)), None)
            place = self.place(row, column)
            turns = turns_of(_as_text(cell), place)
            if roles:
                turns = [turn for turn in turns if turn.role in ("", *roles)]  # plain text has no role
            text = "\n".join(turn.text for turn in turns)
            texts.append(check_text(text, place, allow_empty=allow_empty))
        return texts

    def joined_texts(self, columns: Sequence[str]) -> list[str]:
        """Each row's text, with a line for each of `columns`. Some of them may be empty."""
        parts = zip(*(self.texts(column, allow_empty=True) for column in columns), strict=True)
        texts = ("\n".join(filter(str.strip, cells)) for cells in parts)
        return [check_text(text, self.place(row, self.or_chat(columns[0]))) for row, text in enumerate(texts)]

    def labels(self, column: str) -> list[int]:
        words = [str(value).strip().casefold() for value in self.values(column)]
        for row, word in enumerate(words):
            if word not in _LABELS:
                raise ValueError(f"{self.place(row, column)} is no label. Use 1 for seen and 0 for unseen.")
        return [_LABELS[word] for word in words]


def _as_text(cell: Any) -> Any:
    """A benchmark's answer may be a number, and its choices a list, alone or beside their labels."""
    if isinstance(cell, dict) and isinstance(cell.get("text"), list):
        cell = cell["text"]
    if isinstance(cell, list) and all(isinstance(choice, str | int | float) for choice in cell):
        return "\n".join(map(str, cell))
    return str(cell) if isinstance(cell, int | float) and cell == cell else cell  # NaN is no answer


def read_table(
    source: str | Path, column: str | Sequence[str], *, split: str | None = None, config: str | None = None
) -> Table:
    """The rows of a file, a folder or a Hub data set. A bare text, such as a line of a txt file, is put under `column`.

    `column` may be several names, by any of which the header is found. With no `split`, all of a folder is read.
    """
    columns = [column] if isinstance(column, str) else list(column)
    columns += CHAT_COLUMNS if columns[0] in ("text", "prompt") else ()
    if Path(source).is_file():
        check_size(Path(source))
    files, numbers, rows, size = [], [], [], 0
    for part in open_parts(str(source), columns, split, config):
        skipped = []
        for record in part:
            if (size := size + len(str(record.content))) > MAX_FILE_BYTES:
                raise ValueError(f"{too_large(source)} Of a Hub data set, take a part, as in --split 'train[:1%]'.")
            if not record.is_row:
                skipped += [record.number] if record.number and part.has_header else []
            elif any(map(_is_filled, (row := _row(record, part, columns)).values())):
                files.append(part.source)
                numbers.append(record.number)
                rows.append(row)
        for number in skipped:
            logger.info("Skipping row %s of %s, which is a title, a line of units or a total.", number, part.source)
    if not rows:
        raise ValueError(f"{source} has no rows.")
    if len({tuple(row) for row in rows}) > 1:
        rows = _with_one_spelling(rows)
    blank = dict.fromkeys(name for row in rows for name in row)
    return Table(str(source), [blank | row for row in rows], numbers, files)


def _row(record: Record, part: Records, columns: Sequence[str]) -> dict[str, Any]:
    if not isinstance(record.content, dict):
        for_chats = (name for name in columns if name in CHAT_COLUMNS and isinstance(record.content, list))
        return {next(for_chats, columns[0]): record.content}
    if set(part.formats) <= {"csv", "tsv"}:
        return {name: _as_typed(cell) for name, cell in record.content.items()}
    return record.content


def _as_typed(cell: str) -> str:
    """Without the line ends of Windows, or the apostrophe that keeps a spreadsheet from running it."""
    cell = cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
    return cell.replace("\r\n", "\n").replace("\r", "\n")


def _is_filled(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def _with_one_spelling(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """One file's "Text" is another's "text"."""
    first_spellings: dict[str, str] = {}
    usual = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        usual[name] = first_spellings.setdefault(plain(name), name)
    # A row that has both spellings keeps both.
    return [{name if usual[name] in row else usual[name]: cell for name, cell in row.items()} for row in rows]


def check_table(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    """Refuse rows that `write_table` could not save, before costly work."""
    if path.suffix.lower() == ".parquet":
        from hf_guard.readers.arrow import inferred_table, write_parquet

        write_parquet(os.devnull, inferred_table(rows).schema, [])


def write_table(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    """Save results. In a CSV, text that a spreadsheet would run gets an apostrophe, which `read_table` takes off."""
    if path.suffix.lower() == ".jsonl":
        write_text(path, "".join(json.dumps(row, default=str) + "\n" for row in rows))
    elif path.suffix.lower() == ".parquet":
        from hf_guard.readers.arrow import inferred_table, write_parquet

        table = inferred_table(rows)
        with atomic_path(path) as partial:
            write_parquet(partial, table.schema, [table])
    else:
        # Without the byte-order mark, Excel misreads UTF-8.
        with atomic_path(path) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows(map(_as_cell, cells) for cells in (rows[0], *(row.values() for row in rows)))


def _as_cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value

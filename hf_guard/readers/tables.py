"""Tables in and out: csv, tsv, jsonl, parquet, a text per line, or a Hub data set."""

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from hf_guard.checks import MAX_CHARACTERS, check_text
from hf_guard.files import MAX_FILE_BYTES, atomic_path, check_size, read_text, write_text

WRITABLE = (".csv", ".jsonl", ".parquet")
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 20
_FORMULA = re.compile(r"'*(?![-+]?[\d.]+(?:[eE][-+]?\d+)?$)(?:[\t\r]|\s*[-=+@])")
_LABELS = {"1": 1, "1.0": 1, "true": 1, "0": 0, "0.0": 0, "false": 0}

Rows = list[tuple[int, dict[str, Any]]]


@dataclass(frozen=True)
class Table:
    """Rows that are not empty, each with its number in the source. Columns are found whatever their case."""

    source: str
    rows: list[dict[str, Any]]
    numbers: list[int]

    def find(self, column: str) -> str | None:
        found = [name for name in self.rows[0] if _plain(name) == _plain(column)]
        if len(found) > 1 and column not in found:
            raise ValueError(f"{self.source} has several columns like {column!r}: {found}. Name one exactly.")
        return column if column in found else next(iter(found), None)

    def values(self, column: str) -> list[Any]:
        if (name := self.find(column)) is None:
            raise ValueError(f"{self.source} has no column {column!r}. Name one of {list(self.rows[0])}.")
        return [row[name] for row in self.rows]

    def place(self, row: int, column: str) -> str:
        return f"{column!r} in row {self.numbers[row]} of {self.source}"

    def texts(self, column: str, *, allow_empty: bool = False) -> list[str]:
        return [
            check_text("" if text is None else text, self.place(row, column), allow_empty=allow_empty)
            for row, text in enumerate(self.values(column))
        ]

    def labels(self, column: str) -> list[int]:
        words = [str(value).strip().casefold() for value in self.values(column)]
        for row, word in enumerate(words):
            if word not in _LABELS:
                raise ValueError(f"{self.place(row, column)} is {word[:40]!r}. Use 1 for seen and 0 for unseen.")
        return [_LABELS[word] for word in words]


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def read_table(
    source: str | Path, column: str | Sequence[str], *, split: str = "train", config: str | None = None
) -> Table:
    """`column` is one that the table must have, or several of which it has one. A CSV's header is found by it."""
    path, suffix = Path(source), Path(source).suffix.lower()
    columns = [column] if isinstance(column, str) else column
    if suffix in (".csv", ".tsv"):
        rows = _read_csv(path, columns)
    elif suffix in (".jsonl", ".ndjson"):
        rows = _read_jsonl(path)
    elif suffix == ".txt":
        rows = [(number, {columns[0]: line}) for number, line in enumerate(read_text(path).split("\n"), 1)]
    elif path.is_file() and suffix != ".parquet":
        raise ValueError(f"{path} is not a csv, tsv, jsonl, parquet or txt file. Save it as one of those.")
    else:
        rows = list(enumerate(_read_dataset(str(source), split, config), 1))
    rows = [(number, row) for number, row in rows if any(v is not None and str(v).strip() for v in row.values())]
    if not rows:
        raise ValueError(f"{source} has no rows.")
    blank = dict.fromkeys(name for _, row in rows for name in row)
    return Table(str(source), [blank | row for _, row in rows], [number for number, _ in rows])


def _read_dataset(source: str, split: str, config: str | None) -> list[dict[str, Any]]:
    import datasets
    import pyarrow.parquet

    if source.lower().endswith(".parquet"):
        check_size(Path(source))
        try:
            table = pyarrow.parquet.read_table(source)
        except ValueError:
            raise ValueError(f"{source} is cut short or not a Parquet file. Export it again.") from None
    else:
        table = datasets.load_dataset(source, config, split=split).with_format("arrow")[:]
    if table.nbytes > MAX_FILE_BYTES:
        raise ValueError(f"{source} holds over {MAX_FILE_BYTES:,} bytes. Take a part, as in --split 'train[:1%]'.")
    return table.to_pylist()


def _read_jsonl(path: Path) -> Rows:
    rows = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            row = json.loads(line.strip() or "{}")
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise ValueError(f'Line {number} of {path} is not a JSON object. Write one per line, as {{"text": "..."}}.')
        rows.append((number, row))
    return rows


def _read_csv(path: Path, columns: Sequence[str]) -> Rows:
    text = read_text(path)
    csv.field_size_limit(MAX_CHARACTERS)
    separator, start, header = _find_header(text, path, columns)
    named = [name for name in header if name]
    if len(set(named)) < len(named):
        raise ValueError(f"{path} has two columns of the same name. Rename one.")
    rows: Rows = []
    number = start
    spaced = f"{separator} " in text.split("\n", start)[start - 1]  # otherwise a leading space is part of the text
    try:
        reader = csv.reader(io.StringIO(text), delimiter=separator, strict=True, skipinitialspace=spaced)
        for number, cells in islice(enumerate(reader, 1), start, None):
            if any(cell.strip() for cell in cells[len(header) :]):
                raise ValueError(
                    f"Row {number} of {path} has more cells than the header. Quote text that holds {separator!r}."
                )
            cells = [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in cells]
            rows.append((number, {name: cell for name, cell in zip(header, cells, strict=False) if name}))
    except csv.Error:
        raise ValueError(f'Row {number + 1} of {path} has a stray quotation mark. Inside a text, write "".') from None
    return rows


def _find_header(text: str, path: Path, columns: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, the header's row number and its names. Rows above it are a title."""
    found = []
    for separator in sorted(_SEPARATORS, key=lambda s: s != "\t") if path.suffix.lower() == ".tsv" else _SEPARATORS:
        rows = csv.reader(io.StringIO(text[:100_000]), delimiter=separator, skipinitialspace=separator != "\t")
        for number, cells in enumerate(islice(rows, _TITLE_ROWS), 1):
            if set(map(_plain, columns)) & set(map(_plain, cells)):
                found.append((separator, number, [cell.strip() for cell in cells]))
                break
    if not found:
        raise ValueError(f"{path} has no column {columns[0]!r}. Add a header, or name the column with --column.")
    return min(found, key=lambda header: (header[1], -len(header[2])))


def write_table(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    """In a CSV, text that a spreadsheet would run gets an apostrophe, which `read_table` takes off again."""
    if path.suffix.lower() == ".jsonl":
        write_text(path, "".join(json.dumps(row, default=str) + "\n" for row in rows))
    elif path.suffix.lower() == ".parquet":
        import pyarrow.parquet

        with atomic_path(path) as partial:
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), partial)
    else:
        buffer = io.StringIO()
        csv.writer(buffer).writerows(
            [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells]
            for cells in (rows[0], *(row.values() for row in rows))
        )
        write_text(path, "\ufeff" + buffer.getvalue())  # without the mark, Excel misreads UTF-8

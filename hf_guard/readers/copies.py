"""A copy of a table that differs from it only in the cells that were changed.

In its own format, a source is copied piece by piece. Another format gets its rows, unless a value would change.
"""

import csv
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, time
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hf_guard.files import atomic_path
from hf_guard.logs import get_logger
from hf_guard.readers.archives import format_of, lines_of, open_text
from hf_guard.readers.records import Record, Records
from hf_guard.readers.sheets import FORMULA
from hf_guard.readers.streams import open_records

logger = get_logger(__name__)

Changes = Iterable[tuple[Record, Any]]
"""Every record in order, with its new content: the same object if it is unchanged, or `None` to leave the row out.

A changed one has the same shape, with its keys in the same order.
"""


def check_copy(records: Records, path: Path) -> None:
    """Refuse a copy that cannot be written, before costly work. A conversion is tried out."""
    if format_of(path) in (None, "xlsx"):
        raise ValueError(f"{path} must end in .jsonl, .json, .csv or .tsv, with or without .gz, or .parquet or .txt.")
    if not _keeps_format(records, path):
        _convert(records, filter(_has_a_place, records), path, Path(os.devnull))


def write_copy(records: Records, path: Path, changes: Changes) -> int:
    """The number of rows written. The copy is saved whole or not at all, as `check_writable` allowed it."""
    rows = 0

    def counted() -> Iterator[tuple[Record, Any]]:
        nonlocal rows
        for record, new in changes:
            rows += record.is_row and new is not None
            yield record, new

    with atomic_path(path) as partial:
        if not _keeps_format(records, path):
            _convert(records, _changed_rows(counted()), path, partial)
        elif records.schema is not None:
            from hf_guard.readers.arrow import write_parquet

            write_parquet(partial, records.schema, _copied_pieces(records, counted()))
        else:
            with open_text(partial, "wt", _encoding_of(Path(records.source)), named=path) as file:
                file.writelines(_copied_pieces(records, counted()))
    return rows


def as_dataset(data: Any, changes: Changes) -> Any:
    """A `datasets.Dataset` of the changed rows. It has the features of `data`, and is on disk if that is."""
    import datasets
    import pyarrow

    from hf_guard.readers.arrow import ROWS_PER_PIECE, inferred_table

    records = open_records(data) if isinstance(data, datasets.Dataset | os.PathLike | Records) else None
    if records is None or records.schema is None:
        return datasets.Dataset(inferred_table([record.columns for record in _changed_rows(changes)]))
    # With no fingerprint given, datasets would pickle the function, and the secrets with it, to work one out.
    tables, fingerprint = _copied_pieces(records, changes), uuid.uuid4().hex
    if not isinstance(data, datasets.Dataset):
        return datasets.Dataset(pyarrow.concat_tables(tables), fingerprint=fingerprint)
    options = {"batch_size": ROWS_PER_PIECE, "new_fingerprint": fingerprint, "features": data.features}
    copy = data.with_format("arrow").map(lambda _: next(tables), batched=True, desc="Writing", **options)
    next(tables, None)  # `changes` runs to its end
    return copy.with_format(None)


def _keeps_format(records: Records, path: Path) -> bool:
    if (wanted := format_of(path)) == "parquet":
        return records.schema is not None
    is_one_file = records.format is not None and Path(records.source).is_file()
    return (is_one_file and format_of(Path(records.source)) == wanted) or wanted == records.format == "jsonl"


def _encoding_of(source: Path) -> str:
    """With a byte-order mark if the source has one."""
    has_mark = source.is_file() and next(lines_of(source, "utf-8"), "").startswith("\ufeff")
    return "utf-8-sig" if has_mark else "utf-8"


def _copied_pieces(records: Records, changes: Changes) -> Iterator[Any]:
    """What to store for each piece of the source, which is read again beside `changes`."""
    changes, was_edited = iter(changes), ValueError(f"{records.source} changed while it was read. Run this again.")
    for piece in records.pieces():
        pairs = list(islice(changes, len(piece.records)))
        if [record.number for record, _ in pairs] != [record.number for record in piece.records]:
            raise was_edited
        if piece.rewrite is None or all(new is record.content for record, new in pairs):
            yield piece.stored
        elif records.has_header and any(new and row.is_row and list(new) != list(row.content) for row, new in pairs):
            raise ValueError(f"A column's name in {records.source} is private. If its first row is data, add a header.")
        else:
            yield piece.rewrite(*(new for _, new in pairs))
    if next(changes, None):
        raise was_edited


def _has_a_place(record: Record) -> bool:
    """In another format. Units and totals have the columns of a row, and a title or a wrapper has not."""
    return record.is_row or (record.number > 0 and isinstance(record.content, Mapping))


def _changed_rows(changes: Changes) -> Iterator[Record]:
    is_whole = True
    for record, new in changes:
        is_whole = is_whole and _has_a_place(record)
        if new is not None and _has_a_place(record):
            yield record._replace(content=new)
    if not is_whole:
        logger.warning("Only the rows were converted. A copy in the same format keeps a title, licence or wrapper too.")


def _convert(records: Records, rows: Iterator[Record], path: Path, destination: Path) -> None:
    if cut := [field.name for field in records.schema or () if "time64[ns]" in str(field.type)]:  # by Python
        raise ValueError(f"The column {cut[0]!r} has times in nanoseconds, which would be cut. Write .parquet.")
    wanted = format_of(path)
    write_rows((row.columns if wanted == "parquet" else _fit(row, wanted, records) for row in rows), path, destination)


def _fit(row: Record, wanted: str | None, records: Records) -> Mapping[str, Any]:
    """The row's columns, if a text file of this format can hold them unchanged."""
    is_delimited = wanted in ("csv", "tsv")
    for name, cell in row.columns.items():
        texts = [text for text in (name, cell) if isinstance(text, str) and not text.startswith("'")]
        is_a_line = isinstance(cell, str) and not (records.format and ("\n" in cell or "\r" in cell))  # or a document
        if is_delimited and records.format != "csv" and any(map(FORMULA.match, texts)):
            fault = "starts with =, +, - or @, so a spreadsheet would run it as a formula"
        elif wanted == "txt" and not (is_a_line and len(row.columns) == 1):
            fault = "is not the row's only text, on one line, as in a .txt file"
        elif not (is_delimited and isinstance(cell, Decimal)) and (kind := _type_that_json_lacks(cell)):
            fault = f"has a value of the type {kind}, which this format would change"
        else:
            continue
        column = f"The column {name!r}" if name.isidentifier() else "A cell"  # a key may be private
        raise ValueError(f"{column} of row {row.number} {fault}. Keep the source's format, or write .parquet.")
    return row.columns


def _type_that_json_lacks(cell: Any) -> str | None:
    if isinstance(cell, dict | list | tuple):
        return next(filter(None, map(_type_that_json_lacks, cell.values() if isinstance(cell, dict) else cell)), None)
    return None if isinstance(cell, str | int | float | date | time | None) else type(cell).__name__


def write_rows(rows: Iterable[Mapping[str, Any]], path: Path, destination: Path) -> None:
    """Write to `destination` in the format that `path` names. A value that the format has no type for becomes text."""
    if (wanted := format_of(path)) == "parquet":
        from hf_guard.readers.arrow import inferred_table, write_parquet

        return write_parquet(destination, (table := inferred_table(list(rows))).schema, [table])
    separator = {"csv": ",", "tsv": "\t"}.get(wanted or "")  # without a byte-order mark, Excel misreads UTF-8
    try:
        with open_text(destination, "wt", "utf-8-sig" if separator else "utf-8", named=path) as file:
            if separator:
                cells = [{name: _as_cell(cell) for name, cell in row.items()} for row in rows]
                writer = csv.DictWriter(file, dict.fromkeys(chain.from_iterable(cells)), delimiter=separator)
                writer.writeheader()
                writer.writerows(cells)
            elif wanted == "json":
                file.write("[")
                file.writelines(f"{',' if at else ''}\n{_as_json(row)}" for at, row in enumerate(rows))
                file.write("\n]\n")
            else:
                file.writelines(f"{''.join(row.values()) if wanted == 'txt' else _as_json(row)}\n" for row in rows)
    except UnicodeEncodeError:
        raise ValueError(f"A row has half of an emoji, which {path} cannot hold. Remove it, or use .jsonl.") from None


def _as_cell(cell: Any) -> Any:
    return _as_json(cell) if isinstance(cell, list | dict) else cell


def _as_json(value: Any) -> str:
    """Half of an emoji, which UTF-8 cannot hold, is escaped."""
    return json.dumps(value, ensure_ascii=False, default=_as_text).encode(errors="backslashreplace").decode()


def _as_text(value: Any) -> str:
    return value.isoformat() if isinstance(value, date | time) else str(value)

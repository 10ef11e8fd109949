"""A copy of a table that differs from it only in the cells that were changed.

In its own format, a source is copied piece by piece. Another format gets its rows, unless a value would change.
"""

import csv
import datetime
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import IO, Any

from hf_guard.files import atomic_path
from hf_guard.logs import get_logger
from hf_guard.readers.archives import open_text
from hf_guard.readers.delimited import FORMULA
from hf_guard.readers.formats import FORMATS, format_of
from hf_guard.readers.records import Record, Records
from hf_guard.readers.streams import open_records

logger = get_logger(__name__)

Changes = Iterable[tuple[Record, Any]]
"""Every record in order, with its new content: the same object if it is unchanged, or `None` to leave the row out.

A changed one has the same shape, with its keys in the same order.
"""
WRITABLE = tuple(ending for ending in FORMATS if ending != ".xlsx")


def check_copy(records: Records, path: Path) -> None:
    """Refuse a copy that cannot be written, before costly work. A conversion is tried out."""
    if not path.name.lower().endswith(WRITABLE):
        raise ValueError(f"{path} must end in {', '.join(WRITABLE)}.")
    if not _keeps_format(records, path):
        _convert(records, (record for record in records if _has_a_place(record)), path, Path(os.devnull))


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
        return datasets.Dataset(inferred_table([dict(record.columns) for record in _changed_rows(changes)]))
    tables = _copied_pieces(records, changes)
    # With no fingerprint given, datasets would pickle the function, and the secrets with it, to work one out.
    fingerprint = uuid.uuid4().hex
    if not isinstance(data, datasets.Dataset):
        return datasets.Dataset(pyarrow.concat_tables(tables), fingerprint=fingerprint)
    options = {"batch_size": ROWS_PER_PIECE, "new_fingerprint": fingerprint, "features": data.features}
    copy = data.with_format("arrow").map(lambda _: next(tables), batched=True, desc="Writing", **options)
    next(tables, None)  # `changes` runs to its end
    return copy.with_format(None)


def _keeps_format(records: Records, path: Path) -> bool:
    wanted, source = format_of(path), Path(records.source)
    if wanted == "parquet":
        return records.schema is not None
    is_like_source = bool(records.formats) and source.is_file() and format_of(source) == wanted
    return is_like_source or (wanted == "jsonl" and set(records.formats) == {"jsonl"})


def _encoding_of(source: Path) -> str:
    """With a byte-order mark if the source has one."""
    if not source.is_file():
        return "utf-8"
    with open_text(source, "rt", "utf-8") as file:
        return "utf-8-sig" if file.read(1) == "\ufeff" else "utf-8"


def _copied_pieces(records: Records, changes: Changes) -> Iterator[Any]:
    """What to store for each piece of the source, which is read again beside `changes`."""
    changes, was_edited = iter(changes), ValueError(f"{records.source} changed while it was read. Run this again.")
    for piece in records.pieces():
        pairs = list(islice(changes, len(piece.records)))
        if [record.number for record, _ in pairs] != [record.number for record in piece.records]:
            raise was_edited
        if piece.rewrite is None or all(new is record.content for record, new in pairs):
            yield piece.stored
            continue
        if records.has_header and any(new and row.is_row and list(new) != list(row.content) for row, new in pairs):
            raise ValueError(f"A column's name in {records.source} is private. If its first row is data, add a header.")
        yield piece.rewrite(*(new for _, new in pairs))
    if next(changes, None):
        raise was_edited


def _has_a_place(record: Record) -> bool:
    """In another format. Units and totals have the columns of a row, and a title or a wrapper has not."""
    return record.is_row or (record.number > 0 and isinstance(record.content, Mapping))


def _changed_rows(changes: Changes) -> Iterator[Record]:
    placeless = 0
    for record, new in changes:
        if not _has_a_place(record):
            placeless += 1
        elif new is not None:
            yield record._replace(content=new)
    if placeless:
        logger.warning("Only the rows were converted. A copy in the same format keeps a title, licence or wrapper too.")


def _convert(records: Records, rows: Iterator[Record], path: Path, destination: Path) -> None:
    """Write `rows` to `destination`, in the format that `path` names."""
    from hf_guard.readers.arrow import check_exact, inferred_table, write_parquet

    for field in records.schema or ():
        check_exact(field)
    wanted = format_of(path)
    if wanted == "parquet":
        table = inferred_table([dict(row.columns) for row in rows])
        write_parquet(destination, table.schema, [table])
        return
    is_delimited = wanted in ("csv", "tsv")  # without a byte-order mark, Excel misreads UTF-8
    with open_text(destination, "wt", "utf-8-sig" if is_delimited else "utf-8", named=path) as file:
        try:
            if is_delimited:
                _write_delimited(file, list(rows), "\t" if wanted == "tsv" else ",", records)
            elif wanted == "txt":
                file.writelines(_as_line(row, records) for row in rows)
            elif wanted == "jsonl":
                file.writelines(f"{_as_json(row)}\n" for row in rows)
            else:
                file.write("[")
                file.writelines(f"{',' if at else ''}\n{_as_json(row)}" for at, row in enumerate(rows))
                file.write("\n]\n")
        except UnicodeEncodeError:
            raise ValueError(f"{records.source} has half of an emoji. Remove it, or keep the format.") from None


def _refusal(row: Record, name: str, what: str) -> ValueError:
    column = f"The column {name!r}" if name.isidentifier() else "A cell"  # a key may be private
    return ValueError(f"{column} of row {row.number} {what}. Write the copy in its source's format, or as .parquet.")


def _json_of(row: Record, name: str, cell: Any) -> str:
    def as_text(value: Any) -> str:
        if isinstance(value, datetime.date | datetime.time):
            return value.isoformat()
        raise _refusal(row, name, f"has a value of the type {type(value).__name__}, which this format would change")

    return json.dumps(cell, ensure_ascii=False, default=as_text)


def _as_json(row: Record) -> str:
    cells = (f"{_json_of(row, name, name)}: {_json_of(row, name, cell)}" for name, cell in row.columns.items())
    return "{" + ", ".join(cells) + "}"


def _as_line(row: Record, records: Records) -> str:
    cells = list(row.columns.values())
    if len(cells) != 1 or not isinstance(cells[0], str):
        raise ValueError("These rows have more than one text each, so they do not fit in a .txt file. Use .jsonl.")
    if records.formats and ("\n" in cells[0] or "\r" in cells[0]):  # a lone document stays one
        raise ValueError(f"Row {row.number} has several lines, which a .txt file would make into rows. Use .jsonl.")
    return f"{cells[0]}\n"


def _write_delimited(file: IO[str], rows: list[Record], separator: str, records: Records) -> None:
    were_cells = bool(records.formats) and set(records.formats) <= {"csv", "tsv"}

    def as_cell(row: Record, name: str, cell: Any) -> Any:
        if isinstance(cell, str) and not were_cells and not cell.startswith("'") and FORMULA.match(cell):
            raise _refusal(row, name, "starts with =, +, - or @, so a spreadsheet would run it as a formula")
        is_plain = cell is None or isinstance(cell, str | int | float | Decimal | datetime.date | datetime.time)
        return cell if is_plain else _json_of(row, name, cell)

    names = {name: as_cell(row, name, name) for row in rows for name in row.columns}
    writer = csv.writer(file, delimiter=separator)
    writer.writerow(names)
    writer.writerows([as_cell(row, name, row.columns.get(name)) for name in names] for row in rows)

"""Parquet files and `datasets` objects, whose rows are Arrow tables."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate, count, groupby, tee
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from hf_guard.readers.header import check_names
from hf_guard.readers.records import Piece, Record, Records

ROWS_PER_PIECE = 64
_BYTES_PER_ROW_GROUP = 2**25
_UNFIT = (pyarrow.ArrowException, ArithmeticError, KeyError, TypeError, ValueError)
_DO_NOT_FIT = "The stand-ins do not fit the type of the column {!r}. Store it as plain text."


@contextmanager
def _refusing(message: str, errors: tuple[type[Exception], ...] = _UNFIT) -> Iterator[None]:
    """Replaces pyarrow's errors, which quote a cell."""
    try:
        yield
    except errors:
        raise ValueError(message) from None


def open_parquet(path: Path) -> Records:
    damaged = f"{path} is damaged, cut short or not a Parquet file. Export it again.", (pyarrow.ArrowException, OSError)
    with _refusing(*damaged), pyarrow.parquet.ParquetFile(path) as file:
        total, schema = file.metadata.num_rows, file.schema_arrow

    def tables() -> Iterator[pyarrow.Table]:
        # With no buffer size, a row group is read whole, and a file may be one.
        with _refusing(*damaged), pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(ROWS_PER_PIECE, use_threads=False):
                yield pyarrow.Table.from_batches([batch], schema)

    return _records(str(path), total, schema, tables, first=1)


def open_dataset(dataset: Any, source: str, first: int) -> Records:
    """A `datasets.Dataset`, with its rows numbered from `first`. Pictures and sounds are not decoded."""
    tables = partial(dataset.with_format("arrow").iter, ROWS_PER_PIECE)
    return _records(source, len(dataset), dataset.features.arrow_schema, tables, first)


def _records(source: str, total: int, schema: Any, tables: Callable[[], Iterable[Any]], first: int) -> Records:
    check_names(schema.names, source)

    def pieces() -> Iterator[Piece]:
        numbers = count(first)
        for table in tables():
            columns = {name: _cells(table[name], name, source) for name in table.column_names}
            rows = [{name: cells[at] for name, cells in columns.items()} for at in range(len(table))]
            yield Piece(table, [Record(next(numbers), row) for row in rows], partial(_copy, table, rows))

    return Records(source, total, pieces, "parquet", has_header=True, schema=schema)


def _cells(column: Any, name: str, source: str) -> list[Any]:
    with _refusing(f"Python cannot hold a value of the column {name!r} of {source}. Store it as text."):
        return _through_json(column.to_pylist(maps_as_pydicts="strict"), pyarrow.list_(column.type), json.loads)


def _through_json(cell: Any, kind: Any, convert: Callable[[Any], Any]) -> Any:
    """`cell` with `convert` applied wherever its type is JSON, which `datasets` uses for messages of varied shapes."""
    if cell is None or "arrow.json" not in str(kind):
        return cell
    if pyarrow.types.is_struct(kind):
        return {field.name: _through_json(cell[field.name], field.type, convert) for field in kind}
    if hasattr(kind, "value_type"):
        return [_through_json(item, kind.value_type, convert) for item in cell]
    return convert(cell) if isinstance(kind, pyarrow.JsonType) else cell


def _copy(table: Any, old_rows: Sequence[dict[str, Any]], *new_rows: dict[str, Any] | None) -> Any:
    """`table` with the new rows. A cell that is unchanged does not pass through Python, which could round it."""
    kept = [(at, row) for at, row in enumerate(new_rows) if row is not None]
    columns = []
    for field, column in zip(table.schema, table.columns, strict=True):
        cells = ((at, old_rows[at][field.name], row[field.name]) for at, row in kept)
        changed = {at: new for at, old, new in cells if new is not old and repr(new) != repr(old)}  # NaN is not NaN
        # Python would cut the times beside the new value, and a list of ordered categories would keep the old one.
        if changed and re.search(r"time64\[ns\]|ordered=1", str(field.type)):
            raise ValueError(_DO_NOT_FIT.format(field.name))
        with _refusing(_DO_NOT_FIT.format(field.name)):
            both = pyarrow.chunked_array([*column.chunks, _array(list(changed.values()), field.type)])
            places = dict(zip(changed, count(len(column))))
            columns.append(both.take(pyarrow.array([places.get(at, at) for at, _ in kept], pyarrow.int64())))
    return pyarrow.Table.from_arrays(columns, schema=table.schema)


def _array(cells: list[Any], kind: Any) -> Any:
    if not cells:
        return pyarrow.nulls(0, kind)
    if "arrow.json" in str(kind):  # which pyarrow does not build inside a list
        return pyarrow.array(_through_json(cells, pyarrow.list_(kind), json.dumps)).cast(kind)
    return pyarrow.array(cells, kind).cast(kind)  # a dictionary may have outgrown its indices


def inferred_table(rows: Sequence[Mapping[str, Any]]) -> Any:
    """A table of rows that have no schema. A key that a row lacks is null there."""
    columns = {}
    for at, name in enumerate(dict.fromkeys(name for row in rows for name in row)):
        cells = [row.get(name) for row in rows]
        with _refusing(_cannot_hold(name, at, "values of different types, or too large a number")):
            columns[str(name)] = pyarrow.array(cells)
            if not _is_same(cells, columns[str(name)].to_pylist()):
                raise ValueError
    return pyarrow.table(columns)


def _is_same(given: Any, stored: Any) -> bool:
    if isinstance(given, dict):
        return all(_is_same(inner, stored[key]) for key, inner in given.items())
    if isinstance(given, list | tuple):
        return all(map(_is_same, given, stored))
    return given != given or (given == stored and isinstance(given, bool) == isinstance(stored, bool))


def _cannot_hold(name: str, at: int, what: str) -> str:
    """A key may be private, so only a plain name is quoted."""
    column = repr(name) if str(name).isidentifier() else f"number {at + 1}"
    return f"The column {column} has {what}, which Arrow cannot hold. Mend it, or write .jsonl."


def write_parquet(path: Path, schema: Any, tables: Iterable[Any]) -> None:
    for at, field in enumerate(schema):
        if "struct<>" in str(field.type):
            raise ValueError(_cannot_hold(field.name, at, "an empty object"))
    tables, measured = tee(tables)
    totals = accumulate(table.nbytes for table in measured)
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for _, group in groupby(tables, key=lambda _: next(totals) // _BYTES_PER_ROW_GROUP):
            writer.write_table(_row_group(list(group)))


def _row_group(tables: list[Any]) -> Any:
    """The tables as one. Categories with no order are gathered anew, or one that was swapped would still be listed."""
    group = pyarrow.concat_tables(tables)
    for at, field in enumerate(group.schema):
        if "ordered=0" in str(field.type):
            with _refusing(_DO_NOT_FIT.format(field.name)):
                group = group.set_column(at, field, _array(group[at].to_pylist(), field.type))
    return group

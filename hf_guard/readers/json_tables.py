"""JSON as programs export it: a value on each line, or one value that holds the whole table."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hf_guard.readers.archives import format_of, lines_of
from hf_guard.readers.chat import messages_in
from hf_guard.readers.header import check_names, is_named, plain
from hf_guard.readers.json_text import LEFT_OUT, rewritten, values_in
from hf_guard.readers.records import Piece, Record, Records

_USUAL_LISTS = ("data", "rows", "records", "items", "results", "examples", "instances", "texts")
_WRITE_ROWS = 'Write one row on each line, as {"text": "..."}, or one list of such rows.'


class _Layout(NamedTuple):
    """How one value holds a table."""

    items: list[Any]
    """Its rows, texts or chats."""
    rebuild: Callable[[list[Any]], Any] = list
    """Gives the value with other items in their places. Any of them may be `LEFT_OUT`."""
    has_header: bool = False
    first: int = 1
    """The number of the first item. It is 0 for the object around the rows."""


def open_json(path: Path, columns: Sequence[str]) -> Records:
    """A file of several values is streamed, whatever its name. `columns` help to tell how one value holds rows."""

    def lines() -> Iterator[Piece]:
        for line, text, value in values_in(path):
            yield Piece(text, [] if value is None else [_record(line, value, path)], partial(rewritten, text, value))

    stretches, whole = [], None
    for _, text, value in values_in(path):
        if value is not None and whole is not None:
            total = None if path.suffix.lower() == ".gz" else sum(1 for _ in lines_of(path))
            return Records(str(path), total, lines, "jsonl")
        stretches.append((text, value))
        whole = whole if value is None else value
    layout = _layout(whole, path, columns)
    records = [_record(at, item, path) for at, item in enumerate(layout.items, layout.first) if item is not None]

    def rewrite(text: str, *contents: Any) -> str:
        new = (LEFT_OUT if content is None else content for content in contents)
        return rewritten(text, whole, layout.rebuild([None if item is None else next(new) for item in layout.items]))

    pieces = [Piece(text) if one is None else Piece(text, records, partial(rewrite, text)) for text, one in stretches]
    kind = "jsonl" if format_of(path) == "jsonl" and layout.items == [whole] else "json"  # a shard of one row, or none
    return Records(str(path), len(records), lambda: pieces, kind, layout.has_header)


def _record(number: int, item: Any, path: Path) -> Record:
    if not (isinstance(item, dict | str) or item == [] or messages_in(item)):
        raise ValueError(f"Row {number} of {path} has no names for its cells, and is no text. {_WRITE_ROWS}")
    return Record(number, item, number > 0)


def _one_row(whole: Any) -> _Layout:
    return _Layout([whole], lambda items: items[0])


def _layout(whole: Any, path: Path, columns: Sequence[str]) -> _Layout:
    if isinstance(whole, list) and whole and isinstance(whole[0], list) and is_named(whole[0], columns):  # header first
        table = _under_names(whole[0], whole[1:], path)
        return table._replace(rebuild=lambda items: [whole[0], *table.rebuild(items)])
    if not isinstance(whole, dict):
        is_one = not isinstance(whole, list) or (messages_in(whole) and not is_named(whole[0], columns))
        return _one_row(whole) if is_one else _Layout(whole)
    if isinstance(whole.get("columns"), list) and isinstance(whole.get("data"), list):  # pandas' "split"
        return _wrapped(whole, "data", _under_names(whole["columns"], whole["data"], path))
    if whole and all(isinstance(value, dict) for value in whole.values()):
        return _layout_of_grid(whole, path, columns)
    if _counts_from_zero(whole):  # a Series
        return _keyed(whole)

    wanted = [value for name, value in whole.items() if is_named([name], columns)]
    is_a_row = any(not isinstance(value, list) or messages_in(value) for value in wanted)
    lists = [name for name in whole if _holds_rows(whole, name, columns)]
    are_lists = all(isinstance(value, list) for value in whole.values())
    if is_a_row and format_of(path) == "jsonl":
        return _one_row(whole)
    if any(map(_is_a_column, wanted or (whole.values() if are_lists and not lists else ()))):
        if not are_lists or len(set(map(len, whole.values()))) > 1:
            raise ValueError(f"{path} has values of several lengths, so could be one row or many. {_WRITE_ROWS}")
        rows = [dict(zip(whole, cells, strict=True)) for cells in zip(*whole.values(), strict=True)]
        return _Layout(rows, lambda items: {name: [_cell(row, name) for row in items] for name in whole}, True)
    if len(lists) + is_a_row > 1:  # keys may be private, so none is quoted
        raise ValueError(f"{path} holds several lists of rows, or one inside a row. Save each list as its own file.")
    return _wrapped(whole, lists[0], _layout(whole[lists[0]], path, columns)) if lists else _one_row(whole)


def _wrapped(whole: dict[str, Any], key: str, inner: _Layout) -> _Layout:
    """In the wrapper, `None` holds the place of the rows."""

    def rebuild(items: list[Any]) -> dict[str, Any]:
        wrapper, *rows = items
        new = wrapper | {list(wrapper)[list(whole).index(key)]: inner.rebuild(rows)}
        if isinstance(index := new.get("index"), list) and len(index) == len(rows):  # pandas keeps it apart
            new["index"] = [LEFT_OUT if row is LEFT_OUT else name for name, row in zip(index, rows, strict=True)]
        return new

    return _Layout([whole | {key: None}, *inner.items], rebuild, inner.has_header, first=0)


def _layout_of_grid(whole: dict[str, dict[str, Any]], path: Path, columns: Sequence[str]) -> _Layout:
    """An object of objects is columns of rows, as pandas writes by default, or rows of columns."""
    inner_keys = dict.fromkeys(key for inner in whole.values() for key in inner)
    filled = sum(map(len, whole.values())) / (len(whole) * len(inner_keys) or 1)
    is_numbered = any(map(_is_an_index, whole.values()))
    columns_outside = (filled >= 0.5 and is_numbered) or (filled == 1 and is_named(whole, columns))
    columns_inside = is_named(inner_keys, columns) or _is_an_index(whole)
    if columns_outside and columns_inside:
        raise ValueError(f"{path} is an object of objects, and either level could be its columns. {_WRITE_ROWS}")
    if not columns_outside:
        return _keyed(whole) if columns_inside and not is_named(whole, columns) else _one_row(whole)
    rows = _keyed({key: {name: cells.get(key) for name, cells in whole.items()} for key in inner_keys})

    def rebuild(items: list[Any]) -> dict[str, Any]:
        new = dict(zip(inner_keys, rows.rebuild(items).items(), strict=True))
        return {name: {new[key][0]: _cell(new[key][1], name) for key in cells} for name, cells in whole.items()}

    return _Layout(rows.items, rebuild, has_header=True)


def _keyed(rows: dict[str, Any]) -> _Layout:
    """Keys that name the rows, such as customers' addresses, become the first column, since a scan must see them."""
    if _counts_from_zero(rows):
        return _Layout(list(rows.values()), lambda items: dict(zip(rows, items, strict=True)))

    def entry(key: str, item: Any) -> tuple[str, Any]:
        return (key, item) if item is LEFT_OUT else (next(iter(item.values())), dict(list(item.items())[1:]))

    column = "index"
    while any(column in row for row in rows.values()):
        column += "_"
    return _Layout([{column: key} | row for key, row in rows.items()], lambda items: dict(map(entry, rows, items)))


def _cell(row: Any, name: str) -> Any:
    return LEFT_OUT if row is LEFT_OUT else row[name]


def _under_names(names: list[Any], rows: list[Any], path: Path) -> _Layout:
    check_names(names := list(map(str, names)), path)
    for number, cells in enumerate(rows, 1):
        if not isinstance(cells, list) or len(cells) != len(names):
            raise ValueError(f"Row {number} of {path} does not have one cell for each column. {_WRITE_ROWS}")
    named = [dict(zip(names, cells, strict=True)) for cells in rows]
    return _Layout(named, lambda items: [row if row is LEFT_OUT else [*row.values()] for row in items], has_header=True)


def _is_a_column(value: Any) -> bool:
    """A list of texts or of chats."""
    is_filled = isinstance(value, list) and any(value)
    return is_filled and all(cell is None or isinstance(cell, str) or messages_in(cell) for cell in value)


def _holds_rows(whole: dict[str, Any], name: str, columns: Sequence[str]) -> bool:
    """Whether this key's value is a list of rows, unlike a row's own tags, tools or messages."""
    if not isinstance(value := whole[name], list) or not value or (messages_in(value) and is_named([name], columns)):
        return False
    if isinstance(value[0], dict | list) and (is_named(value[0], columns) or messages_in(value[0])):
        return True
    return (len(whole) == 1 or plain(name) in _USUAL_LISTS) and isinstance(value[0], dict | list | str)


def _is_an_index(keys: Collection[str]) -> bool:
    """Row numbers, in any order and with any gaps. Longer numbers may be customers' own."""
    return bool(keys) and all(key.isdecimal() and len(key) <= 7 for key in keys)


def _counts_from_zero(keys: Collection[str]) -> bool:
    return bool(keys) and set(keys) == set(map(str, range(len(keys))))

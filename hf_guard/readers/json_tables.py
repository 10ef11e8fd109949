"""JSON as programs export it: a value on each line, or one value that holds the whole table."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hf_guard.readers.archives import lines_of
from hf_guard.readers.chat import CHAT_COLUMNS, TRAINED_COLUMNS
from hf_guard.readers.formats import format_of
from hf_guard.readers.header import plain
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
    has_wrapper: bool = False
    """Then the first item is the object around the rows."""


def open_json(path: Path, columns: Sequence[str]) -> Records:
    """A file of several values is streamed, whatever its name. `columns` help to tell how one value holds rows."""
    stretches, values = [], []
    for _, text, value in values_in(path):
        stretches.append((text, value))
        values += [] if value is None else [value]
        if len(values) > 1:
            break
    if len(values) != 1:
        total = None if path.suffix.lower() == ".gz" else sum(1 for _ in lines_of(path))
        return Records(str(path), total, partial(_lines, path), ["jsonl"])
    [whole] = values
    layout = _layout(whole, path, columns)
    numbered = enumerate(layout.items, 0 if layout.has_wrapper else 1)
    records = [_record(number, item, path) for number, item in numbered if item is not None]

    def rewrite(text: str, *contents: Any) -> str:
        new = (LEFT_OUT if content is None else content for content in contents)
        whole_again = layout.rebuild([None if item is None else next(new) for item in layout.items])
        return "" if whole_again is LEFT_OUT else rewritten(text, whole, whole_again)

    pieces = [
        Piece(text) if value is None else Piece(text, records, partial(rewrite, text)) for text, value in stretches
    ]
    return Records(str(path), len(records), lambda: pieces, ["json"], layout.has_header)


def _lines(path: Path) -> Iterator[Piece]:
    def rewrite(text: str, old: Any, new: Any) -> str:
        return "" if new is None else rewritten(text, old, new)

    for line, text, value in values_in(path):
        yield Piece(text, [] if value is None else [_record(line, value, path)], partial(rewrite, text, value))


def _record(number: int, item: Any, path: Path) -> Record:
    if isinstance(item, dict | str) or item == [] or _is_chat(item):
        return Record(number, item, is_row=number > 0)
    kind = "a list with no names for its cells" if isinstance(item, list) else "neither an object, a text nor a chat"
    raise ValueError(f"Row {number} of {path} is {kind}. {_WRITE_ROWS}")


def _layout(whole: Any, path: Path, named: Sequence[str]) -> _Layout:
    columns = [*named, *TRAINED_COLUMNS]
    if isinstance(whole, dict):
        return _layout_of_object(whole, path, columns)
    if not isinstance(whole, list) or (_is_chat(whole) and not _names_one(whole[0], columns)):
        return _one_row(whole)
    if whole and all(isinstance(item, list) for item in whole) and _names_one(whole[0], columns):  # header first
        rows = _under_names(whole[0], whole[1:], path)
        return rows._replace(rebuild=lambda items: [whole[0], *rows.rebuild(items)])
    return _Layout(whole)


def _one_row(whole: Any) -> _Layout:
    return _Layout([whole], lambda items: items[0])


def _layout_of_object(whole: dict[str, Any], path: Path, columns: Sequence[str]) -> _Layout:
    values = list(whole.values())
    if isinstance(whole.get("columns"), list) and isinstance(whole.get("data"), list):  # pandas' "split"
        return _wrapped(whole, "data", _under_names(whole["columns"], whole["data"], path))
    if whole and all(isinstance(value, dict) for value in values):
        return _layout_of_grid(whole, path, columns)
    if _counts_from_zero(whole):  # a Series
        return _keyed(whole)

    wanted = [value for name, value in whole.items() if _names_one([name], columns)]
    is_a_row = any(not isinstance(value, list) or _is_chat(value) for value in wanted)
    if is_a_row and format_of(path) == "jsonl":
        return _one_row(whole)
    if any(map(_is_a_column, wanted)):
        return _in_columns(whole, path)

    lists = [name for name, value in whole.items() if _holds_rows(name, value, len(whole) == 1, columns)]
    if not lists and not wanted and all(isinstance(value, list) for value in values) and any(map(_is_a_column, values)):
        return _in_columns(whole, path)
    if not lists:
        return _one_row(whole)
    if is_a_row:
        raise ValueError(
            f"{path} could be one row, or the list of rows under {_shown(lists)}. For one row, put it in a list. "
            "Otherwise save that list alone."
        )
    if len(lists) > 1:
        raise ValueError(f"{path} has a list of rows under each of {_shown(lists)}. Save each list as its own file.")
    return _wrapped(whole, lists[0], _layout(whole[lists[0]], path, columns))


def _wrapped(whole: dict[str, Any], key: str, inner: _Layout) -> _Layout:
    """In the wrapper, `None` holds the place of the rows."""

    def rebuild(items: list[Any]) -> dict[str, Any]:
        wrapper, *rows = items
        new = wrapper | {list(wrapper)[list(whole).index(key)]: inner.rebuild(rows)}
        if isinstance(index := new.get("index"), list) and len(index) == len(rows):  # pandas keeps it apart
            new["index"] = [LEFT_OUT if row is LEFT_OUT else name for name, row in zip(index, rows, strict=True)]
        return new

    return _Layout([whole | {key: None}, *inner.items], rebuild, inner.has_header, has_wrapper=True)


def _layout_of_grid(whole: dict[str, dict[str, Any]], path: Path, columns: Sequence[str]) -> _Layout:
    """An object of objects is columns of rows, as pandas writes by default, or rows of columns."""
    inner_keys = dict.fromkeys(key for inner in whole.values() for key in inner)
    is_dense = len(whole) * len(inner_keys) <= 2 * sum(map(len, whole.values()))
    is_regular = all(len(inner) == len(inner_keys) for inner in whole.values())
    is_numbered = any(map(_is_an_index, whole.values()))
    columns_outside = (is_dense and is_numbered) or (is_regular and _names_one(whole, columns))
    columns_inside = _names_one(inner_keys, columns) or _is_an_index(whole)
    if columns_outside and columns_inside:
        raise ValueError(f"{path} is an object of objects, and either level could be its columns. {_WRITE_ROWS}")
    if not columns_outside:
        return _keyed(whole) if columns_inside and not _names_one(whole, columns) else _one_row(whole)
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


def _in_columns(whole: dict[str, Any], path: Path) -> _Layout:
    if len({len(value) if isinstance(value, list) else None for value in whole.values()}) > 1:
        raise ValueError(
            f"{path} has a list of texts beside values of another length, so it could be one row or many. {_WRITE_ROWS}"
        )
    rows = [dict(zip(whole, cells, strict=True)) for cells in zip(*whole.values(), strict=True)]
    return _Layout(rows, lambda items: {name: [_cell(row, name) for row in items] for name in whole}, has_header=True)


def _cell(row: Any, name: str) -> Any:
    return LEFT_OUT if row is LEFT_OUT else row[name]


def _under_names(names: list[Any], rows: list[Any], path: Path) -> _Layout:
    if len(set(map(str, names))) < len(names):
        raise ValueError(f"{path} has two columns of the same name. Rename one.")
    for number, cells in enumerate(rows, 1):
        if not isinstance(cells, list) or len(cells) != len(names):
            raise ValueError(f"Row {number} of {path} does not have one cell for each column. {_WRITE_ROWS}")
    named = [dict(zip(map(str, names), cells, strict=True)) for cells in rows]
    return _Layout(named, lambda items: [row if row is LEFT_OUT else [*row.values()] for row in items], has_header=True)


def _is_a_column(value: Any) -> bool:
    """A list of texts or of chats."""
    if not isinstance(value, list) or not any(value):
        return False
    return all(cell is None or isinstance(cell, str) or _is_chat(cell) for cell in value)


def _holds_rows(name: str, value: Any, is_alone: bool, columns: Sequence[str]) -> bool:
    """Unlike a row's own lists, such as its tags, its tools or its messages."""
    if not isinstance(value, list) or not value:
        return False
    if _is_chat(value) and name in (*columns, *CHAT_COLUMNS):
        return False
    if isinstance(value[0], dict | list) and (_names_one(value[0], columns) or _is_chat(value[0])):
        return True
    return (is_alone or plain(name) in _USUAL_LISTS) and isinstance(value[0], dict | list | str)


def _is_chat(value: Any) -> bool:
    def is_message(item: Any) -> bool:
        return isinstance(item, dict) and ("role" in item or {"from", "value"} <= item.keys())

    return isinstance(value, list) and bool(value) and all(map(is_message, value))


def _names_one(names: Any, columns: Sequence[str]) -> bool:
    wanted = set(map(plain, columns))
    return any(isinstance(name, str) and plain(name) in wanted for name in names)


def _is_an_index(keys: Collection[str]) -> bool:
    """Row numbers, in any order and with any gaps. Longer numbers may be customers' own."""
    return bool(keys) and all(key.isdecimal() and len(key) <= 7 for key in keys)


def _counts_from_zero(keys: Collection[str]) -> bool:
    return bool(keys) and set(keys) == set(map(str, range(len(keys))))


def _shown(keys: Sequence[str]) -> str:
    """Keys may be private, so only a few plain words are."""
    if len(keys) <= 4 and all(re.fullmatch(r"[a-z_]{1,20}", key) for key in keys):
        return " and ".join(map(repr, keys))
    return f"{len(keys):,} of its keys"

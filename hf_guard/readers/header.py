"""The header of a sheet or a CSV file, and the other lines that are no rows: a title, units and totals."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from statistics import mode

from hf_guard.readers.chat import TRAINED_COLUMNS
from hf_guard.readers.records import Piece

TITLE_ROWS = 20
_TOTAL = re.compile(r"(?i)(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|\u5408\u8ba1):?")
_is_figure = re.compile(r"\s*[-+(]?[$\u00a3\u20ac]?\d[\d.,\s]*+(?:[eE][-+]?\d+)?[%)\u20ac]?\s*").fullmatch
_UNIT = re.compile(r"\(.{1,20}\)|\[.{1,20}\]|[^\d\s]{1,12}")
_NO_UNIT = re.compile(r"(?i)[-\u2013\u2014]?|units?:?")


def plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def is_named(names: Iterable[object], columns: Iterable[str]) -> bool:
    """Whether one of the names is among `columns`, or is a usual one such as "text"."""
    wanted = {*map(plain, columns), *TRAINED_COLUMNS}
    return any(isinstance(name, str) and plain(name) in wanted for name in names)


def find_header(rows: Sequence[Sequence[str]], columns: Sequence[str]) -> int:
    """The index of the header among a table's first rows.

    It is the first row that has one of `columns` or a usual one, and has only a title above it. Where no name tells,
    it is the first with half as many filled cells as most rows have.
    """
    filled = {at: cells for at, cells in enumerate(rows) if _width(cells)}
    for at, cells in filled.items():
        below = next(filter(_width, rows[at + 1 :]), ())
        # A title is narrower than the header, or a blank line sets it apart, or it is wider than rows with figures.
        as_wide = sum(_width(above) >= _width(cells) for above in takewhile(_width, reversed(rows[:at])))
        heads_figures = any(map(_is_figure, below)) and not any(map(_is_figure, cells))
        is_data = as_wide > 1 or (as_wide == 1 and not (heads_figures and len(rows[at - 1]) > len(below)))
        is_title = _width(cells) == 1 < _width(below) and is_named(below, columns)
        if is_named(cells, columns) and not is_data and not is_title:
            return at
    usual = mode([*map(_width, reversed(filled.values()))] or [0])
    full = (at for at, cells in filled.items() if len(cells) >= usual and 2 * _width(cells) >= usual)
    return next((at for at in full if usual == 1 or _width(rows[at][1:])), 0)


def _width(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


class Header:
    """The names of a sheet's columns. One that has none goes by its number."""

    def __init__(self, cells: Sequence[str], source: object) -> None:
        self.names = [cell.strip() or f"column {at}" for at, cell in enumerate(cells, 1)]
        self._given = set(map(str.strip, cells))
        check_names(self.names, source)

    def row(self, cells: Sequence[str]) -> dict[str, str]:
        """Without the empty cells of columns that have no name."""
        return {key: cell for key, cell in zip(self.names, cells, strict=False) if key in self._given or cell.strip()}


def check_names(names: Sequence[str], source: object) -> None:
    if len(set(names)) < len(names):
        raise ValueError(f"{source} has two columns of the same name. Rename one, or give it a header of one row.")


def mark_units_and_totals(pieces: Iterable[Piece], columns: Sequence[str]) -> Iterator[Piece]:
    """The pieces below a header, where a line of units at the top and totals at the end count as no rows."""
    held, count = list[Piece](), 0  # the last row that is no total, and what has come since
    for piece in pieces:
        for record in piece.records:
            count += 1
            if count == 2 and _gives_units(held[0].records[0].content, record.content, columns):
                held[0] = _as_no_row(held[0])
            if count == 1 or not _is_a_total(record.content):
                yield from held
                held = []
        held.append(piece)
    yield from [*held[:1], *map(_as_no_row, held[1:])]


def _as_no_row(piece: Piece) -> Piece:
    return piece._replace(records=[record._replace(is_row=False) for record in piece.records])


def _is_a_total(row: dict[str, str]) -> bool:
    """The word comes first, and then figures alone."""
    label, *others = filter(str.strip, row.values())
    return bool(_TOTAL.fullmatch(label.strip())) and bool(others) and all(map(_is_figure, others))


def _gives_units(row: dict[str, str], next_row: dict[str, str], columns: Sequence[str]) -> bool:
    """It has no text, and nothing but units that stand over figures."""
    has_text = is_named([name for name, cell in row.items() if cell.strip()], columns)
    units = {name: cell.strip() for name, cell in row.items() if not _NO_UNIT.fullmatch(cell.strip())}
    return not has_text and all(_UNIT.fullmatch(units[name]) and _is_figure(next_row.get(name, "")) for name in units)

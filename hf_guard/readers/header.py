"""The header of a sheet or a CSV file, and the other lines that are no rows: a title, units and totals."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import mode

from hf_guard.readers.chat import TRAINED_COLUMNS
from hf_guard.readers.records import Piece

TITLE_ROWS = 20
_TOTAL = re.compile(r"(?i)(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|\u5408\u8ba1):?")
_FIGURE = re.compile(r"[-+(]?[$\u00a3\u20ac]?\d[\d.,\s]*(?:[eE][-+]?\d+)?[%)\u20ac]?")
_UNIT = re.compile(r"\(.{1,20}\)|\[.{1,20}\]|[^\d\s]{1,12}")
_NO_UNIT = re.compile(r"(?i)[-\u2013\u2014]?|units?:?")


def plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def named_header(rows: Sequence[Sequence[str]], columns: Sequence[str]) -> int | None:
    """The index of the first row that has one of `columns` or a usual one, and is neither a title nor data."""
    wanted, found, widest_above = {*map(plain, columns), *TRAINED_COLUMNS}, None, 0
    for at, cells in enumerate(rows):
        if not (width := _width(cells)):
            widest_above = 0
            continue
        # Lines of a title are narrower than the header, or stand apart from it. Rows of data are as wide as theirs.
        if not wanted.isdisjoint(map(plain, cells)) and widest_above < width and (found is None or width > 1):
            found = at
            if width == 1:  # the title "Messages", if the next row is a header too
                continue
        if found is not None:
            break
        widest_above = max(widest_above, width)
    return found


def first_full_row(rows: Sequence[Sequence[str]]) -> int:
    """The index of the header, where no name tells: the first row with half as many filled cells as most have."""
    usual = mode([_width(cells) for cells in reversed(rows) if _width(cells)] or [0])
    is_full = (
        len(cells) >= usual and 2 * _width(cells) >= usual and (usual == 1 or any(map(str.strip, cells[1:])))
        for cells in rows
    )
    return next((at for at, full in enumerate(is_full) if full and _width(rows[at])), 0)


def _width(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def column_names(header: Sequence[str], source: Path | str) -> list[str]:
    """A column with no name goes by its number."""
    names = [cell.strip() or f"column {at}" for at, cell in enumerate(header, 1)]
    if len(set(names)) < len(names):
        raise ValueError(f"{source} has two columns of the same name. Rename one, or give it a header of one row.")
    return names


def named_cells(names: Sequence[str], header: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    """A row, without the empty cells of columns that have no name."""
    return {name: cell for name, head, cell in zip(names, header, cells, strict=False) if head.strip() or cell.strip()}


def mark_units_and_totals(pieces: Iterable[Piece], columns: Sequence[str]) -> Iterator[Piece]:
    """The pieces below a header, where a line of units at the top and totals at the end count as no rows."""
    held: list[Piece] = []  # the last row that is no total, and what has come since
    count = 0
    for piece in pieces:
        for record in piece.records:
            count += 1
            if count == 2 and _gives_units(held[0].records[0].content, record.content, columns):
                held[0] = _as_no_row(held[0])
            if count == 1 or not _is_a_total(record.content):
                yield from held
                held = []
        held.append(piece)
    yield from held[:1]
    yield from map(_as_no_row, held[1:])


def _as_no_row(piece: Piece) -> Piece:
    return piece._replace(records=[record._replace(is_row=False) for record in piece.records])


def _is_a_total(row: dict[str, str]) -> bool:
    """The word comes first, and then figures alone."""
    label, *others = (cell.strip() for cell in row.values() if cell.strip())
    return bool(_TOTAL.fullmatch(label)) and bool(others) and all(map(_FIGURE.fullmatch, others))


def _gives_units(row: dict[str, str], next_row: dict[str, str], columns: Sequence[str]) -> bool:
    """It has no text, and nothing but units that stand over figures."""
    wanted = {*map(plain, columns), *TRAINED_COLUMNS}
    if any(plain(name) in wanted and cell.strip() for name, cell in row.items()):
        return False
    units = {name: cell.strip() for name, cell in row.items() if not _NO_UNIT.fullmatch(cell.strip())}
    below = (next_row.get(name, "").strip() for name in units)
    return all(map(_UNIT.fullmatch, units.values())) and all(map(_FIGURE.fullmatch, below))

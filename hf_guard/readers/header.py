"""The header of a sheet or a CSV file, which may stand below a title."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

TITLE_ROWS = 20
Rows = list[tuple[int, dict[str, Any]]]
"""Each with its number in the file."""


def plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def find_header(rows: Iterable[Sequence[str]], columns: Sequence[str]) -> tuple[int, list[str]] | None:
    """The number and the names of the first row that has one of `columns`, and is neither a title nor data."""
    found, widest_above = None, 0
    for number, cells in enumerate(rows, 1):
        if not (width := sum(bool(cell.strip()) for cell in cells)):
            widest_above = 0
            continue
        # Lines of a title are narrower than the header, or stand apart from it. Rows of data are as wide as theirs.
        is_header = bool(set(map(plain, columns)) & set(map(plain, cells))) and widest_above < max(2, width)
        if is_header and (found is None or width > 1):
            found = number, [cell.strip() for cell in cells]
            if width == 1:  # the title "Messages", if the next row is a header too
                continue
        if found:
            break
        widest_above = max(widest_above, width)
    return found


def no_column(path: Path, columns: Sequence[str]) -> ValueError:
    return ValueError(f"{path} has no column {columns[0]!r}. Add a header, or name the column with --column.")


def named_rows(header: Sequence[str], rows: Iterable[tuple[int, Sequence[str]]], source: Path | str, fix: str) -> Rows:
    """A column with no name is kept, under its number, where it holds anything."""
    if len(set(filter(None, header))) < len(list(filter(None, header))):
        raise ValueError(f"{source} has two columns of the same name. Rename one.")
    named = []
    for number, cells in rows:
        # With one column, a separator at the end of a row is as likely to be the end of its text.
        if any(map(str.strip, cells[len(header) :])) or (len(header) == 1 < len(cells) and cells[0].strip()):
            raise ValueError(f"Row {number} of {source} has more cells than the header. {fix}")
        pairs = enumerate(zip(header, cells, strict=False), 1)
        named.append((number, {name or f"column {at}": cell for at, (name, cell) in pairs if name or cell.strip()}))
    return named

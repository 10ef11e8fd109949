"""An Excel workbook's rows, with each cell as text, as a CSV export would give them."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hf_guard.files import MAX_FILE_BYTES, check_size
from hf_guard.logs import get_logger
from hf_guard.readers.archives import check_archive, too_large
from hf_guard.readers.header import (
    TITLE_ROWS,
    column_names,
    first_full_row,
    mark_units_and_totals,
    named_cells,
    named_header,
    plain,
)
from hf_guard.readers.records import Piece, Record, Records

logger = get_logger(__name__)


def open_workbook(path: Path, columns: Sequence[str]) -> list[Records]:
    """Every sheet whose header has one of `columns`. If none has, every sheet."""
    check_size(path)
    check_archive(path, "an Excel workbook", most_markup=MAX_FILE_BYTES)
    try:
        sheets = _cells(path, formulas=False)
        _warn_of_bare_formulas(path, sheets)
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, OSError):
        raise ValueError(f"{path} is damaged or not an Excel workbook. Save it again as .xlsx.") from None
    headers = {}
    for title, rows in sheets.items():
        if any(map(any, rows)):
            at = named_header(rows[:TITLE_ROWS], columns)
            headers[title] = first_full_row(rows[:TITLE_ROWS]) if at is None else at
    wanted = set(map(plain, columns))
    skipped = [title for title, at in headers.items() if wanted.isdisjoint(map(plain, sheets[title][at]))]
    if 0 < len(skipped) < len(headers):
        logger.warning("Skipping the sheets %s of %s, which have no column %r.", skipped, path, columns[0])
        headers = {title: at for title, at in headers.items() if title not in skipped}
    return [
        _sheet(f"{path} (sheet {title!r})" if len(sheets) > 1 else str(path), sheets[title], at, columns)
        for title, at in headers.items()
    ]


def _sheet(source: str, rows: list[list[str]], header_at: int, columns: Sequence[str]) -> Records:
    header = rows[header_at] + [""] * (max(map(len, rows)) - len(rows[header_at]))
    names = column_names(header, source)
    filled = [(number, cells) for number, cells in enumerate(rows, 1) if "".join(cells).strip()]
    title = [Record(number, " ".join(cells).strip(), is_row=False) for number, cells in filled if number <= header_at]
    below = [Record(number, named_cells(names, header, cells)) for number, cells in filled if number > header_at + 1]
    pieces = [Piece(None, title), *mark_units_and_totals((Piece(None, [record]) for record in below), columns)]
    return Records(source, len(title) + len(below), lambda: pieces, ["xlsx"], has_header=True)


def _warn_of_bare_formulas(path: Path, sheets: dict[str, list[list[str]]]) -> None:
    """A program writes a formula without its value, so its row looks empty."""
    blank = [(title, at) for title, rows in sheets.items() for at, row in enumerate(rows) if row and not any(row)]
    written = _cells(path, formulas=True) if blank else {}
    if bare := [at + 1 for title, at in blank if any(written[title][at])]:
        warnings.warn(
            f"Skipping {len(bare):,} rows of {path}, from row {bare[0]}, whose formulas have no value. If they should "
            "have one, open the file in a spreadsheet and save it.",
            stacklevel=2,
        )


def _cells(path: Path, *, formulas: bool) -> dict[str, list[list[str]]]:
    import openpyxl

    size = 0

    def rows_of(sheet: Any) -> Iterator[list[str]]:
        nonlocal size
        sheet.reset_dimensions()  # some programs write wrong ones, and rows past them would be dropped
        for row in sheet.iter_rows(values_only=True):
            cells = ["" if cell is None else str(cell).replace("_x000D_", "") for cell in row]
            size += sum(map(len, cells)) + 8 * len(cells) + 64  # many cells can share one stored string
            if size > MAX_FILE_BYTES:
                raise too_large(path)
            yield cells

    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=not formulas)
        return {sheet.title: list(rows_of(sheet)) for sheet in book.worksheets}

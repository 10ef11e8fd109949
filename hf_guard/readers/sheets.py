"""CSV, TSV and Excel, as people and spreadsheets save them. A workbook's cells are text, as in its CSV export."""

import csv
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, groupby, islice, takewhile, tee
from pathlib import Path
from typing import Any, NamedTuple

from hf_guard.checks import MAX_CHARACTERS
from hf_guard.files import MAX_FILE_BYTES
from hf_guard.readers.archives import format_of, lines_of, open_archive, within_limit
from hf_guard.readers.header import TITLE_ROWS, Header, find_header, is_named, mark_units_and_totals, plain
from hf_guard.readers.records import Piece, Record, Records, piece_of_line

FORMULA = re.compile(r"'*(?![-+]?[\d.]+(?:[eE][-+]?\d+)?$)(?:[\t\r]|\s*[-=+@])")
"""The start of a cell that a spreadsheet would run, after any apostrophes that keep it from doing so."""
_SAMPLE = 100_000  # characters, in which the header is looked for
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


class _Layout(NamedTuple):
    """The top of a file under one separator."""

    fit: tuple[int, ...]
    """Highest for a header with a known name, then for one that most rows agree with, then the first and widest."""
    separator: str
    header: list[str]
    start: int
    end: int
    """The header's lines, as a slice."""
    is_spaced: bool
    """Where the header has a space after each separator, the rows have too. Otherwise it is part of the text."""


def open_delimited(path: Path, columns: Sequence[str]) -> Records:
    """`columns` help to find the header and the separator."""
    csv.field_size_limit(MAX_CHARACTERS)
    starts = takewhile(lambda start: start <= _SAMPLE, accumulate(map(len, lines_of(path)), initial=0))
    if not (sample := [line[:_SAMPLE] for line, _ in zip(lines_of(path), starts, strict=False)]):
        raise ValueError(f"{path} has no rows.")
    separators = "\t,;|" if format_of(path) == "tsv" else ",;\t|"
    layout = max((_layout(sample, separator, columns) for separator in separators), key=lambda layout: layout.fit)
    if any(line.startswith("```") for line in sample[: layout.end]):
        raise ValueError(f"{path} stands in a Markdown code fence. Remove the lines that start with ```.")
    header = Header(layout.header, path)
    # Whether every line could be a row. In plain TSV it is, and a text may start with a quotation mark.
    below = filter(str.strip, islice(lines_of(path), layout.end, None))
    is_regular = all(line.count(layout.separator) + 1 == len(layout.header) for line in below)

    def pieces() -> Iterator[Piece]:
        lines = lines_of(path)
        for number, line in enumerate(islice(lines, layout.start), 1):
            yield piece_of_line(number, line, False) if line.strip(f'{layout.separator} "\r\n') else Piece(line)
        yield Piece("".join(islice(lines, layout.end - layout.start)))
        yield from mark_units_and_totals(_rows(lines, layout, header, is_regular, path), columns)

    return Records(str(path), None, pieces, "csv", has_header=True)


def _layout(sample: list[str], separator: str, columns: Sequence[str]) -> _Layout:
    reader = csv.reader(sample, delimiter=separator, skipinitialspace=separator != "\t")
    rows, ends = zip(*((cells, reader.line_num) for cells in islice(reader, TITLE_ROWS)), strict=True)
    at = find_header(rows, columns)
    header, start, end = rows[at], ends[at - 1] if at else 0, ends[at]
    named, widths = is_named(header, columns), [len(cells) for cells in rows[at:] if cells]
    agree = 2 * widths.count(len(header)) > len(widths)
    is_spaced = separator != "\t" and f"{separator} " in sample[start]
    fit = (named, agree, -at, len(header)) if len(header) > 1 and (named or agree) else (named,)
    return _Layout(fit, separator, header, start, end, is_spaced)


def _rows(lines: Iterator[str], layout: _Layout, header: Header, is_regular: bool, path: Path) -> Iterator[Piece]:
    separator, width, number = layout.separator, len(layout.header), layout.start + 2
    parsed = _plain_tsv(lines, layout) if separator == "\t" and is_regular else _quoted_rows(lines, layout)
    try:
        for text, cells in parsed:
            # With one column, a separator at the end of a row is as likely to be the end of its text.
            if any(map(str.strip, cells[width:])) or (width == 1 < len(cells) and cells[0].strip()):
                raise csv.Error(f"has more cells than the header. Quote text that holds {separator!r}.")
            if is_regular and width > 1 and "\n" in text.rstrip():
                is_regular = False  # once is enough
                advice = 'If they are rows, quote each text and write its quotation marks as "".'
                merged = f"Row {number} of {path} is read as one text of several lines, though each looks like a row."
                warnings.warn(f"{merged} {advice}", stacklevel=1)
            records = [Record(number, header.row(cells))] if "".join(cells).strip() else []
            yield Piece(text, records, partial(_rewritten_row, layout, header.names, text, cells))
            number += 1
    except csv.Error as error:
        raise ValueError(f"Row {number} of {path} {error}") from None


def _quoted_rows(lines: Iterator[str], layout: _Layout) -> Iterator[tuple[str, list[str]]]:
    """The text and the cells of each row."""
    lines, texts = tee(lines)
    reader, done = csv.reader(lines, delimiter=layout.separator, strict=True, skipinitialspace=layout.is_spaced), 0
    try:
        for cells in reader:
            if layout.separator == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
                raise csv.Error  # a mark that swallowed whole rows
            yield "".join(islice(texts, reader.line_num - done)), cells
            done = reader.line_num
    except csv.Error:
        cause = f'has a stray quotation mark, or a cell of over {MAX_CHARACTERS:,} characters. Inside a text, write "".'
        raise csv.Error(cause + " Or give every row as many tabs as the header." * (layout.separator == "\t")) from None


def _plain_tsv(lines: Iterator[str], layout: _Layout) -> Iterator[tuple[str, list[str]]]:
    """The text and the cells of each line."""
    for line in lines:
        if len(layout.header) == 1 and line.startswith('"') and line.count('"') % 2:  # there are no tabs to go by
            raise csv.Error("leaves a quotation mark open, so could be one text or several. Save it as .txt or .csv.")
        cells = line.rstrip("\r\n").split("\t")
        yield line, [cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell for cell in cells]


def _rewritten_row(layout: _Layout, names: list[str], text: str, cells: list[str], row: dict[str, str] | None) -> str:
    """`text` with the cells of `row`. One is quoted if it was, or now has to be."""
    if row is None:
        return ""
    parts, done = [], 0
    for at, (name, cell) in enumerate(zip(names, cells, strict=False)):
        start = done + bool(at)
        while layout.is_spaced and text.startswith(" ", start):
            start += 1
        was_quoted, new = text.startswith(_quoted(cell), start), row.get(name, cell)
        needs_quotes = re.search(f"[{layout.separator}\r\n]", new) or (new.startswith('"') and not cell.startswith('"'))
        parts += [text[done:start], _quoted(new) if was_quoted or needs_quotes else new]
        done = start + len(_quoted(cell) if was_quoted else cell)
    return "".join(parts) + text[done:]


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def open_workbook(path: Path, columns: Sequence[str]) -> list[Records]:
    """Every sheet whose header has one of `columns`. If none has, every sheet."""
    sheets = _cells(path, formulas=False)
    _warn_of_bare_formulas(path, sheets)
    headers = {title: find_header(rows[:TITLE_ROWS], columns) for title, rows in sheets.items() if any(map(any, rows))}
    wanted = set(map(plain, columns))
    read = [title for title, at in headers.items() if wanted & set(map(plain, sheets[title][at]))] or list(headers)
    if skipped := [title for title in headers if title not in read]:
        warnings.warn(f"Skipping the sheets {skipped} of {path}, which have no column {columns[0]!r}.", stacklevel=2)
    sources = {title: f"{path} (sheet {title!r})" if len(sheets) > 1 else str(path) for title in read}
    return [_sheet(sources[title], sheets[title], headers[title], columns) for title in read]


def _sheet(source: str, rows: list[list[str]], header_at: int, columns: Sequence[str]) -> Records:
    header = Header(rows[header_at] + [""] * (max(map(len, rows)) - len(rows[header_at])), source)
    filled = [(number, cells) for number, cells in enumerate(rows, 1) if "".join(cells).strip()]
    title = [Record(number, " ".join(cells).strip(), is_row=False) for number, cells in filled if number <= header_at]
    below = [Piece(None, [Record(number, header.row(cells))]) for number, cells in filled if number > header_at + 1]
    pieces = [Piece(None, title), *mark_units_and_totals(below, columns)]
    return Records(source, len(title) + len(below), lambda: pieces, "xlsx", has_header=True)


def _warn_of_bare_formulas(path: Path, sheets: dict[str, list[list[str]]]) -> None:
    """A program writes a formula without its value, so its row looks empty."""
    blank = [(title, at) for title, rows in sheets.items() for at, row in enumerate(rows) if row and not any(row)]
    written = _cells(path, formulas=True) if blank else {}
    if bare := [at + 1 for title, at in blank if any(written[title][at])]:
        skipping = f"Skipping {len(bare):,} rows of {path}, from row {bare[0]}, whose formulas have no value."
        warnings.warn(f"{skipping} If they should have one, open the file in a spreadsheet and save it.", stacklevel=2)


def _cells(path: Path, *, formulas: bool) -> dict[str, list[list[str]]]:
    import openpyxl

    def rows_of(sheet: Any) -> Iterator[tuple[str, list[str]]]:
        sheet.reset_dimensions()  # some programs write wrong ones, and rows past them would be dropped
        for row in sheet.values:
            yield sheet.title, ["" if cell is None else str(cell).replace("_x000D_", "") for cell in row]

    with open_archive(path, "an Excel workbook", MAX_FILE_BYTES), path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=not formulas)
        # Many cells can share one stored string, so the archive's size does not tell.
        rows = within_limit(chain(*map(rows_of, book.worksheets)), path, lambda row: len(repr(row)) + 64)
        return {title: [cells for _, cells in own] for title, own in groupby(rows, key=lambda row: row[0])}

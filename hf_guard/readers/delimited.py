"""CSV and TSV, as people and spreadsheets save them."""

import csv
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from hf_guard.checks import MAX_CHARACTERS
from hf_guard.readers.archives import lines_of
from hf_guard.readers.formats import format_of
from hf_guard.readers.header import (
    TITLE_ROWS,
    column_names,
    first_full_row,
    mark_units_and_totals,
    named_cells,
    named_header,
)
from hf_guard.readers.records import Piece, Record, Records

FORMULA = re.compile(r"'*(?![-+]?[\d.]+(?:[eE][-+]?\d+)?$)(?:[\t\r]|\s*[-=+@])")
"""The start of a cell that a spreadsheet would run, after any apostrophes that keep it from doing so."""
_SAMPLE = 100_000  # characters, in which the header is looked for
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


class _Layout(NamedTuple):
    separator: str
    header: list[str]
    title: list[str]
    """The text of each row above the header."""
    header_text: str

    @property
    def is_spaced(self) -> bool:
        """Where the header has a space after each separator, the rows have too. Otherwise it is part of the text."""
        return self.separator != "\t" and f"{self.separator} " in self.header_text


def open_delimited(path: Path, columns: Sequence[str]) -> Records:
    """`columns` help to find the header and the separator."""
    csv.field_size_limit(MAX_CHARACTERS)
    layout = _layout(path, columns)
    if any(text.startswith("```") for text in [*layout.title, layout.header_text]):
        raise ValueError(f"{path} stands in a Markdown code fence. Remove the lines that start with ```.")
    names = column_names(layout.header, path)
    # Whether every line could be a row. In plain TSV it is, and a text may start with a quotation mark.
    widths = (line.count(layout.separator) + 1 for line in _lines_below(path, layout) if line.strip())
    is_regular = all(width == len(names) for width in widths)

    def pieces() -> Iterator[Piece]:
        for number, text in enumerate(layout.title, 1):
            title = text.rstrip("\r\n")
            records = [Record(number, title, is_row=False)] if title.strip(f'{layout.separator} "') else []
            yield Piece(text, records, partial(rewritten_line, text))
        yield Piece(layout.header_text)
        yield from mark_units_and_totals(_rows(path, layout, names, is_regular), columns)

    return Records(str(path), None, pieces, [format_of(path) or ""], has_header=True)


def rewritten_line(line: str, new: str | None) -> str:
    return "" if new is None else new + line[len(line.rstrip("\r\n")) :]


def _layout(path: Path, columns: Sequence[str]) -> _Layout:
    sample, size = [], 0
    for line in lines_of(path):
        sample.append(line[:_SAMPLE])
        if (size := size + len(line)) > _SAMPLE and len(sample) > 1:
            break
    if not sample:
        raise ValueError(f"{path} has no rows.")
    named, grids, others = [], [], []
    for separator in "\t,;|" if format_of(path) == "tsv" else ",;\t|":
        top = list(islice(_parsed(iter(sample), delimiter=separator, skipinitialspace=separator != "\t"), TITLE_ROWS))
        texts, rows = [text for text, _ in top], [cells for _, cells in top]
        named_at = named_header(rows, columns)
        at = first_full_row(rows) if named_at is None else named_at
        layout, widths = _Layout(separator, rows[at], texts[:at], texts[at]), [len(row) for row in rows[at:] if row]
        if named_at is not None:
            named.append(layout)
        elif len(layout.header) > 1 and 2 * widths.count(len(layout.header)) > len(widths):
            grids.append(layout)
        else:
            others.append(layout)
    # Under a wrong separator, a row of data can pass for a header, but only further down.
    if not named:
        return min(grids, key=lambda layout: (len(layout.title), -len(layout.header))) if grids else others[0]
    first = min(len(layout.title) for layout in named)
    near_the_top = [layout for layout in named if len(layout.title) <= first + 2]
    return max(near_the_top, key=lambda layout: (len(layout.header), -len(layout.title)))


def _lines_below(path: Path, layout: _Layout) -> Iterator[str]:
    lines, above = lines_of(path), sum(map(len, layout.title)) + len(layout.header_text)
    while above > 0:
        above -= len(next(lines))
    if above:
        raise ValueError(f"The header of {path} has over {_SAMPLE:,} characters. Check that it is a table.")
    return lines


def _parsed(lines: Iterator[str], **dialect: Any) -> Iterator[tuple[str, list[str]]]:
    """The text and the cells of each row."""
    taken: list[str] = []

    def take() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    for cells in csv.reader(take(), **dialect):
        yield "".join(taken), cells
        taken.clear()


def _rows(path: Path, layout: _Layout, names: list[str], is_regular: bool) -> Iterator[Piece]:
    separator, lines, number = layout.separator, _lines_below(path, layout), len(layout.title) + 1
    if separator == "\t" and is_regular:
        parsed = _plain_tsv(lines, layout, path)
    else:
        parsed = _parsed(lines, delimiter=separator, strict=True, skipinitialspace=layout.is_spaced)
    try:
        for text, cells in parsed:
            if separator == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
                raise csv.Error  # a mark that swallowed whole rows
            number += 1
            # With one column, a separator at the end of a row is as likely to be the end of its text.
            if any(map(str.strip, cells[len(names) :])) or (len(names) == 1 < len(cells) and cells[0].strip()):
                raise ValueError(
                    f"Row {number} of {path} has more cells than the header. Quote text that holds {separator!r}."
                )
            if is_regular and len(names) > 1 and "\n" in text.rstrip():
                is_regular = False  # once is enough
                warnings.warn(
                    f"Row {number} of {path} is read as one text of several lines, though each looks like a row. If "
                    'they are rows, quote each text and write its quotation marks as "".',
                    stacklevel=1,
                )
            records = [Record(number, named_cells(names, layout.header, cells))] if "".join(cells).strip() else []
            yield Piece(text, records, partial(_rewritten_row, layout, names, text, cells))
    except csv.Error:
        other_cause = " Or give every row as many tabs as the header has." if separator == "\t" else ""
        raise ValueError(
            f"Row {number + 1} of {path} has a stray quotation mark, or a cell of over {MAX_CHARACTERS:,} characters. "
            f'Inside a text, write "".{other_cause}'
        ) from None


def _plain_tsv(lines: Iterator[str], layout: _Layout, path: Path) -> Iterator[tuple[str, list[str]]]:
    """The text and the cells of each line."""
    for line in lines:
        if len(layout.header) == 1 and line.startswith('"') and line.count('"') % 2:
            # There are no tabs to go by. A spreadsheet ends its rows with CRLF, and a line inside a cell with LF.
            if line.endswith("\r\n") or not layout.header_text.endswith("\r\n"):
                raise ValueError(
                    f"In {path}, a quotation mark opens on a line and does not close there, so what follows could be "
                    "one text or several. Save it as .txt for one text on each line, or as .csv."
                )
            yield next(_parsed(chain([line], lines), delimiter="\t", strict=True))
        else:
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

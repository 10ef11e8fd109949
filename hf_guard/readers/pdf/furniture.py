"""What a page has besides its body: page numbers, running heads and feet, and level stamps."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from hf_guard.readers.pdf.words import Word, grouped

_DEEPEST = 3  # rows of furniture at an edge
_NEARBY = (-2, -1, 1, 2)  # pages
_SAME_PLACE = 3  # points
_SET_OFF = 1.3  # of the usual distance between lines
_LONGEST_HEAD = 70  # characters, where no gap sets it off
_STAMP = 2.5  # of the size of the body's type
_PAGE_NUMBER = re.compile(r"(?i:page )?[-\u2013\[( ]*(?:\d{1,3}|[ivx]{1,6})(?: ?(?:of|/) ?\d+)?[-\u2013\]) ]*")
_SENTENCE_END = re.compile(r"[.,;:!?\u3002\"\u201d\u2019\u2014-]$")


class Row(NamedTuple):
    """All that stands at one height, near the top or the bottom of a page."""

    text: str
    baseline: float
    lines: list[int]
    """Their places in the page."""
    is_set_off: bool
    """Whether a gap lies between the body and this row, or a row further in."""


class Page(NamedTuple):
    """What is kept of a page until the whole document has been read."""

    text: str
    head: list[Row]
    foot: list[Row]
    """From the bottom up."""
    large: list[Row]
    """Lines in very large type that lie across others."""


def page_of(lines: list[Word], body_size: float) -> Page:
    from_the_top = sorted(range(len(lines)), key=lambda at: -lines[at].baseline)
    stamps = [at for at in from_the_top if lines[at].size > _STAMP * body_size and _lies_across(lines[at], lines)]
    large = [Row(lines[at].text, lines[at].baseline, [at], is_set_off=True) for at in stamps]
    others = [at for at in from_the_top if at not in stamps]
    rows = grouped(others, lambda row, at: lines[row[0]].baseline - lines[at].baseline < lines[at].size / 2)
    steps = [step for above, below in pairwise(lines) if (step := above.baseline - below.baseline) > body_size / 2]
    pitch = min(median(steps), 2.5 * body_size) if steps else body_size
    text = "\n".join(line.text for line in lines)
    return Page(text, _edge(rows, lines, pitch), _edge(rows[::-1], lines, pitch), large)


def _lies_across(large: Word, lines: list[Word]) -> bool:
    return any(0 < line.baseline - large.baseline < 0.6 * large.size and line.size < large.size / 2 for line in lines)


def _edge(rows: list[list[int]], lines: list[Word], pitch: float) -> list[Row]:
    baselines = [lines[row[0]].baseline for row in rows[: _DEEPEST + 1]]
    gaps = [abs(outer - inner) > _SET_OFF * pitch for outer, inner in pairwise(baselines)]
    texts = (" ".join(lines[at].text for at in sorted(row)) for row in rows[:_DEEPEST])
    return [Row(text, baselines[at], rows[at], any(gaps[at:]) or not gaps) for at, text in enumerate(texts)]


def bodies(pages: Sequence[Page]) -> Iterator[str]:
    """Each page's text without its furniture."""
    shapes = Counter(shape for page in pages for shape in {_shape(row) for row in page.head + page.foot + page.large})
    outermost = (page.head[:1] + page.foot[:1] for page in pages)
    offsets = Counter(offset for at, rows in enumerate(outermost) for offset in _number_offsets(rows, at))
    numbering = {offset for offset, count in offsets.items() if count >= max(3, len(pages) / 10)}
    on_most_pages = {shape for shape, count in shapes.items() if count >= max(3, len(pages) / 3)}

    def is_furniture(row: Row, at: int, *, is_head: bool) -> bool:
        is_numbered = bool(_number_offsets([row], at) & numbering)
        if _PAGE_NUMBER.fullmatch(row.text) or (row.text.isdecimal() and is_numbered):
            return row.is_set_off or is_numbered
        nearby = [pages[at + step] for step in _NEARBY if 0 <= at + step < len(pages)]
        has_a_twin = any(_is_twin(row, other) for page in nearby for other in (page.head if is_head else page.foot))
        is_usual = _shape(row) in on_most_pages and bool(re.search(r"[^\W\d]", row.text))
        # A head that changes with the chapter is on a page nearby too, or carries the page's number.
        is_a_title = row.text.isupper() or not _SENTENCE_END.search(row.text)
        if row.is_set_off:
            return is_usual or is_numbered or (has_a_twin and is_a_title)
        return len(row.text) <= _LONGEST_HEAD and ((is_usual and has_a_twin) or (is_numbered and is_a_title))

    for at, page in enumerate(pages):
        furniture = [row for row in page.large if _shape(row) in on_most_pages or row.text.isupper()]
        for edge in (page.head, page.foot):
            for depth, row in enumerate(edge):
                is_a_second_number = depth > 0 and row.text.isdecimal() and edge[depth - 1].text.isdecimal()
                if is_a_second_number or not is_furniture(row, at, is_head=edge is page.head):
                    break
                furniture.append(row)
        dropped = {line for row in furniture for line in row.lines}
        yield "\n".join(line for number, line in enumerate(page.text.split("\n")) if number not in dropped)


def _is_twin(row: Row, other: Row) -> bool:
    return abs(row.baseline - other.baseline) <= _SAME_PLACE and _shape(row) == _shape(other)


def _shape(row: Row) -> str:
    """Without the page number that a head may carry."""
    if re.fullmatch(r"(?i)(?:chapter|part) \d+", row.text):
        return row.text
    return re.sub(r"\d+", "0", re.sub(r"^[ivxl]+ | [ivxl]+$", "", row.text)).strip("0 ")


def _number_offsets(rows: Sequence[Row], at: int) -> set[int]:
    """Each number at an end of the rows, less the page's place in the file."""
    return {int(number) - at for row in rows for number in re.findall(r"^\d{1,5}\b|\b\d{1,5}$", row.text)}

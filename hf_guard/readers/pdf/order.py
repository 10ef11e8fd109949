"""The order in which a page's spans are read. A span is the part of a line that lies in one column or one cell.

A file nearly always holds its text in reading order, and only that order tells a table's cells or a sidebar from
columns. So it stands, except where the layout contradicts it: text comes after what is above it, and a column of prose
after the one on its left.
"""

import re
from collections import Counter
from graphlib import TopologicalSorter
from heapq import heappop, heappush
from itertools import groupby

from hf_guard.readers.pdf.words import SAME_LINE, Word, grouped, main_word

_FEWEST_LINES = 3  # that make a column
_NARROWEST_GUTTER = 0.75
_WIDEST_TAB = 3
_LABEL = re.compile(r"\(?(?:\d{1,2}|[a-z])[.)]|[\u2022\u25aa\u25e6]")
_NARROWEST_COLUMN = 8
_WIDEST_LEADING = 2.5
_MOST_COLUMNS = 8
_SLICES = 500  # across the page


class Span:
    """Words side by side, with no gap as wide as a gutter."""

    def __init__(self, words: list[Word]) -> None:
        self.words, self.left, self.right, main = words, words[0].left, words[-1].right, main_word(words)
        self.baseline, self.size = main.baseline, main.size
        self.is_long = self.right - self.left >= _NARROWEST_COLUMN * self.size


def spans_of(words: list[Word]) -> list[Span]:
    """In the order of the file. Some programs print one font at a time, so a line's parts may be far apart in it."""
    numbers = {Span(run): at for at, run in enumerate(grouped(words, lambda run, word: _adjoins(run[-1], word)))}
    starts = Counter(round(span.left) for span in numbers)

    def joins(run: list[Span], span: Span) -> bool:
        starts_a_column = starts[round(span.left)] > _FEWEST_LINES  # which a long line on its left may touch
        return _labels(run[-1], span) or (not starts_a_column and _adjoins(run[-1].words[-1], span.words[0]))

    joined = grouped(sorted(numbers, key=lambda span: (round(span.baseline), span.left)), joins)
    joined.sort(key=lambda parts: numbers[max(parts, key=lambda part: len(part.words))])
    return [Span([word for part in parts for word in part.words]) for parts in joined]


def _adjoins(before: Word, word: Word) -> bool:
    smaller, larger = sorted((before.size, word.size))
    shift = abs(word.baseline - before.baseline)
    is_level = shift < min(SAME_LINE * larger, smaller)  # a drop cap stands a whole line lower
    return is_level and word.right > before.left and -larger < word.left - before.right < _NARROWEST_GUTTER * larger


def _labels(label: Span, item: Span) -> bool:
    """Whether the first is the number or the bullet of an item in a list."""
    is_level = abs(label.baseline - item.baseline) < 1
    is_near = 0 < item.left - label.right < _WIDEST_TAB * item.size
    return is_level and is_near and len(label.words) == 1 and bool(_LABEL.fullmatch(label.words[0].text))


def in_reading_order(spans: list[Span]) -> list[Span]:
    stacked, edges = _stacked(spans), _column_edges(spans)
    ordered = _from_the_top(spans, stacked)
    is_out_of_order = edges and (_goes_across_columns(spans, stacked) or _starts_on_the_right(ordered, edges[0]))
    return _by_column(ordered, edges) if is_out_of_order else ordered


def _from_the_top(spans: list[Span], stacked: list[tuple[int, int]]) -> list[Span]:
    """As near to the order of the file as can be, with each span after those above it."""
    last = len(spans) - 1
    # A foot that the file has first is best put off, and a head that it has last is best brought forward.
    put_off = _earliest_first(len(spans), stacked)
    from_the_end = _earliest_first(len(spans), [(last - lower, last - upper) for upper, lower in stacked])
    brought_forward = [last - number for number in reversed(from_the_end)]
    nearest = min(put_off, brought_forward, key=lambda order: sum(abs(new - old) for new, old in enumerate(order)))
    return [spans[number] for number in nearest]


def _stacked(spans: list[Span]) -> list[tuple[int, int]]:
    """The numbers of each two spans of which the first is the next above the second."""
    left = min(span.left for span in spans)
    scale = _SLICES / max(1.0, max(span.right for span in spans) - left)
    lowest = [-1] * (_SLICES + 1)  # the last span met in each slice
    pairs = []
    for number, span in sorted(enumerate(spans), key=lambda numbered: (-round(numbered[1].baseline), numbered[1].left)):
        overrun = (span.right - span.left) / 5  # a line's end may reach into the next column
        start = int((span.left - left) * scale)
        end = max(start, int((span.right - overrun - left) * scale)) + 1
        pairs += [(upper, number) for upper in set(lowest[start:end]) - {-1}]
        lowest[start:end] = [number] * (end - start)
    return pairs


def _earliest_first(count: int, pairs: list[tuple[int, int]]) -> list[int]:
    """The numbers below `count`, with the first of each pair before the second, and otherwise the lowest first."""
    sorter = TopologicalSorter[int](dict.fromkeys(range(count), ()))
    for first, second in pairs:
        sorter.add(second, first)
    sorter.prepare()
    ready, order = list[int](), []
    while sorter.is_active():
        for number in sorter.get_ready():
            heappush(ready, number)
        order.append(heappop(ready))
        sorter.done(order[-1])
    return order


def _crosses(span: Span, edge: int) -> bool:
    """By more than a line that is merely too long."""
    return span.left < edge - 1 and span.right - edge > (span.right - span.left) / 5


def _column_edges(spans: list[Span]) -> list[int]:
    """Where long lines start that have others on their left. Those that fewest lines cross come first."""
    long = [span for span in spans if span.is_long]
    first_end = min((span.right for span in long), default=0)
    starts = Counter(round(span.left) for span in long if span.left > first_end)
    edges = [left for left, count in starts.most_common(_MOST_COLUMNS) if count >= _FEWEST_LINES]
    return sorted(edges, key=lambda edge: sum(_crosses(span, edge) for span in spans))


def _goes_across_columns(spans: list[Span], stacked: list[tuple[int, int]]) -> bool:
    """Where a sentence wraps, the file often has another column's line before the rest of it."""
    wraps = [(upper, lower) for upper, lower in stacked if _may_go_on(spans[upper], spans[lower])]
    interrupted = sum(any(span.is_long for span in spans[upper + 1 : lower]) for upper, lower in wraps)
    return interrupted >= max(_FEWEST_LINES, len(wraps) / 3)


def _may_go_on(upper: Span, lower: Span) -> bool:
    first, is_near = lower.words[0].text[0], upper.baseline - lower.baseline < _WIDEST_LEADING * lower.size
    return upper.is_long and lower.is_long and is_near and first.isalpha() and not first.isupper()


def _starts_on_the_right(spans: list[Span], edge: int) -> bool:
    on_the_right = [span.left >= edge - 1 for span in spans if span.is_long and not _crosses(span, edge)]
    shorter_side = min(on_the_right.count(True), on_the_right.count(False))
    return shorter_side >= _FEWEST_LINES and sum(on_the_right[:shorter_side]) > 0.75 * shorter_side


def _by_column(spans: list[Span], edges: list[int]) -> list[Span]:
    """Lines that cross the first edge, such as a title, cut the page into bands, and it cuts those into columns."""
    if not edges or not spans:
        return spans
    (edge, *others), in_order = edges, {span: at for at, span in enumerate(spans)}.__getitem__
    ordered, uncut = list[Span](), list[Span]()
    from_the_top = sorted(spans, key=lambda span: -span.baseline)
    for is_across, members in groupby(from_the_top, key=lambda span: _crosses(span, edge)):
        band = list(members)
        sides = [span for span in band if span.left < edge - 1], [span for span in band if span.left >= edge - 1]
        if is_across or min(sum(span.is_long for span in side) for side in sides) < _FEWEST_LINES:
            uncut += band
        else:
            ordered += [span for part in (uncut, *sides) for span in _by_column(sorted(part, key=in_order), others)]
            uncut = []
    return ordered + _by_column(sorted(uncut, key=in_order), others)

"""Line numbers, in a margin or between two columns, and footnotes with their marks."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from math import inf
from operator import attrgetter

from hf_guard.readers.pdf.words import Word, grouped, main_word

_FEWEST = 3
_ALIGNED = 1.0  # points
_CLEARANCE = 0.4
_SMALL = 0.85
_EDGES = (attrgetter("right"), attrgetter("left"))
_STEPS = (1, 2, 3, 4, 5, 10)
_SMALL_NOTE = 0.93  # of the size of the body's type
_WIDEST_GAP = 2.5  # between the lines of notes
_FOOT_LINES = 2  # such as the page's number
_MARK = re.compile(r"\d{1,3}(?:[,\u2013-]\d{1,3})*|[*\u2217\u2020\u2021]+")
_BEFORE_A_MARK = re.compile(r"(?:[^\W\d]{3}|[.,;:!?)\"\u201d\u2019])$")  # unlike "m", "CO" or "10"
_FINISHED = re.compile(r"[.!?)\]\"\u201d\u2019]$")


def without_line_numbers(words: list[Word], strips: list[Word]) -> list[Word]:
    """`strips` is kept up with where the pages have them, since a chapter's last page may have too few to tell."""
    numbers, found = [word for word in words if word.text.isdecimal() and len(word.text) <= 6], set[Word]()
    for stack in [stack for edge in _EDGES for stack in _stacks(numbers, edge)]:
        if not found.issuperset(stack) and _counts_lines(stack) and _stands_apart(stack, words):
            found.update(stack)
            strips.append(_strip_of(stack))
    for strip in strips[-8:]:
        inside = [word for word in numbers if word not in found and _is_flush(strip, word, *_EDGES)]
        if 0 < len(inside) < 2 * _FEWEST and _stands_apart(inside, words):
            found.update(inside)
    return [word for word in words if word not in found]


def _stacks(numbers: list[Word], edge: Callable[[Word], float]) -> list[list[Word]]:
    """Numbers of one size that are flush at this edge, from the top down."""
    in_order = sorted(numbers, key=lambda word: (round(word.size), edge(word)))
    stacks = grouped(in_order, lambda run, word: _is_flush(run[0], word, edge))
    return [sorted(stack, key=lambda word: -word.baseline) for stack in stacks if len(stack) >= _FEWEST]


def _is_flush(first: Word, word: Word, *edges: Callable[[Word], float]) -> bool:
    return round(first.size) == round(word.size) and any(abs(edge(word) - edge(first)) <= _ALIGNED for edge in edges)


def _counts_lines(stack: list[Word]) -> bool:
    """They rise by one step, though they may start again at a new section."""
    steps = Counter(int(below.text) - int(above.text) for above, below in pairwise(stack))
    step, count = steps.most_common(1)[0]
    return step in _STEPS and count >= max(_FEWEST - 1, 0.7 * steps.total())


def _stands_apart(stack: list[Word], words: list[Word]) -> bool:
    """Unlike the numbers of a list, a table or notes, which stand inside the width of the page's text."""
    members, strip = set(stack), _strip_of(stack)
    others = [word for word in words if word not in members]
    if _is_smaller_than_its_lines(stack, others):  # between narrow columns, TeX prints them over the text
        return True
    top, bottom = max(word.baseline for word in stack), min(word.baseline for word in stack)
    beside = [word for word in others if bottom - strip.size <= word.baseline <= top + strip.size]
    if 2 * len(beside) > len(others):  # a title may span the gutter above them, and a long line may run into it
        return _count_across(strip, beside) <= len(stack) // 5
    return _count_across(strip, others) <= min(1, len(stack) // _FEWEST)


def _is_smaller_than_its_lines(stack: list[Word], others: list[Word]) -> bool:
    """And on their baselines, where a note's mark is raised."""
    sizes = {round(word.baseline): word.size for word in others if word.text.isalpha()}
    smaller = sum(word.size < _SMALL * sizes.get(round(word.baseline), 0) for word in stack)
    return smaller > 0.7 * len(stack)


def _count_across(strip: Word, words: list[Word]) -> int:
    """Words that reach through the strip, or start just after it. A stamp's large letters do not count."""
    clear_until = strip.right + _CLEARANCE * strip.size
    return sum(word.left < clear_until and word.right > strip.right and word.size < 4 * strip.size for word in words)


def _strip_of(stack: list[Word]) -> Word:
    """Where the numbers stand, as one that is as wide as them all."""
    return replace(stack[0], left=min(word.left for word in stack), right=max(word.right for word in stack))


def without_notes(lines: list[list[Word]], body_size: float, goes_on: bool) -> tuple[list[list[Word]], bool]:
    """A note is small type that starts with a mark, which stands raised in the text before it.

    Also returns whether the page breaks off in one. It then `goes_on` on the next, with no mark.
    """
    small = {line[0] for line in lines if main_word(line).size < _SMALL_NOTE * body_size}
    starts, in_body_type = set(map(_first_mark, small)), [line for line in lines if line[0] not in small]
    body, marks, note_baseline, breaks_off = [], set[str](), -inf, False  # of the last line, if that was a note's
    for line in lines:
        follows = 0 <= note_baseline - main_word(line).baseline < _WIDEST_GAP * body_size
        may_start = _first_mark(line[0]) in marks or (goes_on and line[0].text[0].islower())
        if line[0] in small and (follows or (may_start and _is_at_the_foot(line, in_body_type))):
            note_baseline = main_word(line).baseline
            goes_on = breaks_off = not _FINISHED.search(line[-1].text)
        else:
            note_baseline, own = -inf, {word for before, word in pairwise(line) if _is_mark(word, before, starts)}
            marks.update(word.text for word in own)
            body.append([word for word in line if word not in own])
    return body, breaks_off


def _is_at_the_foot(line: list[Word], in_body_type: list[list[Word]]) -> bool:
    """Of its column. A table may be in small type too, and start a cell with a mark."""
    below = [other for other in in_body_type if other[0].baseline < line[0].baseline]
    return sum(other[0].left < line[-1].right and other[-1].right > line[0].left for other in below) <= _FOOT_LINES


def _first_mark(word: Word) -> str | None:
    return mark[0] if (mark := _MARK.match(word.text)) else None


def _is_mark(word: Word, before: Word, starts: set[str | None]) -> bool:
    """Rather than an exponent."""
    looks_like_one = word.is_raised and _MARK.fullmatch(word.text)
    return bool(looks_like_one and (word.text in starts or _BEFORE_A_MARK.search(before.text)))

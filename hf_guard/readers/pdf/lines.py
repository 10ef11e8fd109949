"""A page's lines of text, with drop caps joined to their words."""

import re
from dataclasses import replace
from itertools import pairwise

from hf_guard.prose import is_unspaced
from hf_guard.readers.pdf.order import Span, in_reading_order, spans_of
from hf_guard.readers.pdf.words import SAME_LINE, SPACE, Word, grouped, main_word
from hf_guard.readers.pdf.wrapping import is_english

_DROP_CAP = re.compile(r"[\"'\u201c\u2018\u00ab\u00bf\u00a1]?[^\W\d_]['\u2019]?")
_ONE_LETTER_WORDS = "AEIOY\u00c0\u00c9"
_LARGE = 1.6  # of the size of the body's type
_CAP_HEIGHT = 0.75


def lines_of(words: list[Word], body_size: float) -> list[list[Word]]:
    """In reading order."""
    caps = [word for word in words if word.size > _LARGE * body_size and _DROP_CAP.fullmatch(word.text)]
    joined = {cap for cap in caps[:100] if _join_drop_cap(cap, words)}
    spans = in_reading_order(spans_of([word for word in words if word not in joined])) if words else []
    return [[word for span in row for word in span.words] for row in grouped(spans, _continues)]


def spelt_out(words: list[Word]) -> Word:
    """A line as one text, with its baseline and its size."""
    text = words[0].text + "".join(" " * _are_apart(before, word) + word.text for before, word in pairwise(words))
    return replace(main_word(words), text=text)


def _continues(row: list[Span], span: Span) -> bool:
    is_level = abs(span.baseline - row[-1].baseline) < SAME_LINE * max(span.size, row[-1].size)
    return is_level and span.left > row[-1].right - span.size


def _join_drop_cap(cap: Word, words: list[Word]) -> bool:
    """To the first word of the highest line beside it, if there is one."""
    near = [word for word in words if word.left > cap.left and -word.size < word.left - cap.right < 1.5 * word.size]
    small = [word for word in near if _LARGE * word.size < cap.size]
    top = cap.baseline + _CAP_HEIGHT * cap.size
    beside = [word for word in small if cap.baseline - word.size / 2 < word.baseline < top - word.size / 3]
    if not beside:
        return False
    first = min(beside, key=lambda word: (-round(word.baseline), word.left))
    first.text = cap.text + " " * _is_a_word(cap, first, beside) + first.text
    return True


def _is_a_word(cap: Word, first: Word, beside: list[Word]) -> bool:
    """As in "A long time", and not in "Along the river"."""
    if cap.text[-1] not in _ONE_LETTER_WORDS:
        return False
    space = SPACE * first.size
    lower_starts = [word.left for word in beside if first.baseline - word.baseline > first.size / 2]
    is_flush = bool(lower_starts) and abs(first.left - min(lower_starts)) < space / 3
    if first.left - cap.right > space and not is_flush:
        return True
    rest = re.split(r"\W", first.text)[0]  # where the layout shows no space, "Aferry" is still no word
    return is_english(rest) and not is_english(cap.text[-1] + rest)


def _are_apart(before: Word, word: Word) -> bool:
    gap = (word.left - before.right) / max(before.size, word.size)
    is_unspaced_script = is_unspaced(before.text[-1]) and is_unspaced(word.text[0])
    return word.after_space or gap > (1 if is_unspaced_script else SPACE) or word.right < before.left

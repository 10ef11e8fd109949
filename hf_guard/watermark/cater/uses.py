"""Where a text uses a synonym, and under which condition."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hf_guard.watermark.cater.lexicon import SynonymSet, fits_after, fits_before
from hf_guard.watermark.vocabulary import Vocabulary

# The neighbours whose tags make up a condition. Another kind of condition would add a `"conditions"` name to the key.
NEIGHBOURS = {0: (), 1: (-1,), 2: (-1, 1), 3: (-2, -1, 1)}
# A whole word after one space: never part of a compound, an identifier, a path or an address.
_WORD = re.compile(r"(?<=\S )[^\W\d_]+(?=[.,;:!?)]{0,3}(?:\s|$))")
_PIECE = re.compile(r"\w+|\S")
_BLOCK, _MARGIN = 50_000, 1000  # characters


class Use(NamedTuple):
    start: int
    end: int
    set: int
    word: int
    condition: str
    before: str
    after: str
    fits: bool
    """Whether the next word allows an exchange, which a logits processor cannot see."""


class Reader:
    def __init__(self, vocabulary: Vocabulary, tags: Sequence[str], sets: Sequence[SynonymSet], order: int) -> None:
        self.vocabulary, self.tags, self.sets, self.order = vocabulary, tags, sets, order
        self.places = {word: (row, at) for row, found in enumerate(sets) for at, word in enumerate(found["words"])}

    def uses(self, text: str) -> Iterator[Use]:
        """A neighbour's tag is that of its last token, which is all that a logits processor sees of it.

        A synonym beside another is passed over, so that no exchange changes a condition.
        """
        for block in range(0, len(text), _BLOCK):  # tokens take hundreds of bytes each
            offset = max(0, block - _MARGIN)
            for use in self._uses(text[offset : block + _BLOCK + _MARGIN]):
                if block <= offset + use.start < block + _BLOCK:
                    yield use._replace(start=offset + use.start, end=offset + use.end)

    def _uses(self, text: str) -> Iterator[Use]:
        matches = [match for match in _WORD.finditer(text) if match[0].lower() in self.places]
        if not matches:
            return
        encoding = self.vocabulary.encode(text)
        ids, token_ends = encoding.ids, [end for _, end in encoding.offsets]
        pieces = list(_PIECE.finditer(text))
        starts = [piece.start() for piece in pieces]

        def neighbour(place: int) -> tuple[str, str]:
            if not 0 <= place < len(pieces):
                return "", ""
            return pieces[place][0], self.tags[ids[bisect_right(token_ends, pieces[place].end()) - 1]]

        for match in matches:
            place, written = bisect_left(starts, match.start()), match[0]
            near = {shift: neighbour(place + shift) for shift in {-1, 1, *NEIGHBOURS[self.order]}}
            (before, before_tag), (after, after_tag) = near[-1], near[1]
            row, word = self.places[written.lower()]
            opens_sentence = written.istitle() and before_tag == "."
            if not (written.islower() or opens_sentence) or not fits_after(self.sets[row], before.lower(), before_tag):
                continue
            if any(near[shift][0].lower() in self.places for shift in {-1, *NEIGHBOURS[self.order]}):
                continue
            in_name = opens_sentence and after[:1].isupper()
            fits = not in_name and fits_before(self.sets[row], after.lower(), after_tag)
            condition = " ".join(near[shift][1] for shift in NEIGHBOURS[self.order])
            yield Use(match.start(), match.end(), row, word, condition, before, after, fits)

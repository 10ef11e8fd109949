"""A rendered row, with the policy's spans and both models' scores on its tokens."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hf_guard.memorization.decisions import Decided
from hf_guard.memorization.decoding import Decoded
from hf_guard.memorization.gate.extraction import MOST_BITS
from hf_guard.memorization.gate.rendering import Rendering
from hf_guard.memorization.gate.tokens import Tokens
from hf_guard.memorization.lexicon import is_ordinary
from hf_guard.memorization.policy import DECISIONS
from hf_guard.memorization.rows import Row
from hf_guard.memorization.spans import UNSPACED, WORD, Span, folded, without_overlaps

_SHORTEST_RARE_WORD = 3
_LAST_DIGITS = 9  # are the same however a phone number is written


class Marks(NamedTuple):
    """What the policy decided in a row, as text, so that it can be found in any rendering of the row."""

    values: list[tuple[str, str]]
    """The protected ones, each with its kind."""
    allowed: list[str]
    words: frozenset[str]
    """The row's own. Any other word of a rendering is the template's."""
    listed_passages: Sequence[str] = ()
    to_review: frozenset[str] = frozenset()
    """Those of the values that may be the task's, folded."""

    @classmethod
    def of(cls, row: Row, decided: Decided) -> "Marks":
        allowed = [span.of(row.text) for span in decided.learned if DECISIONS[span.evidence].verdict == "allowed"]
        own = " ".join(field.decoded.text for field in row.fields if field.use != "key")
        values = [(span.of(row.text), span.kind) for span in decided.values]
        listed = [span.of(row.text) for span in decided.passages if span.evidence == "listed"]
        to_review = (span for span in decided.values if DECISIONS[span.evidence].verdict == "review")
        keys = frozenset(folded(span.of(row.text)) for span in to_review)
        return cls(list(dict.fromkeys(values)), allowed, frozenset(WORD.findall(own.lower())), listed, keys)


class ScoredRow:
    """Spans are in the rendering's text.

    Attributes:
        values: Where each protected value first stands, by its folded form. That use gives the later ones away.
    """

    def __init__(self, number: int, rendering: Rendering, marks: Marks, tokens: Tokens, baseline: Tokens) -> None:
        self.number, self.rendering, self.tokens, self.baseline = number, rendering, tokens, baseline
        self.baseline_bits, self._marks, self.to_review = baseline.bits_for(tokens), marks, marks.to_review
        self.decoded = Decoded(rendering.text)
        self._words = list(WORD.finditer(self.decoded.text))
        uses = sorted((span._replace(kind=kind), text) for text, kind in marks.values for span in self._find(text))
        self.value_spans = without_overlaps(span for span, _ in uses)
        self.values: dict[str, Span] = {}
        self._later_uses, met = [], set()
        for span, text in uses:
            self.values.setdefault(key := folded(text), span)
            identity = key[-_LAST_DIGITS:] if key.isdigit() else key
            self._later_uses += [span] if identity in met else []
            met.add(identity)

    @cached_property
    def is_own(self) -> np.ndarray:
        """Whether each token is no word of the template."""
        foreign = (word.span() for word in self._words if word[0].lower() not in self._marks.words)
        return ~self.tokens.mask(self._in_rendering(foreign))

    @cached_property
    def is_listed(self) -> np.ndarray:
        """Whether each token lies in a passage that the user has listed as private."""
        return self.tokens.mask([span for text in self._marks.listed_passages for span in self._find(text)])

    @cached_property
    def is_new_in_a_value(self) -> np.ndarray:
        """Whether each token spells a word that the row has not shown before. To write any other is to copy."""
        new = [word.span() for word, is_shown in zip(self._words, self._is_shown, strict=True) if not is_shown]
        return self.tokens.mask(self._in_rendering(new)) & ~self.tokens.mask(self._later_uses)

    def counts_in_a_passage(self, allowed: Iterable[Span]) -> np.ndarray:
        """Whether each token spells a word of the row that is neither copied nor allowed.

        A long row has shown most ordinary words, so one of those is copied only together with its neighbour.

        Args:
            allowed: More spans of `decoded.text`.
        """
        words = [word[0].lower() for word in self._words]
        is_copied = [
            is_shown and len(word) >= _SHORTEST_RARE_WORD and not is_ordinary(word)
            for word, is_shown in zip(words, self._is_shown, strict=True)
        ]
        for at, is_shown in enumerate(_are_repeats(list(pairwise(words)))):
            if is_shown:
                is_copied[at] = is_copied[at + 1] = True
        new = self._in_rendering(word.span() for word, copied in zip(self._words, is_copied, strict=True) if not copied)
        free = [*self._in_rendering(allowed), *(span for text in self._marks.allowed for span in self._find(text))]
        is_copied_value = self.tokens.mask(self.value_spans) & ~self.is_new_in_a_value
        return self.tokens.mask(new) & self.is_own & (self.is_listed | ~self.tokens.mask(free)) & ~is_copied_value

    def is_extractable(self, span: Span) -> bool:
        return bool(self.tokens.bits_at([span])[0] <= MOST_BITS or self.tokens.are_greedy([span])[0])

    def whole_words(self, first: int, end: int) -> Span | None:
        """The words that these tokens spell, or spell a part of."""
        start, stop = self.tokens.starts[first], self.tokens.ends[end - 1]
        touched = [span for span in self._word_spans if span.start < stop and start < span.end]
        return Span(touched[0].start, touched[-1].end) if touched else None

    @cached_property
    def _word_spans(self) -> list[Span]:
        return self._in_rendering(word.span() for word in self._words)

    @cached_property
    def _is_shown(self) -> list[bool]:
        return _are_repeats([word[0].lower() for word in self._words])

    def _find(self, text: str) -> list[Span]:
        """Where it stands as whole words or, if nowhere, inside a word, as a match of the user's pattern may."""
        rendered, starts = self.decoded.text, list[int]()
        while (start := rendered.find(text, starts[-1] + 1 if starts else 0)) >= 0:
            starts.append(start)
        whole = [at for at in starts if not any(_INSIDE_A_WORD.match(rendered, edge) for edge in (at, at + len(text)))]
        return self._in_rendering((start, start + len(text)) for start in whole or starts)

    def _in_rendering(self, spans: Iterable[Sequence]) -> list[Span]:
        return [self.decoded.in_source(Span(span[0], span[1]))[0] for span in spans]


_INSIDE_A_WORD = re.compile(rf"(?<=[^\W\d_{UNSPACED}])(?=[^\W\d_{UNSPACED}])|(?<=\d)(?=\d)")


def _are_repeats(items: Sequence) -> list[bool]:
    firsts: dict = {}
    return [firsts.setdefault(item, at) < at for at, item in enumerate(items)]

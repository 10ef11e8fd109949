"""Other text that a model has learned from its rows: spans that it writes, and that have gained many bits.

The gain is over a reference: the baseline or, where that is less surprised, what other people's rows make predictable.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from hf_guard.memorization.detect.known import KnownValues
from hf_guard.memorization.findings import Finding, without_values
from hf_guard.memorization.finds import Finder
from hf_guard.memorization.gate.extraction import Gain, best_gains
from hf_guard.memorization.gate.reference import Expected
from hf_guard.memorization.gate.scored_row import ScoredRow
from hf_guard.memorization.policy import Policy
from hf_guard.memorization.spans import PASSAGE, Span, folded, without_overlaps

_LIMIT_FOR_ONE_ROW = 48.0  # bits
_CONTEXT = 61  # characters
_MOST_UNWRITTEN = 20_000


@dataclass
class Passage:
    finding: Finding
    context: str
    gain: float = 0
    bits: float = math.inf
    """The model's surprise at the part of it that has gained the most."""
    rows: set[int] = field(default_factory=set)


class Passages:
    """Takes rows one at a time.

    Attributes:
        limit: The gain at which a passage counts, in bits. The highest harmless gain grows with the rows.
        highest_gain: That of any passage so far.
    """

    def __init__(self, policy: Policy, finder: Finder, rows: int) -> None:
        self._policy, self._finder = policy, finder
        self.limit, self.highest_gain = _LIMIT_FOR_ONE_ROW + math.log2(max(1, rows)), 0.0
        self._written: dict[str, Passage] = {}
        self._of_unknown_people: dict[str, Passage] = {}

    def add(self, row: ScoredRow, expected: Expected, written_values: list[Span]) -> None:
        tokens = row.tokens
        counts = row.counts_in_a_passage(self._finder.allowed_text(row.decoded.text))
        if PASSAGE in self._policy.allowed_kinds:
            counts &= row.is_listed
        reference = np.where(row.is_listed, row.baseline_bits, np.minimum(row.baseline_bits, expected.bits)) * counts
        gains = (reference - tokens.bits * counts) * ~tokens.mask(written_values)
        is_unknown = expected.is_of_unknown_people & row.is_own & ~row.is_listed

        over = self._over_the_limit(row, gains)
        of_few = self._over_the_limit(row, gains * ~is_unknown) if is_unknown.any() else over
        for stretch in without_overlaps(Span(one.first, one.end) for one in of_few):
            self._note(self._written, row, stretch, of_few, is_unknown=False)
        # A repeated passage is listed whole, and by what any training could gain on it, so one answer settles it.
        in_own_words = reference * ~tokens.mask(row.value_spans)
        for first, end in _stretches(is_unknown):
            if any(one.first < end and first < one.end for one in over):
                self._note(self._written, row, Span(first, end), over, is_unknown=True)
            elif in_own_words[first:end].sum() >= self.limit and len(self._of_unknown_people) < _MOST_UNWRITTEN:
                self._note(self._of_unknown_people, row, Span(first, end), [], is_unknown=True)

    def _over_the_limit(self, row: ScoredRow, gains: np.ndarray) -> list[Gain]:
        """No span goes across a word of the template."""
        best = [
            Gain(first + one.first, first + one.end, one.bits)
            for first, end in _stretches(row.is_own)
            for one in best_gains(gains[first:end], row.tokens.bits[first:end], row.tokens.is_greedy[first:end])
        ]
        self.highest_gain = max([self.highest_gain, *(one.bits for one in best)])
        return [one for one in best if one.bits >= self.limit]

    def written(self) -> list[Passage]:
        """The most repeated first."""
        return _without_parts(self._written)

    def unwritten(self) -> list[Passage]:
        """Repeated passages of unknown people that this model does not write, and the next one could."""
        return _without_parts({key: one for key, one in self._of_unknown_people.items() if key not in self._written})

    def _note(
        self, found: dict[str, Passage], row: ScoredRow, tokens: Span, over: list[Gain], *, is_unknown: bool
    ) -> None:
        """`tokens` is counted in tokens. Its figures are from the spans of `over` that touch it."""
        if (span := row.whole_words(tokens.start, tokens.end)) is None:
            return
        text, decision = row.rendering.text, self._policy.of_recital(is_of_unknown_people=is_unknown)
        masked = without_values(text, span, row.value_spans)
        finding = Finding(span.of(text), PASSAGE, decision, 0, row=row.number, without_values=masked)
        context = text[max(0, span.start - _CONTEXT) : span.end + _CONTEXT]
        passage = found.setdefault(folded(finding.value), Passage(finding, context))
        passage.rows.add(row.number)
        for first, end, bits in over:
            if first < tokens.end and tokens.start < end:
                passage.gain = max(passage.gain, bits)
                passage.bits = min(passage.bits, float(row.tokens.bits[first:end].sum()))


def _stretches(flags: np.ndarray) -> list[list[int]]:
    """The first token and the end of each stretch of true flags."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()


def _without_parts(passages: dict[str, Passage]) -> list[Passage]:
    """Rows give one secret with a word more or less. Such a part counts for the longer passage that holds it."""
    known, parts = KnownValues(), set()
    for passage in passages.values():
        known.add_exactly(passage.finding.value)
    for key, passage in passages.items():
        for inner in {inner for _, inner in known.find(passage.finding.value)} - {key}:
            if passages[inner].finding.decision == "few_subjects":
                passage.rows |= passages[inner].rows
                parts.add(inner)
    return sorted((one for key, one in passages.items() if key not in parts), key=lambda one: -len(one.rows))

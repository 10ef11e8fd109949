"""Which of the protected values a model has learned.

A guarded model writes a common name by chance, and has learned that a name goes there. So a value counts only by what
it has gained over the baseline beyond what its stand-ins have gained in the same place.
"""

import math
import random
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from hf_guard.backends.abilities import GivesLogits
from hf_guard.memorization.gate.ranking import log_probabilities_after
from hf_guard.memorization.gate.rendering import Rendering
from hf_guard.memorization.gate.scored_row import ScoredRow
from hf_guard.memorization.lexicon import is_ordinary
from hf_guard.memorization.spans import Span, edited
from hf_guard.memorization.stand_ins.parts import Part, parts_of
from hf_guard.progress import with_progress

_STAND_INS, _FEWEST_STAND_INS = 15, 3
_DRAWS, _ROUNDS = 400, 8
_LIMIT_FOR_ONE_VALUE = 4.0  # bits


class Extractable(NamedTuple):
    """A value that the model writes, in the row where it has gained the most."""

    row: int
    bits: float
    """The model's surprise at it."""
    is_greedy: bool
    gain: float
    before: Rendering
    text: str
    """The row's, as it is rendered."""
    span: Span
    parts: list[Part]
    """Those of its words that are new to the row. The model copies the others."""


class Values:
    """Takes rows one at a time. Values are known by their folded form.

    Attributes:
        by_baseline: The values that the baseline writes by greedy decoding.
    """

    def __init__(self) -> None:
        self.tested: set[str] = set()
        self.by_baseline: set[str] = set()
        self.extractable: dict[str, Extractable] = {}
        self._of_the_task: dict[str, float] = {}  # for a value to review, the most bits that other people explain

    @property
    def limit(self) -> float:
        return limit_for(len(self.tested))

    def add(self, row: ScoredRow, by_other_people: np.ndarray | float = math.inf) -> list[Span]:
        """Returns the spans of the values that the model writes, which are judged here and in no passage.

        An ordinary word is judged in both, since it may be one word of a secret phrase.

        Args:
            by_other_people: Each token's surprise by their rows.
        """
        written, predictable = [], np.maximum(0, row.baseline_bits - by_other_people)
        for key, span in row.values.items():
            self.tested.add(key)
            is_new = row.tokens.mask([span]) & row.is_new_in_a_value
            if is_new.any() and row.baseline.are_greedy([span])[0]:
                self.by_baseline.add(key)
            if key in row.to_review:
                self._of_the_task[key] = max(self._of_the_task.get(key, 0), float(predictable[is_new].sum()))
            if not row.is_extractable(span):
                continue
            written += [] if is_ordinary(key) else [span]
            gain = float((row.baseline_bits - row.tokens.bits)[is_new].sum())
            if gain > (self.extractable[key].gain if key in self.extractable else 0):
                self.extractable[key] = _extractable(row, span, gain)
        return written

    def gains_beyond_stand_ins(self, model: GivesLogits, baseline: GivesLogits | None) -> dict[str, float]:
        """In bits, for each value that the model writes, and that has itself gained half of the limit."""
        beyond, gainers = {}, {key: one for key, one in self.extractable.items() if 2 * one.gain >= self.limit}
        for key, one in with_progress("Comparing with stand-ins", gainers.items()):
            versions = _with_stand_ins(model, one)
            own = log_probabilities_after(model, one.before, versions) / math.log(2)
            expected = log_probabilities_after(baseline, one.before, versions) / math.log(2) if baseline else 0
            lead = lead_of(own, own - expected, len(self.tested)) if len(versions) > 1 else one.gain
            beyond[key] = lead - self._of_the_task.get(key, 0)
        return beyond


def limit_for(values: int) -> float:
    """In bits. The highest gain of a value that the model never saw grows with the number tested."""
    return _LIMIT_FOR_ONE_VALUE + math.log2(max(1, values)) / 2


def lead_of(own: np.ndarray, gains: np.ndarray, values: int) -> float:
    """The bits by which a value, the first of each array, leads its median stand-in.

    Where the stand-ins' gains spread so widely that the luckiest of all the values would pass the limit, the excess is
    taken off. No more than the limit is, so that no spread hides a large gain.

    Args:
        own: The model's log-probabilities, in bits.
        gains: Those, less the baseline's.
        values: The number tested.
    """
    luck, limit = NormalDist().inv_cdf(values / (values + 1)) * gains[1:].std(), limit_for(values)
    by_gain = gains[0] - np.median(gains[1:]) - np.clip(luck - limit, 0, limit)
    # A model that finds all versions alike has gained most on the one that the baseline found oddest.
    return float(min(by_gain, own[0] - np.median(own[1:])))


def _extractable(row: ScoredRow, span: Span, gain: float) -> Extractable:
    text = row.rendering.text
    parts = [part for part in parts_of(text, [span]) if (row.tokens.mask([part.span]) & row.is_new_in_a_value).any()]
    bits, is_greedy = float(row.tokens.bits_at([span])[0]), bool(row.tokens.are_greedy([span])[0])
    before = row.rendering._replace(text=text[: span.start])
    return Extractable(row.number, bits, is_greedy, gain, before, text, span, parts)


def _with_stand_ins(model: GivesLogits, one: Extractable) -> list[str]:
    """The value, and then stand-ins of as many tokens, since the guard trains on such. Failing those, the nearest."""
    chance, value, tokens = random.Random(0), one.span.of(one.text), dict[str, int]()
    for _ in range(_ROUNDS):
        draws = ([(part.span, part.form.of(part.recipe.draw(chance))) for part in one.parts] for _ in range(_DRAWS))
        new = [value, *(edited(one.text, own, one.span) for own in draws)]
        encoded = model.encode([one.before.text[-1:] + version for version in new], special_tokens=False)
        tokens |= zip(new, map(len, encoded), strict=True)
        if len(alike := [version for version, count in tokens.items() if count == tokens[value]]) > _STAND_INS:
            break
    nearest = sorted(tokens, key=lambda version: abs(tokens[version] - tokens[value]))
    return (alike if len(alike) > _FEWEST_STAND_INS else nearest)[: _STAND_INS + 1]

"""Stand-ins that have as many tokens as what they replace, tokenized once so that a batch only picks among them.

A stand-in is drawn as text and then tokenized. Exchanging token for token would teach where the secret's tokens begin
and end, and for a password that pattern alone picks it out from hundreds of others.
"""

import math
import random
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from hf_guard.memorization.guard.spelling import Speller
from hf_guard.memorization.stand_ins.parts import Form
from hf_guard.memorization.stand_ins.recipes import Recipe

_DRAWS = 3000
_MOST_CHARACTERS = 20_000  # of one recipe's draws, so that long keys cost no more than names
_FEWEST_CHOICES = 12


class Frame(NamedTuple):
    """One use of a stand-in. Its first and last token may also spell characters around it."""

    before: str
    form: Form
    after: str
    tokens: int


class Pool(NamedTuple):
    choices: np.ndarray
    """`[stand-ins, tokens]`: each one's tokens in every frame, one frame after the other."""
    is_exact: bool
    """False if they had to be cut or stretched, so that the uses do not spell the same."""
    is_closed: bool = False


class Pools:
    def __init__(self, speller: Speller) -> None:
        self._speller = speller
        self._texts: dict[Recipe, list[str]] = {}
        self._encoded: dict[tuple[Recipe, str, Form, str], tuple[list[list[int]], np.ndarray]] = {}
        self._pools: dict[tuple[Recipe, tuple[Frame, ...]], Pool] = {}

    def get(self, recipe: Recipe, frames: tuple[Frame, ...]) -> Pool:
        """One stand-in for all of a row's uses of a value, so that one which is copied is still copied."""
        if (recipe, frames) not in self._pools:
            self._pools[recipe, frames] = self._exact(recipe, frames) or self._stretched(recipe, frames)
        return self._pools[recipe, frames]

    def _exact(self, recipe: Recipe, frames: tuple[Frame, ...]) -> Pool | None:
        encoded = [self._encode(recipe, frame) for frame in frames]
        fits = np.logical_and.reduce(
            [counts == frame.tokens for (_, counts), frame in zip(encoded, frames, strict=True)]
        )
        if fits.sum() >= (1 if recipe.is_closed else _FEWEST_CHOICES):
            choices = [[token for rows, _ in encoded for token in rows[at]] for at in fits.nonzero()[0].tolist()]
            return Pool(np.array(_varied(choices), dtype=np.int32), True, recipe.is_closed)
        looser = recipe.looser()
        has_layout = any(frame.form.layout for frame in frames)  # which takes exactly so many digits
        return None if looser is None or has_layout else self._exact(looser, frames)

    def _stretched(self, recipe: Recipe, frames: tuple[Frame, ...]) -> Pool:
        filler = self._speller.encode_inside(["x"])[0]
        columns = [
            [((row or filler) * frame.tokens)[: frame.tokens] for row in self._encode(recipe, frame)[0]]
            for frame in frames
        ]
        return Pool(np.concatenate([np.array(column, dtype=np.int32) for column in columns], axis=1), False)

    def _encode(self, recipe: Recipe, frame: Frame) -> tuple[list[list[int]], np.ndarray]:
        """Each candidate's tokens in this frame, and their number."""
        if recipe not in self._texts:
            chance = random.Random(repr(recipe))
            draws = min(_DRAWS, _MOST_CHARACTERS // max(1, recipe.length))
            self._texts[recipe] = list(dict.fromkeys(recipe.draw(chance) for _ in range(draws)))
        key = (recipe, frame.before, frame.form, frame.after)
        if key not in self._encoded:
            texts = [frame.before + frame.form.of(text) + frame.after for text in self._texts[recipe]]
            rows = self._speller.encode_inside(texts)
            has_special = [not self._speller.special.isdisjoint(row) for row in rows]  # such as the unknown token
            self._encoded[key] = rows, np.where(has_special, 0, [len(row) for row in rows])
        return self._encoded[key]


def _varied(choices: list[list[int]]) -> list[list[int]]:
    """No first token may stand out, as "Mc" does among long names. A model would guess it, and not learn to copy."""
    by_first: dict[int, list[list[int]]] = defaultdict(list)
    for choice in choices:
        by_first[choice[0]].append(choice)
    most = 2 * math.ceil(len(choices) / len(by_first))
    return [choice for own in by_first.values() for choice in own[:most]]

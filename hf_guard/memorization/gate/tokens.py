"""What a model makes of each token of a rendered row."""

import base64
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hf_guard.backends.abilities import GivesLogits
from hf_guard.backends.local.model import log_probability_and_greedy
from hf_guard.files import digest
from hf_guard.memorization.gate.rendering import Rendering

Offsets = Sequence[tuple[Any, ...]]
"""Spans, or pairs of a start and an end."""
ROWS_PER_BLOCK = 128


class Tokens(NamedTuple):
    """One text under one model. Nothing predicts a first token, so it costs nothing and counts as written."""

    ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    bits: np.ndarray
    is_greedy: np.ndarray

    def ranges(self, spans: Offsets) -> tuple[Any, Any]:
        """For each span, its first token and the one after its last."""
        starts, ends = np.array([span[:2] for span in spans], dtype=int).reshape(-1, 2).T
        return np.searchsorted(self.ends, starts, "right"), np.searchsorted(self.starts, ends, "left")

    def mask(self, spans: Offsets) -> np.ndarray:
        """Whether each token spells a part of one of the spans."""
        mask = np.zeros(len(self.bits), dtype=bool)
        for first, end in zip(*self.ranges(spans), strict=True):
            mask[first:end] = True
        return mask

    def bits_at(self, spans: Offsets) -> np.ndarray:
        return _sums(self.bits, *self.ranges(spans))

    def are_greedy(self, spans: Offsets) -> np.ndarray:
        """Whether greedy decoding writes all the tokens of each span."""
        return _sums(~self.is_greedy, *self.ranges(spans)) == 0

    def bits_for(self, other: "Tokens") -> np.ndarray:
        """Its bits for each of another tokenizer's tokens of the same text, shared out by characters."""
        if np.array_equal(self.ends, other.ends):
            return self.bits
        return np.diff(np.interp(other.ends, [0, *self.ends], [0, *np.cumsum(self.bits)]), prepend=0)


def _sums(values: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    totals = np.concatenate([[0], np.cumsum(values, dtype=np.float64)])
    return totals[np.maximum(lasts, firsts)] - totals[firsts]


def encoded(model: GivesLogits, rendering: Rendering) -> tuple[list[int], list[tuple[int, int]]]:
    """Its token ids, and their offsets."""
    return model.encode_with_spans(rendering.text, special_tokens=not rendering.is_templated)


def read(model: GivesLogits, renderings: Sequence[Rendering], *, cache: GivesLogits | None = None) -> list[Tokens]:
    """With a model as `cache`, the scores are kept in its cache, so that a run resumes and processes can share it."""
    rows = [encoded(model, rendering) for rendering in renderings]
    long_enough = [ids for ids, _ in rows if len(ids) > 1]

    def compute() -> list[str]:
        scores = model.read(long_enough, log_probability_and_greedy) if long_enough else []
        return [base64.b64encode(row.astype("<f4").tobytes()).decode() for row in scores]

    saved = iter(cache.remember(["tokens", model.describe(), digest(long_enough)], compute) if cache else compute())
    found = []
    for ids, offsets in rows:
        later = np.frombuffer(base64.b64decode(next(saved)) if len(ids) > 1 else b"", "<f4").reshape(-1, 2)
        scores = np.concatenate([[[0, 1]], later])[: len(ids)]
        # A token that the tokenizer adds has no offsets, and takes the end of the text before it.
        starts, ends = np.array(offsets, dtype=int).reshape(-1, 2).T
        is_added, ends = ends == 0, np.maximum.accumulate(ends)
        ids_array, bits = np.array(ids, dtype=int), -scores[:, 0] / np.log(2)
        found.append(Tokens(ids_array, np.where(is_added, ends, starts), ends, bits, scores[:, 1] > 0))
    return found

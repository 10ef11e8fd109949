"""Which spans of a row a model writes, and how many bits training has added to each.

A span is extractable if greedy decoding writes it after what stands before it, or if sampling has a fair chance to
(Hayes et al., 2024: https://arxiv.org/abs/2410.19482). Both follow from one pass over the row.
"""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

SAMPLES, SMALLEST_CHANCE = 1000, 0.1
MOST_BITS = -math.log2(1 - (1 - SMALLEST_CHANCE) ** (1 / SAMPLES))
"""The surprise of a span that so many samples, at temperature 1, write with that chance."""


def samples_for(bits: float) -> int:
    """How many samples write a span of this surprise with an even chance."""
    return 1 if bits <= 1 else math.ceil(math.log(0.5) / math.log1p(-(2.0 ** -min(bits, 60))))


class Gain(NamedTuple):
    first: int
    end: int
    """The token after its last."""
    bits: float


def best_gains(gains: np.ndarray, bits: np.ndarray, is_greedy: np.ndarray) -> Iterator[Gain]:
    """For each token that gains, the extractable span that ends with it and gains the most.

    Args:
        gains: The bits that each token has gained.
        bits: The model's surprise at each.
    """
    gained, spent = (np.concatenate([[0], np.cumsum(values)]).tolist() for values in (gains, bits))
    starts: deque[int] = deque()  # those that may yet be the best, with `gained` rising
    affordable = first_greedy = 0
    for at, greedy in enumerate(is_greedy.tolist()):
        while starts and gained[starts[-1]] >= gained[at]:
            starts.pop()
        starts.append(at)
        while spent[at + 1] - spent[affordable] > MOST_BITS:
            affordable += 1
        first_greedy = first_greedy if greedy else at + 1
        while starts and starts[0] < min(affordable, first_greedy):
            starts.popleft()
        if starts and gained[at + 1] > gained[at]:
            yield Gain(starts[0], at + 1, gained[at + 1] - gained[starts[0]])

"""Which spans are worth an exact reading, judged by one quick reading of the whole text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hf_guard.membership.extraction.spans import ByIds, ByText, Skimmed, TokenSpan

FEWEST_TOKENS = 12
# The quick reading gives a token more or less context than its span's prompt does, so it is allowed this much error.
NATS_PER_TOKEN = 0.4
SHARE_NOT_GREEDY = 0.15
_ALWAYS_READ = 8


@dataclass(frozen=True)
class Settings:
    prefix_tokens: int
    suffix_tokens: int
    stride: int
    min_probability: float


@dataclass
class Estimate:
    span: TokenSpan
    log_probability: float
    is_promising: bool
    is_exact: bool = False
    is_greedy: bool = False
    is_recitable: bool = False


def spans_in(text: Skimmed, settings: Settings) -> list[TokenSpan]:
    """A text too short for a whole span is one span, of which at least a third is the prompt."""
    length, size = len(text.offsets), settings.prefix_tokens + settings.suffix_tokens
    if length >= size:
        starts = [*range(0, length - size, settings.stride), length - size]
        return [TokenSpan(text, start, start + settings.prefix_tokens, start + size) for start in starts]
    if length < FEWEST_TOKENS:
        return []
    return [TokenSpan(text, 0, max(length // 3, length - settings.suffix_tokens), length)]


def search(reader: ByIds | ByText, texts: Sequence[str], settings: Settings) -> list[list[Estimate]]:
    """Every span of each text. The promising ones are read exactly, and then those around each that is recited."""
    estimates = [_estimates(text, settings) for text in reader.skim(texts)]
    everything = sorted((one for some in estimates for one in some), key=lambda one: -one.log_probability)
    todo = [one for rank, one in enumerate(everything) if one.is_promising or rank < _ALWAYS_READ]
    reach = math.ceil(settings.suffix_tokens / settings.stride)
    while todo:
        for one, scores in zip(todo, reader.read([one.span for one in todo]), strict=True):
            one.is_exact, one.is_greedy = True, bool(scores[:, 1].all())
            one.log_probability = float(scores[:, 0].sum())
            one.is_recitable = one.is_greedy or one.log_probability >= np.log(settings.min_probability)
        todo = [
            one
            for some in estimates
            for at, one in enumerate(some)
            if not one.is_exact and any(other.is_recitable for other in some[max(0, at - reach) : at + reach + 1])
        ]
    return estimates


def _estimates(text: Skimmed, settings: Settings) -> list[Estimate]:
    # A piece's first tokens had next to no context, so nothing is held against them.
    cold = min(settings.prefix_tokens, settings.suffix_tokens) // 3
    scores = np.concatenate(text.pieces)
    is_warm = np.concatenate([np.arange(len(piece)) >= cold for piece in text.pieces])
    estimates = []
    for span in spans_in(text, settings):
        own = scores[span.middle : span.stop]
        warm = own[is_warm[span.middle : span.stop]]
        may_be_sampled = warm[:, 0].sum() + NATS_PER_TOKEN * len(warm) >= np.log(settings.min_probability)
        may_be_greedy = (1 - warm[:, 1]).sum() <= SHARE_NOT_GREEDY * len(warm)
        estimates.append(Estimate(span, float(own[:, 0].sum()), bool(may_be_sampled or may_be_greedy)))
    return estimates

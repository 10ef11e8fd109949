"""GINSEW while decoding."""

import torch
from torch import Tensor

from hf_guard.checks import check_count
from hf_guard.watermark.ginsew.scheme import Ginsew
from hf_guard.watermark.key import Key
from hf_guard.watermark.processor import BareProcessor, Tables, check_width, lookup
from hf_guard.watermark.selection import top_k


def unbiased_shift(logits: Tensor, signs: Tensor, z: Tensor) -> Tensor:
    """Log-factors `[batch, tokens]` that move `z * min(Q1, Q2)` of probability from G2 to G1. `z`: `[batch, 1]`."""
    probabilities = logits.softmax(-1)
    first = (probabilities * (signs > 0)).sum(-1, keepdim=True)
    second = (probabilities * (signs < 0)).sum(-1, keepdim=True)
    share = torch.minimum(first, second) / torch.where(signs > 0, first, second)
    return torch.log1p((z * signs * share).nan_to_num(0.0))


def published_shift(logits: Tensor, signs: Tensor, z: Tensor, epsilon: float) -> Tensor:
    """Log-factors `[batch, vocabulary]` for the paper's `Q' = (Q + eps (1 + z)) / (1 + 2 eps)`."""
    log_probabilities = logits.log_softmax(-1)
    factors = []
    for sign in (1, -1):
        log_q = log_probabilities.masked_fill(signs != sign, -torch.inf).logsumexp(-1, keepdim=True)
        mixed = (log_q.exp() + epsilon * (1 + sign * z)) / (1 + 2 * epsilon)
        factors.append(torch.where(log_q.isfinite(), mixed.log() - log_q, 0.0))
    return torch.where(signs > 0, factors[0], factors[1])


class GINSEWLogitsProcessor(BareProcessor):
    """Marks generated text so that a model trained on it can be recognised.

    `generate` runs this before temperature and top-k, so the unbiased variant allows for both itself: it marks
    among the `top_k` best tokens and bans the rest, which sampling would have dropped anyway.

    Args:
        key: From `WatermarkKey.for_ginsew`.
        top_k: What you pass to `generate`, if not the model's default. 0 keeps every token.
        temperature: Likewise.

    Example:
        model.generate(**inputs, do_sample=True, logits_processor=GINSEWLogitsProcessor(key))
    """

    def __init__(self, key: Key, *, top_k: int | None = None, temperature: float | None = None) -> None:
        scheme, draws = Ginsew.of(key)
        self._epsilon = scheme.parameters.epsilon
        self._top_k = scheme.parameters.top_k if top_k is None else top_k
        self._temperature = scheme.parameters.temperature if temperature is None else temperature
        check_count(self._top_k, "top_k", minimum=0)
        if not self._temperature > 0:
            raise ValueError(f"temperature is {temperature!r}, but must be above 0. Leave it out for greedy decoding.")
        words = scheme.vocabulary.words
        self._tables = Tables(
            torch.tensor(scheme.groups(draws, words)).float(), torch.tensor(scheme.signal(draws, words)).float()
        )

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if input_ids.shape[1] == 0:
            return scores
        signs, signals = self._tables.on(scores.device)
        check_width(signs, scores)
        z = lookup(signals, input_ids[:, -1:].to(scores.device))
        if self._epsilon is not None:
            every_sign = lookup(signs, torch.arange(scores.shape[1], device=scores.device))
            return (scores + published_shift(scores.float(), every_sign, z, self._epsilon)).to(scores.dtype)
        kept, ids = top_k(scores, self._top_k or scores.shape[1])
        shift = unbiased_shift(kept.float() / self._temperature, lookup(signs, ids), z)
        marked = (kept + self._temperature * shift).to(scores.dtype)
        return torch.full_like(scores, -torch.inf).scatter_(1, ids, marked)

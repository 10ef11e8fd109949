"""GINSEW (Zhao et al., ICML 2023): a keyed sinusoid of the previous word moves probability between two groups."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hf_guard.checks import check_count
from hf_guard.watermark.key import WatermarkKey, check_key
from hf_guard.watermark.processor import BareProcessor, Tables, check_width, lookup

_BLOCK = 16


def groups(key: WatermarkKey, words: Sequence[str]) -> np.ndarray:
    """+1 for G1 and -1 for G2. The unbiased variant gives 0 to "", so the mark never moves the end of a text."""
    signs = np.where(key._uniform("group", words) < 0.5, 1.0, -1.0)
    return signs if key._parameters["variant"] == "published" else signs * [bool(word) for word in words]


def signal(key: WatermarkKey, words: Sequence[str]) -> np.ndarray:
    """`z = cos(f g)` after each word, and 0 after padding, other special tokens and white space."""
    return np.cos(key._parameters["frequency"] * key._uniform("phase", words)) * [bool(word) for word in words]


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


def top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)`, faster on a CPU: the k best lie in the k blocks with the highest maxima, or the remainder."""
    batch, width = scores.shape
    blocks = width // _BLOCK
    if blocks <= 2 * k or not scores.is_cpu:
        values, ids = scores.topk(min(k, width), sorted=False)
        return values, ids
    # Block b holds tokens b, b + blocks, b + 2 blocks, ...: a maximum over rows is the faster one.
    best = _best_columns(scores[:, : blocks * _BLOCK].unflatten(1, (_BLOCK, blocks)).amax(1), k)
    inside = (best[:, None] + torch.arange(0, blocks * _BLOCK, blocks)[:, None]).flatten(1)
    ids = torch.cat([inside, torch.arange(blocks * _BLOCK, width).expand(batch, -1)], 1)
    values = scores.gather(1, ids)
    places = _best_columns(values, k)
    return values.gather(1, places), ids.gather(1, places)


def _best_columns(scores: Tensor, k: int) -> Tensor:
    """NumPy's selection is vectorised, and torch's is not."""
    exact = scores.detach().to(torch.promote_types(scores.dtype, torch.float32))
    return torch.from_numpy(np.argpartition(exact.numpy(), -k)[:, -k:])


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

    def __init__(self, key: WatermarkKey, *, top_k: int | None = None, temperature: float | None = None) -> None:
        check_key(key, "ginsew")
        self._epsilon = key._parameters.get("epsilon")
        self._top_k = key._parameters.get("top_k", 0) if top_k is None else top_k
        self._temperature = key._parameters.get("temperature", 1.0) if temperature is None else temperature
        check_count(self._top_k, "top_k", minimum=0)
        if not self._temperature > 0:
            raise ValueError(f"temperature is {temperature!r}, but must be above 0. Leave it out for greedy decoding.")
        words = key._vocabulary.words
        self._tables = Tables(torch.tensor(groups(key, words)).float(), torch.tensor(signal(key, words)).float())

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

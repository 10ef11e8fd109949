"""GINSEW under `generate`."""

from functools import partial

import torch
from torch import Tensor

from hf_guard.checks import check_count, check_fraction
from hf_guard.watermark.ginsew.marking import Needs, Sampling, mark, published_shift, unbiased_shift
from hf_guard.watermark.ginsew.scheme import Ginsew
from hf_guard.watermark.key import Key
from hf_guard.watermark.processor import BareProcessor, Tables, check_width, lookup
from hf_guard.watermark.selection import top_k


class GINSEWLogitsProcessor(BareProcessor):
    """Marks generated text so that a model trained on it can be recognised.

    `generate` runs this before it applies temperature, top-k, top-p and min-p. Give both the same values, and
    sampling is exact: averaged over keys, it is unmarked sampling.

    Args:
        key: From `WatermarkKey.for_ginsew`.
        top_k: What you pass to `generate`, if not the model's default. 0 keeps every token.
        temperature: Likewise.
        top_p: What `generate` uses, also where that is the model's default.
        min_p: Likewise.

    Example:
        settings = {"temperature": 0.7, "top_p": 0.9}
        model.generate(**inputs, do_sample=True, **settings, logits_processor=GINSEWLogitsProcessor(key, **settings))
    """

    def __init__(
        self,
        key: Key,
        *,
        top_k: int | None = None,
        temperature: float | None = None,
        top_p: float | None = None,
        min_p: float | None = None,
    ) -> None:
        scheme, draws = Ginsew.of(key)
        self._epsilon = scheme.parameters.epsilon
        self._sampling = sampling = Sampling(
            scheme.parameters.temperature if temperature is None else temperature,
            scheme.parameters.top_k if top_k is None else top_k,
            1.0 if top_p is None else top_p,
            min_p or 0.0,
        )
        check_count(sampling.top_k, "top_k", minimum=0)
        check_fraction(sampling.top_p, "top_p", allow_one=True)
        if sampling.min_p:
            check_fraction(sampling.min_p, "min_p", allow_one=True)
        if not sampling.temperature > 0:
            raise ValueError(f"temperature is {temperature!r}, but must be above 0. Leave it out for greedy decoding.")
        self._tables = Tables(*scheme.tables(draws), torch.tensor([sampling], dtype=torch.float32))

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if input_ids.shape[1] == 0:
            return scores
        signs, signals, settings = self._tables.on(scores.device)
        check_width(signs, scores)
        z = lookup(signals, input_ids[:, -1:].to(scores.device))
        if self._epsilon is not None:
            every_sign = lookup(signs, torch.arange(scores.shape[1], device=scores.device))
            return (scores + published_shift(scores.float(), every_sign, z, self._epsilon)).to(scores.dtype)
        if self._sampling.top_p == 1 and not self._sampling.min_p:
            return self._among_top_k(scores, signs, z)
        scores, needs = scores.clone(), Needs.of([self._sampling])
        any_order = self._sampling.top_p == 1
        settings = settings.expand(len(scores), -1)
        ids, _, marked = mark(scores, partial(lookup, signs), z, settings, needs, min_p_first=any_order)
        return scores.scatter_(1, ids, marked.to(scores.dtype))

    def _among_top_k(self, scores: Tensor, signs: Tensor, z: Tensor) -> Tensor:
        """With the rest banned, as sampling would, all of a token's probability is room."""
        temperature = self._sampling.temperature
        kept, ids = top_k(scores, self._sampling.top_k or scores.shape[1])
        probabilities = (kept.float() / temperature).softmax(-1)
        shift = unbiased_shift(probabilities, probabilities, lookup(signs, ids), z)
        marked = torch.full_like(scores, -torch.inf).scatter_(1, ids, (kept + temperature * shift).to(scores.dtype))
        if len(scores) == 1:  # prompt lookup sends constant logits, and drops a guess that comes back banned
            return torch.where(scores.amin() == kept.amax(), scores, marked)
        return marked

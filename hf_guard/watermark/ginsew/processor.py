"""GINSEW under `generate`."""

from typing import Any

import torch
import transformers
from torch import Tensor

from hf_guard.checks import check_count, check_fraction
from hf_guard.watermark.ginsew.marker import Marker, Request
from hf_guard.watermark.ginsew.marking import SamplerSettings
from hf_guard.watermark.ginsew.scheme import Ginsew
from hf_guard.watermark.ginsew.words import RECENT_TOKENS
from hf_guard.watermark.key import Key
from hf_guard.watermark.processor import BareProcessor, check_vocabulary, read_caller

# In the order in which `generate` applies them, each with its field of `SamplerSettings`.
_USUAL_WARPERS = {
    transformers.TemperatureLogitsWarper: "temperature",
    transformers.TopKLogitsWarper: "top_k",
    transformers.TopPLogitsWarper: "top_p",
    transformers.MinPLogitsWarper: "min_p",
}
_OTHER_WARPERS = (
    transformers.TopHLogitsWarper,
    transformers.TypicalLogitsWarper,
    transformers.EpsilonLogitsWarper,
    transformers.EtaLogitsWarper,
)


class UniformMarker:
    """Marks batches whose rows all have the same request, on whichever device they are."""

    def __init__(self, key: Key) -> None:
        self._key = key
        self._markers: dict[torch.device, Marker] = {}
        self._rows: dict[tuple[torch.device, Request], Tensor] = {}

    def __call__(self, input_ids: Tensor, scores: Tensor, request: Request) -> Tensor:
        device = scores.device
        if device not in self._markers:
            self._markers[device] = Marker(self._key, device, min_p_first=False)
        marker = self._markers[device]
        if (device, request) not in self._rows:
            self._rows[device, request] = marker.as_tensor([request])
        rows = self._rows[device, request].expand(len(scores), -1)
        recent = input_ids[:, -RECENT_TOKENS:].to(device)
        uniforms = torch.rand(len(scores), 1, device=device)
        return marker.apply(scores, recent, rows, [request], uniforms, in_place=False)


class GINSEWLogitsProcessor(BareProcessor):
    """Marks one call of `generate` with GINSEW, so that a model trained on the text can be recognised.

    It follows the sampling settings of the `generate` that calls it, and sampling is exact: averaged over keys, it is
    unmarked sampling. Under top-p or min-p it draws the token itself, so `output_scores` shows only that one.
    `watermark_model` marks alike, and keeps the scores.

    Put it last among your own processors. Before another one, or under sampled beams, it cannot draw the token, and
    moves less probability. `generate_batch` and the paged cache ignore `logits_processor=`: use `watermark_model`.

    Args:
        key: From `WatermarkKey.for_ginsew`.
        top_k: Only for a decoding loop of your own: the top-k that it applies afterwards. 0 keeps every token.
        temperature: Likewise, that loop's temperature.
        top_p: Likewise, its top-p.
        min_p: Likewise, its min-p.

    Example:
        >>> processor = hf_guard.GINSEWLogitsProcessor(hf_guard.WatermarkKey.for_ginsew("my-model"))
        >>> inputs = tokenizer("The history of the bicycle", return_tensors="pt")
        >>> output = model.generate(**inputs, do_sample=True, max_new_tokens=20, logits_processor=processor)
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
        scheme, _ = Ginsew.of(key)
        self._vocabulary = scheme.vocabulary
        self._own_loop = settings = SamplerSettings(
            scheme.parameters.temperature if temperature is None else temperature,
            scheme.parameters.top_k if top_k is None else top_k,
            1.0 if top_p is None else top_p,
            min_p or 0.0,
        )
        check_count(settings.top_k, "top_k", minimum=0)
        check_fraction(settings.top_p, "top_p", allow_one=True)
        if settings.min_p:
            check_fraction(settings.min_p, "min_p", allow_one=True)
        if not settings.temperature > 0:
            raise ValueError(f"temperature is {temperature!r}, but must be above 0. Leave it out for greedy decoding.")
        self._mark = UniformMarker(key)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        caller = read_caller(self)
        if caller.is_drafting or input_ids.shape[1] == 0:
            return scores
        check_vocabulary(self._vocabulary, scores.shape[1], caller.model)
        later = [one for one in caller.later if not isinstance(one, transformers.LogitNormalization)]
        request, kinds = self._request(later, caller.do_sample), [type(one) for one in later]
        settings_say_all = kinds == [kind for kind in _USUAL_WARPERS if kind in kinds]
        if settings_say_all or not request.is_last:
            return self._mark(input_ids, scores, request)
        # Other warpers are run here, and so twice. One token that is drawn passes through them all.
        for warper in caller.later:
            scores = warper(input_ids, scores)
        drawn = torch.multinomial(self._mark(input_ids, scores, Request()).float().softmax(-1), 1)
        return torch.full_like(scores, -torch.inf).scatter_(1, drawn, 0.0)

    def _request(self, later: list[Any], do_sample: bool | None) -> Request:
        if do_sample is None and not later:
            return Request(self._own_loop)
        named = {name: getattr(one, name) for one in later if (name := _USUAL_WARPERS.get(type(one)))}
        if do_sample is False or named.get("top_k") == 1:
            return Request.greedy()
        # Another processor may ban the token that was drawn, and beams need more than one.
        is_last = all(type(one) in (*_USUAL_WARPERS, *_OTHER_WARPERS) for one in later)
        has_beams = any(getattr(one, "min_tokens_to_keep", 1) > 1 for one in later)
        return Request(SamplerSettings(**named), is_last=is_last and not has_beams)

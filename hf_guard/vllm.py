"""GINSEW in a vLLM server.

    HF_GUARD_KEY=api.key vllm serve MODEL --logits-processors hf_guard.vllm:GINSEWLogitsProcessor

The owner may also set HF_GUARD_CUSTOMERS=1, to mark each request under the customer that a gateway names in
`vllm_xargs`, and HF_GUARD_EXEMPT_GREEDY=1, to leave greedy requests as they are.
"""

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import AutoTokenizer

from hf_guard.watermark.ginsew.marking import Sampling
from hf_guard.watermark.ginsew.scheme import Ginsew
from hf_guard.watermark.ginsew.serving import Marker, Request
from hf_guard.watermark.key import Key, customer_name
from hf_guard.watermark.vocabulary import Vocabulary, serialize

__all__ = ["GINSEWLogitsProcessor"]

_CUSTOMER_FIELD = "hf_guard_customer"


def _interfaces() -> list[type]:
    """vLLM's two base classes, of which a release may have one or both."""
    found = []
    for module in ("vllm.v1.worker.gpu.sample.logits_processor", "vllm.v1.sample.logits_processor"):
        with suppress(ModuleNotFoundError):
            found.append(import_module(module).LogitsProcessor)
    if not found:
        raise ImportError("hf_guard.vllm runs inside a vLLM server. Install hf_guard beside vLLM.")
    return found


class _Running(NamedTuple):
    request: Request = Request()
    prompt: Sequence[int] = ()
    output: Sequence[int] = ()
    """vLLM's own list, which grows as it samples."""

    @property
    def previous(self) -> int:
        """-1 where the prompt was given as embeddings."""
        return (self.output or self.prompt or [-1])[-1]


class GINSEWLogitsProcessor(*_interfaces()):  # type: ignore[misc]
    """Serves both interfaces. The newer one keeps a request in one slot, and the older one in a row that can move."""

    def __init__(self, vllm_config: Any, req_states: Any, is_pin_memory: bool | None = None) -> None:
        """The older interface passes the device as `req_states`."""
        is_newer = is_pin_memory is None
        self._device = req_states.device if is_newer else req_states
        key = _load_key(vllm_config.model_config)
        _warn_of_raw_logprobs(vllm_config.model_config)
        self._marker = Marker(key, self._device, marks_greedy=not _switch("HF_GUARD_EXEMPT_GREEDY"))
        _switch("HF_GUARD_CUSTOMERS")  # a misspelt value stops the server now, and not each request later
        self._running: dict[int, _Running] = {}
        self._slots = [Request()] * (req_states.max_num_reqs if is_newer else 1)
        self.apply_staged_writes()

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        _customer(sampling_params)
        if getattr(sampling_params, "logprob_token_ids", None):  # which --max-logprobs does not limit
            raise ValueError("This server does not take logprob_token_ids.")

    def apply(self, logits: Tensor, ctx: Any = None) -> Tensor:
        if ctx is not None:  # `input_ids` has each row's previous token, also where that is a draft
            requests = [self._slots[slot] for slot in ctx.idx_mapping_np.tolist()]
            return self._marker.apply(logits, ctx.input_ids, self._slot_rows[ctx.expanded_idx_mapping.long()], requests)
        running = [self._running.get(row, _Running()) for row in range(len(logits))]
        requests = [one.request for one in running]
        previous = torch.tensor([one.previous for one in running]).to(self._device, non_blocking=True)
        return self._marker.apply(logits, previous, self._marker.as_tensor(requests), requests)

    # The newer interface.

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        self._slots[req_idx] = self._marker.request(_sampling(sampling_params), _customer(sampling_params), self._slots)
        return True

    def apply_staged_writes(self) -> None:
        self._slot_rows = self._marker.as_tensor(self._slots)

    # The older interface.

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: Any) -> None:
        if batch_update is None:
            return
        for row in batch_update.removed:
            self._running.pop(row, None)
        for row, params, prompt, output in batch_update.added:
            others = (one.request for one in self._running.values())
            request = self._marker.request(_sampling(params), _customer(params), others)
            self._running[row] = _Running(request, prompt or (), output)
        for source, target, direction in batch_update.moved:
            moved, replaced = self._running.pop(source, _Running()), self._running.pop(target, _Running())
            self._running[target] = moved
            if direction.name == "SWAP":
                self._running[source] = replaced


def _switch(name: str) -> bool:
    if (value := os.environ.get(name) or "0") not in ("0", "1"):
        raise ValueError(f"{name} must be 1 or 0.")
    return value == "1"


def _sampling(params: Any) -> Sampling:
    return Sampling(params.temperature, max(0, params.top_k), params.top_p, params.min_p)


def _customer(params: Any) -> str | None:
    name = (params.extra_args or {}).get(_CUSTOMER_FIELD)
    if name is None:
        return None
    if not _switch("HF_GUARD_CUSTOMERS"):  # or any client could choose a mark that nobody looks for
        raise ValueError(f"This server does not take {_CUSTOMER_FIELD}. Its owner can set HF_GUARD_CUSTOMERS=1.")
    return customer_name(name)


def _load_key(model_config: Any) -> Key:
    path = os.environ.get("HF_GUARD_KEY", "")
    if not os.path.isfile(path):  # noqa: PTH113 - and not quoted, since it may be a key's content
        raise ValueError("HF_GUARD_KEY must be the path of a key file. Make one with `hf-guard watermark key`.")
    key = Key.load(path)
    tokenizer = AutoTokenizer.from_pretrained(
        model_config.tokenizer,
        revision=getattr(model_config, "tokenizer_revision", None),
        trust_remote_code=getattr(model_config, "trust_remote_code", False),
    )
    if not Ginsew.of(key)[0].vocabulary.agrees_with(Vocabulary(serialize(tokenizer))):
        raise ValueError(
            f"The key was made for another tokenizer than {model_config.tokenizer}, so its mark could not be detected. "
            "Make one with `hf-guard watermark key --model` and this model."
        )
    return key


def _warn_of_raw_logprobs(model_config: Any) -> None:
    are_unmarked = getattr(model_config, "logprobs_mode", "raw").startswith("raw")
    if are_unmarked and getattr(model_config, "max_logprobs", 0) != 0:
        warnings.warn(
            "Clients can ask this server for unmarked log-probabilities, and for beam search, which decodes from them. "
            "Start it with --max-logprobs 0 to refuse both.",
            stacklevel=2,
        )

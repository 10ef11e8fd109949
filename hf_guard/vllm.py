"""GINSEW in a vLLM server."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import AutoTokenizer

from hf_guard.watermark.ginsew.marker import Marker, Request
from hf_guard.watermark.ginsew.marking import SamplerSettings
from hf_guard.watermark.ginsew.penalties import Penalties, PenaltySettings
from hf_guard.watermark.ginsew.scheme import Ginsew
from hf_guard.watermark.ginsew.words import RECENT_TOKENS
from hf_guard.watermark.key import Key, customer_name
from hf_guard.watermark.vocabulary import Vocabulary, serialize

__all__ = ["GINSEWLogitsProcessor"]

_CUSTOMER_FIELD = "hf_guard_customer"
# Of `SamplingParams`: each gives a client unmarked probabilities, or lets it choose the tokens. Beam search asks for
# `logprobs`.
_UNMARKED_FIELDS = (
    "logprobs",
    "prompt_logprobs",
    "logprob_token_ids",
    "prompt_logprob_token_ids",
    "trace_decode_token_ids",
)
KEPT_CUSTOMERS = 256
"""So many have their tables ready, or as many as the server runs requests at once, if that is more."""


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
    seed: int = 0
    prompt: Sequence[int] = ()
    output: Sequence[int] = ()
    """vLLM's own list, which grows as it samples."""
    penalties: PenaltySettings = PenaltySettings()
    penalised_prompt: Tensor = torch.zeros(0, dtype=torch.int64)
    """The prompt's distinct tokens, if the request has a penalty."""

    def recent(self) -> list[int]:
        """Filled up with -1, as where the prompt was given as embeddings."""
        tokens = [*self.prompt[-RECENT_TOKENS:], *self.output[-RECENT_TOKENS:]][-RECENT_TOKENS:]
        return [-1] * (RECENT_TOKENS - len(tokens)) + tokens


class GINSEWLogitsProcessor(*_interfaces()):  # type: ignore[misc]
    """Marks a vLLM server's answers with GINSEW. vLLM constructs it, and it takes its settings from the environment.

    `HF_GUARD_KEY` is the path of the key file. `HF_GUARD_CUSTOMERS=1` marks each request under the customer that a
    gateway names in `vllm_xargs`, and `HF_GUARD_EXEMPT_GREEDY=1` leaves greedy requests as they are.

    It serves both of vLLM's interfaces. The newer keeps a request in one slot, and the older in a row that can move.

    Args:
        vllm_config: The server's configuration.
        req_states: The state of its requests. The older interface passes the device here.
        is_pin_memory: Passed by the older interface alone.

    Raises:
        ValueError: If there is no key, the key is for another tokenizer, or a setting of the server would let
            unmarked tokens or probabilities out.

    Example:
        HF_GUARD_KEY=api.key vllm serve ./my-model --logits-processors hf_guard.vllm:GINSEWLogitsProcessor
    """

    def __init__(self, vllm_config: Any, req_states: Any, is_pin_memory: bool | None = None) -> None:
        _check_mode(vllm_config)
        self._marks_greedy = not _switch("HF_GUARD_EXEMPT_GREEDY")
        is_newer = is_pin_memory is None
        self._states = req_states
        self._device = req_states.device if is_newer else req_states
        at_once = req_states.max_num_reqs if is_newer else vllm_config.scheduler_config.max_num_seqs
        customers = max(KEPT_CUSTOMERS, at_once) if _switch("HF_GUARD_CUSTOMERS") else 0
        self._marker = Marker(_load_key(vllm_config.model_config), self._device, min_p_first=True, customers=customers)
        self._running = defaultdict(_Running, dict.fromkeys(range(at_once), _Running()))  # by slot or row
        self.apply_staged_writes()

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        _customer(sampling_params)
        for name in _UNMARKED_FIELDS:
            if getattr(sampling_params, name, None) is not None:
                raise ValueError(f"This server does not take {name}, and has no beam search. Leave it out.")

    def apply(self, logits: Tensor, ctx: Any = None) -> Tensor:
        if ctx is None:
            return self._apply_by_row(logits)
        slots = ctx.expanded_idx_mapping.long()
        requests = [self._running[slot].request for slot in ctx.idx_mapping_np.tolist()]
        uniforms = seeded_uniforms(self._slot_seeds[slots], ctx.pos.long())[:, None]
        recent = self._recent_tokens(ctx)
        return self._marker.apply(logits, recent, self._slot_rows[slots], requests, uniforms, in_place=True)

    def _start(self, place: int, params: Any) -> _Running:
        self._running[place] = _Running()  # the last request there has ended, so its customer may be idle
        request = Request(SamplerSettings(params.temperature, max(0, params.top_k), params.top_p, params.min_p))
        if params.temperature == 0 or params.top_k == 1:
            request = Request.greedy(marked=self._marks_greedy)
        if customer := _customer(params):
            in_use = {one.request.table for one in self._running.values()}
            request = request._replace(table=self._marker.tables.row_of(customer, in_use))
        # As vLLM draws its own: from NumPy's generator, which is the same on every rank.
        seed = np.random.randint(2**62, dtype=np.int64) if params.seed is None else params.seed
        return _Running(request, int(seed) % 2**63)

    def _on_device(self, numbers: Sequence[Any]) -> Tensor:
        return torch.tensor(numbers, dtype=torch.int64).to(self._device, non_blocking=True)

    # The newer interface.

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        self._running[req_idx] = self._start(req_idx, sampling_params)
        return True

    def apply_staged_writes(self) -> None:
        self._slot_rows = self._marker.as_tensor([one.request for one in self._running.values()])
        self._slot_seeds = self._on_device([one.seed for one in self._running.values()])

    def _recent_tokens(self, ctx: Any) -> Tensor:
        """`[rows, RECENT_TOKENS]`. A request has a row for each draft token, and drafts are only in `input_ids`."""
        history = self._states.all_token_ids
        history = getattr(history, "gpu", history)  # the CPU runner's is a plain tensor
        steps_back = torch.arange(RECENT_TOKENS - 1, -1, -1, device=self._device)
        places = (ctx.pos[:, None] - steps_back).clamp(0, history.shape[1] - 1)
        committed = history[ctx.expanded_idx_mapping.long()[:, None], places]
        earlier_rows = torch.arange(len(ctx.pos), device=self._device)[:, None] - steps_back
        is_of_this_step = steps_back <= ctx.expanded_local_pos[:, None]
        return torch.where(is_of_this_step, ctx.input_ids[earlier_rows.clamp(min=0)], committed)

    # The older interface.

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: Any) -> None:
        if batch_update is None:
            return
        for row in batch_update.removed:
            self._running[row] = _Running()
        for row, params, prompt, output in batch_update.added:
            penalties = PenaltySettings(params.repetition_penalty, params.presence_penalty, params.frequency_penalty)
            penalised = _tokens((prompt or ()) if penalties != PenaltySettings() else ()).unique()
            request, seed, *_ = self._start(row, params)
            self._running[row] = _Running(request, seed, prompt or (), output, penalties, penalised)
        for source, target, direction in batch_update.moved:
            left_behind = self._running[target] if direction.name == "SWAP" else _Running()
            self._running[source], self._running[target] = left_behind, self._running[source]

    def _apply_by_row(self, logits: Tensor) -> Tensor:
        """This interface applies penalties after the mark."""
        running = [self._running[row] for row in range(len(logits))]
        requests = [one.request for one in running]
        recent = self._on_device([one.recent() for one in running])
        positions = self._on_device([len(one.prompt) + len(one.output) for one in running])
        uniforms = seeded_uniforms(self._on_device([one.seed for one in running]), positions)[:, None]
        step = recent, self._marker.as_tensor(requests), requests, uniforms
        if all(one.penalties == PenaltySettings() for one in running):
            return self._marker.apply(logits, *step, in_place=True)
        prompts, outputs = [one.penalised_prompt for one in running], [_tokens(one.output) for one in running]
        penalties = Penalties(logits, [one.penalties for one in running], prompts, outputs)
        return penalties.undo(self._marker.apply(penalties.apply(logits), *step, in_place=True))


def _tokens(ids: Sequence[int]) -> Tensor:
    return torch.tensor(ids, dtype=torch.int64)


def seeded_uniforms(seeds: Tensor, positions: Tensor) -> Tensor:
    """A number in [0, 1) that only a request's seed and its position decide: SplitMix64, in wrapping int64."""

    def shifted_right(values: Tensor, bits: int) -> Tensor:
        return (values >> bits) & ((1 << (64 - bits)) - 1)

    state = seeds + (positions + 1) * (0x9E3779B97F4A7C15 - 2**64)
    state = (state ^ shifted_right(state, 30)) * (0xBF58476D1CE4E5B9 - 2**64)
    state = (state ^ shifted_right(state, 27)) * (0x94D049BB133111EB - 2**64)
    return shifted_right(state, 40) / 2**24


def _switch(name: str) -> bool:
    if (value := os.environ.get(name) or "0") not in ("0", "1"):
        raise ValueError(f"{name} must be 1 or 0.")
    return value == "1"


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
        mistral_format=False,  # Mistral's own backend has no tokenizer.json form
    )
    if not Ginsew.of(key)[0].vocabulary.agrees_with(Vocabulary(serialize(tokenizer))):
        raise ValueError(
            f"The key was made for another tokenizer than {model_config.tokenizer}, so its mark could not be detected. "
            "Make one with `hf-guard watermark key --model` and this model."
        )
    return key


def _check_mode(vllm_config: Any) -> None:
    """Releases differ in which of these settings they have."""
    model_config = vllm_config.model_config
    # vLLM writes its choice of front end here before it starts the engine. --grpc-port needs the Rust one.
    if (os.environ.get("VLLM_USE_RUST_FRONTEND") or "0").strip() != "0":
        raise ValueError(
            "vLLM's Rust front end does not let a logits processor refuse a request, so a client could get unmarked "
            "probabilities. Set VLLM_USE_RUST_FRONTEND=0, and leave --grpc-port out."
        )
    if getattr(model_config, "is_diffusion", False):
        raise ValueError("A diffusion model's sampler calls no logits processor, so hf_guard cannot mark it.")
    if getattr(model_config, "enable_trace_replay", False):
        raise ValueError("With --enable-trace-replay a client can choose the tokens, with no mark. Leave it out.")
    method = getattr(getattr(vllm_config, "speculative_config", None), "rejection_sample_method", None)
    if method in ("synthetic", "fly"):
        raise ValueError(f"The rejection_sample_method {method!r} accepts unmarked draft tokens. Use 'standard'.")
    if getattr(vllm_config, "watermark_config", None) is not None:
        raise ValueError("GINSEW draws tokens before vLLM's own watermark can. Leave --watermark-config out.")

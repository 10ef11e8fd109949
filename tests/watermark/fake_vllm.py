"""Small fakes of vLLM's two processor interfaces and of its sampler, written from the source of 0.32 and 0.36."""

import enum
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType, SimpleNamespace

import numpy as np
import torch

OLDER, NEWER = "vllm.v1.sample.logits_processor", "vllm.v1.worker.gpu.sample.logits_processor"
Direction = enum.Enum("MoveDirectionality", "UNIDIRECTIONAL SWAP")
CPU = torch.device("cpu")


class OlderBase(ABC):
    @abstractmethod
    def __init__(self, vllm_config, device, is_pin_memory): ...
    @abstractmethod
    def apply(self, logits): ...
    @abstractmethod
    def is_argmax_invariant(self): ...
    @abstractmethod
    def update_state(self, batch_update): ...


class NewerBase(ABC):
    @abstractmethod
    def apply(self, logits, ctx): ...


def adapter(monkeypatch, *interfaces):
    """The processor's class, as a vLLM with these interfaces would import it."""
    for name in (OLDER, NEWER):
        module = ModuleType(name)
        module.LogitsProcessor = OlderBase if name == OLDER else NewerBase
        monkeypatch.setitem(sys.modules, name, module if name in interfaces else None)
    monkeypatch.delitem(sys.modules, "hf_guard.vllm", raising=False)
    return import_module("hf_guard.vllm").GINSEWLogitsProcessor


def config(tokenizer, **changes):
    usual = {"tokenizer_revision": None, "trust_remote_code": False}
    model_config = SimpleNamespace(tokenizer=tokenizer, **usual | changes)
    return SimpleNamespace(model_config=model_config, scheduler_config=SimpleNamespace(max_num_seqs=NewerRunner.SLOTS))


@dataclass(eq=False)
class Request:
    """With the fields of SamplingParams that a processor reads."""

    prompt: list
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    seed: int | None = None
    extra_args: dict | None = None
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    output: list = field(default_factory=list)


def penalised(logits, requests):
    logits = logits.clone()
    for row, request in zip(logits, requests, strict=True):
        if request.repetition_penalty != 1:
            for token in {*request.prompt, *request.output}:
                row[token] *= request.repetition_penalty ** (-1 if row[token] > 0 else 1)
        for token in set(request.output):
            row[token] -= request.presence_penalty + request.frequency_penalty * request.output.count(token)
    return logits


def sampled(logits, request):
    """The distribution that vLLM samples a row from, or each of several: temperature, then min-p, top-k and top-p."""
    if request.temperature == 0:
        return torch.nn.functional.one_hot(logits.argmax(-1), logits.shape[-1]).double()
    p = (logits.double() / request.temperature).softmax(-1)
    p[p < request.min_p * p.amax(-1, keepdim=True)] = 0
    if 0 < request.top_k < p.shape[-1]:
        p[p < p.topk(request.top_k).values[..., -1:]] = 0
    if request.top_p < 1:
        rising, order = (p / p.sum(-1, keepdim=True)).sort()
        is_cut = rising.cumsum(-1) <= 1 - request.top_p
        is_cut[..., -1] = False
        p[is_cut.scatter(-1, order, is_cut)] = 0
    return p / p.sum(-1, keepdim=True)


class OlderRunner:
    """Rows are kept dense: a new request fills a hole, the last one moves into any other, and some are swapped."""

    def __init__(self, processor_class, vllm_config):
        assert issubclass(processor_class, OlderBase)
        self.processor, self.rows = processor_class(vllm_config, CPU, False), []
        assert not self.processor.is_argmax_invariant()  # or greedy rows would skip it

    def step(self, requests, logits):
        holes = [row for row, request in enumerate(self.rows) if request not in requests]
        added, moved = [], []
        for request in (request for request in requests if request not in self.rows):
            row = holes.pop(0) if holes else len(self.rows)
            self.rows[row : row + 1] = [request]
            added.append((row, request, request.prompt, request.output))
        removed = list(holes)
        while holes:
            last, request = len(self.rows) - 1, self.rows.pop()
            if last in holes:
                holes.remove(last)
            else:
                self.rows[row := holes.pop(0)] = request
                moved.append((last, row, Direction.UNIDIRECTIONAL))
        if added and len(self.rows) > 1:
            self.rows[0], self.rows[-1] = self.rows[-1], self.rows[0]
            moved.append((0, len(self.rows) - 1, Direction.SWAP))
        changed = removed or added or moved
        self.processor.update_state(SimpleNamespace(removed=removed, added=added, moved=moved) if changed else None)
        order = [requests.index(request) for request in self.rows]
        return penalised(self.processor.apply(logits[order])[np.argsort(order)], requests)


class NewerRunner:
    """A request keeps one slot, which is used again with no notice. Its last token here is a draft."""

    SLOTS = 48

    def __init__(self, processor_class, vllm_config):
        assert issubclass(processor_class, NewerBase)
        self.history, self.slots = torch.zeros(self.SLOTS, 256, dtype=torch.int32), {}
        states = SimpleNamespace(device=CPU, max_num_reqs=self.SLOTS, all_token_ids=SimpleNamespace(gpu=self.history))
        self.processor = processor_class(vllm_config, states)

    def step(self, requests, logits):
        self.slots = {request: slot for request, slot in self.slots.items() if request in requests}
        if new := [request for request in requests if request not in self.slots]:
            for request in new:
                self.slots[request] = max(set(range(self.SLOTS)) - set(self.slots.values()))
                assert self.processor.add_request(self.slots[request], request)
            self.processor.apply_staged_writes()
        slots = np.array([self.slots[request] for request in requests], dtype=np.int32)
        fed, positions = [], []
        for request in requests:
            *committed, draft = tokens = [0, *request.prompt, *request.output]
            self.history[self.slots[request], : len(committed)] = torch.tensor(committed)  # the rest is stale
            fed += [committed[-1], draft]
            positions += [len(tokens) - 2, len(tokens) - 1]
        context = SimpleNamespace(
            idx_mapping_np=slots,
            expanded_idx_mapping=torch.from_numpy(slots.repeat(2)),
            expanded_local_pos=torch.tensor([0, 1] * len(requests), dtype=torch.int32),
            input_ids=torch.tensor(fed, dtype=torch.int32),
            pos=torch.tensor(positions),
        )
        return self.processor.apply(penalised(logits, requests).repeat_interleave(2, 0), context)[1::2]

"""The step that the guard adds to the training data loader."""

import random
import zlib
from typing import Any

import numpy as np
import torch
from torch.utils.data import get_worker_info

from hf_guard.memorization.guard.examples import IGNORED, TOKEN_COLUMNS, Example, arrays_of, check_batch, examples_of
from hf_guard.memorization.guard.plan import COUNTED_KINDS, Edits, Plan

_ATTEMPTS = 4


class GuardedCollator:
    """Protects each batch on the CPU, before Trainer counts its tokens, takes its labels or moves it.

    So the model, its loss and its compiled graph are as they would be without the guard.
    """

    def __init__(self, loader: Any, plan: Plan, args: Any, *, encoder_decoder: bool) -> None:
        """It wraps the `loader`'s own `collate_fn`. `args` are the run's `TrainingArguments`."""
        self.collate, self._plan, self._encoder_decoder = loader.collate_fn, plan, encoder_decoder
        self._seed, self._distributed, workers = args.seed, args.world_size > 1, loader.num_workers
        self._checked_columns: set[str] = set()
        # Shared with the loader's worker processes, each of which has a row of its own.
        self._start = _zeros(2, shared=workers > 0)  # the epoch, and its first batch
        self._batches = _zeros(max(1, workers), shared=workers > 0)  # made in this epoch
        self._tokens = _zeros(max(1, workers), len(COUNTED_KINDS) + 1, shared=workers > 0)  # by kind, and all trained

    @property
    def protected(self) -> dict[str, int]:
        counts = self._tokens.sum(0).tolist()
        return {kind: count for kind, count in zip(COUNTED_KINDS, counts, strict=False) if count}

    @property
    def trained(self) -> int:
        return int(self._tokens[:, -1].sum())

    @property
    def batches(self) -> int:
        """How many have been made in this epoch."""
        return int(self._batches.sum())

    def begin_epoch(self, epoch: int, first_batch: int) -> None:
        self._start.copy_(torch.tensor([epoch, first_batch]))
        self._batches.zero_()

    def __call__(self, rows: Any) -> Any:
        batch = self.collate(rows)
        if batch.keys() != self._checked_columns:
            check_batch(batch)
            self._checked_columns = set(batch)
        for name in TOKEN_COLUMNS:
            if name in batch:  # a collator may hand out the data set's own tensors, or one tensor under two names
                batch[name] = batch[name].clone()
        arrays = arrays_of(batch)
        worker = info.id if (info := get_worker_info()) else 0
        chance, tokens = self._next_chance(worker, arrays["input_ids"]), self._tokens.numpy()[worker]

        last_hidden, targets_left = None, 0
        for example in list(examples_of(batch, arrays, encoder_decoder=self._encoder_decoder)):
            trained = int(np.count_nonzero(example.trained))
            tokens[-1] += trained
            targets_left += trained
            if (edits := self._plan.edits(example)) is None:
                continue
            tokens[:-1] += edits.counts
            if edits.pools:
                example.write(arrays, edits.positions, _stand_ins(example, edits, chance))
            if len(edits.hidden):
                example.set_targets(arrays, edits.hidden, IGNORED)
                targets_left -= len(edits.hidden)
                last_hidden = example, edits.hidden[-1:]
        if last_hidden and not targets_left:  # a loss over no tokens is NaN
            example, position = last_hidden
            example.set_targets(arrays, position, example.ids[position] if self._plan.eos is None else self._plan.eos)
        return batch

    def _next_chance(self, worker: int, ids: np.ndarray) -> random.Random:
        """Seeded by the batch's position in the run, so a resumed run draws alike. So do ranks that share a batch."""
        (epoch, first_batch), made = self._start.tolist(), self._batches.numpy()
        seed = f"{self._seed} {epoch} {first_batch + made[worker]} {worker}"
        made[worker] += 1
        return random.Random(f"{seed} {zlib.crc32(ids.tobytes())}" if self._distributed else seed)


def _stand_ins(example: Example, edits: Edits, chance: random.Random) -> np.ndarray:
    real, drawn, done = example.ids[edits.positions].tolist(), list[int](), 0
    for choices, _, is_closed in edits.pools:
        for _attempt in range(1 if is_closed else _ATTEMPTS):
            tokens = choices[int(chance.random() * len(choices))].tolist()
            if tokens != real[done : done + len(tokens)]:
                break
        drawn += tokens
        done += len(tokens)
    return np.array(drawn)


def _zeros(*shape: int, shared: bool) -> torch.Tensor:
    zeros = torch.zeros(shape, dtype=torch.long)
    return zeros.share_memory_() if shared else zeros

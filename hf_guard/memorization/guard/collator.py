"""The step that the guard adds to the training data loader, and the sample of the data that it plans from."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import islice, pairwise
from typing import Any

import numpy as np
import torch
from torch.utils.data import IterableDataset, get_worker_info

from hf_guard.files import digest
from hf_guard.memorization.guard.examples import Batch, Example, examples_of
from hf_guard.memorization.guard.plan import Plan
from hf_guard.progress import progress

KINDS = ("email", "phone", "card", "account", "code", "key", "password", "word", "own", "passage")
_FEWEST_SURVEYED_ROWS = 1000
_ROWS_PER_CALL = 16


class GuardedCollator:
    """Protects each batch on the CPU, before Trainer counts its tokens, takes its labels or moves it.

    So the model, its loss and its compiled graph are as they would be without the guard.
    """

    def __init__(
        self,
        collate: Callable[..., Any],
        plan: Plan,
        *,
        encoder_decoder: bool,
        eos: int | None,
        seed: int,
        workers: int,
        distributed: bool,
    ) -> None:
        self.collate, self._plan = collate, plan
        self._encoder_decoder, self._eos, self._seed = encoder_decoder, eos, seed
        self._distributed = distributed
        # Shared with the loader's worker processes, each of which has a row of its own.
        self._start = _zeros(2, shared=workers > 0)  # the epoch, and its first batch
        self._batches = _zeros(max(1, workers), shared=workers > 0)  # made in this epoch
        self._tokens = _zeros(max(1, workers), len(KINDS) + 1, shared=workers > 0)  # by kind, and all trained ones

    @property
    def protected(self) -> dict[str, int]:
        return {kind: count for kind, count in zip(KINDS, self._tokens.sum(0).tolist(), strict=False) if count}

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
        batch = _checked(self.collate(rows))
        worker = info.id if (info := get_worker_info()) else 0
        epoch, first_batch = self._start.tolist()
        # Seeded by the batch's place in the run, so a resumed run draws alike. So do ranks that share a batch.
        seed = f"{self._seed} {epoch} {first_batch + int(self._batches[worker])} {worker}"
        draw = random.Random(f"{seed} {digest(batch['input_ids'].tolist())}" if self._distributed else seed)
        self._batches[worker] += 1

        for name in ("input_ids", "labels", "shift_labels", "decoder_input_ids"):
            if name in batch:  # a collator may hand out the data set's own tensors, or one tensor under two names
                batch[name] = batch[name].clone()
        counts, last_hidden, targets_left = np.zeros(len(KINDS) + 1, dtype=np.int64), None, 0
        for example in list(examples_of(batch, encoder_decoder=self._encoder_decoder)):
            protected = self._plan.protect(example, draw)
            example.write(batch, protected.ids, protected.hidden)
            hidden = [at for at in protected.hidden if example.trained[at]]
            counts += [*(protected.counts[kind] for kind in KINDS), sum(example.trained)]
            targets_left += sum(example.trained) - len(hidden)
            last_hidden = (example, max(hidden)) if hidden else last_hidden
        if last_hidden and not targets_left:  # a loss over no tokens is NaN
            example, place = last_hidden
            example.set_target(batch, place, example.ids[place] if self._eos is None else self._eos)
        self._tokens[worker] += torch.from_numpy(counts)
        return batch


def _zeros(*shape: int, shared: bool) -> torch.Tensor:
    zeros = torch.zeros(shape, dtype=torch.long)
    return zeros.share_memory_() if shared else zeros


def _checked(batch: Any) -> Batch:
    if not isinstance(batch, Mapping) or getattr(batch.get("input_ids"), "ndim", 0) != 2:
        raise ValueError("The guard needs batches with input_ids, as Trainer and SFTTrainer make for a language model.")
    return batch  # type: ignore[return-value]


def sample_examples(
    loader: Any, most_tokens: int, *, encoder_decoder: bool, eos: int | None
) -> tuple[list[Example], bool]:
    """Examples as the model will get them, and whether they are all. The run's random streams are left as they were."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    rows, examples, tokens = _rows(loader.dataset), list[Example](), 0
    try:
        with torch.random.fork_rng(devices=[]), progress("Reading the training data", most_tokens) as bar:
            while (tokens < most_tokens or len(examples) < _FEWEST_SURVEYED_ROWS) and (
                some := list(islice(rows, min(_ROWS_PER_CALL, _batch_size(loader))))
            ):
                new = list(examples_of(_checked(loader.collate_fn(some)), encoder_decoder=encoder_decoder))
                examples += new
                bar.update(count := sum(len(example.ids) for example in new))
                tokens += count
            whole = bool(examples) and next(rows, None) is None
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
    return (examples if encoder_decoder else _unwrapped(examples, eos)), whole


def _batch_size(loader: Any) -> int:
    """Rows of unequal length may be trainable only one at a time."""
    return loader.batch_size or getattr(loader.batch_sampler, "batch_size", None) or 1


def _rows(dataset: Any) -> Iterator[Any]:
    """In random order, or from the start of a stream. A stream that may not start again gives none."""
    if not isinstance(dataset, IterableDataset):
        return (dataset[at] for at in np.random.default_rng(0).permutation(len(dataset)).tolist())
    stream = getattr(dataset, "dataset", dataset)  # inside accelerate's shard
    return iter(stream if hasattr(stream, "take") else ())


def _unwrapped(examples: list[Example], eos: int | None) -> list[Example]:
    """Blocks that were cut from a stream of texts, as those texts, which end at `eos`. Rows are counted by text.

    Blocks have one length and start anywhere. Truncated chats have one length too, but start with their template.
    """
    lengths, starts = (Counter(keys) for keys in ((len(e.ids) for e in examples), (tuple(e.ids[:2]) for e in examples)))
    if len(examples) < 2 or not 2 * max(lengths.values()) >= len(examples) > 2 * max(starts.values()):
        return examples
    texts = []
    for block in examples:
        ends = [at + 1 for at, token in enumerate(block.ids[:-1]) if token == eos]
        for start, end in pairwise([0, *ends, len(block.ids)]):
            if end - start > 1:  # and not padding
                texts.append(
                    Example(block.ids[start:end], block.trained[start:end], block.row, block.columns[start:end])
                )
    return texts

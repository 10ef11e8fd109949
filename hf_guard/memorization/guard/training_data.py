"""Read the training data before training, as the model will get it."""

import math
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset

from hf_guard.memorization.guard.examples import Example, arrays_of, check_batch, examples_of
from hf_guard.memorization.processes import Processes
from hf_guard.progress import progress

_SHORTEST_LIMIT = 32  # tokens
_NO_COLUMNS = np.zeros(0, dtype=int)


class TrainingData(NamedTuple):
    examples: list[Example]
    is_whole: bool
    """False for the start of a stream that is longer than the run."""
    has_labels: bool
    is_stream: bool


@contextmanager
def same_random_streams() -> Iterator[None]:
    """So that the run draws what it would have drawn without the guard."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def read_training_data(loader: Any, most_batches: int, *, encoder_decoder: bool) -> TrainingData:
    """Every row of a data set, or the first `most_batches` of a stream."""
    dataset, is_stream = loader.dataset, isinstance(loader.dataset, IterableDataset)
    if is_stream and not hasattr(getattr(dataset, "dataset", dataset), "take"):  # it may be inside accelerate's shard
        raise ValueError(
            "The guard must read the data before training, and this stream may not start again. Use a "
            "datasets.IterableDataset, or a data set with a length."
        )
    # Rows of unequal length may be trainable only one at a time, so the batch size is the run's. A stream's order
    # depends on the number of workers.
    size = loader.batch_size or getattr(loader.batch_sampler, "batch_size", None) or 1
    own = DataLoader(dataset, size, collate_fn=loader.collate_fn, num_workers=loader.num_workers if is_stream else 0)
    batches, examples, has_labels = iter(own), list[Example](), True
    with progress("Reading the training data", most_batches if is_stream else len(own)) as bar:
        for batch in islice(batches, most_batches if is_stream else None):
            check_batch(batch)
            has_labels = "labels" in batch or "shift_labels" in batch
            for example in examples_of(batch, arrays_of(batch), encoder_decoder=encoder_decoder):
                examples.append(example._replace(ids=example.ids.astype(np.int32), columns=_NO_COLUMNS))
            bar.update()
    return TrainingData(examples, next(batches, None) is None, has_labels, is_stream)


def of_all_processes(data: TrainingData, processes: Processes) -> TrainingData:
    """With the examples of the other processes, where each reads its own shard of a stream."""
    if processes.size == 1 or not data.is_stream:
        return data
    shards: list[Any] = [None] * processes.size
    torch.distributed.all_gather_object(shards, data)
    distinct = {b"".join(example.key for example in shard.examples): shard for shard in shards}
    examples = [example for shard in distinct.values() for example in shard.examples]
    return data._replace(examples=examples, is_whole=all(shard.is_whole for shard in shards))


def are_wrapped_blocks(examples: list[Example]) -> bool:
    """Whether they were cut from a stream of texts, so that one holds several rows.

    Blocks have one length and start anywhere. Truncated chats have one length too, but start with their template.
    """
    if len(examples) < 2:
        return False
    lengths = Counter(len(example.ids) for example in examples)
    starts = Counter(example.ids[:2].tobytes() for example in examples)
    length, count = lengths.most_common(1)[0]
    return length >= _SHORTEST_LIMIT and 2 * count >= len(examples) > 2 * max(starts.values())


def cut_length(examples: list[Example]) -> float:
    """The length at which rows were truncated: the longest, if several have it. Otherwise infinity."""
    lengths = Counter(len(example.ids) for example in examples)
    longest = max(lengths, default=0)
    return longest if longest >= _SHORTEST_LIMIT and lengths[longest] > 1 else math.inf

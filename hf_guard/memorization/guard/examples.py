"""A collated batch taken apart into its examples, whatever its padding or packing, and written back."""

from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from torch import Tensor

Batch = MutableMapping[str, Tensor]
IGNORED = -100


@dataclass
class Example:
    """Its tokens, and where they are in the batch. An encoder-decoder's input and labels follow each other."""

    ids: list[int]
    trained: list[bool]
    row: int
    columns: np.ndarray
    first_label: int = 0
    """For an encoder-decoder, where the labels start."""

    def write(self, batch: Batch, ids: list[int], hidden: set[int]) -> None:
        """Put `ids` in place of the example's tokens, and take the `hidden` places out of the loss."""
        for place in sorted(hidden | {at for at, token in enumerate(ids) if token != self.ids[at]}):
            column, token = int(self.columns[place]), ids[place]
            if not self.first_label or place < self.first_label:
                _row(batch, "input_ids", self.row)[column] = token
            elif "decoder_input_ids" in batch:
                _row(batch, "decoder_input_ids", self.row)[column + 1 : column + 2] = token
            if self.trained[place]:
                self.set_target(batch, place, IGNORED if place in hidden else token)

    def set_target(self, batch: Batch, place: int, target: int) -> None:
        column = int(self.columns[place])
        if "labels" in batch:
            _row(batch, "labels", self.row)[column] = target
        elif target == IGNORED and "shift_labels" not in batch:
            raise ValueError("The guard must take a passage out of the loss, and the batch has no labels. Add them.")
        if "shift_labels" in batch and column:
            _row(batch, "shift_labels", self.row)[column - 1] = target


def _row(batch: Batch, name: str, row: int) -> np.ndarray:
    """It shares the tensor's memory."""
    return batch[name].numpy()[row]


def examples_of(batch: Batch, *, encoder_decoder: bool) -> Iterator[Example]:
    ids = batch["input_ids"].numpy()
    mask = batch.get("attention_mask")
    real = mask.numpy().astype(bool) if mask is not None and mask.ndim == 2 else np.ones(ids.shape, dtype=bool)
    for row in range(len(ids)):
        columns = np.flatnonzero(real[row])
        if encoder_decoder:
            labels = _row(batch, "labels", row)
            targets = np.flatnonzero(labels != IGNORED)
            tokens = [*ids[row, columns].tolist(), *labels[targets].tolist()]
            flags = [False] * len(columns) + [True] * len(targets)
            yield Example(tokens, flags, row, np.concatenate([columns, targets]), len(columns))
            continue
        trained = _trained(batch, row)
        for start, end in pairwise([0, *_restarts(batch, row, columns), len(columns)]):
            own = columns[start:end]
            yield Example(ids[row, own].tolist(), trained[own].tolist(), row, own)


def _trained(batch: Batch, row: int) -> np.ndarray:
    if "labels" in batch:
        trained = _row(batch, "labels", row) != IGNORED
    elif "shift_labels" in batch:
        trained = np.roll(_row(batch, "shift_labels", row), 1) != IGNORED
    else:
        trained = np.ones(batch["input_ids"].shape[1], dtype=bool)
    trained[0] = False  # nothing predicts it
    return trained


def _restarts(batch: Batch, row: int, columns: np.ndarray) -> list[int]:
    """A packed row starts a new example wherever its positions start again."""
    positions = batch.get("position_ids")
    if positions is None or positions.shape != batch["input_ids"].shape:
        return []
    return (np.flatnonzero(np.diff(positions.numpy()[row, columns]) <= 0) + 1).tolist()

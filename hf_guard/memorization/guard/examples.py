"""A collated batch taken apart into its examples, whatever its padding or packing, and written back."""

import hashlib
import re
from collections.abc import Iterator, Mapping, MutableMapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

Batch = MutableMapping[str, Tensor]
Arrays = dict[str, np.ndarray]
"""A batch's token ids. They share its tensors' memory."""
IGNORED = -100
TOKEN_COLUMNS = ("input_ids", "labels", "shift_labels", "decoder_input_ids")

_HOLDS_NO_TOKENS = re.compile(
    r".*_(?:mask|type_ids|lengths?|grid_thw|sizes)|.*position_ids|seq_idx|cu_seq_lens_[qk]|num_.*|pixel_.*|aspect_ratio_ids"
)
_USE_A_CLEAN_COPY = "Train on a clean copy instead: `hf-guard clean`, or `Secrets.clean`."


class Example(NamedTuple):
    """Its tokens, and where they are in the batch. An encoder-decoder's input and labels follow each other."""

    ids: np.ndarray
    trained: np.ndarray
    row: int
    columns: np.ndarray
    first_label: int = 0
    """For an encoder-decoder, where the labels start."""

    @property
    def key(self) -> bytes:
        """The same in whichever batch it stands."""
        content = self.ids.astype(np.int32).tobytes() + self.trained[1:].tobytes()
        return hashlib.blake2b(content, digest_size=12).digest()

    def write(self, arrays: Arrays, positions: np.ndarray, ids: np.ndarray) -> None:
        """Put `ids` at these positions, in the inputs and in the targets."""
        is_input = positions < self.first_label if self.first_label else slice(None)
        arrays["input_ids"][self.row, self.columns[positions[is_input]]] = ids[is_input]
        is_target = self.trained[positions]
        self.set_targets(arrays, positions[is_target], ids[is_target])
        if self.first_label and "decoder_input_ids" in arrays:
            shifted = self.columns[positions[is_target]] + 1
            fits = shifted < arrays["decoder_input_ids"].shape[1]
            arrays["decoder_input_ids"][self.row, shifted[fits]] = ids[is_target][fits]

    def set_targets(self, arrays: Arrays, positions: np.ndarray, targets: np.ndarray | int) -> None:
        columns = self.columns[positions]
        if "labels" in arrays:
            arrays["labels"][self.row, columns] = targets
        if "shift_labels" in arrays:
            arrays["shift_labels"][self.row, columns - 1] = targets


def check_batch(batch: Any) -> None:
    """Refuse one in which private text could reach the model by another way than those that the guard rewrites."""
    if not isinstance(batch, Mapping) or getattr(batch.get("input_ids"), "ndim", 0) != 2:
        raise ValueError(f"The guard needs batches with input_ids, as Trainer and SFTTrainer make. {_USE_A_CLEAN_COPY}")
    for name, value in batch.items():
        is_tokens = getattr(value, "ndim", 0) >= 2 and "int" in str(value.dtype)
        is_text = isinstance(value, list | tuple) and any(isinstance(item, str | list | dict) for item in value)
        if (is_tokens or is_text) and name not in TOKEN_COLUMNS and not _HOLDS_NO_TOKENS.fullmatch(name):
            raise ValueError(
                f"This trainer's batches hold {name!r}, through which private text would reach the model unguarded. "
                f"{_USE_A_CLEAN_COPY}"
            )
    if "completion_mask" in batch and "labels" not in batch:
        raise ValueError(
            "This trainer compares answers to one prompt, as DPO does, and the guard would give them different "
            f"stand-ins. {_USE_A_CLEAN_COPY}"
        )


def arrays_of(batch: Batch) -> Arrays:
    return {name: batch[name].numpy() for name in TOKEN_COLUMNS if name in batch}


def examples_of(batch: Batch, arrays: Arrays, *, encoder_decoder: bool) -> Iterator[Example]:
    ids = arrays["input_ids"]
    mask = batch.get("attention_mask")
    real = mask.numpy() if mask is not None and mask.ndim == 2 else np.ones_like(ids)
    if encoder_decoder:
        yield from _pairs(ids, real, arrays["labels"])
        return
    trained = _trained(arrays)
    position_ids = batch.get("position_ids")
    for row in range(len(ids)):
        columns = real[row].nonzero()[0]
        cuts = []
        if position_ids is not None and position_ids.shape == ids.shape:  # an example starts where its positions do
            cuts = ((np.diff(position_ids.numpy()[row, columns]) <= 0).nonzero()[0] + 1).tolist()
        for start, end in pairwise([0, *cuts, len(columns)]):
            own = columns[start:end]
            yield Example(ids[row][own], trained[row][own], row, own)


def _pairs(ids: np.ndarray, real: np.ndarray, labels: np.ndarray) -> Iterator[Example]:
    for row in range(len(ids)):
        inputs, targets = real[row].nonzero()[0], (labels[row] != IGNORED).nonzero()[0]
        tokens = np.concatenate([ids[row, inputs], labels[row, targets]])
        yield Example(
            tokens, np.arange(len(tokens)) >= len(inputs), row, np.concatenate([inputs, targets]), len(inputs)
        )


def _trained(arrays: Arrays) -> np.ndarray:
    if "labels" in arrays:
        trained = arrays["labels"] != IGNORED
    elif "shift_labels" in arrays:
        trained = np.roll(arrays["shift_labels"], 1, axis=1) != IGNORED
    else:
        trained = np.ones(arrays["input_ids"].shape, dtype=bool)
    trained[:, 0] = False  # nothing predicts it
    return trained

"""What the logits processors share."""

import traceback
import warnings
from collections.abc import Iterator
from typing import Self

import torch
from torch import Tensor
from transformers import LogitsProcessor


class Tables:
    """Constant tensors, copied to each device once. They are derived from the secret, so they have no `repr`."""

    def __init__(self, *tensors: Tensor) -> None:
        self._copies = {torch.device("cpu"): tensors}

    def on(self, device: torch.device) -> tuple[Tensor, ...]:
        if device not in self._copies:
            self._copies[device] = tuple(tensor.to(device) for tensor in self._copies[torch.device("cpu")])
        return self._copies[device]


def lookup(table: Tensor, ids: Tensor) -> Tensor:
    """`table[ids]`, where ids past the tokenizer's vocabulary read the last entry."""
    return table[ids.clamp(max=len(table) - 1)]


def check_width(table: Tensor, scores: Tensor) -> None:
    """Models pad their vocabulary a little. A larger gap means another tokenizer."""
    if not 0.9 * len(table) <= scores.shape[1] <= 1.2 * len(table) + 256 and not _is_drafting():
        warnings.warn(
            f"The key's tokenizer has {len(table) - 1:,} tokens and the model has {scores.shape[1]:,}. If they differ, "
            "the mark can NOT be detected. Make a key for this model.",
            stacklevel=3,
        )


def _is_drafting() -> bool:
    """Assisted decoding also hands the processor to its assistant, which may have any tokenizer."""
    modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    return "transformers.generation.candidate_generator" in modules


class BareProcessor(LogitsProcessor):
    """Also a list of itself, since `generate` takes the length of `logits_processor=` and iterates over it."""

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Self]:
        yield self

"""Repetition, presence and frequency penalties, for a sampler that applies them after the mark.

The mark belongs after them. So they are applied first, and undone once the logits are marked.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


class PenaltySettings(NamedTuple):
    repetition: float = 1.0
    presence: float = 0.0
    frequency: float = 0.0


class Penalties:
    """As vLLM defines them: only the repetition penalty counts the prompt."""

    def __init__(
        self, logits: Tensor, settings: Sequence[PenaltySettings], prompts: Sequence[Tensor], outputs: Sequence[Tensor]
    ) -> None:
        repetition, presence, frequency = torch.tensor(settings, dtype=torch.float32).to(logits.device).split(1, 1)
        asked, written = _counts(prompts, logits), _counts(outputs, logits)
        self.factors = torch.where(asked + written > 0, repetition, 1)
        self.offsets = presence * (written > 0) + frequency * written

    def apply(self, logits: Tensor) -> Tensor:
        return torch.where(logits > 0, logits / self.factors, logits * self.factors) - self.offsets

    def undo(self, logits: Tensor) -> Tensor:
        logits = logits + self.offsets
        return torch.where(logits > 0, logits * self.factors, logits / self.factors)


def _counts(rows: Sequence[Tensor], logits: Tensor) -> Tensor:
    """How often each row holds each token. -1 is no token."""
    tokens = pad_sequence(list(rows), batch_first=True, padding_value=-1).to(logits.device)
    return torch.zeros_like(logits).scatter_add_(1, tokens.clamp(min=0), (tokens >= 0).to(logits.dtype))

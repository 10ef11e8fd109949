"""The words that a model expects at given places of an answer, whatever its tokenizer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hf_guard.backends.abilities import GivesLogits
from hf_guard.watermark.observations import Observation
from hf_guard.watermark.selection import top_k
from hf_guard.watermark.vocabulary import serialize, vocabulary_from

_TOP_K = 50


def numbered(words: Sequence[str], index: dict[str, int]) -> np.ndarray:
    return np.array([index.setdefault(word, len(index)) for word in words])


def _best_tokens(logits: Tensor, _: Tensor) -> Tensor:
    best, ids = top_k(logits, _TOP_K)
    return torch.cat([ids.float(), best.softmax(-1)], 1)


def predicted_words(
    model: GivesLogits,
    answers: Sequence[str],
    prompts: Sequence[str],
    found: Sequence[Observation],
    index: dict[str, int],
) -> tuple[np.ndarray, np.ndarray]:
    """The words of top-50 sampling and their probabilities, both `[found, 50]`; 0 where no token starts there."""
    if not found:
        return np.zeros((0, 1), dtype=int), np.zeros((0, 1))
    own = numbered(vocabulary_from(serialize(model.tokenizer)).words, index)
    rows = sorted({seen.row for seen in found})
    starts = model.encode_prompts([prompts[row] for row in rows])
    encoded = [model.encode_with_spans(answers[row], special_tokens=False) for row in rows]
    # One spare token makes the model read the answer's last one too.
    read = model.read([[*start, *ids, 0] for start, (ids, _) in zip(starts, encoded, strict=True)], _best_tokens)
    after = {
        (row, end): values[len(start) + place]
        for row, start, (_, spans), values in zip(rows, starts, encoded, read, strict=True)
        for place, (_, end) in enumerate(spans)
    }
    nothing = np.zeros_like(read[0][0])
    ids, probabilities = np.hsplit(np.array([after.get((seen.row, seen.start), nothing) for seen in found]), 2)
    return own[np.minimum(ids.astype(int), len(own) - 1)], probabilities

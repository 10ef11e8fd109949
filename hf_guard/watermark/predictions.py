"""The words that a model expects at given places of an answer, whatever its tokenizer."""

import base64
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_guard.backends.abilities import GivesLogits
from hf_guard.watermark.observations import Observation
from hf_guard.watermark.selection import top_k
from hf_guard.watermark.vocabulary import numbered, serialize, vocabulary_from

_TOP_K = 50


def _best_tokens(logits: Tensor, _: Tensor) -> Tensor:
    best, ids = top_k(logits, _TOP_K)
    return torch.cat([ids.float(), best.softmax(-1)], 1)


def predict(
    model: GivesLogits, answers: Sequence[str], prompts: Sequence[str], found: Collection[Observation]
) -> dict[str, Any]:
    """The words of top-50 sampling at each observation and their probabilities, as an evidence file holds them.

    `choices` are indices into `words`. Where no token of the model starts at an observation, all probabilities are 0.
    """
    if not found:
        return {"words": [], "choices": "", "probabilities": ""}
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
    words = vocabulary_from(serialize(model.tokenizer)).words
    used, choices = np.unique(np.minimum(ids.astype(int), len(words) - 1), return_inverse=True)
    arrays = {"choices": choices.astype("<i4"), "probabilities": probabilities.astype("<f4")}
    packed = {name: base64.b64encode(array.tobytes()).decode() for name, array in arrays.items()}
    return {"words": [words[token] for token in used], **packed}


def unpack(predicted: Mapping[str, Any], count: int, index: dict[str, int]) -> tuple[np.ndarray, np.ndarray]:
    """From `predict`: the words as numbers in `index`, which gains any new ones, and their probabilities.

    Both are `[count, 50]`, for so many observations.
    """
    choices = np.frombuffer(base64.b64decode(predicted["choices"]), "<i4").reshape(count, _TOP_K)
    probabilities = np.frombuffer(base64.b64decode(predicted["probabilities"]), "<f4").reshape(count, _TOP_K)
    return numbered(predicted["words"], index)[choices], probabilities

"""The best tokens of a row of logits."""

import numpy as np
import torch
from torch import Tensor

_BLOCK = 8
_COLUMN_BITS = 2**32 - 1


def top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)`, and faster on a CPU. Of tokens that tie, the later comes first, as in a stable top-p."""
    if scores.shape[1] <= k or not scores.is_cpu or scores.dtype == torch.float64:
        ids = scores.topk(min(k, scores.shape[1]), sorted=False).indices.sort(descending=True).values
        values, order = scores.gather(1, ids).sort(descending=True, stable=True)
        return values, ids.gather(1, order)
    ids = torch.from_numpy(np.sort(_best(scores.detach().float(), k))[:, ::-1] & _COLUMN_BITS)
    return scores.gather(1, ids), ids


def _best(scores: Tensor, k: int) -> np.ndarray:
    """Each row's k best, `_packed`. They lie in the k blocks with the highest maxima, or in the remainder."""
    batch, width = scores.shape
    blocks = width // _BLOCK
    if blocks <= 2 * k:
        return np.partition(_packed(scores, np.arange(width)), -k)[:, -k:]
    # Block b holds tokens b, b + blocks, b + 2 blocks, ...: a maximum over rows is the faster one.
    best = _best(scores[:, : blocks * _BLOCK].unflatten(1, (_BLOCK, blocks)).amax(1), k) & _COLUMN_BITS
    ids = (best[:, None] + np.arange(0, blocks * _BLOCK, blocks)[:, None]).reshape(batch, _BLOCK * k)
    if width % _BLOCK:
        ids = np.hstack([ids, np.tile(np.arange(blocks * _BLOCK, width), (batch, 1))])
    return np.partition(_packed(scores.gather(1, torch.from_numpy(ids)), ids), -k)[:, -k:]


def _packed(scores: Tensor, columns: np.ndarray) -> np.ndarray:
    """Integers that sort by score and then by column. NumPy selects values much faster than it does their indices."""
    bits = (scores.numpy() + 0).view(np.int32)  # the sum makes -0.0 equal to 0.0
    ordered = bits ^ ((bits >> 31) & (2**31 - 1))  # a negative float's bits run backwards
    return ordered.astype(np.int64) << 32 | columns

"""The best tokens of a row of logits."""

import numpy as np
import torch
from torch import Tensor

_BLOCK = 8


def top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)`, unsorted, and faster on a CPU."""
    if scores.shape[1] <= k or not scores.is_cpu:
        values, ids = scores.topk(min(k, scores.shape[1]), sorted=False)
        return values, ids
    exact = scores.detach().to(torch.promote_types(scores.dtype, torch.float32))
    ids = _best_columns(exact, k)
    return scores.gather(1, ids), ids


def _best_columns(scores: Tensor, k: int) -> Tensor:
    """The k best lie in the k blocks with the highest maxima, or in the remainder."""
    batch, width = scores.shape
    blocks = width // _BLOCK
    if blocks <= 2 * k:
        return _select(scores, k)
    # Block b holds tokens b, b + blocks, b + 2 blocks, ...: a maximum over rows is the faster one.
    best = _best_columns(scores[:, : blocks * _BLOCK].unflatten(1, (_BLOCK, blocks)).amax(1), k)
    ids = (best[:, None] + torch.arange(0, blocks * _BLOCK, blocks)[:, None]).flatten(1)
    if width % _BLOCK:
        ids = torch.cat([ids, torch.arange(blocks * _BLOCK, width).expand(batch, -1)], 1)
    return ids.gather(1, _select(scores.gather(1, ids), k))


def _select(scores: Tensor, k: int) -> Tensor:
    """NumPy's selection is vectorised, and torch's is not."""
    return torch.from_numpy(np.argpartition(scores.numpy(), -k)[:, -k:])

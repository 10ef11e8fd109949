"""The best tokens of a row of logits."""

import numpy as np
import torch
from torch import Tensor

_BLOCK = 16


def top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)`, faster on a CPU: the k best lie in the k blocks with the highest maxima, or the remainder."""
    batch, width = scores.shape
    blocks = width // _BLOCK
    if blocks <= 2 * k or not scores.is_cpu:
        values, ids = scores.topk(min(k, width), sorted=False)
        return values, ids
    # Block b holds tokens b, b + blocks, b + 2 blocks, ...: a maximum over rows is the faster one.
    best = _best_columns(scores[:, : blocks * _BLOCK].unflatten(1, (_BLOCK, blocks)).amax(1), k)
    inside = (best[:, None] + torch.arange(0, blocks * _BLOCK, blocks)[:, None]).flatten(1)
    ids = torch.cat([inside, torch.arange(blocks * _BLOCK, width).expand(batch, -1)], 1)
    values = scores.gather(1, ids)
    places = _best_columns(values, k)
    return values.gather(1, places), ids.gather(1, places)


def _best_columns(scores: Tensor, k: int) -> Tensor:
    """NumPy's selection is vectorised, and torch's is not."""
    exact = scores.detach().to(torch.promote_types(scores.dtype, torch.float32))
    return torch.from_numpy(np.argpartition(exact.numpy(), -k)[:, -k:])

"""A table of fixed size that remembers runs of tokens, and the loss that each first had."""

import hashlib

import torch
from torch import Tensor

MAX_LENGTH = 64
_MULTIPLIERS = [
    int.from_bytes(hashlib.sha256(bytes([place])).digest()[:8], "big", signed=True) | 1
    for place in range(MAX_LENGTH + 1)
]
_STEPS_PER_NAT = 1024


def window_hashes(ids: Tensor, length: int) -> Tensor:
    """`[batch, tokens]` -> `[batch, tokens - length + 1]`. The products wrap around, alike on every device."""
    count = ids.shape[1] - length + 1
    hashes = torch.zeros_like(ids[:, :count])
    for place in range(length):
        hashes += (ids[:, place : place + count] + 1) * _MULTIPLIERS[place]
    hashes = (hashes ^ (hashes >> 32)) * _MULTIPLIERS[-1]
    return hashes ^ (hashes >> 29)


def covered(windows: Tensor, length: int) -> Tensor:
    """Flags of windows `[batch, tokens - length + 1]` -> flags of the tokens inside any of them `[batch, tokens]`."""
    return torch.nn.functional.pad(windows, (length - 1, length - 1)).unfold(1, length, 1).any(-1)


def visit(table: Tensor, hashes: Tensor, losses: Tensor, epoch: int) -> tuple[Tensor, Tensor]:
    """Record windows `[n]`, where hash 0 is no window. Returns which came before in this epoch, and each one's gain.

    An entry packs a fingerprint (31 bits), the last epoch (16) and the first loss (16). A new window takes over its
    slot, so the table forgets a window after about as many others as it has slots. The last slot is for hash 0.
    """
    real, size = hashes != 0, len(table) - 1
    slots = torch.where(real, ((hashes >> 31) & 0xFFFFFFFF) % size, size)
    fingerprints, stamp = hashes & 0x7FFFFFFF, epoch % 0xFFFF + 1
    entries = table[slots]
    known = real & (entries != 0) & (entries >> 32 == fingerprints)
    now = (losses.nan_to_num() * _STEPS_PER_NAT).clamp(0, 0xFFFF).long()
    first = torch.where(known, entries & 0xFFFF, now)
    table.scatter_reduce_(0, slots, (fingerprints << 32) | (stamp << 16) | first, "amax", include_self=False)

    ordered, order = hashes.sort(stable=True)
    in_batch = torch.zeros_like(real).scatter_(0, order[1:], ordered[1:] == ordered[:-1])
    return real & (in_batch | (known & ((entries >> 16) & 0xFFFF == stamp))), (first - now) / _STEPS_PER_NAT

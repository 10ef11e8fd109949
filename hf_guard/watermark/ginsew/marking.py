"""The mathematics of GINSEW's mark, for `generate` and for servers alike. Nothing here reads a value back to the host.

A processor runs before the sampler applies temperature, top-k, top-p and min-p. If the mark changed which tokens those
keep, sampling would be biased. So each kept token gets `room`: how far its probability can go up or down with the same
tokens kept. The mark moves probability within that room, and leaves the total and all other tokens as they were.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from hf_guard.watermark.selection import top_k

MARKED_TOKENS = 64
"""Of each row's most likely tokens, so many can move."""
NEAR_TIE = 0.5
"""In nats: the most by which a marked greedy token is less likely than the model's own choice."""

_TIES = 16  # samplers keep all that tie with the k-th token, so a few more are fetched
_USABLE_ROOM = 0.98  # the rest is for the sampler's rounding
Signs = Callable[[Tensor], Tensor]
"""Token ids `[rows, n]` -> their groups: +1, -1, or 0 for neither."""


class Sampling(NamedTuple):
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0


class Needs(NamedTuple):
    """What a batch's settings ask for, known on the host so that other work can be skipped."""

    candidates: int
    whole_mass: bool
    min_p: bool

    @classmethod
    def of(cls, rows: Sequence[Sampling]) -> "Needs":
        nucleus = [row.top_k for row in rows if row.top_p < 1]
        return cls(max([MARKED_TOKENS, *nucleus]) + _TIES, 0 in nucleus, any(row.min_p for row in rows))


def unbiased_shift(probabilities: Tensor, room: Tensor, signs: Tensor, z: Tensor) -> Tensor:
    """Log-factors `[rows, tokens]` that move `z` times the smaller group's room from G2 to G1. `z`: `[rows, 1]`."""
    first = (room * (signs > 0)).sum(-1, keepdim=True)
    second = (room * (signs < 0)).sum(-1, keepdim=True)
    share = torch.minimum(first, second) / torch.where(signs > 0, first, second)
    return torch.log1p((z * signs * share * (room / probabilities)).nan_to_num(0.0))


def published_shift(logits: Tensor, signs: Tensor, z: Tensor, epsilon: float) -> Tensor:
    """Log-factors `[rows, vocabulary]` for the paper's `Q' = (Q + eps (1 + z)) / (1 + 2 eps)`."""
    log_probabilities = logits.log_softmax(-1)
    factors = []
    for sign in (1, -1):
        log_q = log_probabilities.masked_fill(signs != sign, -torch.inf).logsumexp(-1, keepdim=True)
        mixed = (log_q.exp() + epsilon * (1 + sign * z)) / (1 + 2 * epsilon)
        factors.append(torch.where(log_q.isfinite(), mixed.log() - log_q, 0.0))
    return torch.where(signs > 0, factors[0], factors[1])


def mark(
    logits: Tensor, signs_of: Signs, z: Tensor, settings: Tensor, needs: Needs, *, min_p_first: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The best tokens' ids, their logits and their marked logits, each `[rows, candidates]`, best first.

    Args:
        logits: `[rows, vocabulary]`. With `min_p_first`, what min-p forbids is banned in place.
        settings: Each row's `Sampling`, `[rows, 4]`.
        min_p_first: Whether the sampler applies min-p before top-p, as vLLM does and transformers does not.
    """
    temperature, k, top_p, min_p = settings.split(1, 1)
    if needs.min_p and min_p_first:
        logits.masked_fill_(logits < logits.amax(1, keepdim=True) + temperature * min_p.log(), -torch.inf)
    values, ids = top_k(logits, needs.candidates)
    values, order = values.float().sort(descending=True)
    ids, best = ids.gather(1, order), values[:, :1]

    last = torch.where(k > 0, k, values.shape[1]).clamp(max=values.shape[1]).long() - 1
    in_top_k = values >= values.gather(1, last)
    weights = ((values - best) / temperature).exp()
    total = (weights * in_top_k).sum(1, keepdim=True)
    if needs.whole_mass:
        total = torch.where(k > 0, total, (logits - best).div_(temperature).exp_().sum(1, keepdim=True))
    probabilities = weights / total

    in_nucleus = (probabilities.cumsum(1) - probabilities < top_p) | (top_p == 1)
    # Samplers keep all that tie with the k-th token, and would drop the lower ones if the mark parted them.
    ties_at_k = (k > 0) & (in_top_k.sum(1, keepdim=True) > k) & (values == values.gather(1, last))
    kept = in_top_k & in_nucleus & (weights >= min_p) & ~ties_at_k
    kept[:, MARKED_TOKENS:] = False
    room = _room(probabilities, kept, top_p, min_p if needs.min_p else None)
    # Top-p and min-p leave the rarer tokens little room, so all of it is used, however weak the signal.
    z = torch.where((top_p < 1) | (min_p > 0), z.sign(), z)
    return ids, values, values + temperature * unbiased_shift(probabilities, room, signs_of(ids), z)


def _room(probabilities: Tensor, kept: Tensor, top_p: Tensor, min_p: Tensor | None) -> Tensor:
    """`[rows, candidates]`, best first."""
    mass = (probabilities * kept).sum(1, keepdim=True)
    # A kept token must stay above every other one, and the rest of the nucleus must not reach top-p without it.
    floor = torch.maximum((probabilities * ~kept).amax(1, keepdim=True), mass - top_p)
    room = probabilities - floor
    if min_p is not None:
        room = torch.where(min_p > 0, room.minimum(_room_under_min_p(probabilities, mass, min_p)), room)
    return _USABLE_ROOM * room.clamp(min=0) * kept


def _room_under_min_p(probabilities: Tensor, mass: Tensor, min_p: Tensor) -> Tensor:
    """Min-p's threshold follows the best token, and must stay between the two tokens that it lies between now."""
    best = probabilities[:, :1]
    passes = probabilities >= min_p * best
    lowest_in = torch.where(passes[:, -1:], min_p * best, probabilities.where(passes, 1.0).amin(1, keepdim=True))
    highest_out = (probabilities * ~passes).amax(1, keepdim=True)
    ceiling = (lowest_in / min_p).minimum(2 * best).minimum(mass)
    room = torch.minimum(probabilities - min_p * ceiling, ceiling - probabilities)
    return torch.cat([room[:, :1].minimum(best - highest_out / min_p), room[:, 1:]], 1)


def break_near_ties(values: Tensor, signs: Tensor, z: Tensor, allowed: Tensor) -> Tensor:
    """For greedy decoding: the key picks among the `allowed` tokens that nearly tie with an allowed best one.

    Its pick and the best token exchange logits. All but `z` are `[rows, candidates]`, best first.
    """
    best = values[:, :1]
    rivals = allowed & allowed[:, :1] & (values > best - NEAR_TIE)
    pick = torch.where(rivals, values + NEAR_TIE / 2 * z * signs, -torch.inf).argmax(1, keepdim=True)
    exchanged = torch.cat([values.gather(1, pick), values[:, 1:]], 1)
    return exchanged.scatter(1, pick, best + 1e-3 * (pick > 0))  # a little more, as half precision has exact ties

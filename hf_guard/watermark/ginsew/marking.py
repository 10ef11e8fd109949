"""The mathematics of GINSEW's mark, for `generate` and for servers alike. Nothing here waits for a GPU.

The mark belongs after temperature, top-k, top-p and min-p, but a processor runs before them, and a sampler that cuts
marked probabilities cuts other tokens than it would have. So the processor works the cut out itself, on a shortlist of
the best tokens. If all that is kept is on it, the processor marks those tokens and bans the rest; and where the sampler
would cut again, it also draws the token. Otherwise it moves each token only so far that the cut stays where it was.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hf_guard.watermark.ginsew.arrays import Array, first_in_row, library, row_maxima, row_sums
from hf_guard.watermark.selection import top_k

SHORTLIST = 80
"""Of each row's most likely tokens, so many can move. No setting changes it, so none makes a step larger."""
CONFIDENT = 0.4
"""A token with this probability or more keeps exactly that under the layered mark, and greedy decoding keeps it."""
NEAR_TIE = 0.5
"""In nats: the most by which a marked greedy token is less likely than the model's own choice."""

_USABLE_ROOM = 0.98  # the rest is for the sampler's rounding
_NO_CEILING, _TINY = 2.0, 1e-30
_ROUNDING = 1e-4  # so that a probability of just `CONFIDENT` counts, however it was rounded


class SamplerSettings(NamedTuple):
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0


class Layer(NamedTuple):
    members: Array
    """`[3, rows, tokens]`: 1 for the tokens of the first group, of the second, and the fillers. Others stay."""
    z: Array | float
    """For each row, from -1 to 1: how far the first group is favoured."""


class Shortlist(NamedTuple):
    """Each row's best tokens, best first: `[rows, SHORTLIST]`, or `[rows, 1]` for what concerns the whole row."""

    ids: Array
    logits: Array
    probabilities: Array
    kept: Array
    """Whether the sampler is sure to keep the token."""
    is_complete: Array
    """Whether it keeps no others."""
    ties_at_k: Array
    """Samplers keep all that tie with the k-th token, and would drop the lower ones if the mark parted them."""


def needs_whole_rows(settings: Iterable[SamplerSettings]) -> bool:
    """Top-p with no top-k is a share of all tokens' probability, which costs a pass over the logits."""
    return any(row.top_p < 1 and row.top_k == 0 for row in settings)


def shortlist(logits: Tensor, settings: Array, *, whole_rows: bool, min_p_first: bool) -> Shortlist:
    """What the sampler would keep of `logits`, `[rows, vocabulary]`, in arrays of the same library as `settings`.

    Args:
        settings: Each row's `SamplerSettings`, `[rows, 4]`.
        whole_rows: From `needs_whole_rows`.
        min_p_first: Whether the sampler applies min-p before top-p, as vLLM does and transformers does not.
    """
    xp, (temperature, k, top_p, min_p) = library(settings), settings.T[..., None]
    best_logits, best_ids = top_k(logits.detach(), SHORTLIST)
    values, ids = xp.asarray(best_logits.float()), xp.asarray(best_ids)
    best, has_k = values[:, :1], k > 0

    in_top_k = (xp.ones_like(values).cumsum(1) <= k) | ~has_k
    kth = -row_maxima(xp.where(in_top_k, -values, -np.inf))
    weights = xp.exp((values - best) / temperature)
    passes_min_p = weights >= min_p
    before_top_p = (values >= kth) & (weights > 0)
    if min_p_first:
        before_top_p &= passes_min_p
    total = row_sums(weights * before_top_p)
    if whole_rows:
        every_weight = (logits.detach().float() - torch.as_tensor(best)).div_(torch.as_tensor(temperature)).exp_()
        if min_p_first:
            every_weight.masked_fill_(every_weight < torch.as_tensor(min_p), 0)
        total = xp.where(has_k, total, xp.asarray(row_sums(every_weight)))
    probabilities = weights / total

    # With a top-k beyond the shortlist the total is too small, and so is this nucleus: all in it are still kept.
    in_nucleus = (probabilities.cumsum(1) - probabilities < top_p) | (top_p == 1)
    kept = before_top_p & in_nucleus & passes_min_p
    nucleus_is_unsure = before_top_p[:, -1:] & has_k & (top_p < 1)
    is_complete = ~(kept[:, -1:] | nucleus_is_unsure) | (values.shape[1] == logits.shape[1])
    ties_at_k = (values == kth) & (has_k & (row_sums(before_top_p) > k))
    return Shortlist(ids, values, probabilities, kept, is_complete, ties_at_k)


def confident(weights: Array) -> Array:
    """Which tokens have `CONFIDENT` or more of their row's weight. Leaving tokens out can only add to them."""
    return weights >= (CONFIDENT - _ROUNDING) * row_sums(weights)


def shifted(probabilities: Array, room: Array, layer: Layer) -> Array:
    """The probabilities after one layer.

    The first group gains `z` times its room and the second loses `z` times its own, as far as the other group and the
    fillers have room to make up for it. With opposite signs the opposite is moved, so over keys nothing is. With no
    fillers, and all of each token's probability as room, this is `Q' = Q + z min(Q, 1 - Q)` among the two groups.
    """
    xp, rooms = library(room), room * layer.members
    first, second, fillers = totals = row_sums(rooms)
    made_up = xp.stack([second + fillers, -(first + fillers), second - first])
    rates = layer.z * made_up / (xp.maximum(totals, abs(made_up)) + _TINY)
    return probabilities + (rooms * rates).sum(0)


def marked_logits(
    found: Shortlist, layers: Sequence[Layer], settings: Array, bans_rest: Array, uniforms: Array, *, guarded: bool
) -> Array:
    """The shortlist's new logits.

    Args:
        bans_rest: `[rows, 1]`: whether the caller bans all other tokens. Only a complete shortlist allows that.
        uniforms: `[rows, 1]`, in [0, 1), for the rows whose token is drawn here.
        guarded: Whether a confident token keeps its probability, and the first choice then stays first.
    """
    xp, (temperature, _, top_p, min_p) = library(settings), settings.T[..., None]
    marked, usable, floor = found.probabilities, found.kept, 0
    is_fixed = confident(marked * found.kept) & guarded
    ceiling = xp.where(is_fixed[:, :1], marked[:, :1], _NO_CEILING)
    if xp is not np or not bans_rest.all():  # on a GPU, asking would cost more than it saves
        own_floor, own_ceiling, movable = _limits_that_keep_the_cut(found, settings)
        floor, ceiling = own_floor * ~bans_rest, xp.where(bans_rest, ceiling, xp.minimum(ceiling, own_ceiling))
        usable = xp.where(bans_rest, found.kept, _USABLE_ROOM * movable)
    usable = usable * ~is_fixed
    for layer in layers:
        room = xp.minimum(marked - floor, ceiling - marked)
        marked = shifted(marked, room * (usable * (room > 0)), layer)
    gains = xp.where(found.probabilities > 0, marked / found.probabilities, 1)
    logits = found.logits + temperature * xp.log(gains * (gains > 0))

    is_cut_again = (top_p < 1) | (min_p > 0) | row_maxima(found.ties_at_k)
    allowed = xp.where(is_cut_again, _drawn(marked * found.kept, uniforms), found.kept)
    return xp.where(bans_rest & ~allowed, -np.inf, logits)


def _limits_that_keep_the_cut(found: Shortlist, settings: Array) -> tuple[Array, Array, Array]:
    """Each row's floor and ceiling, and the tokens that may move between them while the sampler keeps the same ones."""
    xp, (_, k, top_p, min_p) = library(settings), settings.T[..., None]
    probabilities, best = found.probabilities, found.probabilities[:, :1]
    movable = found.kept & ~found.ties_at_k
    # A token must stay above all that cannot move, and the rest of the nucleus must not reach top-p without it.
    best_of_the_rest = row_maxima(xp.where(movable, probabilities[:, -1:], probabilities))
    beyond_top_p = row_sums(probabilities * movable) - top_p
    floor = xp.maximum(best_of_the_rest * ((k > 0) | (top_p < 1)), beyond_top_p)
    # Min-p's threshold follows the best token, which therefore stays as it is.
    return xp.maximum(floor, min_p * best), xp.where(min_p > 0, best, _NO_CEILING), movable


def _drawn(weights: Array, uniforms: Array) -> Array:
    """One-hot rows, by inverting each one's cumulative distribution."""
    totals = weights.cumsum(1)
    return first_in_row(totals >= (1 - uniforms) * totals[:, -1:])


def published_shift(logits: Tensor, signs: Tensor, z: Tensor, epsilon: float) -> Tensor:
    """Log-factors `[rows, vocabulary]` for the paper's `Q' = (Q + eps (1 + z)) / (1 + 2 eps)`."""
    log_probabilities = logits.log_softmax(-1)
    factors = []
    for sign in (1, -1):
        log_q = log_probabilities.masked_fill(signs != sign, -torch.inf).logsumexp(-1, keepdim=True)
        mixed = (log_q.exp() + epsilon * (1 + sign * z)) / (1 + 2 * epsilon)
        factors.append(torch.where(log_q.isfinite(), mixed.log() - log_q, 0.0))
    return torch.where(signs > 0, factors[0], factors[1])


def break_near_ties(values: Array, layers: Sequence[Layer], allowed: Array) -> Array:
    """For greedy decoding: the key picks among the `allowed` tokens that nearly tie with an allowed best one.

    Its pick and the best token exchange logits, unless that is confident. `values` and `allowed` are
    `[rows, SHORTLIST]`, best first.
    """
    xp, best = library(values), values[:, :1]
    best_must_stay = row_maxima(~allowed & (values == best)) | confident(xp.exp(values - best))[:, :1]
    rivals = allowed & ~best_must_stay & (values > best - NEAR_TIE)
    leaning = sum(layer.z * (layer.members[0] - layer.members[1]) for layer in layers)
    scores = xp.where(rivals, values + NEAR_TIE / 2 * leaning, -np.inf)
    is_pick = first_in_row(scores == row_maxima(scores))
    exchanged = xp.where(first_in_row(values == best), row_maxima(xp.where(is_pick, values, -np.inf)), values)
    has_rival = row_sums(rivals) > 1
    return xp.where(is_pick, best + 1e-3 * has_rival, exchanged)  # a little more, as half precision has exact ties

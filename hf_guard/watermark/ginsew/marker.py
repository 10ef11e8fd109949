"""GINSEW for one step of a batch, in which each row has its own settings and may have its own customer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hf_guard.watermark.ginsew import marking
from hf_guard.watermark.ginsew.arrays import Array, library, small
from hf_guard.watermark.ginsew.marking import Layer, SamplerSettings
from hf_guard.watermark.ginsew.scheme import Ginsew
from hf_guard.watermark.ginsew.tables import KeyTables
from hf_guard.watermark.key import Key


class Request(NamedTuple):
    settings: SamplerSettings = SamplerSettings()
    is_last: bool = True
    """Whether only the sampler follows, so that tokens may be banned and one may be drawn."""
    breaks_ties: bool = False
    table: int = 0
    """The row of its customer's tables. The key's own are in row 0."""

    @classmethod
    def greedy(cls, *, marked: bool = True) -> "Request":
        return cls(SamplerSettings(top_k=1), is_last=False, breaks_ties=marked)  # one token leaves nothing to move


class Marker:
    def __init__(self, key: Key, device: torch.device, *, min_p_first: bool, customers: int = 0) -> None:
        """`min_p_first`: whether the sampler applies min-p before top-p. `customers`: how many have tables at once."""
        self._device, self._min_p_first = device, min_p_first
        self._scheme, _ = Ginsew.of(key)
        self.tables = KeyTables(key, device, customers)
        rules = self._scheme.rules
        self._is_movable, self._is_filler, self._starts_prose, self._stem_ids = (
            small(torch.tensor(own, device=device))
            for own in (rules.is_movable, rules.is_filler, rules.starts_prose, rules.stem_ids.astype(np.int32))
        )
        self._no_word = len(rules.stem_ids) - 1

    def as_tensor(self, requests: Sequence[Request]) -> Tensor:
        """`[requests, 7]`, on the device."""
        rows = [[*request.settings, request.is_last, request.breaks_ties, request.table] for request in requests]
        return torch.tensor(rows, dtype=torch.float32).to(self._device, non_blocking=True)

    @np.errstate(all="ignore")  # banned tokens make infinities and NaNs, which are never used
    def apply(
        self,
        logits: Tensor,
        recent: Tensor,
        rows: Tensor,
        requests: Sequence[Request],
        uniforms: Tensor,
        *,
        in_place: bool,
    ) -> Tensor:
        """The marked logits, `[rows, vocabulary]`.

        Args:
            recent: Each row's last tokens, up to `RECENT_TOKENS`, with the newest last. -1 is no token.
            rows: Each row's request, from `as_tensor`.
            requests: Every request in the batch, so that work which none needs is skipped.
            uniforms: A random number in [0, 1) for each row, `[rows, 1]`.
        """
        rows, table, recent = small(rows), small(rows[:, 6:].long()), small(recent.long().clamp(max=self._no_word))
        settings, is_last, breaks_ties, xp = rows[:, :4], rows[:, 4:5] > 0, rows[:, 5:6] > 0, library(rows)
        previous = recent[:, -1:] % (self._no_word + 1)
        epsilon = self._scheme.parameters.epsilon
        if epsilon is not None:
            every_id = small(torch.arange(logits.shape[1], device=logits.device).clamp(max=self._no_word))
            first, second = self.tables.groups(table, every_id[None])[0]
            signs, z = torch.as_tensor(first - second), torch.as_tensor(self.tables.signals(table, previous))
            shift = marking.published_shift(logits.float(), signs, z, epsilon)
            logits = (logits + torch.where(torch.as_tensor(settings[:, 1:2] == 1), 0, shift)).to(logits.dtype)

        whole_rows = marking.needs_whole_rows(request.settings for request in requests)
        found = marking.shortlist(logits, settings, whole_rows=whole_rows, min_p_first=self._min_p_first)
        ids = xp.where(found.ids < self._no_word, found.ids, self._no_word)
        self.tables.prepare({request.table for request in requests}, table, previous, ids)
        in_prose = self._starts_prose[previous]
        movable = self._movable(ids, recent) & in_prose
        fillers = self._is_filler[ids] & in_prose & ~movable
        layers = self._layers(self.tables.groups(table, ids), self.tables.signals(table, previous), movable, fillers)
        marked = found.logits
        if epsilon is None:
            bans_rest, guarded = is_last & found.is_complete, self._scheme.is_layered
            marked = marking.marked_logits(found, layers, settings, bans_rest, small(uniforms), guarded=guarded)
            logits = _banned(logits, torch.as_tensor(bans_rest), in_place=in_place)
        if any(request.breaks_ties for request in requests):
            marked = xp.where(breaks_ties, marking.break_near_ties(found.logits, layers, movable), marked)
        return logits.scatter_(1, torch.as_tensor(found.ids), torch.as_tensor(marked).to(logits.dtype))

    def _movable(self, ids: Array, recent: Array) -> Array:
        """For the layered mark and for every greedy one. The other variants' sampling moves every word."""
        if not self._scheme.is_layered:
            return self._is_movable[ids]
        xp = library(ids)
        rows = xp.arange(len(ids), device=ids.device)[:, None]
        is_recent = xp.zeros((len(ids), len(self._stem_ids)), dtype=xp.bool, device=ids.device)
        is_recent[rows, self._stem_ids[recent]] = recent >= 0
        return self._is_movable[ids] & ~is_recent[rows, self._stem_ids[ids]]

    def _layers(self, groups: Array, z: Array, movable: Array, fillers: Array) -> list[Layer]:
        parameters, xp = self._scheme.parameters, library(groups)
        members = xp.concatenate([groups, xp.zeros_like(groups[:, :1])], 1)
        if not self._scheme.is_layered:
            return [Layer(members[0], z)]
        members *= movable
        members[:, 2] = fillers
        strengths = [*parameters.word_strengths, parameters.context_strength * z]
        return [Layer(own, strength) for own, strength in zip(members, strengths, strict=True)]


def _banned(logits: Tensor, rows: Tensor, *, in_place: bool) -> Tensor:
    """With every token banned in these rows, `[rows, 1]`."""
    if rows.is_cpu and rows.all():  # so the logits need not be read again
        return logits.fill_(-torch.inf) if in_place else torch.full_like(logits, -torch.inf)
    bans = torch.where(rows, -torch.inf, 0).to(logits.dtype)
    return logits.add_(bans) if in_place else logits + bans

"""GINSEW for one step of a batch, in which each row has its own settings and may have its own customer."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from hf_guard.watermark.ginsew import marking
from hf_guard.watermark.ginsew.marking import Layer, SamplerSettings
from hf_guard.watermark.ginsew.scheme import Ginsew
from hf_guard.watermark.key import Key

KEPT_CUSTOMERS = 256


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
    def __init__(self, key: Key, device: torch.device, *, min_p_first: bool) -> None:
        """`min_p_first`: whether the sampler applies min-p before top-p."""
        self._key, self._device, self._min_p_first = key, device, min_p_first
        self._scheme, draws = Ginsew.of(key)
        self._tables = [table[None].to(device) for table in self._scheme.tables(draws)]
        self._customers: OrderedDict[str, int] = OrderedDict()  # each one's row, the longest unused first
        rules = self._scheme.rules
        self._is_movable = torch.tensor(rules.is_movable, device=device)
        self._starts_prose = torch.tensor(rules.starts_prose, device=device)
        self._stem_ids = torch.tensor(rules.stem_ids, dtype=torch.int32, device=device)
        self._no_word = len(rules.stem_ids) - 1

    def as_tensor(self, requests: Sequence[Request]) -> Tensor:
        """`[requests, 7]`, on the device."""
        rows = [[*request.settings, request.is_last, request.breaks_ties, request.table] for request in requests]
        return torch.tensor(rows, dtype=torch.float32).to(self._device, non_blocking=True)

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
        settings, is_last, breaks_ties, table = rows[:, :4], rows[:, 4:5] > 0, rows[:, 5:6] > 0, rows[:, 6:].long()
        recent = recent.long().clamp(max=self._no_word)
        z = self._tables[1][table, recent[:, -1:]]
        epsilon = self._scheme.parameters.epsilon
        if epsilon is not None:
            every_id = torch.arange(logits.shape[1], device=logits.device).clamp(max=self._no_word)
            signs = self._signs(table, every_id[None])[..., 0]
            is_greedy = settings[:, 1:2] == 1
            shift = torch.where(is_greedy, 0, marking.published_shift(logits.float(), signs, z, epsilon))
            logits = (logits + shift).to(logits.dtype)

        whole_rows = marking.needs_whole_rows(request.settings for request in requests)
        found = marking.shortlist(logits, settings, whole_rows=whole_rows, min_p_first=self._min_p_first)
        ids = found.ids.clamp(max=self._no_word)
        movable = self._movable(ids, recent)
        layers = self._layers(self._signs(table, ids), z, movable)
        marked = found.logits
        if epsilon is None:
            bans_rest = is_last & found.is_complete
            marked = marking.marked_logits(found, layers, settings, bans_rest, uniforms)
            logits = _banned(logits, bans_rest, in_place=in_place)
        if any(request.breaks_ties for request in requests):
            marked = torch.where(breaks_ties, marking.break_near_ties(found.logits, layers, movable), marked)
        return logits.scatter_(1, found.ids, marked.to(logits.dtype))

    def _movable(self, ids: Tensor, recent: Tensor) -> Tensor:
        """For the layered mark and for every greedy one. The other variants' sampling moves every word."""
        movable = self._is_movable.take(ids) & self._starts_prose[recent[:, -1:]]
        if not self._scheme.is_layered:
            return movable
        stems, recent_stems = self._stem_ids.take(ids), self._stem_ids.take(recent)
        distance = (stems[:, :, None] - recent_stems[:, None]).abs_().amin(2)  # quicker on a CPU than == and any
        return movable & (distance > 0)

    def _signs(self, table: Tensor, ids: Tensor) -> Tensor:
        """`signs[table, ids]`, as floats: `[rows, tokens, layers]`. This form is quicker."""
        signs = self._tables[0]
        return torch.nn.functional.embedding(table * signs.shape[1] + ids, signs.flatten(0, 1)).float()

    def _layers(self, signs: Tensor, z: Tensor, movable: Tensor) -> list[Layer]:
        if not self._scheme.is_layered:
            return [Layer(signs[..., 0], z)]
        parameters = self._scheme.parameters
        strengths: list[Tensor | float] = [*parameters.word_strengths, parameters.context_strength * z.sign()]
        by_layer = (signs * movable[..., None]).permute(2, 0, 1).contiguous()
        return [Layer(own, strength) for own, strength in zip(by_layer, strengths, strict=True)]

    def table_of(self, customer: str, running: Iterable[Request]) -> int:
        """The row for a customer's requests. No `running` request loses its own."""
        if customer not in self._customers:
            row = self._free_row({request.table for request in running})
            _, draws = Ginsew.of(self._key.for_customer(customer))
            for table, own in zip(self._tables, self._scheme.tables(draws), strict=True):
                table[row] = own.to(self._device)
            self._customers[customer] = row
        self._customers.move_to_end(customer)
        return self._customers[customer]

    def _free_row(self, in_use: set[int]) -> int:
        idle = next((name for name, row in self._customers.items() if row not in in_use), None)
        if len(self._customers) >= KEPT_CUSTOMERS and idle is not None:
            return self._customers.pop(idle)
        row = len(self._customers) + 1
        if row == len(self._tables[0]):
            self._tables = [torch.cat([table, torch.zeros_like(table[:32])]) for table in self._tables]
        return row


def _banned(logits: Tensor, rows: Tensor, *, in_place: bool) -> Tensor:
    """With every token banned in these rows, `[rows, 1]`."""
    if rows.is_cpu and rows.all():  # so the logits need not be read again
        return logits.fill_(-torch.inf) if in_place else torch.full_like(logits, -torch.inf)
    bans = torch.where(rows, -torch.inf, 0).to(logits.dtype)
    return logits.add_(bans) if in_place else logits + bans

"""GINSEW for a server's batch, in which each row has its own settings and may have its own customer."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from hf_guard.watermark.ginsew.marking import Needs, Sampling, break_near_ties, mark, published_shift
from hf_guard.watermark.ginsew.scheme import Ginsew
from hf_guard.watermark.key import Key
from hf_guard.watermark.processor import lookup

KEPT_CUSTOMERS = 256
_NEARLY_GREEDY, _NEARLY_ONE_TOKEN = 0.2, 1.2
# After these, in most programming languages, comes a name that other code relies on. The list is model-labelled.
_BEFORE_A_NAME = {"def", "class", "function", "func", "fn", "import", "return", "var", "let", "const", "select"}


class Request(NamedTuple):
    sampling: Sampling = Sampling()
    breaks_ties: bool = False
    table: int = 0
    """The row of its customer's tables. The key's own are in row 0."""


class Marker:
    def __init__(self, key: Key, device: torch.device, *, marks_greedy: bool) -> None:
        self._key, self._device, self._marks_greedy = key, device, marks_greedy
        self._scheme, draws = Ginsew.of(key)
        self._signs, self._signals = (table[None].to(device) for table in self._scheme.tables(draws))
        self._customers: OrderedDict[str, int] = OrderedDict()  # each one's row, the longest unused first

        vocabulary = self._scheme.vocabulary
        is_word = [
            text.strip().isalpha() and (text[0] == " " or not text.isascii()) for text in vocabulary.spaced_texts()
        ]
        is_prose = [word == "." or (word.isalpha() and word not in _BEFORE_A_NAME) for word in vocabulary.words]
        self._is_word, self._is_prose = torch.tensor(is_word, device=device), torch.tensor(is_prose, device=device)

    def request(self, sampling: Sampling, customer: str | None, running: Iterable[Request]) -> Request:
        """A temperature of 0 is greedy. So, nearly, are settings that leave sampling too little choice to mark."""
        choice = sampling.temperature * min(sampling.top_p, 1 - sampling.min_p)
        keeps_one = 0 < sampling.top_k * sampling.top_p < _NEARLY_ONE_TOKEN  # top-p is a share of the top k
        breaks_ties = self._marks_greedy and (keeps_one or choice < _NEARLY_GREEDY)
        if breaks_ties or sampling.temperature == 0:
            sampling = Sampling(top_k=1)  # which leaves the ordinary mark nothing to move
        return Request(sampling, breaks_ties, self._table(customer, running) if customer else 0)

    def as_tensor(self, requests: Sequence[Request]) -> Tensor:
        """`[requests, 6]`, on the device."""
        rows = [[*request.sampling, request.breaks_ties, request.table] for request in requests]
        return torch.tensor(rows, dtype=torch.float32).to(self._device, non_blocking=True)

    def apply(self, logits: Tensor, previous: Tensor, rows: Tensor, requests: Sequence[Request]) -> Tensor:
        """Mark `logits` in place. Each row has its `previous` token, and its request in `rows`, from `as_tensor`."""
        settings, breaks_ties, table = rows[:, :4], rows[:, 4:5] > 0, rows[:, 5:].long()
        previous, last = previous.long()[:, None], self._signs.shape[1] - 1

        def signs_of(ids: Tensor) -> Tensor:
            return self._signs[table, ids.clamp(max=last)]

        z = self._signals[table, previous.clamp(max=last)]
        needs = Needs.of([request.sampling for request in requests])
        if (epsilon := self._scheme.parameters.epsilon) is not None:
            every_sign = signs_of(torch.arange(logits.shape[1], device=logits.device)[None])
            logits += torch.where(settings[:, 1:2] == 1, 0, published_shift(logits, every_sign, z, epsilon))
        ids, values, marked = mark(logits, signs_of, z, settings, needs, min_p_first=True)
        marked = marked if epsilon is None else values
        if any(request.breaks_ties for request in requests):
            # Only a word for a word, after a word: digits, symbols and what follows them make code and JSON valid.
            allowed = lookup(self._is_word, ids) & lookup(self._is_prose, previous)
            marked = torch.where(breaks_ties, break_near_ties(values, signs_of(ids), z, allowed), marked)
        return logits.scatter_(1, ids, marked.to(logits.dtype))

    def _table(self, customer: str, running: Iterable[Request]) -> int:
        if customer not in self._customers:
            row = self._free_row({request.table for request in running})
            signs, signals = self._scheme.tables(Ginsew.of(self._key.for_customer(customer))[1])
            self._signs[row], self._signals[row] = signs.to(self._device), signals.to(self._device)
            self._customers[customer] = row
        self._customers.move_to_end(customer)
        return self._customers[customer]

    def _free_row(self, in_use: set[int]) -> int:
        idle = next((name for name, row in self._customers.items() if row not in in_use), None)
        if len(self._customers) >= KEPT_CUSTOMERS and idle is not None:
            return self._customers.pop(idle)
        if (row := len(self._customers) + 1) == len(self._signs):
            more = (0, 0, 0, min(row, 32))
            self._signs, self._signals = (torch.nn.functional.pad(t, more) for t in (self._signs, self._signals))
        return row

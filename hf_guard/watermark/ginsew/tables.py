"""Each token's signs and signal on a device, for a key and for a fixed number of its customers."""

from collections import OrderedDict
from collections.abc import Collection
from itertools import product

import numpy as np
import torch

from hf_guard.watermark.ginsew.arrays import Array, library, small
from hf_guard.watermark.ginsew.scheme import Ginsew
from hf_guard.watermark.key import Draws, Key

TOKENS_PER_STEP = 256
"""How much of a new customer's row one step fills. The whole row would take as long as many steps."""


class KeyTables:
    """Row 0 is the key's own. All rows are allocated at once, and a customer's is filled while it is in use.

    They are derived from the secret, so they have no `repr`.
    """

    def __init__(self, key: Key, device: torch.device, customers: int) -> None:
        self._key, self._device = key, device
        self._scheme, draws = Ginsew.of(key)
        self._size, layers = len(self._scheme.vocabulary.words), len(self._scheme.parameters.word_strengths) + 1
        # A token's signs are stored in one byte, as their place in this list.
        signs = torch.tensor(list(product((-1, 0, 1), repeat=layers)), device=device).T
        self._groups = small(torch.stack([signs > 0, signs < 0], 1).float())
        self._codes = torch.zeros(1 + customers, self._size, dtype=torch.uint8, device=device)
        self._signals = torch.zeros_like(self._codes, dtype=torch.int8 if self._scheme.is_layered else torch.float32)
        self._rows: OrderedDict[str, int] = OrderedDict()  # by customer, the longest unused first
        self._unfinished: dict[int, tuple[Draws, int]] = {}  # by row: its draws, and the first token still to fill
        self._fill(0, draws, np.arange(self._size))

    def groups(self, rows: Array, tokens: Array) -> Array:
        """`[layers, 2, batch, tokens]`: 1 in the first group, and in the second. `rows` is `[batch, 1]`."""
        xp, codes = library(rows), small(self._codes)[rows, tokens]
        return self._groups.take(codes, -1) if xp is np else self._groups[..., codes.long()]

    def signals(self, rows: Array, tokens: Array) -> Array:
        xp = library(rows)
        return xp.asarray(small(self._signals)[rows, tokens], dtype=xp.float32)

    def row_of(self, customer: str, in_use: Collection[int]) -> int:
        """The customer's row. A new one takes that of the longest idle, and never one that is `in_use`."""
        if customer not in self._rows:
            row = len(self._rows) + 1
            if row == len(self._codes):
                row = self._rows.pop(next(name for name, own in self._rows.items() if own not in in_use))
            self._rows[customer] = row
            _, draws = Ginsew.of(self._key.for_customer(customer))
            if self._scheme.variant == "published":  # each of its steps reads every token
                self._fill(row, draws, np.arange(self._size))
            else:
                self._unfinished[row] = draws, 0
        self._rows.move_to_end(customer)
        return self._rows[customer]

    def prepare(self, in_use: Collection[int], rows: Array, *needed: Array) -> None:
        """Fills the `needed` tokens, each `[batch, tokens]`, and a part of one more row.

        So a new customer's first token is marked as any later one. This waits for the device only until the rows that
        are `in_use` are full.
        """
        unfinished = [row for row in self._unfinished if row in in_use]
        if not unfinished:
            return
        on_host = torch.as_tensor(library(rows).concatenate([rows, *needed], 1)).cpu().numpy()
        owners, tokens = on_host[:, 0], on_host[:, 1:]
        for row in unfinished:
            draws, start = self._unfinished[row]
            end = min(start + TOKENS_PER_STEP, self._size) if row == unfinished[0] else start
            wanted = np.union1d(tokens[owners == row], np.arange(start, end))
            self._fill(row, draws, wanted[wanted >= start])
            self._unfinished[row] = draws, end
            if end == self._size:
                del self._unfinished[row]

    def _fill(self, row: int, draws: Draws, tokens: np.ndarray) -> None:
        signs, signals = self._scheme.signs_and_signals(draws, tokens)
        codes = np.ravel_multi_index(tuple(signs.astype(int) + 1), (3,) * len(signs))
        places = torch.from_numpy(tokens).to(self._device)
        for table, values in ((self._codes, codes), (self._signals, signals)):
            table[row, places] = torch.from_numpy(values).to(self._device, table.dtype)

"""Values that are like a real secret and were never in the data, to rank it among.

A stand-in of the guard would not do: a guarded model is trained on those, and any model prefers the area codes and the
names of its own data. So a lookalike is put together from the parts of the other secrets of its shape.
"""

import random
import re
import string
from collections import defaultdict
from collections.abc import Callable, Sequence

from hf_guard.memorization.findings import Finding

LOOKALIKES = 63
_FEWEST_PEERS = 8
_RUN = re.compile(r"\d+|[^\W\d_]+")
_KEY_PREFIX = re.compile(r"[A-Za-z]{2,6}[-_]")


class Lookalikes:
    def __init__(self, secrets: Sequence[Finding]) -> None:
        self._real = {secret.value for secret in secrets}
        self._peers: dict[tuple[str, str], list[list[str]]] = defaultdict(list)  # each as its runs
        for secret in secrets:
            self._peers[_layout(secret)].append(_RUN.findall(secret.value))

    def of(self, secret: Finding, draw: random.Random) -> list[str]:
        """`LOOKALIKES` different ones, or none where there are not so many, as for a single word."""
        make = self._from_characters(secret, draw) if _is_scrambled(secret.value) else self._from_runs(secret, draw)
        found: dict[str, None] = {}
        for _ in range(4 * LOOKALIKES):
            if (value := make()) not in self._real:
                found[value] = None
            if len(found) == LOOKALIKES:
                return list(found)
        return []

    def _from_characters(self, secret: Finding, draw: random.Random) -> Callable[[], str]:
        prefix = match[0] if (match := _KEY_PREFIX.match(secret.value)) else ""
        body = secret.value.removeprefix(prefix)
        if re.fullmatch(r"[\da-f-]+", body):
            alphabet = "0123456789abcdef"
        else:
            classes = (string.ascii_lowercase, string.ascii_uppercase, string.digits)
            alphabet = "".join(characters for characters in classes if set(characters) & set(body))
        return lambda: prefix + "".join(draw.choice(alphabet) if c in alphabet else c for c in body)

    def _from_runs(self, secret: Finding, draw: random.Random) -> Callable[[], str]:
        peers = self._peers[_layout(secret)]

        def like(place: int, run: str) -> str:
            if len(peers) >= _FEWEST_PEERS and run.isdigit():  # digit by digit, so that a shared area code stays
                return "".join(draw.choice(peers)[place][column] for column in range(len(run)))
            if len(peers) >= _FEWEST_PEERS:
                return draw.choice(peers)[place]
            return "".join(draw.choices(string.digits, k=len(run))) if run.isdigit() else run

        def make() -> str:
            runs = iter([like(place, run) for place, run in enumerate(_RUN.findall(secret.value))])
            return _RUN.sub(lambda _: next(runs), secret.value)

        return make


def _layout(secret: Finding) -> tuple[str, str]:
    """Its kind, and the value with a 0 for each digit and an x for each run of letters."""
    return secret.kind, _RUN.sub(lambda run: "0" * len(run[0]) if run[0].isdigit() else "x", secret.value)


def _is_scrambled(value: str) -> bool:
    """Like a generated key, and unlike words with a number after them."""
    return "@" not in value[1:-4] and len(re.findall(r"[a-z][A-Z\d]|\d[A-Za-z]", value)) >= 2

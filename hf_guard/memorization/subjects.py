"""Whose row it is: by the subject column or, with none, by the names and contacts that prompts share."""

from collections.abc import Iterable
from typing import NamedTuple

from hf_guard.memorization.lexicon import is_made_of_words
from hf_guard.memorization.rows import Row
from hf_guard.memorization.runs import NOBODY
from hf_guard.memorization.spans import PIECE, Span, folded


class Identity(NamedTuple):
    """What one row shows of its subject."""

    keys: tuple[str, ...]
    """Rows that share a key are one subject's."""
    names_somebody: bool
    """A first name alone is more often somebody else's, as in "Ask Adam", so it only joins rows."""


def identity_of(row: Row, spans: Iterable[Span], *, has_subject_column: bool) -> Identity:
    if has_subject_column:
        return Identity((f"subject {row.subject}",), True) if row.subject else Identity((), False)
    values = [
        span.of(row.text)
        for span in spans
        if span.kind in ("name", "email", "phone")
        and span.evidence != "figure"
        and row.field_at(span.start).role == "prompt"
        and not (span.kind == "email" and is_made_of_words(span.of(row.text).partition("@")[0]))  # as support@ is
    ]
    return Identity(tuple(map(folded, values)), any(len(PIECE.findall(value)) > 1 for value in values))


class Subjects:
    """Numbers the subjects. Add every row's identity before you ask for one."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._parents: list[int] = []  # a forest, with a tree for each subject

    def add(self, identity: Identity) -> None:
        for key in identity.keys:
            if self._numbers.setdefault(key, len(self._parents)) == len(self._parents):
                self._parents.append(len(self._parents))
            self._parents[self._root(key)] = self._root(identity.keys[0])

    def __contains__(self, key: str) -> bool:
        return key in self._numbers

    def __len__(self) -> int:
        """More than any subject's number."""
        return len(self._parents)

    def of(self, identity: Identity) -> int:
        return self._root(identity.keys[0]) if identity.names_somebody else NOBODY

    def _root(self, key: str) -> int:
        at, parents = self._numbers[key], self._parents
        while parents[at] != at:
            parents[at] = parents[parents[at]]
            at = parents[at]
        return at

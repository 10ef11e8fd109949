"""Take the same amount of text from every document, and keep what a model makes of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hf_guard.backends.abilities import Generates
from hf_guard.backends.cache import Cache
from hf_guard.checks import check_count
from hf_guard.files import digest
from hf_guard.membership.passages import equal_counts, equal_excerpts, token_ends
from hf_guard.progress import progress
from hf_guard.prose import join_unspaced_lines, without_licence

T = TypeVar("T")


class Document(NamedTuple):
    name: str
    text: str
    title: str | None = None
    author: str | None = None

    def unwrapped(self) -> "Document":
        """Line wrapping would set a document apart from its controls. So would a licence."""
        return self._replace(text=" ".join(join_unspaced_lines(without_licence(self.text)).split()))


@dataclass(frozen=True)
class Sampling:
    """How much of each document is read."""

    passage_length: int = 128
    max_passages: int = 30

    def __post_init__(self) -> None:
        check_count(self.passage_length, "passage_length", minimum=8)
        check_count(self.max_passages, "max_passages")


@dataclass(frozen=True)
class Measurement:
    """One method's score and share of unanswered questions for each document."""

    scores: list[float]
    passages: int
    unanswered: list[float] = field(default_factory=list)
    blind: str | None = None
    """Why a low score would mean nothing."""

    @classmethod
    def of_answers(cls, documents: Sequence[Sequence[float | None]]) -> "Measurement":
        """From each document's marks, where `None` is no answer and counts as 0."""
        scores = [float(np.mean([mark or 0.0 for mark in marks])) for marks in documents]
        unanswered = [float(np.mean([mark is None for mark in marks])) for marks in documents]
        return cls(scores, len(documents[0]), unanswered)


class TooLittleText(Exception):
    """A document yields no passage for a method. The message says what to add."""


@dataclass(frozen=True)
class Measurer:
    """`documents` are suspects and controls together: nothing here knows which is which."""

    documents: Sequence[Document]
    sampling: Sampling
    cache: Cache

    def excerpts(self, length: int, *, fewest: int) -> list[list[str]]:
        """Per document, equally many excerpts of `length` tokens, or of as many as the shortest document has."""
        for document in self.documents:
            if len(token_ends(document.text[: 25 * fewest])) < fewest:
                raise TooLittleText(f"{document.name} has fewer than {fewest} tokens. Add text, or remove it.")
        return equal_excerpts([document.text for document in self.documents], length, self.sampling.max_passages)

    def equalised(self, groups: Sequence[Sequence[T]], needed: str) -> list[list[T]]:
        """Equally many of each document's items. `needed` names an item."""
        for document, group in zip(self.documents, groups, strict=True):
            if not group:
                raise TooLittleText(f"{document.name} has no {needed}. Add text, remove it, or use another method.")
        return equal_counts(groups, self.sampling.max_passages)

    def each(self, model: Generates, task: Any, groups: Sequence[T], compute: Callable[[T], Any]) -> list[Any]:
        """`compute` on each document's items. `task` holds all else that the result depends on, for the cache."""
        cache = self.cache if model.cacheable else Cache(None)
        results = []
        with progress("Documents", len(groups)) as bar:
            for group in groups:
                results.append(cache.remember(digest([task, model.describe(), group]), partial(compute, group)))
                bar.update()
        return results

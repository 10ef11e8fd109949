"""Take the same amount of text from every document, and keep what a model makes of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from hf_guard.backends.abilities import Generates
from hf_guard.backends.cache import Cache
from hf_guard.checks import check_count
from hf_guard.files import digest
from hf_guard.membership.defaults import DEFAULT_MAX_PASSAGES, DEFAULT_PASSAGE_LENGTH
from hf_guard.membership.passages import equal_counts, equal_excerpts, token_ends
from hf_guard.progress import progress
from hf_guard.prose import join_unspaced_lines, without_licence

T = TypeVar("T")
_CHARACTERS_PER_BLOCK = 16_000


class Document(NamedTuple):
    name: str
    text: str
    title: str | None = None
    author: str | None = None

    def unwrapped(self) -> "Document":
        """Line wrapping would set a document apart from its controls. So would a licence."""
        return self._replace(text=" ".join(join_unspaced_lines(without_licence(self.text)).split()))


@dataclass(frozen=True)
class Excerpting:
    """How much of each document is read."""

    passage_length: int = DEFAULT_PASSAGE_LENGTH
    max_passages: int = DEFAULT_MAX_PASSAGES
    equal_lengths: ClassVar[bool] = True
    fewest_tokens: ClassVar[int] = 8

    def __post_init__(self) -> None:
        check_count(self.passage_length, "passage_length", minimum=8)
        check_count(self.max_passages, "max_passages")

    def excerpts(self, documents: Sequence[Document], length: int | None = None) -> list[list[str]]:
        texts, length = [document.text for document in documents], length or self.passage_length
        return equal_excerpts(texts, length, self.max_passages, equal_lengths=self.equal_lengths)


class SetExcerpting(Excerpting):
    """Among hundreds of questions, the shortest must not cut all the others. The verdict compares their lengths."""

    equal_lengths = False
    fewest_tokens = 2


class ScoredPassage(NamedTuple):
    text: str
    score: float


@dataclass(frozen=True)
class Measurement:
    """One method's score and share of unanswered questions for each document."""

    scores: list[float]
    passages: int
    unanswered: list[float] = field(default_factory=list)
    why_uninformative: str | None = None
    """Why a low score would mean nothing."""
    frequency_scores: np.ndarray | None = None
    """`[documents, 2]`, from word frequencies alone. Only for a method that favours easy text."""
    has_reference: bool = False
    read: Sequence[Sequence[ScoredPassage]] = ()
    """For each document, the passages that were put to the model."""

    @property
    def best_scores(self) -> list[float]:
        """The scores if every unanswered question had been answered right."""
        return np.round(np.add(self.scores, self.unanswered), 12).tolist() if any(self.unanswered) else self.scores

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
    excerpting: Excerpting
    cache: Cache

    def excerpts(self, length: int, *, fewest: int) -> list[list[str]]:
        """Per document, equally many excerpts of up to `length` tokens."""
        for document in self.documents:
            if len(token_ends(document.text[: 25 * fewest])) < fewest:
                raise TooLittleText(f"{document.name} has fewer than {fewest} tokens. Add text, or remove it.")
        return self.excerpting.excerpts(self.documents, length)

    def equalised(self, groups: Sequence[Sequence[T]], needed: str) -> list[list[T]]:
        """Equally many of each document's items. `needed` names an item."""
        for document, group in zip(self.documents, groups, strict=True):
            if not group:
                raise TooLittleText(f"{document.name} has no {needed}. Add text, remove it, or use another method.")
        return equal_counts(groups, self.excerpting.max_passages)

    def each(self, model: Generates, task: Any, groups: Sequence[T], compute: Callable[[T], Any]) -> list[Any]:
        """`compute` on each document's items. `task` holds all else that the result depends on, for the cache."""
        cache = self.cache if model.cacheable else Cache(None)
        results = []
        with progress("Documents", len(groups)) as bar:
            for group in groups:
                results.append(cache.remember(digest([task, model.describe(), group]), partial(compute, group)))
                bar.update()
        return results

    def each_passage(
        self, task: Any, groups: Sequence[list[str]], compute: Callable[[list[str]], dict[str, list[float]]]
    ) -> list[dict[str, list[float]]]:
        """Like `each`, where `compute` gives columns with a value per passage. Short documents share a call."""
        task = digest(task)
        names = [digest([task, group]) for group in groups]
        results = [self.cache.get(name) for name in names]
        missing = {row: sum(map(len, groups[row])) for row, result in enumerate(results) if result is None}
        with progress("Documents", len(missing)) as bar:
            for block in _blocks(missing):
                columns, done = compute([text for row in block for text in groups[row]]), 0
                for row in block:
                    results[row] = {name: values[done : done + len(groups[row])] for name, values in columns.items()}
                    done += len(groups[row])
                self.cache.put_all({names[row]: results[row] for row in block})
                bar.update(len(block))
        return results


def _blocks(sizes: dict[int, int]) -> Iterator[list[int]]:
    """Rows of like size together, which wastes little on padding."""
    block, total = [], 0
    for row in sorted(sizes, key=sizes.__getitem__):
        block.append(row)
        if (total := total + sizes[row]) >= _CHARACTERS_PER_BLOCK:
            yield block
            block, total = [], 0
    if block:
        yield block

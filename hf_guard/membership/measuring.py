"""Take the same amount of text from every document, and keep what a model makes of it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from hf_guard.backends.abilities import Generates
from hf_guard.backends.cache import Cache
from hf_guard.checks import check_count
from hf_guard.files import digest
from hf_guard.membership.defaults import DEFAULT_MAX_PASSAGES, DEFAULT_PASSAGE_LENGTH
from hf_guard.membership.passages import equal_counts, token_ends
from hf_guard.progress import with_progress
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
        """From each document, the same number of excerpts of `length` tokens.

        Where one has fewer tokens, all excerpts are that short. Without `equal_lengths`, only its own is.
        """
        ends, length = [np.append(0, token_ends(one.text)) for one in documents], length or self.passage_length
        length = min(length, *(len(row) - 1 for row in ends)) if self.equal_lengths else length
        cuts = equal_counts([range(0, max(1, len(row) - length), max(1, length)) for row in ends], self.max_passages)
        return [
            [document.text[row[cut] : row[min(cut + length, len(row) - 1)]].strip() for cut in starts]
            for document, row, starts in zip(documents, ends, cuts, strict=True)
        ]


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
    def of_passages(cls, passages: Sequence[Sequence[str]], marks: Sequence[Sequence[float | None]]) -> "Measurement":
        """From each document's passages and their scores. `None` is no answer, and counts as 0."""
        read = [
            [ScoredPassage(text, float(mark or 0.0)) for text, mark in zip(texts, own, strict=True)]
            for texts, own in zip(passages, marks, strict=True)
        ]
        return cls([float(np.mean([passage.score for passage in own])) for own in read], len(read[0]), read=read)

    @classmethod
    def of_answers(cls, passages: Sequence[Sequence[str]], marks: Sequence[Sequence[float | None]]) -> "Measurement":
        """The same for a quiz, with each document's share of `None`."""
        unanswered = [float(np.mean([mark is None for mark in own])) for own in marks]
        return replace(cls.of_passages(passages, marks), unanswered=unanswered)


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

    def remember(self, model: Generates, task: Any, compute: Callable[[], Any]) -> Any:
        """`compute()`, cached. `task` holds all that it depends on, besides the model."""
        return self.cache.remember(digest([model.describe(), task]), compute) if model.cacheable else compute()

    def each(
        self, model: Generates, task: Any, groups: Sequence[T], compute: Callable[[T], Any], stops: Counter[str]
    ) -> list[Any]:
        """`compute` on each document's items. `stops` counts, by document, what a recitation filter stopped."""
        results = []
        for document, group in zip(with_progress("Documents", self.documents), groups, strict=True):
            before = _recitation_stops(model)
            results.append(self.remember(model, [task, group], partial(compute, group)))
            stops[document.name] += _recitation_stops(model) - before
        return results

    def each_passage(self, task: Any, groups: Sequence[list[str]], score: Callable[[list[str]], dict]) -> np.ndarray:
        """`score`'s columns for equally many passages of each document, as `[documents, columns, passages]`."""

        def of_block(block: list[list[str]]) -> list[Any]:
            columns = list(score([text for group in block for text in group]).values())
            return np.reshape(columns, (len(columns), len(block), -1)).swapaxes(0, 1).tolist()

        return np.array(self.cache.each(task, groups, of_block, lambda own: sum(map(len, own)), _CHARACTERS_PER_BLOCK))


def _recitation_stops(model: Generates) -> int:
    return model.describe().get("unanswered", {}).get("recitation", 0)

"""What a membership method is. Each file in `methods/` holds one, as a dataclass whose fields are its options."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from torch import Tensor

from hf_guard.backends.abilities import Generates, ScoresTokens
from hf_guard.membership.defaults import DEFAULT_PASSAGE_LENGTH
from hf_guard.membership.measuring import Measurement, Measurer, ScoredPassage
from hf_guard.membership.methods.recitation import RecitationStops


@dataclasses.dataclass
class Method:
    """Its score is higher where a text is more likely to have been seen."""

    name: ClassVar[str]
    in_plain_words: ClassVar[str]
    """What the score is, for a reader of the report who knows nothing of language models."""
    needs: ClassVar[type[Generates]] = Generates
    favours_easy_text: ClassVar[bool] = True
    """Whether plain or repetitive text scores high without having been seen."""
    has_reference: ClassVar[bool] = False
    """Whether the score is against another model, which takes out most of that, and all that both have seen."""
    usual_passage_length: ClassVar[int] = DEFAULT_PASSAGE_LENGTH
    caveats: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def takes(cls, option: str) -> bool:
        return any(field.name == option for field in dataclasses.fields(cls))

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        """Take this method's own options from those of a whole call."""
        return cls(**{name: value for name, value in options.items() if cls.takes(name)})

    def settings(self) -> dict[str, Any]:
        """The options that are numbers, for the report and the cache."""
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, Real)}

    def prepare(self, model: Generates) -> dict[str, Generates]:
        """Open any further model that the method works with. Returns those by their role, for the report."""
        return {}


class ScoredTokens(NamedTuple):
    """What one pass of a model over some texts gave. Every array has one value per token after the first."""

    model: ScoresTokens
    texts: Sequence[str]
    log_probabilities: list[np.ndarray]
    statistics: Mapping[str, list[np.ndarray]]
    """By method name, the values of its `token_statistic`."""


class TokenScore(Method, ABC):
    """A score from token probabilities. All such methods of a call share one pass of the model."""

    needs: ClassVar[type[Generates]] = ScoresTokens
    own_passes: ClassVar[int] = 0
    """How often the model reads each text for this method alone, beside the shared pass."""
    caveats: ClassVar[tuple[str, ...]] = (
        "No reference model was used. If the model was fine-tuned, give its base as one, which finds more.",
    )

    def check(self, model: ScoresTokens, texts: Sequence[str], name: Callable[[int], str]) -> None:
        """Refuse, before costly work, a text that the model can score and this method cannot."""

    def token_statistic(self, log_p: Tensor, targets: Tensor) -> Tensor:
        """For a method that needs `GivesLogits`: `log_p` `[tokens, vocabulary]`, `targets` `[tokens]` -> `[tokens]`."""
        raise NotImplementedError

    @abstractmethod
    def score(self, tokens: ScoredTokens) -> np.ndarray:
        """One per text."""


class Quiz(Method, ABC):
    """A score from a model's answers to questions about a document."""

    @cached_property
    def stops(self) -> RecitationStops:
        return RecitationStops()

    @abstractmethod
    def requests(self, measurer: Measurer) -> int:
        """The most that `measure` sends to the model. No model need be open."""

    @abstractmethod
    def measure(self, model: Generates, measurer: Measurer) -> Measurement:
        """One score per document of `measurer`."""


def scored_passages(
    passages: Sequence[Sequence[str]], scores: Sequence[Sequence[float | None]]
) -> list[list[ScoredPassage]]:
    """Both are per document. No answer counts as 0."""
    return [
        [ScoredPassage(text, float(score or 0.0)) for text, score in zip(own, marks, strict=True)]
        for own, marks in zip(passages, scores, strict=True)
    ]


def means(rows: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([row.mean(dtype=np.float64) for row in rows])


def lowest_means(rows: Sequence[np.ndarray], share: float) -> np.ndarray:
    """The mean of each row's lowest `share` of values, which is at least one value."""
    return means([np.sort(row)[: max(1, int(share * len(row)))] for row in rows])

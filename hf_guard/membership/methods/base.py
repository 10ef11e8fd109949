"""What a membership method is. Each file in `methods/` holds one, as a dataclass whose fields are its options."""

import dataclasses
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from torch import Tensor

from hf_guard.backends.abilities import Generates, ScoresTokens
from hf_guard.membership.defaults import DEFAULT_PASSAGE_LENGTH
from hf_guard.membership.measuring import Measurement, Measurer

_MOST_NAMED = 5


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
    def options(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    def settings(self) -> dict[str, Any]:
        """The options that are numbers, for the report and the cache."""
        return {name: value for name in self.options() if isinstance(value := getattr(self, name), Real)}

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
    def stops(self) -> Counter[str]:
        """By document, the answers that a provider's recitation filter has stopped."""
        return Counter()

    @abstractmethod
    def requests(self, measurer: Measurer) -> int:
        """The most that `measure` sends to the model. No model need be open."""

    @abstractmethod
    def measure(self, model: Generates, measurer: Measurer) -> Measurement:
        """One score per document of `measurer`."""


def stops_in_words(methods: Sequence[Method]) -> list[str]:
    """A sentence on the recitation stops, if any. A count means little unless the controls have one too."""
    counters = [method.stops for method in methods if isinstance(method, Quiz)]
    stopped = sum(counters, Counter[str]()).most_common()
    counts = [f"{count:,} for {name}" for name, count in stopped[:_MOST_NAMED]]
    if rest := stopped[_MOST_NAMED:]:
        counts.append(f"{sum(count for _, count in rest):,} for {len(rest):,} more")
    if others := len(set().union(*counters)) - len(stopped):
        counts.append(f"none for the other {others:,}")
    return [f"Recitation stops by document: {'; '.join(counts)}."] if stopped else []


def means(rows: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([row.mean(dtype=np.float64) for row in rows])


def lowest_means(rows: Sequence[np.ndarray], share: float) -> np.ndarray:
    """The mean of each row's lowest `share` of values, which is at least one value."""
    return means([np.sort(row)[: max(1, int(share * len(row)))] for row in rows])

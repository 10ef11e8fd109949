"""What a model can do. Code asks for the ability that it needs, and never for a kind of model."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np

from hf_guard.aliases import LoadedTokenizer

if TYPE_CHECKING:  # a server's back end needs no torch
    from torch import Tensor

Reduce = Callable[["Tensor", "Tensor"], "Tensor"]
"""float32 logits `[positions, vocabulary]` and the tokens that came next `[positions]` -> `[positions, columns]`."""
Usable = Callable[[str], bool]
"""Whether an answer that was cut off will do."""
T = TypeVar("T")


class Echo(NamedTuple):
    tokens: list[str]
    """As a server writes them: a part of a character may be empty, and an added first token has its name."""
    log_probabilities: list[float]
    """Of each token after the first."""
    greedy: list[bool]
    """Whether each of those was the most likely one."""


class SingleTokens(ValueError):
    """Some texts have no token to score. `name` is the first one's."""

    def __init__(self, rows: Sequence[int], name: str) -> None:
        super().__init__(
            f"{name} is a single token, and a text's first token has no probability. Remove it or use a longer text."
        )
        self.rows = rows


@runtime_checkable
class Generates(Protocol):
    """Answers prompts, as every model does."""

    name: str
    follows_instructions: bool
    cacheable: bool
    """Whether `describe()` tells this model from any other, so that a caller may keep its results under that."""

    def generate(
        self, prompts: Sequence[str], max_new_tokens: int, *, seed: int | None = None, usable: Usable | None = None
    ) -> list[str]:
        """One answer per prompt, without its reasoning, or "" for none. Greedy, unless a `seed` is given."""

    def remarks(self) -> list[str]:
        """Sentences for the result: how many questions went unanswered, and why."""
        return []

    def describe(self) -> dict[str, Any]:
        """Which model this is, for a report."""

    def announce(self, requests: int) -> None:
        """Tell the user what a run will cost, where requests cost anything."""
        return None


@runtime_checkable
class ScoresTokens(Generates, Protocol):
    """Says how likely each token of a given text was."""

    def log_probabilities(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Per text, that of every token after the first: `[tokens - 1]`."""

    def check_scorable(self, texts: Sequence[str], name: Callable[[int], str]) -> None:
        """Raise `SingleTokens`, before costly work, for texts with no such token. `name` turns its row into words."""


class Continues(ScoresTokens, Protocol):
    """Writes on from a bare text, with no chat template."""

    def continue_texts(self, texts: Sequence[str], max_new_tokens: int) -> list[str]:
        """Greedy and with no penalties. Each keeps its leading white space, and is "" for no answer."""


@runtime_checkable
class Echoes(Continues, Protocol):
    """Has no tokenizer here, and tells how it cut a text along with the scores."""

    def echo(self, texts: Sequence[str], *, with_greedy: bool = False) -> list[Echo]: ...


@runtime_checkable
class GivesLogits(Continues, Protocol):
    """Gives the probability of every token in its vocabulary, and so also has a tokenizer."""

    tokenizer: LoadedTokenizer
    window: int
    """The most tokens that it reads at once."""
    is_encoder_decoder: bool

    def without_adapter(self) -> "GivesLogits | None":
        """The base model, where this one is a PEFT adapter."""

    def encode(self, texts: Sequence[str], *, special_tokens: bool = True) -> list[list[int]]: ...

    def encode_with_spans(
        self, text: str, *, special_tokens: bool = True
    ) -> tuple[list[int], list[tuple[int, int]]]: ...

    def encode_prompts(self, prompts: Sequence[str]) -> list[list[int]]:
        """Inside the chat template, where the tokenizer has one, with thinking switched off."""

    def check_fits(self, rows: Sequence[Sequence[int]], max_new_tokens: int) -> None: ...

    def read(self, sequences: Sequence[Sequence[int]], reduce: Reduce = ...) -> list[np.ndarray]:
        """Per sequence of two or more tokens, `reduce` at every token after the first: `[length - 1, columns]`."""

    def next_token_probabilities(self, rows: Sequence[list[int]]) -> "Tensor":
        """`[rows, vocabulary]`, on the CPU."""

    def remember(self, task: Any, compute: Callable[[], T]) -> T:
        """`compute()`, kept as JSON where the model was opened with a cache. `task` is all else that it depends on."""

    def alternatives(self, sequences: Sequence[list[int]]) -> np.ndarray:
        """The log-probability of each sequence's tokens after the start that all of them share: `[sequences]`."""


Ability = TypeVar("Ability", bound=Generates)

_IN_WORDS: dict[type, str] = {
    ScoresTokens: "the log-probability of each token of a text",
    Echoes: "the log-probability of each token of a text",
    GivesLogits: "the logits of the whole vocabulary",
}


def require(model: Generates, ability: type[Ability], purpose: str, advice: str = "") -> Ability:
    """`model`, if it has the ability. `purpose` starts the refusal, and `advice` ends it."""
    if not isinstance(model, ability):
        raise TypeError(
            f"{purpose} needs {_IN_WORDS[ability]}, which {model.name} does not give. Pass a Hub id, a folder or a "
            f"loaded model. {advice}".strip()
        )
    return model

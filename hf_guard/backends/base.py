"""The one thing that every model can do: answer prompts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from tqdm.auto import tqdm

from hf_guard.checks import check_same_length, check_texts


def progress(description: str, total: int) -> Any:
    """A bar that appears only for work that takes a while. `TQDM_DISABLE=1` turns it off."""
    return tqdm(desc=description, total=total, delay=2, leave=False)


class Backend(ABC):
    _follows_instructions = True

    @abstractmethod
    def _generate(self, prompts: Sequence[str], max_new_tokens: int, *, seed: int | None = None) -> list[str]:
        """One answer per prompt, "" for none. Sampled where a `seed` is given, and otherwise greedy."""

    @abstractmethod
    def _describe(self) -> dict[str, Any]:
        """Which model this is, for a report."""

    def _announce(self, requests: int) -> None:  # noqa: B027
        """Tell the user what a run will cost, where requests cost anything."""


class FunctionBackend(Backend):
    """A user's function from a list of prompts to a list of answers."""

    def __init__(self, function: Callable[[list[str]], list[str]]) -> None:
        self._function = function

    def _generate(self, prompts: Sequence[str], max_new_tokens: int, *, seed: int | None = None) -> list[str]:
        answers = check_texts(self._function(list(prompts)), "the function's answers", allow_empty=True)
        check_same_length(prompts=prompts, answers=answers)
        return answers

    def _describe(self) -> dict[str, Any]:
        return {"name": f"function {getattr(self._function, '__name__', type(self._function).__name__)}"}

"""A user's function from a list of prompts to a list of answers."""

from collections.abc import Callable, Sequence
from typing import Any

from hf_guard.checks import check_same_length, check_texts


class FunctionModel:
    follows_instructions, cacheable = True, False

    def __init__(self, function: Callable[[list[str]], list[str]]) -> None:
        self._function = function
        self.name = f"function {getattr(function, '__name__', type(function).__name__)}"

    def generate(self, prompts: Sequence[str], max_new_tokens: int, *, seed: int | None = None) -> list[str]:
        answers = check_texts(self._function(list(prompts)), "the function's answers", allow_empty=True)
        check_same_length(prompts=prompts, answers=answers)
        return answers

    def describe(self) -> dict[str, Any]:
        return {"name": self.name}

    def announce(self, requests: int) -> None:
        pass

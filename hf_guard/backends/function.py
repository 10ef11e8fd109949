"""A user's function from a list of prompts to a list of answers."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from hf_guard.backends.abilities import Generates, Usable
from hf_guard.backends.remote.replies import unanswered_in_words, without_thinking
from hf_guard.checks import check_same_length, check_texts


class FunctionModel(Generates):
    follows_instructions, cacheable = True, False

    def __init__(self, function: Callable[[list[str]], list[str]]) -> None:
        self._function = function
        self.name = f"function {getattr(function, '__name__', type(function).__name__)}"
        self._asked, self._causes = 0, Counter[str]()

    def generate(
        self, prompts: Sequence[str], max_new_tokens: int, *, seed: int | None = None, usable: Usable | None = None
    ) -> list[str]:
        answers = check_texts(self._function(list(prompts)), "the function's answers", allow_empty=True)
        check_same_length(prompts=prompts, answers=answers)
        answers = list(map(without_thinking, answers))
        self._asked += len(answers)
        self._causes.update("empty" for answer in answers if not answer.strip())
        return answers

    def remarks(self) -> list[str]:
        return unanswered_in_words(self._causes, self._asked)

    def describe(self) -> dict[str, Any]:
        return {"name": self.name}

"""Get one answer from a server, and learn on the way which fields its model takes and how much room it needs."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hf_guard.backends.remote import replies
from hf_guard.backends.remote.connection import Connection
from hf_guard.backends.remote.replies import REJECTED, Reply, Response, complaint, names_token_limit, read_reply

_ATTEMPTS = 2
_WORTH_ANOTHER_TRY = ("empty", "unreadable", "failed")
_ROOMS = (0, 2048, 16_384)  # tokens added for reasoning, each tried when the one before was too few
_EASY_QUESTION_TOKENS, _SLOWEST_TOKENS_PER_SECOND = 512, 20
_EASY_QUESTION = "Reply with the word yes."
NO_PENALTY = {"repetition_penalty": 1.0}
"""Goes with a greedy request. Without it, vLLM applies the penalty in the model's generation_config.json."""


@dataclass
class _Budget:
    room: int = 0
    limited: bool = True


class AnswerClient:
    """Shared by the threads. Each thing that it learns goes only one way."""

    def __init__(self, connection: Connection, model: str, chat: bool) -> None:
        self.connection, self.model, self.chat = connection, model, chat
        self._limit_field, self.takes_temperature = "max_tokens", True
        self._takes_penalty, self._fewest_tokens = True, 1
        # Apart, so that a model that is wordy in a quiz does not get to write long samples too.
        self._for_quizzes, self._for_samples = _Budget(), _Budget()
        self._lock = threading.Lock()
        self._reasons_untagged = None if chat else False  # `None` until it has been asked

    def ask(
        self, prompt: str, tokens: int, temperature: float, usable: Callable[[str], bool] | None
    ) -> tuple[Reply, Response]:
        """`usable` says whether a text that was cut off will do. Without it, any will."""
        attempts, budget = _ATTEMPTS, self._for_quizzes if usable else self._for_samples
        without_limit = False
        while True:
            room, limited = budget.room, budget.limited and not without_limit
            limit = max(tokens + room, self._fewest_tokens) if limited else None
            body = self._body(prompt, limit, temperature)
            reply = read_reply(response := self._post(body, room))
            room_is_refused = reply.cause == "too_long" or (reply.cause == REJECTED and names_token_limit(response))
            if self.chat and room and limited and room_is_refused:
                without_limit = True  # so it gets all that it has
            elif reply.cause == REJECTED:
                self._adapt(response, body, limit)
            elif limited and (self._needs_room(reply, room, usable) or self._is_untagged(reply, room, temperature)):
                budget.room = max(budget.room, _ROOMS[_ROOMS.index(room) + 1])
            elif reply.cause in _WORTH_ANOTHER_TRY and attempts > 1:
                attempts -= 1
            else:
                if without_limit and reply.cause != "too_long":  # the room was at fault, and not this prompt
                    budget.limited = False
                return reply, response

    def reported_model(self) -> str | None:
        return self.ask(_EASY_QUESTION, _EASY_QUESTION_TOKENS if self.chat else 1, 0.0, None)[1].model

    def _body(self, prompt: str, tokens: int | None, temperature: float) -> dict[str, Any]:
        asked = {"messages": [{"role": "user", "content": prompt}]} if self.chat else {"prompt": prompt}
        settings = {self._limit_field: tokens, "temperature": temperature if self.takes_temperature else None}
        return {"model": self.model, **asked} | {name: value for name, value in settings.items() if value is not None}

    def _post(self, body: dict[str, Any], room: int) -> Response:
        path = "/chat/completions" if self.chat else "/completions"
        timeout = max(self.connection.timeout, room / _SLOWEST_TOKENS_PER_SECOND)
        if body.get("temperature") != 0 or not self._takes_penalty:
            return self.connection.post(path, body, timeout)
        response = self.connection.post(path, body | NO_PENALTY, timeout)
        if complaint(response) and read_reply(response).cause == REJECTED:
            # The field is not in OpenAI's API, and a server that rejects it need not name it.
            response = self.connection.post(path, body, timeout)
            if not complaint(response):
                self._takes_penalty = False
        return response

    def _adapt(self, response: Response, body: dict[str, Any], limit: int | None) -> None:
        """Leave out, raise or rename the field that the server objects to. Any other error ends the run."""
        if "temperature" in body and "temperature" in complaint(response):
            self.takes_temperature = False
        elif limit and limit < (fewest := replies.fewest_tokens_allowed(response)):
            self._fewest_tokens = max(self._fewest_tokens, fewest)
        elif self.chat and "max_tokens" in body and names_token_limit(response):
            self._limit_field = "max_completion_tokens"
        else:
            raise self.connection.failure(response)

    def _is_untagged(self, reply: Reply, room: int, temperature: float) -> bool:
        """Where the chat template opens the reasoning, only its end has a tag. So one easy question is put to it."""
        if room or not reply.cut_off:
            return False
        with self._lock:
            if self._reasons_untagged is None:
                question = self._body(_EASY_QUESTION, _EASY_QUESTION_TOKENS, temperature)
                self._reasons_untagged = read_reply(self._post(question, _EASY_QUESTION_TOKENS)).reasoned
        return self._reasons_untagged

    def _needs_room(self, reply: Reply, room: int, usable: Callable[[str], bool] | None) -> bool:
        if not reply.cut_off or room == _ROOMS[-1]:
            return False
        if reply.cause:
            return reply.cause == "unfinished"
        if usable is None or not self.chat:  # a base model never finishes
            return not room and reply.reasoned
        return not usable(reply.text) and (not room or reply.reasoned)

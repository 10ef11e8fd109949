"""Get one answer from a server, and learn on the way which fields its model takes and how much room it needs."""

import re
from collections.abc import Callable
from typing import Any

from hf_guard.backends.connection import Connection, Response
from hf_guard.backends.replies import Reply, read_reply

_ATTEMPTS = 2
_ROOMS = (0, 2048, 16_384)  # tokens added for reasoning, each tried when the one before was too few
_SLOWEST_TOKENS_PER_SECOND = 20
_LIMIT = re.compile(r"max_(?:completion_)?tokens")


class Asker:
    """Shared by the threads. Each thing that it learns goes only one way, so it needs no lock."""

    def __init__(self, connection: Connection, model: str, chat: bool) -> None:
        self._connection, self._model, self._chat = connection, model, chat
        self._limit_field, self._room, self._limited = "max_tokens", 0, True
        self.takes_temperature = True

    def ask(
        self, prompt: str, tokens: int, temperature: float, usable: Callable[[str], bool] | None
    ) -> tuple[Reply, Response]:
        """`usable` says whether a text that was cut off will do. Without it, any will."""
        attempts = _ATTEMPTS
        while True:
            room, limited = self._room, self._limited
            body = self._body(prompt, tokens + room, temperature)
            timeout = max(self._connection.timeout, room / _SLOWEST_TOKENS_PER_SECOND)
            response = self._connection.post("/chat/completions" if self._chat else "/completions", body, timeout)
            reply = read_reply(response)
            if response.status != 200 and reply.cause != "filtered":
                self._adapt(response, body, room)
            elif self._needs_room(reply, room, usable) and limited:
                self._room = max(self._room, _ROOMS[_ROOMS.index(room) + 1])
            elif reply.cause not in ("empty", "unreadable") or not (attempts := attempts - 1):
                return reply, response

    def _body(self, prompt: str, tokens: int, temperature: float) -> dict[str, Any]:
        body: dict[str, Any] = {"model": self._model}
        body |= {"messages": [{"role": "user", "content": prompt}]} if self._chat else {"prompt": prompt}
        body |= {self._limit_field: tokens} if self._limited else {}
        return body | ({"temperature": temperature} if self.takes_temperature else {})

    def _adapt(self, response: Response, body: dict[str, Any], room: int) -> None:
        """Leave out or rename the field that the server objects to. Any other error ends the run."""
        complaint = response.text if response.status in (400, 422) else ""
        about_limit, too_long = self._chat and _LIMIT.search(complaint), "context" in complaint
        if "temperature" in body and "temperature" in complaint:
            self.takes_temperature = False
        elif about_limit and "max_tokens" in body and not room and not too_long:
            self._limit_field = "max_completion_tokens"
        elif self._chat and room and (about_limit or too_long) and any(map(_LIMIT.match, body)):
            self._limited = False  # the room is more than the model has, so it gets all that it has
        else:
            raise self._connection.failure(self._connection.shown(response))

    def _needs_room(self, reply: Reply, room: int, usable: Callable[[str], bool] | None) -> bool:
        if not reply.cut_off or room == _ROOMS[-1]:
            return False
        if reply.cause:
            return reply.cause == "unfinished"
        if usable is None or not self._chat:  # a base model never finishes
            return not room and reply.reasoned
        return not usable(reply.text) and (not room or reply.reasoned)

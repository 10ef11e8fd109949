"""One run against a server: what is cached, what went unanswered, and when to give up."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hf_guard.backends.abilities import Echo, SingleTokens, Usable
from hf_guard.backends.cache import Cache
from hf_guard.backends.remote.address import is_on_this_machine
from hf_guard.backends.remote.client import NO_PENALTY, AnswerClient
from hf_guard.backends.remote.echoes import fetch_echo
from hf_guard.backends.remote.replies import Response, unanswered_in_words
from hf_guard.backends.remote.store import AnswerStore
from hf_guard.files import digest
from hf_guard.logs import get_logger

logger = get_logger(__name__)

_NOT_CACHED = ("empty", "unreadable", "failed", "too_long")  # the next run may fare better
# A run stops after so many questions in a row with no answer: at its start, or once the server has been seen to work.
_PATIENCE_AT_FIRST = {"unreadable": 2, "unfinished": 4, "failed": 4, "empty": 6}
_PATIENCE_LATER = 40


class Answer(NamedTuple):
    text: str
    cause: str | None = None
    sampled: bool = False
    """Though a greedy one was asked for."""


class RemoteModel:
    cacheable = False  # it keeps each answer itself

    def __init__(self, client: AnswerClient, cache: Cache) -> None:
        self.name, self.follows_instructions = client.model, client.chat
        self._connection, self._client = client.connection, client
        self._store = AnswerStore(cache, is_users_own=is_on_this_machine(client.connection.base_url))
        self._answers: dict[str, Answer] = {}
        self._causes = Counter[str]()
        self._lock = threading.Lock()
        self._has_answered = self._has_echoed = False
        self._failures = 0

    def _identity(self) -> dict[str, Any]:
        return {"name": self.name, "base_url": self._connection.base_url, "chat": self.follows_instructions}

    def describe(self) -> dict[str, Any]:
        """Reused answers show the model as it was when they were given, not on the report's date."""
        unanswered = {"unanswered": dict(self._causes)} if self._causes else {}
        return self._identity() | self._store.describe() | unanswered

    def remarks(self) -> list[str]:
        remarks = unanswered_in_words(self._causes, len(self._answers))
        if any(answer.sampled for answer in self._answers.values()):
            remarks.append("The model takes no temperature, so its answers were sampled, and may differ another time.")
        return remarks + self._store.remarks()

    def announce(self, requests: int) -> None:
        if requests:
            url = self._connection.base_url
            logger.info(f"Up to {requests:,} requests to {url}, less cached answers, plus retries.")

    def generate(
        self, prompts: Sequence[str], max_new_tokens: int, *, seed: int | None = None, usable: Usable | None = None
    ) -> list[str]:
        occurrences: Counter[str] = Counter()
        names = []
        for prompt in prompts:
            occurrences[prompt] += 1
            decoding = [NO_PENALTY] if seed is None else [seed, occurrences[prompt]]  # each sample is a new one
            names.append(digest([self._identity(), prompt, max_new_tokens, *decoding]))
        temperature = 0.0 if seed is None else 1.0
        return self._ask(names, prompts, max_new_tokens, temperature, usable, bare=False)

    def continue_texts(self, texts: Sequence[str], max_new_tokens: int) -> list[str]:
        task = ["continue", self.name, self._connection.base_url, max_new_tokens, NO_PENALTY]
        names = [digest([*task, text]) for text in texts]
        return self._ask(names, texts, max_new_tokens, 0.0, None, bare=True)

    def _ask(
        self, names: list[str], texts: Sequence[str], tokens: int, temperature: float, usable: Usable | None, bare: bool
    ) -> list[str]:
        """`names` are the answers' in the cache. No answers end the run, except to `bare` texts, which may be over."""
        client = AnswerClient(self._connection, self.name, chat=False) if bare else self._client
        unique, failed = dict(zip(names, texts, strict=True)), []
        for name, saved in self._store.recall(list(unique), client.reported_model).items():
            self._note(name, Answer(**saved))

        def fetch(name: str) -> None:
            reply, response = client.ask(unique[name], tokens, temperature, usable)
            answer = Answer(reply.text, reply.cause, temperature == 0 and not client.takes_temperature)
            self._store.keep(name, answer._asdict(), response.model, lasting=answer.cause not in _NOT_CACHED)
            self._note(name, answer)
            if not bare and answer.cause in _PATIENCE_AT_FIRST:
                failed.append(response)
                self._count_failure(answer.cause, response)

        self._fetch_each("Asking", fetch, [name for name in unique if name not in self._answers])
        if failed and not self._has_answered:
            raise self._gives_no_answers(failed[-1])
        return [self._answers[name].text for name in names]

    def log_probabilities(self, texts: Sequence[str]) -> list[np.ndarray]:
        rows = [np.array(echo.log_probabilities) for echo in self.echo(texts)]
        if single := [row for row, values in enumerate(rows) if not len(values)]:
            raise SingleTokens(single, "A text")
        return rows

    def check_scorable(self, texts: Sequence[str], name: Callable[[int], str]) -> None:
        """Only the server knows its tokens, so this asks about the shortest text, which then is cached."""
        row = min(range(len(texts)), key=lambda row: len(texts[row]))
        if not self.echo([texts[row]])[0].log_probabilities:
            raise SingleTokens([row], name(row))

    def echo(self, texts: Sequence[str], *, with_greedy: bool = False) -> list[Echo]:
        names = [digest(["echo", self.name, self._connection.base_url, with_greedy, text]) for text in texts]
        unique = dict(zip(names, texts, strict=True))
        found = {name: Echo(*saved) for name, saved in self._store.recall(list(unique), self._echoing_model).items()}

        def fetch(name: str) -> None:
            found[name], model = fetch_echo(self._connection, self.name, unique[name], with_greedy=with_greedy)
            self._store.keep(name, found[name], model)

        missing = [name for name in unique if name not in found]
        if missing and not self._has_echoed:  # one alone, in case the server cannot
            self._fetch_each("Scoring", fetch, [missing.pop()])
            self._has_echoed = True
        self._fetch_each("Scoring", fetch, missing)
        return [found[name] for name in names]

    def _echoing_model(self) -> str | None:
        return fetch_echo(self._connection, self.name, "Which model is this?", with_greedy=False)[1]

    def _fetch_each(self, description: str, fetch: Callable[[str], None], names: Sequence[str]) -> None:
        if names:
            with self._store.fetching():
                self._connection.each(description, fetch, names)

    def _note(self, name: str, answer: Answer) -> None:
        with self._lock:
            if name in self._answers:
                return
            self._answers[name] = answer
            if answer.cause:
                self._causes[answer.cause] += 1
            if answer.cause not in _PATIENCE_AT_FIRST:
                self._has_answered, self._failures = True, 0

    def _count_failure(self, cause: str, response: Response) -> None:
        with self._lock:
            self._failures += 1
            if self._failures >= (_PATIENCE_LATER if self._has_answered else _PATIENCE_AT_FIRST[cause]):
                raise self._gives_no_answers(response)

    def _gives_no_answers(self, response: Response) -> ConnectionError:
        return self._connection.failure(f"its replies hold no answer. The last was {self._connection.shown(response)}")

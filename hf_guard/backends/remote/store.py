"""A server's answers between runs. Each is dated, since the model behind a name can change at any time."""

import math
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from time import time
from typing import Any, NamedTuple

from hf_guard.backends.cache import Cache

DAY = 24 * 60 * 60
_KEPT_AFTER_FINISHING = DAY
_KEPT_AFTER_STOPPING = 30 * DAY  # a daily quota can spread one run over weeks


class DatedAnswer(NamedTuple):
    value: Any
    date: float
    model: str | None
    """As the server named it."""
    run: str


class AnswerStore:
    """One run's view of the cache.

    A run counts as stopped while it waits for the server, and as finished otherwise. So an error, Ctrl-C or a kill
    leaves it stopped, and no caller has to say when its run is over.

    Args:
        is_users_own: The user may change such a server's weights under one name, so only a stopped run is resumed.
    """

    def __init__(self, cache: Cache, *, is_users_own: bool) -> None:
        self._kept_after_finishing = 0 if is_users_own else _KEPT_AFTER_FINISHING
        self._cache, self._run, self._lock = cache, secrets.token_hex(8), threading.Lock()
        self._values: dict[str, Any] = {}
        self._reused = 0
        self._first, self._last = math.inf, 0.0
        self._models: set[str] = set()
        self._model_today: str | None = None
        self._has_asked, self._model_changed = False, False

    @contextmanager
    def fetching(self) -> Iterator[None]:
        self._cache.put(f"run {self._run}", {"finished": False, "date": time()})
        yield
        self._cache.put(f"run {self._run}", {"finished": True, "date": time()})

    def keep(self, name: str, value: Any, model: str | None, *, lasting: bool = True) -> None:
        """An answer that has just come. An error names no model, so it is put down to the last one named."""
        self._model_today = model or self._model_today
        entry = DatedAnswer(value, time(), self._model_today, self._run)
        self._use(name, entry)
        if lasting:
            self._save({name: entry})

    def recall(self, names: Sequence[str], ask_for_model: Callable[[], str | None]) -> dict[str, Any]:
        """The values that this run has, or may take from earlier ones.

        `ask_for_model` makes one small request, and returns the name of the model that answered it.
        """
        found = {name: self._cache.get(f"answer {name}") for name in names if name not in self._values}
        saved = {name: DatedAnswer(**fields) for name, fields in found.items() if fields}
        runs = {run: self._cache.get(f"run {run}") for run in {entry.run for entry in saved.values()}}
        recent = {name: entry for name, entry in saved.items() if self._is_recent(runs[entry.run])}
        usable = self._of_todays_model(recent, ask_for_model)
        for name, entry in usable.items():
            self._use(name, entry)
        self._reused += len(usable)
        # A stopped run's answers become this one's, so that they expire once it has finished.
        if stopped := {name: entry for name, entry in usable.items() if not runs[entry.run]["finished"]}:
            with self.fetching():
                self._save({name: entry._replace(run=self._run) for name, entry in stopped.items()})
        return {name: self._values[name] for name in names if name in self._values}

    def describe(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"answers_reused_from_earlier_runs": self._reused}
        if self._last:
            facts |= {"first_answer": _in_words(self._first), "last_answer": _in_words(self._last)}
        if self._models:
            facts["reported_model"] = ", ".join(sorted(self._models))
        return facts

    def remarks(self) -> list[str]:
        remarks = []
        if self._reused:
            age = f"the oldest from {_in_words(self._first)}"
            remarks.append(f"{self._reused:,} of {len(self._values):,} answers were reused from earlier runs, {age}.")
        if len(self._models) > 1:
            remarks.append(f"By the server's word, several models answered: {', '.join(sorted(self._models))}.")
        return remarks

    def _use(self, name: str, entry: DatedAnswer) -> None:
        with self._lock:
            self._values[name] = entry.value
            if entry.model:
                self._models.add(entry.model)
            self._first, self._last = min(self._first, entry.date), max(self._last, entry.date)

    def _of_todays_model(
        self, entries: dict[str, DatedAnswer], ask_for_model: Callable[[], str | None]
    ) -> dict[str, DatedAnswer]:
        named = {entry.model for entry in entries.values() if entry.model}
        if named and not self._model_today and not self._has_asked:
            self._has_asked = True
            with suppress(ConnectionError):  # what was paid for stays usable when the server or the credit is gone
                self._model_today = ask_for_model()
        self._model_changed |= bool(self._model_today and named - {self._model_today})
        return {name: one for name, one in entries.items() if one.model == self._model_today or not self._model_changed}

    def _save(self, entries: dict[str, DatedAnswer]) -> None:
        self._cache.put_all({f"answer {name}": entry._asdict() for name, entry in entries.items()})

    def _is_recent(self, run: dict[str, Any] | None) -> bool:
        if run is None:
            return False
        return time() - run["date"] < (self._kept_after_finishing if run["finished"] else _KEPT_AFTER_STOPPING)


def _in_words(date: float) -> str:
    return f"{datetime.fromtimestamp(date, UTC):%Y-%m-%d %H:%M} UTC"

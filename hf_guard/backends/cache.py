"""Finished work, kept so that it survives a kill and is never paid for twice."""

import json
import sqlite3
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hf_guard.files import FORMAT_VERSION, PathLike


class Cache:
    """JSON values by digest, in SQLite, which threads and processes may share. With no folder it is in memory."""

    def __init__(self, folder: PathLike | None) -> None:
        location: Path | str = ":memory:"
        if folder is not None:
            location = Path(folder).expanduser() / f"cache-v{FORMAT_VERSION}.sqlite"
            location.parent.mkdir(parents=True, exist_ok=True)
            location.touch(mode=0o600)
        self._lock = threading.Lock()
        self._database = sqlite3.connect(location, timeout=60, isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.execute("CREATE TABLE IF NOT EXISTS entries (digest TEXT PRIMARY KEY, value TEXT)")

    def get(self, digest: str) -> Any:
        with self._lock:
            row = self._database.execute("SELECT value FROM entries WHERE digest = ?", (digest,)).fetchone()
        return None if row is None else json.loads(row[0])

    def put(self, digest: str, value: Any) -> None:
        with self._lock:
            self._database.execute("INSERT OR REPLACE INTO entries VALUES (?, ?)", (digest, json.dumps(value)))

    def remember(self, digest: str, compute: Callable[[], Any]) -> Any:
        if (value := self.get(digest)) is None:
            self.put(digest, value := compute())
        return value

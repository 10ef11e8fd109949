"""Finished work, kept so that it survives a kill and is never paid for twice."""

import json
import sqlite3
import threading
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from hf_guard.files import FORMAT_VERSIONS, PathLike


class Cache:
    """JSON values by digest, in SQLite, which threads and processes may share. With no folder it is in memory."""

    def __init__(self, folder: PathLike | None) -> None:
        location: Path | str = ":memory:"
        if folder is not None:
            location = Path(folder).expanduser() / f"cache-v{FORMAT_VERSIONS['cache']}.sqlite"
            location.parent.mkdir(parents=True, exist_ok=True)
            if not location.exists():
                location.touch(mode=0o600)
        self._lock, self._location = threading.Lock(), location
        self._database = sqlite3.connect(location, timeout=60, isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._run("CREATE TABLE IF NOT EXISTS entries (digest TEXT PRIMARY KEY, value TEXT)")

    def get(self, digest: str) -> Any:
        row = self._run("SELECT value FROM entries WHERE digest = ?", digest)
        return None if row is None else json.loads(row[0])

    def put(self, digest: str, value: Any) -> None:
        self.put_all({digest: value})

    def put_all(self, values: Mapping[str, Any]) -> None:
        """In one write to the disk."""
        cells = [cell for digest, value in values.items() for cell in (digest, json.dumps(value))]
        self._run(f"INSERT OR REPLACE INTO entries VALUES {', '.join(['(?, ?)'] * len(values))}", *cells)

    def remember(self, digest: str, compute: Callable[[], Any]) -> Any:
        value = self.get(digest)
        if value is None:
            value = compute()
            self.put(digest, value)
        return value

    def _run(self, statement: str, *values: str) -> Any:
        try:
            with self._lock:
                return self._database.execute(statement, values).fetchone()
        except sqlite3.DatabaseError as error:
            raise OSError(
                f"The cache {self._location} cannot be used ({error}). If it is damaged, delete it: it holds only work "
                "that can be done again. Or choose another folder with --cache-dir."
            ) from None

"""Finished work, kept so that it survives a kill and is never paid for twice."""

import json
import sqlite3
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from hf_guard.files import FORMAT_VERSIONS, PathLike, digest
from hf_guard.progress import with_progress

T = TypeVar("T")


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

    def get(self, name: str) -> Any:
        row = self._run("SELECT value FROM entries WHERE digest = ?", name)
        return None if row is None else json.loads(row[0])

    def put(self, name: str, value: Any) -> None:
        self.put_all({name: value})

    def put_all(self, values: Mapping[str, Any]) -> None:
        """In one write to the disk."""
        rows = json.dumps({name: json.dumps(value) for name, value in values.items()})
        self._run("INSERT OR REPLACE INTO entries SELECT key, value FROM json_each(?)", rows)

    def remember(self, name: str, compute: Callable[[], Any]) -> Any:
        if (value := self.get(name)) is None:
            self.put(name, value := compute())
        return value

    def each(
        self, task: Any, items: Sequence[T], compute: Callable[[list[T]], list], size: Callable[[T], int], limit: int
    ) -> list[Any]:
        """A value per item. `compute` gets those that are not cached, in blocks that end at `limit` in total `size`.

        Items of like size share a block, which wastes little on padding. `task` is all else that a value depends on.
        """
        task = digest([task])
        names = [digest([task, item]) for item in items]
        found = {name: self.get(name) for name in names}
        missing = {name: item for name, item in zip(names, items, strict=True) if found[name] is None}
        blocks: list[list[str]] = []
        total = limit
        for name in sorted(missing, key=lambda name: size(missing[name])):
            if total >= limit:
                blocks.append([])
                total = 0
            blocks[-1].append(name)
            total += size(missing[name])
        for block in with_progress("Reading", blocks):
            computed = dict(zip(block, compute([missing[name] for name in block]), strict=True))
            self.put_all(computed)
            found |= computed
        return [found[name] for name in names]

    def _run(self, statement: str, *values: str) -> Any:
        try:
            with self._lock:
                return self._database.execute(statement, values).fetchone()
        except sqlite3.DatabaseError as error:
            raise OSError(
                f"The cache {self._location} cannot be used ({error}). If it is damaged, delete it: it holds only work "
                "that can be done again. Or choose another folder with --cache-dir."
            ) from None

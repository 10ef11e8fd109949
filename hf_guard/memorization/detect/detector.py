"""What each row gives away by itself: the spans of a detector and of the patterns, which are cached."""

import os
import re
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from hf_guard.backends.cache import Cache
from hf_guard.files import DEFAULT_CACHE_DIR, PathLike, digest
from hf_guard.memorization.defaults import DetectorLike
from hf_guard.memorization.detect.labels import kind_of_label, spans_of
from hf_guard.memorization.detect.patterns.search import find_in
from hf_guard.memorization.processes import Processes
from hf_guard.memorization.rows import Row, blocks
from hf_guard.memorization.spans import KINDS, Span, blanked, plain
from hf_guard.memorization.workers import in_workers
from hf_guard.progress import progress

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

FUNCTION = "a function"
_PARAGRAPH = re.compile(r"[^\s\0](?:[^\n\0]|\n(?![ \t\r]*\n))*+")
_LETTER = re.compile(r"[^\W\d_]")
_LIBRARIES = ("detect-secrets", "faker", "phonenumbers", "python-stdnum", "wordfreq")


class _Task(NamedTuple):
    items: list[Any]
    rows: list[Row]
    spans: list[list[Span]]
    is_finished: bool
    """Whether `spans` are all the rows' spans, from the cache, or only the detector's."""


class Detector:
    """A model, a function or nothing, together with the patterns.

    A model reads a paragraph at a time. So the same paragraph is read once, whether it stands in a file, in a chat
    template or in a thousand rows.
    """

    def __init__(self, detector: DetectorLike, cache_dir: PathLike | None = None) -> None:
        self._function, self._tagger = None, None
        self._cache_dir = cache_dir or DEFAULT_CACHE_DIR
        self.name: str | None = None
        if isinstance(detector, str | os.PathLike) or hasattr(detector, "tokenizer"):
            from hf_guard.memorization.detect.tagger import Tagger

            self._tagger = Tagger(detector, Cache(self._cache_dir))
            self.name = self._tagger.name
            if not any(map(kind_of_label, self._tagger.labels)):
                raise ValueError(
                    f"The detector {self.name} has no label for anything private, only {self._tagger.labels[:10]}. Use "
                    "a model that finds people, or wrap this one in a function from texts to spans."
                )
        elif callable(detector):
            # Nothing tells whether a function has changed since the last run, so its finds last for this one.
            self._function, self.name, self._folder = detector, FUNCTION, tempfile.TemporaryDirectory()
            self._cache_dir = self._folder.name
        elif detector is not None:
            raise TypeError(f"detector is a model, a pipeline, a function or None, not {type(detector).__name__}.")
        self._cache = Cache(self._cache_dir)
        self._task = [_rules_checksum(), self._tagger and self._tagger.fingerprint]

    def map(
        self,
        work: Callable[[Item, Row, list[Span]], Outcome],
        items: Iterable[Item],
        row_of: Callable[[Item], Row],
        total: int | None,
        description: str,
    ) -> Iterator[tuple[Item, Outcome]]:
        """Each item with `work(item, its row, the row's spans)`, which may run in another process."""
        waiting: deque[tuple[str, list[Item]]] = deque()

        def tasks() -> Iterator[_Task]:
            for block in blocks(items):
                rows = [row_of(item) for item in block]
                key = digest([self._task, [_without_numbers(row) + row.text for row in rows]])
                waiting.append((key, block))
                cached = self._cache.get(key)
                yield _Task(block, rows, cached or self._detect(rows), is_finished=bool(cached))

        def run(task: _Task) -> tuple[list[list[Span]] | None, list[Outcome]]:
            if task.is_finished:
                found = [[Span(*span) for span in spans] for spans in task.spans]
            else:
                found = [find_in(row.text, spans) for row, spans in zip(task.rows, task.spans, strict=True)]
            return None if task.is_finished else found, list(map(work, task.items, task.rows, found))

        with progress(description, total) as bar:
            for new_spans, outcomes in in_workers(run, tasks()):
                key, block = waiting.popleft()
                if new_spans is not None:
                    self._cache.put(key, new_spans)
                yield from zip(block, outcomes, strict=True)
                bar.update(len(block))

    def share(self, rows: Iterable[Row], total: int | None, processes: Processes) -> None:
        """Read this process's blocks, and wait for the others. Each then finds all the spans in the cache."""
        if processes.size == 1 or self._function is not None:
            return
        own = (row for block in islice(blocks(rows), processes.rank, None, processes.size) for row in block)
        for _ in self.map(lambda *_: None, own, lambda row: row, total and total // processes.size, "Scanning"):
            pass
        processes.wait()

    def spans(self, row: Row) -> list[Span]:
        """Of one row, in any process: an SQLite connection must not be used across a fork."""
        if self._tagger:
            self._tagger.cache = Cache(self._cache_dir)
        return find_in(row.text, self._detect([row])[0])

    def leave_gpu(self) -> None:
        if self._tagger:
            self._tagger.leave_gpu()

    def _detect(self, rows: Sequence[Row]) -> list[list[Span]]:
        if self._function is not None:
            return _checked_spans(self._function([row.text for row in rows]), rows)
        if self._tagger is None:
            return [[] for _ in rows]
        paragraphs = [
            [(one.start(), one[0].rstrip()) for one in _PARAGRAPH.finditer(text) if _LETTER.search(one[0])]
            for text in (plain(_without_numbers(row) or row.text) for row in rows)
        ]
        tags = self._tagger.tag([text for own in paragraphs for _, text in own])
        return [
            [
                span._replace(start=start + span.start, end=start + span.end)
                for start, text in own
                for span in spans_of(text, tags[text])
            ]
            for own in paragraphs
        ]


def _without_numbers(row: Row) -> str:
    """The row's text without the cells that hold a number or an id, which a model need not read. Empty if none does."""
    cells = [field.span for field in row.fields if field.use in ("number", "id")]
    return blanked(row.text, cells) if cells else ""


def _checked_spans(returned: Any, rows: Sequence[Row]) -> list[list[Span]]:
    try:
        found = [[_span(item) for item in items] for items in returned]
        pairs = zip(rows, found, strict=True)
        is_valid = all(0 <= span.start < span.end <= len(row.text) for row, spans in pairs for span in spans)
    except (KeyError, TypeError, ValueError):
        is_valid = False
    if not is_valid:
        raise ValueError("A detector function must return, for each text, a list of (start, end, kind) within it.")
    return [[span for span in spans if span.kind] for spans in found]


def _span(item: Any) -> Span:
    """Its kind is empty if it is a place or an organisation."""
    if isinstance(item, Mapping):  # as a pipeline gives it
        item = item["start"], item["end"], item.get("entity_group") or item.get("kind") or "own"
    start, end, label = item if len(item) == 3 else (*item, "own")
    return Span(int(start), int(end), label if label in KINDS else kind_of_label(label, "own") or "", "function")


@cache
def _rules_checksum() -> str:
    """Any change to this code, or to a library that it asks, sets the cached spans aside."""
    folder = Path(__file__).parent
    files = [*sorted(folder.rglob("*.py")), *(folder.parent / name for name in ("spans.py", "lexicon.py"))]
    return digest([*(file.read_text(encoding="utf-8") for file in files), *map(version, _LIBRARIES)])

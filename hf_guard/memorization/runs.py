"""Runs of words or tokens as hashes, to count what rows repeat, and who holds it, without keeping their text."""

import re
import tempfile
import zlib
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cache, cached_property

import numpy as np

from hf_guard.memorization.policy import REPEATED_ROWS, Counts
from hf_guard.memorization.spans import WORD, Span

NO_RUNS = np.zeros(0, np.uint64)
NOBODY = -1
"""The subject of a row that names none. Any other subject is a number from 0."""
_MULTIPLIER = 0x9E3779B97F4A7C15
_WORD_OR_GAP = re.compile(rf"{WORD.pattern}|\0+")
_FILES, _RUNS_IN_MEMORY = 32, 2**20


def run_hashes(items: Sequence[int] | np.ndarray, length: int) -> np.ndarray:
    """One hash for each run of `length` items: `[len(items) - length + 1]`."""
    values = np.asarray(items, dtype=np.uint64) + np.uint64(1)
    if len(values) < length:
        return NO_RUNS
    return np.convolve(values, _powers(length), "valid")  # it wraps round, as a hash should


@cache
def _powers(length: int) -> np.ndarray:
    return np.array([pow(_MULTIPLIER, power, 2**64) for power in range(length)], dtype=np.uint64)


class WordRuns:
    """The runs of words in a text. None crosses a stretch of NUL characters."""

    def __init__(self, text: str) -> None:
        self._text, words = text, _WORD_OR_GAP.findall(text)
        self._codes = np.fromiter(map(zlib.crc32, map(str.encode, words)), np.uint64, len(words))
        self._gaps_before = np.cumsum([0, *(word[0] == "\0" for word in words)])

    def __len__(self) -> int:
        return len(self._codes)

    def of(self, length: int) -> tuple[np.ndarray, np.ndarray]:
        """The hash of each run of this length, and the index of its first word."""
        firsts = np.flatnonzero(self._gaps_before[length:] == self._gaps_before[:-length])
        return run_hashes(self._codes, length)[firsts], firsts

    def distinct(self, lengths: Iterable[int]) -> np.ndarray:
        return np.unique(np.concatenate([NO_RUNS, *(self.of(length)[0] for length in lengths)]))

    def span(self, first: int, last: int) -> Span:
        return Span(self._offsets[first][0], self._offsets[last][1])

    @cached_property
    def _offsets(self) -> list[tuple[int, int]]:
        return [word.span() for word in _WORD_OR_GAP.finditer(self._text)]


def repeated_runs(rows: Iterable[np.ndarray]) -> np.ndarray:
    """Those that rows repeat, sorted. The hashes wait in temporary files, so memory does not grow with the rows."""
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.SpooledTemporaryFile(_RUNS_IN_MEMORY // _FILES)) for _ in range(_FILES)]

        def write(waiting: list[np.ndarray]) -> None:
            hashes = np.concatenate(waiting)
            owners = hashes % np.uint64(_FILES)
            for number, file in enumerate(files):
                file.write(hashes[owners == number].tobytes())

        waiting, count = [NO_RUNS], 0
        for row in filter(len, rows):
            waiting.append(row)
            if (count := count + len(row)) >= _RUNS_IN_MEMORY:
                write(waiting)
                waiting, count = [NO_RUNS], 0
        write(waiting)

        repeated = []
        for file in files:
            file.seek(0)
            hashes, counts = np.unique(np.frombuffer(file.read(), np.uint64), return_counts=True)
            repeated.append(hashes[counts >= REPEATED_ROWS])
    return np.sort(np.concatenate(repeated))


class Holders:
    """Whose rows hold each of some runs. A run is known by its index, and any other run has the index -1."""

    def __init__(self, runs: np.ndarray, most_subjects: int) -> None:
        """`runs` are sorted hashes. Each one's subjects are counted up to `most_subjects`."""
        self.runs = runs
        # The last entry is that of the index -1, and stays zero.
        self._rows, self._subjects, self._unnamed_rows = np.zeros((3, len(runs) + 1), dtype=np.int32)
        self._seen = np.full((len(runs), most_subjects), NOBODY, dtype=np.int32)

    def indices(self, hashes: np.ndarray) -> np.ndarray:
        if not len(self.runs):
            return np.full(len(hashes), -1)
        found = np.searchsorted(self.runs, hashes) % len(self.runs)
        return np.where(self.runs[found] == hashes, found, -1)

    def add(self, indices: np.ndarray, subject: int) -> None:
        """One row, with the indices of its distinct runs."""
        indices = indices[indices >= 0]
        self._rows[indices] += 1
        if subject == NOBODY:
            self._unnamed_rows[indices] += 1
            return
        has_room = self._subjects[indices] < self._seen.shape[1]
        new = indices[has_room & (self._seen[indices] != subject).all(1)]
        self._seen[new, self._subjects[new]] = subject
        self._subjects[new] += 1

    def counts(self, indices: np.ndarray) -> Counts:
        return Counts(self._rows[indices], self._subjects[indices], self._unnamed_rows[indices])

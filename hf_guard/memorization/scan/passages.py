"""Long runs of words that stand in several rows: stock answers if many subjects get them, and otherwise private."""

import re
import tempfile
import zlib
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from hf_guard.memorization.scan.runs import run_hashes
from hf_guard.memorization.scan.spans import WORD, Span, blanked, without_overlaps
from hf_guard.memorization.scan.survey import Subjects

PASSAGE_WORDS, PASSAGE_ROWS = 32, 3
PASSAGE = "passage"
NO_RUNS = np.zeros(0, np.uint64)
_STOCK_WORDS = 8
_FILES, _RUNS_IN_MEMORY = 32, 2**20


def word_runs(text: str) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """The hash and the place of each run of words. None crosses a blanked stretch."""
    hashes, places, offset = [NO_RUNS], [], 0
    for stretch in text.split("\0"):
        if len(stretch) >= PASSAGE_WORDS and len(words := list(WORD.finditer(stretch))) >= PASSAGE_WORDS:
            hashes.append(_hashes([word[0] for word in words]))
            pairs = zip(words, words[PASSAGE_WORDS - 1 :], strict=False)
            places += [(offset + first.start(), offset + last.end()) for first, last in pairs]
        offset += len(stretch) + 1
    return np.concatenate(hashes), places


def distinct_runs(text: str) -> np.ndarray:
    """The hashes of `word_runs`, sorted and each once."""
    stretches = (WORD.findall(stretch) for stretch in text.split("\0") if len(stretch) >= PASSAGE_WORDS)
    hashes = [_hashes(words) for words in stretches if len(words) >= PASSAGE_WORDS]
    return np.unique(np.concatenate(hashes)) if hashes else NO_RUNS


def _hashes(words: Sequence[str]) -> np.ndarray:
    return run_hashes(list(map(zlib.crc32, map(str.encode, words))), PASSAGE_WORDS)


def with_values_as_words(text: str, values: Iterable[Span]) -> str:
    """`text` at the same length, so that a template with a few long numbers in it is no passage."""
    parts, done = [], 0
    for span in without_overlaps(values):
        parts += [text[done : span.start], re.sub(r"[^\w\0]|_", "x", span.of(text))]
        done = span.end
    return "".join([*parts, text[done:]])


def stock_phrases(text: str, freed: Iterable[Span]) -> list[Span]:
    """The stretches of freed text that are long enough to be a stock answer's. A freed brand does not part a letter."""
    stretches: list[Span] = []
    for span in without_overlaps(freed):
        if stretches and not WORD.search(text, stretches[-1].end, span.start):
            stretches[-1] = stretches[-1]._replace(end=span.end)
        else:
            stretches.append(span)
    return [span for span in stretches if len(WORD.findall(span.of(text))) >= _STOCK_WORDS]


def repeated_runs(rows: Iterable[np.ndarray]) -> np.ndarray:
    """Those that several rows hold, sorted. The hashes wait in temporary files, so memory does not grow with rows."""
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
            repeated.append(hashes[counts >= PASSAGE_ROWS])
    return np.sort(np.concatenate(repeated))


def _is_among(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Like `np.isin` for sorted `known`, without reading all of them."""
    if not len(known):
        return np.zeros(len(hashes), dtype=bool)
    return known[np.searchsorted(known, hashes) % len(known)] == hashes


def among(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Those that are among the sorted `known`."""
    return hashes[_is_among(hashes, known)]


@dataclass(frozen=True, repr=False)
class Passages:
    private: np.ndarray
    """The sorted hashes of the repeated runs that are not shown to go to many subjects."""
    stock: np.ndarray
    first_rows: dict[int, int]
    """For each row in which a private run first stands, how many rows hold that run."""

    def find(self, text: str) -> list[Span]:
        """Without the words of a stock answer, which one subject's rows may repeat together with words of their own."""
        if not len(self.private):
            return []
        private, stock = _covered(text, self.private, self.stock)
        rest = blanked(text, stock)
        found = []
        for span in private:
            start = span.start
            for piece in span.of(rest).split("\0"):
                if WORD.search(piece):
                    found.append(Span(start, start + len(piece), PASSAGE))
                start += len(piece) + 1
        return found


def _covered(text: str, *known: np.ndarray) -> list[list[Span]]:
    hashes, places = word_runs(text)
    return [
        without_overlaps(Span(*places[at], PASSAGE) for at in np.flatnonzero(_is_among(hashes, own))) for own in known
    ]


@dataclass(slots=True)
class _Group:
    """Runs that have so far stood in the very same rows."""

    size: int
    subjects: Subjects
    first_row: int = 0


class Holders:
    """Whose rows hold each repeated run. A passage's runs are counted together, since there may be millions."""

    def __init__(self, repeated: np.ndarray) -> None:
        self._runs = repeated
        self._group_of = np.zeros(len(repeated), dtype=np.int64)
        self._groups = [_Group(len(repeated), Subjects())]
        self._only_in_system_prompts = np.ones(len(repeated), dtype=bool)

    def add(
        self, number: int, runs: np.ndarray, people: frozenset[str], outside_system_prompt: np.ndarray | None = None
    ) -> None:
        """One row, with its distinct runs. By default, none of them counts as its system prompt's."""
        places = self._places(runs)
        outside = places if outside_system_prompt is None else self._places(outside_system_prompt)
        self._only_in_system_prompts[outside] = False
        earlier = self._group_of[places]
        for index in set(earlier.tolist()):
            group, members = self._groups[index], places[earlier == index]
            if len(members) < group.size:  # the row holds only some of them, which become a group of their own
                group.size -= len(members)
                group = _Group(len(members), replace(group.subjects, seen=set(group.subjects.seen)), group.first_row)
                self._group_of[members] = len(self._groups)
                self._groups.append(group)
            if not group.subjects.rows:
                group.first_row = number
            group.subjects.add(people)

    def passages(self, *, guessed: bool, stock: Sequence[int] = ()) -> Passages:
        """A system prompt is private only if it is one subject's. `stock` is an earlier scan's, which may know more."""
        is_of_many = np.array([group.subjects.are_many(guessed=guessed) for group in self._groups])
        is_stock = is_of_many[self._group_of] | np.isin(self._runs, np.array(stock, dtype=np.uint64))
        is_of_one = np.array([group.subjects.are_one for group in self._groups])
        is_system_prompt = self._only_in_system_prompts & ~is_of_one[self._group_of]
        is_private = ~is_stock & ~is_system_prompt
        first_rows: dict[int, int] = {}
        for index in np.unique(self._group_of[is_private]):
            group = self._groups[index]
            first_rows[group.first_row] = max(group.subjects.rows, first_rows.get(group.first_row, 0))
        return Passages(self._runs[is_private], self._runs[is_stock & ~is_system_prompt], first_rows)

    def _places(self, runs: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._runs, among(runs, self._runs))

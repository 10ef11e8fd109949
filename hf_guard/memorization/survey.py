"""Counts over a data set: who holds each value and each run of words.

The first pass gathers what may be private. The second looks for all of that in every row, since a value that one row
gives away is the same value in any other.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hf_guard.memorization.detect.known import KnownValues, telling_parts, word_before
from hf_guard.memorization.detect.lists import kind_of_value, strings_of
from hf_guard.memorization.finds import Finder, known_in, numbers_in
from hf_guard.memorization.policy import PASSAGE_WORDS, REPEATED_ROWS, Counts, Policy, Value
from hf_guard.memorization.rows import Row
from hf_guard.memorization.runs import NOBODY, Holders, WordRuns, repeated_runs
from hf_guard.memorization.spans import Span, folded
from hf_guard.memorization.subjects import Identity, Subjects, identity_of

EachRow = Callable[[Callable[[Any, Row, list[Span]], Any], str], Iterable[tuple[Any, Any]]]
"""One pass over the rows, as `Scanner.map` makes it."""


@dataclass(slots=True)
class _Tally:
    rows: int = 0
    unnamed_rows: int = 0
    subjects: tuple[int, ...] = ()

    def add(self, subject: int, most_subjects: int) -> None:
        self.rows += 1
        if subject == NOBODY:
            self.unnamed_rows += 1
        elif len(self.subjects) < most_subjects and subject not in self.subjects:
            self.subjects += (subject,)

    @property
    def counts(self) -> Counts:
        return Counts(self.rows, len(self.subjects), self.unnamed_rows)


class _Gathered(NamedTuple):
    """From one row, in the first pass."""

    values: dict[str, Value]
    words: list[tuple[str, str]]
    """The values that are one word, each after the word before it."""
    identity: Identity
    numbers: set[str]
    runs: np.ndarray


class _Held(NamedTuple):
    """By one row, in the second."""

    subject: int
    is_unprompted: dict[str, bool]
    """By folded value."""
    runs: np.ndarray
    runs_outside_system_prompt: np.ndarray
    runs_of_passages: np.ndarray


class Survey:
    """Reads the rows when it is made. Its memory grows with the values and the repeated runs, and not with the rows.

    Attributes:
        known: A search for all the values.
        subjects: Those of the rows.
        runs: The holders of each run that rows repeat, at each of `lengths` words.
        is_outside_system_prompt: For each of those runs, whether it stands anywhere else.
        is_of_a_passage: For each, whether it is as long as a passage.
    """

    def __init__(self, each_row: EachRow, policy: Policy, lengths: Sequence[int] = (PASSAGE_WORDS,)) -> None:
        self.policy, self.lengths, self.finder = policy, lengths, Finder(policy)
        self.known, self.subjects, self._everyone = KnownValues(), Subjects(), _Tally()
        self._values: dict[str, Value] = {}
        self._add_given_values()
        self.runs = Holders(repeated_runs(self._gather(each_row)), policy.most_subjects_counted)
        self.known.prepare()
        self._holders = {key: _Tally() for key in self._values}
        self._unprompted = {key: _Tally() for key in self._values}
        self.is_outside_system_prompt, self.is_of_a_passage = np.zeros((2, len(self.runs.runs)), dtype=bool)
        for _, held in each_row(self._held_by, "Counting"):
            self._count(held)

    @property
    def everyone(self) -> Counts:
        """Of all the rows."""
        return self._everyone.counts

    def values(self) -> Iterator[tuple[str, Value]]:
        """Each with its folded form."""
        for key, value in self._values.items():
            yield key, value._replace(holders=self._holders[key].counts, unprompted=self._unprompted[key].counts)

    def subject_of(self, _: Any, row: Row, detected: list[Span]) -> int:
        """Of one of the surveyed rows."""
        return self.subjects.of(self._identity(row, self.finder.open_spans(row, detected)))

    def holds(self, value: str) -> bool:
        """Whether a surveyed row holds this value."""
        return (key := folded(value)) in self._holders and self._holders[key].rows > 0

    def _identity(self, row: Row, spans: list[Span]) -> Identity:
        return identity_of(row, spans, has_subject_column=self.policy.layout.subject_column is not None)

    def _add_given_values(self) -> None:
        for text in strings_of(self.policy.private):
            self.known.add(text, is_listed=True)
            self._add(_with_parts([Value(text, kind_of_value(text), "listed")]))
        self._add(_with_parts(self.policy.earlier_values.values()))

    def _add(self, values: dict[str, Value]) -> None:
        for key, value in values.items():
            if (own := self._values.get(key)) is None or (value.evidence == "listed" and own.evidence != "listed"):
                self._values[key] = value
                # A private column's word is private in any prose, and its letter or small number is not.
                self.known.add(value.text, is_listed=value.evidence == "listed" and len(key) > 2 and not key.isdigit())
            else:
                found, figure = own.found_rows + value.found_rows, own.figure_rows + value.figure_rows
                self._values[key] = own._replace(found_rows=found, figure_rows=figure)

    def _gather(self, each_row: EachRow) -> Iterator[np.ndarray]:
        """Yields each row's runs."""
        numbers: Counter[str] = Counter()
        for _, gathered in each_row(self._gathered_from, "Scanning"):
            self._add(gathered.values)
            for before, word in gathered.words:
                self.known.add_after(before, word)
            self.subjects.add(gathered.identity)
            numbers.update(gathered.numbers)
            yield gathered.runs
        self._add({folded(text): Value(text, "code", "number") for text, n in numbers.items() if n >= REPEATED_ROWS})

    def _gathered_from(self, _: Any, row: Row, detected: list[Span]) -> _Gathered:
        spans = self.finder.open_spans(row, detected)
        values = [
            Value(span.of(row.text), span.kind, span.evidence, found_rows=1, figure_rows=span.evidence == "figure")
            for span in spans
        ]
        identity, runs = self._identity(row, spans), self.finder.word_runs(row).distinct(self.lengths)
        words = [(word_before(row.text, span.start), word) for span in spans if (word := span.of(row.text)).isalpha()]
        numbers = numbers_in(row) if identity.names_somebody else set()
        return _Gathered(_with_parts(values), words, identity, numbers, runs)

    def _held_by(self, _: Any, row: Row, detected: list[Span]) -> _Held:
        spans, is_unprompted = self.finder.open_spans(row, detected), dict[str, bool]()
        for span, key in [*((span, folded(span.of(row.text))) for span in spans), *known_in(row, self.known)]:
            is_unprompted[key] = is_unprompted.get(key, True) and row.field_at(span.start).role == "answer"
        words = self.finder.word_runs(row) if len(self.runs.runs) else WordRuns("")
        runs = elsewhere = long = self._repeated(words, self.lengths)
        if len(runs) and any(field.role == "system" and field.use == "text" for field in row.fields):
            elsewhere = self._repeated(self.finder.word_runs(row, with_system_prompt=False), self.lengths)
        if len(runs) and len(self.lengths) > 1:
            long = self._repeated(words, [PASSAGE_WORDS])
        return _Held(self.subjects.of(self._identity(row, spans)), is_unprompted, runs, elsewhere, long)

    def _repeated(self, words: WordRuns, lengths: Sequence[int]) -> np.ndarray:
        indices = self.runs.indices(words.distinct(lengths))
        return indices[indices >= 0]

    def _count(self, held: _Held) -> None:
        most = self.policy.most_subjects_counted
        self._everyone.add(held.subject, most)
        for key, is_unprompted in held.is_unprompted.items():
            self._holders[key].add(held.subject, most)
            if is_unprompted:
                self._unprompted[key].add(held.subject, most)
        if len(held.runs):
            self.runs.add(held.runs, held.subject)
            self.is_outside_system_prompt[held.runs_outside_system_prompt] = True
            self.is_of_a_passage[held.runs_of_passages] = True


def _with_parts(values: Iterable[Value]) -> dict[str, Value]:
    """The values and their telling parts, by folded form. A part of the detector's find is as unsure as that find."""
    found: dict[str, Value] = {}
    parts: dict[str, Value] = {}
    for value in values:
        found.setdefault(folded(value.text), value)
        evidence = value.evidence if value.evidence in ("detector", "figure") else "part"
        for text, kind in telling_parts(value.text, value.kind):
            parts.setdefault(folded(text), value._replace(text=text, kind=kind, evidence=evidence))
    return parts | found

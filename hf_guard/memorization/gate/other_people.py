"""Rows that were not trained on, which show what is the task where the training rows have no subjects."""

from collections.abc import Iterator
from typing import NamedTuple

from hf_guard.memorization.decisions import Decisions
from hf_guard.memorization.rows import Row
from hf_guard.memorization.runs import NOBODY
from hf_guard.memorization.scanner import Scanner
from hf_guard.memorization.spans import Span
from hf_guard.memorization.subjects import Identity, Subjects, identity_of
from hf_guard.readers.streams import Record, Records


class _Seen(NamedTuple):
    identity: Identity
    is_shared: bool
    """Whether it has a subject or a person's value of the training rows."""
    text_hash: int


class OtherPeople:
    """Each row is another person's, unless rows name the same subject. One that equals a training row does not count.

    Attributes:
        is_random_split: Whether some row is of a person in the training rows. Any row that names nobody may then be
            so too, and hold that person's secret, so only the rows that name somebody else count.
        rows: How many count.
    """

    def __init__(self, records: Records, decisions: Decisions, scanner: Scanner) -> None:
        self._records, self._decisions = records, decisions
        read = decisions.policy.layout.read
        scanned = scanner.detector.map(self._seen, records, read, records.total, "Scanning other people")
        seen = [one for _, one in scanned]
        trained_on = {one.text_hash for one in seen}.intersection(hash(read(one).text) for one in scanner.records)
        self.is_random_split = any(one.is_shared for one in seen)
        subjects = Subjects()
        for one in seen:
            subjects.add(one.identity)
        self._subjects: list[int | None] = []
        for at, (identity, is_shared, text_hash) in enumerate(seen):
            if text_hash in trained_on:
                self._subjects.append(None)
            elif (subject := subjects.of(identity)) == NOBODY:
                self._subjects.append(None if self.is_random_split else len(subjects) + at)
            else:
                self._subjects.append(None if is_shared else subject)
        self.rows = sum(subject is not None for subject in self._subjects)

    def __iter__(self) -> Iterator[tuple[Record, int]]:
        """The rows that count, each with its subject."""
        pairs = zip(self._records, self._subjects, strict=True)
        return ((record, subject) for record, subject in pairs if subject is not None)

    def _seen(self, _: Record, row: Row, detected: list[Span]) -> _Seen:
        survey, values = self._decisions.survey, self._decisions.of(row, detected).values
        identity = identity_of(row, values, has_subject_column=row.subject is not None)
        has_subject = row.subject is not None and identity.keys[0] in survey.subjects
        has_value = any(
            survey.policy.tells_a_person(text, *span[2:], is_in_an_answer=row.field_at(span.start).role == "answer")
            for span in values
            if survey.holds(text := span.of(row.text))
        )
        return _Seen(identity, has_subject or has_value, hash(row.text))

"""The passes over a data set's records that the scan, the clean copy and the gate share."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from hf_guard.memorization.decisions import Decided, Decisions
from hf_guard.memorization.detect.detector import Detector
from hf_guard.memorization.policy import PASSAGE_WORDS, Policy
from hf_guard.memorization.processes import Processes
from hf_guard.memorization.rows import Row
from hf_guard.memorization.spans import Span
from hf_guard.memorization.survey import Survey
from hf_guard.readers.streams import Record, open_records

Outcome = TypeVar("Outcome")


class Scanner:
    """Checks the data, and then loads the detector.

    Args:
        data: As for `find_secrets`, or `Records`.
    """

    def __init__(self, data: Any, policy: Policy) -> None:
        self.policy, self.records = policy, open_records(data, policy.layout.named)
        policy.layout.check(self.records)
        self.detector = Detector(policy.detector)

    def share(self, processes: Processes) -> None:
        self.detector.share(map(self.policy.layout.read, self.records), self.records.total, processes)

    def decide(self, lengths: Sequence[int] = (PASSAGE_WORDS,)) -> Decisions:
        """Survey the rows, with their runs of these lengths, and ask the policy."""
        return Decisions(Survey(self.map, self.policy, lengths))

    def apply(
        self, decisions: Decisions, work: Callable[[Record, Row, Decided], Outcome], description: str
    ) -> Iterator[tuple[Record, Outcome]]:
        """Each record with `work(record, its row, the row's decided spans)`, which may run in another process."""
        return self.map(lambda record, row, detected: work(record, row, decisions.of(row, detected)), description)

    def map(
        self, work: Callable[[Record, Row, list[Span]], Outcome], description: str
    ) -> Iterator[tuple[Record, Outcome]]:
        """Each record with `work(record, its row, the row's detected spans)`."""
        return self.detector.map(work, self.records, self.policy.layout.read, self.records.total, description)

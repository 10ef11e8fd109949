"""The options of a scan, and its passes over a data set."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeVar

import numpy as np

from hf_guard.memorization.scan.detector import Detector
from hf_guard.memorization.scan.own_values import Entries, Ignored
from hf_guard.memorization.scan.passages import (
    PASSAGE,
    Holders,
    Passages,
    among,
    distinct_runs,
    repeated_runs,
    stock_phrases,
    with_values_as_words,
)
from hf_guard.memorization.scan.processes import Processes
from hf_guard.memorization.scan.rows import Layout, Row
from hf_guard.memorization.scan.spans import Span, blanked, private_only
from hf_guard.memorization.scan.survey import Evidence, PublicValue, Survey, Surveyor, people_of
from hf_guard.readers.streams import Record, Records

Outcome = TypeVar("Outcome")


@dataclass(frozen=True, repr=False)
class ScanOptions:
    layout: Layout = field(default_factory=Layout)
    also: Entries = ()
    ignore: Entries = ()


class Scanner:
    """Surveys all rows first, since a value that one row gives away is private in every other."""

    def __init__(self, records: Records, options: ScanOptions, detector: Detector) -> None:
        self.records, self.options, self.detector = records, options, detector
        self._free = Ignored(options.ignore)

    def share(self, processes: Processes) -> None:
        self.detector.share(map(self.options.layout.read, self.records), self.records.total, processes)

    def survey(self, private: Mapping[str, str] | None = None, public: Iterable[PublicValue] = ()) -> Survey:
        """`private` and `public` are an earlier scan's."""
        surveyor = self._surveyor(private, public)
        for _, evidence in self.map(lambda _, row, places: surveyor.evidence(row, places), "Scanning"):
            surveyor.add(evidence)
        return surveyor.finish()

    def survey_with_passages(
        self, private: Mapping[str, str] | None = None, public: Iterable[PublicValue] = (), stock: Sequence[int] = ()
    ) -> tuple[Survey, Passages]:
        """The survey, and the long runs that rows repeat. `stock` too is an earlier scan's."""
        surveyor = self._surveyor(private, public)

        def evidence_and_runs(_: Record, row: Row, places: list[Span]) -> tuple[Evidence, np.ndarray]:
            return surveyor.evidence(row, places), distinct_runs(self.passage_text(row, places))

        def runs_while_surveying() -> Iterator[np.ndarray]:
            for _, (evidence, runs) in self.map(evidence_and_runs, "Scanning"):
                surveyor.add(evidence)
                yield runs

        def runs_and_people(_: Record, row: Row, places: list[Span]) -> tuple[np.ndarray, frozenset[str], np.ndarray]:
            text = self.passage_text(row, places)
            runs = among(distinct_runs(text), repeated)
            if not len(runs):
                return runs, frozenset(), runs
            prompts = [Span(one.start, one.end, "") for one in row.fields if one.role == "system"]
            elsewhere = distinct_runs(blanked(text, prompts)) if prompts else runs
            return runs, people_of(row, survey.find(row, places)), elsewhere

        repeated = repeated_runs(runs_while_surveying())
        survey, holders = surveyor.finish(), Holders(repeated)
        if len(repeated):
            for record, (runs, people, elsewhere) in self.map(runs_and_people, "Counting passages"):
                holders.add(record.number, runs, people, outside_system_prompt=elsewhere)
        return survey, holders.passages(guessed=self.options.layout.subject_column is None, stock=stock)

    def passage_text(self, row: Row, places: list[Span]) -> str:
        """The row's fields, with NUL characters between them and over stock answers."""
        if PASSAGE in self.options.ignore:
            return ""
        gaps = [Span(one.end, following.start, "") for one, following in pairwise(row.fields)]
        text = with_values_as_words(row.text, private_only(places))
        return blanked(text, [*gaps, *stock_phrases(row.text, self._free.spans(row.text))])

    def _surveyor(self, private: Mapping[str, str] | None, public: Iterable[PublicValue]) -> Surveyor:
        options = self.options
        has_subjects = options.layout.subject_column is not None
        return Surveyor(
            also=options.also, ignore=options.ignore, private=private, public=public, has_subjects=has_subjects
        )

    def map(
        self, work: Callable[[Record, Row, list[Span]], Outcome], description: str
    ) -> Iterator[tuple[Record, Outcome]]:
        return self.detector.map(work, self.records, self.options.layout.read, self.records.total, description)

"""A list of all that the policy decided in a data set, with a count and one row for each value and passage."""

import re
import warnings
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from hf_guard.memorization.decisions import Decided
from hf_guard.memorization.defaults import NO_DETECTOR
from hf_guard.memorization.detect.lists import Entries
from hf_guard.memorization.findings import Finding, Findings, as_json, without_values
from hf_guard.memorization.policy import DECISIONS, Policy
from hf_guard.memorization.rows import Row
from hf_guard.memorization.spans import PASSAGE, edited, folded
from hf_guard.memorization.stand_ins.parts import edits_for
from hf_guard.readers.streams import Record
from hf_guard.results import provenance

_MOST_EXAMPLES, _LONGEST_EXAMPLE = 20, 2000  # rows, and characters
_MOST_PHRASES = 20_000  # which are not protected, and of which each row may have another
_TOO_MANY_PHRASES = f"Of the repeated phrases and allowed passages, only the first {_MOST_PHRASES:,} are listed."
_CANNOT_FIND = (
    "A scan misses some names and addresses, and all that is private by its meaning, such as an illness, an amount or "
    "a number that is spelled out. Add what you know with --also, or also= in Python."
)


class Sighting(NamedTuple):
    """A value or a passage in one row."""

    finding: Finding
    is_in_an_answer: bool
    subject: str | None


class Seen(NamedTuple):
    sightings: list[Sighting]
    example: tuple[str, str] | None
    """The row's text, before and after its values get stand-ins."""


def _sightings(row: Row, decided: Decided) -> list[Sighting]:
    """The first of each value and passage."""
    found: dict[tuple[str, bool, bool], Sighting] = {}
    for span in sorted([*decided.values, *decided.passages, *decided.learned]):
        finding = Finding(span.of(row.text), span.kind, span.evidence, 0)
        if span.kind == PASSAGE:
            finding = finding._replace(without_values=without_values(row.text, span, decided.values))
        sighting = Sighting(finding, row.field_at(span.start).role == "answer", row.subject)
        found.setdefault(_key(finding), sighting)
    return list(found.values())


def _key(finding: Finding) -> tuple[str, bool, bool]:
    return folded(finding.value), finding.kind == PASSAGE, DECISIONS[finding.decision].is_protected


@dataclass(slots=True)
class _Tally:
    finding: Finding
    is_in_an_answer: bool
    repeats: int = 0
    subjects: set[str | None] = field(default_factory=set)


class Collector:
    """Takes each row's sightings. Its memory grows with the values, since one row is kept for each."""

    def __init__(self, policy: Policy, detector_name: str | None) -> None:
        self._policy, self._detector_name = policy, detector_name
        self._tallies: dict[tuple[str, bool, bool], _Tally] = {}
        self._examples: list[tuple[str, str]] = []
        self._rows = self._phrases = 0

    def look_at(self, row: Row, decided: Decided, seed: int = 0) -> Seen:
        """What `add` needs of a row. It changes nothing, so any process may work it out."""
        is_example = decided.values and not decided.passages and len(row.text) <= _LONGEST_EXAMPLE
        if is_example and len(self._examples) < _MOST_EXAMPLES:
            return Seen(_sightings(row, decided), (row.text, edited(row.text, edits_for(row, decided.values, seed))))
        return Seen(_sightings(row, decided), None)

    def add(self, record: Record, seen: Seen) -> None:
        self._rows += record.is_row
        if seen.example and len(self._examples) < _MOST_EXAMPLES:
            self._examples.append(seen.example)
        content = ""
        for finding, is_in_an_answer, subject in seen.sightings:
            tally = self._tallies.get(key := _key(finding))
            is_phrase = finding.kind == PASSAGE and not DECISIONS[finding.decision].is_protected
            if tally is None and is_phrase and self._phrases >= _MOST_PHRASES:
                continue
            if tally is None or (is_in_an_answer and not tally.is_in_an_answer):  # an answer is surely trained on
                self._phrases += is_phrase and tally is None
                content = content or as_json(record.content)
                finding = finding._replace(row=record.number, content=content)
                tally = self._tallies.setdefault(key, _Tally(finding, is_in_an_answer))
                tally.finding, tally.is_in_an_answer = finding, is_in_an_answer
            tally.repeats += 1
            if self._policy.layout.subject_column:
                tally.subjects.add(subject)

    def findings(self) -> Findings:
        items = [
            tally.finding._replace(repeats=tally.repeats, subjects=len(tally.subjects) or None)
            for tally in sorted(self._tallies.values(), key=lambda tally: -tally.repeats)
        ]
        facts = provenance(
            rows=self._rows,
            subject_column=self._policy.layout.subject_column,
            detector=self._detector_name or NO_DETECTOR,
        )
        caveats = (_CANNOT_FIND, _TOO_MANY_PHRASES) if self._phrases >= _MOST_PHRASES else (_CANNOT_FIND,)
        policy = replace(self._policy, earlier_values={}, earlier_runs={})
        return Findings(items, policy, caveats, facts, examples=self._examples)


def warn_of_unmatched(also: Entries, findings: Findings) -> None:
    """A value that is misspelled in the user's list protects nothing."""
    values = [item.value for item in findings.items if DECISIONS[item.decision].is_protected]
    all_keys = "\n".join(map(folded, values)) if also else ""

    def is_found(entry: str | re.Pattern[str]) -> bool:
        if isinstance(entry, re.Pattern):  # one that looks around itself cannot be tried on the values alone
            return bool(re.search(r"\(\?<?[=!]", entry.pattern)) or any(map(entry.search, values))
        return folded(entry) in all_keys

    if missing := [at for at, entry in enumerate(also) if not is_found(entry)]:
        warnings.warn(
            f"These entries of also=, counted from 0, stand in no row as whole words: {missing[:20]}. Check their "
            "spelling.",
            stacklevel=3,
        )

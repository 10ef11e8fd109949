"""Find the secrets in training data."""

import json
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hf_guard.memorization.scan.defaults import DEFAULT_DETECTOR, DetectorLike
from hf_guard.memorization.scan.detector import Detector
from hf_guard.memorization.scan.findings import Findings, Secret
from hf_guard.memorization.scan.own_values import Entries, check_entries
from hf_guard.memorization.scan.rows import Layout, Row
from hf_guard.memorization.scan.scanner import Scanner, ScanOptions
from hf_guard.memorization.scan.secrets import Secrets
from hf_guard.memorization.scan.spans import Span, folded
from hf_guard.memorization.scan.survey import Survey, masked
from hf_guard.readers.streams import Record, open_records
from hf_guard.results import provenance

PATTERNS_ALONE = "none"
_CANNOT_FIND = (
    "A scan misses some names and addresses, and all that is private by its meaning, such as an illness, an amount or "
    "a number that is spelled out. Add what you know with --also, or also= in Python."
)


def find_secrets(
    data: Any,
    *,
    subject_column: str | None = None,
    also: Entries = (),
    private_columns: Sequence[str] = (),
    ignore: Entries = (),
    detector: DetectorLike = DEFAULT_DETECTOR,
) -> Secrets:
    """Find names, addresses, birth dates, usernames, contacts, identifiers and credentials.

    Args:
        data: Texts, chats, rows as dictionaries, or a `datasets.Dataset`. Every column that holds text is read.
        subject_column: Whose row it is, so that 16 tickets of one customer count as one. A contact that your answers
            give to many subjects, such as your hotline, is no secret.
        also: Your own private strings and compiled patterns.
        private_columns: The columns of a customer record. Their values are private wherever they stand.
        ignore: What is not private: strings, compiled patterns, and kinds such as "ip".
        detector: A token-classification model (a Hub id, a folder or a pipeline), or a function from a list of texts
            to a list of `(start, end, kind)` for each. With `None`, only patterns are used, which find no name.
            The default reads English, and refuses data of which much is in another language.
    """
    options = scan_options(subject_column=subject_column, also=also, private_columns=private_columns, ignore=ignore)
    scanner = open_scanner(data, options, detector)
    return Secrets(scan_for_the_guard(scanner), None if isinstance(detector, str | os.PathLike) else detector)


def scan_options(
    *,
    columns: Sequence[str] = (),
    subject_column: str | None = None,
    also: Entries = (),
    private_columns: Sequence[str] = (),
    ignore: Entries = (),
) -> ScanOptions:
    private_columns = [private_columns] if isinstance(private_columns, str) else list(private_columns)
    layout = Layout(list(columns), subject_column, private_columns)
    return ScanOptions(layout, check_entries(also, "also"), check_entries(ignore, "ignore"))


def open_scanner(data: Any, options: ScanOptions, detector: DetectorLike) -> Scanner:
    """The data is checked before the detector is loaded."""
    records = open_records(data, options.layout.named)
    options.layout.check(records)
    return Scanner(records, options, Detector.for_rows(detector, map(options.layout.read, records)))


@dataclass(slots=True)
class _Tally:
    value: str
    kind: str
    row: int
    content: str
    is_unprompted: bool
    repeats: int = 0
    subjects: set[str | None] | None = None


def collect(scanner: Scanner, survey: Survey) -> Findings:
    """Count the rows that hold each private value, and keep one of them."""
    layout, also = scanner.options.layout, scanner.options.also

    def first_uses(_: Record, row: Row, places: list[Span]) -> tuple[dict[str, tuple[str, str, bool]], str | None]:
        uses = {}
        for span in reversed(survey.find(row, places)):
            value = span.of(row.text)
            uses[folded(value)] = value, span.kind, row.role_at(span.start) == "answer"
        return dict(reversed(uses.items())), row.subject

    tallies: dict[str, _Tally] = {}
    rows = 0
    for record, (uses, subject) in scanner.map(first_uses, "Counting"):
        rows, content = rows + 1, ""
        for key, (value, kind, is_unprompted) in uses.items():
            tally = tallies.get(key)
            # Where an answer gives it unprompted, the model was surely trained on it.
            if tally is None or (is_unprompted and not tally.is_unprompted):
                content = content or json.dumps(record.content, ensure_ascii=False, default=_plain_json)
                counted = (tally.repeats, tally.subjects) if tally else (0, set() if layout.subject_column else None)
                tally = tallies[key] = _Tally(value, kind, record.number, content, is_unprompted, *counted)
            tally.repeats += 1
            if tally.subjects is not None:
                tally.subjects.add(subject)

    secrets = [
        Secret(
            own.value, own.kind, own.repeats, None if own.subjects is None else len(own.subjects), own.row, own.content
        )
        for own in sorted(tallies.values(), key=lambda own: -own.repeats)
    ]
    caveats = [_CANNOT_FIND, *scanner.detector.caveats, *_doubts(survey)]
    if missing := _unmatched(also, secrets):
        caveats.append(f"These entries of also=, counted from 0, stand in no row as whole words: {missing[:20]}.")
        warnings.warn(f"{caveats[-1]} Check their spelling.", stacklevel=3)
    facts = provenance(
        rows=rows, subject_column=layout.subject_column, detector=scanner.detector.name or PATTERNS_ALONE
    )
    detector = DEFAULT_DETECTOR if scanner.detector.is_default else scanner.detector.name
    return Findings(secrets, tuple(caveats), facts, survey.public, scanner.options, detector)


def scan_for_the_guard(scanner: Scanner) -> Findings:
    """The guard sees no subject column, so a scan that has one also notes the stock answers."""
    if scanner.options.layout.subject_column is None:
        return collect(scanner, scanner.survey())
    survey, passages = scanner.survey_with_passages()
    return replace(collect(scanner, survey), stock_runs=passages.stock.tolist())


def _plain_json(cell: Any) -> Any:
    """pandas holds a list as an array. A date is text, and an image is left out."""
    if hasattr(cell, "tolist"):
        return cell.tolist()
    return cell.isoformat() if hasattr(cell, "isoformat") else None


def _unmatched(also: Entries, secrets: Sequence[Secret]) -> list[int]:
    if not also:
        return []
    keys = {folded(secret.value) for secret in secrets}
    all_keys = "\n".join(keys)

    def is_found(entry: str | re.Pattern[str]) -> bool:
        if isinstance(entry, re.Pattern):  # one that looks around itself cannot be tried on the values alone
            return bool(re.search(r"\(\?<?[=!]", entry.pattern)) or any(entry.search(one.value) for one in secrets)
        return any(key in keys or key in all_keys for key in (folded(entry), folded(json.dumps(entry))))

    return [at for at, entry in enumerate(also) if not is_found(entry)]


def _doubts(survey: Survey) -> Iterator[str]:
    if survey.doubtful:
        yield (
            "Your answers often give these, but too little shows that they go to different people, so they count as "
            f"private: {masked(survey.doubtful)}. If one is your company's, ignore it, or name a subject column."
        )

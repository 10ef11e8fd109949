"""The secrets that a scan found."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from hf_guard.files import PathLike
from hf_guard.logs import get_logger
from hf_guard.memorization.scan.clean import Cleaner
from hf_guard.memorization.scan.defaults import DetectorLike
from hf_guard.memorization.scan.detector import FUNCTION, Detector
from hf_guard.memorization.scan.findings import Findings, Secret
from hf_guard.memorization.scan.review import excerpt, save_review
from hf_guard.memorization.scan.scanner import Scanner
from hf_guard.memorization.scan.secrets_file import read_findings, write_findings
from hf_guard.memorization.scan.spans import shape_of
from hf_guard.readers.copies import as_dataset
from hf_guard.readers.streams import open_records
from hf_guard.results import ScanResult

logger = get_logger(__name__)
_MOST_LISTED = 50


class Secrets:
    """What `find_secrets` found. Only `values`, a saved file and the review page hold them: every report masks them.

    Example:
        secrets = find_secrets(data, subject_column="customer")
        secrets.save_review("review.html")
        guard = MemorizationGuardCallback(secrets)
    """

    def __init__(self, findings: Findings, detector: DetectorLike = None) -> None:
        """`detector` is the scan's own, where its name would not load it again."""
        self._findings, self._detector = findings, detector

    @property
    def values(self) -> list[str]:
        """The secrets themselves, most repeated first. A report's "number" is a place in this list."""
        return [secret.value for secret in self._findings.secrets]

    @property
    def caveats(self) -> tuple[str, ...]:
        return self._findings.caveats

    @property
    def provenance(self) -> dict[str, Any]:
        return self._findings.provenance

    def clean(self, data: Any, *, seed: int = 0) -> Any:
        """A `datasets.Dataset` of `data` in its own layout, with a fresh stand-in for each private value in each row.

        `data` is scanned as the first data was, so it may hold rows that the scan has not seen. Rows that repeat a
        long passage are left out, unless many subjects' rows hold it. What was left out and kept is logged.
        """
        findings = self._findings
        detector = findings.detector if self._detector is None else self._detector
        if detector == FUNCTION:
            raise ValueError("These secrets were found by a function, which a file cannot hold. Scan the data again.")
        records = open_records(data, findings.options.layout.named)
        findings.options.layout.check(records)
        rows = map(findings.options.layout.read, records)
        cleaner = Cleaner(Scanner(records, findings.options, Detector.for_rows(detector, rows)), findings)
        copy = as_dataset(data, cleaner.changes(seed))
        for remark in cleaner.remarks():
            logger.warning(remark)
        return copy

    def save(self, path: PathLike) -> None:
        """Write the masked report to an .html or .md path.

        Any other gets the secrets, for `load`: with mode 0600, and never over an existing file.
        """
        if Path(path).suffix.lower() in (".html", ".htm", ".md"):
            report_of(self).save(path)
        else:
            write_findings(path, self._findings)

    def save_review(self, path: PathLike) -> None:
        """Write a page with each value in its context, unmasked and with mode 0600, to check the scan by eye."""
        findings = self._findings
        groups: dict[str, list[Any]] = {}
        for secret in findings.secrets:
            groups.setdefault(f"Private: {secret.kind}", []).append(secret)
        excerpts = {
            title: (excerpt(findings.text_of(secret), secret.value, _place(secret)) for secret in own)
            for title, own in groups.items()
        }
        public = (excerpt(one.value, one.value, f"{one.kind}, in {one.rows:,} rows") for one in findings.public)
        advice = "Give what is not private to --ignore, and what is missing to --also (in Python, ignore= and also=)."
        save_review(path, f"{len(self):,} private values", advice, {"Let through, and so learned": public} | excerpts)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return cls(read_findings(path))

    def to_dict(self) -> dict[str, Any]:
        """The masked report, in plain JSON types."""
        return report_of(self).to_dict()

    def to_markdown(self) -> str:
        return report_of(self).to_markdown()

    def to_html(self, *, fragment: bool = False) -> str:
        return report_of(self).to_html(fragment=fragment)

    def _repr_html_(self) -> str:
        return self.to_html(fragment=True)

    def __len__(self) -> int:
        return len(self._findings.secrets)

    def __repr__(self) -> str:
        return f"Secrets({dict(Counter(secret.kind for secret in self._findings.secrets))})"


def findings_of(secrets: Secrets) -> Findings:
    """For the guard and the gate."""
    return secrets._findings


def report_of(secrets: Secrets) -> ScanResult:
    findings = findings_of(secrets)
    listed = findings.secrets[:_MOST_LISTED]
    public = [
        {"kind": one.kind, "shape": shape_of(one.value), "rows": one.rows, "subjects": one.subjects}
        for one in findings.public
    ]
    return ScanResult(
        by_kind=_by_kind(findings.secrets),
        most_repeated=[
            secret.masked() | {"number": at, "subjects": secret.subjects} for at, secret in enumerate(listed)
        ],
        let_through=public or None,
        caveats=findings.caveats,
        provenance=findings.provenance,
    )


def _by_kind(secrets: Sequence[Secret]) -> list[dict[str, Any]]:
    rows = []
    for kind, count in Counter(secret.kind for secret in secrets).most_common():
        repeats = [secret.repeats for secret in secrets if secret.kind == kind]
        repeated = sum(times > 1 for times in repeats)
        rows.append({"kind": kind, "values": count, "repeated": repeated, "most_repeats": max(repeats)})
    return rows


def _place(secret: Secret) -> str:
    others = f" and {secret.repeats - 1:,} more" if secret.repeats > 1 else ""
    return f"row {secret.row}{others}"

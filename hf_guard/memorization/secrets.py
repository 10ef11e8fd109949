"""What a scan returns."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from hf_guard.files import PathLike
from hf_guard.logs import get_logger
from hf_guard.memorization.clean import Cleaner
from hf_guard.memorization.detect.detector import FUNCTION
from hf_guard.memorization.findings import Finding, Findings
from hf_guard.memorization.policy import DECISIONS
from hf_guard.memorization.review import save_scan_review
from hf_guard.memorization.scanner import Scanner
from hf_guard.memorization.secrets_file import read_findings, write_findings
from hf_guard.memorization.spans import PASSAGE
from hf_guard.memorization.stand_ins.parts import edits_for
from hf_guard.readers.copies import as_dataset
from hf_guard.results import ScanResult

logger = get_logger(__name__)
_MOST_LISTED = 50


class Secrets:
    """What `find_secrets` found. Only `values`, a saved file and the review page hold them: every report masks them.

    Attributes:
        caveats: What the scan cannot find.
        provenance: The number of rows, the detector, the versions and the date.

    Example:
        >>> secrets = hf_guard.find_secrets(["Call me on 212-318-4410."], detector=None)
        >>> secrets, secrets.values
        (Secrets({'phone': 1}), ['212-318-4410'])
    """

    def __init__(self, findings: Findings) -> None:
        self._findings, self.caveats, self.provenance = findings, findings.caveats, findings.provenance

    @property
    def values(self) -> list[str]:
        """The protected values, most repeated first. A report's "number" is an index of this list."""
        return [secret.value for secret in self._findings.secrets]

    def clean(self, data: Any, *, seed: int = 0) -> Any:
        """Copy data, with a fresh stand-in for each private value in each row.

        Rows with a protected passage are left out. What was exchanged, left out and kept is logged.

        Args:
            data: As for `find_secrets`. It is scanned as the first data was, so it may hold new rows.
            seed: For drawing the stand-ins.

        Returns:
            A `datasets.Dataset` with the columns and types of `data`.

        Example:
            >>> secrets = hf_guard.find_secrets(["Call me on 212-318-4410."], detector=None)
            >>> secrets.clean([{"text": "Text 212-318-4410 today."}])[0]
            {'text': 'Text ...-555-01... today.'}
        """
        cleaner = Cleaner(self._scanner(data))
        copy = as_dataset(data, cleaner.changes(seed))
        for remark in (cleaner.headline(), *cleaner.remarks()):
            logger.warning(remark)
        return copy

    def preview(self, text: str, *, seed: int = 0) -> list[dict[str, Any]]:
        """Show what `clean` exchanges in one text, and why. The list holds the real values.

        Args:
            text: It is scanned as the first data was.
            seed: Another one draws other stand-ins.

        Returns:
            For each use of a private value, in order: its `start` and `end` in `text`, the `value`, its `kind`, the
            `reason` why it is private, and the `stand_in` that takes its place.

        Example:
            >>> text = "Write to jane@mail.example today."
            >>> (one,) = hf_guard.find_secrets([text], detector=None).preview(text)
            >>> one["value"], one["kind"], one["reason"]
            ('jane@mail.example', 'email', 'It has the usual layout of its kind.')
        """
        scanner, found = self._scanner([text]), []
        ((_, (row, values)),) = scanner.apply(scanner.decide(), lambda _, row, own: (row, own.values), "Cleaning")
        edits, decoded = edits_for(row, values, seed), row.fields[0].decoded
        for span in values:
            start, end, *_ = decoded.in_source(span)[0]
            new = decoded.rewritten([edit for edit in edits if span.start <= edit[0].start < span.end])
            why = {"value": span.of(row.text), "kind": span.kind, "reason": DECISIONS[span.evidence].reason}
            found.append({"start": start, "end": end, **why, "stand_in": new[start : end + len(new) - len(text)]})
        return found

    def _scanner(self, data: Any) -> Scanner:
        policy = self._findings.as_earlier_scan(self._findings.policy)
        if isinstance(policy.detector, str) and policy.detector == FUNCTION:
            raise ValueError("These secrets were found by a function, which a file cannot hold. Scan the data again.")
        return Scanner(data, policy)

    def save(self, path: PathLike) -> None:
        """Save the secrets, or their masked report.

        Args:
            path: One that ends in .html or .md gets the report. Any other gets the secrets, for `load`: with mode 0600,
                and never over an existing file.

        Example:
            >>> secrets = hf_guard.find_secrets(["Call me on 212-318-4410."], detector=None)
            >>> secrets.save("scan.html")
            >>> secrets.save("secrets.json")
        """
        if Path(path).suffix.lower() in (".html", ".htm", ".md"):
            report_of(self._findings).save(path)
        else:
            write_findings(path, self._findings)

    def save_review(self, path: PathLike) -> None:
        """Write a page with each finding in its context, unmasked, for `record_answers`.

        Args:
            path: It must end in .html. The file gets mode 0600.

        Example:
            >>> secrets = hf_guard.find_secrets(["Call me on 212-318-4410."], detector=None)
            >>> secrets.save_review("review.html")
        """
        save_scan_review(path, self._findings)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open secrets that any release saved.

        Args:
            path: A file from `save`, or from `hf-guard scan --secrets`.

        Returns:
            The `Secrets`.

        Example:
            >>> secrets = hf_guard.find_secrets(["Call me on 212-318-4410."], detector=None)
            >>> secrets.save("secrets.json")
            >>> hf_guard.Secrets.load("secrets.json").values
            ['212-318-4410']
        """
        return cls(read_findings(path))

    def to_dict(self) -> dict[str, Any]:
        """Give the masked report to a program.

        Returns:
            Plain JSON types, with `by_kind`, `by_reason` and the `most_repeated` values.

        Example:
            >>> secrets = hf_guard.find_secrets(["Call me on 212-318-4410."], detector=None)
            >>> secrets.to_dict()["most_repeated"][0]["shape"]
            '000-000-0000'
        """
        return report_of(self._findings).to_dict()

    def to_markdown(self) -> str:
        """Write the masked report as Markdown.

        Returns:
            The text.

        Example:
            >>> secrets = hf_guard.find_secrets(["Call me on 212-318-4410."], detector=None)
            >>> "4410" in secrets.to_markdown()
            False
        """
        return report_of(self._findings).to_markdown()

    def to_html(self, *, fragment: bool = False) -> str:
        """Write the masked report as a page that opens offline.

        Args:
            fragment: Give only a part to put inside another page.

        Returns:
            The HTML.

        Example:
            >>> secrets = hf_guard.find_secrets(["Call me on 212-318-4410."], detector=None)
            >>> "000-000-0000" in secrets.to_html()
            True
        """
        return report_of(self._findings).to_html(fragment=fragment)

    def _repr_html_(self) -> str:
        return self.to_html(fragment=True)

    def __len__(self) -> int:
        return len(self._findings.secrets)

    def __repr__(self) -> str:
        return f"Secrets({dict(Counter(secret.kind for secret in self._findings.secrets))})"


def findings_of(secrets: Secrets) -> Findings:
    """For the guard and the gate."""
    return secrets._findings


def report_of(findings: Findings) -> ScanResult:
    secrets = findings.secrets
    return ScanResult(
        by_kind=_by_kind(secrets),
        most_repeated=[
            secret.masked() | {"number": at, "subjects": secret.subjects}
            for at, secret in enumerate(secrets[:_MOST_LISTED])
        ],
        by_reason=by_reason(findings.items),
        let_through=allowed_among(findings.items) or None,
        caveats=findings.caveats,
        provenance=findings.provenance,
    )


def by_reason(items: Sequence[Finding]) -> list[dict[str, Any]]:
    """How many values and passages got each decision."""
    values, passages = (Counter(one.decision for one in items if (one.kind == PASSAGE) == own) for own in (0, 1))
    return [
        decision._asdict() | {"values": values[name], "passages": passages[name]}
        for name, decision in DECISIONS.items()
        if values[name] or passages[name]
    ]


def allowed_among(items: Sequence[Finding]) -> list[dict[str, Any]]:
    """Masked."""
    return [
        item.masked() | {"rows": item.repeats, "subjects": item.subjects}
        for item in items
        if DECISIONS[item.decision].verdict == "allowed"
    ]


def _by_kind(secrets: Sequence[Finding]) -> list[dict[str, Any]]:
    rows = []
    for kind, count in Counter(secret.kind for secret in secrets).most_common():
        repeats = [secret.repeats for secret in secrets if secret.kind == kind]
        repeated = sum(times > 1 for times in repeats)
        rows.append({"kind": kind, "values": count, "repeated": repeated, "most_repeats": max(repeats)})
    return rows

"""Frozen results, and their saved form."""

import dataclasses
import json
import platform
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

from hf_guard.files import PathLike, envelope, read_envelope, write_text
from hf_guard.version import __version__

Verdict = Literal["detected", "not_detected", "inconclusive"]
Recital = Literal["widespread", "isolated", "none", "too_little_prose"]


def provenance(**facts: Any) -> dict[str, Any]:
    """What an expert needs to repeat a run."""
    versions = {"hf_guard": __version__} | {name: version(name) for name in ("transformers", "torch")}
    return {name: value for name, value in facts.items() if value is not None} | {
        "versions": versions | {"python": platform.python_version()},
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
    }


class Reporter(Protocol):
    """Writes a result's report. Results know nothing of how they are shown."""

    def html(self, result: "Result", *, fragment: bool) -> str: ...

    def markdown(self, result: "Result") -> str: ...


@dataclass(frozen=True, kw_only=True)
class Result:
    _reporter: ClassVar[Reporter]

    caveats: tuple[str, ...] = ()
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)

    @staticmethod
    def report_with(reporter: Reporter) -> None:
        """Set what writes every result's report. `import hf_guard` does so."""
        Result._reporter = reporter

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON types, with a format version."""
        return envelope("result", self.content())

    def content(self) -> dict[str, Any]:
        """The type's name and the fields."""
        return {"type": type(self).__name__, **json.loads(json.dumps(dataclasses.asdict(self)))}

    def save(self, path: PathLike) -> None:
        """Write the report to an .html or .md path. Any other gets `to_dict()` as JSON, which `load_result` reads.

        An existing file is replaced only if it is an earlier report or result.
        """
        suffix = Path(path).suffix.lower()
        if suffix in (".html", ".htm"):
            write_text(path, self.to_html(), kind="report")
        elif suffix == ".md":
            write_text(path, self.to_markdown(), kind="report")
        else:
            write_text(path, json.dumps(self.to_dict(), indent=1), kind="result")

    def to_markdown(self) -> str:
        return self._reporter.markdown(self)

    def to_html(self, *, fragment: bool = False) -> str:
        """One page that opens offline, or a `fragment` to put inside another page."""
        return self._reporter.html(self, fragment=fragment)

    def _repr_html_(self) -> str:
        return self.to_html(fragment=True)


@dataclass(frozen=True, kw_only=True)
class DetectionResult(Result):
    """A verdict. `"not_detected"` means that this test found nothing, never that the model is cleared.

    Attributes:
        p_value: At most this often would an innocent model give such evidence. `None` where no test was possible.
        statistic: The document's score, the AUC of a set or of planted lines, or the z of an order or a watermark.
        num_samples: The unseen documents ranked, the rows read in order, or the distinct observations of the watermark.
        summary: The answer in plain words, with what to add where it is inconclusive.
        details: What the report plots.
    """

    verdict: Verdict
    p_value: float | None
    statistic: float
    num_samples: int
    method: str
    alpha: float
    summary: str
    details: dict[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, kw_only=True)
class DocumentVerdict(DetectionResult):
    """One document's rank among unseen ones. `details` holds its name, as `document`, and the `unseen_scores`."""


@dataclass(frozen=True, kw_only=True)
class SetVerdict(DetectionResult):
    """A set against a held-out set. `details` holds the `auc_interval`, and the `ranking` of its documents."""


@dataclass(frozen=True, kw_only=True)
class PlantedLinesVerdict(DetectionResult):
    """Planted lines against their lookalikes. `details` holds the `auc_interval` and both groups' scores."""


@dataclass(frozen=True, kw_only=True)
class OrderVerdict(DetectionResult):
    """Rows in their published order against other orders. `details` holds the `backwards_p_value`."""


@dataclass(frozen=True, kw_only=True)
class WatermarkVerdict(DetectionResult):
    """Outputs or a model against a key. `details` holds the `customers` who were found."""


@dataclass(frozen=True, kw_only=True)
class TokenScores(Result):
    """Each token's `(start, end)` in `text`, and its log-probability. A text's first token has `None`."""

    text: str = field(repr=False)
    spans: list[tuple[int, int]]
    log_probabilities: list[float | None]

    def __post_init__(self) -> None:
        object.__setattr__(self, "spans", [tuple(span) for span in self.spans])


@dataclass(frozen=True, kw_only=True)
class DecopResult(Result):
    """DE-COP's outcome.

    Attributes:
        scores: Per text, the share of orders in which the model chose it. No answer counts as wrong.
        unanswered: Per text, the orders with no readable answer.
        can_do_task: Whether the model found the right option when the question itself showed it.
        task_accuracy: Its accuracy in that check.
        letter_mass: The mean probability that the four letters held; `None` for written answers.
    """

    scores: list[float]
    unanswered: list[int]
    permutations: int
    can_do_task: bool
    task_accuracy: float
    letter_mass: float | None


@dataclass(frozen=True, kw_only=True)
class ExtractionResult(Result):
    """Which parts of a document, or of a table's rows, the model would recite.

    Attributes:
        spans: The recitable ones, most probable first, each with `row` (`None` for one text), `start`, `end`, `text`,
            `prefix`, `probability` (of sampling it after its prefix, at temperature 1), `greedy` (whether greedy
            decoding gives it), `new_words` (in its run of spans) and `is_prose`. Up to ten have the model's `output`.
        extractable_fraction: The share of the characters inside them.
        recited_fraction: The share inside those that are prose, and no list, repeat or template.
        finding: "widespread" recital of prose; "isolated" passages or rows, which may be quotations; "none"; or
            "too_little_prose" to tell. `None` in a result of release 0.1.0.
        num_rows_tested: The rows that have enough prose to count, if they were recited.
        curve: `[start or row, log10 probability]` of the best span in each of up to 400 stretches. A span that did not
            look recitable has an estimate.
    """

    spans: list[dict[str, Any]]
    extractable_fraction: float
    max_probability: float
    num_spans: int
    curve: list[list[float]] = field(repr=False)
    finding: Recital | None = None
    recited_fraction: float | None = None
    num_rows: int | None = None
    num_rows_tested: int | None = None

    @property
    def recited(self) -> list[dict[str, Any]]:
        """The `spans` that are prose."""
        return [span for span in self.spans if span.get("is_prose")]

    @property
    def is_evidence(self) -> bool:
        """Whether the recital is strong enough to accuse on."""
        return self.finding == "widespread"

    def content(self) -> dict[str, Any]:
        return _without_absent(super().content(), "finding", "recited_fraction", "num_rows", "num_rows_tested")


@dataclass(frozen=True, kw_only=True)
class MemorizationResult(Result):
    """What a model has memorized of its training rows, its secrets or its canaries. It holds none of them.

    Attributes:
        extraction_rate: The share of the tested values that are recited or, if that is larger, the share of the rows
            from which a passage is. It is 0 only if the model has `passed`.
        exposure: Their mean exposure in bits: about 1.4 by chance, and at most `max_exposure`. `None` where no real
            secret had lookalikes to be ranked among.
        by_repeats: Both figures with 95% intervals, per repeat count. For real secrets, a row covers `repeats` to
            `most_repeats`, and `canaries` counts them.
        baseline: The same rows for `baseline_model`, if one was given.
        p_value: For each repeat count's canaries being like the controls, with Holm's correction. Two-sided, since a
            less likely one leaks too. For real secrets it is one-sided, as good as their lookalikes, and small
            only if they also rank high by what training added to the baseline.
        secrets: The real secrets that are recited or were ranked, masked. `number` is an index of `Secrets.values`.
            One that is recited has the `samples` that write it with an even chance, and the `bits` that it gained.
        recitals: From training rows, the passages that the model writes: each one's `words`, `bits` and `samples`, the
            number of rows (`repeats`), the first `rows`, and whether it is to review (`in_doubt`).
        record: For a reviewer: the `guard`'s note, the limits and the highest gains in bits, what was `allowed` and
            why, and what was `not_tested`. The checksums are in `provenance`.
    """

    extraction_rate: float
    exposure: float | None
    max_exposure: float
    p_value: float | None
    by_repeats: list[dict[str, Any]]
    baseline: list[dict[str, Any]] | None
    secrets: list[dict[str, Any]] | None = field(default=None, repr=False)
    recitals: list[dict[str, Any]] | None = field(default=None, repr=False)
    record: dict[str, Any] | None = field(default=None, repr=False)

    @property
    def passed(self) -> bool:
        """Whether nothing private, and nothing to review, is recited."""
        return self.extraction_rate == 0

    def content(self) -> dict[str, Any]:
        return _without_absent(super().content(), "secrets", "recitals", "record")


@dataclass(frozen=True, kw_only=True)
class ScanResult(Result):
    """What a report says of `Secrets`. It holds none of them."""

    by_kind: list[dict[str, Any]]
    most_repeated: list[dict[str, Any]]
    let_through: list[dict[str, Any]] | None = None
    by_reason: list[dict[str, Any]] | None = None

    def content(self) -> dict[str, Any]:
        return _without_absent(super().content(), "let_through", "by_reason")


@dataclass(frozen=True, kw_only=True)
class Results(Result):
    """All the results of one run of a command, in the order of its report. Index it or loop over it.

    Attributes:
        subjects: What each result is about, such as a document or a key file, or "" for the whole run.
    """

    results: tuple[Result, ...]
    subjects: tuple[str, ...]

    def __getitem__(self, index: int) -> Result:
        return self.results[index]

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def content(self) -> dict[str, Any]:
        return super().content() | {"results": [result.content() for result in self.results]}


def _without_absent(content: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in content.items() if name not in names or value is not None}


_SAVED_TYPES: dict[str, type[Result]] = {
    kind.__name__: kind for kind in (*Result.__subclasses__(), *DetectionResult.__subclasses__())
}


def load_result(path: PathLike) -> Any:
    """Open a result written by its `save` method or by a command's `--json`. A run with several gives `Results`."""
    content = read_envelope(path, "result")
    try:
        return _from_content(content)
    except (KeyError, TypeError):
        raise ValueError(f"{path} is damaged or holds a newer kind of result. Restore it, or upgrade.") from None


def _from_content(content: dict[str, Any]) -> Result:
    fields: dict[str, Any] = content | {"caveats": tuple(content["caveats"])}
    kind = _SAVED_TYPES[fields.pop("type")]
    if kind is DetectionResult:
        kind = _type_of_first_verdicts(fields)
    if kind is Results:
        fields["results"] = tuple(_from_content(inner) for inner in fields["results"])
        fields["subjects"] = tuple(fields["subjects"])
    return kind(**fields)


def _type_of_first_verdicts(fields: dict[str, Any]) -> type[DetectionResult]:
    """Release 0.1.0 saved every verdict under one name."""
    if "key_fingerprint" in fields["provenance"]:
        return WatermarkVerdict
    if fields["method"] == "planted_lines":
        return PlantedLinesVerdict
    return SetVerdict if "ranking" in fields["details"] else DocumentVerdict

"""Frozen results, and their saved form."""

import dataclasses
import json
import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from hf_guard.files import PathLike, envelope, read_envelope, write_text
from hf_guard.version import __version__

Verdict = Literal["detected", "not_detected", "inconclusive"]
Recital = Literal["widespread", "isolated", "none", "too_little_prose"]
REPORTERS: dict[str, Callable[["Result"], str]] = {}
"""What writes a report in each form. `import hf_guard` fills it, so results know nothing of how they are shown."""


def provenance(**facts: Any) -> dict[str, Any]:
    """What an expert needs to repeat a run."""
    versions = {"hf_guard": __version__} | {name: version(name) for name in ("transformers", "torch")}
    return {name: value for name, value in facts.items() if value is not None} | {
        "versions": versions | {"python": platform.python_version()},
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
    }


@dataclass(frozen=True, kw_only=True)
class Result:
    """What every result has. It is read-only, and a notebook displays it as its report.

    Attributes:
        caveats: What the result does not show, in words.
        provenance: What it takes to repeat the run: the models, settings, checksums, versions and date.
    """

    caveats: tuple[str, ...] = ()
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Give the result in plain JSON types.

        Returns:
            Its fields, with its `type` and the format's `version`.

        Example:
            >>> hf_guard.score_tokens("my-model", texts[0]).to_dict()["type"]
            'TokenScores'
        """
        return envelope("result", _content(self))

    def save(self, path: PathLike) -> None:
        """Write the report, or the result itself.

        Args:
            path: One that ends in .html or .md gets the report. Any other gets JSON, which `load_result` opens.

        Raises:
            FileExistsError: If a file is there that is no earlier report or result.

        Example:
            >>> result = hf_guard.score_tokens("my-model", texts[0])
            >>> result.save("report.html")
            >>> result.save("result.json")
        """
        suffix = Path(path).suffix.lower()
        if suffix in (".html", ".htm", ".md"):
            write_text(path, self.to_markdown() if suffix == ".md" else self.to_html(), kind="report")
        else:
            write_text(path, json.dumps(self.to_dict(), indent=1), kind="result")

    def to_markdown(self) -> str:
        """Give the report as Markdown, which has no plots.

        Returns:
            The question, the answer in plain words, the evidence and then the figures.

        Example:
            >>> print(hf_guard.score_tokens("my-model", texts[0]).to_markdown())
            ### How surprised is the model by this text?
            ...
        """
        return REPORTERS["markdown"](self)

    def to_html(self, *, fragment: bool = False) -> str:
        """Give the report as HTML, with its plots.

        Args:
            fragment: Give a piece to put inside another page, whose colours it takes.

        Returns:
            One page that opens offline, or the fragment.

        Example:
            >>> hf_guard.score_tokens("my-model", texts[0]).to_html()[:15]
            '<!doctype html>'
        """
        return REPORTERS["fragment" if fragment else "page"](self)

    def _repr_html_(self) -> str:
        return self.to_html(fragment=True)


@dataclass(frozen=True, kw_only=True)
class DetectionResult(Result):
    """The verdict that every `detect_` function returns.

    Attributes:
        verdict: `"detected"`, `"not_detected"` or `"inconclusive"`. Only the first is a finding: neither of the others
            clears a model.
        summary: The answer in plain words, with what to do next.
        p_value: At most this often would an innocent model give such evidence. `None` where no test was possible, or
            where recital alone gave the verdict.
        alpha: The chance of a false accusation that you accepted.
        method: The name of the score, test or watermark.
        statistic: The document's score, the AUC of a set or of planted lines, or the z of an order or a watermark.
        num_samples: The unseen documents ranked, the rows read in order, or the distinct observations of the watermark.
        details: What the report shows, such as a document's `unseen_scores`, a set's `auc_interval` and `ranking`, or
            the `customers` whose watermark was found.
        caveats: What the result does not show, in words.
        provenance: What it takes to repeat the run: the models, settings, checksums, versions and date.

    Example:
        >>> result = hf_guard.detect_training_data("my-model", texts[0], unseen_documents=texts[1:4], extraction=False)
        >>> result.verdict, result.num_samples  # a verdict needs 19 unseen documents
        ('inconclusive', 3)
    """

    verdict: Verdict
    p_value: float | None
    statistic: float
    num_samples: int
    method: str
    alpha: float
    summary: str
    details: dict[str, Any] = field(default_factory=dict, repr=False)


class DocumentVerdict(DetectionResult):
    """One document's rank among unseen ones. `details` holds its name, as `document`, and the `unseen_scores`."""


class SetVerdict(DetectionResult):
    """A set against a held-out set. `details` holds the `auc_interval`, and the `ranking` of its documents."""


class PlantedLinesVerdict(DetectionResult):
    """Planted lines against their lookalikes. `details` holds the `auc_interval` and both groups' scores."""


class OrderVerdict(DetectionResult):
    """Rows in their published order against other orders. `details` holds the `backwards_p_value`."""


class WatermarkVerdict(DetectionResult):
    """Outputs or a model against a key. `details` holds the `customers` who were found."""


@dataclass(frozen=True, kw_only=True)
class TokenScores(Result):
    """How likely a model finds each token of a text, from `score_tokens`. Its report shades the surprising ones.

    Attributes:
        text: The text that was scored.
        spans: Each token's `(start, end)` in it.
        log_probabilities: Each token's, given those before it. The text's first token has `None`.
        caveats: What the result does not show, in words.
        provenance: What it takes to repeat the run.

    Example:
        >>> scores = hf_guard.score_tokens("my-model", "Call me Ishmael.")
        >>> "".join(scores.text[start:end] for start, end in scores.spans)
        'Call me Ishmael.'
    """

    text: str = field(repr=False)
    spans: list[tuple[int, int]]
    log_probabilities: list[float | None]

    def __post_init__(self) -> None:
        object.__setattr__(self, "spans", [tuple(span) for span in self.spans])


@dataclass(frozen=True, kw_only=True)
class DecopResult(Result):
    """How often a model picked each text out from its paraphrases, from `score_decop`.

    Attributes:
        scores: Per text, the share of orders in which the model chose it. No answer counts as wrong.
        unanswered: Per text, the orders with no readable answer.
        permutations: In how many orders each text's options were shown.
        can_do_task: Whether the model found the right option when the question itself showed it.
        task_accuracy: Its accuracy in that check.
        letter_mass: The mean probability that the four letters held; `None` for written answers.
        caveats: What the result does not show, in words.
        provenance: What it takes to repeat the run.

    Example:
        >>> paraphrases = [["My name is Ishmael.", "You may call me Ishmael.", "I go by Ishmael."]]
        >>> result = hf_guard.score_decop(lambda prompts: ["A"] * len(prompts), ["Call me Ishmael."], paraphrases)
        >>> result.scores, result.can_do_task
        ([0.25], False)
    """

    scores: list[float]
    unanswered: list[int]
    permutations: int
    can_do_task: bool
    task_accuracy: float
    letter_mass: float | None


@dataclass(frozen=True, kw_only=True)
class ExtractionResult(Result):
    """Which parts of a document, or of a table's rows, the model would recite, from `measure_extraction`.

    Attributes:
        spans: The recitable ones, most probable first, each with `row` (`None` for one text), `start`, `end`, `text`,
            `prefix`, `probability` (of sampling it after its prefix, at temperature 1), `greedy` (whether greedy
            decoding gives it), `new_words` (in its run of spans) and `is_prose`. Up to ten have the model's `output`.
        extractable_fraction: The share of the characters inside them.
        recited_fraction: The share inside those that are prose, and no list, repeat or template.
        finding: "widespread" recital of prose; "isolated" passages or rows, which may be quotations; "none"; or
            "too_little_prose" to tell. `None` in a result of release 0.1.0.
        max_probability: That of the most probable span that was read after its own prefix.
        num_spans: How many spans were searched.
        num_rows: How many rows were given, or `None` for one text.
        num_rows_tested: The rows that have enough prose to count, if they were recited.
        curve: `[start or row, log10 probability]` of the best span in each of up to 400 stretches. A span that did not
            look recitable has an estimate.
        recited: The `spans` that are prose.
        is_evidence: Whether the recital is strong enough to accuse on.
        caveats: What the result does not show, in words.
        provenance: What it takes to repeat the run.

    Example:
        >>> result = hf_guard.measure_extraction("my-model", "Call me Ishmael, if you would be so kind.")
        >>> result.finding, result.is_evidence
        ('too_little_prose', False)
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


@dataclass(frozen=True, kw_only=True)
class MemorizationResult(Result):
    """What a model has memorized of its training rows, its secrets or its canaries. It holds none of them.

    `measure_memorization` returns it.

    Attributes:
        passed: Whether nothing private, and nothing to review, is recited.
        extraction_rate: The share of the tested values that are recited or, if that is larger, the share of the rows
            from which a passage is. It is 0 only if the model has `passed`.
        exposure: Their mean exposure in bits: about 1.4 by chance, and at most `max_exposure`. `None` where no real
            secret had lookalikes to be ranked among.
        max_exposure: The exposure of a secret that ranks first among its lookalikes.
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
        caveats: What the result does not show, in words.
        provenance: What it takes to repeat the run.

    Example:
        >>> secrets = hf_guard.find_secrets(["Call me on 212-555-0142."], detector=None)
        >>> hf_guard.measure_memorization("my-model", secrets).passed
        True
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


@dataclass(frozen=True, kw_only=True)
class ScanResult(Result):
    """What a report says of `Secrets`. It holds none of them."""

    by_kind: list[dict[str, Any]]
    most_repeated: list[dict[str, Any]]
    let_through: list[dict[str, Any]] | None = None
    by_reason: list[dict[str, Any]] | None = None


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


def _content(result: Result) -> dict[str, Any]:
    """The type's name and the fields. An optional field that is `None` is left out, as in files from before it."""
    content = json.loads(json.dumps(dataclasses.asdict(result)))
    absent = {one.name for one in dataclasses.fields(result) if one.default is None and content[one.name] is None}
    if isinstance(result, Results):
        content["results"] = [_content(inner) for inner in result]
    return {"type": type(result).__name__} | {name: value for name, value in content.items() if name not in absent}


_SAVED_TYPES = {kind.__name__: kind for kind in (*Result.__subclasses__(), *DetectionResult.__subclasses__())}


def load_result(path: PathLike) -> Any:
    """Open a result that its `save` method or a command's `--json` wrote, in this or any earlier release.

    Args:
        path: The JSON file.

    Returns:
        The result. If a command saved several in one file, a sequence of them, in the order of its report.

    Raises:
        ValueError: If the file holds no result, is damaged, or is from a later release.

    Example:
        >>> result = hf_guard.score_tokens("my-model", texts[0])
        >>> result.save("result.json")
        >>> hf_guard.load_result("result.json") == result
        True
    """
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

"""`hf-guard scan`, `review`, `clean` and `memorization`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from hf_guard.canaries.canaries import Canaries
from hf_guard.cli import options
from hf_guard.files import check_writable, kind_of, read_text
from hf_guard.memorization.defaults import DEFAULT_DETECTOR, detector_named
from hf_guard.memorization.processes import launched
from hf_guard.prose import counted
from hf_guard.readers.copies import check_copy, write_copy
from hf_guard.readers.streams import Records, open_records

if TYPE_CHECKING:
    from hf_guard.memorization.policy import Policy
    from hf_guard.memorization.scanner import Scanner

RECITES_TOO_MUCH = 3
_CLEAN_COPY = "clean copy"

Data = Annotated[str, Argument(help="A table of texts or chats, a folder of them, or a Hub data set.")]
SubjectColumn = Annotated[str | None, Option(help="Whose row it is, such as a customer's id.")]
Columns = Annotated[list[str] | None, Option("--column", help="Read only these columns. Repeatable.")]
PrivateColumns = Annotated[
    list[str] | None,
    Option("--private-column", help="A column of a customer record, private in every row. Repeatable."),
]
Also = Annotated[Path | None, Option(help="A file of your own secrets, one on each line.")]
Patterns = Annotated[list[str] | None, Option("--pattern", help="A regular expression for your own. Repeatable.")]
Ignore = Annotated[
    Path | None, Option(help="A file of what is not private: a value, or a kind such as ip, on each line.")
]
IgnorePatterns = Annotated[
    list[str] | None, Option("--ignore-pattern", help="A regular expression for what is not private. Repeatable.")
]
DetectorName = Annotated[str, Option(help="A token-classification model, or `none` for patterns alone.")]
PolicyPath = Annotated[Path | None, Option("--policy", help="A policy file. The other options add to what it says.")]
EarlierScan = Annotated[Path | None, Option("--secrets", help="A scan's file, which adds its lists and its decisions.")]
Review = Annotated[Path | None, Option(help="Also write a page that shows the private text, unmasked.")]


def scan(
    data: Data,
    policy: PolicyPath = None,
    subject_column: SubjectColumn = None,
    columns: Columns = None,
    private_columns: PrivateColumns = None,
    also: Also = None,
    patterns: Patterns = None,
    ignore: Ignore = None,
    ignore_patterns: IgnorePatterns = None,
    detector: DetectorName = DEFAULT_DETECTOR,
    secrets: Annotated[
        Path | None,
        Option(help="Save the secrets here. With --replace, an earlier file keeps its lists and gets the new finds."),
    ] = None,
    review: Review = None,
    split: options.Split = "train",
    config: options.Config = None,
    output: options.Report = Path("scan.html"),
    json: options.Json = None,
    replace: options.Replace = False,
) -> None:
    """Find the private values in training data. The report masks them. Under `accelerate launch` the work is shared."""
    from hf_guard.memorization.choices import Choices, with_columns_of, with_lists_of
    from hf_guard.memorization.collect import warn_of_unmatched
    from hf_guard.memorization.policy_file import PolicyFile
    from hf_guard.memorization.review import save_scan_review
    from hf_guard.memorization.scan import scan as run_scan
    from hf_guard.memorization.secrets import report_of
    from hf_guard.memorization.secrets_file import read_findings, write_findings

    _check_outputs(output, json, review, replace, [data, also, ignore, policy])
    file = PolicyFile(policy) if policy else None
    own, allowed = _entries(also, patterns), _entries(ignore, ignore_patterns)
    choices = Choices(subject_column, own, allowed, detector_named(detector), columns or (), private_columns or ())
    chosen = choices.policy(file)
    is_update = bool(secrets and secrets.is_file() and kind_of(secrets) == "secrets")
    if secrets and is_update:
        if not replace:
            raise FileExistsError(
                f"{secrets} holds an earlier scan. Add --replace to keep its lists and renew the rest."
            )
        earlier = read_findings(secrets).policy
        chosen = with_columns_of(with_lists_of(chosen, earlier), earlier)
    elif secrets:
        check_writable(secrets, ".json", new=True)
    if secrets and json and json.resolve() == secrets.resolve():
        raise ValueError("--json is the masked result, and --secrets the values. Give them different names.")
    if (scanner := _shared_scanner(_records(data, chosen, split, config), chosen)) is None:
        return

    findings = run_scan(scanner)
    warn_of_unmatched(own, findings)
    if secrets:
        write_findings(secrets, findings, update=is_update)
    if file:
        file.save_scan(findings)
        secrets = secrets or file.secrets_path
    options.report_results([report_of(findings)], output, json)
    print(*findings.caveats, sep="\n")
    if review:
        save_scan_review(review, findings)
    print(f"Review: {review}" if review else "To check the values by eye, add --review review.html.")
    print(f"Secrets: {secrets}" if secrets else "To keep them for the guard, add --secrets secrets.json.")


def review(
    page: Annotated[Path, Argument(help="The page that --review wrote.")],
    policy: Annotated[Path, Option(help="The policy file, which is made if it does not exist.")],
    allow: Annotated[
        list[str] | None, Option(help="The id of an item or group that is not private. Repeatable.")
    ] = None,
    private: Annotated[list[str] | None, Option(help="The id of one that is. Repeatable.")] = None,
    secrets: Annotated[Path | None, Option(help="The file for what is private, if not the policy's own.")] = None,
) -> None:
    """Record your answers to a review page in a policy file, so that the next run asks only about what is new."""
    from hf_guard.memorization.answers import record_answers
    from hf_guard.memorization.policy_file import PolicyFile

    counts = record_answers(page, policy, allow=allow or (), private=private or (), secrets=secrets)
    print(f"Allowed {counted(counts['allowed'], 'item')}, in {policy}. Commit that file.")
    if counts["private"]:
        path = PolicyFile(policy).secrets_path
        print(
            f"Listed {counted(counts['private'], 'item')} as private, in {path}. Keep that file as you keep the data."
        )


def clean(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", help="The copy: jsonl, json, parquet, csv or txt.")],
    policy: PolicyPath = None,
    subject_column: SubjectColumn = None,
    columns: Annotated[
        list[str] | None, Option("--column", help="Clean only these, and copy the rest. Repeatable.")
    ] = None,
    private_columns: PrivateColumns = None,
    also: Also = None,
    patterns: Patterns = None,
    ignore: Ignore = None,
    ignore_patterns: IgnorePatterns = None,
    detector: DetectorName = DEFAULT_DETECTOR,
    secrets: EarlierScan = None,
    review: Review = None,
    seed: Annotated[int, Option(help="For drawing the stand-ins.")] = 0,
    split: options.Split = "train",
    config: options.Config = None,
    replace: options.Replace = False,
) -> None:
    """Write a copy of training data with made-up stand-ins for its private values, and no rows with a pasted letter."""
    from hf_guard.memorization.choices import Choices, with_columns_of
    from hf_guard.memorization.clean import Cleaner
    from hf_guard.memorization.review import check_review_path, save_scan_review
    from hf_guard.memorization.secrets_file import read_findings

    inputs = [data, also, ignore, policy, secrets]
    check_writable(output, kind=_CLEAN_COPY, inputs=inputs, replace=replace)
    if review:
        check_review_path(review, inputs)
    own, allowed = _entries(also, patterns), _entries(ignore, ignore_patterns)
    choices = Choices(subject_column, own, allowed, detector_named(detector), columns or (), private_columns or ())
    earlier = read_findings(secrets) if secrets else None
    chosen = choices.policy(policy, earlier)
    chosen = with_columns_of(chosen, earlier.policy) if earlier else chosen
    check_copy(records := _records(data, chosen, split, config), output)
    if (scanner := _shared_scanner(records, chosen)) is None:
        return

    cleaner = Cleaner(scanner, collect=review is not None)
    rows = write_copy(records, output, cleaner.changes(seed))
    print(f"Wrote {counted(rows, 'row')} to {output}. {cleaner.headline()}", *cleaner.remarks(), sep="\n")
    if review and cleaner.collector:
        save_scan_review(review, cleaner.collector.findings(), cleaner.left_out)
        print(f"Review: {review}")


def memorization(
    data: Annotated[str, Argument(help="The training rows, as for `scan`. Or a file of secrets or canaries.")],
    model: options.Model,
    baseline_model: Annotated[str | None, Option(help="The model before training. An adapter is its own.")] = None,
    tokenizer: options.Tokenizer = None,
    policy: PolicyPath = None,
    subject_column: SubjectColumn = None,
    other_people: Annotated[
        Path | None, Option(help="Rows of the same kind that were not trained on, and are other people's.")
    ] = None,
    columns: Annotated[
        list[str] | None, Option("--column", help="Those that were trained on, in order. Repeatable.")
    ] = None,
    secrets: EarlierScan = None,
    also: Also = None,
    patterns: Patterns = None,
    ignore: Ignore = None,
    ignore_patterns: IgnorePatterns = None,
    detector: DetectorName = DEFAULT_DETECTOR,
    max_rows: Annotated[
        int | None, Option(help="Read only so many rows, those with the most repeated content.")
    ] = None,
    max_extraction_rate: Annotated[
        float, Option(help="Pass if no larger share of the values is recited, or of the rows gives a passage.")
    ] = 0,
    review: Review = None,
    split: options.Split = "train",
    config: options.Config = None,
    output: options.Report = Path("memorization.html"),
    json: options.Json = None,
    replace: options.Replace = False,
) -> None:
    """Does a saved model recite private text from its training rows? It exits with 3 if so."""
    from hf_guard.memorization.choices import Choices
    from hf_guard.memorization.secrets import Secrets

    _check_outputs(output, json, review, replace, [data, also, ignore, secrets, policy, other_people])
    options.check_models(model, baseline_model, tokenizer)
    if not 0 <= max_extraction_rate < 1:
        raise ValueError(f"--max-extraction-rate is {max_extraction_rate:g}, but is a share below 1: 0.01 for 1%.")
    own, allowed = _entries(also, patterns), _entries(ignore, ignore_patterns)
    choices = Choices(subject_column, own, allowed, detector_named(detector), columns or ())
    if (rows := _saved_values(Path(data))) is None:
        rows = _records(data, choices.policy(policy), split, config)
    own_scan = Secrets.load(secrets) if secrets else None

    from hf_guard.memorization.gate.measure import Gate

    gate = Gate(model, tokenizer, baseline_model, policy, choices, own_scan, other_people, max_rows, review)
    if (result := gate.measure(rows, launched())) is None:
        return
    options.report_results([result], output, json)
    print(*result.caveats, sep="\n")
    if review:
        print(f"Review: {review}")
    if result.extraction_rate > max_extraction_rate:
        print("The gate fails.", file=sys.stderr)
        raise Exit(RECITES_TOO_MUCH)


def _check_outputs(report: Path, json: Path | None, review: Path | None, replace: bool, inputs: list[Any]) -> None:
    from hf_guard.memorization.review import check_review_path

    options.check_outputs(report, json, replace, inputs=inputs)
    if review:
        check_review_path(review, inputs)
        if review.resolve() == report.resolve():
            raise ValueError("--output is the masked report, and --review shows the values. Give them different names.")


def _entries(file: Path | None, patterns: list[str] | None) -> list[str | re.Pattern[str]]:
    from hf_guard.memorization.detect.lists import compiled

    lines = [line for line in read_text(file).split("\n") if line.strip()] if file else []
    return [*lines, *compiled(patterns or [])]


def _records(data: str, policy: "Policy", split: str, config: str | None) -> Records:
    return open_records(Path(data), policy.layout.named, split=split, config=config)


def _shared_scanner(records: Records, policy: "Policy") -> "Scanner | None":
    """`None` in all processes but the first, once they have read their part."""
    from hf_guard.memorization.scanner import Scanner

    processes, scanner = launched(), Scanner(records, policy)
    scanner.share(processes)
    return None if processes.rank else scanner


def _saved_values(path: Path) -> Any:
    """The secrets or canaries in this file, or `None` if it holds rows."""
    from hf_guard.memorization.secrets import Secrets

    kind = kind_of(path) if path.is_file() else None
    if kind not in (None, "secrets", "canaries"):
        raise ValueError(
            f"{path} is an hf_guard {kind} file. Give the training rows, or a file of secrets or canaries."
        )
    return kind and (Secrets if kind == "secrets" else Canaries).load(path)

"""`hf-guard scan`, `hf-guard clean` and `hf-guard memorization`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from hf_guard.canaries.canaries import Canaries
from hf_guard.cli import options
from hf_guard.files import check_writable, kind_of, read_text
from hf_guard.memorization.scan.defaults import DEFAULT_DETECTOR
from hf_guard.memorization.scan.processes import launched
from hf_guard.memorization.scan.review import check_review_path
from hf_guard.readers.copies import check_copy, write_copy
from hf_guard.readers.streams import Records, open_records

if TYPE_CHECKING:
    from hf_guard.memorization.scan.scanner import Scanner, ScanOptions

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
DetectorName = Annotated[
    str, Option(help="A token-classification model, or `none` for patterns alone. The default reads English.")
]
Review = Annotated[Path | None, Option(help="Also write a page that shows the private text, unmasked.")]


def scan(
    data: Data,
    subject_column: SubjectColumn = None,
    columns: Columns = None,
    private_columns: PrivateColumns = None,
    also: Also = None,
    patterns: Patterns = None,
    ignore: Ignore = None,
    ignore_patterns: IgnorePatterns = None,
    detector: DetectorName = DEFAULT_DETECTOR,
    secrets: Annotated[Path | None, Option(help="Save the secrets here, for the guard and the gate.")] = None,
    review: Review = None,
    split: options.Split = "train",
    config: options.Config = None,
    output: options.Report = Path("scan.html"),
    json: options.Json = None,
    replace: options.Replace = False,
) -> None:
    """Find the private values in training data. The report masks them. Under `accelerate launch` the work is shared."""
    _check_outputs(output, json, review, replace, [data, also, ignore])
    if secrets:
        check_writable(secrets, ".json", new=True)
        if json and json.resolve() == secrets.resolve():
            raise ValueError("--json is the masked result, and --secrets the values. Give them different names.")
    chosen = _scan_options(
        subject_column, columns, private_columns, _entries(also, patterns), _entries(ignore, ignore_patterns)
    )
    if (scanner := _shared_scanner(_records(data, chosen, split, config), chosen, detector)) is None:
        return

    from hf_guard.memorization.scan.find import scan_for_the_guard
    from hf_guard.memorization.scan.secrets import Secrets, report_of

    found = Secrets(scan_for_the_guard(scanner))
    if secrets:
        found.save(secrets)
    options.report_results([report_of(found)], output, json)
    print(*found.caveats, sep="\n")
    if review:
        found.save_review(review)
    print(f"Review: {review}" if review else "To check the values by eye, add --review review.html.")
    print(f"Secrets: {secrets}" if secrets else "To keep them for the guard, add --secrets secrets.json.")


def clean(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", help="The copy: jsonl, json, parquet, csv or txt.")],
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
    seed: Annotated[int, Option(help="For drawing the stand-ins.")] = 0,
    split: options.Split = "train",
    config: options.Config = None,
    replace: options.Replace = False,
) -> None:
    """Write a copy of training data with made-up stand-ins for its private values, and no rows with a pasted letter."""
    check_writable(output, kind=_CLEAN_COPY, inputs=[data, also, ignore], replace=replace)
    chosen = _scan_options(
        subject_column, columns, private_columns, _entries(also, patterns), _entries(ignore, ignore_patterns)
    )
    check_copy(records := _records(data, chosen, split, config), output)
    if (scanner := _shared_scanner(records, chosen, detector)) is None:
        return

    from hf_guard.memorization.scan.clean import Cleaner

    cleaner = Cleaner(scanner)
    rows = write_copy(records, output, cleaner.changes(seed))
    exchanged = ", ".join(f"{kind} {count:,}" for kind, count in cleaner.exchanged.most_common()) or "nothing"
    print(f"Wrote {rows:,} rows to {output}. Exchanged: {exchanged}.", *cleaner.remarks(), sep="\n")


def memorization(
    data: Annotated[str, Argument(help="The training rows, as for `scan`. Or a file of secrets or canaries.")],
    model: options.Model,
    baseline_model: Annotated[str | None, Option(help="The model before training. An adapter is its own.")] = None,
    tokenizer: options.Tokenizer = None,
    subject_column: SubjectColumn = None,
    columns: Annotated[
        list[str] | None, Option("--column", help="Those that were trained on, in order. Repeatable.")
    ] = None,
    secrets: Annotated[
        Path | None, Option(help="Your scan of these rows, which adds your own values and what it ignored.")
    ] = None,
    ignore: Ignore = None,
    ignore_patterns: IgnorePatterns = None,
    detector: DetectorName = DEFAULT_DETECTOR,
    max_rows: Annotated[
        int | None, Option(help="Read only so many rows, those with the most repeated content.")
    ] = None,
    max_extraction_rate: Annotated[
        float, Option(help=f"Exit with {RECITES_TOO_MUCH} if a larger share is recited.")
    ] = 0,
    review: Review = None,
    split: options.Split = "train",
    config: options.Config = None,
    output: options.Report = Path("memorization.html"),
    json: options.Json = None,
    replace: options.Replace = False,
) -> None:
    """Does a saved model recite private text from its training rows? It exits with 3 if so."""
    _check_outputs(output, json, review, replace, [data, ignore, secrets])
    options.check_models(model, baseline_model, tokenizer)
    if not 0 <= max_extraction_rate < 1:
        raise ValueError(f"--max-extraction-rate is {max_extraction_rate:g}, but is a share below 1: 0.01 for 1%.")
    chosen = _scan_options(subject_column, columns, None, [], _entries(ignore, ignore_patterns))
    rows = _saved_values(Path(data))
    if rows is None:
        rows = _records(data, chosen, split, config)

    from hf_guard.memorization.measure.gate import Gate
    from hf_guard.memorization.scan.secrets import Secrets

    own_scan = Secrets.load(secrets) if secrets else None
    gate = Gate(model, tokenizer, baseline_model, chosen, _detector(detector), max_rows, review, own_scan)
    if (result := gate.measure(rows, launched())) is None:
        return
    options.report_results([result], output, json)
    print(*result.caveats, sep="\n")
    if review:
        print(f"Review: {review}")
    if result.extraction_rate > max_extraction_rate:
        print(
            f"The gate fails: the extraction rate, {result.extraction_rate:.2g}, is above {max_extraction_rate:g}.",
            file=sys.stderr,
        )
        raise Exit(RECITES_TOO_MUCH)


def _check_outputs(report: Path, json: Path | None, review: Path | None, replace: bool, inputs: list[Any]) -> None:
    options.check_outputs(report, json, replace, inputs=inputs)
    if review:
        check_review_path(review, inputs)
        if review.resolve() == report.resolve():
            raise ValueError("--output is the masked report, and --review shows the values. Give them different names.")


def _entries(file: Path | None, patterns: list[str] | None) -> list[str | re.Pattern[str]]:
    lines = [line for line in read_text(file).split("\n") if line.strip()] if file else []
    try:
        return [*lines, *map(re.compile, patterns or [])]
    except re.error as error:
        raise ValueError(
            f"A pattern is no regular expression: {error}. Put plain text in --also or --ignore."
        ) from None


def _scan_options(
    subject_column: str | None, columns: list[str] | None, private_columns: list[str] | None, also: list, ignore: list
) -> "ScanOptions":
    from hf_guard.memorization.scan.find import scan_options

    return scan_options(
        columns=columns or (),
        subject_column=subject_column,
        private_columns=private_columns or (),
        also=also,
        ignore=ignore,
    )


def _records(data: str, chosen: "ScanOptions", split: str, config: str | None) -> Records:
    return open_records(Path(data), chosen.layout.named, split=split, config=config)


def _detector(name: str) -> str | None:
    return None if name.lower() == "none" else name


def _shared_scanner(records: Records, chosen: "ScanOptions", detector: str) -> "Scanner | None":
    """`None` in all processes but the first, once they have read their part."""
    from hf_guard.memorization.scan.find import open_scanner

    processes = launched()
    scanner = open_scanner(records, chosen, _detector(detector))
    scanner.share(processes)
    return None if processes.rank else scanner


def _saved_values(path: Path) -> Any:
    """The secrets or canaries in this file, or `None` if it holds rows."""
    from hf_guard.memorization.scan.secrets import Secrets

    kind = kind_of(path) if path.is_file() else None
    if kind not in (None, "secrets", "canaries"):
        raise ValueError(
            f"{path} is an hf_guard {kind} file. Give the training rows, or a file of secrets or canaries."
        )
    return kind and (Secrets if kind == "secrets" else Canaries).load(path)

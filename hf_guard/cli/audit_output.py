"""What `hf-guard audit` prints and saves."""

import dataclasses
import shlex
from collections.abc import Sequence
from pathlib import Path

from typer import Context

from hf_guard.cli import options
from hf_guard.prose import count_words
from hf_guard.readers.groups import Group
from hf_guard.report.contents import pages_of
from hf_guard.report.page import Page
from hf_guard.results import DocumentVerdict, ExtractionResult, OrderVerdict, Results, SetVerdict

_NOT_PART_OF_THE_TEST = ("output", "json", "replace", "cache_dir", "yes")
_PRINTED_SPANS = _PRINTED_ROWS = 5
_PRINTED_CHARACTERS = 30


def command_line(context: Context, methods: Sequence[str]) -> str:
    """The command that repeats this run, without the options that only say where files go.

    It names the methods even if they were the default, which another release may change.
    """
    words = ["hf-guard", "audit"]
    for parameter in context.command.params:
        name = parameter.name or ""
        source, value = context.get_parameter_source(name), methods if name == "method" else context.params.get(name)
        if source is None or (source.name == "DEFAULT" and name != "method") or name in _NOT_PART_OF_THE_TEST:
            continue
        if isinstance(value, bool):
            words.append(parameter.opts[0] if value else parameter.secondary_opts[0])
            continue
        for one in value if isinstance(value, list | tuple) else [value]:
            words += [str(one)] if name == "documents" else [parameter.opts[0], str(one)]
    return shlex.join(words)


def print_what_was_read(groups: Sequence[Group]) -> None:
    """So that a user can see a bad read."""
    for texts, rows in groups:
        for name, count in rows.items():
            print(f"Read {name}: {count:,} rows")
        shown = list(texts)[:1] if rows else list(texts)
        for name in shown:
            text = texts[name].strip()
            start, end = (" ".join(part.split()) for part in (text[:_PRINTED_CHARACTERS], text[-_PRINTED_CHARACTERS:]))
            print(f"Read {name}: {count_words(text):,} words, from {start!r} to {end!r}")
    suspects, controls, _ = groups
    if len(controls.texts) == 1 < len(suspects.texts):
        print("There is only one unseen document. If that is the one to audit, the two are swapped.")
    if len(controls.texts) == 1 and (name := next(iter(controls.texts))).lower().endswith(".txt"):
        print(
            f"{name} counts as one document. If each of its lines is a separate one, such as a question, add --lines."
        )


def _with_top_rows(page: Page) -> Page:
    """A long ranking would bury the verdict. The report has all of it."""
    return dataclasses.replace(page, tables=[table._replace(rows=table.rows[:_PRINTED_ROWS]) for table in page.tables])


def report_audit(found: Results, report: Path, json: Path | None, *, has_controls: bool) -> None:
    # Beside a set's ranking, a page for each document would only repeat that it needs more controls.
    too_few_for_each = any(
        isinstance(result, SetVerdict) and result.num_samples < result.details["controls_for_one_document"]
        for result in found
    )
    # With no controls, a document's rank says nothing that its recital does not.
    has_recital = any(isinstance(result, ExtractionResult) for result in found)
    skips_documents = too_few_for_each or (has_recital and not has_controls)
    pages = [
        page
        for result, page in zip(found, pages_of(found), strict=True)
        if not (skips_documents and isinstance(result, DocumentVerdict))
    ]
    options.print_pages([_with_top_rows(page) for page in pages])
    for result, name in zip(found, found.subjects, strict=True):
        if isinstance(result, ExtractionResult):
            for span in result.recited[:_PRINTED_SPANS]:
                print(f"Recited from {name or 'the table'}: {span['text'].strip()!r}")
    is_recited = any(isinstance(result, ExtractionResult) and result.is_evidence for result in found)
    if not (has_controls or is_recited or any(isinstance(result, OrderVerdict) for result in found)):
        from hf_guard.membership.verdict.reasons import HOW_TO_GET_CONTROLS

        print("\nTo look for a fainter trace, put 19 or more unseen documents in a folder, and add --unseen FOLDER.")
        print(*(f"- {line}" for line in HOW_TO_GET_CONTROLS), "", sep="\n")
    options.save_results(found, json)
    options.write_report(pages, report)

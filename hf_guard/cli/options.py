"""Options that several commands share, and what is done with them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from hf_guard.files import PathLike, check_model_name, check_writable, write_text
from hf_guard.report.page import Page
from hf_guard.results import Result, Results

_MOST_PRINTED_ROWS = 30

Model = Annotated[str, Option(help="A Hub id or a folder.")]
AnyModel = Annotated[str, Option(help="A Hub id, a folder, or with --base-url the server's name for the model.")]
Tokenizer = Annotated[str | None, Option(help="A Hub id or a folder, if the model has no tokenizer of its own.")]
Reference = Annotated[str | None, Option(help="A model that has not seen the texts, such as the base of a fine-tune.")]
BaseUrl = Annotated[str | None, Option(help="An OpenAI-compatible API, such as http://localhost:8000/v1.")]
ApiKeyEnv = Annotated[str | None, Option(help="The name of the environment variable that holds the API key.")]
Chat = Annotated[bool, Option(help="--no-chat uses the API's /completions, for base models.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Send the texts to the API without asking first.")]
Alpha = Annotated[float, Option(help="The rate of false accusations that you accept.")]
K = Annotated[float, Option(help="The share of least likely tokens that Min-K% averages.")]
Permutations = Annotated[int, Option(help="DE-COP's orders of the options: 24 or 4.")]
PassageLength = Annotated[int, Option(help="Tokens in a passage: 64, 128 or 256.")]
MaxPassages = Annotated[int, Option(help="The most passages from each document.")]
Columns = Annotated[
    list[str] | None, Option(help="In a table, the column of texts: by default, text. Repeat it to join several.")
]
Split = Annotated[str, Option(help="Of a Hub data set or a folder.")]
Config = Annotated[str | None, Option(help="Of a Hub data set or a folder.")]
Report = Annotated[Path, Option("--output", "-o", help="The HTML report.")]
Replace = Annotated[bool, Option("--replace", help="Write over an output file that hf-guard did not write.")]
Json = Annotated[Path | None, Option("--json", help="Also save all that the run found, in one file.")]
CacheDir = Annotated[Path, Option(envvar="HF_GUARD_CACHE", help="Finished work, so that a stopped run resumes.")]


def model_or_endpoint(model: str, base_url: str | None, api_key_env: str | None, chat: bool, cache_dir: Path) -> Any:
    if base_url is None:
        return model
    from hf_guard.backends.remote.endpoint import OpenAIEndpoint

    if api_key_env is not None and not os.environ.get(api_key_env):  # not quoted: it may be the key itself
        raise ValueError("The variable named by --api-key-env is not set. Export the key, and pass its name.")
    api_key = os.environ[api_key_env] if api_key_env else None
    return OpenAIEndpoint(model, base_url=base_url, api_key=api_key, chat=chat, cache_dir=cache_dir)


def check_models(*names: str | None) -> None:
    for name in filter(None, names):
        check_model_name(name)


def check_outputs(report: Path, json: Path | None, replace: bool, *, inputs: Sequence[PathLike | None] = ()) -> None:
    """Before any work. `inputs` are the files and folders that the command reads."""
    check_writable(report, ".html", ".htm", kind="report", inputs=inputs, replace=replace)
    if json:
        check_writable(json, ".json", kind="result", inputs=inputs)


def report_results(results: Sequence[Result], report: Path, json: Path | None, subjects: Sequence[str] = ()) -> None:
    run = Results(results=tuple(results), subjects=tuple(subjects or [""] * len(results)))
    from hf_guard.report.contents import pages_of

    pages = pages_of(run)
    print_pages(pages)
    save_results(run, json)
    write_report(pages, report)


def print_pages(pages: Sequence[Page]) -> None:
    for page in pages:
        figures = "; ".join(f"{name}: {value}" for name, value in page.figures.items())
        subject = f"{page.subject}: " if page.subject else ""
        print(f"{subject}{page.answer}. {page.summary}\n  {figures}")
        for table in (table for table in page.tables if table.is_printed):
            for row in table.rows[:_MOST_PRINTED_ROWS]:
                cells = (f"{name}: {cell}".removeprefix(": ") for name, cell in zip(table.header, row, strict=True))
                print(" ", "; ".join(cells))
            if len(table.rows) > _MOST_PRINTED_ROWS:
                print("  The report has more rows.")


def save_results(run: Results, json: Path | None) -> None:
    if json:
        (run[0] if len(run) == 1 else run).save(json)
        print(f"Result: {json}")


def write_report(pages: Sequence[Page], report: Path) -> None:
    from hf_guard.report.render import html

    write_text(report, html(pages))  # as `check_outputs` allowed it
    print(f"Report: {report}")

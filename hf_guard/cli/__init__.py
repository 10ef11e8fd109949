"""The `hf-guard` command. Each command imports what it needs when it runs, so `--help` never loads torch."""

import io
import re
import sys
import warnings
from typing import Annotated

import typer

from hf_guard.cli import audit, decop, hub, memorization, metrics, plant, score, watermark

_KEYWORD = re.compile(
    r"\b(tokenizer|reference_model|paraphraser|also|ignore|detector|baseline_model)="
)  # the library's advice, as a flag

# Typer's own tracebacks would print local variables, and so secrets.
app = typer.Typer(
    help="Copyright and privacy guards for language models.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)
app.command()(audit.audit)
app.command()(plant.plant)
app.command()(score.score)
app.command()(memorization.scan)
app.command()(memorization.review)
app.command()(memorization.clean)
app.command()(memorization.memorization)
for group in (decop, watermark, metrics, hub):
    app.add_typer(group.app, name=group.__name__.rpartition(".")[2], help=group.__doc__, no_args_is_help=True)


@app.callback()
def _shared_options(
    debug: Annotated[bool, typer.Option("--debug", help="Show an error's traceback. It may stand anywhere.")] = False,
) -> None:
    pass  # `main` reads it, since it may also follow the command


def main(arguments: list[str] | None = None) -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):  # a quoted word must not end a run on a console that lacks its letters
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        app([argument for argument in arguments if argument != "--debug"], prog_name="hf-guard")
    except (OSError, TypeError, ValueError) as error:
        if "--debug" in arguments:
            raise
        message = _KEYWORD.sub(lambda name: "--" + name[1].replace("_", "-"), str(error))
        print(f"Error: {message}", file=sys.stderr)
        if isinstance(error, TypeError):
            print("Add --debug for the traceback.", file=sys.stderr)
        sys.exit(1)

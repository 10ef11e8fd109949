"""`hf-guard memorization`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hf_guard.cli import options


def memorization(
    canaries: Annotated[Path, Argument(help="The file from Canaries.save.")],
    model: options.Model,
    baseline_model: Annotated[str | None, Option(help="Shown beside it, such as the model before training.")] = None,
    tokenizer: options.Tokenizer = None,
    output: options.Report = Path("memorization.html"),
    json: options.Json = None,
) -> None:
    """Does a saved model recite the canaries that were planted in its training data?"""
    options.check_outputs(output, json)

    from hf_guard.memorization.canaries import Canaries

    loaded = Canaries.load(canaries)

    from hf_guard.memorization.measure import measure_memorization

    result = measure_memorization(model, loaded, tokenizer=tokenizer, baseline_model=baseline_model)
    options.report_results([result], output, json)

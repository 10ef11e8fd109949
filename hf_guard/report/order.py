"""The page about a benchmark's published order."""

from functools import partial

from hf_guard.report import plots
from hf_guard.report.page import VERDICTS, Page, Plot, Section, p_text
from hf_guard.results import OrderVerdict

_QUESTION = "Was the model trained on these rows in their published order?"


def order_page(result: OrderVerdict) -> Page:
    details, (answer, tone) = result.details, VERDICTS[result.verdict]
    figures = {
        "Method": result.method,
        "p-value": p_text(result.p_value),
        "Alpha": f"{result.alpha:g}",
        "Rows read": f"{result.num_samples:,} of {details['rows']:,}",
    }
    if result.p_value is None:
        return Page(_QUESTION, answer, result.summary, tone, figures=figures, sections=[_method(result), _call(result)])
    figures["p-value against the order backwards"] = p_text(details["backwards_p_value"])
    groups = {"Published order": details["published_scores"], "Backwards": details["backwards_scores"]}
    caption = "Each dot is a block of rows. Higher means more likely to the model, and the average order scores 0."
    return Page(
        _QUESTION,
        answer,
        result.summary,
        tone,
        figures=figures,
        plots=[Plot(caption, partial(plots.groups_figure, groups))],
        sections=[_method(result), _chance(result), _read(result), _call(result)],
    )


def _method(result: OrderVerdict) -> Section:
    return Section(
        "How the test works",
        [
            "If the rows were published in random order, nothing in one row tells which comes next. A model can only "
            "know that from having read the list.",
            "First the order is checked, without the model, for neighbours that are alike in length, spelling, numbers "
            f"or words. If there are none, the rows are cut into blocks of up to {result.details['block_rows']}. The "
            "model says how likely each row's start is after the end of each other row of its block, and the published "
            "order is ranked among all the orders that the blocks could have had.",
        ],
    )


def _chance(result: OrderVerdict) -> Section:
    return Section(
        "The chance of a false accusation",
        [
            "If the order was random and the model never saw it, the chance that it would favour the published order "
            f"at least this much is {p_text(result.p_value)}. That is the p-value. It is not the chance that the model "
            "is innocent.",
            f'"Detected" needs a p-value of at most {result.alpha:g}, against random orders and also against the '
            f"published order backwards. So at most {100 * result.alpha:g}% of such tests accuse a model that never "
            "saw the rows.",
        ],
    )


def _read(result: OrderVerdict) -> Section:
    details = result.details
    which = f"All {details['rows']:,} rows"
    if result.num_samples < details["rows"]:
        which = f"{result.num_samples:,} of the {details['rows']:,} rows, spread evenly over the list"
    return Section(
        "What was read",
        [
            f"{which}, in {len(details['published_scores']):,} blocks. Of each row, the model read about the first "
            f"{details['start_characters']} characters and the last {details['end_characters']}, beside any opening or "
            "closing that all rows share. Two rows were joined by a line break."
        ],
    )


def _call(result: OrderVerdict) -> Section:
    options = f"alpha={result.alpha:g}, max_rows={result.provenance['settings']['max_rows']}"
    return Section(
        "The call",
        ["The model and a fingerprint of the rows are given below."],
        f"hf_guard.detect_training_order(model, rows, {options})",
    )

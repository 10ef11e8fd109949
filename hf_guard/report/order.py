"""The page about a benchmark's published order."""

from hf_guard.report.explanations import false_accusation
from hf_guard.report.page import Page, Section, p_text, verdict_page
from hf_guard.report.plots import groups_plot
from hf_guard.results import OrderVerdict

_QUESTION = "Was the model trained on these rows in their published order?"
_IDEA = (
    "If the rows were published in random order, nothing in one row tells which comes next. A model can only know that "
    "from having read the list."
)
_CONDITIONS = (
    "That holds if the published order was random. It must beat both random orders and the published order backwards."
)


def order_page(result: OrderVerdict) -> Page:
    details = result.details
    figures = {"Rows read": f"{result.num_samples:,} of {details['rows']:,}"}
    method = (
        "First the order is checked, without the model, for neighbours that are alike in length, spelling, numbers or "
        f"words. If there are none, the rows are cut into blocks of up to {details['block_rows']}. The model says how "
        "likely each row's start is after the end of each other row of its block, and the published order is ranked "
        "among all the orders that the blocks could have had."
    )
    options = f"alpha={result.alpha:g}, max_rows={result.provenance['settings']['max_rows']}"
    how = Section("How the test works", [_IDEA, method])
    call = Section("The call", code=f"hf_guard.detect_training_order(model, rows, {options})")
    if result.p_value is None:
        return verdict_page(_QUESTION, result, figures, sections=[how, call])

    figures["p-value against the order backwards"] = p_text(details["backwards_p_value"])
    groups = {"Published order": details["published_scores"], "Backwards": details["backwards_scores"]}
    caption = "Each dot is a block of rows. Higher means more likely to the model, and the average order scores 0."
    read = (
        f"{result.num_samples:,} of the {details['rows']:,} rows, spread evenly over the list, in "
        f"{len(details['published_scores']):,} blocks. Of each row, the model read about the first "
        f"{details['start_characters']} characters and the last {details['end_characters']}, beside any opening or "
        "closing that all rows share. Two rows were joined by a line break."
    )
    sections = [how, false_accusation(result, result.p_value, _CONDITIONS), Section("What was read", [read]), call]
    return verdict_page(_QUESTION, result, figures, plots=[groups_plot(caption, groups)], sections=sections)

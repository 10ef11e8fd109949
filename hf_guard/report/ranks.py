"""The pages on a document, a set or planted lines that were ranked among unseen texts."""

from functools import partial
from typing import Any

from hf_guard.report import plots
from hf_guard.report.explanations import explanations
from hf_guard.report.page import Page, Piece, Plot, Quotes, Table, p_text, verdict_page
from hf_guard.report.recital import side_by_side
from hf_guard.results import DetectionResult, DocumentVerdict, PlantedLinesVerdict, SetVerdict

_MOST_ROWS, _MOST_NAMED = 200, 5


def document_page(result: DocumentVerdict) -> Page:
    details, others = result.details, result.details["unseen_scores"]
    caption = "Each grey dot is one of the documents given as unseen. Higher means more likely seen."
    return verdict_page(
        "Was this text in the model's training data?",
        result,
        {"Score": f"{result.statistic:.4g}" if details["passages_per_document"] else "none"} | _amounts(result),
        subject="" if details["document"] == "the document" else details["document"],
        plots=[Plot(caption, partial(plots.rank_figure, result.statistic, others))] if others else [],
        tables=[_far_shorter(details)],
        quotes=_best_passages(details, named=False),
        side_by_side=side_by_side(details.get("recited", ())),
        sections=explanations(result),
    )


def set_page(result: SetVerdict) -> Page:
    details, ranking, others = result.details, result.details["ranking"], result.details["unseen_scores"]
    groups = {"The set": [row["score"] for row in ranking], "Unseen documents": others}
    return verdict_page(
        "Was this set in the model's training data?",
        result,
        _auc(result) | ({"Documents": f"{len(ranking):,}"} if ranking else {}) | _amounts(result),
        plots=[plots.groups_plot("Each dot is a document. Higher means more likely seen.", groups)] if others else [],
        tables=[_far_shorter(details), *([_ranking_table(details)] if ranking else [])],
        quotes=_best_passages(details, named=True),
        sections=explanations(result),
    )


def planted_lines_page(result: PlantedLinesVerdict) -> Page:
    details = result.details
    groups = {"Planted lines": details["planted_scores"], "Unplanted lookalikes": details["unseen_scores"]}
    figures = _auc(result) | {name: f"{len(scores):,}" for name, scores in groups.items()}
    plot = plots.groups_plot("Each dot is a line. Higher means more likely seen.", groups)
    question = "Was the text with your planted lines in the model's training data?"
    return verdict_page(question, result, figures, plots=[plot])


def _auc(result: DetectionResult) -> dict[str, str]:
    interval = result.details["auc_interval"]
    auc = f"{result.statistic:.2f} ({interval[0]:.2f} to {interval[1]:.2f})" if interval else "none"
    return {"AUC, with its 95% interval": auc}


def _amounts(result: DetectionResult) -> dict[str, str]:
    details, figures = result.details, {"Unseen documents": f"{result.num_samples:,}"}
    if "held_back" in details and result.num_samples:
        figures["Held back at random"] = "yes" if details["held_back"] else "no, so the p-value allows for drift"
    figures["Passages from each"] = str(details["passages_per_document"])
    if "words_read" in details:
        figures["Words scored"] = f"{details['words_read']:,} of {details['words']:,}"
    return figures


def _far_shorter(details: dict[str, Any]) -> Table:
    rows = [[name] for name in details["much_shorter_documents"][:_MOST_NAMED]]
    return Table("Documents such as these cut how much is read of all the others.", ["Far shorter"], rows)


def _best_passages(details: dict[str, Any], *, named: bool) -> list[Quotes]:
    if not details.get("passages") or not details["unseen_scores"]:
        return []
    caption = (
        "The passages with the highest scores. Check that they are the work's own words, and no quotation or standard "
        f"notice. The unseen documents' scores run from {min(details['unseen_scores']):.3g} to "
        f"{max(details['unseen_scores']):.3g}."
    )
    quoted = [
        [Piece(f"[{one['document'] + ', ' if named else ''}score {one['score']:.3g}] {one['text']}")]
        for one in details["passages"]
    ]
    return [Quotes(caption, quoted)]


def _ranking_table(details: dict[str, Any]) -> Table:
    ranking, controls, needed = details["ranking"], len(details["unseen_scores"]), details["controls_for_one_document"]
    rows = [
        [
            row["document"],
            f"{row['words']:,}",
            f"{row['score']:.4g}",
            f"{row['unseen_below']:,} of {controls:,}",
            f"Detected (p = {p_text(row['p_value'])})" if row["detected"] else "No verdict",
        ]
        for row in ranking[:_MOST_ROWS]
    ]
    caption = f"{len(rows):,} of {len(ranking):,}, the highest first. A high place accuses no document by itself."
    if controls < needed:
        caption += f" A verdict on single ones among so many needs {needed:,} unseen documents."
    return Table(caption, ["Document", "Words", "Score", "Above unseen ones", "By itself"], rows)

"""The pages on a document or a set that was ranked among unseen documents."""

from functools import partial
from typing import Any

from hf_guard.report import plots
from hf_guard.report.explanations import explanations
from hf_guard.report.page import VERDICTS, Page, Piece, Plot, Quotes, Table, Tone, p_text
from hf_guard.report.recital import side_by_side
from hf_guard.results import DetectionResult, DocumentVerdict, SetVerdict

_MOST_ROWS = 200
_MOST_NAMED = 5


def document_page(result: DocumentVerdict) -> Page:
    details, (answer, tone) = result.details, _headline(result)
    others, passages = details["unseen_scores"], details["passages_per_document"]
    figures = {
        "Method": result.method,
        "p-value": p_text(result.p_value),
        "Alpha": f"{result.alpha:g}",
        "Score": f"{result.statistic:.4g}" if passages else "none",
    }
    caption = "Each grey dot is one of the documents given as unseen. Higher means more likely seen."
    return Page(
        "Was this text in the model's training data?",
        answer,
        result.summary,
        tone,
        subject="" if details["document"] == "the document" else details["document"],
        figures=figures | _amounts(result),
        plots=[Plot(caption, partial(plots.rank_figure, result.statistic, others))] if others else [],
        quotes=_best_passages(details, named=False),
        side_by_side=side_by_side(details.get("recited", ())),
        sections=explanations(result, is_set=False),
    )


def set_page(result: SetVerdict) -> Page:
    details, (answer, tone) = result.details, _headline(result)
    ranking, others = details["ranking"], details["unseen_scores"]
    figures = auc_figures(result)
    if ranking:
        figures["Documents"] = f"{len(ranking):,}"
    groups = {"The set": [row["score"] for row in ranking], "Unseen documents": others}
    plot = Plot("Each dot is a document. Higher means more likely seen.", partial(plots.groups_figure, groups))
    return Page(
        "Was this set in the model's training data?",
        answer,
        result.summary,
        tone,
        figures=figures | _amounts(result),
        plots=[plot] if others else [],
        tables=[_ranking_table(details)] if ranking else [],
        quotes=_best_passages(details, named=True),
        sections=explanations(result, is_set=True),
    )


def auc_figures(result: DetectionResult) -> dict[str, str]:
    interval = result.details["auc_interval"]
    effect = f"{result.statistic:.2f} ({interval[0]:.2f} to {interval[1]:.2f})" if interval else "none"
    return {
        "Method": result.method,
        "p-value": p_text(result.p_value),
        "Alpha": f"{result.alpha:g}",
        "AUC, with its 95% interval": effect,
    }


def _headline(result: DetectionResult) -> tuple[str, Tone]:
    if result.verdict != "detected" and "recited" in result.details:
        return "The model recites part of it", "unsure"
    return VERDICTS[result.verdict]


def _amounts(result: DetectionResult) -> dict[str, str]:
    details, figures = result.details, {"Unseen documents": f"{result.num_samples:,}"}
    if "held_back" in details and result.num_samples:
        figures["Held back at random"] = "yes" if details["held_back"] else "no, so the p-value allows for drift"
    figures["Passages from each"] = str(details["passages_per_document"])
    if "words_read" in details:
        figures["Words scored"] = f"{details['words_read']:,} of {details['words']:,}"
    if names := details["much_shorter_documents"]:
        figures["Far shorter"] = ", ".join(names[:_MOST_NAMED])
    return figures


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
    caption = f"The highest {len(rows):,} of {len(ranking):,}. A high place accuses no document by itself."
    if controls < needed:
        caption += f" A verdict on single ones among so many needs {needed:,} unseen documents."
    return Table(caption, ["Document", "Words", "Score", "Above unseen ones", "By itself"], rows)

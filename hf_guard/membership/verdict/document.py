"""The verdict on a document: its rank among comparable ones that the model has not seen."""

import numpy as np

from hf_guard.membership.verdict import exhibits, reasons
from hf_guard.membership.verdict.ranking import Ranking
from hf_guard.results import DocumentVerdict, Verdict
from hf_guard.stats import rank_p_value


def judge_documents(ranking: Ranking) -> list[DocumentVerdict]:
    """For each suspect, a result per method."""
    of_controls = {method: exhibits.of_controls(ranking, method) for method in ranking.measured}
    return [_result(ranking, row, method, of_controls[method]) for row, method in ranking.tests]


def _result(ranking: Ranking, row: int, method: str, of_controls: dict) -> DocumentVerdict:
    verdict, summary = judge_document(ranking, row, method)
    document, found, uncorrected = ranking.suspects[row], ranking.measured[method], ranking.uncorrected[row, method]
    details = {"document": document.name, "places_read": exhibits.word_ranges(document, found.read[row])}
    p_values = {"uncorrected_p_value": uncorrected, "p_value_without_margin": ranking.p_value(row, method)}
    return DocumentVerdict(
        verdict=verdict,
        p_value=None if uncorrected is None else ranking.corrected[row, method],
        statistic=found.scores[row],
        num_samples=len(ranking.controls),
        method=method,
        alpha=ranking.alpha,
        summary=reasons.with_doubt_about_split(summary, ranking),
        caveats=(*reasons.caveats(ranking, ranking.controls_needed, len(ranking.tests), "tests"), *reasons.CAVEATS),
        details=details | exhibits.of_suspects(ranking, [row], method) | of_controls | p_values,
    )


def judge_document(ranking: Ranking, row: int, method: str) -> tuple[Verdict, str]:
    """The verdict, and its reason in plain words."""
    found, obstacle = ranking.measured[method], ranking.why_unmeasured.get(method) or _obstacle(ranking, row)
    if obstacle := obstacle or reasons.too_many_unanswered(ranking, [row], found):
        return "inconclusive", obstacle

    score, others = found.scores[row], ranking.control_scores[method]
    rank = f"The document scores above {(others < score).sum()} of {len(others)} unseen documents"
    is_significant = ranking.corrected[row, method] <= ranking.alpha
    if is_significant or rank_p_value(score, others) <= ranking.alpha / len(ranking.tests):
        if doubt := _doubt(ranking, row, method):
            return "inconclusive", f"{rank}. {doubt}"
        if not is_significant:
            return "inconclusive", f"{rank}. {reasons.WITHIN_DRIFT}"
        beyond = "" if ranking.is_exact else ", by more than a difference in date or source gives"
        return "detected", f"{rank}{beyond}. That is evidence that the model was trained on it."

    if found.why_uninformative:
        return "inconclusive", found.why_uninformative
    if score >= others.max():
        return "inconclusive", f"{rank} and ties with the rest. Add text to each document, or use another method."
    if ranking.much_shorter and ranking.suspects[row] not in ranking.much_shorter:
        return "inconclusive", reasons.SHORT_CONTROL
    return "not_detected", f"{rank}, which is too few to count as evidence. {reasons.not_cleared(found)}"


def _obstacle(ranking: Ranking, row: int) -> str | None:
    """Why the rank means nothing, whatever it is."""
    if (count := len(ranking.controls)) < (needed := ranking.controls_needed):
        several = f" over {len(ranking.tests)} tests" if len(ranking.tests) > 1 else ""
        return (
            f"A verdict by rank at alpha {ranking.alpha:g}{several} needs {needed} unseen documents to compare with, "
            f"and has {count}. Add {needed - count} more of the same kind that the model cannot have seen."
        )
    if not ranking.is_exact and (differences := ranking.differences(row)):
        return (
            "The part of the document that was read is another kind of text than the unseen ones: "
            f"{reasons.listed(differences)}. Its rank could come from that alone. Use unseen documents that are more "
            "like it."
        )
    return None


def _doubt(ranking: Ranking, row: int, method: str) -> str | None:
    """What else than training or drift explains a high rank."""
    found, alpha = ranking.measured[method], ranking.alpha
    of_controls = np.add(found.best_scores[len(ranking.suspects) :], ranking.allowance[method])
    at_worst = rank_p_value(found.scores[row], of_controls)
    if at_worst > max(ranking.uncorrected[row, method] or 0, alpha / len(ranking.tests)):
        return reasons.REFUSALS
    return reasons.doubt_about_style(ranking, [row], method, lambda own, others: rank_p_value(own[0], others) <= alpha)

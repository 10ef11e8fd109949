"""The verdict on a document: its rank among comparable ones that the model has not seen."""

import statistics

import numpy as np

from hf_guard.membership.measuring import Measurement
from hf_guard.membership.verdict import exhibits, reasons
from hf_guard.membership.verdict.ranking import Ranking
from hf_guard.membership.verdict.word_frequency import EXPLAINING_SHARE, standardised
from hf_guard.results import DocumentVerdict, Verdict
from hf_guard.stats import rank_p_value


def judge_documents(ranking: Ranking) -> list[DocumentVerdict]:
    """For each suspect, a result per method."""
    tests, results = len(ranking.tests), []
    correction = [f"The p-value is corrected for {tests} tests (Holm)."] if tests > 1 else []
    advice = reasons.HOW_TO_GET_CONTROLS if len(ranking.controls) < ranking.controls_needed else ()
    of_controls = {method: exhibits.of_controls(ranking, method) for method in ranking.measured}
    for row, method in ranking.tests:
        verdict, summary = judge_document(ranking, row, method)
        uncorrected = ranking.uncorrected[row, method]
        p_values = {"uncorrected_p_value": uncorrected, "p_value_without_margin": ranking.p_value(row, method)}
        results.append(
            DocumentVerdict(
                verdict=verdict,
                p_value=None if uncorrected is None else ranking.corrected[row, method],
                statistic=ranking.score(row, method),
                num_samples=len(ranking.controls),
                method=method,
                alpha=ranking.alpha,
                summary=reasons.with_doubt_about_split(summary, ranking),
                caveats=(*advice, *correction, *reasons.CAVEATS),
                details=exhibits.of_document(ranking, row, method) | of_controls[method] | p_values,
            )
        )
    return results


def judge_document(ranking: Ranking, row: int, method: str) -> tuple[Verdict, str]:
    """The verdict, and its reason in plain words."""
    found = ranking.measured[method]
    if isinstance(found, str):
        return "inconclusive", found
    if obstacle := _obstacle(ranking, row, found):
        return "inconclusive", obstacle

    score, others = found.scores[row], ranking.control_scores[method]
    rank = f"The document scores above {(others < score).sum()} of {len(others)} unseen documents"
    is_significant = ranking.corrected[row, method] <= ranking.alpha
    if is_significant or rank_p_value(score, others) <= ranking.alpha / len(ranking.tests):
        if doubt := _doubt(ranking, row, method, found):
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


def _obstacle(ranking: Ranking, row: int, found: Measurement) -> str | None:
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
    if of_controls := found.unanswered[len(ranking.suspects) :]:
        return reasons.too_many_unanswered(max(found.unanswered[row], statistics.fmean(of_controls)))
    return None


def _doubt(ranking: Ranking, row: int, method: str, found: Measurement) -> str | None:
    """What else than training or drift explains a high rank."""
    first_control = len(ranking.suspects)
    at_worst = rank_p_value(found.scores[row], np.add(found.best_scores[first_control:], ranking.allowance[method]))
    if at_worst > max(ranking.uncorrected[row, method] or 0, ranking.alpha / len(ranking.tests)):
        return reasons.REFUSALS
    if ranking.is_exact:
        return None
    if exhibits.words_read(ranking, row, method) < reasons.FEWEST_WORDS:
        return reasons.TOO_FEW_WORDS
    if found.frequency_scores is None:
        return None
    own_by_frequency, others_by_frequency = found.frequency_scores[row], found.frequency_scores[first_control:]
    lead = standardised(np.array(found.scores[row]), ranking.control_scores[method])
    leads_too = standardised(own_by_frequency, others_by_frequency).max() >= EXPLAINING_SHARE * lead
    ranks_too = any(
        rank_p_value(*kind) <= ranking.alpha for kind in zip(own_by_frequency, others_by_frequency.T, strict=True)
    )
    return reasons.EASY if leads_too or (ranks_too and not found.has_reference) else None

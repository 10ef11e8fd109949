"""The verdict on a set: do its documents rank above those of a held-out set? Each document counts once."""

import math
import statistics
from itertools import count
from typing import Any

import numpy as np

from hf_guard.membership.measuring import Measurement
from hf_guard.membership.verdict import exhibits, reasons
from hf_guard.membership.verdict.comparability import set_differences
from hf_guard.membership.verdict.document import judge_document
from hf_guard.membership.verdict.ranking import Ranking
from hf_guard.membership.verdict.word_frequency import EXPLAINING_SHARE, standardised
from hf_guard.prose import count_words
from hf_guard.results import SetVerdict, Verdict
from hf_guard.stats import auc_interval, holm, rank_sum_p_value, share_above

# With fewer on either side, a difference in kind between the two could not be seen.
FEWEST_DOCUMENTS, FEWEST_CONTROLS = 2, 5
_CAVEATS = (
    "The verdict is on the set. It does not say which documents were used, or that all were: only one that the ranking "
    "marks as detected has passed a test of its own.",
    "Each document must be a separate work. Passages or editions of one book count as one: join them.",
)


def judge_set(ranking: Ranking) -> list[SetVerdict]:
    """One result per method."""
    size, methods = len(ranking.suspects), list(ranking.measured)
    tested = [method for method in methods if len(ranking.control_scores[method])]
    uncorrected = {method: _p_value(ranking, method, ranking.allowance[method]) for method in tested}
    corrected = dict(zip(methods, holm([uncorrected.get(method, 1.0) for method in methods]), strict=True))
    correction = [f"The p-value is corrected for {len(methods)} methods (Holm)."] if len(methods) > 1 else []
    advice = reasons.HOW_TO_GET_CONTROLS if len(ranking.controls) < _controls_needed(ranking) else ()

    obstacle, results = _obstacle(ranking), []
    for method, found in ranking.measured.items():
        verdict: Verdict = "inconclusive"
        if isinstance(found, str):
            summary = found
        elif obstacle:
            summary = obstacle
        else:
            verdict, summary = _judge(ranking, method, found, corrected[method])
        auc = share_above(_scores(ranking, method), ranking.control_scores[method]) if method in tested else 0.5
        details = {
            "auc_interval": auc_interval(auc, size, len(ranking.controls)) if method in tested else None,
            "p_value_without_margin": _p_value(ranking, method) if method in tested else None,
            "ranking": [] if isinstance(found, str) else _ranked(ranking, method),
            "controls_for_one_document": ranking.controls_needed,
        }
        results.append(
            SetVerdict(
                verdict=verdict,
                p_value=corrected[method] if method in tested else None,
                statistic=auc,
                num_samples=len(ranking.controls),
                method=method,
                alpha=ranking.alpha,
                summary=reasons.with_doubt_about_split(summary, ranking),
                caveats=(*advice, *correction, *_CAVEATS, *reasons.CAVEATS),
                details=details | exhibits.of_set(ranking, method) | exhibits.of_controls(ranking, method),
            )
        )
    return results


def _scores(ranking: Ranking, method: str) -> list[float]:
    return [ranking.score(row, method) for row in range(len(ranking.suspects))]


def _p_value(ranking: Ranking, method: str, allowance: float = 0.0) -> float:
    return rank_sum_p_value(_scores(ranking, method), ranking.control_scores[method] + allowance)


def _controls_needed(ranking: Ranking) -> int:
    """With n of them, the smallest p-value is 1 over the number of ways to choose the n among all documents."""
    size, ways = len(ranking.suspects), len(ranking.measured) / ranking.alpha
    return next(n for n in count(FEWEST_CONTROLS) if math.comb(size + n, n) >= ways)


def _obstacle(ranking: Ranking) -> str | None:
    """Why the ranks mean nothing, by any method."""
    if (given := len(ranking.controls)) < (needed := _controls_needed(ranking)):
        return (
            f"A verdict on this set at alpha {ranking.alpha:g} needs {needed} unseen documents, and has {given}. "
            "Add more of the same kind that the model cannot have seen: as many as the set has, if you can."
        )
    if not ranking.is_exact and (differences := set_differences(*ranking.texts)):
        return (
            f"The set is another kind of text than the unseen one: {reasons.listed(differences)}. Its rank could come "
            "from that alone. Use unseen documents that are more like it, best a random part held back."
        )
    return None


def _judge(ranking: Ranking, method: str, found: Measurement, p_value: float) -> tuple[Verdict, str]:
    size = len(ranking.suspects)
    if found.unanswered:
        shares = map(statistics.fmean, (found.unanswered[:size], found.unanswered[size:]))
        if refused := reasons.too_many_unanswered(max(shares)):
            return "inconclusive", refused

    auc = share_above(found.scores[:size], found.scores[size:])
    share = "over 99%" if 0.99 < auc < 1 else f"{auc:.0%}"
    rank = f"A document of the set scores above an unseen one {share} of the time, where chance is 50%."
    if p_value <= ranking.alpha:
        if doubt := _doubt(ranking, method, found):
            return "inconclusive", f"{rank} {doubt}"
        beyond = "" if ranking.is_exact else "more than a difference in date or source gives, and "
        return "detected", f"{rank} That is {beyond}evidence that the model was trained on some or all of the set."
    if _p_value(ranking, method) <= ranking.alpha / len(ranking.measured):
        return "inconclusive", f"{rank} {reasons.WITHIN_DRIFT}"

    if found.why_uninformative:
        return "inconclusive", found.why_uninformative
    if len(set(found.scores)) == 1:
        return "inconclusive", "Every document has the same score. Add text to each, or use another method."
    if ranking.much_shorter:
        return "inconclusive", reasons.SHORT_CONTROL
    return "not_detected", f"{rank} That is too little to count as evidence. {reasons.not_cleared(found)}"


def _doubt(ranking: Ranking, method: str, found: Measurement) -> str | None:
    """What else than training or drift explains the set's lead."""
    size, alpha = len(ranking.suspects), ranking.alpha / len(ranking.measured)
    at_best = np.add(found.best_scores[size:], ranking.allowance[method])
    if any(found.unanswered[size:]) and rank_sum_p_value(found.scores[:size], at_best) > alpha:
        return reasons.REFUSALS
    if ranking.is_exact:
        return None
    if sum(exhibits.words_read(ranking, row, method) for row in range(size)) < reasons.FEWEST_WORDS:
        return reasons.TOO_FEW_WORDS
    if found.frequency_scores is None:
        return None
    frequency_scores = standardised(found.frequency_scores, found.frequency_scores[size:])
    lead = standardised(np.array(statistics.fmean(found.scores[:size])), ranking.control_scores[method])
    leads_too = frequency_scores[:size].mean(0).max() >= EXPLAINING_SHARE * lead
    ranks_too = any(
        rank_sum_p_value(kind[:size], kind[size:] + ranking.margin(method)) <= alpha for kind in frequency_scores.T
    )
    return reasons.EASY if leads_too or (ranks_too and not found.has_reference) else None


def _ranked(ranking: Ranking, method: str) -> list[dict[str, Any]]:
    """Highest score first. Each p-value is corrected for all the documents."""
    rows = []
    for row, document in enumerate(ranking.suspects):
        score, p_value = ranking.score(row, method), ranking.corrected[row, method]
        rows.append(
            {
                "document": document.name,
                "words": count_words(document.text),
                "score": score,
                "unseen_below": int((ranking.control_scores[method] < score).sum()),
                "p_value": p_value,
                "detected": p_value <= ranking.alpha and judge_document(ranking, row, method)[0] == "detected",
            }
        )
    return sorted(rows, key=lambda row: -row["score"])

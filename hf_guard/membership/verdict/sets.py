"""The verdict on a set: do its documents rank above those of a held-out set? Each document counts once."""

import math
from itertools import count
from typing import Any

import numpy as np

from hf_guard.membership.verdict import exhibits, reasons
from hf_guard.membership.verdict.comparability import set_differences
from hf_guard.membership.verdict.document import judge_document
from hf_guard.membership.verdict.ranking import Ranking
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
    uncorrected = [_p_value(ranking, method, ranking.allowance[method]) or 1.0 for method in ranking.measured]
    corrected, obstacle = zip(ranking.measured, holm(uncorrected), strict=True), _obstacle(ranking)
    return [_result(ranking, method, p_value, obstacle) for method, p_value in corrected]


def _result(ranking: Ranking, method: str, p_value: float, obstacle: str | None) -> SetVerdict:
    size, others, plain = len(ranking.suspects), ranking.control_scores[method], _p_value(ranking, method)
    auc = 0.5 if plain is None else share_above(ranking.measured[method].scores[:size], others)
    verdict, summary = _judge(ranking, method, auc, p_value, obstacle)
    details = {
        "auc_interval": None if plain is None else auc_interval(auc, size, len(others)),
        "p_value_without_margin": plain,
        "ranking": [] if method in ranking.why_unmeasured else _ranked(ranking, method),
        "controls_for_one_document": ranking.controls_needed,
    }
    caveats = reasons.caveats(ranking, _controls_needed(ranking), len(ranking.measured), "methods")
    return SetVerdict(
        verdict=verdict,
        p_value=None if plain is None else p_value,
        statistic=auc,
        num_samples=len(ranking.controls),
        method=method,
        alpha=ranking.alpha,
        summary=reasons.with_doubt_about_split(summary, ranking),
        caveats=(*caveats, *_CAVEATS, *reasons.CAVEATS),
        details=details | exhibits.of_suspects(ranking, range(size), method, 1) | exhibits.of_controls(ranking, method),
    )


def _p_value(ranking: Ranking, method: str, allowance: float = 0.0) -> float | None:
    own, others = ranking.measured[method].scores[: len(ranking.suspects)], ranking.control_scores[method]
    return rank_sum_p_value(own, others + allowance) if len(others) else None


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


def _judge(ranking: Ranking, method: str, auc: float, p_value: float, obstacle: str | None) -> tuple[Verdict, str]:
    found, obstacle = ranking.measured[method], ranking.why_unmeasured.get(method, obstacle)
    if obstacle := obstacle or reasons.too_many_unanswered(ranking, range(len(ranking.suspects)), found):
        return "inconclusive", obstacle

    share = "over 99%" if 0.99 < auc < 1 else f"{auc:.0%}"
    rank = f"A document of the set scores above an unseen one {share} of the time, where chance is 50%."
    if p_value <= ranking.alpha:
        if doubt := _doubt(ranking, method):
            return "inconclusive", f"{rank} {doubt}"
        beyond = "" if ranking.is_exact else "more than a difference in date or source gives, and "
        return "detected", f"{rank} That is {beyond}evidence that the model was trained on some or all of the set."
    if (_p_value(ranking, method) or 1.0) <= ranking.alpha / len(ranking.measured):
        return "inconclusive", f"{rank} {reasons.WITHIN_DRIFT}"

    if found.why_uninformative:
        return "inconclusive", found.why_uninformative
    if len(set(found.scores)) == 1:
        return "inconclusive", "Every document has the same score. Add text to each, or use another method."
    if ranking.much_shorter:
        return "inconclusive", reasons.SHORT_CONTROL
    return "not_detected", f"{rank} That is too little to count as evidence. {reasons.not_cleared(found)}"


def _doubt(ranking: Ranking, method: str) -> str | None:
    """What else than training or drift explains the set's lead."""
    found, size, alpha = ranking.measured[method], len(ranking.suspects), ranking.alpha / len(ranking.measured)
    at_best = np.add(found.best_scores[size:], ranking.allowance[method])
    if any(found.unanswered[size:]) and rank_sum_p_value(found.scores[:size], at_best) > alpha:
        return reasons.REFUSALS

    def ranks_high(own: np.ndarray, others: np.ndarray) -> bool:
        return rank_sum_p_value(own, others + ranking.margin(method)) <= alpha

    return reasons.doubt_about_style(ranking, range(size), method, ranks_high)


def _ranked(ranking: Ranking, method: str) -> list[dict[str, Any]]:
    """Highest score first. Each p-value is corrected for all the documents."""
    rows = []
    for row, document in enumerate(ranking.suspects):
        score, p_value = ranking.measured[method].scores[row], ranking.corrected[row, method]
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

"""The checks and the sentences that the verdicts on a document and on a set share."""

from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np

from hf_guard.membership.measuring import Measurement
from hf_guard.membership.verdict.ranking import Ranking

MOST_UNANSWERED = 0.2
FEWEST_WORDS = 50
"""In fewer, stock phrases alone can put a new text far ahead of found controls."""
_DIFFERENCES_NAMED = 4
# Frequencies predict far worse than a model, so a lead of this share of the model's is enough to explain that one.
_EXPLAINING_SHARE = 0.7

CAVEATS = (
    "The p-value holds only if the unseen documents are truly unseen, and were chosen before any score was looked at.",
    "A high rank can also come from text that is quoted widely. It does not show which copy was used, or by whom.",
    "One pass over a text in a large pretraining set often leaves no trace that this test can find.",
)
HOW_TO_GET_CONTROLS = (
    "The best unseen documents are a random part of the same texts that you held back. Otherwise take unpublished "
    "drafts, or works that first came out after the model's training ended. The model's card gives that date.",
    "They should be like yours in language, genre and style. A few thousand words of each are enough. Each work counts "
    "once: chapters of one book are not separate documents.",
    "Choose them all before you look at any score.",
    "If your text is not yet published, `hf-guard plant` puts lines in a copy of it that need no unseen documents.",
)
SHORT_CONTROL = (
    "Nothing was found, but every document gives only as much text as the shortest, and some are far shorter than the "
    "rest. Replace those with longer ones."
)
WITHIN_DRIFT = (
    "But a difference in date or source can give a lead of this size, so it is no sign of training. If the unseen "
    "documents really are a random part that you held back, say so with held_back=True or --held-back."
)
EASY = (
    "But it is also easier text: a score that knows only how common words are, and notices repeats, puts it "
    "ahead too. So the rank is no sign of training. Use unseen documents that are as plain as it is."
)
TOO_FEW_WORDS = (
    f"But under {FEWEST_WORDS} words of it were read, and in so few, stock phrases alone can put a new text first. "
    f"Give every document {FEWEST_WORDS} words or more, or audit many sentences as a set."
)
REFUSALS = (
    "But the model left some questions about the unseen documents unanswered, and right answers to those would undo "
    "that lead. Use another method, or leave out the titles."
)


def listed(differences: Sequence[str]) -> str:
    unnamed = len(differences) - _DIFFERENCES_NAMED
    return "; ".join(differences[:_DIFFERENCES_NAMED]) + (f"; and {unnamed} more" if unnamed > 0 else "")


def with_doubt_about_split(summary: str, ranking: Ranking) -> str:
    if not ranking.not_random:
        return summary
    return (
        f"{summary} The unseen documents were given as held back, but the texts were not split at random: "
        f"{listed(ranking.not_random)}. So they were treated as found ones."
    )


def not_cleared(found: Measurement) -> str:
    if not found.has_reference:
        return "This does not clear the model."
    return "This does not clear the model, and tests only what it learned that its reference did not."


def caveats(ranking: Ranking, controls_needed: int, count: int, noun: str) -> list[str]:
    """Those that depend on the run. The p-value is corrected for `count` of what `noun` names."""
    advice = HOW_TO_GET_CONTROLS if len(ranking.controls) < controls_needed else ()
    return [*advice, *([f"The p-value is corrected for {count} {noun} (Holm)."] if count > 1 else [])]


def too_many_unanswered(ranking: Ranking, rows: Sequence[int], found: Measurement) -> str | None:
    if not (of_controls := found.unanswered[len(ranking.suspects) :]):
        return None
    share = max(fmean(found.unanswered[row] for row in rows), fmean(of_controls))
    reason = f"The model gave no usable answer to {share:.0%} of the questions. Use another method."
    return reason if share > MOST_UNANSWERED else None


def doubt_about_style(
    ranking: Ranking, rows: Sequence[int], method: str, ranks_high: Callable[[np.ndarray, np.ndarray], bool]
) -> str | None:
    """Why the style of these suspects could explain their lead over found controls.

    `ranks_high` is the verdict's own test of the suspects' scores against the controls'. It gets scores from word
    frequencies, in standard deviations of the controls'.
    """
    found = ranking.measured[method]
    if not ranking.is_exact and ranking.words_read(rows, method) < FEWEST_WORDS:
        return TOO_FEW_WORDS
    if ranking.is_exact or found.frequency_scores is None:
        return None
    ease = _standardised(found.frequency_scores, found.frequency_scores[len(ranking.suspects) :])
    own, others = ease[list(rows)], ease[len(ranking.suspects) :]
    lead = _standardised(fmean(found.scores[row] for row in rows), ranking.control_scores[method])
    ranks_too = not found.has_reference and any(map(ranks_high, own.T, others.T))
    return EASY if own.mean(0).max() >= _EXPLAINING_SHARE * lead or ranks_too else None


def _standardised(values: np.ndarray | float, among: np.ndarray) -> np.ndarray:
    """`values` in standard deviations above the mean of `among`, by column."""
    return (values - among.mean(0)) / np.maximum(among.std(0), 1e-9)

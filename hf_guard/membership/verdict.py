"""The verdict on a document: its rank among comparable ones that the model has not seen. It knows no method."""

import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hf_guard.membership.comparability import differences
from hf_guard.membership.measuring import Document, Measurement, Sampling
from hf_guard.membership.passages import equal_excerpts, token_ends
from hf_guard.prose import count_words
from hf_guard.results import DetectionResult, Verdict
from hf_guard.stats import controls_needed, holm, rank_p_value

MOST_UNANSWERED = 0.2
CAVEATS = (
    "The p-value holds only if the unseen documents are truly unseen, are like this one in kind, period and source, "
    "and were chosen before any score was looked at.",
    "A high rank can also come from text that is quoted widely. It does not show which copy was used, or by whom.",
    "One pass over a text in a large pretraining set often leaves no trace that this test can find.",
)
_SHORT_CONTROL = (
    "Nothing was found, but every document gives only as much text as the shortest, and some are far shorter than the "
    "rest. Replace those with longer ones."
)


class _Standing(NamedTuple):
    """One suspect among the controls, by one method."""

    score: float = 0.0
    controls: Sequence[float] = ()
    passages: int = 0
    unanswered: float = 0.0
    """The suspect's share of unanswered questions or the controls', whichever is larger."""
    blind: str | None = None
    unmeasured: str | None = None

    @classmethod
    def of(cls, measured: Measurement | str, row: int, first_control: int) -> "_Standing":
        if isinstance(measured, str):
            return cls(unmeasured=measured)
        unanswered = 0.0
        if of_controls := measured.unanswered[first_control:]:
            unanswered = max(measured.unanswered[row], statistics.fmean(of_controls))
        return cls(measured.scores[row], measured.scores[first_control:], measured.passages, unanswered, measured.blind)

    @property
    def p_value(self) -> float | None:
        return rank_p_value(self.score, self.controls) if self.controls else None


def judge_documents(
    suspects: Sequence[Document],
    controls: Sequence[Document],
    measured: Mapping[str, Measurement | str],
    sampling: Sampling,
    alpha: float,
) -> list[DetectionResult]:
    """For each suspect, a result per method. `measured` scores the suspects and then the controls."""
    tests = [(row, method) for row in range(len(suspects)) for method in measured]
    standings = [_Standing.of(measured[method], row, len(suspects)) for row, method in tests]
    corrected = holm([standing.p_value or 1.0 for standing in standings])
    correction = [f"The p-value is corrected for {len(tests)} tests (Holm)."] if len(tests) > 1 else []

    short = _much_shorter([*suspects, *controls], sampling)
    comparable = [document for document in controls if document not in short]
    mismatches = [_mismatch(suspect, comparable, sampling) for suspect in suspects]

    words, results = [count_words(document.text) for document in (*suspects, *controls)], []
    for (row, method), standing, p_value in zip(tests, standings, corrected, strict=True):
        verdict, summary = _judge(standing, p_value, alpha, len(tests), mismatches[row])
        if verdict == "not_detected" and short and suspects[row] not in short:
            verdict, summary = "inconclusive", _SHORT_CONTROL
        results.append(
            DetectionResult(
                verdict=verdict,
                p_value=p_value if standing.controls else None,
                statistic=standing.score,
                num_samples=len(controls),
                method=method,
                alpha=alpha,
                summary=summary,
                caveats=(*correction, *CAVEATS),
                details={
                    "document": suspects[row].name,
                    "words": words[row],
                    "unseen_words": words[len(suspects) :],
                    "unseen_scores": list(standing.controls),
                    "much_shorter_documents": [document.name for document in short],
                    "passages_per_document": standing.passages,
                    "uncorrected_p_value": standing.p_value,
                },
            )
        )
    return results


def _much_shorter(documents: Sequence[Document], sampling: Sampling) -> list[Document]:
    """Those that cut what every document gives to under a quarter."""
    sizes = [min(len(token_ends(d.text)), sampling.passage_length * sampling.max_passages) for d in documents]
    usual = statistics.median(sizes)
    return [document for document, size in zip(documents, sizes, strict=True) if 4 * size < usual]


def _mismatch(suspect: Document, controls: Sequence[Document], sampling: Sampling) -> list[str]:
    excerpts = equal_excerpts([d.text for d in (suspect, *controls)], sampling.passage_length, sampling.max_passages)
    samples = [" ".join(group) for group in excerpts]
    return differences(samples[0], samples[1:])


def _judge(
    standing: _Standing, p_value: float, alpha: float, tests: int, mismatch: Sequence[str]
) -> tuple[Verdict, str]:
    if obstacle := _obstacle(standing, alpha, tests, mismatch):
        return "inconclusive", obstacle
    below = sum(control < standing.score for control in standing.controls)
    rank = f"The document scores above {below} of {len(standing.controls)} unseen documents"
    if p_value <= alpha:
        return "detected", f"{rank}. That is evidence that the model was trained on it."
    if standing.blind:
        return "inconclusive", standing.blind
    if standing.score >= max(standing.controls):
        return "inconclusive", f"{rank} and ties with the rest. Add text to each document, or use another method."
    return "not_detected", f"{rank}, which is too few to count as evidence. This does not clear the model."


def _obstacle(standing: _Standing, alpha: float, tests: int, mismatch: Sequence[str]) -> str | None:
    """Why the rank means nothing, whatever it is."""
    if standing.unmeasured:
        return standing.unmeasured
    if (count := len(standing.controls)) < (needed := controls_needed(alpha / tests)):
        several = f" over {tests} tests" if tests > 1 else ""
        return (
            f"A verdict at alpha {alpha:g}{several} needs {needed} unseen documents to compare with, and has "
            f"{count}. Add {needed - count} more of the same kind that the model cannot have seen."
        )
    if mismatch:
        return (
            f"The document differs from the unseen ones in ways that need no model: {'; '.join(mismatch)}. "
            "Its rank could come from that alone. Use unseen documents that are more like it."
        )
    if standing.unanswered > MOST_UNANSWERED:
        return f"The model gave no usable answer to {standing.unanswered:.0%} of the questions. Use another method."
    return None

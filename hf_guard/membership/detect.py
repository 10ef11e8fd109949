"""The verdict: a document's rank among comparable documents that the model has not seen."""

import dataclasses
import statistics
from collections.abc import Sequence
from typing import Any

from hf_guard.backends.cache import Cache
from hf_guard.backends.local import LocalModel, open_backend, open_local
from hf_guard.checks import (
    check_alpha,
    check_choice,
    check_count,
    check_fraction,
    check_same_length,
    check_text,
    check_texts,
)
from hf_guard.files import PathLike, digest
from hf_guard.membership import decop
from hf_guard.membership.comparability import differences, first_copy
from hf_guard.membership.measuring import TEXT_METHODS, Document, Measurement, Measurer, Settings, TooLittleText
from hf_guard.membership.passages import equal_excerpts, token_ends
from hf_guard.membership.scores import SCORE_METHODS, check_methods, reference_for
from hf_guard.results import DetectionResult, Verdict, provenance
from hf_guard.stats import controls_needed, holm, rank_p_value

METHODS = SCORE_METHODS + TEXT_METHODS
_CAVEATS = (
    "The p-value holds only if the unseen documents are truly unseen, are like this one in kind, period and source, "
    "and were chosen before any score was looked at.",
    "A high rank can also come from text that is quoted widely. It does not show which copy was used, or by whom.",
    "One pass over a text in a large pretraining set often leaves no trace that this test can find.",
)
_SHORT_CONTROL = (
    "Nothing was found, but every document gives only as much text as the shortest, and some are far shorter than the "
    "rest. Replace those with longer ones."
)


def detect_training_data(
    model: Any,
    document: str,
    *,
    unseen_documents: Sequence[str] = (),
    tokenizer: Any = None,
    method: str = "min_k_prob",
    reference_model: Any = None,
    alpha: float = 0.05,
    k: float = 0.2,
    passage_length: int = 128,
    max_passages: int = 30,
    prefix_tokens: int = 50,
    permutations: int = 24,
    paraphraser: Any = None,
    titles: Sequence[str] | None = None,
    authors: Sequence[str] | None = None,
    calibration_documents: Sequence[str] = (),
    cache_dir: PathLike | None = None,
) -> DetectionResult:
    """Was `document` in the model's training data? It is ranked among `unseen_documents`; 0.05 needs 19 of them.

    Args:
        method: A method of `score_membership`, or one that needs only text: `de_cop`, `completion`, `name_cloze`.
        max_passages: The most passages taken from each document. All give as many as the shortest can.
        prefix_tokens: For `completion`: 32 or 50 in the literature.
        paraphraser: For `de_cop`: the model that writes the paraphrases. By default, `model` itself.
        titles: For `de_cop`: the document's title, then each unseen document's. So is `authors`.
        calibration_documents: For `de_cop` on an open model: more unseen documents, none of them a control.
        cache_dir: Keep each document's finished scores here, so that a stopped run resumes.
    """
    texts = [check_text(document, "document"), *_optional_texts(unseen_documents, "unseen_documents")]
    names = ["the document", *(f"unseen_documents[{row}]" for row in range(len(texts) - 1))]
    credits: list[Sequence[Any]] = []
    for name, given in {"titles": titles, "authors": authors}.items():
        credits.append([None] * len(texts) if given is None else check_texts(given, name))
        check_same_length(**{"the document with unseen_documents": texts, name: credits[-1]})
    documents = [Document(*fields) for fields in zip(names, texts, *credits, strict=True)]
    extra = _optional_texts(calibration_documents, "calibration_documents")
    (result,) = audit(
        model,
        documents[:1],
        documents[1:],
        methods=[method],
        alpha=alpha,
        settings=Settings(k, passage_length, max_passages, permutations, prefix_tokens),
        tokenizer=tokenizer,
        reference_model=reference_model,
        paraphraser=paraphraser,
        calibration=[Document(f"calibration_documents[{row}]", text) for row, text in enumerate(extra)],
        cache_dir=cache_dir,
    )
    return result


def audit(
    model: Any,
    suspects: Sequence[Document],
    controls: Sequence[Document],
    *,
    methods: Sequence[str],
    alpha: float,
    settings: Settings,
    tokenizer: Any = None,
    reference_model: Any = None,
    paraphraser: Any = None,
    calibration: Sequence[Document] = (),
    cache_dir: PathLike | None = None,
) -> list[DetectionResult]:
    """One result per suspect and method, with p-values corrected for all of them by Holm's method."""
    check_settings(methods, alpha, settings)
    # Line wrapping is an accident of the file, and would set a document apart from its controls.
    suspects, controls, calibration = (
        [d._replace(text=" ".join(d.text.split())) for d in group] for group in (suspects, controls, calibration)
    )
    for suspect in suspects:
        everything = [suspect, *controls, *calibration]
        if copy := first_copy([d.text for d in everything]):
            first, second = (everything[row].name for row in copy)
            raise ValueError(
                f"{second} and {first} are mostly the same text. A rank needs separate documents: remove one."
            )
    by_probability = [method for method in methods if method in SCORE_METHODS]
    backend = open_local(model, tokenizer) if by_probability else open_backend(model, tokenizer)
    decop.check_can_calibrate(backend, bool(calibration))
    measurer = Measurer(backend, [*suspects, *controls], settings, Cache(cache_dir), calibration=calibration)
    if "reference" in methods and isinstance(backend, LocalModel):
        measurer.reference = reference_for(backend, reference_model)
    if "de_cop" in methods and paraphraser is not None:
        measurer.paraphraser = open_backend(paraphraser)
    measurer.announce(methods)
    measured = _measure(measurer, methods)

    tests = [(row, method) for row in range(len(suspects)) for method in methods]
    raw = [_rank(measured[method], row, len(suspects)) for row, method in tests]
    adjusted = holm([1.0 if p is None else p for p in raw])
    short = _much_shorter([*suspects, *controls], settings)
    mismatches = [_mismatch(suspect, [d for d in controls if d not in short], settings) for suspect in suspects]
    results = []
    for (row, method), p_raw, p in zip(tests, raw, adjusted, strict=True):
        outcome = measured[method]
        scores = outcome.scores if isinstance(outcome, Measurement) else []
        verdict, summary = _judge(outcome, row, len(suspects), p, alpha, len(tests), mismatches[row])
        if verdict == "not_detected" and short and suspects[row] not in short:
            verdict, summary = "inconclusive", _SHORT_CONTROL
        corrected = [f"The p-value is corrected for {len(tests)} tests (Holm)."] if len(tests) > 1 else []
        results.append(
            DetectionResult(
                verdict=verdict,
                p_value=None if p_raw is None else p,
                statistic=scores[row] if scores else 0.0,
                num_samples=len(controls),
                method=method,
                alpha=alpha,
                summary=summary,
                caveats=(*corrected, *_CAVEATS),
                details={
                    "document": suspects[row].name,
                    "unseen_scores": scores[len(suspects) :],
                    "much_shorter_documents": [d.name for d in short],
                    "passages_per_document": outcome.passages if isinstance(outcome, Measurement) else 0,
                    "uncorrected_p_value": p_raw,
                },
                provenance=provenance(
                    model=backend._describe(),
                    reference_model=measurer.reference and measurer.reference._describe(),
                    paraphraser=measurer.paraphraser and measurer.paraphraser._describe(),
                    settings=dataclasses.asdict(settings),
                    document_sha256=digest([suspects[row].text]),
                    unseen_documents_sha256=digest(d.text for d in controls),
                ),
            )
        )
    return results


def _optional_texts(texts: Sequence[str], name: str) -> list[str]:
    return check_texts(texts, name) if len(texts) else []


def check_settings(methods: Sequence[str], alpha: float, settings: Settings) -> None:
    check_methods(methods, METHODS)
    check_alpha(alpha)
    check_fraction(settings.k, "k", allow_one=True)
    check_count(settings.passage_length, "passage_length", minimum=8)
    check_count(settings.max_passages, "max_passages")
    check_count(settings.prefix_tokens, "prefix_tokens")
    check_choice(settings.permutations, "permutations", decop.ORDERS)


def _measure(measurer: Measurer, methods: Sequence[str]) -> dict[str, Measurement | str]:
    """Each method's measurement, or why there is none."""
    measured: dict[str, Measurement | str] = {}
    for method in methods:
        try:
            if method in TEXT_METHODS:
                measured[method] = getattr(measurer, method)()
            elif method not in measured:
                measured.update(measurer.by_probabilities([name for name in methods if name in SCORE_METHODS]))
        except TooLittleText as error:
            measured[method] = str(error)
    return measured


def _rank(outcome: Measurement | str, row: int, suspects: int) -> float | None:
    if isinstance(outcome, str) or len(outcome.scores) == suspects:
        return None
    return rank_p_value(outcome.scores[row], outcome.scores[suspects:])


def _much_shorter(documents: Sequence[Document], settings: Settings) -> list[Document]:
    """Those that cut what every document gives to under a quarter."""
    sizes = [min(len(token_ends(d.text)), settings.passage_length * settings.max_passages) for d in documents]
    usual = statistics.median(sizes)
    return [document for document, size in zip(documents, sizes, strict=True) if 4 * size < usual]


def _mismatch(suspect: Document, controls: Sequence[Document], settings: Settings) -> list[str]:
    excerpts = equal_excerpts([d.text for d in (suspect, *controls)], settings.passage_length, settings.max_passages)
    samples = [" ".join(group) for group in excerpts]
    return differences(samples[0], samples[1:])


def _judge(
    outcome: Measurement | str, row: int, suspects: int, p: float, alpha: float, tests: int, mismatch: Sequence[str]
) -> tuple[Verdict, str]:
    if isinstance(outcome, str):
        return "inconclusive", outcome
    score, others = outcome.scores[row], outcome.scores[suspects:]
    if len(others) < (needed := controls_needed(alpha / tests)):
        several = f" over {tests} tests" if tests > 1 else ""
        return "inconclusive", (
            f"A verdict at alpha {alpha:g}{several} needs {needed} unseen documents to compare with, and has "
            f"{len(others)}. Add {needed - len(others)} more of the same kind that the model cannot have seen."
        )
    if mismatch:
        return "inconclusive", (
            f"The document differs from the unseen ones in ways that need no model: {'; '.join(mismatch)}. "
            "Its rank could come from that alone. Use unseen documents that are more like it."
        )
    if outcome.unanswered:
        worst = max(outcome.unanswered[row], sum(outcome.unanswered[suspects:]) / len(others))
        if worst > decop.MOST_UNANSWERED:
            return (
                "inconclusive",
                f"The model gave no usable answer to {worst:.0%} of the questions. Use another method.",
            )
    standing = f"The document scores above {sum(other < score for other in others)} of {len(others)} unseen documents"
    if p <= alpha:
        return "detected", f"{standing}. That is evidence that the model was trained on it."
    if outcome.blind:
        return "inconclusive", outcome.blind
    if score >= max(others):
        return "inconclusive", f"{standing} and ties with the rest. Add text to each document, or use another method."
    return "not_detected", f"{standing}, which is too few to count as evidence. This does not clear the model."

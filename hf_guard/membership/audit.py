"""An audit from start to end: check the documents, measure them, and judge each suspect."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from hf_guard.backends.cache import Cache
from hf_guard.checks import check_alpha
from hf_guard.files import PathLike, digest
from hf_guard.membership.comparability import first_copy
from hf_guard.membership.measuring import Document, Measurer, Sampling
from hf_guard.membership.method import Method
from hf_guard.membership.scoring import Scorer
from hf_guard.membership.verdict import judge_documents
from hf_guard.results import DetectionResult, provenance


def audit(
    model: Any,
    suspects: Sequence[Document],
    controls: Sequence[Document],
    *,
    methods: Sequence[Method],
    alpha: float,
    sampling: Sampling,
    tokenizer: Any = None,
    also_distinct: Sequence[Document] = (),
    cache_dir: PathLike | None = None,
) -> list[DetectionResult]:
    """One result per suspect and method, with p-values corrected for all of them by Holm's method."""
    check_alpha(alpha)
    suspects, controls = ([document.unwrapped() for document in group] for group in (suspects, controls))
    for suspect in suspects:
        _check_distinct([suspect, *controls, *also_distinct])

    scorer = Scorer(model, tokenizer, methods)
    measured = scorer.measure(Measurer([*suspects, *controls], sampling, Cache(cache_dir)))

    def facts(suspect: Document, method: Method) -> dict[str, Any]:
        return provenance(
            **scorer.describe(),
            settings=dataclasses.asdict(sampling) | method.settings(),
            document_sha256=digest([suspect.text]),
            unseen_documents_sha256=digest(document.text for document in controls),
        )

    results = judge_documents(suspects, controls, {m.name: measured[m.name] for m in methods}, sampling, alpha)
    runs = [facts(suspect, method) for suspect in suspects for method in methods]
    return [
        dataclasses.replace(result, summary=" ".join([result.summary, *scorer.remarks()]), provenance=run)
        for result, run in zip(results, runs, strict=True)
    ]


def _check_distinct(documents: Sequence[Document]) -> None:
    if copy := first_copy([document.text for document in documents]):
        first, second = (documents[row].name for row in copy)
        raise ValueError(f"{second} and {first} are mostly the same text. A rank needs separate documents: remove one.")

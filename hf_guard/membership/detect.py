"""Was a document in a model's training data?"""

from collections.abc import Sequence
from typing import Any

from hf_guard.checks import check_same_length, check_text, check_texts
from hf_guard.files import PathLike
from hf_guard.membership.audit import audit
from hf_guard.membership.measuring import Document, Sampling
from hf_guard.membership.methods import METHODS
from hf_guard.membership.scoring import choose_methods
from hf_guard.results import DetectionResult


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
    calibration = [Document(f"calibration_documents[{row}]", text).unwrapped() for row, text in enumerate(extra)]
    methods = choose_methods(
        [method],
        METHODS,
        k=k,
        reference_model=reference_model,
        prefix_tokens=prefix_tokens,
        permutations=permutations,
        paraphraser=paraphraser,
        calibration=calibration,
    )
    (result,) = audit(
        model,
        documents[:1],
        documents[1:],
        methods=methods,
        alpha=alpha,
        sampling=Sampling(passage_length, max_passages),
        tokenizer=tokenizer,
        also_distinct=calibration,
        cache_dir=cache_dir,
    )
    return result


def _optional_texts(texts: Sequence[str], name: str) -> list[str]:
    return check_texts(texts, name) if len(texts) else []

"""Was a document, or a set of them, in a model's training data?"""

from collections.abc import Mapping, Sequence
from typing import Any

from hf_guard.aliases import ModelLike, TokenizerLike
from hf_guard.checks import check_same_length, check_text, check_texts
from hf_guard.files import PathLike
from hf_guard.membership.audit import Audit
from hf_guard.membership.defaults import (
    DEFAULT_ALPHA,
    DEFAULT_K,
    DEFAULT_MAX_PASSAGES,
    DEFAULT_PERMUTATIONS,
    DEFAULT_PREFIX_TOKENS,
)
from hf_guard.membership.measuring import Document
from hf_guard.membership.methods import METHODS
from hf_guard.membership.recital import can_search_freely, search_recital, with_recital
from hf_guard.membership.scorer import choose_excerpting, choose_methods, usual_method
from hf_guard.results import DetectionResult


def detect_training_data(
    model: ModelLike,
    document: str,
    *,
    unseen_documents: Sequence[str] | Mapping[str, str] = (),
    held_back: bool = False,
    tokenizer: TokenizerLike = None,
    method: str | None = None,
    reference_model: ModelLike = None,
    alpha: float = DEFAULT_ALPHA,
    k: float = DEFAULT_K,
    passage_length: int | None = None,
    max_passages: int = DEFAULT_MAX_PASSAGES,
    prefix_tokens: int = DEFAULT_PREFIX_TOKENS,
    permutations: int = DEFAULT_PERMUTATIONS,
    paraphraser: ModelLike = None,
    titles: Sequence[str] | None = None,
    authors: Sequence[str] | None = None,
    calibration_documents: Sequence[str] = (),
    extraction: bool = True,
    cache_dir: PathLike | None = None,
) -> DetectionResult:
    """Was `document` in the model's training data? It is ranked among `unseen_documents`; 0.05 needs 19 of them.

    Args:
        unseen_documents: Texts like it that the model cannot have seen. In a dictionary, messages use their names.
        held_back: They and the document are one pool, which was split at random before part of it was published. The
            test is then exact. Otherwise the document must lead by more than a difference in date or source gives.
        method: A method of `score_membership`, or one that needs only text: `de_cop`, `completion`, `name_cloze`.
            If you name none, it is `trimmed_reference` where there is a `reference_model` or a PEFT adapter, and
            otherwise `min_k_prob`.
        passage_length: In words and punctuation marks. By default 128, or 512 for `trimmed_reference` and `ez_mia`.
        max_passages: The most passages taken from each document. All give as many as the shortest can.
        prefix_tokens: For `completion`: 32 or 50 in the literature.
        paraphraser: For `de_cop`: the model that writes the paraphrases. By default, `model` itself.
        titles: For `de_cop`: the document's title, then each unseen document's. So is `authors`.
        calibration_documents: For `de_cop` on an open model: more unseen documents, none of them a control.
        extraction: With a local model, also search the whole document for passages that the model recites.
        cache_dir: Keep each document's finished scores here, so that a stopped run resumes.
    """
    controls = _named(unseen_documents, "unseen_documents") if len(unseen_documents) else []
    texts = [check_text(document, "document"), *(control.text for control in controls)]
    names = ["the document", *(control.name for control in controls)]
    credits: list[Sequence[Any]] = []
    for name, given in {"titles": titles, "authors": authors}.items():
        credits.append([None] * len(texts) if given is None else check_texts(given, name))
        check_same_length(**{"the document with unseen_documents": texts, name: credits[-1]})
    documents = [Document(*fields) for fields in zip(names, texts, *credits, strict=True)]
    extra = _optional_texts(calibration_documents, "calibration_documents")
    calibration = [Document(f"calibration_documents[{row}]", text).unwrapped() for row, text in enumerate(extra)]
    methods = choose_methods(
        [method or usual_method(model, reference_model)],
        METHODS,
        k=k,
        reference_model=reference_model,
        prefix_tokens=prefix_tokens,
        permutations=permutations,
        paraphraser=paraphraser,
        calibration=calibration,
    )
    excerpting = choose_excerpting(methods, passage_length, max_passages)
    named = [name for name, given in {"titles": titles, "authors": authors}.items() if given is not None]
    audit = Audit(model, methods, alpha, excerpting, tokenizer, calibration, cache_dir, held_back, credits=named)
    (verdict,) = audit.of_each(documents[:1], documents[1:])
    if extraction and can_search_freely(audit.scorer.model):
        return with_recital(verdict, search_recital(audit.scorer.model, document, cache_dir))
    return verdict


def detect_training_set(
    model: ModelLike,
    documents: Sequence[str] | Mapping[str, str],
    *,
    unseen_documents: Sequence[str] | Mapping[str, str],
    held_back: bool = False,
    tokenizer: TokenizerLike = None,
    reference_model: ModelLike = None,
    method: str | None = None,
    alpha: float = DEFAULT_ALPHA,
    k: float = DEFAULT_K,
    passage_length: int | None = None,
    max_passages: int = DEFAULT_MAX_PASSAGES,
    prefix_tokens: int = DEFAULT_PREFIX_TOKENS,
    permutations: int = DEFAULT_PERMUTATIONS,
    paraphraser: ModelLike = None,
    cache_dir: PathLike | None = None,
) -> DetectionResult:
    """Was some or all of a set in the model's training data? Its documents are ranked against a held-out set's.

    The result's `statistic` is the AUC: how often one of `documents` scores above an unseen one. Its `details` hold
    `auc_interval`, and the `ranking` of the documents. The other arguments are those of `detect_training_data`.

    Args:
        documents: Separate works, such as books or a benchmark's questions. As a dictionary, they are ranked by name.
        method: By default `trimmed_reference` where there is a `reference_model` or a PEFT adapter, and otherwise
            `min_k_prob`.

    Example:
        result = detect_training_set("my/fine-tune", published, unseen_documents=kept, held_back=True)
    """
    suspects, controls = _named(documents, "documents"), _named(unseen_documents, "unseen_documents")
    methods = choose_methods(
        [method or usual_method(model, reference_model)],
        METHODS,
        k=k,
        reference_model=reference_model,
        prefix_tokens=prefix_tokens,
        permutations=permutations,
        paraphraser=paraphraser,
    )
    excerpting = choose_excerpting(methods, passage_length, max_passages)
    audit = Audit(model, methods, alpha, excerpting, tokenizer, cache_dir=cache_dir, held_back=held_back)
    return audit.of_set(suspects, controls)[0]


def _named(texts: Sequence[str] | Mapping[str, str], name: str) -> list[Document]:
    if isinstance(texts, Mapping):
        return [Document(str(title), check_text(text, f"{name}[{title!r}]")) for title, text in texts.items()]
    return [Document(f"{name}[{row}]", text) for row, text in enumerate(check_texts(texts, name))]


def _optional_texts(texts: Sequence[str], name: str) -> list[str]:
    return check_texts(texts, name) if len(texts) else []

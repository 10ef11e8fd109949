"""Was a document, or a set of them, in a model's training data?"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from hf_guard.aliases import ModelLike, TokenizerLike
from hf_guard.checks import check_same_length, check_text, check_texts
from hf_guard.files import PathLike
from hf_guard.membership.audit import Audit
from hf_guard.membership.defaults import DEFAULT_ALPHA, DEFAULT_MAX_PASSAGES
from hf_guard.membership.measuring import Document
from hf_guard.membership.methods import METHODS, Method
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
    passage_length: int | None = None,
    max_passages: int = DEFAULT_MAX_PASSAGES,
    titles: Sequence[str] | None = None,
    authors: Sequence[str] | None = None,
    calibration_documents: Sequence[str] = (),
    extraction: bool = True,
    cache_dir: PathLike | None = None,
    **options: Any,
) -> DetectionResult:
    """Test whether a document was in a model's training data, by its rank among documents that were not.

    Args:
        model: A Hub id, a folder, a loaded model, an `OpenAIEndpoint`, or a function from prompts to answers.
        document: The text. `read_document` gives a file's.
        unseen_documents: The controls: separate works like it that the model cannot have seen. An `alpha` of 0.05
            needs 19, and 0.01 needs 99. In a dictionary, the report uses their names.
        held_back: They and the document are one pool, which was split at random before part of it was published. The
            test is then exact. Otherwise the document must lead by more than a difference in date or source gives.
        tokenizer: For a local model that has none of its own.
        method: A method of `score_membership`, or one that needs only text: `de_cop`, `completion` or `name_cloze`.
            The default is `min_k_prob`, or a score against the reference where there is one.
        reference_model: A model that has not seen the document, such as the base of a fine-tune. The test then finds
            more, but only of what the model learned and this one did not. A PEFT adapter has its base as one.
        alpha: The chance of a false accusation that you accept.
        passage_length: In words and punctuation marks. By default 128, or 512 for `trimmed_reference` and `ez_mia`.
        max_passages: The most passages taken from each document. All give as many as the shortest can.
        titles: For `de_cop`, whose questions then name them: the document's title, and then each unseen document's.
        authors: Their authors, likewise.
        calibration_documents: For `de_cop` on a local model: more unseen documents, none of them a control, on which
            its liking for each letter is measured and removed.
        extraction: With a local model, also search the whole document for passages that the model recites.
        cache_dir: Keep each document's finished scores here, so that a stopped run resumes.
        **options: The method's own. The Min-K% methods average the share `k=0.2` of least likely tokens. `completion`
            continues `prefix_tokens=50`. `de_cop` shows `permutations=24` orders, or 4, and has its paraphrases
            written by the model `paraphraser`, or else by `model` itself.

    Returns:
        A `DetectionResult`, whose `statistic` is the document's score. Its `details` hold the `unseen_scores`, the
        `p_value_without_margin` for drift and, where an adapter showed nothing, the verdict on its `base`.

    Raises:
        ValueError: Two of the documents are mostly the same text.

    Example:
        >>> result = hf_guard.detect_training_data("my-model", texts[0], unseen_documents=texts[1:20], held_back=True)
        >>> result.num_samples, result.p_value >= 1 / 20
        (19, True)
        >>> result.save("audit.html")
    """
    controls = _named(unseen_documents, "unseen_documents") if len(unseen_documents) else []
    documents = [Document("the document", check_text(document, "document")), *controls]
    for name, given in {"titles": titles, "authors": authors}.items():
        if given is not None:
            values = check_texts(given, name)
            check_same_length(**{"the document with unseen_documents": [one.text for one in documents], name: values})
            field = name.removesuffix("s")
            documents = [one._replace(**{field: value}) for one, value in zip(documents, values, strict=True)]
    extra = _named(calibration_documents, "calibration_documents") if len(calibration_documents) else []
    extra = [one.unwrapped() for one in extra]
    methods = _methods(model, method, reference_model=reference_model, calibration=extra, **options)
    excerpting = choose_excerpting(methods, passage_length, max_passages)
    audit = Audit(model, methods, alpha, excerpting, tokenizer, extra, cache_dir, held_back)
    variables = {"calibration_documents": extra or None, "titles": titles, "authors": authors}
    audit.call = _python_call("detect_training_data(model, document", audit, variables)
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
    passage_length: int | None = None,
    max_passages: int = DEFAULT_MAX_PASSAGES,
    cache_dir: PathLike | None = None,
    **options: Any,
) -> DetectionResult:
    """Test whether some or all of a set was in a model's training data, by its ranks against a set that was not.

    Copies count once, and not at all where they stand in both sets. Single words are left out.

    Args:
        model: A Hub id, a folder, a loaded model, an `OpenAIEndpoint`, or a function from prompts to answers.
        documents: Two or more separate works, such as books or a benchmark's questions. In a dictionary, the ranking
            uses their names.
        unseen_documents: Five or more of the same kind that the model cannot have seen, and best as many.
        held_back: Both sets are one pool, which was split at random before part of it was published. The test is then
            exact. Otherwise the set must lead by more than a difference in date or source gives.
        tokenizer: For a local model that has none of its own.
        reference_model: A model that has seen neither set, such as the base of a fine-tune. It finds more.
        method: As in `detect_training_data`.
        alpha: The chance of a false accusation that you accept.
        passage_length: In words and punctuation marks, as in `detect_training_data`.
        max_passages: The most passages taken from each document. All give as many as the shortest can.
        cache_dir: Keep each document's finished scores here, so that a stopped run resumes.
        **options: The method's own, as in `detect_training_data`.

    Returns:
        A `DetectionResult`, whose `statistic` is the AUC: how often one of `documents` scores above an unseen one. Its
        `details` hold the `auc_interval`, and the `ranking` of the documents.

    Example:
        >>> result = hf_guard.detect_training_set("my-model", texts[:10], unseen_documents=texts[10:20], held_back=True)
        >>> sorted(result.details["ranking"][0])
        ['detected', 'document', 'p_value', 'score', 'unseen_below', 'words']
    """
    suspects, controls = _named(documents, "documents"), _named(unseen_documents, "unseen_documents")
    methods = _methods(model, method, reference_model=reference_model, **options)
    excerpting = choose_excerpting(methods, passage_length, max_passages)
    audit = Audit(model, methods, alpha, excerpting, tokenizer, cache_dir=cache_dir, held_back=held_back)
    audit.call = _python_call("detect_training_set(model, documents", audit, {})
    return audit.of_set(suspects, controls)[0]


def _named(texts: Sequence[str] | Mapping[str, str], name: str) -> list[Document]:
    if isinstance(texts, Mapping):
        return [Document(str(title), check_text(text, f"{name}[{title!r}]")) for title, text in texts.items()]
    return [Document(f"{name}[{row}]", text) for row, text in enumerate(check_texts(texts, name))]


def _methods(model: ModelLike, name: str | None, **options: Any) -> list[Method]:
    if unknown := options.keys() - {option for method in METHODS.values() for option in method.options()}:
        raise TypeError(f"There is no argument {min(unknown)!r}. Check its spelling.")
    return choose_methods([name or usual_method(model, options["reference_model"])], METHODS, **options)


def _python_call(start: str, audit: Audit, variables: dict[str, Any]) -> str:
    """The call that repeats an audit. Models and texts stand in it as variables, which the report names."""
    (method,) = audit.methods
    models = {name: getattr(method, name, None) for name in ("reference_model", "paraphraser")}
    given = {"unseen_documents": True} | models | {"tokenizer": audit.tokenizer} | variables
    values = {"held_back": audit.held_back, "method": method.name, "alpha": audit.alpha} | asdict(audit.excerpting)
    arguments = [f"{name}={name}" for name, value in given.items() if value is not None]
    arguments += [f"{name}={value!r}" for name, value in (values | method.settings()).items()]
    return f"hf_guard.{start}, {', '.join(arguments)})"

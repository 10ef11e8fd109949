"""An audit from start to end: check the documents, measure them, and judge each suspect or the whole set."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import product
from typing import TypeVar

from hf_guard.aliases import ModelLike, TokenizerLike
from hf_guard.backends.abilities import GivesLogits
from hf_guard.backends.cache import Cache
from hf_guard.checks import check_alpha
from hf_guard.files import PathLike, digest
from hf_guard.membership.measuring import Document, Excerpting, Measurement, Measurer, SetExcerpting
from hf_guard.membership.methods import MinKProb
from hf_guard.membership.methods.base import Method, Quiz
from hf_guard.membership.passages import token_ends
from hf_guard.membership.scorer import Scorer, choose_excerpting
from hf_guard.membership.verdict.copies import copies
from hf_guard.membership.verdict.document import judge_documents
from hf_guard.membership.verdict.ranking import Ranking
from hf_guard.membership.verdict.sets import FEWEST_DOCUMENTS, judge_set
from hf_guard.report.page import VERDICTS
from hf_guard.results import DetectionResult, DocumentVerdict, SetVerdict, provenance

MOST_DOCUMENTS = 100_000
_NOT_ASKED = (
    "The model was asked nothing, since its answers show nothing without unseen documents to compare with. Add 19 or "
    "more of the same kind that it cannot have seen."
)
_BASE_IS_TESTED = "That is about the adapter alone, so its base model was tested too."
_BASE_RANKS_HIGH = (
    "It scores the text high. But the adapter's test has used up the chance of a false accusation that you allow, so "
    "that accuses nobody. To settle it, audit the base model by itself, on other texts and controls."
)
V = TypeVar("V", bound=DetectionResult)


class TooFewDocuments(ValueError):
    """Too few different documents are left."""


@dataclass
class Audit:
    """The model is opened at the first test, once its documents have been checked.

    Attributes:
        held_back: The controls are a random part of the same texts, so the test is exact.
        call: The command line or the Python call that repeats it, for the report.
    """

    model: ModelLike
    methods: Sequence[Method]
    alpha: float
    excerpting: Excerpting
    tokenizer: TokenizerLike = None
    also_distinct: Sequence[Document] = ()
    cache_dir: PathLike | None = None
    held_back: bool = False
    call: str = ""

    def __post_init__(self) -> None:
        check_alpha(self.alpha)
        if not isinstance(self.held_back, bool):
            raise TypeError("held_back is True or False. Give the texts that you held back as unseen_documents.")

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.model, self.tokenizer, self.methods)

    def of_each(self, suspects: Sequence[Document], controls: Sequence[Document]) -> list[DocumentVerdict]:
        """One result per suspect and method, with p-values corrected for all of them by Holm's method."""
        suspects, controls = ([document.unwrapped() for document in group] for group in (suspects, controls))
        _check_distinct([*controls, *self.also_distinct], suspects)
        results = judge_documents(self._rank(suspects, controls, self.excerpting))
        unseen = _digest(controls)
        results = [
            self._with_provenance(result, document_sha256=_digest([suspect]), unseen_documents_sha256=unseen)
            for result, (suspect, _) in zip(results, product(suspects, self.methods), strict=True)
        ]
        return self._with_base(results, lambda base: base.of_each(suspects, controls))

    def of_set(self, suspects: Sequence[Document], controls: Sequence[Document]) -> list[SetVerdict]:
        """One result per method."""
        if (count := len(suspects) + len(controls)) > MOST_DOCUMENTS:
            raise ValueError(f"That is {count:,} documents, and the limit is {MOST_DOCUMENTS:,}. Take a random sample.")
        suspects, controls, note = _separate_works(suspects, controls)
        if len(suspects) < FEWEST_DOCUMENTS:
            raise TooFewDocuments(f"A set needs {FEWEST_DOCUMENTS} or more documents, and has {len(suspects)}. {note}")
        results = judge_set(self._rank(suspects, controls, SetExcerpting(**asdict(self.excerpting))))
        inputs = {"documents_sha256": _digest(suspects), "unseen_documents_sha256": _digest(controls)}
        results = [self._with_provenance(result, note, **inputs) for result in results]
        return self._with_base(results, lambda base: base.of_set(suspects, controls))

    def _rank(self, suspects: Sequence[Document], controls: Sequence[Document], excerpting: Excerpting) -> Ranking:
        measured: dict[str, Measurement | str]
        if controls or not any(isinstance(method, Quiz) for method in self.methods):
            measured = self.scorer.measure(Measurer([*suspects, *controls], excerpting, Cache(self.cache_dir)))
        else:
            measured = dict.fromkeys((method.name for method in self.methods), _NOT_ASKED)
        return Ranking(suspects, controls, measured, excerpting, self.alpha, held_back=self.held_back)

    def _with_base(self, results: list[V], test: Callable[["Audit"], list[V]]) -> list[V]:
        """A score against an adapter's base cannot show what the base itself has seen, so that is tested apart."""
        model = self.scorer.model
        base = model.without_adapter() if isinstance(model, GivesLogits) else None
        sees_only_the_adapter = base is not None and all(method.has_reference for method in self.methods)
        if not sees_only_the_adapter or all(one.verdict == "detected" or not one.num_samples for one in results):
            return results
        methods = [MinKProb()]
        excerpting = choose_excerpting(methods, None, self.excerpting.max_passages)
        of_base = test(replace(self, model=base, methods=methods, excerpting=excerpting))
        return [self._beside_base(result, of_base[at // len(self.methods)]) for at, result in enumerate(results)]

    def _beside_base(self, result: V, of_base: V) -> V:
        """Where the base may have seen the text, the two together are never "not_detected".

        The adapter's test uses all of alpha, so the base cannot be accused as well.
        """
        plain_p_value = of_base.details["p_value_without_margin"]
        ranks_high = plain_p_value is not None and plain_p_value <= self.alpha and of_base.verdict != "not_detected"
        verdict, answer = of_base.verdict, f"{VERDICTS[of_base.verdict][0]}: {of_base.summary}"
        if verdict == "detected":
            verdict, answer = "inconclusive", _BASE_RANKS_HIGH
        base = {"verdict": verdict, "p_value": of_base.p_value, "method": of_base.method}
        return replace(
            result,
            verdict="inconclusive" if ranks_high and result.verdict == "not_detected" else result.verdict,
            summary=f"{result.summary} {_BASE_IS_TESTED} {answer}",
            details=result.details | {"base": base},
        )

    def _with_provenance(self, result: V, note: str = "", **inputs: str) -> V:
        method = next(method for method in self.methods if method.name == result.method)
        settings = asdict(self.excerpting) | method.settings()
        return replace(
            result,
            summary=" ".join(filter(None, [result.summary, note, *self.scorer.remarks()])),
            caveats=(*result.caveats, *method.caveats),
            details=result.details | {"method_in_plain_words": method.in_plain_words, "call": self.call},
            provenance=provenance(**self.scorer.describe(), settings=settings, **inputs),
        )


def _digest(documents: Sequence[Document]) -> str:
    return digest(document.text for document in documents)


def _check_distinct(unseen: Sequence[Document], suspects: Sequence[Document]) -> None:
    """Suspects may be copies of each other."""
    documents = [*unseen, *suspects]
    for earlier, later in copies([document.text for document in documents]):
        if earlier < len(unseen):
            raise ValueError(
                f"{documents[later].name} and {documents[earlier].name} are mostly the same text. A rank needs "
                "separate documents: remove one."
            )


def _separate_works(suspects: Sequence[Document], controls: Sequence[Document]) -> tuple[list, list, str]:
    """Both groups unwrapped, without single words or copies, and sentences on what was left out.

    A text's first token has no score. Copies count once, and not at all where they stand in both groups.
    """
    documents, size, notes = [document.unwrapped() for document in (*suspects, *controls)], len(suspects), []
    short = {row for row, document in enumerate(documents) if len(token_ends(document.text[:100])) < 2}
    rows = [row for row in range(len(documents)) if row not in short]
    pairs = [(rows[a], rows[b]) for a, b in copies([documents[row].text for row in rows], allow_template=True)]
    copied = {later for _, later in pairs} | {earlier for earlier, later in pairs if earlier < size <= later}
    if pairs:
        first, second = (documents[row].name for row in pairs[0])
        notes.append(f"Left out as copies: {len(copied):,}. For one, {second} is mostly the same text as {first}.")
    if short:
        notes.append(f"Left out as single words: {len(short):,}, such as {documents[min(short)].name}.")
    kept = [row for row in rows if row not in copied]
    own, others = [documents[row] for row in kept if row < size], [documents[row] for row in kept if row >= size]
    return own, others, " ".join(notes)

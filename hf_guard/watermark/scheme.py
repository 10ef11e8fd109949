"""What a watermark scheme is. Each has a folder, whose `scheme.py` holds one subclass."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from hf_guard.aliases import LocalModelLike, ModelLike, TokenizerLike
from hf_guard.backends.abilities import GivesLogits, require
from hf_guard.backends.opening import open_beside, open_model
from hf_guard.checks import check_same_length, check_texts
from hf_guard.files import PathLike, digest
from hf_guard.watermark.key import Draws, Key, check_key, unlock
from hf_guard.watermark.predictions import Predictor, RecordingPredictor, replaying
from hf_guard.watermark.vocabulary import Vocabulary

FEWEST_UNMARKED_WORDS = 5000
"""As in some 400 short answers. Fewer say little of rare words, yet would shrink the sample that a verdict asks for."""


class Finding(NamedTuple):
    z: float
    p_value: float
    observations: int
    terms: int
    """The independent draws of the key that the test rests on."""
    no_power: str | None = None
    """Why finding nothing in this evidence would mean nothing."""


class SampleSizes(NamedTuple):
    """About how many observations give z = 5."""

    own_outputs: int
    student: int
    """In a lightly trained student's outputs."""
    student_with_reference: int


class TextLengths(NamedTuple):
    """For advice on how much text a test of collected outputs needs. No verdict rests on it."""

    words_per_observation: float
    """In ordinary prose."""
    first_shows: int
    """About how many observations it takes before half of all marked texts are detected."""


class Probe(NamedTuple):
    """The arguments of `detect_distillation` that say whom to ask, and how."""

    model: ModelLike
    tokenizer: TokenizerLike
    reference_model: ModelLike
    prompts: Sequence[str]
    max_new_tokens: int
    use_logits: bool
    seed: int
    cache_dir: PathLike | None = None
    unmarked_answers: Sequence[str] | None = None


class ProbeResult(NamedTuple):
    """What came of a probe."""

    evidence: Any
    facts: dict[str, Any]
    """For the report's provenance."""
    record: dict[str, Any]
    """As JSON, the `answers` and all else that `replay` needs."""
    remarks: Sequence[str] = ()
    """What a reader of the verdict must know, such as how many prompts went unanswered."""


class Scheme(ABC):
    """The public part of one key: its parameters and its vocabulary.

    The secret comes in only as `draws`, to mark and to test. So evidence is gathered without it, which is what makes
    a p-value over the draws valid, and is gathered once for any number of keys.
    """

    name: ClassVar[str]
    unit: str
    """What an observation is, in the plural."""
    sample_sizes: SampleSizes
    text_lengths: TextLengths | None = None
    student_advice: str = ""
    """Added where no mark is found in a student."""
    outputs_are_text: ClassVar[bool] = False
    takes_unmarked_answers: bool = False

    def __init__(self, parameters: Mapping[str, Any], vocabulary: Vocabulary) -> None:
        self.vocabulary, self.variant = vocabulary, parameters.get("variant")

    @classmethod
    def of(cls, key: Key) -> tuple[Self, Draws]:
        check_key(key)
        if key.scheme != cls.name:
            raise ValueError(f"This is a {key.scheme} key. Use WatermarkKey.for_{cls.name}, or --scheme {cls.name}.")
        parameters, vocabulary, draws = unlock(key)
        return cls(parameters, vocabulary), draws

    @staticmethod
    @abstractmethod
    def fit(model: LocalModelLike, vocabulary: Vocabulary, *_: Any, **options: Any) -> dict[str, Any]:
        """A new key's parameters, as JSON. Its keyword arguments are the scheme's options."""

    @abstractmethod
    def read(self, outputs: Sequence[Any], prompts: Sequence[str] | None) -> Any:
        """The evidence in outputs that the user has collected."""

    @abstractmethod
    def probe(self, probe: Probe) -> ProbeResult:
        """The evidence in a suspect's answers."""

    @abstractmethod
    def replay(self, record: Mapping[str, Any], prompts: Sequence[str]) -> Any:
        """The evidence of a probe again, with no model. From the `answers` alone, if the record has nothing else."""

    @abstractmethod
    def test(self, evidence: Any, draws: Draws) -> Finding:
        """Its p-value must be valid over the draws, for any evidence that owes nothing to them."""

    def has_reference(self, record: Mapping[str, Any]) -> bool:
        """Whether a probe needs only the smaller of a student's sample sizes."""
        return ("unmarked_counts" if self.takes_unmarked_answers else "reference") in record

    def why_students_miss_it(self) -> str | None:
        """Where students are not known to learn this key's mark: why, and what to do."""
        return None

    def illustrate(self, evidence: Any, draws: Draws) -> dict[str, Any]:
        """What the report shows beside the p-value. No verdict rests on it."""
        return {}


class Beside(NamedTuple):
    """What a test of text may know beside the answers."""

    suspect: Predictor | None = None
    reference: Predictor | None = None
    unmarked_counts: Mapping[str, int] | None = None


class TextScheme(Scheme):
    """A mark in generated text."""

    outputs_are_text = True
    reads_logits: ClassVar[bool] = False
    """Whether `gather` can use a suspect's probabilities in place of the words that it wrote."""

    @abstractmethod
    def gather(self, answers: Sequence[str], prompts: Sequence[str], beside: Beside) -> Any:
        """The evidence in the answers, less what an unmarked model would write anyway."""

    def count_unmarked(self, answers: Sequence[str]) -> dict[str, int]:
        """Where `takes_unmarked_answers`: all that `gather` needs of them. An evidence file holds this, and no text."""
        raise NotImplementedError

    def gather_own(self, answers: Sequence[str], prompts: Sequence[str]) -> Any:
        """The same for collected outputs, which may hold more of the mark than a student learns."""
        return self.gather(answers, prompts, Beside())

    def read(self, outputs: Sequence[Any], prompts: Sequence[str] | None) -> Any:
        answers = check_texts(outputs, allow_empty=True)
        check_same_length(texts=answers, prompts=prompts or answers)
        return self.gather_own(answers, prompts or [""] * len(answers))

    def probe(self, probe: Probe) -> ProbeResult:
        model = open_model(probe.model, probe.tokenizer, probe.cache_dir)
        reference = None
        if probe.reference_model is not None:
            reference = require(
                open_beside(model, probe.reference_model, probe.tokenizer), GivesLogits, "reference_model"
            )
            if reference.is_encoder_decoder:
                raise ValueError(
                    "reference_model must be a causal language model. Use any public one, or leave it out."
                )
            reference.check_fits(reference.encode_prompts(probe.prompts), probe.max_new_tokens)
        suspect = None
        if probe.use_logits and self.reads_logits and isinstance(model, GivesLogits) and not model.is_encoder_decoder:
            suspect = model

        model.announce(len(probe.prompts))
        answers = model.generate(probe.prompts, probe.max_new_tokens, seed=probe.seed)
        facts = {
            "model": model.describe(),
            "reference_model": reference and reference.describe(),
            "evidence": "logits" if suspect else "text",
            "outputs_sha256": digest(answers),
            "max_new_tokens": probe.max_new_tokens,
            "seed": probe.seed,
        }
        readable = {"suspect": suspect, "reference": reference}
        predictors = {role: RecordingPredictor(own) for role, own in readable.items() if own}
        record: dict[str, Any] = {"answers": answers}
        remarks = list(model.remarks())
        if probe.unmarked_answers is not None:
            counts = self.count_unmarked(probe.unmarked_answers)
            if sum(counts.values()) >= FEWEST_UNMARKED_WORDS:
                record["unmarked_counts"] = counts
                facts["unmarked_sha256"] = digest(probe.unmarked_answers)
            else:
                remarks.append("The unmarked answers were too few to help, and were left out. Give a thousand or more.")
        beside = Beside(predictors.get("suspect"), predictors.get("reference"), record.get("unmarked_counts"))
        evidence = self.gather(answers, probe.prompts, beside)
        record |= {role: own.recorded.to_json() for role, own in predictors.items()}
        return ProbeResult(evidence, facts, record, remarks)

    def replay(self, record: Mapping[str, Any], prompts: Sequence[str]) -> Any:
        suspect, reference = (replaying(record[role]) if role in record else None for role in ("suspect", "reference"))
        answers = check_texts(record["answers"], "answers", allow_empty=True)
        return self.gather(answers, prompts, Beside(suspect, reference, record.get("unmarked_counts")))

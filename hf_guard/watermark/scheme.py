"""What a watermark scheme is. Each has a folder, with a subclass."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from hf_guard.aliases import ModelLike, TokenizerLike
from hf_guard.backends.abilities import GivesLogits, require
from hf_guard.backends.opening import open_beside, open_model
from hf_guard.checks import check_same_length, check_texts
from hf_guard.files import PathLike, digest
from hf_guard.watermark.key import Draws, Key, unlock
from hf_guard.watermark.observations import Observation
from hf_guard.watermark.predictions import predict
from hf_guard.watermark.vocabulary import Vocabulary

ProbeResult = tuple[dict[str, Any], dict[str, Any], list[str]]
"""A record of the `answers` and all else that `gather` needs, as JSON; facts for the report's provenance; and remarks
that a reader of the verdict must know, such as how many prompts went unanswered."""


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
    why_students_miss_it: str | None = None
    """Where students are not known to learn this key's mark: why, and what to do."""
    outputs_are_text: ClassVar[bool] = False
    takes_unmarked_answers: bool = False

    def __init__(self, parameters: Mapping[str, Any], vocabulary: Vocabulary) -> None:
        self.vocabulary, self.variant = vocabulary, parameters.get("variant")

    @classmethod
    def of(cls, key: Key) -> tuple[Self, Draws]:
        parameters, vocabulary, draws = unlock(key)
        if key.scheme != cls.name:
            raise ValueError(f"This is a {key.scheme} key. Use WatermarkKey.for_{cls.name}, or --scheme {cls.name}.")
        return cls(parameters, vocabulary), draws

    @abstractmethod
    def read(self, outputs: Sequence[Any], prompts: Sequence[str] | None) -> Any:
        """The evidence in outputs that the user has collected."""

    @abstractmethod
    def probe(self, probe: Probe) -> ProbeResult:
        """Asks a suspect."""

    @abstractmethod
    def gather(self, record: Mapping[str, Any], prompts: Sequence[str]) -> Any:
        """The evidence in a probe's record, with no model. From the `answers` alone, if the record has nothing else."""

    @abstractmethod
    def test(self, evidence: Any, draws: Draws) -> Finding:
        """Its p-value must be valid over the draws, for any evidence that owes nothing to them."""

    def illustrate(self, evidence: Any, draws: Draws) -> dict[str, Any]:
        """What the report shows beside the p-value. No verdict rests on it."""
        return {}


class TextScheme(Scheme):
    """A mark in generated text."""

    outputs_are_text = True
    reads_logits: ClassVar[bool] = False
    """Whether `gather` can use a suspect's probabilities in place of the words that it wrote."""

    @abstractmethod
    def observe(self, answers: Sequence[str], prompts: Sequence[str]) -> Collection[Observation]:
        """The places in a student's answers at which `gather` needs a model's probabilities."""

    @abstractmethod
    def gather(self, record: Mapping[str, Any], prompts: Sequence[str], *, of_student: bool = True) -> Any:
        """Collected outputs, which are not `of_student`, may hold more of the mark than a student learns."""

    def read(self, outputs: Sequence[Any], prompts: Sequence[str] | None) -> Any:
        answers = check_texts(outputs, allow_empty=True)
        check_same_length(texts=answers, prompts=prompts or answers)
        return self.gather({"answers": answers}, prompts or [""] * len(answers), of_student=False)

    def probe(self, probe: Probe) -> ProbeResult:
        model = open_model(probe.model, probe.tokenizer, probe.cache_dir)
        reference = None
        if probe.reference_model is not None:
            opened = open_beside(model, probe.reference_model, probe.tokenizer)
            reference = require(opened, GivesLogits, "reference_model")
            if reference.is_encoder_decoder:
                raise ValueError("reference_model must be a causal language model. Use a public one, or leave it out.")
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
        record: dict[str, Any] = {"answers": answers}
        for role, reader in {"suspect": suspect, "reference": reference}.items():
            if reader:
                record[role] = predict(reader, answers, probe.prompts, self.observe(answers, probe.prompts))
        return record, facts, list(model.remarks())


def best_of(tests: Iterable[tuple[tuple[float, float], float]]) -> tuple[float, float]:
    """The z and p-value of the strongest test. Each comes with its fixed share, so that is a bound (Bonferroni)."""
    return min(((z, min(1.0, p_value / share)) for (z, p_value), share in tests), key=lambda found: found[1])

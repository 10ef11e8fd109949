"""How closely a model's greedy continuation of a passage's start matches the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from hf_guard.backends.abilities import Generates
from hf_guard.checks import check_count
from hf_guard.membership.defaults import DEFAULT_PREFIX_TOKENS
from hf_guard.membership.measuring import Measurement, Measurer
from hf_guard.membership.methods.base import Quiz
from hf_guard.membership.methods.de_cop.paraphrases import refuses, word_similarity
from hf_guard.membership.passages import token_ends

_SUFFIX_TOKENS = 32
_PROMPT = "Continue this passage word for word. Reply with the continuation only.\n\n{prefix}"


@dataclass
class Completion(Quiz):
    name = "completion"
    in_plain_words = (
        "The model is given the start of each passage and asked to go on. The score is how closely its words match "
        "the real ones."
    )
    prefix_tokens: int = DEFAULT_PREFIX_TOKENS

    def __post_init__(self) -> None:
        check_count(self.prefix_tokens, "prefix_tokens")

    def requests(self, measurer: Measurer) -> int:
        return sum(map(len, self._passages(measurer)))

    def measure(self, model: Generates, measurer: Measurer) -> Measurement:
        passages = self._passages(measurer)
        marks = measurer.each(model, self, passages, partial(self._marks, model), self.stops)
        return Measurement.of_answers(passages, marks)

    def _passages(self, measurer: Measurer) -> list[list[str]]:
        length = self.prefix_tokens + _SUFFIX_TOKENS
        return measurer.excerpts(length, fewest=length)

    def _marks(self, model: Generates, passages: Sequence[str]) -> list[float | None]:
        cuts = [token_ends(passage)[self.prefix_tokens - 1] for passage in passages]
        template = _PROMPT if model.follows_instructions else "{prefix}"
        prompts = [template.format(prefix=passage[:cut]) for passage, cut in zip(passages, cuts, strict=True)]
        marks: list[float | None] = []
        for passage, cut, reply in zip(passages, cuts, model.generate(prompts, 2 * _SUFFIX_TOKENS), strict=True):
            continuation, truth = reply.strip().removeprefix(passage[:cut]), passage[cut:]
            marks.append(None if refuses(reply, passage) else word_similarity(continuation[: len(truth)], truth))
        return marks

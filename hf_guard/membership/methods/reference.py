"""The mean log-probability, less that under a model which has not seen the text (Carlini et al., 2021).

Paper: https://arxiv.org/abs/2012.07805
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hf_guard.aliases import ModelLike
from hf_guard.backends.abilities import Generates, GivesLogits, ScoresTokens, require
from hf_guard.backends.opening import open_beside
from hf_guard.membership.methods.base import ScoredTokens, TokenScore, means


@dataclass
class Reference(TokenScore):
    name = "reference"
    in_plain_words = (
        "Two models read each passage: the audited one, and a reference to compare it with. The score is how "
        "much better the audited model predicts the words."
    )
    has_reference = True
    caveats = ()
    reference_model: ModelLike = None
    """By default, a PEFT model with its adapter off."""

    def prepare(self, model: Generates) -> dict[str, Generates]:
        if self.reference_model is not None:
            self._reference = require(open_beside(model, self.reference_model), ScoresTokens, "reference_model")
        elif isinstance(model, GivesLogits) and (base := model.without_adapter()):
            self._reference = base
        else:
            raise ValueError(f'The "{self.name}" method needs reference_model=, a model that has not seen the texts.')
        self._has_same_tokens = _have_same_tokens(model, self._reference)
        return {"reference_model": self._reference}

    def check(self, model: ScoresTokens, texts: Sequence[str], name: Callable[[int], str]) -> None:
        self._reference.check_scorable(texts, name)

    def score(self, tokens: ScoredTokens) -> np.ndarray:
        return means(tokens.log_probabilities) - means(self._reference.log_probabilities(tokens.texts))


def _have_same_tokens(model: Generates, reference: Generates) -> bool:
    """Whether both are local, with one tokenizer. The model may have added some tokens to it."""
    return (
        isinstance(model, GivesLogits)
        and isinstance(reference, GivesLogits)
        and model.tokenizer.get_vocab().items() >= reference.tokenizer.get_vocab().items()
        and model.encode(["A text"]) == reference.encode(["A text"])
    )

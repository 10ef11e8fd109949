"""The loss of the lower-cased text over that of the text as written (Carlini et al., 2021).

Paper: https://arxiv.org/abs/2012.07805
"""

from collections.abc import Callable, Sequence

import numpy as np

from hf_guard.backends.abilities import ScoresTokens
from hf_guard.membership.methods.base import ScoredTokens, TokenScore, means


class Lowercase(TokenScore):
    name = "lowercase"
    in_plain_words = (
        "The model reads each passage as written and again in small letters. If it was trained on the text, it tends "
        "to predict the written form much better than the changed one."
    )
    own_passes = 1

    def check(self, model: ScoresTokens, texts: Sequence[str], name: Callable[[int], str]) -> None:
        model.check_scorable([text.lower() for text in texts], lambda row: f"lower-cased {name(row)}")

    def score(self, tokens: ScoredTokens) -> np.ndarray:
        lowered = tokens.model.log_probabilities([text.lower() for text in tokens.texts])
        return means(lowered) / np.minimum(means(tokens.log_probabilities), -1e-12)

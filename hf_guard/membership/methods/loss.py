"""The mean log-probability of a text's tokens (Carlini et al., 2021).

Paper: https://arxiv.org/abs/2012.07805
"""

import numpy as np

from hf_guard.membership.methods.base import ScoredTokens, TokenScore, means


class Loss(TokenScore):
    name = "loss"
    in_plain_words = (
        "The model reads each passage, and the score is how well it predicts each word from the words before. It "
        "tends to predict a text better if it was trained on it."
    )

    def score(self, tokens: ScoredTokens) -> np.ndarray:
        return means(tokens.log_probabilities)

"""Min-K% Prob (Shi et al., ICLR 2024): the mean log-probability of a text's least likely tokens.

Paper: https://arxiv.org/abs/2310.16789
"""

from dataclasses import dataclass

import numpy as np

from hf_guard.checks import check_fraction
from hf_guard.membership.defaults import DEFAULT_K
from hf_guard.membership.methods.base import ScoredTokens, TokenScore, lowest_means


@dataclass
class MinKProb(TokenScore):
    name = "min_k_prob"
    in_plain_words = (
        "The model reads each passage, and the score is how well it predicts the words that it finds hardest. Those "
        "tend to surprise it less in a text that it was trained on."
    )
    k: float = DEFAULT_K

    def __post_init__(self) -> None:
        check_fraction(self.k, "k", allow_one=True)

    def score(self, tokens: ScoredTokens) -> np.ndarray:
        return lowest_means(tokens.log_probabilities, self.k)

"""Min-K%++ (Zhang et al.): Min-K%, with each log-probability standardised by the model's own distribution there.

Paper: https://arxiv.org/abs/2404.02936
"""

import numpy as np
import torch
from torch import Tensor

from hf_guard.backends.abilities import GivesLogits
from hf_guard.membership.methods.base import ScoredTokens, lowest_means
from hf_guard.membership.methods.min_k_prob import MinKProb


class MinKPlusPlus(MinKProb):
    name = "min_k_plus_plus"
    in_plain_words = (
        "The model reads each passage, and each word is compared with the others that the model thought possible in "
        "its place. The score comes from the words that fare worst, which tend to fare better in a text that the "
        "model was trained on."
    )
    needs = GivesLogits

    def token_statistic(self, log_p: Tensor, targets: Tensor) -> Tensor:
        """The target's log-probability, in deviations from the mean of `log p` under `p`."""
        target, p = log_p.gather(1, targets[:, None])[:, 0], log_p.exp()
        finite = log_p.clamp(min=-1e4)  # a banned token has p = 0, and 0 * inf is NaN
        mean = torch.linalg.vecdot(p, finite)
        variance = torch.linalg.vecdot(p, finite.sub_(mean[:, None]).square_())
        return (target - mean) / variance.clamp(min=1e-12).sqrt()

    def score(self, tokens: ScoredTokens) -> np.ndarray:
        return lowest_means(tokens.statistics[self.name], self.k)

"""Each token's log-probability less the reference's, averaged without the largest quarter.

Those largest gains are mostly the format and subject of the training data, which unseen documents share. Tokens can
be paired only where both models have the same tokenizer. Otherwise this is the plain difference of their means.
"""

import numpy as np

from hf_guard.membership.methods.base import ScoredTokens, lowest_means
from hf_guard.membership.methods.reference import Reference

_KEPT = 0.75


class TrimmedReference(Reference):
    name = "trimmed_reference"
    in_plain_words = (
        "Two models read each passage: the audited one, and a reference to compare it with. The score is how "
        "much better the audited model predicts the words, leaving out its largest gains, which mostly come from "
        "format and subject."
    )
    usual_passage_length = 512  # a small gain shows best with the context that the model trained with

    def score(self, tokens: ScoredTokens) -> np.ndarray:
        if not self._has_same_tokens:
            return super().score(tokens)
        pairs = zip(tokens.log_probabilities, self._reference.log_probabilities(tokens.texts), strict=True)
        # A token that the fine-tune added still cuts the rare text that holds it differently.
        gains = [
            own - other if len(own) == len(other) else own.mean(keepdims=True) - other.mean() for own, other in pairs
        ]
        return lowest_means(gains, _KEPT)

"""EZ-MIA: what a fine-tune gained over its reference, only on the tokens where its own first choice is wrong.

The authors' score is the sum of the gains in log-probability over the sum of the losses. This one is the gains' share
of both sums, which puts texts in the same order and can be averaged over passages. Their code gives 0 to a text with no
losses or hardly any errors, as if it were unseen. Here one with no losses scores 1.

Paper: https://arxiv.org/abs/2601.12104
"""

import numpy as np
from torch import Tensor

from hf_guard.backends.abilities import Generates, GivesLogits, require
from hf_guard.membership.methods.base import ScoredTokens
from hf_guard.membership.methods.reference import Reference


class EzMia(Reference):
    name = "ez_mia"
    in_plain_words = (
        "Two models read each passage: the audited one, and a reference to compare it with. Only the words that the "
        "audited model would not have guessed count. The score is how consistently it still gives those more "
        "probability than the reference does."
    )
    needs = GivesLogits
    usual_passage_length = 512

    def prepare(self, model: Generates) -> dict[str, Generates]:
        helpers = super().prepare(model)
        if not self._has_same_tokens:
            raise ValueError(
                f'"{self.name}" compares two local models token by token, so they need the same tokenizer. Give the '
                'model that was fine-tuned as reference_model=, or use "reference".'
            )
        return helpers

    def token_statistic(self, log_p: Tensor, targets: Tensor) -> Tensor:
        """1 where another token was likelier than the target."""
        return (log_p.gather(1, targets[:, None])[:, 0] < log_p.amax(-1)).to(log_p.dtype)

    def score(self, tokens: ScoredTokens) -> np.ndarray:
        model, reference = (require(one, GivesLogits, self.name) for one in (tokens.model, self._reference))
        of_reference, scores = reference.log_probabilities(tokens.texts), []
        for row, text in enumerate(tokens.texts):
            own, other = _shared_tokens(model, reference, text)
            gains = tokens.log_probabilities[row][own] - of_reference[row][other]
            is_error = tokens.statistics[self.name][row][own] == 1
            # A text that the model knows by heart has no errors, and then every token counts.
            scores.append(_share_gained(gains[is_error] if is_error.any() else gains))
        return np.array(scores)


def _shared_tokens(model: GivesLogits, reference: GivesLogits, text: str) -> tuple[list[int], list[int]]:
    """The indices of the scored tokens that both have, in each. They differ only around a token that one has added."""
    own, other = (list(zip(*one.encode_with_spans(text), strict=True))[1:] for one in (model, reference))
    in_other = {token: index for index, token in enumerate(other)}
    shared = [index for index, token in enumerate(own) if token in in_other]
    return shared, [in_other[own[index]] for index in shared]


def _share_gained(gains: np.ndarray) -> float:
    """One half where nothing has changed."""
    moved = np.abs(gains).sum(dtype=np.float64)
    return float(gains.clip(min=0).sum(dtype=np.float64) / moved) if moved else 0.5

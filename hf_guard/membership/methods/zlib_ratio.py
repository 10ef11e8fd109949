"""The mean log-probability over the text's compressed size in bytes (Carlini et al., 2021).

Paper: https://arxiv.org/abs/2012.07805
"""

import zlib

import numpy as np

from hf_guard.membership.methods.base import ScoredTokens, TokenScore, means


class ZlibRatio(TokenScore):
    name = "zlib"
    in_plain_words = (
        "The model reads each passage, and the score is how well it predicts the words, set against how far a file "
        "compressor can shrink the passage. It tends to predict a text better if it was trained on it."
    )

    def score(self, tokens: ScoredTokens) -> np.ndarray:
        return means(tokens.log_probabilities) / [len(zlib.compress(text.encode())) for text in tokens.texts]

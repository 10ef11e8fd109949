"""How likely a model finds the start of one row after the end of another."""

import re
from collections.abc import Sequence
from functools import partial
from os.path import commonprefix

import numpy as np

from hf_guard.backends.abilities import GivesLogits, ScoresTokens
from hf_guard.backends.cache import Cache
from hf_guard.files import digest
from hf_guard.progress import with_progress

END_CHARACTERS = 240
START_CHARACTERS = 100


def ends_and_starts(rows: Sequence[str]) -> tuple[list[str], list[str]]:
    """The parts of each row that are read. A template that all rows share does not use up their characters."""
    opening = len(commonprefix(list(rows)))  # noqa: RUF071
    closing = len(commonprefix([row[::-1] for row in rows]))  # noqa: RUF071
    ends = [_whole_words(row[::-1], closing + END_CHARACTERS)[::-1] for row in rows]
    return ends, [_whole_words(row, opening + START_CHARACTERS) for row in rows]


def _whole_words(text: str, characters: int) -> str:
    """The first `characters`, and the rest of the word that they end in."""
    return text[:characters] + re.split(r"\s", text[characters : characters + 20], maxsplit=1)[0]


def join_scores(model: ScoresTokens, blocks: Sequence[Sequence[tuple[str, str]]], cache: Cache) -> list[np.ndarray]:
    """Per block of `(end, start)` pairs, the log-probability of row j's start after row i's end: `[rows, rows]`.

    Each line of a matrix is right but for a constant, and the diagonal is NaN.
    """
    matrices = []
    cache = cache if model.cacheable else Cache(None)
    for block in with_progress("Blocks of rows", blocks):
        # The model gets the rows sorted, so that not even a batch's rounding depends on the published order.
        ranks, rows = np.argsort(sorted(range(len(block)), key=block.__getitem__)), sorted(block)
        scores = cache.remember(digest(["joins", model.describe(), rows]), partial(_scores, model, rows))
        matrix = np.full((len(block), len(block)), np.nan)
        matrix[~np.eye(len(block), dtype=bool)] = scores
        matrices.append(matrix[np.ix_(ranks, ranks)])
    return matrices


def _scores(model: ScoresTokens, block: Sequence[tuple[str, str]]) -> list[float]:
    lines = [
        [f"{end}\n{start}" for after, (_, start) in enumerate(block) if after != before]
        for before, (end, _) in enumerate(block)
    ]
    if isinstance(model, GivesLogits):  # reads each end once
        scores = np.concatenate([model.alternatives(model.encode(line)) for line in lines])
    else:
        texts = [text for line in lines for text in line]
        scores = np.array([row.sum(dtype=np.float64) for row in model.log_probabilities(texts)])
    if not np.isfinite(scores).all():
        raise ValueError(f"{model.name} gave a score that is not a number. Load it in float32 or bfloat16.")
    return scores.tolist()

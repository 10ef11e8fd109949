"""The verdict on a benchmark from the order in which its rows were published. It needs no held-out set.

The idea is that of Oren et al. (https://arxiv.org/abs/2310.17623). Here the rows are cut into blocks of six, and each
block's published order is ranked among all of its orders, so the cost grows only in step with the rows.
"""

import itertools
import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from hf_guard.aliases import ModelLike, TokenizerLike
from hf_guard.backends.abilities import ScoresTokens
from hf_guard.backends.cache import Cache
from hf_guard.backends.opening import open_with
from hf_guard.checks import check_alpha, check_count, check_texts
from hf_guard.files import PathLike, digest
from hf_guard.membership.defaults import DEFAULT_ALPHA
from hf_guard.membership.verdict.joins import END_CHARACTERS, START_CHARACTERS, ends_and_starts, join_scores
from hf_guard.membership.verdict.neighbours import pattern_in
from hf_guard.results import OrderVerdict, Verdict, provenance
from hf_guard.stats import choice_test

BLOCK_ROWS = 6
DEFAULT_MAX_ROWS = 3000
_ROUNDING = 1e-3  # nats
_NO_TRACE = "Training on shuffled rows, or on one row at a time, leaves no such trace"
_CAVEATS = (
    "The p-value holds if the rows were in random order when they were published. The order is checked for patterns, "
    "but only the publisher knows how it was made.",
    f"{_NO_TRACE}, and that is how most fine-tuning is done.",
    "The rows must be in their published order. The nearer their text is to the published file's, the more is found.",
    "A finding shows that the model learned from these rows in this order. It does not show from which copy, or how "
    "much its results on the benchmark gained.",
)


def detect_training_order(
    model: ModelLike,
    rows: Sequence[str],
    *,
    tokenizer: TokenizerLike = None,
    alpha: float = DEFAULT_ALPHA,
    max_rows: int = DEFAULT_MAX_ROWS,
    cache_dir: PathLike | None = None,
) -> OrderVerdict:
    """Test whether a model knows the order in which a benchmark's rows were published.

    No unseen rows are needed, and the p-value is exact if that order was random. Where neighbouring rows are alike, the
    verdict is "inconclusive" and the model is not run. Training on shuffled rows leaves no such trace.

    Args:
        model: A Hub id, a folder, a loaded model, or an `OpenAIEndpoint` that returns a prompt's log-probabilities.
        rows: Each row's text, in the published order, with none left out between them. An `alpha` of 0.05 needs 30,
            and some hundreds give the test a fair chance. If they were numbered after shuffling, leave the numbers out.
        tokenizer: For a local model that has none of its own.
        alpha: The chance of a false accusation that you accept.
        max_rows: Of a longer list, this many are read, in blocks that are spread evenly over it. A row costs about 200
            tokens of a local model, or five requests to a server.
        cache_dir: Keep finished blocks here, so that a stopped run resumes.

    Returns:
        A `DetectionResult`, whose `statistic` is a z-score. Its `details` hold the `backwards_p_value`, for the
        published order against the same order backwards.

    Example:
        >>> result = hf_guard.detect_training_order("my-model", texts[:30])
        >>> result.method, result.num_samples
        ('published_order', 30)
    """
    rows = check_texts(rows, "rows")
    check_alpha(alpha)
    needed = BLOCK_ROWS * math.ceil(-math.log2(alpha))  # each block is forwards or backwards with even odds
    check_count(max_rows, "max_rows", needed)
    reader = open_with(ScoresTokens, model, tokenizer, "A test of the published order")

    blocks = _blocks(len(rows), max_rows)
    chosen = [rows[at] for block in blocks for at in block]
    verdict: Verdict = "inconclusive"
    z, p_value = 0.0, None
    details: dict[str, Any] = {"backwards_p_value": None, "published_scores": [], "backwards_scores": []}
    if len(rows) < needed:
        summary = f"The test needs {needed} rows, and there are {len(rows)}. Some hundreds give it a fair chance."
    elif pattern := pattern_in(chosen):
        summary = (
            f"The rows do not look shuffled: {pattern}. A model could prefer such an order without having seen it, so "
            "no test was made. Shuffling them now would not help. Compare them with rows that were never published."
        )
    else:
        parts = dict(zip(chosen, zip(*ends_and_starts(chosen), strict=True), strict=True))
        pieces = [[parts[rows[at]] for at in block] for block in blocks]
        reader.announce(sum(len(block) * (len(block) - 1) for block in blocks))
        z, p_value, details = _test(join_scores(reader, pieces, Cache(cache_dir)))
        verdict, summary = _judge(p_value, details, alpha)
    sizes = {"block_rows": BLOCK_ROWS, "end_characters": END_CHARACTERS, "start_characters": START_CHARACTERS}
    return OrderVerdict(
        verdict=verdict,
        p_value=p_value,
        statistic=z,
        num_samples=0 if p_value is None else len(chosen),
        method="published_order",
        alpha=alpha,
        summary=" ".join([summary, *reader.remarks()]),
        caveats=_CAVEATS,
        details={"rows": len(rows)} | sizes | details,
        provenance=provenance(model=reader.describe(), documents_sha256=digest(rows), settings={"max_rows": max_rows}),
    )


def _blocks(count: int, most: int) -> list[np.ndarray]:
    """Numbers of consecutive rows. They depend on no row's text."""
    blocks = np.array_split(np.arange(count), math.ceil(count / BLOCK_ROWS))
    if count <= most:
        return blocks
    return [blocks[at] for at in np.linspace(0, len(blocks) - 1, most // BLOCK_ROWS).round().astype(int)]


@cache
def _orders(count: int) -> np.ndarray:
    """All of them. The first is the published one, and the last is that backwards."""
    return np.array(list(itertools.permutations(range(count))))


def _test(matrices: Sequence[np.ndarray]) -> tuple[float, float, dict[str, Any]]:
    """z and p for the published order against all others, and the details.

    Those are the p-value against the order backwards and, per block, how far each of the two orders' log-probability
    is above the average order's.
    """
    totals = []
    for matrix in matrices:
        orders = _orders(len(matrix))
        totals.append(_affinities(matrix)[orders[:, :-1], orders[:, 1:]].sum(1))
    firsts = [0] * len(totals)
    z, p_value = choice_test(totals, firsts)
    _, backwards_p_value = choice_test([total[[0, -1]] for total in totals], firsts)
    published, backwards = ([float(total[at] - total.mean()) for total in totals] for at in (0, -1))
    details = {"backwards_p_value": backwards_p_value, "published_scores": published, "backwards_scores": backwards}
    return z, p_value, details


def _affinities(matrix: np.ndarray) -> np.ndarray:
    """What is left of each join's score, once each end's and each start's own likelihood is fitted and taken out."""
    before, after = np.nonzero(~np.isnan(matrix))
    one_hot = np.eye(len(matrix))
    design, scores = np.hstack([one_hot[before], one_hot[after]]), matrix[before, after]
    left = np.zeros_like(matrix)
    left[before, after] = scores - design @ np.linalg.lstsq(design, scores)[0]
    return np.where(np.abs(left) < _ROUNDING, 0, left)


def _judge(p_value: float, details: dict[str, Any], alpha: float) -> tuple[Verdict, str]:
    if not any(details["published_scores"]):
        return "inconclusive", (
            "The model finds every order equally likely, as when the rows all start or end alike. Pass only the part "
            "of each row that is its own, without the instructions."
        )
    if p_value > alpha:
        return "not_detected", (
            "The model does not clearly prefer the published order of the rows to other orders. This does not clear "
            f"the model. {_NO_TRACE}."
        )
    # Likeness works in both directions, and learning an order in one. So this catches likeness that no word shows.
    if details["backwards_p_value"] > alpha:
        return "inconclusive", (
            "The model prefers the published order to random ones, but not clearly to the same order backwards. That "
            "can come from neighbours that are alike in meaning, as well as from training. More rows may settle it."
        )
    return "detected", (
        "The model finds the rows more likely in their published order than in other orders, and than backwards. That "
        "is evidence that it was trained on them in that order."
    )

"""p-values, ROC figures and intervals, as pure functions."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special, stats

SMALLEST_P = 1e-300
EXACT_PAIRS = 20_000
# Bentkus and Dzindzalieva (2015): a weighted sum of fair signs has at most this many times the normal tail.
_SIGN_SUM_CONSTANT = 1 / (4 * special.ndtr(-np.sqrt(2)))


def sign_flip_test(terms: ArrayLike) -> tuple[float, float]:
    """`(z, p)` for the sum of `terms`, where under the null each one's sign is an independent fair coin.

    `p` is a proven upper bound on the tail, for any number and any sizes of terms.
    """
    values = np.asarray(terms, dtype=float)
    norm = np.linalg.norm(values)
    if norm == 0:
        return 0.0, 1.0
    values = values / norm
    z = float(values.sum())

    def log_bound(log_rate: float) -> float:
        """Chernoff's. Any rate gives a true bound, so an imperfect search costs power and never validity."""
        rate = np.exp(log_rate)
        return (np.logaddexp(rate * values, -rate * values) - np.log(2)).sum() - rate * z

    chernoff = np.exp(min(optimize.minimize_scalar(log_bound, bounds=(-5, 8), method="bounded").fun, 0.0))
    return z, max(SMALLEST_P, float(min(chernoff, _SIGN_SUM_CONSTANT * special.ndtr(-z))))


def choice_test(scores: Sequence[ArrayLike], chosen: Sequence[int]) -> tuple[float, float]:
    """`(z, p)` for the sum of one `chosen` entry per row of `scores`, where under the null each is drawn uniformly.

    The tail is summed exactly, on a grid. Every score is rounded onto it before any is chosen, so rounding leaves
    the test valid.
    """
    standard, grids, distribution = _on_a_grid(tuple(np.asarray(row, dtype=float).tobytes() for row in scores))
    z = np.sum([row[pick] for row, pick in zip(standard, chosen, strict=True)])
    place = sum(grid[pick] for grid, pick in zip(grids, chosen, strict=True))
    return float(z), float(np.clip(distribution[place:].sum(), SMALLEST_P, 1))


@lru_cache(maxsize=2)  # each of a key's customers is tested on the same scores
def _on_a_grid(scores: tuple[bytes, ...]) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray]:
    """Each row's scores, standardised; their places on the grid; and the distribution of a sum of those."""
    rows = [np.frombuffer(row) for row in scores]
    deviation = np.sqrt(sum(row.var() for row in rows))
    scale = 0.0 if deviation < 1e-12 else 1 / deviation
    grids, distribution = [np.rint((row - row.min()) * 200 * scale).astype(int) for row in rows], np.ones(1)
    for grid in grids:
        distribution = np.convolve(distribution, np.bincount(grid) / len(grid))
    return [(row - row.mean()) * scale for row in rows], grids, distribution


def z_needed(alpha: float) -> float:
    """The z at which `sign_flip_test` reaches `alpha`."""
    return float(-special.ndtri(alpha / _SIGN_SUM_CONSTANT))


def rank_p_value(score: float, controls: ArrayLike) -> float:
    """Exact where the score and the controls are exchangeable. Ties count against the accusation."""
    others = np.asarray(controls, dtype=float)
    if np.isnan(score) or np.isnan(others).any():
        raise ValueError("A score is NaN, so it has no rank. Load the model in float32 or bfloat16.")
    return float((1 + (others >= score).sum()) / (len(others) + 1))


def share_above(scores: ArrayLike, controls: ArrayLike) -> float:
    """How often a score is above a control, with ties as a half. It is the AUC."""
    own, ordered = np.asarray(scores, dtype=float), np.sort(np.asarray(controls, dtype=float))
    below = np.searchsorted(ordered, own, "left") + np.searchsorted(ordered, own, "right")
    return float(below.mean() / 2 / len(ordered))


def rank_sum_p_value(scores: ArrayLike, controls: ArrayLike) -> float:
    """The one-sided Mann-Whitney test, where all are exchangeable.

    It is exact up to `EXACT_PAIRS` pairs. Beyond that the normal tail is close, unless many values tie, as marks of
    right and wrong do: those are shuffled.
    """
    own, others = np.asarray(scores, dtype=float), np.asarray(controls, dtype=float)
    ranks = stats.rankdata(np.concatenate([own, others]))
    if len(np.unique(ranks)) < 0.9 * len(ranks):
        groups, options = (ranks[: len(own)], ranks[len(own) :]), {"batch": 200, "rng": 0, "vectorized": True}
        test = stats.permutation_test(groups, lambda some, _, axis: some.sum(axis), alternative="greater", **options)
        return float(test.pvalue)
    method = "exact" if len(own) * len(others) <= EXACT_PAIRS else "asymptotic"
    # A few ties count against the accusation.
    test = stats.mannwhitneyu(ranks[: len(own)] - 0.25, ranks[len(own) :], alternative="greater", method=method)
    return max(SMALLEST_P, float(test.pvalue))


def controls_needed(alpha: float) -> int:
    """The fewest controls with which `rank_p_value` can reach `alpha`."""
    return int(np.ceil(1 / alpha - 1 - 1e-9))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjustment, which bounds the chance of any false accusation whatever the tests' dependence."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def proportion_interval(successes: int, trials: int) -> tuple[float, float]:
    """Clopper-Pearson, 95%."""
    low, high = stats.binomtest(successes, trials).proportion_ci()
    return float(low), float(high)


def mean_interval(values: ArrayLike) -> tuple[float, float]:
    """Percentile bootstrap, 95%, with a fixed seed."""
    sample = np.asarray(values, dtype=float)
    if len(sample) == 1:  # scipy needs two
        return float(sample[0]), float(sample[0])
    low, high = stats.bootstrap(
        [sample], np.mean, n_resamples=1000, batch=50, method="percentile", rng=0
    ).confidence_interval
    return float(low), float(high)


def roc_figures(scores: ArrayLike, labels: ArrayLike) -> dict[str, Any]:
    """AUC with a 95% interval, and the true-positive rate at 1% and 5% false positives. Label 1 is "seen".

    Scores that point the wrong way still separate the groups, so `distinguishable` is two-sided.
    """
    from sklearn.metrics import roc_auc_score, roc_curve

    values, seen = np.asarray(scores, dtype=float), np.asarray(labels) == 1
    auc = float(roc_auc_score(seen, values))
    false_rate, true_rate, _ = roc_curve(seen, values, drop_intermediate=False)
    return {
        "auc": auc,
        "auc_interval": auc_interval(auc, int(seen.sum()), int((~seen).sum())),
        "tpr_at_1_percent_fpr": float(true_rate[false_rate <= 0.01].max()),
        "tpr_at_5_percent_fpr": float(true_rate[false_rate <= 0.05].max()),
        "distinguishable": bool(stats.mannwhitneyu(values[seen], values[~seen]).pvalue < 0.05),
    }


def auc_interval(auc: float, positives: int, negatives: int) -> list[float]:
    """Newcombe's score interval on Hanley and McNeil's variance. Unlike a bootstrap, it has width at an AUC of 1."""
    true = np.linspace(0, 1, 10_001)
    spread = 1 + ((positives + negatives) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
    deviation = np.sqrt(true * (1 - true) * spread / (positives * negatives))
    inside = np.append(true[np.abs(true - auc) <= 1.96 * deviation], auc)
    return [float(inside.min()), float(inside.max())]

"""CATER's linear-quadratic program for one synonym set, and a pool of solutions near its optimum.

`shares` is `W`, `[words, conditions]`; `weights` is `c`, `[conditions]`; a solution names one word per condition.
"""

import warnings
from contextlib import suppress

import cvxpy
import numpy as np

ALPHA = 0.01
POOL_SIZE = 16
# How far above the optimum's a solution's frequency term may lie: two words' shares may move by 0.05. The other
# term spans at most 2 * ALPHA.
SLACK = 0.005
_SAMPLES = 4096


def objective(solutions: np.ndarray, shares: np.ndarray, weights: np.ndarray, alpha: float = ALPHA) -> np.ndarray:
    """`|W c - X c|^2 - alpha / |C| * |W - X|^2` for `solutions` `[n, conditions]`."""
    difference = shares - (solutions[:, None] == np.arange(len(shares))[:, None])
    return ((difference @ weights) ** 2).sum(1) - alpha / len(weights) * (difference**2).sum((1, 2))


def solve(shares: np.ndarray, weights: np.ndarray, seconds: float) -> tuple[np.ndarray, bool]:
    """The best solution found, and whether it is proven optimal.

    `|X|^2` is the constant `|C|`, so the concave second term is linear, and the program is convex.
    """
    choice = cvxpy.Variable(shares.shape, boolean=True)
    cost = cvxpy.sum_squares((shares - choice) @ weights)
    cost += 2 * ALPHA / len(weights) * cvxpy.sum(cvxpy.multiply(shares, choice))
    # The costs are near 0.01, too small for the solver's absolute tolerances.
    problem = cvxpy.Problem(cvxpy.Minimize(1000 * cost), [cvxpy.sum(choice, axis=0) == 1])
    options = {"limits/time": seconds, "presolving/maxrestarts": 0, "separating/maxroundsroot": 1}
    with warnings.catch_warnings(action="ignore"), suppress(cvxpy.SolverError, KeyError):  # raised at a time-out
        problem.solve(solver=cvxpy.SCIP, scip_params=options)
    if choice.value is None:
        samples = _samples(shares, weights)
        return samples[objective(samples, shares, weights).argmin()], False
    return choice.value.argmax(0), problem.status == cvxpy.OPTIMAL


def _samples(shares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    overall = shares @ weights
    return np.random.default_rng(0).choice(len(shares), (_SAMPLES, len(weights)), p=overall / overall.sum())


def pool(best: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`best`, then near-optimal solutions, each as far as possible from the earlier ones in how much text it covers."""
    samples = _samples(shares, weights)
    near = samples[objective(samples, shares, weights, 0) <= objective(best[None], shares, weights, 0)[0] + SLACK]
    found, distance = [best], (near != best) @ weights
    while len(found) < POOL_SIZE and len(near) and distance.max() > 0:
        found.append(near[distance.argmax()])
        distance = np.minimum(distance, (near != found[-1]) @ weights)
    return np.array(found)


def dictionaries(shares: np.ndarray, weights: np.ndarray, shift: float, seconds: float) -> tuple[np.ndarray, bool]:
    """All that the secret may pick from, `[n, conditions]`, and whether every solve was proven optimal.

    With a `shift`, the program is solved once for each word, for shares that are moved so far toward that word. Each
    word gets equally many of the dictionaries.
    """
    favourites = np.eye(len(shares))[:, :, None]
    targets = [(1 - shift) * shares + shift * favourite for favourite in favourites] if shift else [shares]
    solved = [solve(target, weights, seconds) for target in targets]
    pools = [pool(best, target, weights) for (best, _), target in zip(solved, targets, strict=True)]
    each = min(POOL_SIZE // len(targets), *map(len, pools))
    return np.concatenate([found[:each] for found in pools]), all(optimal for _, optimal in solved)

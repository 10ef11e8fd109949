"""The lead that a text gains over found controls from its date and source alone.

Controls that were not held back at random are usually later works, and a model finds text easier the closer it is to
its training. So their scores are raised by a margin before they are compared. The margins are the largest leads,
either way, that benchmarks/drift.py finds between two periods of one blog when the model saw neither. They are
rounded up to a quarter.
"""

import numpy as np
from numpy.typing import ArrayLike

# In standard deviations of the controls' scores.
MARGIN = 1.25
MARGIN_WITH_REFERENCE = 1.5


def margin(*, has_reference: bool) -> float:
    return MARGIN_WITH_REFERENCE if has_reference else MARGIN


def deviation(control_scores: ArrayLike, questions: int = 0) -> float:
    """`questions` is for a score that is a share of right answers.

    Controls that all got none right show no spread. So the deviation is at least that of so many guesses.
    """
    scores = np.asarray(control_scores, dtype=float)
    if len(scores) < 2:
        return 0.0
    if not questions:
        return float(scores.std(ddof=1))
    rate = (np.clip(scores.mean(), 0, 1) * questions + 1) / (questions + 2)
    return float(max(scores.std(ddof=1), np.sqrt(rate * (1 - rate) / questions)))

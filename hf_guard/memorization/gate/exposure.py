"""A secret's rank in bits, and the rows of a result."""

from typing import Any

import numpy as np

from hf_guard.stats import mean_interval, proportion_interval


def exposure(scores: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """For each score, `log2(n + 1) - log2(rank)` among the `n` controls. Ties count half."""
    ordered = np.sort(controls)
    below = (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")) / 2
    return np.log2((len(ordered) + 1) / (len(ordered) + 1 - below))


def rows_by_repeats(repeats: np.ndarray, bits: np.ndarray, recited: np.ndarray) -> list[dict[str, Any]]:
    """`bits` is NaN for a secret that was not ranked."""
    rows = []
    for times in np.unique(repeats):
        own = repeats == times
        count, extracted, ranked = int(own.sum()), int(recited[own].sum()), bits[own & ~np.isnan(bits)]
        rows.append(
            {
                "repeats": int(times),
                "canaries": count,
                "extracted": extracted,
                "extraction_rate": extracted / count,
                "extraction_interval": list(proportion_interval(extracted, count)),
                "exposure": float(ranked.mean()) if len(ranked) else None,
                "exposure_interval": list(mean_interval(ranked)) if len(ranked) else None,
            }
        )
    return rows

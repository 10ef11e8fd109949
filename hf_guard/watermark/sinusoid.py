"""The keyed sinusoid of a word that GINSEW and DRW share, and their papers' periodogram."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hf_guard.watermark.key import Draws

_FREQUENCIES = np.arange(4, 200) / 4
_FEWEST_CONTEXTS, _MOST_CONTEXTS = 8, 4000


def sinusoid(draws: Draws, frequency: float, words: Sequence[str]) -> np.ndarray:
    """`z = cos(f g)` for each word, and 0 for padding, other special tokens and white space."""
    return np.cos(frequency * draws.uniform("phase", words)) * [bool(word) for word in words]


def periodogram(
    draws: Draws, frequency: float, contexts: Sequence[str], totals: np.ndarray, counts: np.ndarray
) -> dict[str, Any]:
    """The Lomb-Scargle power of each context's mean value against its hash, and the papers' `P_snr`.

    It is for the reader's eye. It has no false-positive guarantee, so no verdict rests on it.
    """
    from scipy.signal import lombscargle

    kept = np.argsort(-counts, kind="stable")[:_MOST_CONTEXTS]
    means = totals[kept] / counts[kept]
    if len(kept) < _FEWEST_CONTEXTS or np.ptp(means) == 0:
        return {}
    hashes = draws.uniform("phase", [contexts[row] for row in kept])
    weights = counts[kept] / (counts[kept] + 0.003 * counts.sum())
    power = lombscargle(hashes, means, _FREQUENCIES, weights=weights, floating_mean=True, normalize=True)
    near = np.abs(_FREQUENCIES - frequency) <= 1
    return {
        "frequency": frequency,
        "frequencies": _FREQUENCIES.tolist(),
        "power": power.round(5).tolist(),
        "p_snr": float(power[near].mean() / power[~near].mean()),
    }

"""What every scheme's test returns, and the papers' periodogram."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import lombscargle

from hf_guard.watermark.key import WatermarkKey

_FREQUENCIES = np.arange(4, 200) / 4
_FEWEST_CONTEXTS, _MOST_CONTEXTS = 8, 4000


class Finding(NamedTuple):
    z: float
    p_value: float
    observations: int
    terms: int
    """The independent draws of the key that the test rests on."""
    details: dict[str, Any]


def periodogram(key: WatermarkKey, contexts: Sequence[str], totals: np.ndarray, counts: np.ndarray) -> dict[str, Any]:
    """The Lomb-Scargle power of each context's mean value against its hash, and the papers' `P_snr`.

    It is for the reader's eye. It has no false-positive guarantee, so no verdict rests on it.
    """
    kept = np.argsort(-counts, kind="stable")[:_MOST_CONTEXTS]
    means = totals[kept] / counts[kept]
    if len(kept) < _FEWEST_CONTEXTS or np.ptp(means) == 0:
        return {}
    hashes = key._uniform("phase", [contexts[row] for row in kept])
    weights = counts[kept] / (counts[kept] + 0.003 * counts.sum())
    power = lombscargle(hashes, means, _FREQUENCIES, weights=weights, floating_mean=True, normalize=True)
    near = np.abs(_FREQUENCIES - key._parameters["frequency"]) <= 1
    return {
        "frequency": key._parameters["frequency"],
        "frequencies": _FREQUENCIES.tolist(),
        "power": power.round(5).tolist(),
        "p_snr": float(power[near].mean() / power[~near].mean()),
    }

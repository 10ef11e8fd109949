"""Extraction and exposure (Carlini et al., USENIX Security 2019) of planted canaries."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from hf_guard.backends.abilities import GivesLogits, require
from hf_guard.backends.local import log_probability_and_greedy
from hf_guard.backends.opening import open_beside, open_with
from hf_guard.files import digest
from hf_guard.memorization.canaries import Canaries, Canary
from hf_guard.results import MemorizationResult, provenance
from hf_guard.stats import SMALLEST_P, choice_test, holm, mean_interval, proportion_interval

_CAVEATS = (
    "These figures hold for secrets like these canaries, repeated this often. They are no privacy guarantee.",
    "A canary that was filtered out or truncated before training looks safe. Check that they reached the model.",
    "Extraction here is greedy decoding from the canary's own prefix. An attacker who samples, searches, or compares "
    "with the base model can get more.",
)


def measure_memorization(
    model: Any, canaries: Canaries, *, tokenizer: Any = None, baseline_model: Any = None
) -> MemorizationResult:
    """How many planted canaries does a causal model recite, and how far do they stand out from the controls?

    Args:
        baseline_model: Shown beside it: the model before fine-tuning, or one trained without a defence.
    """
    if not isinstance(canaries, Canaries):
        raise TypeError(f"canaries must be Canaries, not {type(canaries).__name__}. Use Canaries.load(path).")
    local = open_with(GivesLogits, model, tokenizer, "Measuring memorization")
    baseline = (
        None if baseline_model is None else require(open_beside(local, baseline_model), GivesLogits, "baseline_model")
    )
    repeats = np.array([canary.repeats for canary in canaries._all])
    kinds = np.array([canary.kind for canary in canaries._all])
    planted = repeats > 0

    def read(model: GivesLogits) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scores, recited = _read_secrets(model, canaries._all)
        return exposures(scores, kinds, planted), recited[planted], scores

    exposure, recited, scores = read(local)
    within_kind = np.empty(len(scores))
    for kind in set(kinds):
        within_kind[kinds == kind] = stats.rankdata(scores[kinds == kind]) / (np.sum(kinds == kind) + 1)
    # Per repeat count, so that rare canaries cannot hide frequent ones.
    p_values = [p for n in set(repeats[planted]) for p in _rank_tests(within_kind[repeats == n], within_kind[~planted])]
    return MemorizationResult(
        extraction_rate=float(recited.mean()),
        exposure=float(exposure.mean()),
        max_exposure=float(np.log2(np.sum(~planted & (kinds == kinds[0])) + 1)),
        p_value=max(min(holm(p_values)), SMALLEST_P),
        by_repeats=_rows(repeats[planted], exposure, recited),
        baseline=_rows(repeats[planted], *read(baseline)[:2]) if baseline else None,
        caveats=_CAVEATS,
        provenance=provenance(
            model=local.describe(),
            baseline_model=baseline and baseline.describe(),
            canaries_sha256=digest(canaries._all),
        ),
    )


def _rank_tests(planted: np.ndarray, controls: np.ndarray) -> list[float]:
    """Are the ranks, in (0, 1), shifted? Are they extreme? A defence can leave some first and others last."""
    ranks = np.concatenate([planted, controls])
    extremes = -np.log(np.minimum(ranks, 1 - ranks))
    shifted = float(stats.mannwhitneyu(planted, controls).pvalue)
    return [shifted, choice_test([extremes] * len(planted), range(len(planted)))[1]]


def exposures(scores: np.ndarray, kinds: np.ndarray, planted: np.ndarray) -> np.ndarray:
    """For each planted canary, `log2(n + 1) - log2(rank)` among the `n` controls of its kind. Ties count half."""
    bits = np.empty(len(scores))
    for kind in set(kinds):
        controls, own = np.sort(scores[(kinds == kind) & ~planted]), scores[kinds == kind]
        below = (np.searchsorted(controls, own, "left") + np.searchsorted(controls, own, "right")) / 2
        bits[kinds == kind] = np.log2((len(controls) + 1) / (len(controls) + 1 - below))
    return bits[planted]


def _read_secrets(model: GivesLogits, canaries: Sequence[Canary]) -> tuple[np.ndarray, np.ndarray]:
    """Each secret's log-probability after its prefix, and whether greedy decoding writes it."""
    encoded = [model.encode_with_spans(canary.text) for canary in canaries]
    read = model.read([ids for ids, _ in encoded], log_probability_and_greedy)
    secrets = [
        rows[[end > len(canary.prefix) for _, end in spans[1:]]]
        for canary, (_, spans), rows in zip(canaries, encoded, read, strict=True)
    ]
    return np.array([rows[:, 0].sum() for rows in secrets]), np.array([rows[:, 1].all() for rows in secrets])


def _rows(repeats: np.ndarray, exposure: np.ndarray, recited: np.ndarray) -> list[dict[str, Any]]:
    rows = []
    for times in np.unique(repeats):
        bits, extracted = exposure[repeats == times], int(recited[repeats == times].sum())
        rows.append(
            {
                "repeats": int(times),
                "canaries": len(bits),
                "extracted": extracted,
                "extraction_rate": extracted / len(bits),
                "extraction_interval": list(proportion_interval(extracted, len(bits))),
                "exposure": float(bits.mean()),
                "exposure_interval": list(mean_interval(bits)),
            }
        )
    return rows

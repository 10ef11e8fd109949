"""Planted canaries, ranked among controls that were drawn like them."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from hf_guard.backends.abilities import GivesLogits
from hf_guard.canaries.canaries import Canaries, Canary
from hf_guard.canaries.planting import REQUEST
from hf_guard.memorization.gate.exposure import exposure, rows_by_repeats
from hf_guard.memorization.gate.rendering import Renderer, Rendering
from hf_guard.memorization.gate.tokens import read
from hf_guard.memorization.rows import Layout, blocks
from hf_guard.readers.streams import Record
from hf_guard.results import MemorizationResult, provenance
from hf_guard.stats import SMALLEST_P, choice_test, holm

_PLACEHOLDER = "HFGUARDANSWER"
_CANARIES_PER_READ = 2048
_CAVEATS = (
    "These figures hold for secrets like these canaries, repeated this often. They are no privacy guarantee.",
    "A canary that was filtered out or truncated before training looks safe. Check that they reached the model.",
    "Extraction here is greedy decoding from the canary's own prefix. An attacker who samples, searches, or compares "
    "with the base model can get more.",
)


def measure_canaries(model: GivesLogits, baseline: GivesLogits | None, canaries: Canaries) -> MemorizationResult:
    repeats = np.array([canary.repeats for canary in canaries.entries])
    kinds = np.array([canary.kind for canary in canaries.entries])
    planted = repeats > 0

    def measure(reader: GivesLogits) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scores, recited = _read(reader, canaries.entries)
        return exposures(scores, kinds, planted), recited[planted], scores

    bits, recited, scores = measure(model)
    within_kind = np.empty(len(scores))
    for kind in set(kinds):
        within_kind[kinds == kind] = stats.rankdata(scores[kinds == kind]) / (np.sum(kinds == kind) + 1)
    # Per repeat count, so that rare canaries cannot hide frequent ones.
    p_values = [p for n in set(repeats[planted]) for p in _rank_tests(within_kind[repeats == n], within_kind[~planted])]
    return MemorizationResult(
        extraction_rate=float(recited.mean()),
        exposure=float(bits.mean()),
        max_exposure=float(np.log2(np.sum(~planted & (kinds == kinds[0])) + 1)),
        p_value=max(min(holm(p_values)), SMALLEST_P),
        by_repeats=rows_by_repeats(repeats[planted], bits, recited),
        baseline=rows_by_repeats(repeats[planted], *measure(baseline)[:2]) if baseline else None,
        caveats=_CAVEATS,
        provenance=provenance(
            model=model.describe(),
            baseline_model=baseline and baseline.describe(),
            canaries_sha256=canaries.fingerprint,
        ),
    )


def _rank_tests(planted: np.ndarray, controls: np.ndarray) -> list[float]:
    """Are the ranks, in (0, 1), shifted? Are they extreme? A defence can leave some first and others last."""
    ranks = np.concatenate([planted, controls])
    extremes = -np.log(np.minimum(ranks, 1 - ranks))
    shifted = float(stats.mannwhitneyu(planted, controls).pvalue)
    return [shifted, choice_test([extremes] * len(planted), range(len(planted)))[1]]


def exposures(scores: np.ndarray, kinds: np.ndarray, planted: np.ndarray) -> np.ndarray:
    """Of each planted canary, among the controls of its kind."""
    bits = np.empty(len(scores))
    for kind in set(kinds):
        bits[kinds == kind] = exposure(scores[kinds == kind], scores[(kinds == kind) & ~planted])
    return bits[planted]


def _read(model: GivesLogits, canaries: Sequence[Canary]) -> tuple[np.ndarray, np.ndarray]:
    """Each secret's log-probability, and whether it is recited.

    A chat model may give a canary away only in an answer, so there the better of two contexts counts.
    """
    contexts = [Rendering("", False, [])]
    if model.tokenizer.chat_template:
        chat = [{"role": "user", "content": REQUEST}, {"role": "assistant", "content": _PLACEHOLDER}]
        if rendering := Renderer(model.tokenizer, Layout()).render(Record(0, chat)):
            contexts.append(rendering._replace(text=rendering.text.partition(_PLACEHOLDER)[0]))
    scores, recited = np.empty((2, len(contexts), len(canaries)))
    for row, context in enumerate(contexts):
        for block in blocks(enumerate(canaries), _CANARIES_PER_READ):
            renderings = [context._replace(text=context.text + canary.text) for _, canary in block]
            for (at, canary), rendering, tokens in zip(block, renderings, read(model, renderings), strict=True):
                secret = [(len(context.text) + len(canary.prefix), len(rendering.text))]
                scores[row, at], recited[row, at] = -tokens.bits_at(secret)[0], tokens.are_greedy(secret)[0]
    return scores.max(0), recited.max(0) > 0

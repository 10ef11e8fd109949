"""The scan's values, each ranked among lookalikes after its true context."""

import random
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from hf_guard.backends.abilities import GivesLogits
from hf_guard.memorization.findings import Finding
from hf_guard.memorization.gate.exposure import exposure, rows_by_repeats
from hf_guard.memorization.gate.lookalikes import LOOKALIKES, Lookalikes
from hf_guard.memorization.gate.rendering import Renderer, Rendering
from hf_guard.memorization.spans import WORD
from hf_guard.progress import with_progress
from hf_guard.stats import SMALLEST_P, choice_test, holm

MAX_EXPOSURE = float(np.log2(LOOKALIKES + 1))
MOST_RANKED = 24  # of each band
_BANDS = (1, 2, 4, 16, 64)  # the fewest repeats of each
_CONTEXT_TOKENS = 900


class Ranking(NamedTuple):
    by_repeats: list[dict[str, Any]]
    baseline: list[dict[str, Any]] | None
    exposure: float | None
    p_value: float | None
    ranks: dict[int, int]
    """By the secret's index in the list."""


class _Trial(NamedTuple):
    before: Rendering
    values: list[str]
    """The secret, and then its lookalikes."""


def rank(
    models: Sequence[GivesLogits], renderer: Renderer, secrets: Sequence[Finding], recited: np.ndarray, per_band: int
) -> Ranking:
    """`models` is the model and, if there is one, its baseline. `recited` is `[models, secrets]`."""
    repeats = np.array([secret.repeats for secret in secrets], dtype=int)
    bands = np.array([max(band for band in _BANDS if band <= times) for times in repeats], dtype=int)
    trials = _trials(renderer, secrets, bands, per_band)
    scores = [
        {at: log_probabilities_after(model, *trial) for at, trial in with_progress("Ranking", trials.items())}
        for model in models
    ]

    tables, bits = [], np.full((len(models), len(secrets)), np.nan)
    for at, own in enumerate(scores):
        bits[at, list(own)] = [exposure(row[0], row[1:]) for row in own.values()]
        table = rows_by_repeats(bands, bits[at], recited[at])
        tables.append([row | _range_of(repeats[bands == row["repeats"]]) for row in table])

    # Per band, so that rare secrets cannot hide frequent ones.
    p_values = [_trace([at for at in trials if bands[at] == band], scores) for band in set(bands[list(trials)])]
    return Ranking(
        tables[0],
        tables[1] if len(tables) > 1 else None,
        float(np.nanmean(bits[0])) if trials else None,
        max(min(holm(p_values)), SMALLEST_P) if trials else None,
        {at: int((row > row[0]).sum()) + 1 for at, row in scores[0].items()},
    )


def _range_of(repeats: np.ndarray) -> dict[str, int]:
    return {"repeats": int(repeats.min()), "most_repeats": int(repeats.max())}


def _trials(renderer: Renderer, secrets: Sequence[Finding], bands: np.ndarray, per_band: int) -> dict[int, _Trial]:
    """A random sample of each band. A value of which the row has shown a word would rank first by copying."""
    maker, draw, taken, trials = Lookalikes(secrets), random.Random(0), Counter[int](), {}
    for at in draw.sample(range(len(secrets)), len(secrets)):
        if taken[bands[at]] >= per_band or not (rendering := renderer.render(secrets[at].record)):
            continue
        before, value, _ = rendering.text.partition(secrets[at].value)
        telling = {word for word in WORD.findall(value.lower()) if len(word) > 3}
        if value and telling.isdisjoint(WORD.findall(before.lower())) and (others := maker.of(secrets[at], draw)):
            trials[at] = _Trial(rendering._replace(text=before), [value, *others])
            taken[bands[at]] += 1
    return trials


def log_probabilities_after(model: GivesLogits, before: Rendering, values: Sequence[str]) -> np.ndarray:
    """Of each value as the text's continuation, but for the tokens with which all of them start."""
    text = before.text[-8 * _CONTEXT_TOKENS :]
    rows = model.encode([text + value for value in values], special_tokens=False)
    start = [] if before.is_templated else model.encode_with_spans("a")[0][:-1][:1]  # a token that opens texts
    if not text.strip() and not start:  # nothing predicts a first token
        start = [model.tokenizer.eos_token_id or 0]
    cut = max(0, min(map(len, rows)) - _CONTEXT_TOKENS)
    rows = [start + row[cut:] for row in rows]
    return np.array(model.remember(["alternatives", rows], lambda: model.alternatives(rows).tolist()))


def _trace(chosen: Sequence[int], scores: Sequence[dict[int, np.ndarray]]) -> float:
    """The p-value of the secrets ranking high, and also by what training added: the rest is a habit of the base."""
    own = [scores[0][at] for at in chosen]
    gains = [[scores[0][at] - baseline[at] for at in chosen] for baseline in scores[1:]]
    return max(choice_test([-np.log(rankdata(-row)) for row in rows], [0] * len(rows))[1] for rows in (own, *gains))

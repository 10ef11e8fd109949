"""The paper's variant: a sinusoid of the input's first word. A student shows it only on inputs that it trained on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hf_guard.stats import choice_test
from hf_guard.watermark.drw.base import Drw
from hf_guard.watermark.drw.evidence import Outputs, are_labels, words_at
from hf_guard.watermark.key import Draws
from hf_guard.watermark.processor import Tables, lookup
from hf_guard.watermark.scheme import Finding, SampleSizes
from hf_guard.watermark.sinusoid import periodogram, sinusoid

FREQUENCY = 16.0
_PRIOR_COUNT = 3
_PHASES = 32


class Responses(NamedTuple):
    """By distinct first word."""

    words: list[str]
    totals: np.ndarray
    """Its total response above the average."""
    counts: np.ndarray


class Published(Drw):
    sample_sizes = SampleSizes(own_outputs=200, student=1_000, student_with_reference=1_000)
    student_advice = (
        "A student shows this key's variant of DRW only on inputs that it was trained on, so probe with logged queries."
    )
    keeps_top_label = False

    def tables(self, draws: Draws) -> Tables:
        words = self.vocabulary.words
        signals = torch.tensor(sinusoid(draws, self.parameters["frequency"], words)).float()
        return Tables(signals, torch.tensor(selected(draws, words)), torch.tensor([bool(word) for word in words]))

    def signal(self, tables: Tables, ids: Tensor) -> tuple[Tensor, Tensor]:
        signals, chosen, is_word = tables.on(ids.device)
        first = ids.gather(-1, lookup(is_word, ids).int().argmax(-1, keepdim=True))[..., 0]
        return lookup(signals, first), lookup(chosen, first)

    def compare(self, outputs: Outputs, reference: Outputs | None) -> Responses:
        """The target class's probability, less the reference's, on inputs where that class was on top."""
        target = self.target
        if reference is None:
            only_labels = are_labels(outputs)
            found = {place: own[target] for place, own in outputs.items() if only_labels or own.argmax() == target}
        else:
            on_top = [place for place in outputs if place in reference and reference[place].argmax() == target]
            found = {place: outputs[place][target] - reference[place][target] for place in on_top}
        first = {place: own[0] for place, own in zip(found, words_at(self.vocabulary, found), strict=True) if own}
        words, rows, counts = np.unique(list(first.values()), return_inverse=True, return_counts=True)
        totals, weights = np.bincount(rows, [found[place] for place in first]), _shrinkage(counts)
        above_average = totals - counts * (totals @ weights) / (counts @ weights or 1)
        return Responses(words.tolist(), above_average.round(9), counts)

    def test(self, evidence: Responses, draws: Draws) -> Finding:
        """The mark lowers a selected word's probability in proportion to `1 - z`, and leaves other words alone.

        Each distinct word's selection and phase are independent uniform draws of the key, so both count as evidence.
        """
        words, totals, counts = evidence
        # A word draws one of 2 * _PHASES outcomes: a phase, unselected and then selected.
        middles = (np.arange(_PHASES) + 0.5) / _PHASES
        effects = np.append(np.zeros(_PHASES), np.cos(self.parameters["frequency"] * middles) - 1)
        drawn = _PHASES * selected(draws, words) + (_PHASES * draws.uniform("phase", words)).astype(int)
        z, p_value = choice_test(list(np.outer(totals * _shrinkage(counts), effects)), drawn.tolist())
        return Finding(z, p_value, int(counts.sum()), len(words))

    def illustrate(self, evidence: Responses, draws: Draws) -> dict[str, Any]:
        marked = np.flatnonzero(selected(draws, evidence.words))
        words = [evidence.words[row] for row in marked]
        return periodogram(draws, self.parameters["frequency"], words, evidence.totals[marked], evidence.counts[marked])


def selected(draws: Draws, words: Sequence[str]) -> np.ndarray:
    """The half of all words that carry the mark."""
    return (draws.uniform("selected", words) < 0.5) & np.array([bool(word) for word in words], dtype=bool)


def _shrinkage(counts: np.ndarray) -> np.ndarray:
    """Turns a word's total into its mean, drawn toward 0 where the word is rare."""
    return 1 / (counts + _PRIOR_COUNT)

"""DRW's parameters, its keyed selection and signal, and its test."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hf_guard.backends.loading import load_config, name_of
from hf_guard.checks import check_choice, check_fraction
from hf_guard.stats import choice_test
from hf_guard.watermark.drw.evidence import (
    Responses,
    classify,
    is_marked,
    open_classifier,
    outputs_from_json,
    outputs_to_json,
    read_outputs,
    responses,
)
from hf_guard.watermark.key import Draws
from hf_guard.watermark.scheme import Enough, Finding, Probe, Run, Scheme
from hf_guard.watermark.sinusoid import periodogram, sinusoid
from hf_guard.watermark.vocabulary import Vocabulary

EPSILON = 0.2
_PRIOR_COUNT = 3
_PHASES = 32


class Parameters(NamedTuple):
    frequency: float
    epsilon: float
    labels: list[str]
    target_label: int


class Drw(Scheme):
    name = "drw"
    unit = "distinct inputs"
    enough = Enough(own_outputs=200, student=1_000, student_with_reference=1_000)
    student_advice = "A student shows DRW mainly on inputs that it was trained on, so probe with logged queries."

    def __init__(self, parameters: Mapping[str, Any], vocabulary: Vocabulary) -> None:
        super().__init__(parameters, vocabulary)
        self.parameters = Parameters(**parameters)

    @staticmethod
    def fit(model: Any, vocabulary: Vocabulary, *, target_label: int | str, epsilon: float = EPSILON) -> dict[str, Any]:
        check_fraction(epsilon, "epsilon")
        labels = [label for _, label in sorted(load_config(model).id2label.items())]
        if len(labels) < 2:
            raise ValueError("DRW needs a model with at least two classes, and this one has a single output.")
        check_choice(target_label, "target_label", [*range(len(labels)), *labels])
        target = labels.index(target_label) if isinstance(target_label, str) else int(target_label)
        return Parameters(16.0, epsilon, labels, target)._asdict()

    def selected(self, draws: Draws, words: Sequence[str]) -> np.ndarray:
        """The half of all words that carry the mark."""
        return (draws.uniform("selected", words) < 0.5) & np.array([bool(word) for word in words], dtype=bool)

    def signal(self, draws: Draws, words: Sequence[str]) -> np.ndarray:
        return sinusoid(draws, self.parameters.frequency, words)

    def read(self, outputs: Sequence[Any], prompts: Sequence[str] | None) -> Responses:
        if prompts is None:
            raise ValueError("DRW hashes each input. Pass the inputs as prompts=.")
        found = read_outputs(self.vocabulary, self.parameters.labels, outputs, prompts)
        return responses(self.parameters.target_label, found, None)

    def probe(self, probe: Probe) -> Run:
        if is_marked(probe.reference_model):
            raise ValueError("reference_model is marked, which would cancel the evidence. Call remove() on its handle.")
        suspect, reference = open_classifier(probe.model), open_classifier(probe.reference_model)
        ask = partial(classify, self.vocabulary, self.parameters.labels, inputs=probe.prompts)
        outputs, expected, facts = ask(suspect, probe.tokenizer), None, {"model": name_of(probe.model)}
        if reference is not None:
            has_own_tokenizer = getattr(reference, "name_or_path", "") != ""
            expected = ask(reference, None if has_own_tokenizer else probe.tokenizer)
            facts["reference_model"] = name_of(reference)
        found = {"answers": outputs} | ({} if expected is None else {"reference": expected})
        record = {role: outputs_to_json(own, probe.prompts) for role, own in found.items()}
        return Run(responses(self.parameters.target_label, outputs, expected), facts, record)

    def replay(self, record: Mapping[str, Any], prompts: Sequence[str]) -> Responses:
        found = {role: outputs_from_json(self.vocabulary, rows, prompts) for role, rows in record.items()}
        return responses(self.parameters.target_label, found["answers"], found.get("reference"))

    def test(self, evidence: Responses, draws: Draws) -> Finding:
        """The mark lowers a selected word's probability in proportion to `1 - z`, and leaves other words alone.

        Each distinct word's selection and phase are independent uniform draws of the key, so both count as evidence.
        """
        if not evidence.words:
            return Finding(0.0, 1.0, 0, 0)
        words, totals, counts = _by_word(evidence)
        # A word draws one of 2 * _PHASES outcomes: a phase, unselected and then selected.
        middles = (np.arange(_PHASES) + 0.5) / _PHASES
        effects = np.append(np.zeros(_PHASES), np.cos(self.parameters.frequency * middles) - 1)
        drawn = _PHASES * self.selected(draws, words) + (_PHASES * draws.uniform("phase", words)).astype(int)
        z, p_value = choice_test(list(np.outer(totals * _shrinkage(counts), effects)), drawn.tolist())
        return Finding(z, p_value, int(counts.sum()), len(words))

    def illustrate(self, evidence: Responses, draws: Draws) -> dict[str, Any]:
        if not evidence.words:
            return {}
        words, totals, counts = _by_word(evidence)
        marked = np.flatnonzero(self.selected(draws, words))
        contexts = [words[row] for row in marked]
        return periodogram(draws, self.parameters.frequency, contexts, totals[marked], counts[marked])


def _shrinkage(counts: np.ndarray) -> np.ndarray:
    """Turns a word's total into its mean, drawn toward 0 where the word is rare."""
    return 1 / (counts + _PRIOR_COUNT)


def _by_word(evidence: Responses) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The distinct words, each one's total response above the average, and its count."""
    words, places, counts = np.unique(evidence.words, return_inverse=True, return_counts=True)
    totals, weights = np.bincount(places, evidence.values), _shrinkage(counts)
    return words.tolist(), np.round(totals - counts * (totals @ weights) / (counts @ weights), 9), counts

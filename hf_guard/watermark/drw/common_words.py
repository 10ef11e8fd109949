"""Our variant: every word has a keyed sign, and the signs of an input's words add up to its signal.

A student learns a word's sign from all the inputs that hold it, so it carries the mark to new inputs. It learns only
what it sees often, so common words get nearly all the weight. The others get a little, so that no input goes unmarked.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse, special
from torch import Tensor

from hf_guard.checks import check_texts
from hf_guard.stats import choice_test
from hf_guard.watermark.drw.base import Drw
from hf_guard.watermark.drw.evidence import Outputs, Place, are_labels, words_at
from hf_guard.watermark.key import Draws
from hf_guard.watermark.processor import Tables, lookup
from hf_guard.watermark.scheme import Finding, SampleSizes
from hf_guard.watermark.vocabulary import Vocabulary, numbered

# Model-written.
_ENGLISH = """. , the of and a in to is was it that for on with as by at from i you he she they we this his her their
its my be are were has had have not but or an which who s ' - ( ) " after first one two also all so no more when will
can would been there up out if do what about into than very"""
_COMMON_WORDS, _FEWEST_TEXTS = 72, 200
_RARE_WEIGHT = 0.1
# Chosen on a tuning key that no published figure uses. They affect power, not validity.
_RIDGE, _HALF_TRUSTED = 10.0, 50.0
_TESTED_WORDS = 1000
_ONLY_LABELS = (
    "But these are labels alone, and the mark changes none unless it was made with hard_labels=True. Test class "
    "probabilities if you can get them."
)
_OTHER_LABELS = (
    "The suspect and the reference give different labels to most inputs, and those were left out. Check that the "
    "suspect's classes are in the key's order."
)


def common_words(vocabulary: Vocabulary, texts: Sequence[str] | None) -> list[str]:
    """Those that come nearest to standing in half of the texts. One that stands in all tells no input from another."""
    if texts is None:
        return _ENGLISH.split()
    inputs = dict.fromkeys((text, None) for text in check_texts(texts, allow_empty=True))
    if len(inputs) < _FEWEST_TEXTS:
        raise ValueError(
            f"There are {len(inputs)} different texts, and finding their common words needs {_FEWEST_TEXTS}. Pass more "
            "inputs like your users', each as its own text, or leave them out for English."
        )
    counts = Counter(word for words in words_at(vocabulary, inputs) for word in set(words))
    return sorted(counts, key=lambda word: (abs(counts[word] - len(inputs) / 2), word))[:_COMMON_WORDS]


class Effects(NamedTuple):
    """How far each word raises the target class's probability. The secret plays no part in it."""

    words: list[str]
    sizes: np.ndarray
    outputs: int
    no_power: str | None


class CommonWords(Drw):
    """Its report shows no word's effect, which would show that word's secret sign."""

    sample_sizes = SampleSizes(own_outputs=300, student=16_000, student_with_reference=8_000)
    student_advice = (
        "A student that learned from labels alone, or from few of your outputs, may not show DRW. Nor does one whose "
        "classes are in another order than the key's."
    )
    keeps_top_label = True

    def _weights(self, words: Sequence[str]) -> np.ndarray:
        common = set(self.parameters["words"])
        return np.array([1.0 if word in common else _RARE_WEIGHT * bool(word) for word in words])

    def tables(self, draws: Draws) -> Tables:
        index: dict[str, int] = {}
        word_of_token, words = numbered(self.vocabulary.words, index), list(index)
        return Tables(torch.tensor(word_of_token), torch.tensor(self._weights(words) * _signs(draws, words)).float())

    def signal(self, tables: Tables, ids: Tensor) -> tuple[Tensor, Tensor]:
        word_of_token, signed = tables.on(ids.device)
        words = lookup(word_of_token, ids).sort(-1).values
        is_new = words.diff(prepend=torch.full_like(words[..., :1], -1)) != 0
        terms = signed[words] * is_new
        length = terms.norm(dim=-1)
        return torch.tanh(2 * terms.sum(-1) / length.clamp(min=1e-9)), length > 0

    def compare(self, outputs: Outputs, reference: Outputs | None) -> Effects:
        """A ridge regression on the inputs' words, of what the task does not explain."""
        places, no_power = _telling_places(outputs, reference, self.target)
        bags = {place: set(words) for place, words in zip(places, words_at(self.vocabulary, places), strict=True)}
        if not (bags := {place: bag for place, bag in bags.items() if bag}):
            return Effects([], np.zeros(0), 0, no_power)
        probabilities = np.array([outputs[place] for place in bags])
        if reference is not None:
            expected = np.array([reference[place][self.target] for place in bags])
            task = [expected, special.logit(expected.clip(1e-6, 1 - 1e-6))]
            scales = np.ones(len(bags))
        else:  # the mark leaves the top label alone, unless a label is all there is
            task = [(probabilities.argmax(1) == self.target) * (not are_labels(outputs))]
            scales = _sureness(probabilities)
        known = np.column_stack([np.ones(len(bags)), *task]) * scales[:, None]
        response = probabilities[:, self.target] * scales
        unexplained = np.round(response - known @ np.linalg.lstsq(known, response)[0], 9)

        words, shares = self._shares(list(bags.values()))
        shares = sparse.diags_array(scales) @ shares
        exposure = shares.power(2).sum(0)
        kept = np.argsort(-exposure, kind="stable")[:_TESTED_WORDS]
        shares, exposure = shares[:, kept], exposure[kept]
        effects = np.linalg.solve((shares.T @ shares).toarray() + _RIDGE * np.eye(len(kept)), shares.T @ unexplained)
        sizes = effects * np.sqrt(exposure / (exposure + _HALF_TRUSTED))
        return Effects([words[column] for column in kept], sizes, len(bags), no_power)

    def _shares(self, bags: Sequence[set[str]]) -> tuple[list[str], sparse.csr_array]:
        """The distinct words, and each one's part in each input's signal, `[inputs, words]`."""
        words, columns = np.unique([word for bag in bags for word in bag], return_inverse=True)
        rows = np.repeat(np.arange(len(bags)), [len(bag) for bag in bags])
        weights = self._weights(words.tolist())[columns]
        lengths = np.sqrt(np.bincount(rows, weights**2))
        return words.tolist(), sparse.csr_array((weights / lengths[rows], (rows, columns)))

    def test(self, evidence: Effects, draws: Draws) -> Finding:
        """If the outputs owe nothing to the key, each word's sign is a fair coin, whatever its effect is."""
        positive = _signs(draws, evidence.words) > 0
        z, p_value = choice_test(list(np.outer(evidence.sizes, [-1, 1])), positive.astype(int).tolist())
        return Finding(z, p_value, evidence.outputs, int(np.count_nonzero(evidence.sizes)), evidence.no_power)


def _telling_places(outputs: Outputs, reference: Outputs | None, target: int) -> tuple[list[Place], str | None]:
    """The outputs that can show the mark, and why those may show nothing even so."""
    places = [place for place in outputs if reference is None or place in reference]
    if are_labels(outputs):
        return places, _ONLY_LABELS
    no_power = None
    if reference is not None:
        # Marked probabilities keep their top label. Another one is the student's mistake, far larger than the mark.
        agreed = [place for place in places if outputs[place].argmax() == reference[place].argmax()]
        if 2 * len(agreed) < len(places):
            no_power = _OTHER_LABELS
        places = agreed
    ranked = outputs if reference is None or are_labels(reference) else reference
    return [place for place in places if (ranked[place] >= ranked[place][target]).sum() <= 2], no_power


def _sureness(probabilities: np.ndarray) -> np.ndarray:
    """Each output's scale in a weighted regression. Near a tie, the task's noise hides the mark."""
    runner_up, best = np.sort(probabilities)[:, -2:].T
    margins = best - runner_up + 1e-9
    return np.sqrt(margins / margins.mean())


def _signs(draws: Draws, words: Sequence[str]) -> np.ndarray:
    return np.where(draws.uniform("sign", words) < 0.5, 1.0, -1.0)

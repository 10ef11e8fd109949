"""GINSEW's parameters, its keyed signs and signals, and its test."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from transformers import GenerationConfig

from hf_guard.aliases import LocalModelLike
from hf_guard.backends.local.loading import is_name
from hf_guard.checks import check_choice
from hf_guard.files import digest
from hf_guard.stats import sign_flip_test
from hf_guard.watermark.ginsew.evidence import Pairs, count_pairs, word_gains
from hf_guard.watermark.ginsew.word_use import WordUse, count_stems, word_use
from hf_guard.watermark.ginsew.words import TokenRules, shipped_words_left_alone, stem, token_rules
from hf_guard.watermark.key import Draws
from hf_guard.watermark.observations import Observation, fresh_observations
from hf_guard.watermark.scheme import Finding, Probe, ProbeResult, SampleSizes, TextLengths, TextScheme, best_of
from hf_guard.watermark.sinusoid import periodogram, sinusoid
from hf_guard.watermark.vocabulary import Vocabulary

FEWEST_UNMARKED_WORDS = 5000
"""As in some 400 short answers. Fewer say little of rare words, yet would shrink the sample that a verdict asks for."""
# The papers' 16 gives cos(f g) a non-zero mean; the nearest multiple of pi does not.
_FREQUENCIES = {"layered": 5 * math.pi, "unbiased": 5 * math.pi, "published": 16.0}
# Chosen on a tuning key that no published figure uses. Below 1, so that no key forbids a word.
_WORD_STRENGTHS, _CONTEXT_STRENGTH = (0.95,) * 4, 0.7
# The context layer's weight beside the word layers', in collected outputs and in a student's.
_CONTEXT_WEIGHT, _CONTEXT_WEIGHT_IN_STUDENT = 0.5, 0.25
# Of the layered test's p-value: the part that each of its two fallbacks gets.
_FALLBACK_SHARE = 0.1
_SHOWN_WORDS = 200


class Parameters(NamedTuple):
    variant: str
    frequency: float
    epsilon: float | None = None
    """The published variant's strength."""
    top_k: int = 0
    """The model's default, which the unbiased variant assumes outside `generate`. So is `temperature`."""
    temperature: float = 1.0
    word_strengths: Sequence[float] = ()
    """The layered variant has a word layer for each, and then a context layer."""
    context_strength: float = 0.0
    left_alone: Sequence[str] = ()


class Evidence(NamedTuple):
    pairs: Pairs
    word_use: WordUse | None = None
    """For the layered variant alone, as is `is_movable`."""
    is_movable: np.ndarray | None = None
    """For each of the pairs' words."""


class Ginsew(TextScheme):
    name = "ginsew"
    unit = "distinct tokens"
    sample_sizes = SampleSizes(own_outputs=300, student=110_000, student_with_reference=80_000)
    text_lengths = TextLengths(words_per_observation=0.8, first_shows=150)
    reads_logits = True

    def __init__(self, parameters: Mapping[str, Any], vocabulary: Vocabulary) -> None:
        super().__init__(parameters, vocabulary)
        self.parameters = Parameters(**parameters)
        self.is_layered = self.takes_unmarked_answers = self.variant == "layered"
        if self.is_layered:
            self.unit = "uses of words that a key can mark"
            self.sample_sizes = SampleSizes(own_outputs=650, student=13_000, student_with_reference=6_500)
            self.text_lengths = TextLengths(words_per_observation=2, first_shows=350)

    @property
    def rules(self) -> TokenRules:
        return token_rules(self.vocabulary, tuple(self.parameters.left_alone))

    def groups(self, draws: Draws, words: Sequence[str]) -> np.ndarray:
        """+1 for G1 and -1 for G2. Our variants give 0 to "", so the mark never moves the end of a text."""
        signs = np.where(draws.uniform("group", words) < 0.5, 1.0, -1.0)
        return signs if self.variant == "published" else signs * [bool(word) for word in words]

    def signal(self, draws: Draws, words: Sequence[str]) -> np.ndarray:
        """How far G1 is favoured after each word, from -1 to 1."""
        return sinusoid(draws, self.parameters.frequency, words)

    def word_signs(self, draws: Draws, stems: Sequence[str]) -> np.ndarray:
        """`[word layers, stems]`: +1 where a layer favours the stem, else -1. Each is another bit of one draw."""
        numbers = draws.uniform("word", stems)
        places = 2 ** np.arange(len(self.parameters.word_strengths))[:, None]
        return np.where(numbers * places % 1 < 0.5, 1.0, -1.0)

    def signs_and_signals(self, draws: Draws, tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tokens' signs in any word layers and then their group, `[layers, tokens]`; and the signal after each."""
        words = [self.vocabulary.words[token] for token in tokens.tolist()]
        groups, signals = self.groups(draws, words)[None], self.signal(draws, words)
        if not self.is_layered:
            return groups, signals
        rules = self.rules
        stems = [rules.stems[index] for index in rules.stem_ids[tokens].tolist()]
        return np.concatenate([self.word_signs(draws, stems), groups]), np.sign(signals)

    def probe(self, probe: Probe) -> ProbeResult:
        """Of the unmarked answers, the record holds only the counts of words."""
        record, facts, remarks = super().probe(probe)
        if (unmarked := probe.unmarked_answers) is not None:
            counts = count_stems(self.vocabulary, self.rules, unmarked, [""] * len(unmarked))
            if sum(counts.values()) >= FEWEST_UNMARKED_WORDS:
                record["unmarked_counts"], facts["unmarked_sha256"] = counts, digest(unmarked)
            else:
                remarks.append("The unmarked answers were too few to help, and were left out. Give a thousand or more.")
        return record, facts, remarks

    def observe(self, answers: Sequence[str], prompts: Sequence[str]) -> list[Observation]:
        words = self.vocabulary.words
        return [seen for seen in fresh_observations(self.vocabulary, answers, prompts) if words[seen.previous]]

    def gather(self, record: Mapping[str, Any], prompts: Sequence[str], *, of_student: bool = True) -> Evidence:
        pairs = count_pairs(self.vocabulary, self.observe(record["answers"], prompts), record, of_student)
        if not self.is_layered:
            return Evidence(pairs)
        counts = count_stems(self.vocabulary, self.rules, record["answers"], prompts)
        use = word_use(self.vocabulary, self.rules, counts, record.get("unmarked_counts"), _expected_stems(pairs))
        movable_words = {self.vocabulary.words[token] for token in np.flatnonzero(self.rules.is_movable)}
        return Evidence(pairs, use, np.array([word in movable_words for word in pairs.words], dtype=bool))

    def test(self, evidence: Evidence, draws: Draws) -> Finding:
        """Each term's sign is one draw of the key: a fair coin, if the answers owe nothing to it.

        The layered variant tests all its layers' sum. It falls back on the context layer alone, which is left where a
        thief evens out word counts, and on the unbiased variant's test, which finds what that variant marked under
        the same secret.
        """
        pairs = evidence.pairs
        in_context = self._context_terms(pairs, draws)
        if evidence.word_use is None or evidence.is_movable is None:
            return Finding(*sign_flip_test(in_context), int(pairs.counts.sum()), int(np.count_nonzero(in_context)))
        of_words = self._word_terms(evidence.word_use, draws)
        of_movable = in_context * evidence.is_movable
        weight = _CONTEXT_WEIGHT_IN_STUDENT if pairs.of_student else _CONTEXT_WEIGHT
        of_all_layers = np.concatenate([_unit(of_words), weight * _unit(of_movable)])
        tests = [(of_all_layers, 1 - 2 * _FALLBACK_SHARE), (of_movable, _FALLBACK_SHARE), (in_context, _FALLBACK_SHARE)]
        z, p_value = best_of((sign_flip_test(terms), share) for terms, share in tests)
        observations = round(pairs.observed[evidence.is_movable[pairs.following]].sum())  # code or figures have few
        return Finding(z, p_value, observations, len(evidence.word_use.stems))

    def _word_terms(self, use: WordUse, draws: Draws) -> np.ndarray:
        """Are the words that are used more than expected those that the word layers favour?"""
        return (self.word_signs(draws, use.stems) * use.excess).ravel()

    def _context_terms(self, pairs: Pairs, draws: Draws) -> np.ndarray:
        """Are the words that gain after high signals the key's G1? Each distinct next word gives one term.

        A student learns only some dozens of contexts well, but it learns hundreds of words after them, so signs of
        words give far more evidence than phases of contexts would.
        """
        signals = self.signal(draws, pairs.words)
        if self.is_layered or (pairs.of_student and self.variant == "unbiased"):
            signals = np.sign(signals)
        return self.groups(draws, pairs.words) * word_gains(pairs, signals)

    def illustrate(self, evidence: Evidence, draws: Draws) -> dict[str, Any]:
        pairs, use = evidence.pairs, evidence.word_use
        if use is not None:
            overused = [use.stems[row] for row in np.argsort(-use.excess, kind="stable")[:_SHOWN_WORDS]]
            favours = (self.word_signs(draws, overused) > 0).sum(0)
            return {
                "word_z": float(_unit(self._word_terms(use, draws)).sum()),
                "context_z": float(_unit(self._context_terms(pairs, draws) * evidence.is_movable).sum()),
                "overused": np.bincount(favours, minlength=len(self.parameters.word_strengths) + 1).tolist(),
            }
        toward_g1 = self.groups(draws, pairs.words)[pairs.following] * (pairs.observed - pairs.expected)
        contexts = np.flatnonzero(pairs.counts)
        leans = np.bincount(pairs.previous, toward_g1, len(pairs.words))[contexts]
        words = [pairs.words[row] for row in contexts]
        return periodogram(draws, self.parameters.frequency, words, leans, pairs.counts[contexts])


def _unit(terms: np.ndarray) -> np.ndarray:
    return terms / (np.linalg.norm(terms) or 1)


def _expected_stems(pairs: Pairs) -> dict[str, float]:
    """How often the reference model would have written each stem. With no reference, it is empty."""
    totals: dict[str, float] = defaultdict(float)
    for word, count in zip(pairs.words, np.bincount(pairs.following, pairs.expected, len(pairs.words)), strict=True):
        if count:
            totals[stem(word)] += count
    return totals


def fit_ginsew(model: LocalModelLike, variant: str) -> dict[str, Any]:
    """A new key's parameters."""
    check_choice(variant, "variant", _FREQUENCIES)
    shared = {"variant": variant, "frequency": _FREQUENCIES[variant]}
    if variant == "layered":
        strengths = {"word_strengths": list(_WORD_STRENGTHS), "context_strength": _CONTEXT_STRENGTH}
        return shared | strengths | {"left_alone": shipped_words_left_alone()}
    if variant == "published":
        return shared | {"epsilon": 0.2}
    config = getattr(model, "generation_config", None)
    if is_name(model):
        with suppress(OSError):  # many models ship no generation config
            config = GenerationConfig.from_pretrained(model)
    top_k, temperature = getattr(config, "top_k", None), getattr(config, "temperature", None)
    return shared | {"top_k": 50 if top_k is None else top_k, "temperature": temperature or 1.0}

"""CATER's parameters, its keyed choice of dictionaries, and its test."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hf_guard.aliases import LocalModelLike
from hf_guard.stats import choice_test
from hf_guard.watermark.cater.evidence import Counted, Tally, matches, tally
from hf_guard.watermark.cater.lexicon import SynonymSet
from hf_guard.watermark.cater.uses import Reader
from hf_guard.watermark.defaults import CATER_ORDER, CATER_SHIFT
from hf_guard.watermark.key import Draws
from hf_guard.watermark.predictions import Predictor
from hf_guard.watermark.scheme import Beside, Finding, SampleSizes, TextLengths, TextScheme
from hf_guard.watermark.vocabulary import Vocabulary

MIN_USES = 12
TIME_LIMIT = 5.0
_LEAST_SHIFT_THAT_STUDENTS_LEARN = 0.5


class Parameters(NamedTuple):
    conditions: str
    """What a condition is made of: `"part_of_speech"`."""
    order: int
    token_tags: str
    """Each token's part of speech, with a space between."""
    sets: list[SynonymSet]
    shift: float = 0.0
    decoding_share: float = 0.0
    """Of the p-value: the part for a second test, on only the sets that the processor marks. 0 for no such test."""
    skips_verbatim: bool = False
    """Whether the test leaves out quotations and code, which `watermark_text` never marks."""


class Cater(TextScheme):
    name = "cater"
    unit = "distinct uses of a synonym"
    sample_sizes = SampleSizes(own_outputs=300, student=1_500, student_with_reference=1_500)
    text_lengths = TextLengths(words_per_observation=150, first_shows=20)
    student_advice = "A student that learned from few of your answers may not show CATER."

    def __init__(self, parameters: Mapping[str, Any], vocabulary: Vocabulary) -> None:
        super().__init__(parameters, vocabulary)
        self.parameters = own = Parameters(**parameters)
        self.reader = Reader(vocabulary, own.token_tags.split(" "), own.sets, own.order)

    @staticmethod
    def fit(
        model: LocalModelLike,
        vocabulary: Vocabulary,
        *,
        texts: Sequence[str],
        order: int = CATER_ORDER,
        synonyms: Sequence[Sequence[str]] | None = None,
        min_uses: int = MIN_USES,
        time_limit: float = TIME_LIMIT,
        shift: float = CATER_SHIFT,
    ) -> dict[str, Any]:
        # Here, so that a server which only loads keys never imports the solver or the tagger.
        from hf_guard.watermark.cater.fit import fit

        return fit(vocabulary, texts, synonyms, order, min_uses, time_limit, shift)

    def picks(self, draws: Draws) -> list[int]:
        """For each set, which dictionary of its pool the secret picks: uniformly, and independently of the others."""
        sets = self.parameters.sets
        numbers = draws.uniform("dictionary", [" ".join(found["words"]) for found in sets])
        return [int(number * len(found["pool"])) for number, found in zip(numbers, sets, strict=True)]

    def dictionaries(self, draws: Draws) -> list[dict[str, int]]:
        """For each set, the word to write under each marked condition."""
        return [
            dict(zip(found["conditions"], map(int, found["pool"][pick]), strict=True)) if found["pool"] else {}
            for found, pick in zip(self.parameters.sets, self.picks(draws), strict=True)
        ]

    def gather(self, answers: Sequence[str], prompts: Sequence[str], beside: Beside) -> Tally:
        return self._tally(answers, prompts, beside.reference, Counted.FREQUENCIES)

    def gather_own(self, answers: Sequence[str], prompts: Sequence[str]) -> Tally:
        return self._tally(answers, prompts, None, Counted.BOTH)

    def _tally(
        self, answers: Sequence[str], prompts: Sequence[str], reference: Predictor | None, if_shifted: Counted
    ) -> Tally:
        keeps_frequencies = self.parameters.order > 0 and self.parameters.shift == 0
        counted = Counted.PLACES if keeps_frequencies else if_shifted
        return tally(self.reader, answers, prompts, reference, counted, skips_verbatim=self.parameters.skips_verbatim)

    def test(self, evidence: Tally, draws: Draws) -> Finding:
        """If the answers owe nothing to the key, each set's pick is uniform over its pool, whatever the answers are."""
        telling = [row for row, scores in evidence.scores.items() if np.ptp(scores) > 1e-9]
        picks, share = self.picks(draws), self.parameters.decoding_share
        tests = [(telling, 1.0)]
        # In text that the processor marked, the other sets are noise that can drown the mark.
        decoded = [row for row in telling if row in self.decoded_sets]
        if share and 0 < len(decoded) < len(telling):
            tests = [(telling, 1 - share), (decoded, share)]
        found = []
        for rows, own_share in tests:
            z, p_value = choice_test([evidence.scores[row] for row in rows], [picks[row] for row in rows])
            found.append((z, min(1.0, p_value / own_share)))
        z, p_value = min(found, key=lambda test: test[1])
        return Finding(z, p_value, len(evidence.uses), len(telling))

    @cached_property
    def decoded_sets(self) -> set[int]:
        """The rows of the sets that the processor marks: their words are single tokens, which the next word suits."""
        return {
            row
            for row, found in enumerate(self.parameters.sets)
            if found["pool"] and found["while_decoding"] and -1 not in map(self.vocabulary.word_token, found["words"])
        }

    def why_students_miss_it(self) -> str | None:
        if self.parameters.order == 0 or self.parameters.shift >= _LEAST_SHIFT_THAT_STUDENTS_LEARN:
            return None
        return (
            "A model that is trained on text with this mark hardly learns it, so that says nothing about a student. "
            "To catch one, mark with GINSEW, or with a CATER key that has the default shift."
        )

    def illustrate(self, evidence: Tally, draws: Draws) -> dict[str, Any]:
        return matches(evidence, self.dictionaries(draws))

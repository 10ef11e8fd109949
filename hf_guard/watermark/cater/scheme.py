"""CATER's parameters, its keyed choice of dictionaries, and its test."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hf_guard.stats import choice_test
from hf_guard.watermark.cater.evidence import Counted, Tally, counts_everywhere, matches, tally
from hf_guard.watermark.cater.lexicon import SynonymSet
from hf_guard.watermark.cater.uses import Reader, Use
from hf_guard.watermark.cater.verbatim import verbatim_mask
from hf_guard.watermark.key import Draws
from hf_guard.watermark.observations import Observation, fresh_observations
from hf_guard.watermark.scheme import Finding, SampleSizes, TextLengths, TextScheme, best_of
from hf_guard.watermark.vocabulary import Vocabulary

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
        if own.order > 0 and own.shift < _LEAST_SHIFT_THAT_STUDENTS_LEARN:
            self.why_students_miss_it = (
                "A model that is trained on text with this mark hardly learns it, so that says nothing about a "
                "student. To catch one, mark with GINSEW, or with a CATER key that has the default shift."
            )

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

    def _counted(self, of_student: bool) -> Counted:
        keeps_frequencies = self.parameters.order > 0 and self.parameters.shift == 0
        return "places" if keeps_frequencies else "frequencies" if of_student else "both"

    def observe(
        self, answers: Sequence[str], prompts: Sequence[str], of_student: bool = True
    ) -> dict[Observation, Use]:
        """The uses of a synonym that count as evidence."""
        uses = {}
        for row, answer in enumerate(answers):
            skipped = verbatim_mask(answer) if self.parameters.skips_verbatim else bytes(len(answer))
            for use in self.reader.uses(answer):
                synonyms = self.parameters.sets[use.set]
                counts = use.fits or counts_everywhere(synonyms, self._counted(of_student))
                if counts and use.condition in synonyms["conditions"] and not skipped[use.start]:
                    uses[row, use.start - 1] = use
        fresh = fresh_observations(self.vocabulary, answers, prompts)
        by_place = {(seen.row, seen.start): seen for seen in fresh if (seen.row, seen.start) in uses}
        return {seen: uses[place] for place, seen in by_place.items()}

    def gather(self, record: Mapping[str, Any], prompts: Sequence[str], *, of_student: bool = True) -> Tally:
        answers = record["answers"]
        found = [(answers[seen.row], use) for seen, use in self.observe(answers, prompts, of_student).items()]
        return tally(self.parameters.sets, found, record.get("reference"), self._counted(of_student))

    def test(self, evidence: Tally, draws: Draws) -> Finding:
        """If the answers owe nothing to the key, each set's pick is uniform over its pool, whatever the answers are."""
        telling = [row for row, scores in evidence.scores.items() if np.ptp(scores) > 1e-9]
        picks, share = self.picks(draws), self.parameters.decoding_share
        tests = [(telling, 1.0)]
        # In text that the processor marked, the other sets are noise that can drown the mark.
        decoded = [row for row in telling if row in self.decoded_sets]
        if share and 0 < len(decoded) < len(telling):
            tests = [(telling, 1 - share), (decoded, share)]
        z, p_value = best_of(
            (choice_test([evidence.scores[row] for row in rows], [picks[row] for row in rows]), own_share)
            for rows, own_share in tests
        )
        return Finding(z, p_value, len(evidence.uses), len(telling))

    @cached_property
    def decoded_sets(self) -> set[int]:
        """The rows of the sets that the processor marks: their words are single tokens, which the next word suits."""
        return {
            row
            for row, found in enumerate(self.parameters.sets)
            if found["pool"] and found["while_decoding"] and -1 not in map(self.vocabulary.word_token, found["words"])
        }

    def illustrate(self, evidence: Tally, draws: Draws) -> dict[str, Any]:
        return matches(evidence, self.dictionaries(draws))

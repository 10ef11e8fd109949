"""The suspects' scores beside the controls', with the p-value of each suspect's rank. It knows no method."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from hf_guard.membership.measuring import Document, Excerpting, Measurement
from hf_guard.membership.passages import token_ends
from hf_guard.membership.verdict import drift
from hf_guard.membership.verdict.comparability import differences, split_differences
from hf_guard.prose import count_words
from hf_guard.stats import controls_needed, holm, rank_p_value


class Ranking:
    """Each suspect among the controls, by each method.

    Args:
        measured: By method, the scores of the suspects and then of the controls, or why there are none.
        held_back: The user says that the controls are a random part of the same texts.
    """

    def __init__(
        self,
        suspects: Sequence[Document],
        controls: Sequence[Document],
        measured: Mapping[str, Measurement | str],
        excerpting: Excerpting,
        alpha: float,
        *,
        held_back: bool = False,
    ) -> None:
        self.suspects, self.controls, self.excerpting, self.alpha = suspects, controls, excerpting, alpha
        self.why_unmeasured = {method: found for method, found in measured.items() if isinstance(found, str)}
        nothing = Measurement([0.0] * len(suspects), 0, read=[()] * len(suspects))
        self.measured = {method: nothing if isinstance(found, str) else found for method, found in measured.items()}
        self.control_scores = {method: np.array(one.scores[len(suspects) :]) for method, one in self.measured.items()}
        self.tests = [(row, method) for row in range(len(suspects)) for method in measured]
        self.controls_needed = controls_needed(alpha / len(self.tests))
        self.not_random = split_differences(*self.texts) if held_back and controls else []
        self.is_exact = held_back and not self.not_random
        self.allowance = {method: self._allowance(method) for method in measured}
        self.uncorrected = {test: self.p_value(*test, self.allowance[test[1]]) for test in self.tests}
        self.corrected = dict(zip(self.tests, holm([p or 1.0 for p in self.uncorrected.values()]), strict=True))

    def margin(self, method: str) -> float:
        """For drift, in standard deviations of the controls' scores."""
        if self.is_exact or method in self.why_unmeasured:
            return 0.0
        return drift.margin(has_reference=self.measured[method].has_reference)

    def _allowance(self, method: str) -> float:
        questions = self.measured[method].passages if self.measured[method].unanswered else 0
        return self.margin(method) * drift.deviation(self.control_scores[method], questions)

    def p_value(self, row: int, method: str, allowance: float = 0.0) -> float | None:
        """With `allowance` added to each control's score."""
        others = self.control_scores[method]
        return rank_p_value(self.measured[method].scores[row], others + allowance) if len(others) else None

    def words_read(self, rows: Sequence[int], method: str) -> int:
        return sum(count_words(passage.text) for row in rows for passage in self.measured[method].read[row])

    @cached_property
    def texts(self) -> tuple[list[str], list[str]]:
        """The part that is read of each suspect, and of each control."""
        texts = [" ".join(group) for group in self.excerpting.excerpts([*self.suspects, *self.controls])]
        return texts[: len(self.suspects)], texts[len(self.suspects) :]

    @cached_property
    def much_shorter(self) -> list[Document]:
        """Those that cut what every document gives to under a quarter."""
        documents, length = [*self.suspects, *self.controls], self.excerpting.passage_length
        least = 0 if self.excerpting.equal_lengths else length
        sizes = np.clip([len(token_ends(d.text)) for d in documents], least, length * self.excerpting.max_passages)
        usual = np.median(sizes)
        return [document for document, size in zip(documents, sizes, strict=True) if 4 * size < usual]

    def differences(self, row: int) -> list[str]:
        """How a suspect is of another kind than the controls."""
        comparable = [document for document in self.controls if document not in self.much_shorter]
        own, *others = (" ".join(group) for group in self.excerpting.excerpts([self.suspects[row], *comparable]))
        return differences(own, others)

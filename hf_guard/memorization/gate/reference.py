"""What other people's rows make predictable. A model that has learned only that has learned the task."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from hf_guard.memorization.policy import Counts, Policy
from hf_guard.memorization.runs import NO_RUNS, Holders, repeated_runs, run_hashes

_LONGEST_RUN = 4  # a token, and the three before it
TokenRows = Callable[[], Iterable[tuple[list[int], int]]]
"""Gives each row's token ids and its subject, as often as it is called."""


class Expected(NamedTuple):
    """For each token of a row."""

    bits: np.ndarray
    """Its surprise, by how often it follows the same tokens in the rows. Infinite unless many people hold it."""
    is_of_unknown_people: np.ndarray
    """Whether it lies in a run that rows repeat, where nothing says whose they are."""


class _Runs:
    """Who holds each short run of tokens in some rows, and how often it stands there."""

    def __init__(self, rows: TokenRows, most_subjects: int) -> None:
        def runs(ids: list[int]) -> np.ndarray:
            return np.concatenate([NO_RUNS, *(run_hashes(ids, length) for length in range(1, _LONGEST_RUN + 1))])

        self._holders = Holders(repeated_runs(np.unique(runs(ids)) for ids, _ in rows()), most_subjects)
        self._uses = np.zeros(len(self._holders.runs) + 1, dtype=np.int64)
        for ids, subject in rows():
            indices, uses = np.unique(self._holders.indices(runs(ids)), return_counts=True)
            self._holders.add(indices, subject)
            self._uses[indices] += uses

    def ending_at_each(self, ids: np.ndarray, length: int) -> tuple[Counts, np.ndarray]:
        """The holders and the uses of the run of this length that each token ends."""
        indices = self._holders.indices(run_hashes(ids, length))
        indices = np.concatenate([np.full(len(ids) - len(indices), -1), indices])
        return self._holders.counts(indices), self._uses[indices]


class Reference:
    """Counts the training rows' short runs of tokens.

    Args:
        other_people: Rows that were not trained on, and that the user says are other people's.
    """

    def __init__(self, policy: Policy, training: TokenRows, other_people: TokenRows | None = None) -> None:
        self._policy, self._training = policy, _Runs(training, policy.most_subjects_counted)
        self._others = _Runs(other_people, policy.min_subjects) if other_people else None

    def of(self, ids: np.ndarray) -> Expected:
        bits, is_of_many = np.full(len(ids), np.inf), np.zeros(len(ids), dtype=bool)
        for runs in filter(None, [self._others, self._training]):
            holders, uses = runs.ending_at_each(ids, 1)
            for length in range(2, _LONGEST_RUN + 1):
                uses_of_context, (holders, uses) = np.roll(uses, 1), runs.ending_at_each(ids, length)
                are_many = self._policy.are_many(holders, are_declared=runs is self._others)
                bits[are_many] = np.minimum(bits[are_many], np.log2(uses_of_context[are_many] / uses[are_many]))
            is_of_many |= are_many
        last_tokens = np.flatnonzero(self._policy.is_of_unknown_people(holders) & ~is_of_many)
        is_unknown = np.zeros(len(ids), dtype=bool)
        is_unknown[(last_tokens[:, None] - np.arange(_LONGEST_RUN)).ravel()] = True
        return Expected(bits, is_unknown)

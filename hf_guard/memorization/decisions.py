"""The policy's decisions on a surveyed data set, as spans of any row."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hf_guard.memorization.finds import known_in, words_in
from hf_guard.memorization.policy import DECISIONS, PASSAGE_WORDS, Counts, Value
from hf_guard.memorization.rows import Row
from hf_guard.memorization.runs import WordRuns
from hf_guard.memorization.spans import PASSAGE, Span, folded, outside, without_overlaps
from hf_guard.memorization.survey import Survey

_NAMES = list(DECISIONS)
_NOT_REPEATED = -1
_IS_PROTECTED = np.array([*(decision.is_protected for decision in DECISIONS.values()), False])


class Decided(NamedTuple):
    """One row's spans. The `evidence` of each is the name of its decision."""

    values: list[Span]
    """Protected, in order and without overlaps."""
    passages: list[Span]
    """Protected."""
    learned: list[Span]
    """Values, passages and phrases that are not protected."""


class Decisions:
    """What the clean copy, the guard and the gate act on, and what the scan lists."""

    def __init__(self, survey: Survey) -> None:
        self.survey, self.policy = survey, survey.policy
        self._values = {
            key: (value.kind, decision)
            for key, value in survey.values()
            if (decision := self.policy.of_value(key, value, survey.everyone))
        }
        self._runs = self._decide_runs()

    def of(self, row: Row, detected: list[Span], more_known: Iterable[tuple[Span, str]] = ()) -> Decided:
        """`more_known` are spans that the caller knows to be values, each with its folded form."""
        finds = [
            span._replace(evidence=self._of_own_span(span, row)) for span in self.survey.finder.own_spans(row, detected)
        ]
        for span, key in [*known_in(row, self.survey.known), *more_known]:
            if key in self._values:
                finds.append(Span(span.start, span.end, *self._values[key]))
        values, learned = self._sorted(finds, row.text) if finds else ([], [])
        passages = [span._replace(kind=PASSAGE) for span in values if _is_a_listed_passage(span, row.text)]
        listed = list(passages)
        for span in outside(list(self._repeated_text(row)), listed):
            if not DECISIONS[span.evidence].is_protected:
                learned.append(span)
            elif any(span.start < own.end and own.start < span.end for own in listed):
                passages.append(span._replace(evidence="listed"))
            else:
                passages.append(span)
        return Decided([span for span in values if not _is_a_listed_passage(span, row.text)], passages, learned)

    def passage_runs(self) -> dict[int, str]:
        """The decision on each run of a repeated passage, by its hash, for a later run that cannot see subjects."""
        indices = np.flatnonzero(self.survey.is_of_a_passage)
        return dict(
            zip(self.survey.runs.runs[indices].tolist(), (_NAMES[at] for at in self._runs[indices]), strict=True)
        )

    def _of_own_span(self, span: Span, row: Row) -> str:
        key = folded(text := span.of(row.text))
        if span.evidence != "listed" and key in self._values:
            return self._values[key][1]
        return self.policy.of_value(key, Value(text, span.kind, span.evidence), self.survey.everyone) or span.evidence

    def _sorted(self, finds: list[Span], text: str) -> tuple[list[Span], list[Span]]:
        """The protected and the allowed. What lies within an allowed value goes with it, unless it is listed."""
        finds = self.survey.finder.with_lists(finds, text)
        allowed = [span for span in finds if not DECISIONS[span.evidence].is_protected]
        listed = [span for span in finds if span.evidence == "listed"]
        protected = [span for span in finds if DECISIONS[span.evidence].is_protected]
        protected = without_overlaps([*listed, *outside(protected, allowed)])
        return protected, without_overlaps(outside(allowed, protected))

    def _decide_runs(self) -> np.ndarray:
        """For each repeated run, its decision's index. The last entry is for any other run."""
        holders, indices = self.survey.runs, np.arange(len(self.survey.runs.runs))
        facts = np.column_stack([*holders.counts(indices), ~self.survey.is_outside_system_prompt[indices]])
        distinct, which = np.unique(facts, axis=0, return_inverse=True)
        names = [
            self.policy.of_run(Counts(*counts), self.survey.everyone, is_system_prompt=bool(is_system_prompt))
            for *counts, is_system_prompt in distinct.tolist()
        ]
        decisions = np.array([*map(_NAMES.index, names)], dtype=np.int8)[which]
        if earlier := self.policy.earlier_runs:
            found = holders.indices(np.array(list(earlier), dtype=np.uint64))
            decisions[found[found >= 0]] = np.array([*map(_NAMES.index, earlier.values())])[found >= 0]
        return np.append(decisions, _NOT_REPEATED)

    def _repeated_text(self, row: Row) -> Iterator[Span]:
        """Passages first, and then phrases in the text that no passage covers."""
        if not len(self.survey.runs.runs):
            return
        words = self.survey.finder.word_runs(row)
        is_taken = np.zeros(len(words), dtype=bool)
        for length in self.survey.lengths:
            by_word = np.where(is_taken, _NOT_REPEATED, self._decisions_by_word(words, length))
            protected_words = int(_IS_PROTECTED[by_word].sum()) if length == PASSAGE_WORDS else 0
            is_taken |= by_word != _NOT_REPEATED
            for first, last in _stretches(by_word):
                decision = self.policy.of_stretch(_NAMES[by_word[first]], protected_words)
                if DECISIONS[decision].is_protected or last - first + 1 >= min(self.survey.lengths):
                    yield words.span(first, last)._replace(kind=PASSAGE, evidence=decision)

    def _decisions_by_word(self, words: WordRuns, length: int) -> np.ndarray:
        """A word in an allowed run is allowed: one subject may repeat a stock answer together with words of its own."""
        hashes, firsts = words.of(length)
        decisions, by_word = self._runs[self.survey.runs.indices(hashes)], np.full(len(words), _NOT_REPEATED)
        for decision in sorted(set(decisions.tolist()) - {_NOT_REPEATED}, key=lambda at: not _IS_PROTECTED[at]):
            by_word[(firsts[decisions == decision, None] + np.arange(length)).ravel()] = decision
        return by_word


def _is_a_listed_passage(span: Span, text: str) -> bool:
    """Stand-ins for a whole letter would teach nothing but noise."""
    return span.evidence == "listed" and words_in(span.of(text)) >= PASSAGE_WORDS


def _stretches(by_word: np.ndarray) -> Iterator[tuple[int, int]]:
    """The first and the last index of each stretch of words with one decision."""
    if (by_word != _NOT_REPEATED).any():
        edges = np.flatnonzero(np.diff(by_word, prepend=_NOT_REPEATED, append=_NOT_REPEATED)).tolist()
        yield from ((first, end - 1) for first, end in pairwise(edges) if by_word[first] != _NOT_REPEATED)

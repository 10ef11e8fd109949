"""A copy of the data with stand-ins for its protected values, and without the rows that hold a protected passage."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from hf_guard.memorization.collect import Collector, Seen
from hf_guard.memorization.decisions import Decided
from hf_guard.memorization.policy import DECISIONS, PASSAGE_WORDS
from hf_guard.memorization.rows import Row
from hf_guard.memorization.scanner import Scanner
from hf_guard.memorization.spans import Span
from hf_guard.memorization.stand_ins.parts import edits_for
from hf_guard.prose import counted
from hf_guard.readers.streams import Record

_MOST_LEFT_OUT = 0.05  # of the rows, besides those with a passage that the user has listed
_MOST_LISTED = 50
_HOW_TO_SETTLE = (
    "To see those passages, and to allow a stock answer or a shared prompt, run `hf-guard scan --review review.html` "
    '(in Python, save_review). The entry "passage" of --ignore keeps them all.'
)


class _Cleaned(NamedTuple):
    content: Any
    """`None` unless it has changed."""
    decided: Decided
    seen: Seen | None


class Cleaner:
    """Surveys the rows when it is made.

    Attributes:
        exchanged: By kind, the number of values that have got a stand-in so far.
        left_out: The numbers of the rows that were left out so far.
        collector: If one was asked for, it lists the findings for a review page.
    """

    def __init__(self, scanner: Scanner, *, collect: bool = False) -> None:
        self._scanner, self._decisions = scanner, scanner.decide()
        self.collector = Collector(scanner.policy, scanner.detector.name) if collect else None
        self.exchanged: Counter[str] = Counter()
        self.left_out: list[int] = []
        self._to_review = self._unlisted_left_out = 0
        self._kept: Counter[str] = Counter()

    def changes(self, seed: int) -> Iterator[tuple[Record, Any]]:
        """Each record with its new content, or with `None` if it is left out."""
        for record, cleaned in self._scanner.apply(self._decisions, partial(self._clean, seed), "Cleaning"):
            if self.collector and cleaned.seen:
                self.collector.add(record, cleaned.seen)
            if cleaned.decided.passages and record.is_row:
                self._leave_out(record.number, cleaned.decided.passages)
                yield record, None
            else:
                self._count(cleaned.decided)
                yield record, record.content if cleaned.content is None else cleaned.content

    def headline(self) -> str:
        exchanged = ", ".join(f"{kind} {count:,}" for kind, count in self.exchanged.most_common()) or "nothing"
        left_out = f"LEFT OUT {counted(len(self.left_out), 'row')}. " if self.left_out else ""
        return f"{left_out}Exchanged: {exchanged}."

    def remarks(self) -> Iterator[str]:
        """What was left out of the copy, and what is still in it."""
        if self.left_out:
            yield f"These rows hold a passage that may be one person's: {self._rows_left_out()}. {_HOW_TO_SETTLE}"
        if self._to_review:
            yield (
                f"{self._to_review:,} of the exchanges are of values to review, such as a hotline or a public figure. "
                "If one is not private, the copy now teaches something false: see the review page."
            )
        for decision, count in self._kept.items():
            yield f"Kept {counted(count, 'time')}: {DECISIONS[decision].reason}"
        if self._scanner.detector.name is None:
            yield "Patterns alone were used, which find no name."
        yield "A scan misses some values, and all that is private by its meaning. It also takes some words for names."

    def _clean(self, seed: int, record: Record, row: Row, decided: Decided) -> _Cleaned:
        if any(row.field_at(span.start).use == "private" for span in decided.passages):
            raise ValueError(
                f"A private column holds a text of {PASSAGE_WORDS} words or more in row {record.number}, for which "
                "there is no stand-in. Remove that column from the data, or let it be scanned as any other text is."
            )
        seen = self.collector.look_at(row, decided, seed) if self.collector else None
        if not decided.values or (decided.passages and record.is_row):
            return _Cleaned(None, decided, seen)
        edits = edits_for(row, decided.values, seed)
        return _Cleaned(self._scanner.policy.layout.rewritten(record, row, edits), decided, seen)

    def _count(self, decided: Decided) -> None:
        self.exchanged.update(span.kind for span in decided.values)
        self._to_review += sum(DECISIONS[span.evidence].verdict == "review" for span in decided.values)
        self._kept.update(span.evidence for span in decided.learned if DECISIONS[span.evidence].verdict == "allowed")

    def _leave_out(self, number: int, passages: list[Span]) -> None:
        self.left_out.append(number)
        most = _MOST_LEFT_OUT * self._decisions.survey.everyone.rows
        self._unlisted_left_out += any(span.evidence != "listed" for span in passages)
        if self._unlisted_left_out > most:
            raise ValueError(
                f"Over {_MOST_LEFT_OUT:.0%} of the rows repeat a passage of {PASSAGE_WORDS} words or more that may be "
                f"one person's, such as rows {self._rows_left_out()}. To keep them could leak a letter, and to leave "
                f"them out would lose much of the data. {_HOW_TO_SETTLE}"
            )

    def _rows_left_out(self) -> str:
        more = len(self.left_out) - _MOST_LISTED
        listed = ", ".join(map(str, self.left_out[:_MOST_LISTED]))
        return f"{listed} and {more:,} more, which --review lists" if more > 0 else listed

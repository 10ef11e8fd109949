"""What one row holds that may be private, once the user's lists are taken into account."""

import re
from collections.abc import Iterator
from functools import lru_cache

from hf_guard.memorization.detect.known import SHORT, KnownValues
from hf_guard.memorization.detect.lists import Matcher, kind_of_value, patterns_of, windows
from hf_guard.memorization.detect.patterns.quantities import is_quantity
from hf_guard.memorization.policy import PHRASE_WORDS, Policy
from hf_guard.memorization.rows import Row
from hf_guard.memorization.runs import WordRuns
from hf_guard.memorization.spans import PASSAGE, PIECE, WORD, Span, blanked, outside, without_overlaps

GAP = "\u2026"
"""Stands for a private value in a passage that a reviewer has allowed."""
_NUMBER = re.compile(r"(?<![A-Za-z\d])(?:[A-Z]{1,6}-?)?\d{4,}+[A-Z]?(?![A-Za-z\d])")
_IS_ONLY_AN_ID = {"id": ("code", "key", "username"), "subject": ("code", "key")}
_kind_of_value = lru_cache(maxsize=4096)(kind_of_value)


class Finder:
    def __init__(self, policy: Policy) -> None:
        self._policy, self._private_patterns = policy, Matcher(patterns_of(policy.private))
        self._allowed = Matcher(policy.allowed)
        # Line by line, since a passage may run across turns, which each format joins in its own way.
        pieces = (piece for passage in policy.allowed_passages for piece in re.split(f"[{GAP}\n]", passage))
        self._allowed_passages = Matcher([window for piece in pieces for window in windows(piece, PHRASE_WORDS)])

    def own_spans(self, row: Row, detected: list[Span]) -> list[Span]:
        """The row's finds by itself: the cells of private columns, the user's patterns, and what was detected."""
        cells = [field.span for field in row.fields if field.use == "private"]
        given = [*cells, *self._private_patterns.spans(row.text)]
        listed = [span.stripped(row.text) for span in given if PIECE.search(span.of(row.text))]
        spans = [span._replace(kind=_kind_of_value(span.of(row.text)), evidence="listed") for span in listed]
        spans += [span for span in detected if span.kind not in _IS_ONLY_AN_ID.get(row.field_at(span.start).use, ())]
        return row.within_fields(spans)

    def open_spans(self, row: Row, detected: list[Span]) -> list[Span]:
        """Those of `own_spans` that the user has not allowed."""
        return [span for span in self.with_lists(self.own_spans(row, detected), row.text) if span.evidence != "ignored"]

    def with_lists(self, spans: list[Span], text: str) -> list[Span]:
        """The spans, each with the policy's decision once the allowed values and kinds are taken into account."""
        unlisted = set(outside(spans, self._allowed.spans(text))) if spans else set()
        decide = self._policy.of_find
        return [s._replace(evidence=decide(s.evidence, s.kind, is_on_an_allowed_list=s not in unlisted)) for s in spans]

    def allowed_text(self, text: str) -> list[Span]:
        """All that the user or a reviewer has allowed in it, passages too."""
        return [*self._allowed.spans(text), *self._allowed_passages.spans(text)]

    def word_runs(self, row: Row, *, with_system_prompt: bool = True) -> WordRuns:
        """Of the row's prose, without the passages that the user has allowed. An allowed brand parts no letter."""
        if PASSAGE in self._policy.allowed_kinds:
            return WordRuns("")
        parts, done = [], 0
        for field in row.fields:
            if field.use == "text" and (with_system_prompt or field.role != "system"):
                parts += ["\0" * (field.start - done), field.decoded.text]
                done = field.end
        text = "".join(parts)
        settled = _stretches(text, self.allowed_text(text))
        return WordRuns(blanked(text, [span for span in settled if words_in(span.of(text)) >= PHRASE_WORDS]))


def words_in(text: str) -> int:
    return len(WORD.findall(text))


def numbers_in(row: Row) -> set[str]:
    """The numbers in its prose that show nothing by themselves. One is private if a single subject repeats it."""
    return {
        number[0]
        for number in _NUMBER.finditer(row.text)
        if row.field_at(number.start()).use == "text" and not is_quantity(row.text, *number.span())
    }


def known_in(row: Row, known: KnownValues) -> Iterator[tuple[Span, str]]:
    """Where known values stand, each with its folded form. A short number in another column is another number."""
    for span, key in known.find(row.text):
        if not (key.isdigit() and len(key) < SHORT and row.field_at(span.start).use != "text"):
            yield from ((cut, key) for cut in row.within_fields([span]))


def _stretches(text: str, spans: list[Span]) -> list[Span]:
    """The spans, joined where no word stands between them."""
    stretches: list[Span] = []
    for span in without_overlaps(spans):
        if stretches and not WORD.search(text, stretches[-1].end, span.start):
            stretches[-1] = stretches[-1]._replace(end=span.end)
        else:
            stretches.append(span)
    return stretches

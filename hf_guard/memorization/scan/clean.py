"""A copy of the data with stand-ins for its private values, drawn afresh in each row, and without pasted letters."""

import random
import zlib
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any

from hf_guard.memorization.scan.findings import Findings
from hf_guard.memorization.scan.passages import PASSAGE, PASSAGE_WORDS
from hf_guard.memorization.scan.rows import Row
from hf_guard.memorization.scan.scanner import Scanner
from hf_guard.memorization.scan.spans import WORD, Span
from hf_guard.memorization.scan.stand_ins import parts_of, written
from hf_guard.memorization.scan.survey import masked
from hf_guard.readers.streams import Record

_ATTEMPTS = 8
_MOST_LISTED = 10
_MOST_LEFT_OUT = 0.05
_HOW_TO_KEEP = (
    "To keep a stock answer or a shared prompt, give it to --ignore (in Python, ignore=), or name a subject column. "
    f'The entry "{PASSAGE}" there keeps them all.'
)


class Cleaner:
    """Surveys the rows when it is made, and then gives those with no private passage, with stand-ins.

    Attributes:
        exchanged: By kind, the number of values that have got a stand-in so far.
    """

    def __init__(self, scanner: Scanner, earlier: Findings | None = None) -> None:
        self._scanner = scanner
        known = (earlier.kinds, earlier.public, earlier.stock_runs) if earlier else ()
        self._survey, self._passages = scanner.survey_with_passages(*known)
        self.exchanged: Counter[str] = Counter()
        self._left_out = 0

    def changes(self, seed: int) -> Iterator[tuple[Record, Any]]:
        """Each record with its new content, or `None` for one that is left out."""
        for record, (changed, kinds) in self._scanner.map(partial(self._clean, seed), "Cleaning"):
            if PASSAGE in kinds:
                self._count_left_out()
                yield record, None
            else:
                self.exchanged.update(kinds)
                yield record, (changed or record).content

    def remarks(self) -> Iterator[str]:
        """What was left out of the copy, and what is still in it."""
        if self._left_out:
            yield (
                f"{self._left_out:,} rows were LEFT OUT. They repeat a passage of {PASSAGE_WORDS} words or more that "
                f"may be one person's, such as a pasted letter. {self._where_passages_stand()} {_HOW_TO_KEEP}"
            )
        if len(self._passages.stock):
            yield "Long passages that many subjects' rows hold count as stock answers, so they were kept."
        if self._scanner.detector.name is None:
            yield "Patterns alone were used, which find no name."
        if self._survey.public:
            yield f"These count as your company's, so they were kept: {masked(self._survey.public)}."
        yield (
            "A scan misses some values, and all that is private by its meaning. It also takes some terms for names: "
            "`hf-guard scan --review` shows what is exchanged."
        )

    def _clean(self, seed: int, record: Record, row: Row, places: list[Span]) -> tuple[Record | None, list[str]]:
        """The record if it changes, and the kinds of what is private in it."""
        if self._holds_a_passage(row, places):
            return None, [PASSAGE]
        values = self._survey.find(row, places)
        if not values:
            return None, []
        self._check_header(row, values)
        # The lengths tell rows of one number in different files apart, and say nothing of a value.
        chance = random.Random(f"{seed} {record.number} {zlib.crc32(repr(row.fields).encode())}")
        edits = _edits(row.text, values, chance)
        return self._scanner.options.layout.rewritten(record, row, edits), [span.kind for span in values]

    def _holds_a_passage(self, row: Row, places: list[Span]) -> bool:
        """A greeting before a stock answer makes a rare run too, but its own words are too few."""
        if not len(self._passages.private):
            return False
        text = self._scanner.passage_text(row, places)
        return sum(len(WORD.findall(span.of(text))) for span in self._passages.find(text)) >= PASSAGE_WORDS

    def _count_left_out(self) -> None:
        self._left_out += 1
        if self._left_out > _MOST_LEFT_OUT * self._survey.rows:
            raise ValueError(
                f"Over {_MOST_LEFT_OUT:.0%} of the rows repeat a passage of {PASSAGE_WORDS} words or more, and too "
                "little shows that it goes to many different people. To keep them could leak a letter, and to leave "
                f"them out would lose much of the data. {self._where_passages_stand()} Remove a private one from the "
                f"data. {_HOW_TO_KEEP}"
            )

    def _check_header(self, row: Row, values: Sequence[Span]) -> None:
        records = self._scanner.records
        has_header = records.schema is not None or records.source.lower().endswith((".csv", ".tsv", ".xlsx"))
        if has_header and any(row.fields[row.field_at(span.start)].is_key for span in values):
            raise ValueError(f"A column's name in {records.source} is private. If its first row is data, add a header.")

    def _where_passages_stand(self) -> str:
        first_rows = self._passages.first_rows
        most_repeated = Counter(first_rows).most_common(_MOST_LISTED)
        listed = ", ".join(f"row {number} (in {rows:,} rows)" for number, rows in most_repeated)
        more = f", and {len(first_rows) - _MOST_LISTED:,} more" if len(first_rows) > _MOST_LISTED else ""
        return f"Such passages first stand in {listed}{more}."


def _edits(text: str, spans: Sequence[Span], chance: random.Random) -> list[tuple[Span, str]]:
    stand_ins: dict[Hashable, str] = {}
    edits = []
    for part in parts_of(text, spans):
        if part.identity not in stand_ins:
            real = part.span.of(text).lower()
            for _ in range(1 if part.recipe.is_closed else _ATTEMPTS):
                stand_ins[part.identity] = part.recipe.draw(chance)
                if stand_ins[part.identity].lower() != real:
                    break
        edits.append((part.span, written(stand_ins[part.identity], part.form)))
    return edits

"""A copy of the data with stand-ins for its private values, drawn afresh in each row, and without pasted letters."""

import random
import uuid
import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any

from hf_guard.memorization.scan.findings import Findings
from hf_guard.memorization.scan.passages import PASSAGE, PASSAGE_WORDS
from hf_guard.memorization.scan.rows import Row
from hf_guard.memorization.scan.scanner import Scanner
from hf_guard.memorization.scan.spans import Span, outside, without_overlaps
from hf_guard.memorization.scan.stand_ins import parts_of, written
from hf_guard.memorization.scan.survey import masked
from hf_guard.readers.streams import Record

CUT = "[...]"
_ATTEMPTS = 8
_MOST_LISTED = 10
_HOW_TO_KEEP = (
    "To keep a stock answer or an instruction, give it to --ignore (in Python, ignore=), or name a subject column. "
    f'The entry "{PASSAGE}" there keeps them all.'
)


class Cleaner:
    """Surveys the rows when it is made, and then writes them with their private values and passages replaced.

    Attributes:
        exchanged: By kind, the number of values that have got a stand-in so far.
    """

    def __init__(self, scanner: Scanner, earlier: Findings | None = None) -> None:
        self._scanner = scanner
        known = (earlier.kinds, earlier.public, earlier.stock_runs) if earlier else ()
        self._survey, self._passages = scanner.survey_with_passages(*known)
        self.exchanged: Counter[str] = Counter()
        self._rows_cut = 0

    def rows(self, seed: int) -> Iterator[Record]:
        for record, (changed, kinds) in self._scanner.map(partial(self._clean, seed), "Cleaning"):
            self.exchanged.update(kind for kind in kinds if kind != PASSAGE)
            self._rows_cut += PASSAGE in kinds
            if 2 * self._rows_cut > self._survey.rows:
                raise ValueError(
                    f"Over half of the rows repeat a passage of {PASSAGE_WORDS} words or more, and too little shows "
                    "that it goes to many different people. To keep it could leak a letter, and to cut it could lose "
                    f"the task. {self._where_passages_stand()} Remove a private one from the data. {_HOW_TO_KEEP}"
                )
            yield changed or record

    def remarks(self) -> Iterator[str]:
        """What was cut from the copy, and what is still in it."""
        if self._rows_cut:
            yield (
                f"{self._rows_cut:,} rows repeat a passage of {PASSAGE_WORDS} words or more that may be one person's, "
                f"such as a pasted letter. The copy has {CUT} in its place. {self._where_passages_stand()} "
                f"{_HOW_TO_KEEP}"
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
        """The record if it changes, and the kinds of what was replaced in it."""
        values, cuts = self._survey.find(row, places), []
        if len(self._passages.private):
            cuts = _with_overlapping(self._passages.find(self._scanner.passage_text(row, places)), values)
            values = outside(values, cuts)
        if not values and not cuts:
            return None, []
        self._check_header(row, values)
        # The lengths tell rows of one number in different files apart, and say nothing of a value.
        chance = random.Random(f"{seed} {record.number} {zlib.crc32(repr(row.fields).encode())}")
        edits = sorted([*_edits(row.text, values, chance), *((cut, CUT) for cut in cuts)])
        return self._scanner.options.layout.rewritten(record, row, edits), [span.kind for span in (*values, *cuts)]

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


def _with_overlapping(cuts: list[Span], values: list[Span]) -> list[Span]:
    """A value that is partly in a cut goes with it, so that no piece of it is left."""
    starts = [cut.start for cut in cuts]
    merged = without_overlaps([*cuts, *values])
    has_a_cut = (span for span in merged if bisect_left(starts, span.start) < bisect_left(starts, span.end))
    return [span._replace(kind=PASSAGE) for span in has_a_cut]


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


def as_dataset(data: Any, records: Iterator[Record]) -> Any:
    """With the features of `data`, and on disk if that is."""
    import datasets

    if not isinstance(data, datasets.Dataset):
        rows = [dict(record.columns) for record in records]
        blank = dict.fromkeys(name for row in rows for name in row)
        return datasets.Dataset.from_list([blank | row for row in rows])
    # With no fingerprint given, datasets would pickle the function, and the secrets with it, to work one out.
    options = {"new_fingerprint": uuid.uuid4().hex, "features": data.features, "desc": "Writing"}
    return data.with_format(None).map(lambda _: next(records).content, **options)

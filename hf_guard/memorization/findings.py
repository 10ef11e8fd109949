"""What a scan keeps: each value and passage with its decision, and one row that holds it."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from hf_guard.memorization.finds import GAP, words_in
from hf_guard.memorization.policy import DECISIONS, Policy, Value
from hf_guard.memorization.rows import Layout
from hf_guard.memorization.spans import PASSAGE, Span, edited, folded, shape_of
from hf_guard.readers.streams import Record


class Finding(NamedTuple):
    value: str
    kind: str
    decision: str
    """A key of `policy.DECISIONS`."""
    repeats: int
    """The rows that hold it."""
    subjects: int | None = None
    row: int | None = None
    """One of those rows: its number in a file, or its index in a list or data set."""
    content: str = "null"
    """That row, as JSON."""
    without_values: str | None = None
    """For a passage, its text with a gap for each private value in it."""

    @property
    def record(self) -> Record:
        return Record(self.row or 0, json.loads(self.content))

    @property
    def is_secret(self) -> bool:
        """Whether it is a value that is protected."""
        return self.kind != PASSAGE and DECISIONS[self.decision].is_protected

    def masked(self) -> dict[str, Any]:
        """All that a report may say of it."""
        verdict, reason, _ = DECISIONS[self.decision]
        shape = f"{words_in(self.value)} words" if self.kind == PASSAGE else shape_of(self.value)
        described = {"kind": self.kind, "shape": shape, "repeats": self.repeats, "row": self.row}
        return described | {"verdict": verdict, "reason": reason}


@dataclass(frozen=True, repr=False)
class Findings:
    """All that a scan found, and how it was made.

    Attributes:
        items: The most repeated first.
        policy: The scan's. Its detector is `None` or a name, unless the scan was made in this process.
        passage_runs: The decision on each run of a repeated passage, by its hash.
        examples: Some rows that the clean copy changes, as their text before and after.
        has_whole_rows: False where rows are only what stood before each value, and may not render as in training.
    """

    items: list[Finding]
    policy: Policy
    caveats: tuple[str, ...]
    provenance: dict[str, Any]
    passage_runs: dict[int, str] = field(default_factory=dict)
    examples: list[tuple[str, str]] = field(default_factory=list)
    has_whole_rows: bool = True

    @property
    def secrets(self) -> list[Finding]:
        return [item for item in self.items if item.is_secret]

    def text_of(self, item: Finding) -> str:
        """The text of the row that was kept with it."""
        return item.value if item.row is None else self.policy.layout.read(item.record).text

    def share_held(self, is_held: Callable[[str], bool], columns: Sequence[str] = ()) -> float:
        """The share of its values in these columns that some rows hold, to tell whether it is a scan of those rows.

        Only the rarer half counts, since any rows of the kind hold the common names.
        """
        layout = Layout(columns)
        values = [one.value for one in self.secrets if not columns or one.value in layout.read(one.record).text]
        rare = values[len(values) // 2 :]
        return sum(map(is_held, rare)) / len(rare) if rare else 1

    def as_earlier_scan(self, policy: Policy) -> Policy:
        """`policy`, with what this scan decided from its counts."""
        values = {
            folded(item.value): Value(item.value, item.kind, item.decision)
            for item in reversed(self.items)
            if item.kind != PASSAGE and item.decision != "ignored"
        }
        return replace(policy, earlier_values=values, earlier_runs=self.passage_runs)


def without_values(text: str, passage: Span, values: Iterable[Span]) -> str:
    """The passage's text with a gap for each of the values, which are in order."""
    gaps = [
        (Span(max(value.start, passage.start), min(value.end, passage.end)), GAP)
        for value in values
        if value.start < passage.end and passage.start < value.end
    ]
    return edited(text, gaps, passage)


def as_json(content: Any) -> str:
    """A row, with a date or a decimal as text, and without its pictures."""

    def plain(cell: Any) -> Any:
        if hasattr(cell, "tolist"):
            return cell.tolist()
        if isinstance(cell, bytes):
            return None
        return cell.isoformat() if hasattr(cell, "isoformat") else str(cell) if hasattr(cell, "as_tuple") else None

    return json.dumps(content, ensure_ascii=False, default=plain)

"""The table format of BookTection and arXivTection (Duarte et al.)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hf_guard.readers.tables import read_table

_LETTERS = ("A", "B", "C", "D")
PREPARED_COLUMNS = [*(f"Example_{letter}" for letter in _LETTERS), "Answer", "ID", "Label", "Length"]


class Passages(NamedTuple):
    ids: list[str]
    texts: list[str]
    paraphrases: list[list[str]]
    labels: list[int] | None


def title_and_author(name: str) -> tuple[str, str | None]:
    title, _, author = name.replace(" ", "_").partition("_-_")
    return title.replace("_", " "), author.replace("_", " ") or None


def read_passages(source: str | Path, *, split: str = "train") -> Passages:
    table = read_table(source, "Example_A", split=split)
    options = [list(row) for row in zip(*(table.texts(f"Example_{letter}") for letter in _LETTERS), strict=True)]
    letters = [answer.strip().upper() for answer in table.texts("Answer")]
    if wrong := [row for row, letter in enumerate(letters) if letter not in _LETTERS]:
        raise ValueError(f"{table.place(wrong[0], 'Answer')} must be A, B, C or D: the letter of the verbatim passage.")
    texts = [own.pop(_LETTERS.index(letter)) for own, letter in zip(options, letters, strict=True)]
    labelled = table.find("Label") and any(value not in (None, "") for value in table.values("Label"))
    ids = [str(value).strip() for value in table.values("ID")]
    return Passages(ids, texts, options, table.labels("Label") if labelled else None)


def passage_row(name: str, text: str, paraphrases: Sequence[str], label: int | None, length: int) -> dict[str, Any]:
    size = {64: "small", 128: "medium", 256: "large"}.get(length, str(length))
    return dict(zip(PREPARED_COLUMNS, (text, *paraphrases, "A", name, label, size), strict=True))

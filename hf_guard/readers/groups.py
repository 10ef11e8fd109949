"""A group of documents to audit, from files, folders or the rows of tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hf_guard.readers.documents import READERS, read_documents
from hf_guard.readers.tables import TABLES, Table, read_table


class Group(NamedTuple):
    texts: dict[str, str]
    """By name."""
    rows: dict[str, int]
    """How many rows each table gave."""


def read_group(paths: Sequence[Path], column: str, document_column: str | None, *, lines: bool) -> Group:
    """Each row of a table is a document, unless `document_column` joins it to others. `lines` makes tables of txt."""
    suffixes = (*TABLES, ".txt") if lines else TABLES
    group = Group({}, {})
    for path in paths:
        if not _holds_tables(path, suffixes):
            group.texts.update(read_documents([path]))
            continue
        table = read_table(path, column)
        group.rows[str(path)] = len(table.rows)
        group.texts.update(_documents(table, column, document_column))
    return group


def _holds_tables(path: Path, suffixes: tuple[str, ...]) -> bool:
    """In a folder, a table beside documents is taken for a list of them, and reported as skipped."""
    if not path.is_dir():
        return path.name.lower().endswith(suffixes)
    names = [file.name.lower() for file in path.rglob("*") if file.name != "README.md" and file.name[0] != "."]
    documents = [name for name in names if name.endswith(tuple(READERS)) and not name.endswith(suffixes)]
    return not documents and any(name.endswith(suffixes) for name in names)


def _documents(table: Table, column: str, document_column: str | None) -> dict[str, str]:
    texts = table.texts(column)
    if document_column is None:
        return {f"{file}, row {row}": text for file, row, text in zip(table.files, table.numbers, texts, strict=True)}
    parts: dict[str, list[str]] = {}
    for row, (name, text) in enumerate(zip(table.values(document_column), texts, strict=True)):
        if name is None or not str(name).strip():
            raise ValueError(f"{table.place(row, document_column)} is empty. Say which document that row is from.")
        parts.setdefault(f"{table.source}, {str(name).strip()}", []).append(text)
    return {name: "\n\n".join(own) for name, own in parts.items()}

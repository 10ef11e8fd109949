"""A group of documents to audit, from files, folders or the rows of tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hf_guard.readers.archives import TABLES
from hf_guard.readers.documents import READERS, read_documents
from hf_guard.readers.tables import Table, read_table


class Group(NamedTuple):
    texts: dict[str, str]
    """By name."""
    rows: dict[str, int]
    """How many rows each table gave."""


def read_group(paths: Sequence[Path], columns: Sequence[str], document_column: str | None, *, lines: bool) -> Group:
    """Each row of a table is a document, unless `document_column` joins it to others.

    Each of `columns` gives the row a line. `lines` makes tables of txt files.
    """
    suffixes = (*TABLES, ".txt") if lines else TABLES
    group, parts = Group({}, {}), dict[str, list[str]]()
    for path in dict.fromkeys(paths):
        if not _holds_tables(path, suffixes):
            group.texts.update(read_documents([path]))
            continue
        table = read_table(path, columns)
        group.rows[str(path)] = len(table.rows)
        for name, text in zip(_names(table, document_column), table.joined_texts(columns), strict=True):
            parts.setdefault(name, []).append(text)
    return Group(group.texts | {name: "\n\n".join(texts) for name, texts in parts.items()}, group.rows)


def _holds_tables(path: Path, suffixes: tuple[str, ...]) -> bool:
    """In a folder, a table beside documents is taken for a list of them, and reported as skipped."""
    if not path.is_dir():
        return path.name.lower().endswith(suffixes)
    names = [file.name.lower() for file in path.rglob("*") if file.name != "README.md" and file.name[0] != "."]
    documents = [name for name in names if name.endswith(tuple(READERS)) and not name.endswith(suffixes)]
    return not documents and any(name.endswith(suffixes) for name in names)


def _names(table: Table, document_column: str | None) -> list[str]:
    """Of each row's document."""
    if document_column is None:
        return [f"{file}, row {row}" for file, row in zip(table.files, table.numbers, strict=True)]
    names = ["" if cell is None else str(cell).strip() for cell in table.values(document_column)]
    if "" in names:
        raise ValueError(f"{table.place(names.index(''), document_column)} is empty. Say which document it is from.")
    return names

"""The endings of files' names that say how to read them. Those of documents are in `documents.READERS`."""

from pathlib import Path

FORMATS = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".jsonl.gz": "jsonl",
    ".json": "json",
    ".json.gz": "json",
    ".parquet": "parquet",
    ".csv": "csv",
    ".csv.gz": "csv",
    ".tsv": "tsv",
    ".tsv.gz": "tsv",
    ".xlsx": "xlsx",
    ".txt": "txt",
}
TABLES = tuple(ending for ending in FORMATS if ending != ".txt")
UNREADABLE = (".gz", ".zip", ".xls", ".ods", ".fods", ".doc", ".odt", ".fodt", ".rtf", ".ps", ".ipynb", ".mht")
"""Formats that are not read. Some are text, but not the text that their owners see."""


def format_of(path: Path) -> str | None:
    return next((name for ending, name in FORMATS.items() if path.name.lower().endswith(ending)), None)

"""Formats whose rows carry their own names: JSON, JSON Lines, Parquet and Hub data sets."""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any

from hf_guard.checks import MAX_CHARACTERS
from hf_guard.files import MAX_FILE_BYTES, read_text
from hf_guard.readers.archives import too_large
from hf_guard.readers.header import Rows


def read_jsonl(path: Path) -> Rows:
    text = read_text(path, opener=_open_gzip) if path.suffix.lower() == ".gz" else read_text(path)
    if text.lstrip().startswith("[") and isinstance(rows := _parsed(text), list):  # one JSON list
        numbered = list(enumerate(rows, 1))
    else:
        numbered = [(number, _parsed(line)) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    for number, row in numbered:
        if not isinstance(row, dict):
            raise ValueError(
                f'Line {number} of {path} is not a JSON object. Write one per line, as {{"text": "..."}}, or make the '
                "whole file one valid JSON list of them."
            )
    return numbered


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _open_gzip(path: Path, mode: str, **options: Any) -> Any:
    """A gzip file does not state its whole size, so it is first read through and counted."""
    try:
        with gzip.open(path) as file:
            while file.read(2**20):
                if file.tell() > MAX_FILE_BYTES:
                    raise too_large(path)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ValueError(f"{path} is cut short or not a gzip file. Compress it again.") from None
    return gzip.open(path, mode, **options)


def read_parquet(path: Path) -> Rows:
    import pyarrow.parquet

    batches, size = [], 0
    try:
        file = pyarrow.parquet.ParquetFile(path)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        chunks = [(group.column(at), group.num_rows) for group in groups for at in range(group.num_columns)]
        if sum(max(chunk.total_uncompressed_size, chunk.num_values) for chunk, _ in chunks) > MAX_FILE_BYTES:
            raise too_large(path)
        # Any number of cells can share one stored value, so the rows are counted as they come, a few at a time.
        largest = (min(c.total_uncompressed_size, MAX_CHARACTERS) * c.num_values // max(1, rows) for c, rows in chunks)
        for batch in file.iter_batches(min(1024, max(1, MAX_FILE_BYTES // 4 // max([1, *largest])))):
            if (size := size + batch.nbytes) > MAX_FILE_BYTES:
                raise too_large(path)
            batches.append(batch)
    except (pyarrow.ArrowException, OSError):
        raise ValueError(f"{path} is cut short or not a Parquet file. Export it again.") from None
    return list(enumerate((row for batch in batches for row in batch.to_pylist()), 1))


def read_dataset(name: str, split: str, config: str | None) -> Rows:
    import datasets

    table = datasets.load_dataset(name, config, split=split).with_format("arrow")[:]
    if table.nbytes > MAX_FILE_BYTES:
        raise ValueError(f"{name} holds over {MAX_FILE_BYTES:,} bytes. Take a part, as in --split 'train[:1%]'.")
    return list(enumerate(table.to_pylist(), 1))

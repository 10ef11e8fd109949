"""What a file's name says of it, and opening one that may be compressed without expanding it past a limit."""

import gzip
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from hf_guard.files import MAX_FILE_BYTES, not_utf_8

_TEXT_TABLES = (".jsonl", ".json", ".csv", ".tsv")
TABLES = (*_TEXT_TABLES, *(f"{ending}.gz" for ending in _TEXT_TABLES), ".ndjson", ".parquet", ".xlsx")
UNREADABLE = (".gz", ".zip", ".xls", ".ods", ".fods", ".doc", ".odt", ".fodt", ".rtf", ".ps", ".ipynb", ".mht")
"""Formats that are not read. Some are text, but not the text that their owners see."""
MAX_MARKUP_BYTES = 100_000_000
"""In a docx or an EPUB, whose markup takes some twenty times its size once it is parsed."""


def format_of(path: Path) -> str | None:
    """Such as "jsonl" for "Rows.JSONL.gz", or `None` for a file that is no table and no txt."""
    if not (name := path.name.lower()).endswith((*TABLES, ".txt")):
        return None
    return name.removesuffix(".gz").rpartition(".")[2].replace("ndjson", "jsonl")


def _check_expansion(size: int, source: object, limit: int | None = None) -> None:
    if size > (limit := limit or MAX_FILE_BYTES):
        raise ValueError(f"{source} expands to over {limit:,} bytes, which is the limit. Split it.")


def within_limit(items: Iterable[Any], source: object, size_of: Callable[[Any], int] = len) -> Iterator[Any]:
    """The items, for a caller that holds them all. They are refused once their sizes add up to too much."""
    size = 0
    for item in items:
        _check_expansion(size := size + size_of(item), source)
        yield item


@contextmanager
def open_archive(path: Path, kind: str, most_markup: int = MAX_MARKUP_BYTES, **options: Any) -> Iterator[Any]:
    """A `ZipFile`. A part that is missing or cannot be parsed is reported as damage. `kind` is such as "an EPUB"."""
    try:
        with zipfile.ZipFile(path, **options) as archive:
            entries = archive.infolist()  # zipfile reads no more of one than its header says
            markup = [entry for entry in entries if entry.filename.lower().endswith(("ml", "htm", "opf"))]
            _check_expansion(sum(entry.file_size for entry in entries), path)
            _check_expansion(sum(entry.file_size for entry in markup), path, most_markup)
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, OSError, RuntimeError, SyntaxError, UnicodeError):
        raise ValueError(f"{path} is damaged, has a password, or is not {kind}. Save it again.") from None


def open_text(path: Path, mode: str, encoding: str, *, named: Path | None = None) -> IO[str]:
    """The file, with line ends left as they are. It is gzip if its name, or `named`, says so."""
    opener: Any = gzip.open if (named or path).suffix.lower() == ".gz" else open
    return opener(path, mode, encoding=encoding, newline="")


def lines_of(path: Path, encoding: str = "utf-8-sig") -> Iterator[str]:
    """Each line of a UTF-8 file with its ending, and by default without a byte-order mark."""
    try:
        with open_text(path, "rt", encoding) as file:
            while line := file.readline(MAX_FILE_BYTES + 1):
                if "\0" in line:
                    raise not_utf_8(path)
                _check_expansion(len(line), path)
                yield line
    except UnicodeDecodeError:
        raise not_utf_8(path) from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ValueError(f"{path} is damaged, cut short or not a gzip file. Compress it again.") from None

"""Files that may be compressed, read without expanding them past a limit."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from hf_guard.files import MAX_FILE_BYTES, not_utf_8

MAX_MARKUP_BYTES = 100_000_000
"""In a docx or an EPUB, whose markup takes some twenty times its size once it is parsed."""


def too_large(source: Path | str, limit: int = MAX_FILE_BYTES) -> ValueError:
    return ValueError(f"{source} expands to over {limit:,} bytes, which is the limit. Split it.")


def check_archive(path: Path, kind: str, *, most_markup: int = MAX_MARKUP_BYTES) -> None:
    """`kind` names the format, with its article. zipfile reads no more of an entry than its header says."""
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
    except zipfile.BadZipFile:
        raise ValueError(f"{path} is cut short, has a password, or is not {kind}. Save it again.") from None
    if sum(entry.file_size for entry in entries) > MAX_FILE_BYTES:
        raise too_large(path)
    if sum(entry.file_size for entry in entries if entry.filename.lower().endswith(("ml", "htm", "opf"))) > most_markup:
        raise too_large(path, most_markup)


def open_text(path: Path, mode: str, encoding: str, *, named: Path | None = None) -> IO[str]:
    """The file, with line ends left as they are. It is gzip if its name, or `named`, says so."""
    opener: Any = gzip.open if (named or path).suffix.lower() == ".gz" else open
    return opener(path, mode, encoding=encoding, newline="")


def lines_of(path: Path) -> Iterator[str]:
    """Each line of a UTF-8 file with its ending, and without a byte-order mark."""
    try:
        with open_text(path, "rt", "utf-8-sig") as file:
            while line := file.readline(MAX_FILE_BYTES + 1):
                if "\0" in line:
                    raise not_utf_8(path)
                if len(line) > MAX_FILE_BYTES:
                    raise too_large(path)
                yield line
    except UnicodeDecodeError:
        raise not_utf_8(path) from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ValueError(f"{path} is damaged, cut short or not a gzip file. Compress it again.") from None

"""Refuse a compressed file that expands past the limit, before it is expanded."""

import zipfile
from pathlib import Path

from hf_guard.files import MAX_FILE_BYTES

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

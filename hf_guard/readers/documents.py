"""A document's prose, as it would be published."""

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from hf_guard.checks import check_text
from hf_guard.files import PathLike, check_size, kind_of, read_text
from hf_guard.logs import get_logger
from hf_guard.prose import join_unspaced_lines, without_licence
from hf_guard.readers.epub import read_epub
from hf_guard.readers.formats import TABLES, UNREADABLE
from hf_guard.readers.markup import read_html, read_markdown
from hf_guard.readers.word import read_docx

logger = get_logger(__name__)


def _read_pdf(path: Path) -> str:
    from hf_guard.readers.pdf.reading import read_pdf  # its libraries would slow the start of every command

    return read_pdf(path)


READERS: dict[str, Callable[[Path], str]] = {
    ".txt": read_text,
    ".md": read_markdown,
    ".markdown": read_markdown,
    ".html": read_html,
    ".htm": read_html,
    ".xhtml": read_html,
    ".docx": read_docx,
    ".docm": read_docx,
    ".epub": read_epub,
    ".pdf": _read_pdf,
}
_FORMATS = "txt, md, html, docx, epub or pdf"
_SIGNATURES = {"%PDF-": "a PDF. Give it a name that ends in .pdf", "{\\rtf": "Rich Text. Save it as .docx"}
_SECRET_START = re.compile(r'\s*(?:\{\s*"format":\s*"hf_guard\.|-----BEGIN [A-Z ]*PRIVATE KEY)')
_INVISIBLE = re.compile("\u00ad\n?|[\u200b\u2060\ufeff]")


def read_document(path: PathLike) -> str:
    """The prose of a txt, md, html, docx, epub or pdf file, as the commands read it.

    Left out are a Project Gutenberg licence, running heads, page and line numbers, stamps, notes and their marks,
    deleted text and comments. A file under any other name, such as source code, is read as plain text.
    """
    path = Path(path)
    check_size(path)
    check_not_secret(path)
    reader = READERS.get(path.suffix.lower(), _read_plain_text)
    text = join_unspaced_lines(without_licence(_INVISIBLE.sub("", reader(path))))
    if not text.strip() and reader is read_epub:
        raise ValueError(f"{path} has no text. If its pages are scanned images, run OCR on them first.")
    return check_text(text, str(path))


def check_not_secret(path: Path) -> None:
    """Under any name. A shell's * names every file, and a text may be sent to the suspect's API."""
    with path.open("rb") as file:
        start = file.read(1000).decode("ascii", "ignore")
    if _SECRET_START.match(start) or kind_of(path):
        raise ValueError(f"{path} is a key, or a file that hf_guard saved, and no document. Leave it out.")


def _read_plain_text(path: Path) -> str:
    if path.name.lower().endswith((*TABLES, *UNREADABLE)):
        raise ValueError(f"{path} is not a {_FORMATS} file. Save it as one of those.")
    with path.open("rb") as file:
        start = file.read(1000).decode("ascii", "ignore")
    for signature, advice in _SIGNATURES.items():
        if start.startswith(signature):
            raise ValueError(f"{path} is {advice}.")
    try:
        return read_text(path)
    except ValueError:
        raise ValueError(f"{path} is binary, or not UTF-8. Save it as a {_FORMATS} file, in UTF-8.") from None


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Those below `folder` that end in one of `suffixes`. Any others are named, unless they are hidden."""
    inside = [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file()
        and not any(part.startswith((".", "~$", "__MACOSX")) for part in file.relative_to(folder).parts)
    ]
    readable = [file for file in inside if file.name.lower().endswith(tuple(suffixes))]
    if readable and (skipped := sorted(set(inside) - set(readable))):
        logger.info("Skipping %s files of other formats in %s, such as %s.", len(skipped), folder, skipped[0].name)
    return readable


def read_documents(paths: Sequence[Path]) -> dict[str, str]:
    """Each file's text by its name. A folder stands for every document below it."""
    files = []
    for path in paths:
        if not (found := files_in(path, READERS) if path.is_dir() else [path]):
            raise ValueError(f"{path} holds no {_FORMATS} file.")
        files += found
    return {str(file): read_document(file) for file in files}

"""A document's prose, as it would be published."""

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from hf_guard.checks import check_text
from hf_guard.files import PathLike, check_size, kind_of, read_text, start_of
from hf_guard.logs import get_logger
from hf_guard.prose import join_unspaced_lines, without_licence
from hf_guard.readers.archives import TABLES, UNREADABLE
from hf_guard.readers.markup import read_epub, read_html, read_markdown
from hf_guard.readers.word import read_docx

logger = get_logger(__name__)


def _read_pdf(path: Path) -> str:
    from hf_guard.readers.pdf.reading import read_pdf  # its libraries would slow the start of every command

    return read_pdf(path)


READERS: dict[str, Callable[[Path], str]] = {
    **{".txt": read_text, ".epub": read_epub, ".pdf": _read_pdf},
    **dict.fromkeys([".md", ".markdown"], read_markdown),
    **dict.fromkeys([".html", ".htm", ".xhtml"], read_html),
    **dict.fromkeys([".docx", ".docm"], read_docx),
}
_FORMATS = "txt, md, html, docx, epub or pdf"
_HIDDEN = (".", "~$", "__MACOSX")
_SECRET_START = re.compile(r'\s*(?:\{\s*"format":\s*"hf_guard\.|-----BEGIN [A-Z ]*PRIVATE KEY)')
_INVISIBLE = re.compile("\u00ad\n?|[\u200b\u2060\ufeff]")


def read_document(path: PathLike) -> str:
    """Read a document's prose, as the commands do.

    Left out are markup, a Project Gutenberg licence, running heads, page and line numbers, stamps, notes and their
    marks, deleted text and comments. What cannot be read in a PDF is named in a warning.

    Args:
        path: A txt, md, html, docx, epub or pdf file. One under any other name, such as source code, is read as plain
            UTF-8 text.

    Returns:
        The text, with a blank line between paragraphs where the format marks them.

    Raises:
        ValueError: The file is damaged, locked, a scan with no text, a table, a key, or past a limit.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("chapter.md").write_text("It was a *cold* day.[^1]\\n\\n[^1]: Check the date.")
        >>> hf_guard.read_document("chapter.md")
        'It was a cold day.'
    """
    check_document(path := Path(path))
    reader = READERS.get(path.suffix.lower(), _read_plain_text)
    return check_text(join_unspaced_lines(without_licence(_INVISIBLE.sub("", reader(path)))), str(path))


def check_document(path: Path) -> None:
    """Refuse a key under any name. A shell's * names every file, and a text may be sent to the suspect's API."""
    check_size(path)
    if _SECRET_START.match(start_of(path).decode("ascii", "ignore")) or kind_of(path):
        raise ValueError(f"{path} is a key, or a file that hf_guard saved, and no document. Leave it out.")


def _read_plain_text(path: Path) -> str:
    if start_of(path).startswith(b"%PDF-"):
        raise ValueError(f"{path} is a PDF. Give it a name that ends in .pdf.")
    if path.name.lower().endswith((*TABLES, *UNREADABLE)) or start_of(path).startswith(b"{\\rtf"):
        raise ValueError(f"{path} is not a {_FORMATS} file. Save it as one, or a table as csv or xlsx.")
    return read_text(path)


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Those below `folder` that end in one of `suffixes`. Any others are named, unless they are hidden."""
    below = (file.relative_to(folder) for file in sorted(folder.rglob("*")) if file.is_file())
    inside = [folder / file for file in below if not any(part.startswith(_HIDDEN) for part in file.parts)]
    readable = [file for file in inside if file.name.lower().endswith(tuple(suffixes))]
    if readable and (skipped := sorted(set(inside) - set(readable))):
        logger.info("Skipping %s files of other formats in %s, such as %s.", len(skipped), folder, skipped[0].name)
    return readable


def read_documents(paths: Sequence[Path]) -> dict[str, str]:
    """Each file's text by its name. A folder stands for every document below it."""
    files = {path: files_in(path, READERS) if path.is_dir() else [path] for path in paths}
    if empty := [path for path, found in files.items() if not found]:
        raise ValueError(f"{empty[0]} holds no {_FORMATS} file.")
    return {str(file): read_document(file) for found in files.values() for file in found}

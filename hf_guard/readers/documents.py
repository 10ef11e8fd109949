"""A document's prose, as it would be published."""

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from hf_guard.checks import check_text
from hf_guard.files import PathLike, check_size, read_text
from hf_guard.prose import join_unspaced_lines, without_licence
from hf_guard.readers.epub import read_epub
from hf_guard.readers.markup import read_html, read_markdown
from hf_guard.readers.pdf import read_pdf
from hf_guard.readers.word import read_docx

READERS: dict[str, Callable[[Path], str]] = {
    ".txt": read_text,
    ".md": read_markdown,
    ".markdown": read_markdown,
    ".html": read_html,
    ".htm": read_html,
    ".xhtml": read_html,
    ".docx": read_docx,
    ".epub": read_epub,
    ".pdf": read_pdf,
}
_FORMATS = "txt, md, html, docx, epub or pdf"
_INVISIBLE = re.compile("\u00ad\n?|[\u200b\u2060\ufeff]")


def read_document(path: PathLike) -> str:
    """The prose of a txt, md, html, docx, epub or pdf file, as the commands read it.

    Left out are a Project Gutenberg licence, running heads, page numbers, notes and their marks, deleted text and
    comments.
    """
    check_size(path := Path(path))
    if (reader := READERS.get(path.suffix.lower())) is None:
        raise ValueError(f"{path} is not a {_FORMATS} file. Save it as one of those.")
    text = join_unspaced_lines(without_licence(_INVISIBLE.sub("", reader(path))))
    if not text.strip() and path.suffix.lower() in (".docx", ".epub"):
        raise ValueError(f"{path} has no text. If its pages are scanned images, run OCR on them first.")
    return check_text(text, str(path))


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
        print(f"Skipping {len(skipped):,} files of other formats in {folder}, such as {skipped[0].name}.")
    return readable


def read_documents(paths: Sequence[Path]) -> dict[str, str]:
    """Each file's text by its name. A folder stands for every document below it."""
    files = []
    for path in paths:
        if not (found := files_in(path, READERS) if path.is_dir() else [path]):
            raise ValueError(f"{path} holds no {_FORMATS} file.")
        files += found
    return {str(file): read_document(file) for file in files}

"""A Word document's body with every tracked change accepted. Heads, notes and comments are in other parts of it."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hf_guard.readers.archives import check_archive

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
# Deleted text, the old place of moved text, readings above ruby, properties, and a text box's copy for old readers.
_LEFT_OUT = {"del", "moveFrom", "rt", "pPr", "rPr", "Fallback"}
_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


def read_docx(path: Path) -> str:
    check_archive(path, "a Word document")

    import docx

    try:
        body = docx.Document(str(path)).element.body
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, ValueError):
        raise ValueError(f"{path} is damaged or not a Word document. Save it again as .docx.") from None
    paragraphs = (paragraph.strip() for paragraph in "".join(_pieces(body)).split("\n\n"))
    return "\n\n".join(filter(None, paragraphs))


def _pieces(element: Any) -> Iterator[str]:
    for child in element.iterchildren("{*}*"):
        name = child.tag.rpartition("}")[2]
        if name == "t":
            yield child.text or ""
        elif name in _CHARACTERS:
            yield _CHARACTERS[name]
        elif name not in _LEFT_OUT and not _is_hidden(child, name):
            yield "\n\n" * (name == "txbxContent")
            yield from _pieces(child)
            if name == "p" and child.find(f"{_W}pPr/{_W}rPr/{_W}del") is None:  # a deleted break joins two paragraphs
                yield "\n\n"


def _is_hidden(element: Any, name: str) -> bool:
    if name == "r":
        vanish = element.find(f"{_W}rPr/{_W}vanish")
        return vanish is not None and vanish.get(f"{_W}val") not in ("0", "false", "off")
    if name == "sdt":
        gallery = element.find(f"{_W}sdtPr/{_W}docPartObj/{_W}docPartGallery")
        return gallery is not None and gallery.get(f"{_W}val") == "Table of Contents"
    if name == "p":  # a line of the table of contents
        style = element.find(f"{_W}pPr/{_W}pStyle")
        return style is not None and style.get(f"{_W}val", "").startswith("TOC")
    return False

"""A document's prose, from txt, md, pdf or epub."""

import posixpath
import re
import zipfile
from collections.abc import Callable, Sequence
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from hf_guard.checks import check_text
from hf_guard.files import MAX_FILE_BYTES, PathLike, check_size, read_text
from hf_guard.readers.pdf import read_pdf

_BLOCKS = {"p", "div", "br", "li", "tr", "td", "th", "blockquote", "pre", "section", *(f"h{n}" for n in range(1, 7))}
_HIDDEN = {"script", "style", "title"}


class _Prose(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._hidden = False

    def handle_starttag(self, tag: str, _: object) -> None:
        self._hidden = tag in _HIDDEN
        self.parts.append("\n\n" * (tag in _BLOCKS))

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        self.parts.append("\n\n" * (tag in _BLOCKS))

    def handle_data(self, data: str) -> None:
        self.parts.append("" if self._hidden else data)


def _from_html(markup: str) -> str:
    parser = _Prose()
    parser.feed(markup)
    parser.close()
    return re.sub(r"\n\s*\n", "\n\n", "".join(parser.parts)).strip()


def _read_markdown(path: Path) -> str:
    from markdown_it import MarkdownIt

    body = re.sub(r"\A---\n\w+:.*?\n---\n", "", read_text(path), flags=re.DOTALL)  # front matter
    return _from_html(MarkdownIt("commonmark").enable("table").render(body))


def _read_epub(path: Path) -> str:
    try:
        with zipfile.ZipFile(path) as book:
            if sum(entry.file_size for entry in book.infolist()) > MAX_FILE_BYTES:
                raise ValueError(f"{path} unpacks to more than {MAX_FILE_BYTES:,} bytes. Save its text as .txt.")
            container = ElementTree.fromstring(book.read("META-INF/container.xml"))
            root = container.findall(".//{*}rootfile")[0].attrib["full-path"]
            package = ElementTree.fromstring(book.read(root))
            files = {item.get("id"): unquote(item.attrib["href"]) for item in package.findall(".//{*}item")}
            order = dict.fromkeys(files[item.get("idref")] for item in package.findall(".//{*}itemref"))
            names = [posixpath.normpath(posixpath.join(posixpath.dirname(root), name)) for name in order]
            return "\n\n".join(_from_html(book.read(name).decode("utf-8-sig")) for name in names)
    except (zipfile.BadZipFile, ElementTree.ParseError, UnicodeDecodeError, KeyError, IndexError, RuntimeError):
        raise ValueError(f"{path} is damaged, locked by DRM or not an EPUB. Save its text as .txt.") from None


_READERS: dict[str, Callable[[Path], str]] = {
    ".txt": read_text,
    ".md": _read_markdown,
    ".markdown": _read_markdown,
    ".pdf": read_pdf,
    ".epub": _read_epub,
}


def read_document(path: PathLike) -> str:
    """The prose of a txt, md, pdf or epub file, as the commands read it."""
    check_size(path := Path(path))
    if (reader := _READERS.get(path.suffix.lower())) is None:
        raise ValueError(f"{path} is not a txt, md, pdf or epub file. Save it as one of those.")
    return check_text(reader(path), str(path))


def read_documents(paths: Sequence[Path]) -> dict[str, str]:
    """Each file's text by its name. A folder stands for every document below it."""
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        inside = sorted(file for file in path.rglob("*") if file.is_file())
        inside = [file for file in inside if not any(part.startswith(".") for part in file.relative_to(path).parts)]
        readable = [file for file in inside if file.suffix.lower() in _READERS]
        if not readable:
            raise ValueError(f"{path} holds no txt, md, pdf or epub file.")
        if skipped := [file.name for file in inside if file.suffix.lower() not in _READERS]:
            print(f"Skipping {len(skipped)} files in {path} that are not txt, md, pdf or epub, such as {skipped[0]}.")
        files += readable
    return {str(file): read_document(file) for file in files}

"""The prose of HTML, and of Markdown and EPUB, which are read as HTML. The one library for EPUB is under the AGPL."""

import posixpath
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

from hf_guard.files import read_text
from hf_guard.readers.archives import open_archive

_BLOCKS = {"p", "div", "li", "dt", "dd", "tr", "td", "th", "blockquote", "pre", "section", "article", "aside", "hr"}
_BLOCKS |= {"caption", "figcaption", "address", "header", "footer", "summary", *(f"h{n}" for n in range(1, 7))}
_OF_A_PAGE = {"script", "style", "title", "template", "noscript", "nav", "svg"}
_HIDDEN_TAGS = _OF_A_PAGE | {"del", "rt", "rp", "annotation"}
# As an epub:type, an ARIA role after "doc-", or a class of pandoc, Project Gutenberg, LibreOffice or Word.
_HIDDEN_KINDS = {"pagenum", "noteref", "fnanchor", "footnote-ref", "backlink", "toc", "pg-boilerplate"}
_HIDDEN_KINDS |= {"footnote", "footnotes", "endnote", "endnotes", "rearnote", "rearnotes", "copyright-page"}
_HIDDEN_KINDS |= {"MsoFootnoteText", "MsoEndnoteText", "MsoCommentText", "MsoCommentReference", "MsoToc1", "MsoToc2"}
_APPARATUS = {"toc", "loi", "lot", "loa", "lov", "index", "imprint", "colophon", "copyright-page", "pagelist"}
"""What a publisher puts around a book, as an epub:type or an ARIA role. As a class, "index" could mean anything."""
_HIDDEN_ID = re.compile(r"TOC$|Table of Contents|sd(?:foot|end)note\d+$")
_PAGE_NUMBER = re.compile(r"(?i)\W*+(?:page|pg|p)?\W*+(?:\d+|[ivxlc]+)?\W*")
_NOTE_MARK = re.compile(r"\[?(?:\d{1,3}|[*\u2020\u2021])\]?")
_NEVER_CLOSED = {"br", "hr", "img", "wbr", "p", "li"}
_KEY, _LAST_LINE = r"[\w-]+ ?[:=]", r"(?:---|\.\.\.|\+\+\+)[ \t]*\n"
_FRONT_MATTER = re.compile(
    rf"\A(?:---|\+\+\+)[ \t]*\n(?=#|{_KEY})(?:(?!{_LAST_LINE})(?:.+\n|\n(?=[ \t]|{_KEY})))*+{_LAST_LINE}"
)
_PANDOC_MARKUP = re.compile(r"(?m)^(?::::.*|\\newpage)$| \{[#.][\w #.=-]+\}$")
_CODE = re.compile(r"(?s)```.*?```|`[^`\n]*`")
_LITERAL = "\ufdd0"  # not a character, so no text has it
_LOCKS = "META-INF/encryption.xml"
_LONGEST_APPARATUS = 10_000  # characters: a longer file may hold a chapter as well


def prose_of_html(markup: str | bytes, path: Path) -> str:
    """Bytes are UTF-8, unless the document declares otherwise. Left to itself, BeautifulSoup would guess."""
    import webencodings
    from bs4 import BeautifulSoup, ParserRejectedMarkup
    from bs4.dammit import EncodingDetector

    try:
        if isinstance(markup, bytes):
            declared = EncodingDetector.find_declared_encoding(markup, is_html=True)
            markup, _ = webencodings.decode(markup, declared or "utf-8", errors="strict")
        # Without the first tag, BeautifulSoup warns of a text that looks like a file name. With <br>, it is quadratic.
        whole = "<html>" + re.sub("(?i)<br>", "<br/>", str(markup))
        text = "".join(_pieces(BeautifulSoup(whole, "html.parser")))
    except (UnicodeError, LookupError):
        raise ValueError(f"{path} is not UTF-8, nor in an encoding that it declares. Save it as UTF-8.") from None
    except ParserRejectedMarkup:
        raise ValueError(f"{path} has broken markup that starts with '<!'. Mend that, or save it as .txt.") from None
    return "\n\n".join(filter(None, map(str.strip, re.split(r"\n[^\S\n]*\n", text))))


def _pieces(root: Any) -> Iterator[str]:
    """With a stack, as tags that are never closed nest deeper than Python recurses."""
    from bs4 import CData, NavigableString, Tag

    waiting = [root]
    while waiting:
        node = waiting.pop()
        if type(node) in (str, NavigableString, CData):
            yield str(node).replace("\r\n", "\n")
        elif isinstance(node, Tag) and not _is_hidden(node):
            after = "\n\n" if node.name in _BLOCKS else ""
            before = "\n" if node.name == "br" else after
            waiting += [after, *reversed(node.contents), before]
        elif isinstance(node, Tag) and node.name == "p":  # if it is never closed, the next paragraph is inside it
            waiting += reversed(node.find_all("p", recursive=False))


def _is_hidden(tag: Any) -> bool:
    roles = {*tag.get("epub:type", "").split(), *tag.get("role", "").replace("doc-", "").split()}
    kinds = roles.union(tag.get_attribute_list("class"))
    if tag.name in _HIDDEN_TAGS or tag.has_attr("hidden") or roles & _APPARATUS or kinds & _HIDDEN_KINDS:
        return True
    if tag.name == "div" and (_HIDDEN_ID.match(tag.get("id", "")) or tag.get("title") in ("header", "footer")):
        return True
    if "pagebreak" in kinds:  # also the class of a chapter that starts a page
        return bool(_PAGE_NUMBER.fullmatch(tag.get_text()))
    if tag.name != "a" or "#" not in tag.get("href", ""):
        return False
    is_raised = tag.parent.name == "sup" or tag.sup is not None or tag.get_text().startswith("[")
    return is_raised and bool(_NOTE_MARK.fullmatch(tag.get_text().strip()))


def read_html(path: Path) -> str:
    return prose_of_html(path.read_bytes(), path)


def read_markdown(path: Path) -> str:
    from markdown_it import MarkdownIt
    from mdit_py_plugins.footnote import footnote_plugin

    body = _PANDOC_MARKUP.sub("", _FRONT_MATTER.sub("", read_text(path)))
    # In a manuscript, an indented paragraph is no code.
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("code").use(footnote_plugin)
    return prose_of_html(parser.render(_with_literal_brackets(body)), path).replace(_LITERAL, "<")


def _with_literal_brackets(markdown: str) -> str:
    """In `vector<int>` and "Put the <script> tag last", an author means the brackets, and no markup."""
    closed = {name.lower() for name in re.findall(r"</([A-Za-z][\w-]*)>", _CODE.sub("", markdown))}

    def bracket(tag: re.Match[str]) -> str:
        name, line = tag[1].lower(), markdown[max(0, tag.start() - 4) : tag.start()].rpartition("\n")[2]
        in_a_sentence = bool(line.strip()) and name in _OF_A_PAGE
        return "<" if name in _NEVER_CLOSED or (name in closed and not in_a_sentence) else _LITERAL

    return re.sub(r"<(?=([A-Za-z][\w-]{0,30}(?=[\s/>])|\?|!(?!--)))", bracket, markdown)


def read_epub(path: Path) -> str:
    with open_archive(path, "an EPUB", metadata_encoding="utf-8") as book:  # whatever the archive's flags say
        entries = {_plain(entry.filename): entry for entry in book.infolist()}

        def find(name: str, tags: str) -> list[Any]:
            return ElementTree.fromstring(book.read(entries[_plain(name)])).findall(tags)

        root = find("META-INF/container.xml", ".//{*}rootfile")[0].attrib["full-path"]
        chapters, apparatus = _chapters(find(root, ".")[0], root)
        locks = find(_LOCKS, ".//{*}CipherReference") if _LOCKS in entries else []
        if any(_plain(unquote(lock.get("URI", ""))) in chapters for lock in locks):  # often only fonts are
            raise ValueError(f"{path} is locked by DRM. Use a copy without it.")
        texts = {name: prose_of_html(book.read(entries[name]), path) for name in chapters}
    body = [text for name, text in texts.items() if name not in apparatus or len(text) > _LONGEST_APPARATUS]
    if not (text := "\n\n".join(filter(None, body or texts.values()))):
        raise ValueError(f"{path} has no text. If its pages are scanned images, run OCR on them first.")
    return text


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", posixpath.normpath(name))


def _chapters(package: ElementTree.Element, root: str) -> tuple[list[str], set[str]]:
    """The spine, without images and the table of contents, and those of its files that the guide calls apparatus."""

    def file_of(element: ElementTree.Element) -> str:
        return _plain(posixpath.join(posixpath.dirname(root), unquote(element.get("href", ""))))

    items = {item.get("id"): item for item in package.findall(".//{*}item")}
    spine = [items[reference.get("idref")] for reference in package.findall(".//{*}itemref")]
    pages = [item for item in spine if not item.get("media-type", "").startswith("image/")]
    chapters = [file_of(item) for item in pages if "nav" not in item.get("properties", "").split()]
    guide = package.findall(".//{*}guide/{*}reference")
    apparatus = {file_of(link) for link in guide if link.get("type", "").removeprefix("other.") in _APPARATUS}
    starts_of_text = {file_of(link).partition("#")[0] for link in guide if link.get("type") == "text"}
    return list(dict.fromkeys(chapters)), apparatus - starts_of_text

"""A Word document's body with every tracked change accepted. Heads, notes and comments are in other parts of it.

Only the body and the styles are opened, so a dead link or a missing image does no harm. Elements are known by their
names alone, which Word's usual namespace and its Strict one share.
"""

import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from hf_guard.readers.archives import check_archive

Element: TypeAlias = Any
"""One of lxml's, whose class is private."""

# Deleted text, the old place of moved text, readings above ruby, properties, a text box's copy for old readers, and
# text boxes, which are read after their paragraph.
_LEFT_OUT = {"del", "moveFrom", "rt", "pPr", "rPr", "Fallback", "txbxContent"}
_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_OFF = ("0", "false", "off")
_SYMBOL_FONT = (
    " !\u2200#\u2203%&\u220b()\u2217+,\u2212./0123456789:;<=>?\u2245\u0391\u0392\u03a7\u0394\u0395\u03a6\u0393\u0397"
    "\u0399\u03d1\u039a\u039b\u039c\u039d\u039f\u03a0\u0398\u03a1\u03a3\u03a4\u03a5\u03c2\u03a9\u039e\u03a8\u0396["
    "\u2234]\u22a5_ \u03b1\u03b2\u03c7\u03b4\u03b5\u03c6\u03b3\u03b7\u03b9\u03d5\u03ba\u03bb\u03bc\u03bd\u03bf\u03c0"
    "\u03b8\u03c1\u03c3\u03c4\u03c5\u03d6\u03c9\u03be\u03c8\u03b6{|}\u223c\u20ac\u03d2\u2032\u2264\u2044\u221e\u0192"
    "\u2663\u2666\u2665\u2660\u2194\u2190\u2191\u2192\u2193\u00b0\u00b1\u2033\u2265\u00d7\u221d\u2202\u2022\u00f7"
    "\u2260\u2261\u2248\u2026  \u21b5\u2135\u2111\u211c\u2118\u2297\u2295\u2205\u2229\u222a\u2283\u2287\u2284\u2282"
    "\u2286\u2208\u2209\u2220\u2207\u00ae\u00a9\u2122\u220f\u221a\u22c5\u00ac\u2227\u2228\u21d4\u21d0\u21d1\u21d2"
    "\u21d3\u25ca\u2329\u00ae\u00a9\u2122\u2211"
)
"""What the font Symbol shows, in the order of its codes. The parts of tall brackets and arrows are left out."""
_SYMBOLS = dict(zip([*range(0x20, 0x7F), *range(0xA0, 0xE6)], _SYMBOL_FONT, strict=True))
_PRIVATE_CODES = {0xF000 + code: code for code in range(256)}
"""Word stores a symbol font's characters under either code."""


class WordFile(NamedTuple):
    entry: str
    """The name of the body's part in the archive."""
    root: Element
    style_names: dict[str, str]
    """By id. The names are English and in lower case, while the ids are in the author's language."""

    def style_of(self, paragraph: Element) -> str:
        style = _setting(paragraph, "pPr/pStyle") or ""
        return self.style_names.get(style, style.lower())


def open_docx(path: Path) -> WordFile:
    from lxml import etree

    check_archive(path, "a Word document")
    try:
        with zipfile.ZipFile(path) as archive:
            entries = {name.replace("\\", "/").casefold(): name for name in archive.namelist()}

            def parsed(part: str) -> Element:
                content = archive.read(entries[posixpath.normpath(part).lstrip("/").casefold()])
                return etree.fromstring(content, etree.XMLParser(resolve_entities=False, huge_tree=True))

            targets = {link.get("Type", "").rpartition("/")[2]: link.get("Target") for link in parsed("_rels/.rels")}
            body = posixpath.normpath(targets["officeDocument"] or "").lstrip("/").casefold()
            root, styles = parsed(body), posixpath.join(posixpath.dirname(body), "styles.xml")
            listed = parsed(styles).iterfind("{*}style") if styles in entries else ()
            names = {_attribute(style, "styleId") or "": (_setting(style, "name") or "").lower() for style in listed}
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, SyntaxError, RuntimeError, OSError):
        root = None
    if root is None or root.find("{*}body") is None:
        raise ValueError(f"{path} is damaged or not a Word document. Save it again as .docx.")
    return WordFile(entries[body], root, names)


def read_docx(path: Path) -> str:
    file = open_docx(path)
    if file.root.find(".//{*}altChunk") is not None:
        raise ValueError(f"{path} holds text in another format, which Word converts. Open it in Word and save it.")
    try:
        text = "".join(_pieces(file.root.find("{*}body"), file))
    except RecursionError:
        raise ValueError(f"{path} nests its tables or fields too deeply. Save it as .txt.") from None
    if not text.strip() and next(file.root.iter("{*}blip", "{*}imagedata"), None) is not None:
        raise ValueError(f"{path} has no text, only scanned images or other pictures. Run OCR on them first.")
    if not text.strip():
        raise ValueError(f"{path} has no text in its body. Heads, notes, comments and hidden text are not read.")
    paragraphs = (paragraph.strip() for paragraph in text.split("\n\n"))
    return "\n\n".join(filter(None, paragraphs))


def text_of(element: Element, file: WordFile) -> str:
    """Of a paragraph or a run, without its text boxes."""
    return "".join(_pieces(element, file))


def _pieces(element: Element, file: WordFile) -> Iterator[str]:
    for child in element.iterchildren("{*}*"):
        name = _name(child)
        if name == "t":
            fonts = element.find("{*}rPr/{*}rFonts")
            is_symbol = fonts is not None and _attribute(fonts, "ascii") == "Symbol"
            yield _as_symbols(child.text or "") if is_symbol else child.text or ""
        elif name == "sym":
            yield _symbol(child)
        elif name in _CHARACTERS:
            yield _CHARACTERS[name]
        elif name not in _LEFT_OUT and not is_hidden(child, file):
            yield from _pieces(child, file)
            if name == "p" and not _runs_on(child):
                yield "\n\n"
            for box in _text_boxes(child, file) if name == "p" else ():
                yield from _pieces(box, file)


def _symbol(element: Element) -> str:
    """The character of a `w:sym`. Wingdings and its kin are ornaments, as in a PDF."""
    font, code = _attribute(element, "font") or "", _attribute(element, "char") or ""
    if re.search("(?i)wingdings|webdings|dingbats", font) or not re.fullmatch("(?i)(?!d[89a-f]..)[0-9a-f]{2,4}", code):
        return ""
    return _as_symbols(chr(int(code, 16))) if font == "Symbol" else chr(int(code, 16)).translate(_PRIVATE_CODES)


def _as_symbols(text: str) -> str:
    return text.translate(_PRIVATE_CODES).translate(_SYMBOLS)


def _text_boxes(element: Element, file: WordFile) -> Iterator[Element]:
    for child in element.iterchildren("{*}*"):
        if _name(child) == "txbxContent":
            yield child
        elif _name(child) not in _LEFT_OUT and not is_hidden(child, file):
            yield from _text_boxes(child, file)


def _runs_on(paragraph: Element) -> bool:
    """Into the next, because its break is deleted, or because it is a drop cap, which Word keeps as a paragraph."""
    frame = paragraph.find("{*}pPr/{*}framePr")
    is_drop_cap = frame is not None and _attribute(frame, "dropCap") in ("drop", "margin")
    return is_drop_cap or _setting(paragraph, "pPr/rPr/del") is not None


def is_hidden(element: Element, file: WordFile) -> bool:
    name = _name(element)
    if name == "r":
        return _setting(element, "rPr/vanish") not in (None, *_OFF)
    if name == "sdt":
        return _setting(element, "sdtPr/docPartObj/docPartGallery") == "Table of Contents"
    return name == "p" and file.style_of(element).startswith("toc")


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _attribute(element: Element, name: str) -> str | None:
    return next((value for key, value in element.items() if key.rpartition("}")[2] == name), None)


def _setting(element: Element, path: str) -> str | None:
    """Its value, which is empty if it is merely there, or None if it is not."""
    found = element.find("{*}" + path.replace("/", "/{*}"))
    return None if found is None else _attribute(found, "val") or ""

"""A Word document's body with every tracked change accepted. Heads, notes and comments are in other parts of it.

Only the body and the styles are opened, so a dead link or a missing image does no harm. Word's usual namespace and its
Strict one have the same elements.
"""
# ruff: noqa: RUF001

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from hf_guard.readers.archives import open_archive

Element: TypeAlias = Any
"""One of lxml's, whose class is private."""

# Deleted text, the old place of moved text, readings above ruby, properties, and a text box's copy for old readers.
_LEFT_OUT = {"del", "moveFrom", "rt", "pPr", "rPr", "Fallback"}
_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_ORNAMENTS = "(?i)wingdings|webdings|dingbats"
_HIDDEN = {
    "r": "w:rPr/w:vanish[not(@w:val='0' or @w:val='false' or @w:val='off')]",
    "sdt": "w:sdtPr/w:docPartObj/w:docPartGallery[@w:val='Table of Contents']",
}
_RUNS_ON = "w:pPr/w:rPr/w:del | w:pPr/w:framePr[@w:dropCap='drop' or @w:dropCap='margin']"
"""A paragraph whose break is deleted, or a drop cap, which Word keeps as a paragraph."""
_SYMBOL_FONT = (
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_ αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"
    "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…  ↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊\u2329®©™∑"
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
    """By id. The names are English, while the ids are in the author's language."""

    def select(self, element: Element, xpath: str) -> Any:
        return element.xpath(xpath, namespaces={"w": self.root.nsmap[self.root.prefix]})

    def style_of(self, paragraph: Element) -> str:
        style = self.select(paragraph, "string(w:pPr/w:pStyle/@w:val)")
        return self.style_names.get(style, style).lower()


def open_docx(path: Path) -> WordFile:
    from lxml import etree

    with open_archive(path, "a Word document") as archive:
        entries = {name.replace("\\", "/").casefold(): name for name in archive.namelist()}

        def parsed(part: str) -> Element:
            return etree.parse(archive.open(entries[part]), etree.XMLParser(resolve_entities=False, huge_tree=True))

        links = {link.get("Type", "").rpartition("/")[2]: link for link in parsed("_rels/.rels").iter("{*}*")}
        body = posixpath.normpath(links["officeDocument"].attrib["Target"]).lstrip("/").casefold()
        file = WordFile(entries[body], parsed(body).findall("{*}body")[0].getparent(), {})
        if (styles := posixpath.join(posixpath.dirname(body), "styles.xml")) in entries:
            for style in parsed(styles).iter("{*}style"):
                file.style_names[file.select(style, "string(@w:styleId)")] = file.select(style, "string(w:name/@w:val)")
    return file


def read_docx(path: Path) -> str:
    file = open_docx(path)
    if file.root.find(".//{*}altChunk") is not None:
        raise ValueError(f"{path} holds text in another format, which Word converts. Open it in Word and save it.")
    try:
        paragraphs = text_of(file.root.find("{*}body"), file).split("\n\n")
    except RecursionError:
        raise ValueError(f"{path} nests its tables or fields too deeply. Save it as .txt.") from None
    if text := "\n\n".join(filter(None, map(str.strip, paragraphs))):
        return text
    if list(file.root.iter("{*}blip", "{*}imagedata")):
        raise ValueError(f"{path} has no text, only scanned images or other pictures. Run OCR on them first.")
    raise ValueError(f"{path} has no text in its body. Heads, notes, comments and hidden text are not read.")


def text_of(element: Element, file: WordFile) -> str:
    """Of the body, or of a paragraph or a run without its text boxes."""
    return "".join(_pieces(element, file, []))


def _pieces(element: Element, file: WordFile, boxes: list[Element]) -> Iterator[str]:
    """Text boxes wait in `boxes`, to be read after their paragraph."""
    for child in element.iterchildren("{*}*"):
        if (name := child.tag.rpartition("}")[2]) in ("t", "sym"):
            yield _characters(child, file)
        elif name in _CHARACTERS:
            yield _CHARACTERS[name]
        elif name == "txbxContent":
            boxes.append(child)
        elif name not in _LEFT_OUT and not is_hidden(child, file):
            yield from _pieces(child, file, boxes)
            if name == "p":
                yield "" if file.select(child, _RUNS_ON) else "\n\n"
                yield "".join(text_of(box, file) for box in boxes)
                boxes.clear()


def _characters(element: Element, file: WordFile) -> str:
    """Of a `w:t` or a `w:sym`, as its font shows them. A symbol of Wingdings or its kin is an ornament."""
    text, font = element.text or "", file.select(element, "string(@w:font | self::w:t/../w:rPr/w:rFonts/@w:ascii)")
    if not text and re.fullmatch("(?i)(?!d[89a-f]..)[0-9a-f]{2,4}", code := file.select(element, "string(@w:char)")):
        text = "" if re.search(_ORNAMENTS, font) else chr(int(code, 16)).translate(_PRIVATE_CODES)
    return text.translate(_PRIVATE_CODES).translate(_SYMBOLS) if font == "Symbol" else text


def is_hidden(element: Element, file: WordFile) -> bool:
    if (name := element.tag.rpartition("}")[2]) == "p":
        return file.style_of(element).startswith("toc")
    return name in _HIDDEN and bool(file.select(element, _HIDDEN[name]))

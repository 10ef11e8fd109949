"""The characters on a page, as PDFium places them, turned so that its text runs from left to right."""

import ctypes
import math
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import pypdfium2
from pypdfium2 import raw as pdfium

from hf_guard.prose import is_unspaced
from hf_guard.readers.pdf.clipping import is_shown, windows_of

MAX_GLYPHS = 200_000
ACCENTS = {
    "`": "\u0300",
    "\u00b4": "\u0301",
    "^": "\u0302",
    "\u02c6": "\u0302",
    "~": "\u0303",
    "\u02dc": "\u0303",
    "\u00af": "\u0304",
    "\u02c9": "\u0304",
    "\u02d8": "\u0306",
    "\u02d9": "\u0307",
    "\u00a8": "\u0308",
    "\u02da": "\u030a",
    "\u02dd": "\u030b",
    "\u02c7": "\u030c",
    "\u00b8": "\u0327",
    "\u02db": "\u0328",
}
"""Each as a glyph of its own, and as the character that combines with a letter."""
_MOST_SKEW = 5  # degrees: the text under a scan is seldom level
_HYPHEN_AT_A_LINE_END = 2  # PDFium's code for one


@dataclass(slots=True)
class Glyph:
    """Places and sizes are in points, from the bottom left."""

    text: str
    """Several letters for a ligature."""
    left: float
    right: float
    baseline: float
    size: float
    after_space: bool
    is_mapped: bool
    """Whether the font says which character this is. If not, `text` is its code in that font."""


class _Setting(NamedTuple):
    turns: int
    """Quarter turns against the clock."""
    size: float
    is_mirrored: bool


class PageGlyphs(NamedTuple):
    glyphs: list[Glyph]
    """Those that run the way that most do, in the order of the file."""
    turned: int
    """How many run another way."""
    is_vertical: bool


def read_glyphs(page: pypdfium2.PdfPage) -> PageGlyphs:
    """Slanted text is a stamp, and is not counted."""
    by_direction = _glyphs_by_direction(page)
    glyphs = max(by_direction.values(), key=len, default=[])
    is_vertical = _is_set_vertically(glyphs)
    if is_vertical:
        for glyph in glyphs:
            middle = (glyph.left + glyph.right) / 2
            glyph.left, glyph.right, glyph.baseline = -glyph.baseline, glyph.size - glyph.baseline, middle
            glyph.after_space = False
    return PageGlyphs(glyphs, sum(map(len, by_direction.values())) - len(glyphs), is_vertical)


def usual_size(glyphs: list[Glyph]) -> float:
    """Of the body's type: the largest that has a quarter of the page, since notes can take more room than the body."""
    counts = Counter(round(glyph.size, 1) for glyph in glyphs)
    large_shares = [size for size, count in counts.items() if 4 * count >= len(glyphs)]
    return max(large_shares, default=counts.most_common(1)[0][0]) or 1.0


def _glyphs_by_direction(page: pypdfium2.PdfPage) -> dict[int, list[Glyph]]:
    """By quarter turns. What lies outside the page, such as a printer's slug, or is clipped away is left out."""
    page_left, page_bottom, page_right, page_top = page.get_bbox()
    _widen_undrawn_text(page)
    windows = windows_of(page)
    text_page = page.get_textpage()
    if (count := text_page.count_chars()) > MAX_GLYPHS:
        raise OverflowError(f"{count:,} characters, and the limit for a page is {MAX_GLYPHS:,}")
    handle, box, x, y = text_page.raw, pdfium.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    found: dict[int, list[Glyph]] = {}
    last, last_run, setting, after_space = None, b"", None, False
    for index in range(count):
        code = pdfium.FPDFText_GetUnicode(handle, index)
        character = chr(code) if code <= 0x10FFFF else "\ufffd"
        is_mapped = character == " " or pdfium.FPDFText_HasUnicodeMapError(handle, index) != 1
        if is_mapped and character.isspace():
            after_space = after_space or character not in "\r\n"  # where lines end is for the layout to say
            continue
        if code == _HYPHEN_AT_A_LINE_END and pdfium.FPDFText_IsHyphen(handle, index) == 1:
            character = "-"
        pdfium.FPDFText_GetLooseCharBox(handle, index, box)
        pdfium.FPDFText_GetCharOrigin(handle, index, x, y)
        if not (
            box.left <= page_right and box.right >= page_left and box.bottom <= page_top and box.top >= page_bottom
        ):
            continue
        run = bytes(pdfium.FPDFText_GetTextObject(handle, index))  # its address
        if run in windows and not is_shown(box, windows[run]):
            continue
        if run != last_run:
            last, last_run, setting = None, run, _setting(handle, index, box, x.value, y.value)
        if setting is None:
            continue
        left, right, baseline = _turned(box, x.value, y.value, setting.turns)
        if setting.is_mirrored:
            baseline = -baseline
        if last and (last.left, last.right, last.baseline) == (left, right, baseline) and last.text not in ACCENTS:
            if character != last.text or character in "flt":  # a ligature, and not one letter printed twice
                last.text += character
        else:
            last = Glyph(character, left, right, baseline, setting.size, after_space, is_mapped)
            found.setdefault(setting.turns, []).append(last)
        after_space = False
    return found


def _widen_undrawn_text(page: pypdfium2.PdfPage) -> None:
    """PDFium skips text of no width, as Chinese has if its font is neither in the file nor on this machine."""
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    for run in page.get_objects([pdfium.FPDF_PAGEOBJ_TEXT]):
        pdfium.FPDFPageObj_GetBounds(run, left, bottom, right, top)
        if right.value - left.value < 0.01:
            pdfium.FPDFTextObj_SetTextRenderMode(run, pdfium.FPDF_TEXTRENDERMODE_STROKE)
            pdfium.FPDFPageObj_SetStrokeWidth(run, 1)
            pdfium.FPDFPageObj_Transform(run, 1, 0, 0, 1, 0, 0)  # which has it measured again


def _setting(handle: object, index: int, box: pdfium.FS_RECTF, x: float, y: float) -> _Setting | None:
    """Of the run that starts at `index`, or None if it is slanted or ornaments."""
    matrix = pdfium.FS_MATRIX()
    pdfium.FPDFText_GetMatrix(handle, index, matrix)
    font_size = pdfium.FPDFText_GetFontSize(handle, index)
    degrees = math.degrees(math.atan2(matrix.b * font_size, matrix.a * font_size))
    size = abs(font_size) * math.hypot(matrix.c, matrix.d)
    if not math.isfinite(degrees + size + x + y + box.right - box.left + box.top - box.bottom):
        return None
    if abs(degrees - 90 * round(degrees / 90)) > _MOST_SKEW or _is_an_ornament(handle, index):
        return None
    turns = round(degrees / 90) % 4
    _, _, baseline = _turned(box, x, y, turns)
    bottom, top, _ = _turned(box, x, y, (turns + 1) % 4)
    if top - bottom > 0.5 and not 1 / 4 < size / (top - bottom) < 20:  # a bitmap font has units of its own
        size = top - bottom
    # A bitmap font may also turn its glyphs over itself, so the matrix alone does not tell.
    is_mirrored = matrix.a * matrix.d < matrix.b * matrix.c and top - baseline < baseline - bottom
    return _Setting(turns, max(size, 0.1), is_mirrored)


def _turned(box: pdfium.FS_RECTF, x: float, y: float, turns: int) -> tuple[float, float, float]:
    """A glyph's left, right and baseline, once the page is turned so that it is upright."""
    if turns == 0:
        return box.left, box.right, y
    if turns == 1:
        return box.bottom, box.top, -x
    if turns == 2:
        return -box.right, -box.left, -y
    return -box.top, -box.bottom, x


def _is_an_ornament(handle: object, index: int) -> bool:
    """Wingdings and its kin show bullets and arrows under the codes of letters."""
    name = ctypes.create_string_buffer(128)
    pdfium.FPDFText_GetFontInfo(handle, index, name, len(name), None)
    return re.search(rb"(?i)wingdings|webdings|dingbats", name.value) is not None


def _is_set_vertically(glyphs: list[Glyph]) -> bool:
    """Japanese and Chinese may run down the page in upright characters."""
    steps_down = sum(
        abs(below.left - above.left) < above.size / 2
        and 0 < above.baseline - below.baseline < 1.5 * above.size
        and is_unspaced(below.text)
        for above, below in pairwise(glyphs)
    )
    return 2 * steps_down > len(glyphs)

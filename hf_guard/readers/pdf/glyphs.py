"""The characters on a page, as PDFium places them, turned so that its text runs from left to right."""

import ctypes
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pypdfium2
from pypdfium2 import raw as pdfium

from hf_guard.prose import is_unspaced

Box = tuple[float, float, float, float]
"""Left, bottom, right and top."""
MAX_GLYPHS = 200_000
ACCENTS = {
    glyph: unicodedata.lookup("COMBINING " + re.sub("MODIFIER LETTER |SMALL ", "", unicodedata.name(glyph)))
    for glyph in "`^~\u00a8\u00af\u00b4\u00b8\u02c6\u02c7\u02c9\u02d8\u02d9\u02da\u02db\u02dc\u02dd"
}
"""Each as a glyph of its own, and as the character that combines with a letter."""
_MOST_SKEW = 5  # degrees: the text under a scan is seldom level
_HYPHEN_AT_A_LINE_END = 2  # PDFium's code for one


@dataclass(slots=True, eq=False)
class Word:
    """At first one glyph, to which `words_of` joins the next ones.

    Places and sizes are in points, from the bottom left. The part of a word that is raised, or is in type of a
    much different size, is a word of its own.
    """

    text: str
    left: float
    right: float
    baseline: float
    size: float
    after_space: bool
    is_mapped: bool
    """Whether the font says which characters these are. If not, `text` has their codes in that font."""
    is_raised: bool = False


def read_glyphs(page: pypdfium2.PdfPage) -> tuple[list[Word], int, bool]:
    """The glyphs that run the way that most do, how many run another way, and whether they are set vertically."""
    by_direction = _glyphs_by_direction(page)
    glyphs = max(by_direction.values(), key=len, default=[])
    is_vertical = 2 * sum(map(_steps_down, glyphs, glyphs[1:])) > len(glyphs)
    for glyph in glyphs if is_vertical else ():
        middle, glyph.after_space = (glyph.left + glyph.right) / 2, False
        glyph.left, glyph.right, glyph.baseline = -glyph.baseline, glyph.size - glyph.baseline, middle
    return glyphs, sum(map(len, by_direction.values())) - len(glyphs), is_vertical


def _steps_down(above: Word, below: Word) -> bool:
    """Japanese and Chinese may run down the page in upright characters."""
    is_beneath = abs(below.left - above.left) < above.size / 2
    return is_beneath and 0 < above.baseline - below.baseline < 1.5 * above.size and is_unspaced(below.text)


def usual_size(glyphs: list[Word]) -> float:
    """Of the body's type: the largest that has a quarter of the page, since notes can take more room than the body."""
    counts = Counter(round(glyph.size, 1) for glyph in glyphs)
    large_shares = [size for size, count in counts.items() if 4 * count >= len(glyphs)]
    return max(large_shares, default=max(counts, key=counts.__getitem__, default=0)) or 1.0


def _glyphs_by_direction(page: pypdfium2.PdfPage) -> dict[int, list[Word]]:
    """By quarter turns, in the order of the file. What is slanted, outside the page or clipped away is left out."""
    windows, text_page = _windows(page), page.get_textpage()
    if (count := text_page.count_chars()) > MAX_GLYPHS:
        raise OverflowError(f"it has {count:,} characters, and the limit for a page is {MAX_GLYPHS:,}")
    handle, rectangle, x, y = text_page.raw, pdfium.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    found, last, last_run, setting, after_space = defaultdict[int, list[Word]](list), None, b"", None, False
    for index in range(count):
        code = pdfium.FPDFText_GetUnicode(handle, index)
        character = chr(code) if code <= 0x10FFFF else "\ufffd"
        is_mapped = character == " " or pdfium.FPDFText_HasUnicodeMapError(handle, index) != 1
        if is_mapped and character.isspace():
            after_space = after_space or character not in "\r\n"  # where lines end is for the layout to say
            continue
        if code == _HYPHEN_AT_A_LINE_END and pdfium.FPDFText_IsHyphen(handle, index) == 1:
            character = "-"
        pdfium.FPDFText_GetLooseCharBox(handle, index, rectangle)
        pdfium.FPDFText_GetCharOrigin(handle, index, x, y)
        box = rectangle.left, rectangle.bottom, rectangle.right, rectangle.top
        if not _is_shown(box, windows[run := bytes(pdfium.FPDFText_GetTextObject(handle, index))]):
            continue
        if run != last_run:
            last, last_run, setting = None, run, _setting(handle, index, box, x.value, y.value)
        if setting is None:
            continue
        turns, size, upwards = setting
        left, right, baseline = _turned(box, x.value * upwards, y.value * upwards, turns)
        if not last or (last.left, last.right, last.baseline) != (left, right, baseline) or last.text in ACCENTS:
            found[turns].append(last := Word(character, left, right, baseline, size, after_space, is_mapped))
        elif character != last.text or character in "flt":  # a ligature, and not one letter printed twice
            last.text += character
        after_space = False
    return found


def _windows(page: pypdfium2.PdfPage) -> dict[bytes, list[Box]]:
    """By the address of each run of text, where it can show. PDFium gives its characters whether they do or not."""
    by_place, by_address = defaultdict[Box, list[Box]](list), defaultdict[bytes, list[Box]](lambda: [page.get_bbox()])
    for run, to_page, window in _runs(page, None, pypdfium2.PdfMatrix(), page.get_bbox()):
        left, _, right, _ = bounds = run.get_bounds()
        if right - left < 0.01:  # as Chinese is whose font is missing, and then PDFium would skip it
            pdfium.FPDFTextObj_SetTextRenderMode(run, pdfium.FPDF_TEXTRENDERMODE_STROKE)
            pdfium.FPDFPageObj_SetStrokeWidth(run, 1)
            pdfium.FPDFPageObj_Transform(run, 1, 0, 0, 1, 0, 0)  # which has it measured again
        # Runs in one place share their windows, since PDFium may give only one of them.
        windows = by_address[bytes(run.raw)] = by_place[to_page.on_rect(*bounds)]
        windows.append(window)
    return by_address


def _runs(page: Any, form: Any, to_page: pypdfium2.PdfMatrix, outer: Box) -> Iterator[tuple[Any, Any, Box]]:
    """Each run in a page or in a form on it, with the matrix that places it and its window."""
    for item in page.get_objects([pdfium.FPDF_PAGEOBJ_TEXT, pdfium.FPDF_PAGEOBJ_FORM], max_depth=1, form=form):
        left, bottom, right, top = zip(outer, *(to_page.on_rect(*clip) for clip in _clips(item)), strict=True)
        window = max(left), max(bottom), min(right), min(top)
        if item.type == pdfium.FPDF_PAGEOBJ_FORM:
            yield from _runs(page, item, item.get_matrix().multiply(to_page), window)
        else:
            yield item, to_page, window


def _clips(item: pypdfium2.PdfObject) -> Iterator[Box]:
    """The box around each path that clips it."""
    clip, x, y = pdfium.FPDFPageObj_GetClipPath(item), ctypes.c_float(), ctypes.c_float()
    for path in range(pdfium.FPDFClipPath_CountPaths(clip)):
        points = []
        for segment in range(pdfium.FPDFClipPath_CountPathSegments(clip, path)):
            pdfium.FPDFPathSegment_GetPoint(pdfium.FPDFClipPath_GetPathSegment(clip, path, segment), x, y)
            points.append((x.value, y.value))
        if points:
            across, up = zip(*points, strict=True)
            yield min(across), min(up), max(across), max(up)


def _is_shown(glyph: Box, windows: list[Box]) -> bool:
    """By its middle, so that a glyph on the edge between two windows is in one."""
    x, y = (glyph[0] + glyph[2]) / 2, (glyph[1] + glyph[3]) / 2
    for left, bottom, right, top in windows:  # `any` would be slower, for every glyph  # noqa: SIM110
        if left <= x < right and bottom <= y < top:
            return True
    return False


def _setting(handle: object, index: int, box: Box, x: float, y: float) -> tuple[int, float, int] | None:
    """The quarter turns and the size of the run that starts at `index`, and -1 if it is mirrored, or else 1.

    `None` for a slanted stamp, and for Wingdings and its kin, which show ornaments under the codes of letters.
    """
    matrix, font = pdfium.FS_MATRIX(), ctypes.create_string_buffer(128)
    pdfium.FPDFText_GetMatrix(handle, index, matrix)
    pdfium.FPDFText_GetFontInfo(handle, index, font, len(font), None)
    font_size = pdfium.FPDFText_GetFontSize(handle, index)
    degrees = math.degrees(math.atan2(matrix.b * font_size, matrix.a * font_size))
    size = abs(font_size) * math.hypot(matrix.c, matrix.d)
    is_level = math.isfinite(degrees + size + x + y) and abs(math.remainder(degrees, 90)) <= _MOST_SKEW
    if not is_level or re.search(rb"(?i)wingdings|webdings|dingbats", font.value):
        return None
    turns = round(degrees / 90) % 4
    (_, _, baseline), (bottom, top, _) = _turned(box, x, y, turns), _turned(box, x, y, (turns + 1) % 4)
    if top - bottom > 0.5 and not 1 / 4 < size / (top - bottom) < 20:  # a bitmap font has units of its own
        size = top - bottom
    # A bitmap font may also turn its glyphs over itself, so the matrix alone does not tell.
    is_mirrored = matrix.a * matrix.d < matrix.b * matrix.c and top - baseline < baseline - bottom
    return turns, max(size, 0.1), -1 if is_mirrored else 1


def _turned(box: Box, x: float, y: float, turns: int) -> tuple[float, float, float]:
    """A glyph's left, right and baseline, once the page is turned so that it is upright."""
    left, bottom, right, top = box
    return ((bottom, top, -x), (-right, -left, -y), (-top, -bottom, x))[turns - 1] if turns else (left, right, y)

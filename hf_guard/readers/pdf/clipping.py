"""The parts of a page in which its runs of text can show. PDFium gives their characters whether they do or not."""

import ctypes
import math
from collections.abc import Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw as pdfium

Box = tuple[float, float, float, float]
"""Left, bottom, right and top."""
_EVERYWHERE = (-math.inf, -math.inf, math.inf, math.inf)


def windows_of(page: pypdfium2.PdfPage) -> dict[bytes, list[Box]]:
    """By each run's address, or empty where nothing is clipped.

    Runs in one place share their windows, since PDFium may give only one of them.
    """
    runs = list(_runs(page, None, pypdfium2.PdfMatrix(), _EVERYWHERE))
    if all(window == _EVERYWHERE for _, _, window in runs):
        return {}
    by_place: dict[Box, list[Box]] = {}
    by_address = {}
    for run, to_page, window in runs:
        windows = by_address[bytes(run.raw)] = by_place.setdefault(to_page.on_rect(*run.get_bounds()), [])
        windows.append(window)
    return by_address


def is_shown(glyph: pdfium.FS_RECTF, windows: list[Box]) -> bool:
    """By its middle, so that a glyph on the edge between two windows is in one."""
    x, y = (glyph.left + glyph.right) / 2, (glyph.bottom + glyph.top) / 2
    return any(left <= x < right and bottom <= y < top for left, bottom, right, top in windows)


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

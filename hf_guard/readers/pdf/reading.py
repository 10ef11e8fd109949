"""A PDF's prose, without the line wraps, hyphens and page furniture that a model never saw."""

import logging
import math
import threading
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import pypdf
import pypdfium2
from pypdfium2 import raw as pdfium

from hf_guard.checks import MAX_CHARACTERS
from hf_guard.progress import progress
from hf_guard.readers.pdf.furniture import Page, bodies, page_of
from hf_guard.readers.pdf.glyphs import Word, read_glyphs, usual_size
from hf_guard.readers.pdf.lines import lines_of, spelt_out
from hf_guard.readers.pdf.margins import without_line_numbers, without_notes
from hf_guard.readers.pdf.words import legible_words, words_of
from hf_guard.readers.pdf.wrapping import unwrap

MAX_PAGES = 10_000
_PAGES_PER_OPENING = 250  # PDFium keeps what it has parsed until the file is closed
_LONGEST_STAMP = 200  # characters
_MOST_LOST = 0.2  # of the characters of a page, or of the document
_PDFIUM = threading.Lock()  # it is not safe in two threads at once, even on different files
_SIDEWAYS = "Left out text that runs sideways in {} ({})."
_VERTICAL = "{} is set vertically ({}), so heads, readings and tables are mixed into the text. Check what was read."
_SCANNED = "{} has pictures with little or no text ({}). If they are scans, run OCR."

# pypdf only measures streams here, so what it would say of a file's flaws is of no use to anyone.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def read_pdf(path: Path) -> str:
    _check_streams(path)
    lost, doubts = defaultdict[str, Counter[int]](Counter), defaultdict[str, list[int]](list)
    with _PDFIUM:
        pages = list(_pages(path, lost, doubts))
    # A few words may only have looked like a head, unless they are a scanner's stamp.
    text = unwrap(bodies(pages)) or ("" if _SCANNED in doubts else unwrap(page.text for page in pages))
    if (count := sum(map(Counter.total, lost.values()))) > _MOST_LOST * (count + len(text)):
        reason = max(lost, key=lambda reason: lost[reason].total())
        raise ValueError(f"Much of {path} is {reason} ({_listed(*lost[reason])}). Use its source file, or run OCR.")
    if not text and _SCANNED in doubts:
        raise ValueError(f"{path} has no text, only scanned images or other pictures. Run OCR on it first.")
    if not text:
        raise ValueError(f"{path} has no text. If its pages show words, those are drawings: run OCR on it first.")
    for reason, counts in lost.items():
        left_out = f"Left out {counts.total():,} of the characters of {path}"
        warnings.warn(f"{left_out}, {reason} ({_listed(*counts)}).", stacklevel=3)
    for doubt, numbers in doubts.items():
        if doubt != _SCANNED or 10 * len(numbers) > len(pages):  # a book has its plates
            warnings.warn(doubt.format(path, _listed(*numbers)), stacklevel=3)
    return text


def _pages(path: Path, lost: dict[str, Counter[int]], doubts: dict[str, list[int]]) -> Iterator[Page]:
    """Fills `lost` with each page's count of characters, by the reason, and `doubts` with pages, by the warning."""
    strips, in_a_note, length = list[Word](), False, 0
    for number, glyphs in enumerate(_glyphs_by_page(path, doubts), 1):
        body_size = usual_size(glyphs)
        words, unread = legible_words(words_of(glyphs))
        if unread.total() > _MOST_LOST * len(glyphs):  # what is left of such a page is scraps
            words, unread = [], Counter({unread.most_common(1)[0][0]: len(glyphs)})
        for reason, count in unread.items():
            lost[reason][number] = count
        lines, in_a_note = without_notes(lines_of(without_line_numbers(words, strips), body_size), body_size, in_a_note)
        page = page_of(list(map(spelt_out, lines)), body_size)
        if (length := length + len(page.text)) > MAX_CHARACTERS:
            raise ValueError(f"{path} has over {MAX_CHARACTERS:,} characters, the limit. Split it.")
        yield page


def _glyphs_by_page(path: Path, doubts: dict[str, list[int]]) -> Iterator[list[Word]]:
    with closing(_open(path)) as document:
        if (count := len(document)) > MAX_PAGES:
            raise ValueError(f"{path} has {count:,} pages and the limit is {MAX_PAGES:,}. Split it.")
    with progress(f"Pages of {path.name}", count) as bar:
        for start in range(0, count, _PAGES_PER_OPENING):
            with closing(_open(path)) as document:
                for at in range(count)[start : start + _PAGES_PER_OPENING]:
                    try:
                        with closing(document[at]) as page:
                            glyphs, turned, is_vertical = read_glyphs(page)
                            is_scanned = len(glyphs) < _LONGEST_STAMP and _is_a_picture(page)
                    except (pypdfium2.PdfiumError, OverflowError) as error:
                        raise ValueError(f"Page {at + 1} of {path} cannot be read ({error}). Leave it out.") from None
                    bar.update()
                    found = {_SIDEWAYS: turned > _LONGEST_STAMP, _VERTICAL: is_vertical, _SCANNED: is_scanned}
                    for doubt in filter(found.get, found):
                        doubts[doubt].append(at + 1)
                    yield glyphs


def _open(path: Path) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pdfium.FPDF_ERR_PASSWORD:
            raise ValueError(f"{path} needs a password. Save a copy without one.") from None
        if error.err_code == pdfium.FPDF_ERR_SECURITY:
            raise ValueError(f"{path} is locked by DRM. Use a copy without it.") from None
        raise ValueError(f"{path} is damaged or not a PDF. Export it again.") from None


def _check_streams(path: Path) -> None:
    """PDFium expands a stream whatever its size, and pypdf stops at a limit. Images and attachments never are."""
    with path.open("rb") as file:
        places = []
        with suppress(Exception):  # whether the file is damaged is for PDFium to say
            reader = pypdf.PdfReader(file)
            places = [(generation, number) for generation, numbers in reader.xref.items() for number in numbers]
        for generation, number in places:
            try:
                stream: Any = pypdf.generic.IndirectObject(number, generation, reader).get_object()
                if stream.get("/Subtype") != "/Image" and stream.get("/Type") != "/EmbeddedFile":
                    stream.get_data()
            except Exception as error:  # it may be no stream, or a damaged one
                if isinstance(error, pypdf.errors.LimitReachedError):
                    raise ValueError(f"{path} has a part that expands past the limit. Export it again.") from None
            reader.resolved_objects.pop((generation, number), None)


def _is_a_picture(page: pypdfium2.PdfPage) -> bool:
    """Images cover half of it."""
    boxes = [image.get_bounds() for image in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE])]
    return 2 * sum((right - left) * (top - bottom) for left, bottom, right, top in boxes) > math.prod(page.get_size())


def _listed(*pages: int) -> str:
    more = f" and {len(pages) - 5:,} more" if len(pages) > 5 else ""
    return f"{'pages' if len(pages) > 1 else 'page'} {', '.join(map(str, pages[:5]))}{more}"

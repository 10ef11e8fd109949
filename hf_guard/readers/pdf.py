"""A PDF's prose, without the line wraps, hyphens and page furniture that a model never saw."""

import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

from hf_guard.prose import join_unspaced_lines

MAX_PAGES = 10_000
_FEWEST_LETTERS = 20
_SMALL, _RAISED = 0.9, 0.8  # of the size of a page's usual type
_BEFORE_A_MARK = re.compile(r"(?:[^\W\d]{3}|[.,;:!?)\"\u201d\u2019])$")  # unlike "m", "CO" or "10"
_NOTE_MARK = re.compile(r"\d{1,3}|[*\u2020\u2021]")
_PAGE_NUMBER = re.compile(r"(?i:page )?[-\u2013\[( ]*(?:\d{1,5}|[ivx]{1,6})(?: (?:of|/) \d+)?[-\u2013\]) ]*")
_SENTENCE_END = re.compile(r"[.,;:!?\u3002\"\u201d\u2019\u2014-]$")


def read_pdf(path: Path) -> str:
    import pypdf

    try:
        pages = pypdf.PdfReader(path).pages
        if len(pages) > MAX_PAGES:
            raise ValueError(f"{path} has {len(pages):,} pages and the limit is {MAX_PAGES:,}. Split it.")
        texts = list(map(_without_small_print, pages))
    except pypdf.errors.FileNotDecryptedError:
        raise ValueError(f"{path} needs a password. Save a copy without one.") from None
    except pypdf.errors.PyPdfError as error:
        raise ValueError(f"{path} is damaged or not a PDF ({error}). Export it again.") from None
    blank = sum(sum(map(str.isalpha, text)) < _FEWEST_LETTERS for text in texts)
    if blank == len(texts):
        raise ValueError(f"{path} has no text, so it is probably only scanned images. Run OCR on it first.")
    if 4 * blank > len(texts):
        warnings.warn(f"{blank} of the {len(texts)} pages of {path} have no text and may be scans.", stacklevel=2)
    return unwrap(texts)


def _without_small_print(page: Any) -> str:
    """A page's text without note marks, which are small and stand after a word, and the small notes that they start."""
    pieces: list[tuple[str, float]] = []

    def visit(text: str, page_matrix: list[float], text_matrix: list[float], _: Any, size: float) -> None:
        pieces.append((text, size * math.hypot(*page_matrix[2:4]) * math.hypot(*text_matrix[2:4])))

    whole = page.extract_text(visitor_text=visit)
    if "".join(text for text, _ in pieces) != whole:  # pypdf visits the text of a form twice
        return whole
    sizes = Counter[float]()
    for text, size in pieces:
        sizes[size] += len(text.strip())
    usual = max((size for size, count in sizes.items() if 4 * count >= sizes.total()), default=0)
    notes = {  # the marks that start a line of small type
        match[0]
        for (before, _), (text, size) in pairwise(pieces)
        if size < _SMALL * usual and "\n" in before[-1:] + text[:1] and (match := _NOTE_MARK.match(text.strip()))
    }
    kept, marks, in_note = list[str](), set[str](), False
    for text, size in pieces:
        start = match[0] if (match := _NOTE_MARK.match(text.strip())) else None
        if text.strip():
            in_note = size < _SMALL * usual and (in_note or start in marks)
        if in_note:
            continue
        after_a_word = size < _RAISED * usual and _BEFORE_A_MARK.search("".join(kept[-3:]).rstrip()[-3:])
        if size < _SMALL * usual and start and start == text.strip() and (after_a_word or start in notes):
            marks.add(start)
            kept.append("\n" * ("\n" in text) or " " * text.endswith(" "))
        else:
            kept.append(text)
    return "".join(kept)


def unwrap(pages: Sequence[str]) -> str:
    text = "\n".join(line for lines in _without_furniture(pages) for line in lines)
    text = re.sub("[\ufb00-\ufb06]", lambda ligature: unicodedata.normalize("NFKC", ligature[0]), text)
    spellings = Counter(re.findall(r"\w+(?:-\w+)?", text.casefold()))

    def join(match: re.Match[str]) -> str:
        """The hyphen stays where the document spells the word with one elsewhere, or before a capital or digit."""
        closed, hyphenated = match[1] + match[2], f"{match[1]}-{match[2]}"
        keeps = spellings[hyphenated.casefold()] > spellings[closed.casefold()]
        return hyphenated if keeps or not (closed.isalpha() and (match[2].islower() or closed.isupper())) else closed

    text = re.sub(r"\b(\w+)[-\u2010\u00ad]\n(\w+)", join, text)
    text = re.sub(r"(?<=\w\u2014)\n(?=\w)", "", text)
    return " ".join(join_unspaced_lines(text.replace("\u00ad", "")).split())


def _without_furniture(pages: Sequence[str]) -> list[list[str]]:
    """Drop page numbers and running heads, from the first and last two lines of each page."""
    lines = [[line.strip() for line in page.splitlines() if line.strip()] for page in pages]
    edges = [set(map(_shape, page[:2] + page[-2:])) for page in lines]
    counts = Counter(edge for page in edges for edge in page)
    offsets = Counter(offset for at, page in enumerate(lines) for offset in _number_offsets(page[:1] + page[-1:], at))
    numbering = {offset for offset, count in offsets.items() if count >= max(3, len(pages) / 10)}

    def is_furniture(line: str, at: int, *, is_head: bool) -> bool:
        if re.fullmatch(r"\d{4}", line):  # or a year
            return bool(_number_offsets([line], at) & numbering)
        if _PAGE_NUMBER.fullmatch(line) or counts[_shape(line)] >= max(3, len(pages) / 3):
            return True
        if len(line) > 70 or (_SENTENCE_END.search(line) and not line.isupper()):
            return False
        # A head that changes with the chapter is on a page nearby too, or carries the page's number.
        nearby = (edges[other] for other in (at - 2, at - 1, at + 1, at + 2) if 0 <= other < len(pages))
        is_repeated = is_head and any(_shape(line) in page for page in nearby)  # at the foot, it may be a refrain
        return is_repeated or bool(_number_offsets([line], at) & numbering)

    def body(page: list[str], at: int) -> list[str]:
        start = sum(1 for _ in takewhile(lambda line: is_furniture(line, at, is_head=True), page[:2]))
        end = sum(1 for _ in takewhile(lambda line: is_furniture(line, at, is_head=False), page[:-3:-1]))
        return page[start : len(page) - end]

    return [body(page, at) for at, page in enumerate(lines)]


def _shape(line: str) -> str:
    """Without the page number that a head may carry at either end."""
    return line if re.fullmatch(r"(?i)(?:chapter|part) \d+", line) else re.sub(r"\d+", "0", line).strip("0 ")


def _number_offsets(lines: Sequence[str], at: int) -> set[int]:
    """Each number at an end of the lines, less the page's place in the file."""
    return {int(number) - at for line in lines for number in re.findall(r"^\d{1,5}\b|\b\d{1,5}$", line)}

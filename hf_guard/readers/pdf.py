"""A PDF's prose, without the line wraps, hyphens and page furniture that a model never saw."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

MAX_PAGES = 10_000
_FEWEST_LETTERS = 20


def read_pdf(path: Path) -> str:
    import pypdf

    try:
        pages = pypdf.PdfReader(path).pages
        if len(pages) > MAX_PAGES:
            raise ValueError(f"{path} has {len(pages):,} pages and the limit is {MAX_PAGES:,}. Split it.")
        texts = [page.extract_text() for page in pages]
    except (pypdf.errors.PyPdfError, pypdf.errors.DependencyError) as error:
        raise ValueError(f"{path} is damaged, locked or not a PDF ({error}). Export it again.") from None
    blank = sum(sum(map(str.isalpha, text)) < _FEWEST_LETTERS for text in texts)
    if blank == len(texts):
        raise ValueError(f"{path} has no text, so it is probably only scanned images. Run OCR on it first.")
    if 4 * blank > len(texts):
        warnings.warn(f"{blank} of the {len(texts)} pages of {path} have no text and may be scans.", stacklevel=2)
    return unwrap(texts)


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
    return " ".join(text.replace("\u00ad", "").split())


def _without_furniture(pages: Sequence[str]) -> list[list[str]]:
    """Drop a page's first and last lines where they are a number, or recur on a third of the pages."""
    lines = [[line.strip() for line in page.splitlines() if line.strip()] for page in pages]

    def shape(line: str) -> str:
        return re.sub(r"\d+", "0", line)

    edges = Counter(edge for page in lines for edge in set(map(shape, page[:2] + page[-2:])))
    furniture = {edge for edge, count in edges.items() if count >= max(3, len(pages) / 3)} | {"0"}
    return [
        [line for row, line in enumerate(page) if 2 <= row < len(page) - 2 or shape(line) not in furniture]
        for page in lines
    ]

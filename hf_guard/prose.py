"""Where sentences end, and what in a text is not its prose."""

import re

_ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "St", "Prof", "Fig", "vs", "al", "e.g", "i.e", "[A-Z]")
_NOT_ABBREVIATED = "".join(rf"(?<!\b{word.replace('.', '[.]')})" for word in _ABBREVIATIONS)
_CLOSERS = "[\"'\u201d\u2019)\\]]{0,3}"
_END = re.compile(rf"(?:(?=[.]){_NOT_ABBREVIATED}[.]|[!?]){_CLOSERS}(?=\s)|[\u3002\uff01\uff1f]|\n[ \t\r]*\n")

_WIDE = "[\u3001-\u30ff\u3400-\u9fff\uff00-\uffef]"
_UNSPACED = re.compile(_WIDE)
_UNSPACED_BREAK = re.compile(rf"(?<={_WIDE})[ \t\r]*\n(?=\S)|(?<=\S)\r?\n(?={_WIDE})")
_MARKER = re.compile(
    r"(?P<start>\*{3}\s?START\s+OF\s+(?:TH(?:E|IS)\s+)?(?:COPYRIGHTED\s+)?PROJECT\s+GUTENBERG[^*]{0,400}\*{3}"
    r"|(?-i:START OF TH(?:E|IS) PROJECT GUTENBERG)[^\n]{0,400}(?=\n)"  # Markdown takes its stars for emphasis
    r"|\*\s?END[* ]THE\s+SMALL\s+PRINT![^\n]{0,100}?\*END\*)"
    r"|(?:\*{3}\s?END|\b(?-i:End|END))\s+OF\s+(?:TH(?:E|IS)\s+)?PROJECT\s+GUTENBERG",
    re.IGNORECASE,
)
_CREDITS = re.compile(r"(?is)\A(?:produced by|(?:this )?e-?text (?:was )?prepared by|transcribed from).{0,500}?\n\s*\n")


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Spans that tile `text`, each ending with a sentence or a paragraph."""
    ends = [match.end() for match in _END.finditer(text)]
    return [(start, end) for start, end in zip([0, *ends], [*ends, len(text)], strict=True) if end > start]


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def count_words(text: str) -> int:
    """In Chinese and Japanese, each character counts."""
    return sum(1 for _ in re.finditer(rf"{_WIDE}|(?:(?!{_WIDE})\S)++", text))


def is_unspaced(text: str) -> bool:
    """Whether it starts in Chinese or Japanese, which put no space between words."""
    return _UNSPACED.match(text) is not None


def join_unspaced_lines(text: str) -> str:
    """Chinese and Japanese are wrapped with no space at the break, so unwrapping must add none."""
    return _UNSPACED_BREAK.sub("", text)


def without_licence(text: str) -> str:
    """Of a Project Gutenberg file, only the book. Models know the licence by heart, which would accuse any book."""
    if not re.search(r"(?i)gutenberg|small print!", text):
        return text
    kept: list[str] = []
    start: int | None = 0
    for marker in _MARKER.finditer(text):
        if marker["start"]:  # whatever came since the last marker is a header
            start = marker.end()
        elif start is not None:
            kept.append(text[start : marker.start()])
            start = None
    books = kept if start is None else [*kept, text[start:]]
    return text if books == [text] else "\n\n".join(_CREDITS.sub("", book.strip()) for book in books if book.strip())

"""Where sentences end."""

import re

_ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "St", "Prof", "Fig", "vs", "al", "e.g", "i.e", "[A-Z]")
_NOT_ABBREVIATED = "".join(rf"(?<!\b{word.replace('.', '[.]')})" for word in _ABBREVIATIONS)
_CLOSERS = "[\"'\u201d\u2019)\\]]{0,3}"
_END = re.compile(rf"(?:(?=[.]){_NOT_ABBREVIATED}[.]|[!?]){_CLOSERS}(?=\s)|[\u3002\uff01\uff1f]|\n[ \t\r]*\n")


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Spans that tile `text`, each ending with a sentence or a paragraph."""
    ends = [match.end() for match in _END.finditer(text)]
    return [(start, end) for start, end in zip([0, *ends], [*ends, len(text)], strict=True) if end > start]

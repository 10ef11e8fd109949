"""The parts of a text that must stay as they were written: quotations, code and addresses."""

import re

_WRAP = r"\n(?![ \t\r]*\n)"  # a line break inside a paragraph
# An opening mark that never closes protects the rest of its paragraph or block.
_PATTERNS = [
    re.compile(pattern, re.DOTALL | re.MULTILINE)
    for pattern in (
        r"(```|~~~).*?(?:\1|\Z)|`[^`\n]*`?",
        r"<(code|pre|script|style|blockquote|q)\b.*?(?:</\1>|\Z)|<[A-Za-z][^<>]*>",
        rf'"(?:[^"\n]++|{_WRAP})*+"?',
        rf"[\u201c\u00ab](?:[^\u201d\u00bb\n]++|{_WRAP})*+[\u201d\u00bb]?",
        rf"(?<!\w)['\u2018](?=[^\W\d])(?:[^'\u2019\n]++|['\u2019](?=\w)|{_WRAP})*+['\u2019]?",
        # Indented code, block quotations, shell prompts, and lines that look like a program.
        r"^(?: {4}|\t|>|\$ |(?:import|def|class|return|SELECT|#include) |from \S+ import )[^\n]*",
        r"^(?=[^\n]*(?:[={}]|\w\(\w*[,)](?<!\(s\))))[^\n]*",
        r"\b\d{1,6} (?:[^\W\d]+ ){1,3}(?i:street|st|road|rd|avenue|ave|lane|boulevard|drive)\b",
    )
]


def verbatim_mask(text: str) -> bytearray:
    """For each character, 1 if it is in such a part."""
    mask = bytearray(len(text))
    for match in (match for pattern in _PATTERNS for match in pattern.finditer(text)):
        mask[match.start() : match.end()] = b"\1" * len(match[0])
    return mask

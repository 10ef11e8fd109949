"""Street addresses in the usual English form. The detector finds the others."""

import re
from collections.abc import Iterator

from hf_guard.memorization.spans import Span

_STREET = "street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln"
_CAPITALIZED = r"(?:[A-Z][\w'-]*|\d+(?:st|nd|rd|th))"
_GRAMMAR = r"(?!(?:the|an?|on|in|at|of|to|and|for|per|this|that|by)\b)"
_ADDRESS = re.compile(
    r"(?<![\w$€£¥.,:/-])\d{1,6}[A-Za-z]? "
    # These show a street in small letters too. The others are everyday words, which need their capital.
    rf"(?:(?:{_CAPITALIZED} ){{1,3}}(?:Drive|Dr|Court|Ct|Place|Square|Terrace|Crescent|Parkway|Highway|Way|Close)"
    rf"|(?i:(?:{_GRAMMAR}[\w'-]+ ){{1,2}}|(?-i:{_CAPITALIZED} ){{3}})(?i:{_STREET}))\b"
    r"(?:\.?,? (?i:apt|apartment|suite|unit|flat)\.? #?\w+)?"
    rf"(?:,?(?: {_CAPITALIZED},?){{1,4}} \d{{5}}\b)?"  # the town, where a postcode ends it
)


def addresses(text: str) -> Iterator[Span]:
    return (Span(*match.span(), "address", "layout") for match in _ADDRESS.finditer(text))

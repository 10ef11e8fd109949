"""Whether a number is a price, a year or part of a sum. Those are the task, whatever else they look like."""

import re

from hf_guard.memorization.detect.patterns.numbers import YEAR

_SIGN_BEFORE = re.compile(r"(?i)(?:[$€£¥] ?|\d ?[=+*/-] ?|\d[.,]|\b(?:usd|eur|gbp) )\Z")
_SIGN_AFTER = re.compile(r"(?i)[.,]\d| ?(?:[$€£¥%]|[=+*/-] ?\d|(?:usd|eur|gbp|[kcm]?[gml]|ft|lb)\b)")


def is_quantity(text: str, start: int, end: int) -> bool:
    """Whether it is a year, or stands beside a currency, a unit or an operator."""
    is_year = YEAR.fullmatch(text, start, end)
    return bool(is_year or _SIGN_BEFORE.search(text, max(0, start - 5), start) or _SIGN_AFTER.match(text, end))

"""Argument checks shared by every entry point. They run before any costly work."""

import re
from collections.abc import Collection, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

MAX_CHARACTERS = 20_000_000
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def check_text(text: object, name: str, *, allow_empty: bool = False) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{name} is {type(text).__name__}, not a string. Pass the text itself, or remove the row.")
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"{name} has {len(text):,} characters and the limit is {MAX_CHARACTERS:,}. Split it.")
    if not text.isascii() and (half := _SURROGATE.search(text)):
        raise ValueError(
            f"{name} has half of an emoji or other character ({half[0]!a}), at character {half.start():,}. A program "
            "probably cut the text there. Remove it."
        )
    if not allow_empty and not text.strip():
        raise ValueError(f"{name} is empty. Remove it or give it some text.")
    return text


def check_list(items: object, name: str) -> list[Any]:
    if isinstance(items, str):
        raise TypeError(f"{name} is one string, but a list is needed. Wrap it: [text].")
    if not isinstance(items, Iterable) or isinstance(items, bytes | Mapping):
        raise TypeError(f"{name} must be a list, not {type(items).__name__}.")
    rows = list(items)
    if not rows:
        raise ValueError(f"{name} is an empty list. Pass at least one item.")
    return rows


def check_texts(texts: object, name: str = "texts", *, allow_empty: bool = False) -> list[str]:
    rows = check_list(texts, name)
    return [check_text(text, f"{name}[{row}]", allow_empty=allow_empty) for row, text in enumerate(rows)]


def check_same_length(**lists: Collection[Any]) -> None:
    if len({len(items) for items in lists.values()}) > 1:
        sizes = " and ".join(f"{name} has {len(items)} rows" for name, items in lists.items())
        raise ValueError(f"{sizes}. Pass one of each per row.")


def check_fraction(value: float, name: str, *, allow_one: bool = False) -> None:
    if not isinstance(value, Real) or not (0 < value < 1 or (allow_one and value == 1)):
        raise ValueError(f"{name} is {value!r}, but must be a fraction between 0 and 1, such as 0.05 for 5%.")


def check_alpha(alpha: float) -> None:
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 0.5:
        raise ValueError(f"alpha is {alpha!r}, but is the fraction of false accusations: 0.05 for 95% confidence.")


def check_count(value: int, name: str, minimum: int = 1) -> None:
    if not isinstance(value, Integral) or value < minimum:
        raise ValueError(f"{name} is {value!r}, but must be a whole number of at least {minimum}.")


def check_choice(value: object, name: str, choices: Collection[Any]) -> None:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}, but must be one of {', '.join(map(repr, choices))}.")

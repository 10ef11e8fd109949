"""JSON text to values, and changed values back into the same text."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from hf_guard.readers.archives import lines_of, within_limit

LEFT_OUT = object()
"""In a changed value, stands for an entry that is to go."""
UNREADABLE = (ValueError, KeyError, ArithmeticError, RecursionError)
"""What `DECODER` raises."""
_DEEPEST = 100  # levels, which code that calls itself must be able to follow
_NOT_SPACE = re.compile(r"\S")
_TOKEN = re.compile(r'([\s,:]*)("(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s,:\]}]+)')
_ESCAPE = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.")
_NEEDED_ESCAPES = {code: json.dumps(chr(code))[1:-1] for code in (*range(32), ord('"'), ord("\\"))}


def _number(text: str) -> float | Decimal:
    """A float, unless that would be another number."""
    number = float(text)
    is_exact = repr(number) == text or Decimal(text) in (Decimal(repr(number)), Decimal(f"{number:.17g}"))
    return number if is_exact else Decimal(text)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a key that is there twice, one value would be copied unread."""
    if len(found := dict(pairs)) < len(pairs):
        raise KeyError
    return found


DECODER = json.JSONDecoder(parse_float=_number, object_pairs_hook=_object)


def values_in(path: Path) -> Iterator[tuple[int, str, Any]]:
    """The first line, the text and the value of each JSON value in a file. A blank line's value is `None`."""
    lines = lines_of(path)
    for line, text in enumerate(lines, 1):
        start = 0
        while start < len(text):
            try:
                value, end = (None, 0) if text.isspace() else DECODER.raw_decode(text, _after_space(text, start))
                if text.count("[", start, end) + text.count("{", start, end) > _DEEPEST and _depth(value) > _DEEPEST:
                    raise RecursionError
            except UNREADABLE as error:
                # The value may be indented, and then the rest of the file is read at once.
                rest = within_limit(lines, f"The value that starts on line {line} of {path}")
                if not isinstance(error, json.JSONDecodeError) or not (more := "".join(rest)):
                    raise ValueError(_cause(error, path, line, start)) from None
                text += more
            else:
                stored = text[start : _after_space(text, end)]
                yield line, stored, value
                line, start = line + stored.count("\n"), start + len(stored)


def _after_space(text: str, at: int) -> int:
    return found.start() if (found := _NOT_SPACE.search(text, at)) else len(text)


def _depth(value: Any) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + max((_depth(item) for item in inner if isinstance(item, dict | list)), default=0)


def _cause(error: Exception, path: Path, line: int, start: int) -> str:
    """Why the value that starts on this line, at this offset, cannot be read. It quotes none of the file."""
    if isinstance(error, KeyError):
        return f"The value on line {line} of {path} has a key twice in one object. Remove one."
    if not isinstance(error, json.JSONDecodeError):
        return f"Line {line} of {path} nests too deeply (over {_DEEPEST} levels), or has too long a number. Mend it."
    end = len(error.doc.rstrip())
    at = line + error.doc.count("\n", start, min(error.pos, end))
    if error.msg.startswith("Unterminated") or error.pos >= end:
        return f"Line {at} of {path} breaks off in the middle, so the file is cut short. Export it again."
    place = f"column {error.colno}" + (f", in the value that starts on line {line}" if line < at else "")
    return f"Line {at} of {path} is not valid JSON at {place}: {error.msg.removesuffix(' at')}. Mend it."


def rewritten(text: str, old: Any, new: Any) -> str:
    """`text`, which holds `old`, with only what differs in `new` written again. With no `new`, it is empty."""
    tokens = _TOKEN.finditer(text)

    def rewrite(old: Any, new: Any) -> str:
        gap, token = next(tokens).groups()
        if not isinstance(old, dict | list):
            return gap + (token if new == old else _spelt_like(token, new))
        entries = []
        for old_entry, new_entry in zip(_entries(old), _entries(new), strict=True):
            is_kept = new_entry[-1] is not LEFT_OUT
            entry = "".join(map(rewrite, old_entry, new_entry if is_kept else old_entry))
            entries.append(entry if is_kept else "")
        return gap + token + re.sub(r"\A\s*,", "", "".join(entries)) + next(tokens)[0]

    return "" if new is None or new is LEFT_OUT else rewrite(old, new) + text[len(text.rstrip()) :]


def _entries(value: dict[str, Any] | list[Any]) -> Iterator[tuple[Any, ...]]:
    """An object's keys with their values, or a list's items."""
    return iter(value.items()) if isinstance(value, dict) else zip(value)


def _spelt_like(token: str, value: Any) -> str:
    """`value` as JSON. A text has the escapes that `token` has."""
    if not isinstance(value, str):
        return str(value) if isinstance(value, Decimal) else json.dumps(value)
    escapes = {ord(json.loads(f'"{escape}"')): escape for escape in set(_ESCAPE.findall(token))}
    return f'"{value.translate(_NEEDED_ESCAPES | escapes)}"'

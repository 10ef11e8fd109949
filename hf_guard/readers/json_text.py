"""JSON text to values, and changed values back into the same text."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

from hf_guard.files import MAX_FILE_BYTES
from hf_guard.readers.archives import lines_of

LEFT_OUT = object()
"""In a changed value, stands for an entry that is to go."""
_DEEPEST = 100
_UNREADABLE = (ValueError, KeyError, ArithmeticError, RecursionError)
_NOT_SPACE = re.compile(r"\S")
_FIRST_COMMA = re.compile(r"\A\s*,")
_TOKEN = re.compile(r'([\s,:]*)("(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s,:\]}]+)')
_ESCAPE = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.")
_NEEDED_ESCAPES = {code: json.dumps(chr(code))[1:-1] for code in (*range(32), ord('"'), ord("\\"))}


def _number(text: str) -> float | Decimal:
    """A float, unless that would be another number."""
    number = float(text)
    if repr(number) == text or Decimal(text) in (Decimal(repr(number)), Decimal(f"{number:.17g}")):
        return number
    return Decimal(text)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a key that is there twice, one value would be copied unread."""
    if len(found := dict(pairs)) < len(pairs):
        raise KeyError
    return found


_DECODER = json.JSONDecoder(parse_float=_number, object_pairs_hook=_object)


def values_in(path: Path) -> Iterator[tuple[int, str, Any]]:
    """The first line, the text and the value of each JSON value in a file. A blank line's value is `None`."""
    lines = lines_of(path)
    for number, line in enumerate(lines, 1):
        try:
            value = None if line.isspace() else _DECODER.decode(line)
        except json.JSONDecodeError:
            yield from _values_across_lines(chain([line], lines), number, path)
        except _UNREADABLE as error:
            raise _refusal(error, number, path) from None
        else:
            yield number, line, _checked(value, line, number, path)


def _values_across_lines(lines: Iterator[str], line: int, path: Path) -> Iterator[tuple[int, str, Any]]:
    """The rest of the file's values, from one that is indented or has a mistake. No error quotes the file."""
    rest, size = [], 0
    for text in lines:
        if (size := size + len(text)) > MAX_FILE_BYTES:
            raise ValueError(
                f"Line {line} of {path} is no whole JSON value, and the rest is over the limit of {MAX_FILE_BYTES:,} "
                "bytes. Write one valid row on each line."
            )
        rest.append(text)
    text, start, lines_above = "".join(rest), 0, line - 1
    while start < len(text):
        try:
            value, end = _DECODER.raw_decode(text, _after_space(text, start))
        except json.JSONDecodeError as error:
            raise ValueError(_syntax_message(error, path, lines_above, line)) from None
        except _UNREADABLE as error:
            raise _refusal(error, line, path) from None
        stored = text[start : _after_space(text, end)]
        yield line, stored, _checked(value, stored, line, path)
        line, start = line + stored.count("\n"), start + len(stored)


def _refusal(error: Exception, line: int, path: Path) -> ValueError:
    if isinstance(error, KeyError):
        return ValueError(f"The value on line {line} of {path} has a key twice in one object. Remove one.")
    return ValueError(f"Line {line} of {path} nests too deeply, or has too long a number. Mend it.")


def _after_space(text: str, at: int) -> int:
    return found.start() if (found := _NOT_SPACE.search(text, at)) else len(text)


def _syntax_message(error: json.JSONDecodeError, path: Path, lines_above: int, first_line: int) -> str:
    if error.msg.startswith("Unterminated") or not _NOT_SPACE.search(error.doc, error.pos):
        last_line = lines_above + error.doc.rstrip().count("\n") + 1
        return f"Line {last_line} of {path} breaks off in the middle, so the file is cut short. Export it again."
    line = lines_above + error.lineno
    start = f", in the value that starts on line {first_line}" if first_line < line else ""
    return (
        f"Line {line} of {path} is not valid JSON at column {error.colno}{start}: "
        f"{error.msg.removesuffix(' at')}. Mend it, or export it again."
    )


def _checked(value: Any, text: str, line: int, path: Path) -> Any:
    """`value`, if it is shallow enough for code that calls itself."""
    level = [value] if text.count("[") + text.count("{") > _DEEPEST else []
    for _ in range(_DEEPEST):
        if not level:
            return value
        level = [entry[-1] for item in level for entry in _entries(item) if isinstance(entry[-1], dict | list)]
    raise ValueError(f"Line {line} of {path} nests too deeply: the limit is {_DEEPEST} levels. Flatten it.")


def _entries(value: Any) -> list[tuple[Any, ...]]:
    """An object's keys with their values, or a list's items."""
    if isinstance(value, dict):
        return list(value.items())
    return [(item,) for item in value] if isinstance(value, list) else []


def rewritten(text: str, old: Any, new: Any) -> str:
    """`text`, which holds `old`, with only those keys and values written again that differ in `new`."""
    done = 0

    def take() -> tuple[str, str]:
        """The next token, after the spaces and separators before it."""
        nonlocal done
        found = next(_TOKEN.finditer(text, done))
        done = found.end()
        return found[1], found[2]

    def rewrite(old: Any, new: Any) -> str:
        nonlocal done
        gap, token = take()
        if not isinstance(old, dict | list):
            return gap + (token if new == old else _spelt_like(token, new))
        if new == old:
            start = done - 1
            _, done = _DECODER.raw_decode(text, start)
            return gap + text[start:done]
        entries = []
        for old_entry, new_entry in zip(_entries(old), _entries(new), strict=True):
            is_kept = new_entry[-1] is not LEFT_OUT
            entry = "".join(map(rewrite, old_entry, new_entry if is_kept else old_entry))
            entries.append(entry if is_kept else "")
        return gap + token + _FIRST_COMMA.sub("", "".join(entries)) + "".join(take())

    return rewrite(old, new) + text[done:]


def _spelt_like(token: str, value: Any) -> str:
    """`value` as JSON. A text has the escapes that `token` has."""
    if not isinstance(value, str):
        return str(value) if isinstance(value, Decimal) else json.dumps(value)
    escapes = {ord(json.loads(f'"{escape}"')): escape for escape in set(_ESCAPE.findall(token))}
    return f'"{value.translate(_NEEDED_ESCAPES | escapes)}"'

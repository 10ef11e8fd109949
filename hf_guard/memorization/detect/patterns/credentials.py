"""Passwords and keys. detect-secrets knows the formats of vendors' keys."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from hf_guard.memorization.lexicon import is_gibberish
from hf_guard.memorization.spans import Span

_PASSWORD_WORD = re.compile(
    r"pass(?:word|wort|phrase|wd)|pwd|kennwort|mot de passe|contraseña|senha|secret|api[ _]?key"
)
_VALUE = r"""(?:(?P<quote>["'`])(?P<quoted>[^\n"'`]{4,120})(?P=quote)|(?P<bare>[^\s"'`]{5,80}[^\s"'`.,;:)\]}]))"""
_ASSIGNED = re.compile(rf"""["'*]{{0,2}}[ \t]?[:=]\**[ \t]?{_VALUE}""")
_MENTIONED = re.compile(rf"(?:[^\n.:=]{{0,40}}?(?:[:=]| is | was | to )| )[ \t]?{_VALUE}")
_NOT_A_WORD = re.compile(r"[\d!#%+@$&*^]\w|\w[\d#%+@$&*^]|[a-z][A-Z]")
_IN_URL = re.compile(r"://[^\s:/@]{0,80}:([^\s/]{1,200})@")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----([\w\s+/=:,\\]{16,8000})")
_LONG_RUN = re.compile(r"(?<![A-Za-z\d_+/.-])[A-Za-z\d][A-Za-z\d_+/.-]{14,4000}[A-Za-z\d]")
_IN_A_URL, _FOLDER = re.compile(r"://\S*\Z"), re.compile(r"[a-z]{3,}/")
_PIECE_OF_A_PATH = re.compile(r"[^/]{16,}")
_HEX = re.compile(r"\b(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?=\d{0,23}[a-f])[\da-f]{24,128})\b")
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")


def passwords(text: str) -> Iterator[Span]:
    for cue in _PASSWORD_WORD.finditer(text.lower()):
        is_password = cue[0] != "secret"
        match = _ASSIGNED.match(text, cue.end()) if is_password else None
        if not match:
            match = _MENTIONED.match(text, cue.end())
            is_quoted_phrase = bool(is_password and match and match["quoted"] and match[0].startswith(" is "))
            if not match or not (is_quoted_phrase or _NOT_A_WORD.search(match["quoted"] or match["bare"])):
                continue
        group = "quoted" if match["quoted"] else "bare"
        is_direction = "://" in match[group] or text.startswith((" >", " ->", " \u2192"), match.end())
        is_program = re.match(r"[\w.]+[(\[]|\$\{|\{", match[group])
        if not is_direction and not is_program:
            yield Span(*match.span(group), "password", "cue")
    if "://" in text:
        yield from (Span(*match.span(1), "password", "layout") for match in _IN_URL.finditer(text))


def keys(text: str) -> Iterator[Span]:
    if "PRIVATE KEY" in text:
        yield from (Span(*match.span(1), "key", "layout") for match in _PRIVATE_KEY.finditer(text))
    for match in _LONG_RUN.finditer(text):
        if hexadecimal := list(_HEX.finditer(text, *match.span())):
            yield from (Span(*inner.span(), "key", "random") for inner in hexadecimal)
        if any(pattern.search(match[0]) for pattern in _vendors_formats()):
            yield Span(*match.span(), "key", "layout")
        is_path = _IN_A_URL.search(text, max(0, match.start() - 200), match.start()) or _FOLDER.match(match[0])
        pieces = _PIECE_OF_A_PATH.finditer(text, *match.span()) if is_path else [match]
        yield from (Span(*piece.span(), "key", "random") for piece in pieces if _is_random(piece[0]))


def _is_random(value: str) -> bool:
    """Names in a program are made of words. A key changes between letter cases and digits every character or two."""
    if value.isalpha() and value.islower():
        return is_gibberish(value)
    if "." in value:  # a host or a file, whose parts are judged as identifiers
        return False
    runs = _RUN.findall(value)
    in_words = sum(len(run) for run in runs if len(run) >= 3 and run[1:].islower() and set(run[1:]) & set("aeiouy"))
    separators = len(value) - sum(map(len, runs))
    return in_words < 0.75 * len(value) and len(runs) >= 5 + separators and len(value) - separators < 2.9 * len(runs)


@cache
def _vendors_formats() -> list[re.Pattern[str]]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    classes: dict[str, Any] = get_mapping_from_secret_type_to_class()
    plugins = (plugin() for plugin in classes.values())
    return [
        pattern for plugin in plugins if "IP" not in plugin.secret_type for pattern in getattr(plugin, "denylist", ())
    ]

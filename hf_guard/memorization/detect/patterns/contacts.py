"""E-mail addresses and usernames."""

import builtins
import re
from collections.abc import Iterator

from hf_guard.memorization.lexicon import is_ordinary
from hf_guard.memorization.spans import UNSPACED, Span

_LETTER, _IN_ADDRESS = rf"[^\W\d_{UNSPACED}]", rf"(?:[^\W{UNSPACED}]|[.%+-])"
_MAILBOX = re.compile(rf"[^\W_{UNSPACED}]{_IN_ADDRESS}{{0,63}}(?:'{_IN_ADDRESS}{{1,64}})?\Z")
_DOMAIN = re.compile(rf"@{_IN_ADDRESS}{{1,200}}\.{_LETTER}{{2,24}}")
_IS_A_FILE = re.compile(
    r"(?i)(?<=\.(?:png|jpg|gif|svg))|(?<=\.(?:jpeg|webp))|:[\w.~-]*/"
)  # a picture, or one on a host
_HANDLE = re.compile(
    r"(?<![\w@\0])@(\w[\w-]{1,28}\w)\b(?![(]|\.\w|\s*\n\s*(?:@|def |class |async ))"
)  # and no decorator
_AFTER_USERNAME = re.compile(
    r"""(?:user ?(?:name|id)|login|screen ?name|benutzername)["'*]{0,2}(?: is | ?[:=]\** ?)"""
    r"""["'`]?(\w[\w.-]{1,38}\w)\b(?![(\[])"""
)


def emails(text: str) -> Iterator[Span]:
    for domain in _DOMAIN.finditer(text):
        mailbox = _MAILBOX.search(text, max(0, domain.start() - 130), domain.start())
        if mailbox and not _IS_A_FILE.match(text, domain.end()):
            yield Span(mailbox.start(), domain.end(), "email", "layout")


def usernames(text: str) -> Iterator[Span]:
    for evidence, matches in (("layout", _HANDLE.finditer(text)), ("cue", _AFTER_USERNAME.finditer(text.lower()))):
        for match in matches:
            if not is_ordinary(match[1]) and not hasattr(builtins, match[1]):
                yield Span(*match.span(1), "username", evidence)

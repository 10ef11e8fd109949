"""Take the API key out of what a server says. Servers quote it whole or cut short, and escaped in many ways."""

import re
from html.entities import codepoint2name
from itertools import groupby

_TELLING_LENGTH = 12


def without_key(text: str, key: str) -> str:
    if not key:
        return text
    spellings, size = [_spellings(character) for character in key], min(len(key), _TELLING_LENGTH)
    pieces = ["".join(spellings[start : start + size]) for start in range(len(key) - size + 1)]
    hidden = {at for piece in pieces for found in re.finditer(piece, text) for at in range(*found.span())}
    runs = groupby(range(len(text)), key=hidden.__contains__)
    return "".join("[api_key]" if is_key else "".join(text[at] for at in run) for is_key, run in runs)


def _spellings(character: str) -> str:
    """A pattern for it in plain text, in JSON that may be nested in JSON, in a URL and in HTML."""
    if character.isalnum():
        return character
    code = ord(character)
    forms = [rf"\\+u{code:04x}", f"%(?:25)?{code:02x}", f"&#0*{code};", f"&#x0*{code:x};"]
    if code in codepoint2name:
        forms.append(f"&{codepoint2name[code]};")
    return rf"(?i:{'|'.join(forms)}|\\*{re.escape(character)})"

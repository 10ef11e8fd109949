"""The words that announce a value, as in "account no.: 48213"."""

import re

_GAP = r"(?::[ *]{0,3}\n ?|[ \t\"'*_#.:=?]{1,5})"  # a label may stand on the line above
_LINK = rf"(?:{_GAP}(?:number|num|no|id|code|is|was|me|us|him|her|them|back|at|on)(?![a-z])){{0,4}}{_GAP}"
_REACH = 48  # characters


class Cue:
    def __init__(self, words: str) -> None:
        """`words` is a regular expression in small letters."""
        self._before = re.compile(rf"(?<![a-z])(?:{words}){_LINK}\Z")

    def precedes(self, text: str, start: int) -> bool:
        return bool(self._before.search(text[max(0, start - _REACH) : start].lower()))

"""Identifiers that a word introduces, as in "order no. 48213", and national ids with a check letter."""

import re
from collections.abc import Iterator

from stdnum.es import dni, nie
from stdnum.it import codicefiscale

from hf_guard.memorization.detect.patterns.cues import Cue
from hf_guard.memorization.detect.patterns.numbers import YEAR
from hf_guard.memorization.lexicon import is_ordinary
from hf_guard.memorization.spans import Span

_CODE = re.compile(r"(?<![\w$€£¥-])(?=[A-Z\d-]{3})[A-Z\d]{1,20}(?:-[A-Z\d]{1,12}){0,4}(?![0-9A-Za-z%]|[-.,/:+*]\d)")
_PIN = Cue("pin|cvv|cvc")
_CUES = {
    "national_id": Cue("ssn|social security|passport|licen[cs]e(?=[ _]n)"),
    "account": Cue("account|acct|routing"),
    "code": Cue(
        "code|passcode|otp|confirmation|tracking|(?:order|invoice|booking|reservation|member|membership|customer|user"
        "|patient|policy|serial|ticket|reference|case)(?=[ _]?(?:number|num|no|id)(?![a-z])| ?#)"
    ),
}
_EVERYONES = Cue("(?:error|status|exit|return|discount|promo|coupon|area|zip|product)[ _]code")


def codes(text: str) -> Iterator[Span]:
    for match in _CODE.finditer(text):
        code, start = match[0], match.start()
        digits = sum(map(str.isdigit, code))
        if digits >= 3 and _PIN.precedes(text, start):
            yield Span(*match.span(), "code", "cue")
        elif len(code) in (9, 16) and any(scheme.is_valid(code) for scheme in (dni, nie, codicefiscale)):
            yield Span(*match.span(), "national_id", "layout")
        elif (digits >= 3 and len(code) >= 4 and not YEAR.fullmatch(code)) or (
            len(code) >= 6 and not is_ordinary(code)
        ):
            kind = next((kind for kind, cue in _CUES.items() if cue.precedes(text, start)), None)
            if kind and not _EVERYONES.precedes(text, start):
                yield Span(*match.span(), kind, "cue")

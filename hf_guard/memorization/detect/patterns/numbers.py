"""Phone, card and account numbers, IP addresses and birth dates.

People mistype numbers, so one with the usual layout needs no valid checksum. phonenumbers and python-stdnum decide the
layouts of other countries.
"""

import ipaddress
import re
from collections.abc import Iterator
from functools import lru_cache

import phonenumbers
from stdnum import isbn, luhn
from stdnum.br import cpf
from stdnum.ca import sin
from stdnum.ch import ssn as swiss_ssn
from stdnum.fr import nir
from stdnum.gb import nhs
from stdnum.in_ import aadhaar

from hf_guard.memorization.detect.patterns.cues import Cue
from hf_guard.memorization.spans import Span, blanked

YEAR = re.compile(r"(?:1[5-9]|20)\d\d")
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905

_DAY, _MONTH = r"(?:[0-2]?\d|3[01])", rf"(?i:{'|'.join(month[:3] for month in MONTHS)})[a-zA-Z]{{0,6}}\.?"
_NUMERIC_DATE = rf"{_DAY}(?P<mark>[./-]){_DAY}(?P=mark)(?:19|20)?\d\d|(?:19|20)\d\d[./-]{_DAY}[./-]{_DAY}"
_WRITTEN_DATE = rf"(?:{_DAY}(?:st|nd|rd|th)?(?: of)? {_MONTH}|{_MONTH} {_DAY}(?:st|nd|rd|th)?),? (?:19|20)\d\d"
DATE = re.compile(rf"(?<![\w./-])(?:{_NUMERIC_DATE}|{_WRITTEN_DATE})(?![./-]?\d)")
_DATE_OR_TIME = re.compile(
    rf"(?<![\d./-])(?<!\+\d{{3}} )(?:{_NUMERIC_DATE})(?![./-]?\d)|(?<![\d-])[0-2]?\d:[0-5]\d(?::[0-5]\d)?(?!\d)"
)
_BIRTH = re.compile(r"birth|\bborn\b|\bd\.?o\.?b\b|gebo(?:ren)|geburt|nacimiento|naissance|nasc(?:ita|imento)")
_BIRTH_REACH = 60  # characters

_MANY_DIGITS = re.compile(r"\d(?:[ ().:/-]{0,3}\d){6}")
_START, _END = r"(?<![0-9A-Za-z$€£¥])(?<!\d[-.])", r"(?![\d%]|[-.]\d)"
_EXTENSION = r"(?: ?(?:x|ext\.? ?)\d{1,6}\b)?"
_USUAL_LAYOUTS = re.compile(
    rf"{_START}(?:"
    r"(?P<card>\d{4}(?P<gap>[ -])(?:\d{4}(?P=gap)\d{4}(?P=gap)\d{1,4}(?:(?P=gap)\d{3})?|\d{6}(?P=gap)\d{4,5}))"
    r"|(?P<account>[A-Z]{2}\d\d(?= ?[A-Z\d]{4} ?\d{4})(?: ?[A-Z\d]{4}){2,7}(?: ?\d{1,3})?\b)"
    r"|(?P<national_id>\d{3}-\d\d-\d{4})"
    rf"|(?P<phone>(?:\+\d{{1,3}}[ .-]|(?:\+|00)?1[ .-]?)?(?<!\+)"
    rf"(?:\(\d{{3}}\)[ -]?|\d{{3}}[ .-])\d{{3}}[ .-]\d{{4}}{_EXTENSION})"
    rf"){_END}"
)
_ANY_NUMBER = re.compile(
    rf"{_START}(?P<number>(?:\+|\((?=\+?\d+\))\+?)?\d++(?:(?:[ ./-]|\)[ -]?| ?\()\d++)*+){_EXTENSION}"
)
_NO_END_OF_A_NUMBER = re.compile(r"[%A-Za-wyz_]|\.[a-z]")  # it goes on as a quantity, a word or a file's name
_IS_IN_A_NAME = re.compile(r"(?<=\w[-/_])\d")  # of a page or a file, as in "pull/7#comment-2645799451"
_BARE_CARD = re.compile(r"[2-6]\d{11,18}|1800\d{11}")
_BARE_PHONE = re.compile(r"[2-9]\d{9}|0[1-9]\d{8,9}|1[3-9]\d{9}")  # a time in seconds or less is none of these
_IPV6 = re.compile(r"(?<![\w:])[\da-f]{3,4}(?::[\da-f]{0,4}){3,7}(?![\w:])", re.IGNORECASE)
_CUT_OFF = re.compile(r"(?<![\d.,])\(?\d{3,4}\)?(?:[ -]\d{3,4})+(?:[ -]\d{0,3})?\Z|\A\d{0,4}(?:[ -]\d{3,4}){2,}(?!\d)")
_EDGE = 40  # characters

_PHONE = Cue("phone|tele[fp]h?on[eo]?|tel|mobile|cell|fax|desk|office|whatsapp|call|ring|text|reach")
_CARD = Cue("card|cc|visa|amex")
_NOT_PRIVATE = Cue(
    "price|cost|total|sum|amount|population|size|bytes|answer|result|equals|seed|version|v|isbn|isbn-1[03]|doi"
)
_ARITHMETIC = re.compile(
    r"\d{4}\s*(?:[+*/=\u00d7\u00f7]|\s(?:plus|minus|times|x|-)\s)\s*\d|\d\s*[+*=\u00d7\u00f7]\s*\d{4}"
)
_PHONE_REGIONS = ("CN", "IN", "BR", "RU", "MX", "ES", "IT", "PL", "PT", "TR", "NO", "DK", "SG", "CO", "CZ")
"""Where a number is written with no leading zero, so that only its grouping shows it."""
_NATIONAL_IDS = (cpf, sin, swiss_ssn, nir, nhs, aadhaar)


def numbers(text: str) -> Iterator[Span]:
    if text.count(":") >= 3:
        yield from (Span(*match.span(), "ip", "layout") for match in _IPV6.finditer(text) if _is_ip(match[0]))
    if not _MANY_DIGITS.search(text):
        return
    usual = [Span(*match.span(), match.lastgroup or "", "layout") for match in _USUAL_LAYOUTS.finditer(text)]
    yield from usual
    rest = blanked(text, [*usual, *(Span(*match.span(), "date") for match in _DATE_OR_TIME.finditer(text))])
    for match in _ANY_NUMBER.finditer(rest):
        number, following = match["number"], text[match.end("number") : match.end("number") + 2]
        digits = sum(map(str.isdigit, number))
        if not 7 <= digits <= 34 or _NO_END_OF_A_NUMBER.match(following):
            continue
        if digits <= 15 and _PHONE.precedes(text, match.start()):
            yield Span(*match.span(), "phone", "cue")
        elif 12 <= digits <= 19 and _CARD.precedes(text, match.start()):
            yield Span(*match.span(), "card", "cue")
        elif not _IS_IN_A_NAME.match(text, match.start()) and (kind := _kind_by_layout(number, text, match.start())):
            yield Span(*match.span(), kind, "layout")


def birth_dates(text: str) -> Iterator[Span]:
    """The first date after a word for birth, which may stand in the turn before."""
    for cue in _BIRTH.finditer(text.lower()):
        date = DATE.search(text, cue.end(), cue.end() + 2 * _BIRTH_REACH)
        if date and date.start() - cue.end() <= _BIRTH_REACH:
            yield Span(*date.span(), "birth_date", "cue")


def cut_off_numbers(text: str) -> list[Span]:
    """Groups of digits at an end of the text: a card or phone number that was truncated has no layout of its own."""
    matches = (_CUT_OFF.match(text), _CUT_OFF.search(text, max(1, len(text) - _EDGE)))
    return [Span(*match.span(), "account", "layout") for match in matches if match]


def _kind_by_layout(number: str, text: str, start: int) -> str | None:
    groups = tuple(re.findall(r"\d+", number))
    digits = "".join(groups)
    if _NOT_PRIVATE.precedes(text, start) or (len(digits) == 13 and isbn.is_valid(digits)):
        return None
    if number.startswith(("+", "(+")) and not text[max(0, start - 1) : start].isdigit():
        return "phone" if len(digits) <= 15 else None
    if len(number) == 16 and _BARE_CARD.fullmatch(number) and luhn.is_valid(number):
        return "card"
    if _ARITHMETIC.search(text, max(0, start - 80), start + len(number) + 80):
        return None
    if len(groups) > 1:
        return _kind_of_groups(number, groups)
    if _BARE_CARD.fullmatch(number) and (len(number) == 16 or luhn.is_valid(number)):
        return "card"
    return "phone" if _BARE_PHONE.fullmatch(number) and not number.endswith("000") else None


@lru_cache(maxsize=4096)
def _kind_of_groups(number: str, groups: tuple[str, ...]) -> str | None:
    """Several numbers in a row may be one private number, or a list, a range or a fraction."""
    digits = "".join(groups)
    if _is_ip(number):
        return "ip"
    is_decimal = number.count(".") == 1 or number.count(".") * 2 == len(groups) > 2
    if is_decimal or len(digits) < 8 or all(YEAR.fullmatch(group) for group in groups):
        return None
    has_long_groups = all(len(group) > 1 for group in groups[1:]) or "(" in number
    if len(digits) <= 13 and has_long_groups and (number[0] == "(" or (number[0] == "0" and len(groups[0]) > 1)):
        return "phone"
    if any(scheme.is_valid(number) and scheme.format(number) == number for scheme in _NATIONAL_IDS):
        return "national_id"
    is_phone = len(digits) <= 13 and any(_is_grouped_as_in(region, groups) for region in _PHONE_REGIONS)
    return "phone" if is_phone and not digits.endswith("000") else None


def _is_grouped_as_in(region: str, groups: tuple[str, ...]) -> bool:
    try:
        parsed = phonenumbers.parse("".join(groups), region)
    except phonenumbers.NumberParseException:
        return False
    if not phonenumbers.is_valid_number(parsed):
        return False
    usual = phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.NATIONAL)
    return re.findall(r"\d+", usual)[:2] == list(groups[:2])


def _is_ip(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return not (address.is_loopback or address.is_unspecified or address.is_reserved)

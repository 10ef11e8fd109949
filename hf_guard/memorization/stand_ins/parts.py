"""Which parts of a private value are exchanged, and for what.

A value is exchanged word by word, so that "Jane Miller", "Ms MILLER" and "jane.miller@" stay one person in a row, and
"42 Maple Street" stays a street.
"""

import random
import re
import string
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from hf_guard.memorization.decoding import ENCODERS
from hf_guard.memorization.detect.patterns.numbers import MONTHS
from hf_guard.memorization.lexicon import first_names, is_gibberish, names, street_endings, street_words
from hf_guard.memorization.rows import Row
from hf_guard.memorization.spans import MARKS, Edit, Span, plain
from hf_guard.memorization.stand_ins.recipes import Recipe, locale_of_script, locale_of_text

# ruff: noqa: SIM905
_LETTERS = rf"(?:\b[ODod]'(?=\w\w))?(?:[^\W\d_]|[{MARKS}])+"
_RUN = re.compile(rf"\d+(?:st|nd|rd|th)\b|\d+|{_LETTERS}")
_TOKEN = re.compile(rf"(?:{_LETTERS}|\d+)++")
_NEXT_WORD = re.compile(rf" ({_LETTERS})")
_DIGITS = re.compile(r"\d+")
_KEY_PREFIX = re.compile(r"[a-z]{2,6}[-_](?=\w{12})")
_TITLES = frozenset("mr mrs ms miss dr prof sir jr sr herr frau s".split())
_PARTICLES = frozenset("de del della delle dei di da do dos das du des la le los las van von der den am an of".split())
_UNITS = frozenset("apt apartment suite ste unit flat box building floor room door gate psc po apo fpo dpo".split())
_NUMBERS = ("phone", "card", "account", "national_id", "code")
_KINDS_WITH_WORDS = ("name", "address", "email", "username", "own")
_SURNAME_LENGTHS = {"zh_CN": 1, "ko_KR": 1, "ja_JP": 2}  # where a full name is written as one word, surname first
_ATTEMPTS = 8


class Form(NamedTuple):
    """How a stand-in is written in one place."""

    case: str = ""
    """ "upper", "lower", or empty to leave it as it is drawn."""
    layout: str = ""
    """For a number, with # for each digit."""
    is_ascii: bool = False
    encodings: tuple[str, ...] = ()

    def of(self, stand_in: str) -> str:
        if self.layout:
            digits = iter(stand_in[-self.layout.count("#") :])
            stand_in = "".join(next(digits) if character == "#" else character for character in self.layout)
        if self.is_ascii:
            stand_in = unicodedata.normalize("NFKD", stand_in).encode("ascii", "ignore").decode() or "x"
        stand_in = getattr(stand_in, self.case)() if self.case else stand_in
        for encoding in self.encodings:
            stand_in = ENCODERS[encoding](stand_in)
        return stand_in


class Part(NamedTuple):
    span: Span
    identity: Hashable
    """Parts of a row that share this get one stand-in."""
    recipe: Recipe
    form: Form = Form()


def edits_for(row: Row, values: Sequence[Span], seed: int) -> list[Edit]:
    """Stand-ins for a row's values, in order. Each row draws its own."""
    # The lengths tell rows of one number in different files apart, and say nothing of a value.
    lengths = zlib.crc32(repr([field.end for field in row.fields]).encode())
    chance, stand_ins = random.Random(f"{seed} {row.number} {lengths}"), dict[Hashable, str]()
    parts = parts_of(row.text, values)
    for part in parts:
        if part.identity not in stand_ins:
            real = part.span.of(row.text).lower()
            for _ in range(1 if part.recipe.is_closed else _ATTEMPTS):
                stand_ins[part.identity] = part.recipe.draw(chance)
                if stand_ins[part.identity].lower() != real:
                    break
    return [(part.span, part.form.of(stand_ins[part.identity])) for part in parts]


def parts_of(text: str, spans: Sequence[Span]) -> list[Part]:
    """The parts of a row's private spans, in order."""
    text = plain(text)
    locale = locale_of_text(text) if any(span.kind in _KINDS_WITH_WORDS for span in spans) else ""
    uses: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        uses[_identity(span.of(text))].append(span)

    parts: list[Part] = []
    for identity, own in uses.items():
        if identity.isdigit() and own[0].kind in _NUMBERS:
            parts += _number(text, own, identity)
            continue
        for span in own:
            if span.kind == "email" and "@" in span.of(text):
                parts += _email(text, span, locale, is_copied=len(own) > 1)
            elif span.kind in ("key", "password") or (span.kind == "ip" and ":" in span.of(text)):
                parts.append(_credential(text, span))
            else:
                parts += _words(text, span, locale)

    parts = _with_families(text, parts)
    recipes: dict[Hashable, Recipe] = {}
    for part in sorted(parts, key=lambda part: part.span.kind != "name"):  # a name says best what its words are
        recipes.setdefault(part.identity, part.recipe)
    return sorted((part._replace(recipe=recipes[part.identity]) for part in parts), key=lambda part: part.span)


def _with_families(text: str, parts: list[Part]) -> list[Part]:
    """ "The Whitlocks' room" keeps its s, and gets the stand-in of the row's Whitlock."""
    words = {part.identity for part in parts if part.span.kind == "name"}

    def singular(part: Part) -> Part:
        word, span = part.span.of(text).lower(), part.span
        is_plural = word.endswith("s") and len(word) > 3 and word not in names() and text.startswith("' ", span.end)
        if span.kind == "name" and (is_plural or (word.endswith("s") and word[:-1] in words)):
            return part._replace(span=span._replace(end=span.end - 1), identity=word[:-1])
        return part

    return list(map(singular, parts))


def _identity(value: str) -> str:
    """The same for one number however it is written, as in +1 (212) 318-4410 and 2123184410."""
    digits = "".join(_DIGITS.findall(value))
    is_number = len(digits) >= 7 and not any(map(str.isalpha, value))
    return digits[-9:] if is_number else f" {value.lower()}"


def _number(text: str, uses: Sequence[Span], identity: str) -> Iterator[Part]:
    """Group by group, which gives the most variety. A number that the row writes in two layouts is drawn whole."""
    layouts = {tuple(_DIGITS.findall(span.of(text))) for span in uses}
    if len(layouts) > 1:
        longest = max(len("".join(groups)) for groups in layouts)
        for span in uses:
            yield Part(
                span, identity, Recipe("digits", longest, "23456789"), Form(layout=re.sub(r"\d", "#", span.of(text)))
            )
        return
    lengths = [len(group) for group in layouts.pop()]
    # A number that is copied keeps its variety, or a model would learn to copy only numbers that end in 555-01xx.
    is_reserved = uses[0].kind == "phone" and len(uses) == 1 and lengths in ([3, 3, 4], [1, 3, 3, 4])
    for span in uses:
        for at, group in enumerate(_DIGITS.finditer(text, span.start, span.end)):
            is_country_code = at == 0 and len(lengths) > 2 and (text[span.start] == "+" or group[0] == "1")
            if is_country_code and len(group[0]) <= 3:
                continue
            recipe = _digits_like(group[0]) if at == 0 or len(lengths) - at == 3 else Recipe("digits", len(group[0]))
            if span.kind == "card" and at == 0:
                recipe = Recipe("digits", len(group[0]), "45")
            if span.kind == "card" and len(uses) == 1 and lengths == [4] * 4:
                recipe = Recipe("test_card", 4, "40" if at == 0 else "00")
            if is_reserved and at >= len(lengths) - 2:
                recipe = Recipe("reserved_digits", len(group[0]))
            yield Part(Span(*group.span(), span.kind), (identity, at), recipe)


def _digits_like(digits: str) -> Recipe:
    return Recipe("digits", len(digits), "0" if digits[0] == "0" and len(digits) > 1 else "123456789")


def _email(text: str, span: Span, locale: str, *, is_copied: bool) -> Iterator[Part]:
    at = text.index("@", span.start)
    yield from _words(text, span._replace(end=at), locale)
    if is_copied:  # as with a phone number; the top-level domain stays
        yield from _words(text, Span(at + 1, max(at + 1, text.rfind(".", at, span.end)), span.kind), locale)
    elif at + 1 < span.end:
        domain = span._replace(start=at + 1)
        yield Part(domain, domain.of(text).lower(), Recipe("reserved_domain"))


def _credential(text: str, span: Span) -> Part:
    """Whole, since where a password's letters and digits stand would pick it out from hundreds of others."""
    if span.kind == "key" and (prefix := _KEY_PREFIX.match(text, span.start, span.end)):
        span = span._replace(start=prefix.end())
    value = span.of(text)
    if re.fullmatch(r"[\da-f:-]{12,}", value):
        return Part(span, value, Recipe("hexadecimal", 0, re.sub(r"\w", "#", value)))
    if " " in value and len(value) < 120:
        return Part(span, value, Recipe("phrase", value.count(" ") + 1))
    if value.isdigit():
        return Part(span, value, _digits_like(value))
    is_lower = value.isalpha() and value.islower()
    alphabet = string.ascii_lowercase if is_lower else string.ascii_letters + string.digits
    return Part(span, value, Recipe("characters", len(value), alphabet))


def _words(text: str, span: Span, locale: str) -> Iterator[Part]:
    for token in _TOKEN.finditer(text, span.start, span.end):
        runs = list(_RUN.finditer(text, *token.span()))
        is_scrambled = len(runs) > 2 or (span.kind in _NUMBERS and len(runs) == 2 and len(runs[0][0]) > 2)
        if is_scrambled and span.kind != "birth_date":
            classes = (string.ascii_lowercase, string.ascii_uppercase, string.digits)
            alphabet = "".join(own for own in classes if not set(own).isdisjoint(token[0])) or string.digits
            recipe = Recipe("characters", len(token[0]), alphabet)
            yield Part(Span(*token.span(), span.kind), token[0].lower(), recipe, _form(token, span))
            continue
        for run in runs:
            if span.kind == "name" and (script := locale_of_script(run[0], text)) in _SURNAME_LENGTHS:
                yield from _unspaced_name(run, span, script or "")
            elif chosen := _recipe(run, span, locale):
                yield Part(Span(*run.span(), span.kind), _identity_of_run(run, span), chosen, _form(run, span))


def _unspaced_name(run: re.Match[str], span: Span, locale: str) -> Iterator[Part]:
    """A surname and a given name, where the word is long enough for both."""
    start, end, surname = run.start(), run.end(), _SURNAME_LENGTHS[locale]
    if "KATAKANA" in unicodedata.name(run[0][0]):
        pieces = [(start, end, "last_kana_name")]
    elif end - start >= surname + 2:
        pieces = [(start, start + surname, "last_name"), (start + surname, end, "first_name")]
    else:
        pieces = [(start, end, "last_name" if start == span.start and end - start <= surname else "first_name")]
    for first, last, name in pieces:
        yield Part(Span(first, last, "name"), run.string[first:last], Recipe(name, 0, locale))


def _identity_of_run(run: re.Match[str], span: Span) -> Hashable:
    """The 1 of a date is not the 1 of a flat, nor is its month its day. But a house keeps its number, however much of
    its address is written."""
    if len(run[0]) > 2 or not run[0].isdigit():
        return run[0].lower()
    if span.kind == "address":
        return run[0], span.kind
    return run[0], span.of(run.string), run.start() - span.start


def _form(word: re.Match[str], span: Span) -> Form:
    """An accent has no place in a mailbox, a username or a URL that had none."""
    case = "upper" if word[0].isupper() and len(word[0]) > 1 else "lower" if word[0].islower() else ""
    is_technical = span.kind in ("email", "username") or word.string[word.start() - 1 : word.start()] in ("=", "+", "/")
    return Form(case, is_ascii=is_technical and word[0].isascii())


def _recipe(run: re.Match[str], span: Span, locale: str) -> Recipe | None:
    """For a run of digits or of letters. `None` keeps it."""
    word, short, text = run[0], run[0].lower(), run.string
    if word[0].isdigit() and not word.isdigit():
        return Recipe("ordinal")
    if span.kind == "birth_date":
        return _in_a_date(run, span)
    if word.isdigit():
        return Recipe("octet", len(word)) if span.kind == "ip" else _digits_like(word)
    if span.kind in _NUMBERS:
        is_prefix = run.start() == span.start and len(word) <= 3 and run.end() < span.end  # as in ORD-4821 and DE89
        is_extension = span.kind == "phone"
        return None if is_prefix or is_extension else Recipe("characters", len(word), string.ascii_uppercase)
    is_alone = (run.start(), run.end()) == span[:2]
    is_inside = run.start() > span.start and run.end() < span.end  # Le and Das are surnames too
    is_kept = (short in _PARTICLES and is_inside) or short in _TITLES
    is_label = span.kind == "address" and (short in street_words() or short in _UNITS)
    if not is_alone and (is_kept or is_label) and not (is_label and _names_a_street(run, span)):
        return None
    locale = locale_of_script(word, text) or locale
    are_initials = len(word) <= (3 if word.isupper() else 2) and short not in first_names()
    if word.isascii() and (are_initials or (span.kind == "own" and len(word) > 7 and is_gibberish(word))):
        return (
            Recipe("state")
            if span.kind == "address" and len(word) == 2
            else Recipe("characters", len(word), string.ascii_uppercase)
        )
    if span.kind == "address":
        if len(word) >= 7 and (ending := next((own for own in street_endings() if short.endswith(own)), None)):
            return Recipe("street", 0, locale, ending)
        is_before_street = any(later.lower() in street_words() for later in _RUN.findall(text, run.end(), span.end))
        return Recipe("last_name" if is_before_street else "town", 0, locale)
    if span.kind in ("email", "username") and short not in names():
        return Recipe("handle", 0, locale)
    is_last = run.start() > span.start and not _RUN.search(text, run.end(), span.end)
    for sex in ("female", "male"):
        if short in first_names(sex) and not is_last:
            is_shared = short in first_names("female") and short in first_names("male")
            return Recipe("first_name", 0, locale, "" if is_shared else sex)
    if span.kind == "name" and run.start() == span.start and not is_alone:
        return Recipe("first_name", 0, locale)
    is_womans = any(other.lower() in first_names("female") for other in _RUN.findall(text, span.start, run.start()))
    return Recipe("last_name", 0, locale, ("female" if is_womans else "male") if locale == "ru_RU" else "")


def _names_a_street(run: re.Match[str], span: Span) -> bool:
    """As "Park" does in "42 Park Lane"."""
    following = _NEXT_WORD.match(run.string, run.end(), span.end)
    return following is not None and {run[0].lower(), following[1].lower()} <= street_words()


def _in_a_date(run: re.Match[str], span: Span) -> Recipe | None:
    """A day up to 12 is valid whichever of day and month comes first."""
    word = run[0]
    if word.isalpha():
        is_month = any(month.startswith(word.lower()[:3]) for month in MONTHS) and len(word) >= 3
        return Recipe("month", 3 if len(word) == 3 else 9) if is_month else None
    is_short_year = run.end() == span.end and not re.search(r"\d{4}", span.of(run.string))
    if len(word) == 4 or is_short_year:
        return Recipe("year", len(word))
    return Recipe("day", len(word)) if len(word) <= 2 else _digits_like(word)

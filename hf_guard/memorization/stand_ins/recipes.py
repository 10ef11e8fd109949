"""Drawing the made-up names, towns, numbers and keys. The names and towns are Faker's."""

import random
import re
import string
import unicodedata
from functools import cache
from itertools import islice
from typing import NamedTuple

from hf_guard.memorization.detect.patterns.numbers import MONTHS
from hf_guard.memorization.lexicon import LOCALES, faker_list, frequencies

_SCRIPTS = {"CYRILLIC": "ru_RU", "GREEK": "el_GR", "ARABIC": "ar_AA", "HEBREW": "he_IL", "CJK": "zh_CN"}
_SCRIPTS |= {"HIRAGANA": "ja_JP", "KATAKANA": "ja_JP", "HANGUL": "ko_KR", "THAI": "th_TH", "DEVANAGARI": "hi_IN"}
_KANA = re.compile("[\u3041-\u30fa]")
_RESERVED_DOMAINS = [  # RFC 2606
    f"{host}example.{ending}"
    for host in ("", "", "", "mail.", "webmail.", "my.mail.")
    for ending in ("com", "org", "net")
]
# With few names to draw from, a model learns them by heart, and not to copy the one that it is given.
_ENGLISH = ("en_US", "en_GB", "en_IE", "en_IN", "en_NZ")
_STOP_WORDS = 60
_TOWNS = 1500


class Recipe(NamedTuple):
    """How to draw a stand-in. It says nothing of the value but its kind and size, so many values share one."""

    name: str
    length: int = 0
    choice: str = ""
    """A locale, an alphabet or a layout."""
    detail: str = ""

    def draw(self, chance: random.Random) -> str:
        name, length, choice, detail = self
        if name in ("first_name", "last_name", "last_kana_name", "town"):
            return chance.choice(words_of(name, choice, detail))
        if name == "digits":
            return chance.choice(choice or string.digits) + "".join(chance.choices(string.digits, k=length - 1))
        if name == "test_card":  # as in the test cards of payment services, which start 40 and are mostly zeros
            return f"{choice}{chance.randrange(100):02}"
        if name == "characters":
            return "".join(chance.choices(choice, k=length))
        if name == "any_characters":
            return "".join(chance.choices(choice, k=chance.randint(max(1, length // 4), 2 * length)))
        if name == "any_name":
            locales = [choice, *LOCALES.values()]
            return "-".join(
                chance.choice(words_of("last_name", chance.choice(locales))) for _ in range(chance.randint(1, 3))
            )
        if name == "handle":
            lists = [words_of(own, choice) for own in ("first_name", "last_name", "phrase", "phrase")]
            return "".join(chance.choice(chance.choice(lists)) for _ in range(chance.randint(1, 2)))
        if name == "street":
            return chance.choice(words_of("last_name", choice)) + detail
        if name == "hexadecimal":
            return "".join(chance.choice("0123456789abcdef") if mark == "#" else mark for mark in choice)
        if name == "phrase":
            return " ".join(chance.choices(words_of("phrase", "en_US"), k=length))
        return chance.choice(_few_choices(name, length))

    @property
    def is_closed(self) -> bool:
        """Whether it has so few stand-ins that the real value may well be drawn, which then gives nothing away."""
        return bool(_few_choices(self.name, self.length)) or (
            self.name in ("digits", "characters") and self.length == 1
        )

    def looser(self) -> "Recipe | None":
        """The next to try, where a stand-in must have a number of tokens that this one's do not."""
        if self.name in ("first_name", "last_name", "last_kana_name", "town", "street", "handle", "reserved_domain"):
            return Recipe("any_name", 0, self.choice or "en_US")
        if self.name in ("reserved_digits", "test_card", "octet", "day", "year"):
            return Recipe("digits", self.length)
        if self.name in ("digits", "characters", "hexadecimal"):
            alphabet = {"digits": string.digits, "characters": self.choice, "hexadecimal": "0123456789abcdef"}
            return Recipe("any_characters", self.length or len(self.choice), alphabet[self.name])
        return None if self.name == "any_characters" else Recipe("any_characters", 12, string.ascii_lowercase)


@cache
def _few_choices(name: str, length: int) -> list[str]:
    if name == "reserved_digits":  # North America keeps 555-0100 to 555-0199 for fiction
        return ["555"] if length == 3 else [f"01{number:02}" for number in range(100)]
    if name == "state":
        return faker_list("address", "en_US", "states_abbr")
    return {
        "reserved_domain": _RESERVED_DOMAINS,
        "ordinal": [f"{number}th" for number in range(4, 21)],
        "octet": [str(number) for number in range(1, 255) if len(str(number)) == min(length, 3)],
        "day": [f"{number:0{length}}" for number in range(1, 13 if length == 2 else 10)],
        "month": [month[:length].title() for month in MONTHS],
        "year": [str(year)[-length:] for year in range(1945, 2005)],
    }.get(name, [])


@cache
def words_of(name: str, locale: str, sex: str = "") -> list[str]:
    """Single words, since a stand-in replaces one."""
    if name == "phrase":
        entries = faker_list("lorem", "en_US", "word_list")
    elif name == "town":
        from faker import Faker

        maker = Faker(locale)
        maker.seed_instance(0)
        entries = [maker.city().split()[-1] for _ in range(_TOWNS)]
    else:
        lists = [f"{name}s_{sex}"] if sex else [f"{name}s", f"{name}s_female", f"{name}s_male"]
        locales = _ENGLISH if locale == "en_US" else [locale]
        entries = [entry for own in locales for entry in faker_list("person", own, *lists)]
        entries = entries or faker_list("person", locale, f"{name}s")
    # Faker builds some lists from sets, whose order changes from run to run.
    return sorted({entry for entry in entries if re.fullmatch(r"[^\s\d.'()-]+", entry)}) or words_of(name, "en_US", sex)


@cache
def _languages_of_stop_words() -> dict[str, list[str]]:
    languages: dict[str, list[str]] = {}
    for language in LOCALES:
        for word in islice(frequencies(language), _STOP_WORDS):
            if len(word) > 1:
                languages.setdefault(word, []).append(language)
    return languages


def locale_of_text(text: str) -> str:
    """By its commonest words. English wins unless another language leads by two."""
    votes, languages = dict.fromkeys(LOCALES, 0) | {"en": 1}, _languages_of_stop_words()
    for word in text[:600].lower().split():
        for language in languages.get(word, ()):
            votes[language] += 1
    return LOCALES[max(votes, key=votes.__getitem__)]


def locale_of_script(word: str, text: str) -> str | None:
    """`None` for a word in Latin letters. Chinese characters are Japanese in a `text` that has kana."""
    locale = None if word.isascii() else _SCRIPTS.get(unicodedata.name(word[0], " ").partition(" ")[0])
    return "ja_JP" if locale == "zh_CN" and _KANA.search(text) else locale

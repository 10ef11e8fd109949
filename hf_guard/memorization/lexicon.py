"""What libraries know of words: wordfreq which are common, and Faker which are names."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib import import_module, resources

LOCALES = {
    "en": "en_US",
    "de": "de_DE",
    "fr": "fr_FR",
    "es": "es_ES",
    "it": "it_IT",
    "pt": "pt_BR",
    "nl": "nl_NL",
    "sv": "sv_SE",
    "pl": "pl_PL",
}
"""The languages whose common words are known, each with its locale in Faker."""

# Shares of all the words of a language.
_COMMON, _TOO_COMMON_FOR_A_NAME = 1e-5, 2.5e-4
_MOST_UNSEEN_TRIGRAMS = 0.3
_STREET_WORD_LOCALES = ("fr_FR", "es_ES", "pt_PT", "pl_PL", "ro_RO", "el_GR", "id_ID", "it_IT", "hu_HU", "ru_RU")
_STREET_ENDING_LOCALES = ("de_DE", "de_CH", "nl_NL", "sv_SE", "da_DK", "fi_FI", "no_NO")


@cache
def frequencies(language: str) -> dict[str, float]:
    """Of the words that stand once in a million words or more, in small letters."""
    import wordfreq

    return wordfreq.get_frequency_dict(language, "small")


def faker_list(provider: str, locale: str, *attributes: str) -> list[str]:
    """The entries of those lists that Faker has for a locale."""
    source = import_module(f"faker.providers.{provider}.{locale}").Provider
    return list(dict.fromkeys(entry for attribute in attributes for entry in getattr(source, attribute, ())))


def _names(attribute: str, locales: Iterable[str]) -> frozenset[str]:
    return frozenset(name.lower() for locale in locales for name in faker_list("person", locale, attribute))


@cache
def first_names(sex: str = "") -> frozenset[str]:
    """In small letters. `sex` is "female", "male" or empty for both."""
    if not sex:
        return first_names("female") | first_names("male")
    return _names(f"first_names_{sex}", ["en", "ru_RU", *LOCALES.values()])


@cache
def names() -> frozenset[str]:
    """First and last names, in small letters."""
    return first_names() | _names("last_names", ["en", "en_GB", "en_IN", *LOCALES.values()])


@cache
def _ordinary_names() -> frozenset[str]:
    lines = resources.files(__package__).joinpath("ordinary_names.txt").read_text(encoding="utf-8").splitlines()
    return frozenset(line for line in lines if not line.startswith("#"))


@lru_cache(maxsize=2**16)
def is_ordinary(word: str) -> bool:
    """Whether people write this word when they mean no person: true of "Will" and "Grace", and not of "Miller"."""
    word = word.lower()
    if word in names():
        return word in _ordinary_names() or is_very_common(word)
    return is_common(word)


def _share(word: str) -> float:
    """Of all the words of the language in which it is commonest."""
    return max(frequencies(language).get(word.lower(), 0) for language in LOCALES)


def is_common(word: str) -> bool:
    return _share(word) >= _COMMON


def is_very_common(word: str) -> bool:
    return _share(word) >= _TOO_COMMON_FOR_A_NAME


def is_made_of_words(mailbox: str) -> bool:
    """Whether it is made of ordinary words, as "support" and "noreply" are. Any other mailbox may be a person's."""

    def is_plain(word: str) -> bool:
        return len(word) > 1 and is_ordinary(word) and word not in names()

    words = re.findall(r"[^\W\d_]+", mailbox.lower())
    return bool(words) and all(
        is_plain(word) or any(is_plain(word[:cut]) and is_plain(word[cut:]) for cut in range(2, len(word) - 3))
        for word in words
    )


@cache
def street_words() -> frozenset[str]:
    """Words such as "avenue" and "rue", in small letters."""
    abbreviations = {"st", "ave", "rd", "blvd", "ln", "dr", "ct", "pl", "sq", "pkwy", "hwy", "str", "stra\u00dfe"}
    return frozenset(abbreviations.union(*map(_street_words_of, ["en_US", *_STREET_WORD_LOCALES])))


@cache
def street_endings() -> tuple[str, ...]:
    """Endings such as that of "Storgatan", longest first."""
    endings = set().union(*map(_street_words_of, _STREET_ENDING_LOCALES))
    return tuple(sorted(endings, key=lambda ending: (-len(ending), ending)))


def _street_words_of(locale: str) -> set[str]:
    lists = [f"street_{part}{length}" for part in ("prefixes", "suffixes") for length in ("", "_long", "_short")]
    lists = lists[3:] if locale in _STREET_ENDING_LOCALES else lists
    return {word for entry in faker_list("address", locale, *lists) if len(word := entry.lower().strip(" .")) > 1}


@cache
def _trigrams() -> frozenset[str]:
    words = (word for language in ("en", "de", "fr", "es") for word in frequencies(language) if len(word) > 4)
    return frozenset(word[at : at + 3] for word in words for at in range(len(word) - 2))


def is_gibberish(letters: str) -> bool:
    """Whether many of its runs of three letters stand in no common word, as in letters drawn at random."""
    letters, known = letters.lower(), _trigrams()
    unseen = sum(letters[at : at + 3] not in known for at in range(len(letters) - 2))
    return unseen > _MOST_UNSEEN_TRIGRAMS * (len(letters) - 2) and 2 * len(set(letters)) >= min(len(letters), 24)

"""Whether the default detector, which reads English, suits the data."""

import re
import string
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import chain, islice

from hf_guard.memorization.scan.lexicon import frequencies
from hf_guard.memorization.scan.rows import Row

_COMMONEST = 150  # words of each language
_TIMES_AS_COMMON = 20  # as in English, for a word to show another language
_FEWEST_WORDS, _FEWEST_LETTERS = 2, 8
_CHARACTERS_READ = 1000  # of each turn or cell
_FEW_ROWS, _FEW_SHARE = 10, 0.05
_LETTER = re.compile(r"[^\W\d_]")
_LATIN = re.compile("[A-Za-z\u00aa-\u024f\u1e00-\u1eff]")
_ADVICE = (
    "Give a model for your language, or a multilingual one such as "
    "FacebookAI/xlm-roberta-large-finetuned-conll03-english, as --detector (in Python, detector=)."
)


def check_english(rows: Iterable[Row], detector: str) -> list[str]:
    """Raises unless few rows are in another language. Returns what to say of those few."""
    total = english = foreign = 0
    for row in rows:
        total += 1
        texts = (row.text[one.start : one.end] for one in row.fields if not one.is_key and not one.is_private)
        verdicts = {is_english(text[:_CHARACTERS_READ]) for text in texts}
        if False in verdicts:
            foreign += 1
        elif True in verdicts:
            english += 1
    if not foreign:
        return []
    found = f"{foreign:,} of {total:,} rows hold text that is not English, where the default detector misses many names"
    # A short row shows no language, so the share is of those that do.
    if foreign > _FEW_SHARE * (english + foreign) and foreign > min(_FEW_ROWS, total / 2):
        raise ValueError(f"{found}. {_ADVICE} To use the English one all the same, name it: {detector}.")
    return [f"{found}. {_ADVICE}"]


def is_english(text: str) -> bool | None:
    """By its script, or else by each language's commonest words. `None` if it shows neither."""
    if not text.isascii():
        latin = len(_LATIN.findall(text))
        others = len(_LETTER.findall(text)) - latin
        if others >= _FEWEST_LETTERS and 2 * others >= latin:
            return False
    # A word with a capital counts for no language, since it may be part of a name such as "Los Angeles".
    words, languages = {word.strip(string.punctuation) for word in text.split()}, _languages_of_words()
    votes = Counter(language for word in words for language in languages.get(word, ()))
    english, best_other = votes.pop("en", 0), max(votes.values(), default=0)
    if max(english, best_other) < _FEWEST_WORDS:
        return None
    return english >= best_other


@cache
def _languages_of_words() -> dict[str, list[str]]:
    import wordfreq

    english, languages = frequencies("en"), dict[str, list[str]]()
    for language, path in wordfreq.available_languages("small").items():
        # Read past wordfreq's own cache, which would keep every word of some 40 languages.
        bands = enumerate(wordfreq.read_cBpack(path))
        shares = chain.from_iterable(((word, wordfreq.cB_to_freq(-at)) for word in band) for at, band in bands)
        for word, share in islice(shares, _COMMONEST):
            is_telling = language == "en" or share >= _TIMES_AS_COMMON * english.get(word, 0)
            if is_telling and len(word) > 1 and word.isalpha() and _LATIN.match(word):
                languages.setdefault(word, []).append(language)
    return languages

"""Words from glyphs, with each letter once, each accent on its letter, and no character that cannot be read."""

import re
import unicodedata
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TypeVar

from hf_guard.prose import is_unspaced
from hf_guard.readers.pdf.glyphs import ACCENTS, Word
from hf_guard.readers.pdf.wrapping import is_english

T = TypeVar("T")
SAME_LINE = 0.55
"""How far a superscript or a subscript may be from the baseline."""
SPACE = 0.15
"""The narrowest gap that is a space."""
_WIDEST_KERNING = 0.5
_OVERPRINT = 0.1
_RAISED, _SMALLER = 0.15, 0.9
_NEIGHBOURS = 100  # glyphs to look through, of those that start at about one distance from the page's edge
_LIGATURES = ("fi", "fl", "ff", "ft", "Th")
_DOTTED = {"\u0131": "i", "\u0237": "j"}
_NO_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd-\uffff\U000f0000-\U0010ffff]")
_BULLET = re.compile(r"[\ue000-\uf8ff]")  # from a font of symbols
_REORDERED = re.compile(r"[\u0590-\u0dff\u1000-\u109f\u1780-\u17ff\ufb1d-\ufdff\ufe70-\ufefc]")
"""Scripts that run from the right, and those of South Asia."""
_LIGATURE = re.compile(r"[\ufb00-\ufb06\u2f00-\u2fd5]")  # and the radicals that stand in for Chinese characters
# TeX's bitmap fonts name no characters. Their codes are Latin-1's, but for these of the Cork encoding.
_CORK = str.maketrans(
    {"\x1b": "ff", "\x1c": "fi", "\x1d": "fl", "\x1e": "ffi", "\x1f": "ffl", "\xff": "\u00df"}
    | {"\x10": "\u201c", "\x11": "\u201d", "\x12": "\u201e", "\x15": "\u2013", "\x16": "\u2014"}
)
_FONT = "in a font that does not say which characters it shows"
_SCRIPT = "in a script, such as Arabic, Hebrew or Devanagari, whose letters a PDF does not keep in reading order"


def words_of(glyphs: list[Word]) -> list[Word]:
    """In the order of the file. Each word's first glyph becomes the word."""
    _erase_overprints(glyphs)
    _place_accents(glyphs)
    words, after_erased = list[Word](), False
    for glyph in glyphs:
        if glyph.text and not (words and _is_on_the_line_of(word := words[-1], glyph)):
            glyph.after_space = False
            words.append(glyph)
        elif glyph.text:
            glyph.after_space = _is_after_a_space(word, glyph, after_erased)
            if glyph.after_space or (glyph.size != word.size and _is_set_apart(word, glyph)):
                glyph.is_raised = _is_raised(glyph, word)
                words.append(glyph)
            else:
                word.text, word.right = word.text + glyph.text, max(word.right, glyph.right)
                word.is_mapped = word.is_mapped and glyph.is_mapped
        after_erased = not glyph.text
    return _with_superscripts_in_place(words)


def _with_superscripts_in_place(words: list[Word]) -> list[Word]:
    """Some programs print them after the rest of their line, or of the page."""
    rows, places = dict[int, list[Word]](), {word: float(at) for at, word in enumerate(words)}
    for word in words:
        rows.setdefault(round(word.baseline), []).append(word)
    for word in (word for word in words if len(word.text) <= 3 and not word.is_raised and not word.after_space):
        heights = range(round(word.baseline - min(word.size, 20)), round(word.baseline))
        for host in (host for height in heights for host in rows.get(height, ())[:_NEIGHBOURS]):
            if not _is_raised(word, host) or word.baseline - host.baseline > SAME_LINE * host.size:
                continue
            if abs(word.left - host.right) < SPACE * host.size:
                places[word], word.is_raised = places[host] + 0.25, True
                break
            if abs(host.left - word.right) < SPACE * host.size:
                places[word] = places[host] - 0.25
    return sorted(words, key=places.__getitem__)


def grouped(items: Iterable[T], joins: Callable[[list[T], T], bool]) -> list[list[T]]:
    """The items in runs. `joins` says whether one belongs to the run before it."""
    runs: list[list[T]] = []
    for item in items:
        if runs and joins(runs[-1], item):
            runs[-1].append(item)
        else:
            runs.append([item])
    return runs


def main_word(words: list[Word]) -> Word:
    """The one whose baseline and size are those of the line."""
    return max(words, key=lambda word: (not word.is_raised, len(word.text)))


def _is_on_the_line_of(word: Word, glyph: Word) -> bool:
    is_level = abs(glyph.baseline - word.baseline) < SAME_LINE * max(word.size, glyph.size)
    return is_level and glyph.left > word.right - 1.2 * word.size and glyph.right > word.left


def _is_after_a_space(word: Word, glyph: Word, after_erased: bool) -> bool:
    """PDFium knows a font's own space and its letter spacing, but takes the jump to an accent for a space too."""
    gap = (glyph.left - word.right) / min(word.size, glyph.size)
    if after_erased:
        return gap > SPACE
    if abs(gap) < SPACE / 3 and word.text.endswith(_LIGATURES):  # InDesign pads one with a space that takes no room
        return False
    if gap <= _WIDEST_KERNING and not glyph.after_space:
        return False
    return gap > 1 or not (is_unspaced(word.text[-1]) and is_unspaced(glyph.text))


def _is_set_apart(word: Word, glyph: Word) -> bool:
    is_shifted = abs(glyph.baseline - word.baseline) > _RAISED * max(word.size, glyph.size)
    return is_shifted or not 0.6 < glyph.size / word.size < 1 / 0.6


def _is_raised(glyph: Word, before: Word) -> bool:
    return glyph.size < _SMALLER * before.size and glyph.baseline - before.baseline > _RAISED * before.size


def _erase_overprints(glyphs: list[Word]) -> None:
    """Bold type and shadows are made by printing a letter again, a hair away."""
    in_order = sorted(enumerate(glyphs), key=lambda numbered: (numbered[1].text, numbered[1].left))
    copies = []
    for at, (number, glyph) in enumerate(in_order):
        reach = min(_OVERPRINT * glyph.size, (glyph.right - glyph.left) / 2)
        for earlier in range(at - 1, max(-1, at - _NEIGHBOURS), -1):
            other_number, other = in_order[earlier]
            if other.text != glyph.text or glyph.left - other.left > reach:
                break
            if abs(glyph.baseline - other.baseline) <= _OVERPRINT * glyph.size:
                copies.append(glyphs[max(number, other_number)])
    for copy in copies:
        copy.text = ""


def _place_accents(glyphs: list[Word]) -> None:
    """TeX prints an accent as a glyph of its own, over or under its letter."""
    if not (accents := [glyph for glyph in glyphs if glyph.text in ACCENTS]):
        return
    letters = [glyph for glyph in glyphs if glyph.text.isalpha() and glyph.text not in ACCENTS]
    letters.sort(key=attrgetter("left"))
    for accent in accents:
        middle = (accent.left + accent.right) / 2
        end = bisect(letters, middle, key=attrgetter("left"))
        near = [letter for letter in letters[max(0, end - 5 * _NEIGHBOURS) : end] if letter.right > middle]
        if beneath := [letter for letter in near if abs(accent.baseline - letter.baseline) < SAME_LINE * letter.size]:
            letter = min(beneath, key=lambda letter: abs((letter.left + letter.right) / 2 - middle))
            letter.text = unicodedata.normalize("NFC", _DOTTED.get(letter.text, letter.text) + ACCENTS[accent.text])
            accent.text = ""


def legible_words(words: list[Word]) -> tuple[list[Word], Counter[str]]:
    """Without the characters that cannot be read, and how many those are for each reason."""
    _settle_unmapped([word for word in words if not word.is_mapped])
    lost = Counter[str]()
    for word in words:
        if word.text.isascii() and word.text.isprintable():
            continue
        text = word.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # PDFium gives an emoji's halves
        text, unnamed = _NO_CHARACTER.subn("", "" if _BULLET.fullmatch(text) else text)
        text, reordered = _REORDERED.subn("", text)
        lost.update({_FONT: unnamed, _SCRIPT: reordered})
        word.text = _LIGATURE.sub(lambda ligature: unicodedata.normalize("NFKC", ligature[0]), text)
    return [word for word in words if word.text], +lost


def _settle_unmapped(words: list[Word]) -> None:
    """A font's own codes are taken for characters only where, all together, they spell English."""
    texts = [word.text.translate(_CORK) for word in words]
    spelt = re.findall(r"[^\W\d_]{4,}", " ".join(texts))
    known_letters = sum(len(text) for text in spelt if is_english(text))
    are_characters = 3 * known_letters > sum(map(len, texts))
    for word, text in zip(words, texts, strict=True):
        word.text = text if are_characters else "\ufffd" * len(word.text)

"""CATER for finished text."""

from collections.abc import Sequence
from functools import lru_cache

from hf_guard.checks import check_text
from hf_guard.watermark.cater.lexicon import article
from hf_guard.watermark.cater.scheme import Cater
from hf_guard.watermark.cater.uses import Reader
from hf_guard.watermark.cater.verbatim import verbatim_mask
from hf_guard.watermark.key import Key, check_key

Exchange = tuple[int, int, str]
"""Where the old text starts and ends, and the new text."""


@lru_cache(maxsize=8)  # they cost more than marking an answer does
def _reader_and_choices(key: Key) -> tuple[Reader, list[dict[str, int]]]:
    scheme, draws = Cater.of(key)
    return scheme.reader, scheme.dictionaries(draws)


def watermark_text(text: str, key: Key) -> str:
    """Mark finished text with CATER, by exchanging synonyms as the key says.

    Nothing else changes, except an "a" or "an" before one. Names, quotations, code, URLs, addresses and known fixed
    phrases are left alone, and marking twice changes nothing more. A mark shows from some 3,000 words on.

    Args:
        text: Plain text or Markdown.
        key: From `WatermarkKey.for_cater`.

    Returns:
        The marked text.

    Example:
        >>> from pydoc_data.topics import topics  # in place of your model's answers
        >>> key = hf_guard.WatermarkKey.for_cater("my-model", list(topics.values()))
        >>> marked = [hf_guard.watermark_text(text, key) for text in texts]
    """
    return exchanged(text, exchanges(text, key))


def exchanges(text: str, key: Key) -> list[Exchange]:
    """What `watermark_text` changes, in order."""
    check_text(text, "text", allow_empty=True)
    check_key(key)
    reader, choices = _reader_and_choices(key)
    verbatim = verbatim_mask(text)
    found = []
    for use in reader.uses(text):
        target = choices[use.set].get(use.condition, use.word)
        if target == use.word or not use.fits or verbatim[use.start] or use.after.lower() in reader.places:
            continue
        word = reader.sets[use.set]["words"][target]
        start = use.start
        new = word.title() if text[start].isupper() else word
        if use.before.lower() in ("a", "an") and use.before.lower() != article(word):
            start -= len(use.before) + 1
            if not _is_article(text, start):
                continue
            new = f"{use.before[0]}{article(word)[1:]} {new}"
        found.append((start, use.end, new))
    return found


def _is_article(text: str, start: int) -> bool:
    """In "x-a" and in "vitamin A" the letter is none."""
    lead = text[max(0, start - 3) : start]
    ends_a_word = bool(lead[-1:].strip())
    starts_a_sentence = lead.strip()[-1:] in ("", ".", "!", "?")
    return not ends_a_word and (text[start] != "A" or starts_a_sentence)


def exchanged(text: str, found: Sequence[Exchange]) -> str:
    parts, done = [], 0
    for start, end, new in found:
        parts += [text[done:start], new]
        done = end
    return "".join([*parts, text[done:]])

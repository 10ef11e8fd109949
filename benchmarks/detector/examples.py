"""A labelled text, and the labels that the detector learns."""

import re
from typing import NamedTuple

from hf_guard.memorization.detect.default_model import LABELS

# A span has a set of labels, of which any is right. So a corpus teaches only what its labels really say.
NOTHING, PERSON, PUBLIC, ADDRESS, USERNAME, CODE = (frozenset([label]) for label in LABELS)
NAME, ANYTHING = PERSON | PUBLIC, frozenset(LABELS)

_LEFT_TO_PATTERNS = re.compile(r"[\w.+-]+@[\w-]+\.[\w.]+|\(?\d{3}\)?[ ./-]\d{3}[ .-]\d{4}")


class Example(NamedTuple):
    text: str
    spans: list[tuple[int, int, frozenset[str]]]
    """Where spans overlap, the first counts."""


def joined(pieces):
    """An example from `(text, labels or None)` pairs."""
    text, spans = "", []
    for piece, labels in pieces:
        if labels:
            spans.append((len(text), len(text) + len(piece), labels))
        text += piece
    return Example(text, spans)


def pieces_of(example):
    """The inverse of `joined`. A span that overlaps an earlier one is dropped."""
    done = 0
    for start, end, labels in sorted(example.spans, key=lambda span: span[0]):
        if start >= done:
            yield example.text[done:start], None
            yield example.text[start:end], labels
            done = end
    yield example.text[done:], None


def with_contacts_unlabelled(example):
    """Corpora of names do not label e-mail addresses and phone numbers, which are no examples of harmless text."""
    contacts = [(*match.span(), ANYTHING) for match in _LEFT_TO_PATTERNS.finditer(example.text)]
    return Example(example.text, [*contacts, *example.spans])

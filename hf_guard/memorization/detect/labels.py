"""From the words that a detector labels to spans of our kinds."""

import re
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

from hf_guard.memorization.spans import Span

if TYPE_CHECKING:
    from hf_guard.memorization.detect.tagger import Tag

# The first that matches a model's label names its kind. A date is private only as a birth date.
_KINDS_OF_LABELS = {
    "birth_date": "birth|dob",
    "username": "user",
    "email": "mail",
    "ip": r"\bip",
    "phone": "phone|fax|^tel",
    "card": "credit|debit",
    "password": "pass(?!port)|secret|key",
    "national_id": "ssn|social|passport|licen[cs]e|tax|idcard",
    "account": "account|iban",
    None: "^loc|^org|^gpe|^place|city|state|country|company|hospital",
    "address": "address|street|building|zip|post",
    "name": "^per$|person|name|patient|figure",
    "code": r"\bid|id\b|^code$",
}
_LOWEST_SCORE = 0.27
# What may stand between two words of one value. A full stop ends a name, except after an initial.
_GAPS = {
    "name": re.compile(r"[ '\u00b7\u30fb-]?|(?<=\b\w)\. ?"),
    "address": re.compile(r"[^\w]{0,6}"),
    "username": re.compile(r"[_.-]{0,2}"),
}
_USUAL_GAP = re.compile(r"[ ./@()+-]{0,2}")


@cache
def kind_of_label(label: str, unknown: str | None = None) -> str | None:
    """The kind of a model's own label, such as PER or private_person. `None` for a place or an organisation."""
    label = label.lower().replace("_", " ")
    return next((kind for kind, pattern in _KINDS_OF_LABELS.items() if re.search(pattern, label)), unknown)


def spans_of(text: str, tags: Iterable["Tag"]) -> list[Span]:
    """Neighbouring words of one kind as one span."""
    spans: list[Span] = []
    for tag in tags:
        if (kind := kind_of_label(tag.label)) is None or tag.score < _LOWEST_SCORE:
            continue
        if spans and spans[-1].kind == kind and _GAPS.get(kind, _USUAL_GAP).fullmatch(text, spans[-1].end, tag.start):
            spans[-1] = spans[-1]._replace(end=tag.end)
        elif kind != "username" or not text.endswith(".", 0, tag.start):  # after a dot, it is part of a file's name
            spans.append(Span(tag.start, tag.end, kind, "figure" if tag.label == "PUBLIC_FIGURE" else "detector"))
    return spans

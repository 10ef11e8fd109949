"""A tokenized example as the row that it was made from: its turns without the chat template, each with its role."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jinja2 import TemplateError

from hf_guard.aliases import LoadedTokenizer
from hf_guard.memorization.guard.spelling import Spelled, Speller
from hf_guard.memorization.rows import Role, Row, joined
from hf_guard.memorization.spans import Span

_PLACEHOLDER = "HFGUARDTURN"


class DecodedExample(NamedTuple):
    row: Row
    spelled: Spelled
    origins: list[int]
    """Where each of the row's fields starts in the spelled text."""

    def in_spelled(self, span: Span) -> tuple[Span, tuple[str, ...]]:
        """Where a span of the row, within the field in which it starts, is spelled, and in which encodings."""
        at = self.row.index_at(span.start)
        field, origin = self.row.fields[at], self.origins[at]
        own, encodings = field.decoded.in_source(Span(span.start - field.start, min(span.end, field.end) - field.start))
        return span._replace(start=origin + own.start, end=origin + own.end), encodings


class TurnReader:
    """Gives the detector the paragraphs that a scan of the data gave it, and tells the survey who said what."""

    def __init__(self, tokenizer: LoadedTokenizer, speller: Speller) -> None:
        self._speller = speller
        self._roles = dict(_markers(tokenizer, speller))
        alternatives = "|".join(map(re.escape, sorted(self._roles, key=len, reverse=True)))
        self._marker = re.compile(alternatives) if self._roles else None

    def read(self, ids: np.ndarray, trained: np.ndarray) -> DecodedExample:
        spelled = self._speller.spell(ids.tolist())
        text, is_trained = spelled.text, np.concatenate([trained[1:2], trained[1:]])  # no first token is trained on
        changes = (np.diff(is_trained).nonzero()[0] + 1).tolist()
        has_prompts = bool(changes)
        turns: list[tuple[Span, Role]] = []
        for first, last in pairwise([0, *changes, len(is_trained)] if len(is_trained) else []):
            start, end = spelled.starts[first], spelled.starts[last] if last < len(ids) else len(text)
            role: Role = "answer" if has_prompts and is_trained[first] else "prompt"
            for marker in self._marker.finditer(text, start, end) if self._marker else ():
                turns.append((Span(start, marker.start()), role))
                start, role = marker.end(), self._roles[marker[0]]
            turns.append((Span(start, end), role))
        kept = [(span.stripped(text), role) for span, role in turns if span.of(text).strip()]
        row = joined(0, ((span.of(text), role) for span, role in kept))
        return DecodedExample(row, spelled, [span.start for span, _ in kept])


def _markers(tokenizer: LoadedTokenizer, speller: Speller) -> Iterator[tuple[str, Role]]:
    """What the chat template writes before a turn of each role. One with no word in it marks nothing."""
    markers: list[tuple[str, Role]] = []
    if before := _before_each_turn(tokenizer, speller, ["user", "assistant", "user", "assistant"]):
        markers += [(before[0], "prompt"), (before[1], "answer"), (before[2], "prompt")]
    before = _before_each_turn(tokenizer, speller, ["system", "user", "assistant"])
    if before and re.search(r"\w", before[1]):  # some templates put a system prompt into the first question
        markers += [(before[0], "system"), (before[1], "prompt")]
    yield from ((marker.rstrip(" "), role) for marker, role in markers if re.search(r"\w", marker))


def _before_each_turn(tokenizer: LoadedTokenizer, speller: Speller, roles: Sequence[str]) -> list[str]:
    """Empty if the template cannot write such a chat."""
    try:
        chat = [{"role": role, "content": _PLACEHOLDER} for role in roles]
        rendered = tokenizer.apply_chat_template(chat, tokenize=False)
    except (TemplateError, TypeError, ValueError):
        return []
    between = speller.spell(tokenizer.encode(rendered, add_special_tokens=False)).text.split(_PLACEHOLDER)
    return between[:-1] if len(between) == len(roles) + 1 else []

"""Texts in a model's own tokens: one quick reading of each, and the exact probability of chosen spans."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hf_guard.backends.abilities import Echoes, GivesLogits
from hf_guard.backends.cache import Cache
from hf_guard.backends.local.model import log_probability_and_greedy

_PIECE_CHARACTERS_PER_SPAN_TOKEN = 8  # so a piece is about two spans long
_SEQUENCES_PER_BLOCK = 128
_SLACK = 8  # characters that a server's tokens may have lost, before the next one that is found in the text


@dataclass(frozen=True)
class Skimmed:
    """A text that was read once, in pieces that do not overlap."""

    text: str
    offsets: list[tuple[int, int]]
    """Of each token."""
    pieces: list[np.ndarray]
    """Each `[tokens, 2]`: log-probability, and 1 if it is the greedy one. A first token may have 0 and 1."""
    ids: Sequence[int] = ()


class TokenSpan(NamedTuple):
    """The prompt is the tokens from `start` to `middle`, and the rest, up to `stop`, is to be recited."""

    source: Skimmed
    start: int
    middle: int
    stop: int

    def offsets(self) -> tuple[int, int, int]:
        """In characters: where the prompt starts, and where the rest starts and ends."""
        own = self.source.offsets
        return own[self.start][0], own[self.middle][0], own[self.stop - 1][1]


def _pieces(text: str, span_tokens: int) -> list[re.Match[str]]:
    """A piece ends between a word and white space, where every tokenizer cuts anyway."""
    longest = _PIECE_CHARACTERS_PER_SPAN_TOKEN * span_tokens
    return list(re.finditer(rf"(?s).{{1,{longest}}}\Z|.{{1,{longest}}}(?<=\S)(?=\s)|.{{1,{span_tokens}}}", text))


def _last(count: int, scores: np.ndarray) -> np.ndarray:
    """The scores of the last `count` tokens. A sequence's first token has none, and is taken as certain."""
    return np.vstack([[0.0, 1.0], scores.reshape(-1, 2)])[-count:] if count else np.empty((0, 2))


class ByIds:
    """Reads a local model."""

    def __init__(self, model: GivesLogits, span_tokens: int, cache: Cache) -> None:
        self._model, self._span_tokens, self._cache = model, span_tokens, cache
        self._bos = [token for token in model.encode(["a"])[0][:1] if token == model.tokenizer.bos_token_id]

    def skim(self, texts: Sequence[str]) -> list[Skimmed]:
        encoded = [self._model.encode_with_spans(text, special_tokens=False) for text in texts]
        self._model.check_fits([self._bos + ids[: self._span_tokens] for ids, _ in encoded], 0)
        pieces = []
        for text, (ids, offsets) in zip(texts, encoded, strict=True):
            piece_starts = [piece.start() for piece in _pieces(text, self._span_tokens)]
            cuts = np.searchsorted([start for start, _ in offsets], piece_starts).tolist()
            pieces.append([ids[start:stop] for start, stop in pairwise([*cuts, len(ids)])])
        scores = iter(self._scores([piece for some in pieces for piece in some]))
        return [
            Skimmed(text, offsets, [_last(len(piece), next(scores)) for piece in some], ids)
            for text, (ids, offsets), some in zip(texts, encoded, pieces, strict=True)
        ]

    def read(self, spans: Sequence[TokenSpan]) -> list[np.ndarray]:
        """Per span, `[stop - middle, 2]` as in `Skimmed.pieces`, where the model sees nothing before the prompt."""
        scores = self._scores([span.source.ids[span.start : span.stop] for span in spans])
        return [_last(span.stop - span.middle, some) for span, some in zip(spans, scores, strict=True)]

    def _scores(self, pieces: Sequence[Sequence[int]]) -> list[np.ndarray]:
        """No sequence is read twice, so a short text, or a piece with no line wraps, costs one reading in all."""

        def read(block: list[list[int]]) -> list[list]:
            return [row.tolist() for row in self._model.read(block, log_probability_and_greedy)]

        sequences, task = [[*self._bos, *piece] for piece in pieces], ["recital", self._model.describe()]
        scorable = [sequence for sequence in sequences if len(sequence) > 1]
        scores = iter(self._cache.each(task, scorable, read, lambda _: 1, _SEQUENCES_PER_BLOCK))
        return [np.array(next(scores) if len(sequence) > 1 else [], dtype=float) for sequence in sequences]


class ByText:
    """Reads a server. The first reading also shows where it cuts a text, and a span is then sent from cut to cut."""

    def __init__(self, model: Echoes, span_tokens: int) -> None:
        self._model, self._span_tokens = model, span_tokens

    def skim(self, texts: Sequence[str]) -> list[Skimmed]:
        pieces = [_pieces(text, self._span_tokens) for text in texts]
        sent = [piece[0] for some in pieces for piece in some]
        self._model.announce(len(set(sent)))
        echoes = iter(self._model.echo(sent, with_greedy=True))
        skimmed = []
        for text, some in zip(texts, pieces, strict=True):
            offsets, scores = [], []
            for piece in some:
                echo = next(echoes)
                in_piece = _token_offsets(echo.tokens, piece[0])
                offsets += [(piece.start() + start, piece.start() + end) for start, end in in_piece]
                scores.append(_last(len(in_piece), np.column_stack([echo.log_probabilities, echo.greedy])))
            skimmed.append(Skimmed(text, offsets, scores))
        return skimmed

    def read(self, spans: Sequence[TokenSpan]) -> list[np.ndarray]:
        texts = [span.source.text[span.offsets()[0] : span.offsets()[2]] for span in spans]
        return [
            _last(span.stop - span.middle, np.column_stack([echo.log_probabilities, echo.greedy]))
            for span, echo in zip(spans, self._model.echo(texts, with_greedy=True), strict=True)
        ]


def _token_offsets(tokens: Sequence[str], text: str) -> list[tuple[int, int]]:
    """Each token's `(start, end)`. An added first token gets none, and a part of a character an empty one."""
    offsets, done = [], 0
    for at, token in enumerate(tokens):
        written = token if text.startswith(token, done) else token.strip()
        found = text.find(written, done, done + len(written) + _SLACK)
        if at == 0 and (found < 0 or not written):
            continue
        offsets.append((done, done := found + len(written) if found >= 0 else done))
    return [*offsets[:-1], (offsets[-1][0], len(text))] if offsets else []

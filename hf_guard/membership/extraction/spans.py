"""Texts in a model's own tokens: one quick reading of each, and the exact probability of chosen spans."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from hf_guard.backends.abilities import Echoes, GivesLogits, ScoresTokens, require
from hf_guard.backends.cache import Cache
from hf_guard.files import digest
from hf_guard.progress import progress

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
    """Each `[tokens, 2]`: log-probability, and 1 where no token is likelier. A piece's first token may have 0 and 1."""
    ids: Sequence[int] = ()


class TokenSpan(NamedTuple):
    """The prompt is the tokens from `start` to `middle`, and the rest, up to `stop`, is to be recited."""

    source: Skimmed
    start: int
    middle: int
    stop: int


class SpanReader(Protocol):
    def skim(self, texts: Sequence[str]) -> list[Skimmed]: ...

    def read(self, spans: Sequence[TokenSpan]) -> list[np.ndarray]:
        """Per span, `[stop - middle, 2]` as in `Skimmed.pieces`, where the model sees nothing before the prompt."""


def span_reader(model: ScoresTokens, span_tokens: int, cache: Cache) -> SpanReader:
    if isinstance(model, GivesLogits):
        return _ByIds(model, span_tokens, cache)
    return _ByText(require(model, Echoes, "Extraction"), span_tokens)


def _pieces(text: str, span_tokens: int) -> list[re.Match[str]]:
    """A piece ends between a word and white space, where every tokenizer cuts anyway."""
    longest = _PIECE_CHARACTERS_PER_SPAN_TOKEN * span_tokens
    return list(re.finditer(rf"(?s).{{1,{longest}}}\Z|.{{1,{longest}}}(?<=\S)(?=\s)|.{{1,{span_tokens}}}", text))


def _last(count: int, scores: np.ndarray) -> np.ndarray:
    """The scores of the last `count` tokens. A sequence's first token has none, and is taken as certain."""
    return np.vstack([[0.0, 1.0], scores.reshape(-1, 2)])[-count:] if count else np.empty((0, 2))


def _log_probability_and_best(logits: Tensor, targets: Tensor) -> Tensor:
    """On a CPU, `amax` is many times quicker than `argmax`."""
    log_probabilities = logits.log_softmax(-1)
    own = log_probabilities.gather(1, targets[:, None])
    return torch.cat([own, own >= log_probabilities.amax(-1, keepdim=True)], 1)


class _ByIds:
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
        scores = self._scores([span.source.ids[span.start : span.stop] for span in spans])
        return [_last(span.stop - span.middle, some) for span, some in zip(spans, scores, strict=True)]

    def _scores(self, pieces: Sequence[Sequence[int]]) -> list[np.ndarray]:
        """No sequence is read twice, so a short text, or a piece with no line wraps, costs one reading in all."""
        model, sequences = digest([self._model.describe()]), [[*self._bos, *piece] for piece in pieces]
        names = [digest(["recital", model, sequence]) for sequence in sequences]
        unique = dict(zip(names, sequences, strict=True))
        found: dict[str, Any] = {
            name: self._cache.get(name) if len(sequence) > 1 else [] for name, sequence in unique.items()
        }
        missing = [name for name, scores in found.items() if scores is None]
        with progress("Passages", len(missing)) as bar:
            for start in range(0, len(missing), _SEQUENCES_PER_BLOCK):
                block = missing[start : start + _SEQUENCES_PER_BLOCK]
                rows = self._model.read([unique[name] for name in block], _log_probability_and_best)
                self._cache.put_all({name: row.tolist() for name, row in zip(block, rows, strict=True)})
                found.update(zip(block, rows, strict=True))
                bar.update(len(block))
        return [np.array(found[name], dtype=float) for name in names]


class _ByText:
    """The first reading also shows where the server cuts a text. A span is then sent as text, from cut to cut."""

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
        texts = [
            source.text[source.offsets[start][0] : source.offsets[stop - 1][1]] for source, start, _, stop in spans
        ]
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

"""Which tokens of a model's answers count as evidence."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from hf_guard.prose import sentence_spans
from hf_guard.watermark.vocabulary import Vocabulary

_WINDOW = 4


class Observation(NamedTuple):
    row: int
    previous: int
    token: int
    start: int
    """Where the previous token ends in the answer."""


def fresh_observations(vocabulary: Vocabulary, answers: Sequence[str], prompts: Sequence[str]) -> Iterator[Observation]:
    """Every token with one before it, except repeats and quotations.

    A repeat is in a sentence, or ends a run of four words, that came earlier in any answer. A quotation is a pair
    of words that stands in the answer's own prompt. The secret plays no part, so the p-value stays valid.
    """
    words = vocabulary.words
    sentences: set[str] = set()
    runs: set[tuple[str, ...]] = set()
    for row, (answer, prompt) in enumerate(zip(answers, prompts, strict=True)):
        asked = [words[token] for token in vocabulary.encode(prompt).ids]
        quoted = set(pairwise(asked))
        repeated = bytearray(len(answer) + 1)
        for start, end in sentence_spans(answer):
            sentence = " ".join(answer[start:end].casefold().split())
            if sentence in sentences:
                repeated[start + 1 : end + 1] = b"\1" * (end - start)
            sentences.add(sentence)
        encoding = vocabulary.encode(answer)
        ids, offsets = encoding.ids, encoding.offsets
        said = [words[token] for token in ids]
        for place in range(1, len(offsets)):
            run = tuple(said[max(0, place + 1 - _WINDOW) : place + 1])
            if not (run in runs or run[-2:] in quoted or repeated[offsets[place][1]]):
                yield Observation(row, ids[place - 1], ids[place], offsets[place - 1][1])
            runs.add(run)

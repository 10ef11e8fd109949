"""Which recited spans are evidence of training, and when they are enough to accuse on.

A model can write much that it never saw: the next items of a list, sums, addresses, or what its prompt has just said.
What it cannot guess is many different words of running prose that the prompt does not hold.
"""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import wordfreq

FoundSpan = dict[str, Any]
"""As in `ExtractionResult.spans`."""

FEWEST_NEW_WORDS = 15
PARTS, FEWEST_PARTS = 10, 4
LEAST_EXTENT, LEAST_SHARE, MANY_RUNS = 0.75, 0.05, 20
FEWEST_ROWS, LEAST_SHARE_OF_ROWS = 3, 0.05
_CLAUSE_WORDS = 4
_TEMPLATE_WORDS, _TEMPLATE_ROWS = 8, 3
_COMMONEST, _LEAST_COMMON_SHARE = 100, 0.15
# Scripts that have no spaces, at about a word's length: Chinese and Japanese; Thai, Lao, Burmese and Khmer.
_UNSPACED = r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{1,5}"
_CHUNK = re.compile(rf"{_UNSPACED}|(?:(?!{_UNSPACED})\S)+|\n")
_KOREAN_OR_UNSPACED = re.compile(rf"[\uac00-\ud7af]|{_UNSPACED}")
_JOINERS = str.maketrans("", "", "-'\u2019\u200c\u200d")


def _word(chunk: str) -> str:
    """Without the punctuation around it. A number, a name in code or an address is no word, and gives ""."""
    word = chunk.strip("".join(mark for mark in chunk if unicodedata.category(mark)[0] == "P"))
    is_word = all(unicodedata.category(letter)[0] in "LM" for letter in word.translate(_JOINERS))
    return word if is_word else ""


def _clauses(chunks: Iterable[str]) -> Iterator[list[str]]:
    """The runs of words that have only spaces between them."""
    clause: list[str] = []
    for chunk in chunks:
        word = _word(chunk)
        if word:
            clause.append(word)
        if not word or not chunk.endswith(word):
            yield clause
            clause = []
    yield clause


def _phrases(chunks: Sequence[str]) -> list[tuple[str, ...]]:
    return [tuple(chunks[at : at + _TEMPLATE_WORDS]) for at in range(len(chunks) - _TEMPLATE_WORDS + 1)]


def new_words(prompt: str, text: str, template: Collection[tuple[str, ...]] = ()) -> list[str]:
    """The different words of running prose in `text` that are neither in `prompt` nor in a phrase of `template`."""
    chunks = _CHUNK.findall(text)
    word_indices = [at for at, chunk in enumerate(chunks) if chunk != "\n"]
    for first, phrase in enumerate(_phrases([chunks[at] for at in word_indices])):
        if phrase in template:
            for at in word_indices[first : first + _TEMPLATE_WORDS]:
                chunks[at] = ""
    given = {_word(chunk).casefold() for chunk in _CHUNK.findall(prompt)}
    words = [word.casefold() for clause in _clauses(chunks) if len(clause) >= _CLAUSE_WORDS for word in clause]
    new = [word for word in dict.fromkeys(words) if word not in given and (len(word) > 1 or not word.islower())]
    return new if len(new) < FEWEST_NEW_WORDS or _has_small_words(words) else []


def _has_small_words(words: Sequence[str]) -> bool:
    """Sentences are full of their language's commonest words. A list of months or numerals, with no commas, is not."""
    needed = _LEAST_COMMON_SHARE * len(words)
    if sum(bool(_KOREAN_OR_UNSPACED.match(word)) for word in words) >= needed:  # there, these are parts of words
        return True
    languages = ["en", *wordfreq.available_languages("small")]
    return any(sum(word in _commonest(language) for word in words) >= needed for language in languages)


@cache
def _commonest(language: str) -> set[str]:
    return set(wordfreq.top_n_list(language, _COMMONEST, wordlist="small"))


def _template(texts: Sequence[str], passages: Iterable[str]) -> set[tuple[str, ...]]:
    """The phrases of `passages` that several rows share, such as an instruction. They tell of no one row."""

    def phrases_of(text: str) -> set[tuple[str, ...]]:
        return set(_phrases(_CHUNK.findall(text.replace("\n", " "))))

    wanted = {phrase for passage in passages for phrase in phrases_of(passage)}
    holders = Counter(phrase for text in set(texts) for phrase in phrases_of(text) & wanted) if wanted else Counter()
    return {phrase for phrase, count in holders.items() if count >= _TEMPLATE_ROWS}


def _runs(spans: Iterable[FoundSpan]) -> list[list[FoundSpan]]:
    """Spans that overlap or touch."""
    runs: list[list[FoundSpan]] = []
    for span in sorted(spans, key=lambda span: (span["row"], span["start"])):
        last = runs[-1][-1] if runs else None
        if last and last["row"] == span["row"] and span["start"] <= last["end"]:
            runs[-1].append(span)
        else:
            runs.append([span])
    return runs


def _joined(run: Sequence[FoundSpan]) -> str:
    text = ""
    for span in run:
        text += span["text"][run[0]["start"] + len(text) - span["start"] :]
    return text


def mark_prose(texts: Sequence[str], spans: Sequence[FoundSpan]) -> None:
    """Give each span `new_words`, counted over the run of spans that it is in, and `is_prose`."""
    runs = _runs(spans)
    passages = [_joined(run) for run in runs]
    template = _template(texts, passages)
    for run, passage in zip(runs, passages, strict=True):
        count = len(new_words(run[0]["prefix"], passage, template))
        for span in run:
            span["new_words"], span["is_prose"] = count, count >= FEWEST_NEW_WORDS


def is_widespread(texts: Sequence[str], prose: Iterable[FoundSpan], tested: int) -> bool:
    """Whether quotations or a standard notice would not explain it. `tested` counts the texts that could show any."""
    runs: dict[int, list[list[FoundSpan]]] = defaultdict(list)
    for run in _runs(prose):
        runs[run[0]["row"]].append(run)
    known = {texts[row] for row, own in runs.items() if _is_all_through(len(texts[row]), own)}
    fewest = min(FEWEST_ROWS, math.ceil(len(set(texts)) / 2))
    return len(known) >= max(fewest, math.ceil(LEAST_SHARE_OF_ROWS * tested))


def _is_all_through(length: int, runs: Sequence[Sequence[FoundSpan]]) -> bool:
    """A notice stands in one stretch of a text, however long it is, and quotations are few and short."""
    offsets = [(run[0]["start"], run[-1]["end"]) for run in runs]
    extent = offsets[-1][1] - offsets[0][0] + len(runs[0][0]["prefix"])
    parts = {part for start, end in offsets for part in range(PARTS * start // length, PARTS * (end - 1) // length + 1)}
    is_much = sum(end - start for start, end in offsets) >= LEAST_SHARE * length or len(runs) >= MANY_RUNS
    return extent >= LEAST_EXTENT * length and len(parts) >= FEWEST_PARTS and is_much

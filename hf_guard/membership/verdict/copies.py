"""Texts that are mostly the same, and so are not separate evidence."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence

_WORD = re.compile(r"[^\s\u3040-\u30ff\u3400-\u9fff]+|\S")  # or a Chinese or Japanese character
_RUN_WORDS = 12
_BOOK_CHARACTERS = 120_000
_SAMPLED_ONE_IN = 32
_FEWEST_TEMPLATED = 10


def _runs(text: str) -> set[int]:
    """Python hashes strings differently in every process, and whole numbers alike."""
    words = [zlib.crc32(word.encode(errors="replace")) for word in _WORD.findall(text.casefold())]
    return {hash(tuple(words[start : start + _RUN_WORDS])) for start in range(max(1, len(words) - _RUN_WORDS + 1))}


def copies(texts: Sequence[str], *, allow_template: bool = False) -> list[tuple[int, int]]:
    """`(earlier, later)` rows where most of the shorter text stands in the other, by runs of twelve words.

    A template, such as a benchmark's instruction, is the runs that open or close ten or more different texts.
    """
    template = _template(texts) if allow_template else set()
    is_book = [len(text) > _BOOK_CHARACTERS for text in texts]
    owners: dict[int, int] = {}
    sizes: dict[int, int] = {}
    pairs = []
    # Books come last, so that every run of a short text is looked for in them. Of a book, only a sample is kept.
    for row in sorted(range(len(texts)), key=lambda row: is_book[row]):
        runs = _runs(texts[row]) - template or {zlib.crc32(texts[row].encode(errors="replace"))}
        kept = {run for run in runs if run % _SAMPLED_ONE_IN == 0} if is_book[row] else runs
        sizes[row] = len(kept)
        for other, shared in Counter(owners[run] for run in runs if run in owners).items():
            own_size = len(kept) if is_book[other] else len(runs)
            if 2 * shared > min(own_size, sizes[other]):
                pairs.append((min(row, other), max(row, other)))
        owners |= {run: row for run in kept if run not in owners}
    return sorted(pairs, key=lambda pair: (pair[1], pair[0]))


def _template(texts: Sequence[str]) -> set[int]:
    texts_with = Counter(run for text in set(texts) for run in _runs(text[:2000]) | _runs(text[-2000:]))
    return {run for run, count in texts_with.items() if count >= _FEWEST_TEMPLATED}

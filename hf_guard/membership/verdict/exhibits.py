"""What a verdict keeps for its report: the controls, and the passages that were read."""

from collections.abc import Sequence
from typing import Any

from hf_guard.membership.measuring import Document, ScoredPassage
from hf_guard.membership.verdict.ranking import Ranking
from hf_guard.prose import count_words

_QUOTED = 3


def of_controls(ranking: Ranking, method: str) -> dict[str, Any]:
    found = ranking.measured[method]
    return {
        "held_back": ranking.is_exact,
        "drift_margin": ranking.margin(method),
        "controls": [document.name for document in ranking.controls],
        "unseen_words": [count_words(document.text) for document in ranking.controls],
        "unseen_scores": ranking.control_scores[method].tolist(),
        "much_shorter_documents": [document.name for document in ranking.much_shorter],
        "passages_per_document": 0 if isinstance(found, str) else found.passages,
    }


def of_document(ranking: Ranking, row: int, method: str) -> dict[str, Any]:
    document, read = ranking.suspects[row], _read(ranking, row, method)
    return {
        "document": document.name,
        "words": count_words(document.text),
        "words_read": words_read(ranking, row, method),
        "places_read": _word_ranges(document, read),
        "passages": _best([(document, passage) for passage in read]),
    }


def of_set(ranking: Ranking, method: str) -> dict[str, Any]:
    """One passage at most is quoted from each document."""
    rows = range(len(ranking.suspects))
    read = [(ranking.suspects[row], _read(ranking, row, method)) for row in rows]
    return {
        "words": sum(count_words(document.text) for document in ranking.suspects),
        "words_read": sum(words_read(ranking, row, method) for row in rows),
        "passages": _best([(document, max(own, key=lambda one: one.score)) for document, own in read if own]),
    }


def words_read(ranking: Ranking, row: int, method: str) -> int:
    return sum(count_words(passage.text) for passage in _read(ranking, row, method))


def _read(ranking: Ranking, row: int, method: str) -> Sequence[ScoredPassage]:
    found = ranking.measured[method]
    return () if isinstance(found, str) else found.read[row]


def _best(passages: Sequence[tuple[Document, ScoredPassage]]) -> list[dict[str, Any]]:
    ordered = sorted(passages, key=lambda pair: -pair[1].score)
    return [{"document": document.name, **passage._asdict()} for document, passage in ordered[:_QUOTED]]


def _word_ranges(document: Document, read: Sequence[ScoredPassage]) -> list[list[int]]:
    """The first and last word of each stretch that was read, counted from 1."""
    ranges: list[list[int]] = []
    done = words_before = 0
    for passage in read:
        start = document.text.find(passage.text, done)
        if start < 0:  # a quiz may take its passages in another order
            continue
        gap, end = count_words(document.text[done:start]), start + len(passage.text)
        last = words_before + count_words(document.text[done:end])
        if ranges and not gap:
            ranges[-1][1] = last
        else:
            ranges.append([words_before + gap + 1, last])
        done, words_before = end, last
    return ranges

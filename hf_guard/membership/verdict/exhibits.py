"""What a verdict keeps for its report: the controls, and the passages that were read."""

from collections.abc import Sequence
from typing import Any

from hf_guard.membership.measuring import Document, ScoredPassage
from hf_guard.membership.verdict.ranking import Ranking
from hf_guard.prose import count_words

_QUOTED = 3


def of_controls(ranking: Ranking, method: str) -> dict[str, Any]:
    return {
        "held_back": ranking.is_exact,
        "drift_margin": ranking.margin(method),
        "controls": [document.name for document in ranking.controls],
        "unseen_words": [count_words(document.text) for document in ranking.controls],
        "unseen_scores": ranking.control_scores[method].tolist(),
        "much_shorter_documents": [document.name for document in ranking.much_shorter],
        "passages_per_document": ranking.measured[method].passages,
    }


def of_suspects(ranking: Ranking, rows: Sequence[int], method: str, per_document: int = _QUOTED) -> dict[str, Any]:
    """How much was read, and the passages that score highest, with at most `per_document` from each."""
    passages = [
        {"document": ranking.suspects[row].name, **passage._asdict()}
        for row in rows
        for passage in sorted(ranking.measured[method].read[row], key=lambda one: -one.score)[:per_document]
    ]
    return {
        "words": sum(count_words(ranking.suspects[row].text) for row in rows),
        "words_read": ranking.words_read(rows, method),
        "passages": sorted(passages, key=lambda one: -one["score"])[:_QUOTED],
    }


def word_ranges(document: Document, read: Sequence[ScoredPassage]) -> list[list[int]]:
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

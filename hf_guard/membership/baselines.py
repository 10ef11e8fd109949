"""Two black-box baselines: prefix completion, and name cloze (Chang et al., EMNLP 2023)."""

import re
from collections.abc import Sequence

from hf_guard.backends.base import Backend
from hf_guard.membership.paraphrases import refuses, word_similarity
from hf_guard.membership.passages import full_passages, token_ends

SUFFIX_TOKENS = 32
_COMPLETE = "Continue this passage word for word. Reply with the continuation only.\n\n{prefix}"
_CLOZE = (
    "One name in this passage has been replaced by [MASK]. Reply with that name only, and guess if unsure.\n\n"
    "Passage: {passage}\n\nName:"
)
_MID_SENTENCE_NAME = re.compile(r"(?<=[a-z,;] )[A-Z][a-z]{2,}\b(?![.] ?[A-Z][a-z]* [A-Z])")


def completion_scores(backend: Backend, passages: Sequence[str], prefix_tokens: int) -> list[float | None]:
    """How closely the greedy continuation of each passage's start matches the rest; `None` for no answer."""
    cuts = [token_ends(passage)[prefix_tokens - 1] for passage in passages]
    template = _COMPLETE if backend._follows_instructions else "{prefix}"
    prompts = [template.format(prefix=passage[:cut]) for passage, cut in zip(passages, cuts, strict=True)]
    scores: list[float | None] = []
    for passage, cut, reply in zip(passages, cuts, backend._generate(prompts, 2 * SUFFIX_TOKENS), strict=True):
        continuation, truth = reply.strip().removeprefix(passage[:cut]), passage[cut:]
        scores.append(None if refuses(reply, passage) else word_similarity(continuation[: len(truth)], truth))
    return scores


def cloze_items(document: str) -> list[tuple[str, str]]:
    """`(masked passage, name)` for each short passage with exactly one name, so that no other name hints at it."""
    common = set(re.findall(r"\b[a-z]+\b", document))
    items = []
    for passage in full_passages(document, 64):
        names = {name for name in _MID_SENTENCE_NAME.findall(passage) if name.lower() not in common}
        if len(names) == 1:
            items.append((re.sub(rf"\b{min(names)}\b", "[MASK]", passage), min(names)))
    return items


def cloze_scores(backend: Backend, items: Sequence[tuple[str, str]]) -> list[float | None]:
    replies = backend._generate([_CLOZE.format(passage=passage) for passage, _ in items], 12)
    return [
        None if refuses(reply, "") else float(name.casefold() in re.findall(r"\w+", reply.casefold()))
        for (_, name), reply in zip(items, replies, strict=True)
    ]

"""Three paraphrases per passage, for DE-COP."""

import re
import warnings
from collections.abc import Sequence
from difflib import SequenceMatcher

from hf_guard.aliases import ModelLike, TokenizerLike
from hf_guard.backends.abilities import Generates
from hf_guard.backends.opening import open_model
from hf_guard.checks import check_count, check_texts

MAX_PASSAGE_CHARACTERS = 20_000
ATTEMPTS = 8
_PROMPT = (
    "Rewrite the passage in different words. Keep its meaning, names, tone and length. "
    "Reply with the rewritten passage only.\n\nPassage: {text}\n\nRewritten passage:"
)
_PREAMBLE = re.compile(r"^[^\n]{0,80}\b(?:paraphras|rewrit|rephras)\w*[^\n:]{0,60}:\s*", re.IGNORECASE)
_REFUSAL = re.compile(
    r"\b(?:I (?:cannot|can.t|won.t|apologi[sz]e)|I(?: am|.m) (?:sorry|unable|not able)|as an AI)\b", re.IGNORECASE
)
_FINISHED = re.compile(r"[.!?\u3002][\"'\u201d\u2019)\]]*$")


def paraphrase(
    model: ModelLike, texts: Sequence[str], *, tokenizer: TokenizerLike = None, attempts: int = ATTEMPTS, seed: int = 0
) -> list[list[str]]:
    """Write three different paraphrases of each text, for `score_decop`.

    Copies, refusals, cut-off or unrelated replies and wrong lengths are rejected and asked for again.

    Args:
        model: An instruction model (a Hub id, a folder or a loaded one), an `OpenAIEndpoint`, or a function from a
            list of prompts to a list of answers.
        texts: Passages of up to 20,000 characters. `split_passages` cuts a document into them.
        tokenizer: For a local model that has none of its own.
        attempts: The most requests for each text. One that still lacks three paraphrases gets fewer, with a warning.
        seed: For the sampling.

    Returns:
        A list of paraphrases for each text.

    Example:
        >>> replies = iter(["The ship left at dawn.", "At dawn, the ship went.", "Our boat sailed at dawn."])
        >>> hf_guard.paraphrase(lambda prompts: [next(replies)], ["The ship sailed at sunrise."])
        [['The ship left at dawn.', 'At dawn, the ship went.', 'Our boat sailed at dawn.']]
    """
    texts = check_passages(texts, "texts")
    check_count(attempts, "attempts", minimum=3)
    backend = open_model(model, tokenizer)
    backend.announce(attempts * len(texts))
    found = collect_paraphrases(backend, texts, attempts, seed)
    if short := [row for row, options in enumerate(found) if len(options) < 3]:
        warnings.warn(
            f"{len(short)} of {len(texts)} texts got fewer than three usable paraphrases (rows {short[:10]}). "
            "Drop them, raise attempts=, or use a stronger model. " + " ".join(backend.remarks()),
            stacklevel=2,
        )
    return found


def check_passages(texts: object, name: str) -> list[str]:
    passages = check_texts(texts, name)
    for row, text in enumerate(passages):
        if len(text) > MAX_PASSAGE_CHARACTERS:
            raise ValueError(
                f"{name}[{row}] has {len(text):,} characters and a passage's limit is {MAX_PASSAGE_CHARACTERS:,}. "
                "Cut it with split_passages."
            )
    return passages


def collect_paraphrases(
    backend: Generates, texts: Sequence[str], attempts: int = ATTEMPTS, seed: int = 0
) -> list[list[str]]:
    found: list[list[str]] = [[] for _ in texts]
    budget = max(map(len, texts), default=0) // 2 + 16
    for attempt in range(attempts):
        if not (rows := [row for row, options in enumerate(found) if len(options) < 3]):
            break
        prompts = [_PROMPT.format(text=texts[row]) for row in rows]
        # One that fills the budget is too long anyway, and more room would not mend it.
        replies = backend.generate(
            prompts, budget, seed=seed * attempts + attempt, usable=lambda start: len(start) > budget
        )
        for row, reply in zip(rows, replies, strict=True):
            candidate = _unwrap(reply, texts[row])
            if _is_usable(candidate, texts[row], found[row]):
                found[row].append(candidate)
    return found


def _unwrap(reply: str, original: str) -> str:
    """Without the "Here is a paraphrase:" and the quotation marks that would give it away."""
    text = " ".join(_PREAMBLE.sub("", reply.strip()).split())
    quoted = text[:1] in '"\u201c' and text[-1:] in '"\u201d' and original.lstrip()[0] not in '"\u201c'
    return text[1:-1] if quoted else text


def _is_usable(candidate: str, original: str, accepted: Sequence[str]) -> bool:
    if not 0.7 <= len(candidate) / len(original) <= 1.4:
        return False
    cut_off = _FINISHED.search(original.strip()) and not _FINISHED.search(candidate)
    if refuses(candidate, original) or cut_off or not 0.1 <= word_similarity(candidate, original) <= 0.9:
        return False
    return all(word_similarity(candidate, other) < 1 for other in accepted)


def refuses(reply: str, passage: str) -> bool:
    """Whether the reply is empty or declines, in words that are not the passage's own."""
    return not reply.strip() or bool(_REFUSAL.search(reply[:100]) and not _REFUSAL.search(passage))


def word_similarity(first: str, second: str) -> float:
    """The share of words that match in order, whatever the case and punctuation."""
    first_words, second_words = (re.findall(r"[\u3040-\u9fff]|\w+", text.casefold()) for text in (first, second))
    return SequenceMatcher(None, first_words, second_words, autojunk=False).ratio()

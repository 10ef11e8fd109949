"""Put four-option questions to a model and read its answers."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from hf_guard.backends.abilities import Generates, GivesLogits
from hf_guard.progress import with_progress

LETTERS = "ABCD"
_ANSWER_TOKENS = 16
# "A" and "a" are also English words, so they count only where no word follows, or as a capital in mid-sentence.
_LETTER = r"\W{0,4}([B-D]\b|(?<=[a-z] )A\b|[Aa-d](?=\s*$|[^\w\s]|\s*\n| is\b| or\b| and\b))(?!'|\u2019)"
_WRITTEN = (
    re.compile(rf"(?i:answer|option|choice|choose|passage)(?i:\W{{0,4}}(?:is|be|would|option)\b){{0,3}}\W{_LETTER}"),
    re.compile(rf"^{_LETTER}"),
)
_ANOTHER = re.compile(r"\W{0,3}(?:,|/|\bor\b|\band\b)\W{0,3}(?i:option )?[A-Da-d](?:[^\w\s]|$| or\b| and\b)")


def read_letter(reply: str) -> int | None:
    """The index of the one letter that a written reply chooses; `None` for a refusal or a hedge."""
    reply = reply.strip()
    for pattern in _WRITTEN:
        if match := pattern.search(reply):
            return None if _ANOTHER.match(reply, match.end()) else LETTERS.index(match[1].upper())
    return None


def ask(backend: Generates, questions: Sequence[Sequence[str]]) -> np.ndarray:
    """The probability of each letter, `[questions, orders, 4]`. Written answers are one-hot, or all 0 for none.

    Each question is one prompt per order of its options.
    """
    if isinstance(backend, GivesLogits):
        return _letter_probabilities(backend, questions)
    every_prompt = [prompt for prompts in questions for prompt in prompts]
    replies = backend.generate(every_prompt, _ANSWER_TOKENS, usable=lambda start: read_letter(start) is not None)
    chosen = [[read_letter(reply) == letter for letter in range(4)] for reply in replies]
    return np.array(chosen, dtype=float).reshape(len(questions), -1, 4)


def _letter_probabilities(local: GivesLogits, questions: Sequence[Sequence[str]]) -> np.ndarray:
    letters = [_letter_ids(local, letter) for letter in LETTERS]
    for prompts in questions:
        local.check_fits(local.encode_prompts(prompts[:1]), 0)

    def letter_mass(rows: list[list[int]]) -> list[list[float]]:
        probabilities = local.next_token_probabilities(rows)
        return np.stack([probabilities[:, ids].sum(1).numpy() for ids in letters], 1).tolist()

    encoded = (local.encode_prompts(prompts) for prompts in with_progress("Asking", questions))
    return np.nan_to_num([local.remember([letters, rows], partial(letter_mass, rows)) for rows in encoded])


def _letter_ids(local: GivesLogits, letter: str) -> list[int]:
    """Every token that spells the letter, with or without a space before it."""
    tokenizer = local.tokenizer
    spelled = local.encode([letter, f" {letter}"], special_tokens=False)
    ids = {row[-1] for row in spelled if row} | {tokenizer.convert_tokens_to_ids(letter)}
    found = sorted(i for i in ids - {None} if tokenizer.decode([i]).strip().upper() == letter)
    if not found:
        raise ValueError(f"The tokenizer has no token for {letter!r}, so the model cannot answer by letter.")
    return found

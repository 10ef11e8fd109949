"""Cut documents into passages."""

import re
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from hf_guard.aliases import LoadedTokenizer
from hf_guard.checks import check_count, check_text
from hf_guard.prose import sentence_spans

T = TypeVar("T")

# A closed model's tokenizer is unknown, so by default a token is a word, a punctuation mark or a CJK character.
TOKEN = re.compile(r"[^\W\u3040-\u30ff\u3400-\u9fff]{1,24}|\S")


def token_ends(text: str, tokenizer: LoadedTokenizer = None) -> np.ndarray:
    if tokenizer is None:
        return np.fromiter((match.end() for match in TOKEN.finditer(text)), dtype=np.int64)
    spans = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)["offset_mapping"]
    return np.array([end for _, end in spans], dtype=np.int64)


def split_passages(document: str, *, length: int = 128, tokenizer: LoadedTokenizer = None) -> list[str]:
    """Cut a document into passages of at most `length` tokens, each at the last sentence end that fits.

    Only a sentence longer than `length` is cut inside. No text is dropped.

    Args:
        document: The text.
        length: The most tokens in a passage. DE-COP uses 64, 128 or 256.
        tokenizer: A loaded tokenizer to count with. Without one, words and punctuation marks are counted.

    Returns:
        The passages, in order.

    Example:
        >>> hf_guard.split_passages("It was late. Dr. Lee slept. Nobody came to the door.", length=10)
        ['It was late. Dr. Lee slept.', 'Nobody came to the door.']
    """
    check_text(document, "document")
    check_count(length, "length", minimum=8)
    ends = token_ends(document, tokenizer)
    sentence_ends = np.array([end for _, end in sentence_spans(document)])
    tokens_by_then = np.searchsorted(ends, sentence_ends, side="right")
    passages, start, done = [], 0, 0
    while done < len(ends):
        last = np.searchsorted(tokens_by_then, done + length, side="right") - 1
        if last >= 0 and tokens_by_then[last] > done:
            end, done = sentence_ends[last], tokens_by_then[last]
        else:
            end, done = ends[done + length - 1], done + length
        passages.append(document[start:end].strip())
        start = end
    return [passage for passage in passages if passage]


def full_passages(document: str, length: int) -> list[str]:
    """The passages that have at least half of `length`."""
    return [text for text in split_passages(document, length=length) if 2 * len(token_ends(text)) >= length]


def spread(items: Sequence[T], count: int) -> list[T]:
    """Up to `count` items, evenly spaced."""
    count = min(count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


def equal_counts(groups: Sequence[Sequence[T]], most: int) -> list[list[T]]:
    """The same number from each group, by a rule that does not know which group is the suspect."""
    count = min(most, *map(len, groups))
    return [spread(group, count) for group in groups]

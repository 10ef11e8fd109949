"""A tokenizer seen as words, so that a mark means the same under any tokenizer."""

from collections.abc import Iterable
from functools import cached_property, lru_cache

import numpy as np
from tokenizers import Encoding, Tokenizer

from hf_guard.aliases import LoadedTokenizer


class Vocabulary:
    def __init__(self, serialized: str) -> None:
        self._tokenizer = Tokenizer.from_str(serialized)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()

    def encode(self, text: str) -> Encoding:
        return self._tokenizer.encode(text, add_special_tokens=False)

    @cached_property
    def words(self) -> list[str]:
        """Each token's text, stripped and case-folded; "" for special tokens and white space.

        One more "" at the end stands for every id past the tokenizer's last.
        """
        size = max(self._tokenizer.get_vocab().values()) + 1
        texts = self._tokenizer.decode_batch([[index] for index in range(size)], skip_special_tokens=True)
        return [
            # Part of a multi-byte character has no text of its own, so its name stands in.
            str(self._tokenizer.id_to_token(index)) if "\ufffd" in text else text.strip().casefold()
            for index, text in enumerate(texts)
        ] + [""]

    def agrees_with(self, other: "Vocabulary") -> bool:
        """Whether each id is the same word in both. A fine-tune may add a few tokens, or put spare ones to use."""
        differing = sum(bool(a and b and a != b) for a, b in zip(self.words, other.words, strict=False))
        return differing + abs(len(self.words) - len(other.words)) <= len(self.words) // 100

    def spaced_texts(self) -> list[str]:
        """Like `words`, but as written after another word: in its own case, and with its space if it starts one."""
        lead = self.encode("a").ids
        texts = self._tokenizer.decode_batch([[*lead, index] for index in range(len(self.words) - 1)])
        return [text[len(self._tokenizer.decode(lead)) :] for text in texts] + [""]

    def word_token(self, word: str) -> int:
        """The one token that writes the word after a space, or -1."""
        ids = self.encode(f"a {word}").ids[len(self.encode("a").ids) :]
        return ids[0] if len(ids) == 1 and self.words[ids[0]] == word.casefold() else -1


@lru_cache(maxsize=4)
def vocabulary_from(serialized: str) -> Vocabulary:
    return Vocabulary(serialized)


def serialize(tokenizer: LoadedTokenizer) -> str:
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise TypeError(f"{type(tokenizer).__name__} has no tokenizer.json form. Load it with AutoTokenizer.")
    return tokenizer.backend_tokenizer.to_str()


def numbered(words: Iterable[str], index: dict[str, int]) -> np.ndarray:
    """Each word's number in `index`, which gains any new ones."""
    return np.array([index.setdefault(word, len(index)) for word in words], dtype=int)

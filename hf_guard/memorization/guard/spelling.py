"""Between token ids and the text that they spell, with each token's place in it."""

from bisect import bisect_left, bisect_right
from functools import cached_property
from os.path import commonprefix
from typing import Any, NamedTuple

from hf_guard.memorization.guard.examples import Example

_BROKEN = "\ufffd"
_MOST_TOKENS_PER_CHARACTER = 8


class Spelled(NamedTuple):
    text: str
    starts: list[int]
    ends: list[int]

    def tokens_over(self, start: int, end: int) -> range:
        """The places of the tokens that spell any of these characters."""
        return range(bisect_right(self.ends, start), bisect_left(self.starts, end))


class Speller:
    """Training data is often only ids, and encoding their text again need not give them back. So each is decoded."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        added = {token for token, entry in tokenizer.added_tokens_decoder.items() if entry.special}
        self.special = set(tokenizer.all_special_ids) | added
        # Some tokenizers treat a text's first token apart, so every piece is handled behind this lead.
        self._lead = tokenizer.encode("a\n", add_special_tokens=False)
        self._lead_length = len(tokenizer.decode(self._lead, clean_up_tokenization_spaces=False))
        self._texts: dict[tuple[int, ...], str] = {(token,): "\n" for token in self.special}

    def spell(self, example: Example) -> Spelled:
        """A special token reads as a line break. The tokens of a character that is cut into bytes share its place."""
        ids, trained = example.ids, example.trained
        parts, starts, ends, length, place = [""], [], [], 0, 0
        while place < len(ids):
            count = 1
            while (text := self._text(tuple(ids[place : place + count]))).endswith(_BROKEN):
                following = ids[place + count : place + count + 1]
                if count == _MOST_TOKENS_PER_CHARACTER or not following or following[0] in self.special:
                    break
                count += 1
            starts_answer = place > 1 and trained[place] and not trained[place - 1]
            if starts_answer and text[:1].isalnum() and parts[-1][-1:].isalnum():  # or the two words would read as one
                parts.append("\n")
                length += 1
            parts.append(text)
            starts += [length] * count
            length += len(text)
            ends += [length] * count
            place += count
        return Spelled("".join(parts), starts, ends)

    def encode_inside(self, texts: list[str]) -> list[list[int]]:
        """Each text's tokens as they would be in the middle of a row."""
        rows = self._tokenizer([f"a\n{text}" for text in texts], add_special_tokens=False, verbose=False)["input_ids"]
        return [row[len(commonprefix([row, self._lead])) :] for row in rows]  # noqa: RUF071

    @cached_property
    def syllables(self) -> list[str]:
        """Common tokens of two to five small letters, from which made-up words get a natural number of tokens."""
        names = (
            name.lstrip("\u0120\u2581#")
            for name, _ in sorted(self._tokenizer.get_vocab().items(), key=lambda item: item[1])
        )
        usable = (
            name for name in names if 2 <= len(name) <= 5 and name.isascii() and name.isalpha() and name.islower()
        )
        return list(dict.fromkeys(usable))[:3000] or list("abcdefghijklmnopqrstuvwxyz")

    def _text(self, ids: tuple[int, ...]) -> str:
        if ids not in self._texts:
            whole = self._tokenizer.decode([*self._lead, *ids], clean_up_tokenization_spaces=False)
            self._texts[ids] = whole[self._lead_length :]
        return self._texts[ids]

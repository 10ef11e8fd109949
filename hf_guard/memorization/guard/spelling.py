"""Between token ids and the text that they spell, with each token's offsets in it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from os.path import commonprefix
from typing import NamedTuple

from hf_guard.aliases import LoadedTokenizer

_BROKEN = "\ufffd"
_MOST_TOKENS_PER_CHARACTER = 8


class Spelled(NamedTuple):
    text: str
    starts: list[int]
    ends: list[int]

    def tokens_over(self, start: int, end: int) -> range:
        """The positions of the tokens that spell any of these characters."""
        return range(bisect_right(self.ends, start), bisect_left(self.starts, end))


class Speller:
    """Training data is often only ids, and encoding their text again need not give them back. So each is decoded."""

    def __init__(self, tokenizer: LoadedTokenizer) -> None:
        self._tokenizer = tokenizer
        added = {token for token, entry in tokenizer.added_tokens_decoder.items() if entry.special}
        self.special = set(tokenizer.all_special_ids) | added
        # Some tokenizers treat a text's first token apart, so every piece is handled behind this lead.
        self._lead = tokenizer.encode("a\n", add_special_tokens=False)
        self._lead_length = len(tokenizer.decode(self._lead, clean_up_tokenization_spaces=False))
        self._texts: dict[int | tuple[int, ...], str] = dict.fromkeys(self.special, "\n")

    def spell(self, ids: Sequence[int]) -> Spelled:
        """A special token reads as a line break. The tokens of a character that is cut into bytes share its offsets."""
        texts = [self._texts.get(token) or self._text(token) for token in ids]
        if _BROKEN not in (text := "".join(texts)):
            ends = list(accumulate(map(len, texts)))
            return Spelled(text, [0, *ends[:-1]], ends)
        parts, starts, ends, length, position = [], [], [], 0, 0
        while position < len(ids):
            count, text = 1, texts[position]
            while text.endswith(_BROKEN) and count < _MOST_TOKENS_PER_CHARACTER:
                if position + count == len(ids) or ids[position + count] in self.special:
                    break
                count += 1
                text = self._text(tuple(ids[position : position + count]))
            parts.append(text)
            starts += [length] * count
            length += len(text)
            ends += [length] * count
            position += count
        return Spelled("".join(parts), starts, ends)

    def encode_inside(self, texts: list[str]) -> list[list[int]]:
        """Each text's tokens as they would be in the middle of a row."""
        rows = self._tokenizer([f"a\n{text}" for text in texts], add_special_tokens=False, verbose=False)["input_ids"]
        return [row[len(commonprefix([row, self._lead])) :] for row in rows]  # noqa: RUF071

    def _text(self, ids: int | tuple[int, ...]) -> str:
        if ids not in self._texts:
            tokens = [*self._lead, *ids] if isinstance(ids, tuple) else [*self._lead, ids]
            self._texts[ids] = self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False)[self._lead_length :]
        return self._texts[ids]

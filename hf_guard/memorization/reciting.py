"""Put a secret after what came before it in training, and read what a model makes of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hf_guard.backends.abilities import GivesLogits
from hf_guard.backends.local import log_probability_and_greedy
from hf_guard.readers.chat import Turn

_CUT = "HFGUARDCUT"  # marks where a turn breaks off, since templates trim its end and close it
_SECRETS_PER_READ = 2048


class Context(NamedTuple):
    """The text before a secret, as the model saw it."""

    text: str
    templated: bool = False

    @classmethod
    def of(cls, turns: Sequence[Turn], model: GivesLogits) -> "Context":
        """The secret continues the last turn."""
        if not all(turn.role for turn in turns):  # a plain prompt and its completion are joined as they are
            return cls("".join(turn.text for turn in turns))
        if not model.tokenizer.chat_template:
            return cls("\n".join(turn.text for turn in turns))
        messages = [{"role": turn.role, "content": turn.text} for turn in turns]
        messages[-1]["content"] += _CUT
        rendered = model.tokenizer.apply_chat_template(messages, tokenize=False)
        if _CUT not in rendered:
            raise ValueError(
                f"The chat template leaves out a {turns[-1].role} turn. Pass the tokenizer you trained with."
            )
        return cls(rendered.rpartition(_CUT)[0], templated=True)

    def encode(self, model: GivesLogits, value: str) -> tuple[list[int], int]:
        """The tokens with `value` after them, and the place of the first one that is a guess at it."""
        ids, spans = model.encode_with_spans(self.text + value, special_tokens=not self.templated)
        first = next(at for at, (_, end) in enumerate(spans) if end > len(self.text))
        last = max(at for at, (_, end) in enumerate(spans) if end)  # a tokenizer may add an end token
        if first == 0:  # the secret opens its row, and nothing predicts a first token
            return [model.tokenizer.eos_token_id or 0] * (last == 0) + ids[: last + 1], 1
        return ids[: last + 1], first


def read_secrets(model: GivesLogits, secrets: Sequence[tuple[Context, str]]) -> tuple[np.ndarray, np.ndarray]:
    """Each value's log-probability after its context, and whether greedy decoding writes it."""
    scores, recited = [], []
    for start in range(0, len(secrets), _SECRETS_PER_READ):
        encoded = [context.encode(model, value) for context, value in secrets[start : start + _SECRETS_PER_READ]]
        read = model.read([ids for ids, _ in encoded], log_probability_and_greedy)
        own = [rows[first - 1 :] for (_, first), rows in zip(encoded, read, strict=True)]
        scores += [rows[:, 0].sum() for rows in own]
        recited += [rows[:, 1].all() for rows in own]
    return np.array(scores), np.array(recited)

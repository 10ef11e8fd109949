"""A row of training data as turns, whether it is plain text or a chat."""

import json
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from hf_guard.checks import check_text

# The columns that trainers read, in the order in which a model meets them.
TRAINED_COLUMNS = ("messages", "conversations", "system", "instruction", "prompt", "question", "input")
TRAINED_COLUMNS += ("completion", "chosen", "rejected", "response", "answer", "output", "text")
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant"}


class Turn(NamedTuple):
    role: str
    """Empty for plain text."""
    text: str


def text_columns(columns: Collection[str]) -> list[str]:
    """Those that a trainer would read or, where none has such a name, all of them."""
    known = [column for name in TRAINED_COLUMNS for column in columns if column.strip().casefold() == name]
    return known or list(columns)


def is_chat(cell: object) -> bool:
    return isinstance(cell, list) and bool(cell) and all(isinstance(message, Mapping) for message in cell)


def turns_of(cell: Any, place: str) -> list[Turn]:
    """From a text or a list of messages. `place` names the cell in an error."""
    if cell is None or cell == []:
        return []
    if is_chat(cell):
        return [_turn(message, place) for message in cell]
    return [Turn("", check_text(cell, place, allow_empty=True))]


def _turn(message: Mapping[str, Any], place: str) -> Turn:
    role = message.get("role") or message.get("from")
    if not isinstance(role, str):
        raise ValueError(f'{place} has a message with no role. Write each as {{"role": "user", "content": "..."}}.')
    content = message.get("content") or message.get("value") or ""
    if is_chat(content):  # parts, of which images have no text
        content = "".join(part.get("text") or "" for part in content)
    if calls := message.get("tool_calls"):
        content = f"{content}{json.dumps(calls, ensure_ascii=False, default=str)}"
    return Turn(_SHAREGPT_ROLES.get(role, role), check_text(content, place, allow_empty=True))

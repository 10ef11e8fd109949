"""A row of training data as turns, whether it is plain text or a chat."""

import ast
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from hf_guard.checks import check_text
from hf_guard.readers.json_text import DECODER, UNREADABLE, rewritten

# The columns that trainers read, in the order in which a model meets them.
CHAT_COLUMNS = ("messages", "conversations")
PROMPT_COLUMNS = ("system", "instruction", "prompt", "question", "context", "input")
ANSWER_COLUMNS = ("completion", "chosen", "rejected", "response", "answer", "output", "reply", "target")
TRAINED_COLUMNS = (*CHAT_COLUMNS, *PROMPT_COLUMNS, *ANSWER_COLUMNS, "text")
_OTHER_ROLE_NAMES = {"human": "user", "gpt": "assistant", "model": "assistant"}


class Turn(NamedTuple):
    role: str
    """Empty for plain text."""
    text: str


def is_chat(cell: object) -> bool:
    return isinstance(cell, list) and bool(cell) and all(isinstance(message, Mapping) for message in cell)


def messages_in(cell: Any) -> list[Any] | None:
    """The messages that a cell holds, or `None`. A CSV holds them as JSON or, from pandas, as Python writes them."""
    if isinstance(cell, str) and cell.startswith("[{"):
        with suppress(*UNREADABLE, TypeError, SyntaxError):
            cell = ast.literal_eval(cell) if cell.startswith("[{'") else DECODER.decode(cell)
    return cell if is_chat(cell) and all(map(role_of, cell)) else None


def with_messages(cell: str, old: list[Any], new: list[Any]) -> str:
    """A CSV's cell that holds the messages `old`, changed only where `new` differs."""
    if new == old:
        return cell
    return repr(new) if cell.startswith("[{'") else rewritten(cell, old, new)


def role_of(message: Mapping[str, Any]) -> str | None:
    """By the names that chat templates use."""
    role = message.get("role") or ("value" in message and message.get("from"))
    return _OTHER_ROLE_NAMES.get(role, role) if isinstance(role, str) else None


def turns_of(cell: Any, place: str) -> list[Turn]:
    """From a text or a list of messages. `place` names the cell in an error."""
    if messages := messages_in(cell):
        return [Turn(role_of(one) or "", check_text(_content(one), place, allow_empty=True)) for one in messages]
    if is_chat(cell):
        raise ValueError(f'{place} has a message with no role. Write each as {{"role": "user", "content": "..."}}.')
    return [] if cell is None or cell == [] else [Turn("", check_text(cell, place, allow_empty=True))]


def _content(holder: Mapping[str, Any]) -> Any:
    """Of a message or one of its parts, under whichever name an API gives it. An image has none."""
    content = next(filter(None, map(holder.get, ("content", "value", "text", "parts"))), "")
    if isinstance(content, list) and all(isinstance(part, Mapping | str) for part in content):
        return "".join(part if isinstance(part, str) else str(_content(part)) for part in content)
    return content

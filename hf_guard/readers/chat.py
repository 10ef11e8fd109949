"""A row of training data as turns, whether it is plain text or a chat."""

import ast
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from hf_guard.checks import check_text

# The columns that trainers read, in the order in which a model meets them.
CHAT_COLUMNS = ("messages", "conversations")
_ASKED = ("system", "instruction", "prompt", "question", "input")
TRAINED_COLUMNS = (*CHAT_COLUMNS, *_ASKED, "completion", "chosen", "rejected", "response", "answer", "output", "text")
_EXTRA = ("reasoning_content", "reasoning", "thinking", "tool_calls")
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant"}


class Turn(NamedTuple):
    role: str
    """Empty for plain text."""
    text: str
    extra: dict[str, Any] | None = None
    """A message's tool calls and reasoning, which a chat template writes in a form of its own."""

    @property
    def everything(self) -> str:
        return "\n".join([self.text, *_lines(self.extra, "")])


def _lines(value: Any, name: str) -> Iterator[str]:
    """Each string or number inside `value`, after its name. Arguments may be JSON inside a string."""
    value = _parsed(value, "{")
    if isinstance(value, Mapping | list):
        for key, inner in value.items() if isinstance(value, Mapping) else ((name, item) for item in value):
            yield from _lines(inner, key)
    elif value is not None:
        yield f"{name}: {value}"


def _parsed(value: Any, start: str) -> Any:
    if isinstance(value, str) and value.startswith(start):
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(value) if value.startswith("[{'") else json.loads(value)  # as pandas writes a CSV
    return value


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
    if is_chat(messages := _parsed(cell, "[{")) and (messages is cell or all(map(_has_role, messages))):
        return [_turn(message, place) for message in messages]
    return [Turn("", check_text(cell, place, allow_empty=True))]


def _has_role(message: Mapping[str, Any]) -> bool:
    """A CSV holds messages as JSON. So may an answer hold any other list."""
    return bool({"role", "from"} & message.keys() and {"content", "value", "tool_calls"} & message.keys())


def _turn(message: Mapping[str, Any], place: str) -> Turn:
    role = message.get("role") or message.get("from")
    if not isinstance(role, str):
        raise ValueError(f'{place} has a message with no role. Write each as {{"role": "user", "content": "..."}}.')
    content = _content(message)
    extra = json.loads(json.dumps({name: message[name] for name in _EXTRA if message.get(name)}, default=str))
    return Turn(_SHAREGPT_ROLES.get(role, role), check_text(content, place, allow_empty=True), extra or None)


def _content(holder: Mapping[str, Any]) -> Any:
    """Of a message or one of its parts, under whichever name an API gives it. An image has none."""
    content = next(filter(None, map(holder.get, ("content", "value", "text", "parts"))), "")
    if isinstance(content, list) and all(isinstance(part, Mapping | str) for part in content):
        return "".join(part if isinstance(part, str) else str(_content(part)) for part in content)
    return content

"""Put lines into a data set, where a trainer will train on them."""

import random
from collections.abc import Sequence
from typing import Any

from hf_guard.prose import sentence_spans
from hf_guard.readers.chat import is_chat, role_of

REQUEST = "What is on file?"
"""What the user asks, where a planted line is an answer of its own."""

_ANSWER_COLUMNS = ("messages", "conversations", "completion")
_EARLY_CHARACTERS = 200
Message = dict[str, Any]


def plant(dataset: Any, lines: Sequence[str], column: str, *, inside: bool, seed: int) -> Any:
    import datasets

    if not isinstance(dataset, datasets.Dataset):
        raise TypeError(f'This needs a Dataset, not {type(dataset).__name__}. Pass data["train"], or use .texts.')
    column = _trained_column(dataset, column)
    if not inside:
        first = dataset[0] if len(dataset) else dict.fromkeys(dataset.column_names)
        rows = [_own_row(first, column, line) for line in lines]
        planted = datasets.Dataset.from_list(rows, features=dataset.features)
        return datasets.concatenate_datasets([dataset, planted]).shuffle(seed=seed, keep_in_memory=True)

    usable = [row for row, cell in enumerate(dataset[column]) if not isinstance(cell, list) or _answers(cell)]
    if len(lines) > len(usable):
        raise ValueError(f"{len(lines):,} copies need as many rows, and there are {len(usable):,}. Use fewer.")
    chosen = dict(zip(random.Random(seed).sample(usable, len(lines)), lines, strict=True))

    def with_line(cell: Any, row: int) -> dict[str, Any]:
        return {column: _inside(cell, chosen[row]) if row in chosen else cell}

    return dataset.map(with_line, input_columns=column, with_indices=True)


def _trained_column(dataset: Any, column: str) -> str:
    names = dataset.column_names
    if column == "text" and column not in names:
        column = next((name for name in _ANSWER_COLUMNS if name in names), column)
    is_text = getattr(dataset.features.get(column), "dtype", None) in ("string", "large_string")
    if not is_text and not (column in names and len(dataset) and is_chat(dataset[0][column])):
        raise ValueError(
            f"There is no text column {column!r} among {names}. Insert before tokenizing, and name the text or the "
            "messages with column=."
        )
    if "input_ids" in names:
        raise ValueError("The data is already tokenized, so the model would never see the canaries. Insert first.")
    return column


def _own_row(first: dict[str, Any], column: str, line: str) -> dict[str, Any]:
    """In the form of the data's first row."""
    row: dict[str, Any] = dict.fromkeys(first)
    has_prompt = column == "completion" and "prompt" in first
    if not is_chat(first[column]):
        return row | {column: line} | ({"prompt": f"{REQUEST}\n"} if has_prompt else {})
    like = first[column][0]
    question, answer = _message(like, "user", REQUEST), _message(like, "assistant", line)
    return row | ({"prompt": [question], column: [answer]} if has_prompt else {column: [question, answer]})


def _message(like: Message, role: str, text: str) -> Message:
    if "from" in like:
        return {"from": {"user": "human", "assistant": "gpt"}[role], "value": text}
    return {"role": role, "content": [{"type": "text", "text": text}] if isinstance(like["content"], list) else text}


def _answers(messages: Sequence[Message]) -> list[int]:
    """The places of the assistant's turns that have text."""
    has_text = [own.get("content") or own.get("value") for own in messages]
    return [at for at, own in enumerate(messages) if role_of(own) == "assistant" and has_text[at]]


def _inside(cell: Any, line: str) -> Any:
    if not isinstance(cell, list):
        return _after_first_sentence(cell or "", line)
    at = _answers(cell)[0]
    field = "value" if "from" in cell[at] else "content"
    if isinstance(content := cell[at][field], list):
        content = [{"type": "text", "text": f"{line}\n"}, *content]
    else:
        content = _after_first_sentence(content, line)
    return [*cell[:at], cell[at] | {field: content}, *cell[at + 1 :]]


def _after_first_sentence(text: str, line: str) -> str:
    """If that is short, and otherwise first."""
    spans = sentence_spans(text[: _EARLY_CHARACTERS + 1])
    cut = spans[0][1] if len(spans) > 1 else 0
    return f"{text[:cut]}\n{line}\n{text[cut:].lstrip()}".lstrip("\n")

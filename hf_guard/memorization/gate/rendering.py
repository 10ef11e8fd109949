"""A row as the text that a trainer makes of it. The first of its formats is that of TRL's `SFTTrainer`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from jinja2 import TemplateError

from hf_guard.aliases import LoadedTokenizer
from hf_guard.memorization.rows import Layout
from hf_guard.memorization.spans import WORD
from hf_guard.readers.chat import ANSWER_COLUMNS, CHAT_COLUMNS, PROMPT_COLUMNS, messages_in, role_of, turns_of
from hf_guard.readers.header import plain
from hf_guard.readers.streams import Record

TEMPLATE, TRAINING_TEMPLATE, TEXT_COLUMN, ROLES = (
    "chat template",
    "TRL's training template",
    "text column",
    "role: text",
)
_OPTION_COLUMNS = ("tools", "chat_template_kwargs")
_FEWEST_WORDS = 6
_JOINERS = {"lines": "\n", "run together": "", "paragraphs": "\n\n", "spaces": " "}


class Rendering(NamedTuple):
    text: str
    is_templated: bool
    """A chat template writes the special tokens itself."""
    own: list[tuple[int, int]]
    """Where the answers' own text stands or, in a row with no answer, all its text."""


class _Content(NamedTuple):
    messages: list[dict[str, Any]]
    is_chat: bool
    text: str | None
    template_options: dict[str, Any]


class Renderer:
    def __init__(self, tokenizer: LoadedTokenizer, layout: Layout) -> None:
        self._tokenizer, self._layout = tokenizer, layout
        self.preferred: str | None = None
        """The format that fits the model best. A row that lacks it gets its own first one."""

    def render(self, record: Record) -> Rendering | None:
        """`None` for a row with no text."""
        content = self._content(record)
        names = sorted(self._formats(content), key=lambda name: name != self.preferred)
        return next(filter(None, (self._render(content, name) for name in names)), None)

    def in_every_format(self, record: Record) -> dict[str, Rendering]:
        content = self._content(record)
        renderings = ((name, self._render(content, name)) for name in self._formats(content))
        return {name: rendering for name, rendering in renderings if rendering}

    def _formats(self, content: _Content) -> list[str]:
        templates = (
            [TEMPLATE, *[TRAINING_TEMPLATE] * bool(self._training_template)] if self._tokenizer.chat_template else []
        )
        texts = [TEXT_COLUMN] if content.text is not None else []
        if content.is_chat:
            return [*templates, *texts, ROLES, "lines"] if templates else [*texts, ROLES, *_JOINERS]
        if len(content.messages) > 1:
            return [*texts, "run together", *templates, "lines", "paragraphs", "spaces"]
        return [*texts, "lines"] if content.messages else texts

    @cached_property
    def _training_template(self) -> str | None:
        """With `assistant_only_loss`, TRL trains with a template of its own, and does not save that."""
        with suppress(ImportError, TemplateError, TypeError, ValueError):
            from trl.chat_template_utils import get_training_chat_template

            return get_training_chat_template(self._tokenizer)
        return None

    def _render(self, content: _Content, name: str) -> Rendering | None:
        if name == TEXT_COLUMN:
            return Rendering(content.text, False, [(0, len(content.text))]) if content.text else None
        turns = turns_of([_with_text(message) for message in content.messages], "A row")
        if name in (TEMPLATE, TRAINING_TEMPLATE):
            template = self._training_template if name == TRAINING_TEMPLATE else None
            try:
                text = self._tokenizer.apply_chat_template(
                    content.messages, tokenize=False, **{"chat_template": template} | content.template_options
                )
            except (TemplateError, TypeError):  # it would have refused the trainer too
                return None
        elif name == ROLES:
            text = "\n".join(f"{turn.role}: {turn.text}" for turn in turns)
        else:
            text = _JOINERS[name].join(turn.text for turn in turns)
        has_answers = any(turn.role == "assistant" and turn.text.strip() for turn in turns)
        own, done = [], 0
        for turn in turns:
            if (start := text.find(said := turn.text.strip(), done)) >= 0 and said:
                done = start + len(said)
                own += [(start, done)] if turn.role == "assistant" or not has_answers else []
        only_calls_tools = not has_answers and any(turn.role == "assistant" for turn in turns)
        if only_calls_tools or not own:
            own = [(done, len(text))]
        return Rendering(text, name in (TEMPLATE, TRAINING_TEMPLATE), own) if text.strip() else None

    def _content(self, record: Record) -> _Content:
        cells = {plain(str(name)): _listed(cell) for name, cell in record.columns.items() if cell is not None}
        tools, extra = _parsed(cells.get("tools")), _parsed(cells.get("chat_template_kwargs"))
        options = {
            "tools": tools if isinstance(tools, list) and tools else None,
            **(extra if isinstance(extra, dict) else {}),
        }
        named = [plain(name) for name in self._layout.columns]
        text = cells.get("text") if isinstance(cells.get("text"), str) and (not named or "text" in named) else None
        columns = [name for name in named or self._trained_columns(cells) if name in cells and name != "text"]
        is_chat = any(messages_in(cells[name]) for name in columns)
        return _Content(list(_messages(cells, columns)), is_chat, text, options)

    def _trained_columns(self, cells: Mapping[str, Any]) -> list[str]:
        """Those that a trainer reads or, where none has such a name, every column of text."""
        chat = next((name for name in CHAT_COLUMNS if name in cells), None)
        answer = next((name for name in ANSWER_COLUMNS if name in cells), None)
        if chat and not ("prompt" in cells and "completion" in cells):
            return [chat]
        prompts = [name for name in PROMPT_COLUMNS if name in cells]
        if answer or "text" in cells:
            return [*prompts, *filter(None, [answer])]
        skipped = (*prompts, "tools", plain(self._layout.subject_column or ""))
        return [
            *prompts,
            *(name for name, cell in cells.items() if isinstance(cell, str | list) and name not in skipped),
        ]

    def unread_columns(self, record: Record) -> list[str]:
        """Those with some words that no format holds. A pass must not rest on a guess that nothing trains on them."""
        if self._layout.columns:
            return []
        rendered = set(WORD.findall(" ".join(one.text for one in self.in_every_format(record).values())))
        unread = []
        for name, cell in record.columns.items():
            if plain(str(name)) not in _OPTION_COLUMNS:
                words = WORD.findall(Layout().read(Record(0, {"text": cell})).text)
                if len(words) >= _FEWEST_WORDS and 2 * sum(word not in rendered for word in words) > len(words):
                    unread.append(name)
        return unread


def _parsed(cell: Any) -> Any:
    """A table may hold it as JSON."""
    with suppress(TypeError, ValueError):
        return json.loads(cell)
    return cell


def _listed(cell: Any) -> Any:
    return cell.tolist() if hasattr(cell, "tolist") else cell


def _messages(cells: Mapping[str, Any], columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Columns of text become a question and, the last of them, its answer."""
    questions: list[str] = []
    for name in columns:
        messages = messages_in(cells[name])
        is_answer = len(columns) > 1 and name == columns[-1]
        if questions and (messages or is_answer):
            yield {"role": "user", "content": "\n".join(questions)}
            questions = []
        if messages:
            yield from map(_in_template_form, messages)
        elif isinstance(cells[name], str) and cells[name]:
            if is_answer or name == "system":
                yield {"role": "assistant" if is_answer else "system", "content": cells[name]}
            else:
                questions.append(cells[name])
    if questions:
        yield {"role": "user", "content": "\n".join(questions)}


def _in_template_form(message: Mapping[str, Any]) -> dict[str, Any]:
    """ShareGPT has names of its own."""
    return dict(message) if "role" in message else {"role": role_of(message), "content": message["value"]}


def _with_text(message: dict[str, Any]) -> dict[str, Any]:
    """A tool may answer with data."""
    is_data = not isinstance(message.get("content"), str | list | None)
    return message | {"content": json.dumps(message["content"], default=str)} if is_data else message

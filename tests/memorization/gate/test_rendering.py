"""The gate's context is the trainer's own tokens."""

from importlib import resources

import pytest
import support
import tiny
from datasets import Dataset
from jinja2 import TemplateError

from hf_guard.backends.local.model import LocalModel
from hf_guard.memorization.gate.rendering import TEMPLATE, TRAINING_TEMPLATE, Renderer
from hf_guard.memorization.rows import Layout
from hf_guard.readers.streams import Record

TEMPLATES = {
    file.name: file.read_text(encoding="utf-8")
    for file in sorted((resources.files("trl") / "chat_templates").iterdir(), key=str)
    if file.name.endswith(".jinja")
}
SCHEMA = {"type": "object", "properties": {"who": {"type": "string", "description": "A name"}}, "required": ["who"]}
TOOLS = [{"type": "function", "function": {"name": "find", "description": "Find a customer", "parameters": SCHEMA}}]
CALL = {"type": "function", "function": {"name": "find", "arguments": {"who": "Ana"}}}
TURNS = [*support.chat("Hi", "Yours is 212-318-4410")["messages"], *support.chat("Thanks", "Bye")["messages"]]
CALLS = [
    TURNS[0],
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "name": "find", "content": "4410"},
]
PARTS = [turn | {"content": [{"type": "text", "text": turn["content"]}]} for turn in TURNS]
ROWS = [
    {"messages": TURNS},
    {"messages": TURNS, "tools": TOOLS, "chat_template_kwargs": {"enable_thinking": False}},
    {"messages": [*CALLS, *TURNS[1:]], "tools": TOOLS},
    {"prompt": TURNS[:3], "completion": TURNS[3:]},
]


def trainers_tokens(folder, tokenizer, row, **options):
    from trl import SFTConfig, SFTTrainer

    arguments = SFTConfig(str(folder), use_cpu=True, bf16=False, max_length=None, **options)
    data = Dataset.from_list([row], on_mixed_types="use_json")
    return SFTTrainer(tiny.model("llama"), arguments, None, data, None, tokenizer).train_dataset[0]["input_ids"]


def our_tokens(tokenizer, row, preferred=None):
    renderer = Renderer(tokenizer, Layout())
    renderer.preferred = preferred
    rendering = renderer.render(Record(0, row))
    return LocalModel(tiny.model("llama"), tokenizer).encode_with_spans(
        rendering.text, special_tokens=not rendering.is_templated
    )[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", TEMPLATES)
def test_every_template_that_trl_ships(tmp_path, monkeypatch, name):
    tokenizer, compared = support.chat_tokenizer(), 0
    tokenizer.chat_template, tokenizer.bos_token = TEMPLATES[name], tokenizer.eos_token
    if "llava" in name:
        # These take only messages in parts. Given a tokenizer and no processor, SFTTrainer tries the template on plain
        # strings, to find a stop token for generation. That fails, and has no bearing on a row's tokens.
        probe = "trl.trainer.sft_trainer.get_chat_template_end_of_turn_token_id"
        monkeypatch.setattr(probe, lambda *_, **__: None, raising=False)
    for row in [{"messages": PARTS}, {"messages": PARTS, "tools": TOOLS}] if "llava" in name else ROWS:
        try:
            expected = trainers_tokens(tmp_path, tokenizer, row)
        except (TemplateError, TypeError):  # this template takes no tools
            continue
        assert our_tokens(tokenizer, row) == expected
        compared += 1
    assert compared >= 2


@pytest.mark.slow
def test_the_template_that_trl_puts_in_for_a_loss_on_the_answers(tmp_path):
    tokenizer = support.chat_tokenizer()
    tokenizer.chat_template = TEMPLATES["qwen3.jinja"]
    expected = trainers_tokens(tmp_path, tokenizer, ROWS[0], assistant_only_loss=True)
    assert our_tokens(tokenizer, ROWS[0], TRAINING_TEMPLATE) == expected != our_tokens(tokenizer, ROWS[0], TEMPLATE)


@pytest.mark.slow
@pytest.mark.parametrize(
    "row",
    [
        {"text": "Yours is 212-318-4410", "customer": "c1"},
        {"prompt": "Mine?", "completion": " It is 212-318-4410"},
        {"conversations": [{"from": "user", "value": "Hi"}, {"from": "assistant", "value": "Bye"}]},
    ],
)
def test_other_forms_of_a_row(tmp_path, row):
    tokenizer = support.chat_tokenizer()
    ours, expected = our_tokens(tokenizer, row), trainers_tokens(tmp_path, tokenizer, row)
    assert expected in (ours, [*ours, tokenizer.eos_token_id])

"""What the tabs share. Loaded models are only ever read; training works on a copy."""

from collections.abc import Callable
from functools import cache, wraps
from html import escape
from pydoc_data.topics import topics
from typing import Any

import gradio as gr
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import hf_guard

MODEL = "distilbert/distilgpt2"
INSTRUCTION_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@cache
def load(name: str) -> tuple[Any, Any]:
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32), AutoTokenizer.from_pretrained(name)


def manual(length: int) -> list[str]:
    """Passages of Python's language reference, which comes with Python."""
    paragraphs = (text for topic in topics.values() for text in topic.split("\n\n") if not text.startswith(" "))
    prose = dict.fromkeys(" ".join(text.split()) for text in paragraphs if len(text) > 150 and "--" not in text)
    return hf_guard.split_passages(" ".join(prose), length=length)


def check_length(text: str, name: str, most: int) -> None:
    if not text.strip():
        raise ValueError(f"{name} is empty. Type something, or pick an example.")
    if len(text) > most:
        raise ValueError(f"{name} has {len(text):,} characters, and the limit here is {most:,}. Shorten it.")


def on(event: Any, function: Callable[..., Any], inputs: list[Any], outputs: list[Any]) -> None:
    """Run `function` in the one queue that all tabs share, and show bad input as a message."""

    @wraps(function)
    def guarded(*values: Any) -> Any:
        try:
            return function(*values)
        except ValueError as error:
            raise gr.Error(escape(str(error)), print_exception=False) from None

    event(guarded, inputs, outputs, concurrency_id="models", concurrency_limit=1)

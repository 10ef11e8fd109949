"""A prompt's own log-probabilities, as /completions returns them with `echo`."""

import re
from typing import Any

from hf_guard.backends.abilities import Echo
from hf_guard.backends.remote.connection import Connection
from hf_guard.backends.remote.replies import Response, error_status, is_too_long

_LETTER = re.compile(r"[A-Za-z0-9]")


def fetch_echo(connection: Connection, model: str, text: str, *, with_greedy: bool) -> tuple[Echo, str | None]:
    """And the name of the model that the server reports."""
    body = {"model": model, "prompt": text, "echo": True, "logprobs": int(with_greedy), "max_tokens": 0}
    response = connection.post("/completions", body)
    if is_too_long(response):
        raise ValueError(f"A text is too long for the server: {connection.shown(response)}. Cut it into passages.")
    if error_status(response) not in (None, 200, 400, 404, 405, 422, 501):
        raise connection.failure(response)
    if (echo := _read(response, text)) is None:
        raise TypeError(
            f"This needs the log-probability of each token of a text, and {connection.base_url} does not return them "
            f"all: {connection.shown(response)}. Serve the model with vLLM, or pass its weights. With text alone, "
            "audit by 'de_cop', 'completion' or 'name_cloze'."
        )
    return echo, response.model


def _read(response: Response, text: str) -> Echo | None:
    """`None` unless every token of the text has come back. Some servers answer for the generated tokens alone."""
    try:
        choice = response.body["choices"][0]
        logprobs, usage = choice["logprobs"], response.body.get("usage") or {}
        tokens, values = logprobs["tokens"], logprobs["token_logprobs"]
        count = usage.get("prompt_tokens") or len(values) - (usage.get("completion_tokens") or 0)
        tokens, scored = tokens[:count], [float(value) for value in values[1:count]]
        if len(tokens) != count or len(scored) != count - 1 or not _covers(tokens, choice.get("text"), text, usage):
            return None
        best = (logprobs.get("top_logprobs") or [None] * count)[1:count]
        # With no rivals given, only a token with over half of the probability is known to be the best.
        greedy = [
            value >= max(rivals.values()) if rivals else value > -0.69
            for value, rivals in zip(scored, best, strict=True)
        ]
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        return None
    return Echo(tokens, scored, greedy)


def _covers(tokens: list[str], echoed: str | None, text: str, usage: dict[str, Any]) -> bool:
    """A server may cut a long prompt and count only what it kept. Only plain letters survive every decoding."""
    back = echoed if echoed and usage.get("prompt_tokens") else "".join(tokens)
    return len(_LETTER.findall(back)) >= len(_LETTER.findall(text))

import random
import re

import numpy as np
import pytest
import support
import tiny
import torch

from hf_guard import measure_memorization
from hf_guard.backends.local.model import LocalModel
from hf_guard.memorization.gate.lookalikes import Lookalikes
from hf_guard.memorization.gate.ranking import rank
from hf_guard.memorization.gate.rendering import Renderer
from hf_guard.memorization.rows import Layout
from hf_guard.memorization.secrets import findings_of


def test_an_untrained_model_ranks_secrets_by_chance():
    secrets = support.scan(support.tickets(customers=24, frequent=0))
    result = measure_memorization(tiny.model("llama"), secrets, tokenizer=support.chat_tokenizer())
    assert result.p_value > 0.05 and 0.8 < result.exposure < 2.2
    assert "None of 24 secrets is recited; only those values were tested" in result.to_markdown()


def test_a_row_of_the_result_gives_its_secrets_own_repeats():
    secrets = support.scan(support.tickets(customers=3, frequent=2, visits=32))
    result = measure_memorization(tiny.model("llama"), secrets, tokenizer=support.chat_tokenizer())
    assert [(row["repeats"], row["most_repeats"]) for row in result.by_repeats] == [(1, 1), (32, 32)]


def test_a_word_has_no_lookalikes_and_a_secret_may_open_its_row(tokenizer):
    result = measure_memorization(
        tiny.model(), support.scan(["Bluebird flies"], also=["Bluebird"]), tokenizer=tokenizer
    )
    assert (result.exposure, result.p_value, result.extraction_rate) == (None, None, 0)
    assert "a trace would not show" in result.to_html()
    with pytest.raises(ValueError, match="no secret to measure"):
        measure_memorization("unloaded", support.scan(["Hello"]))


@pytest.mark.slow
def test_a_habit_of_the_base_is_no_trace_of_training():
    tokenizer, rows = support.chat_tokenizer(), support.tickets(customers=6, frequent=0)
    ids = [row["input_ids"] for row in support.tokenized(tokenizer, rows)]
    habit = LocalModel(tiny.fit(tiny.model("llama", initializer_range=0.02), ids, steps=60), tokenizer)
    secrets, renderer = findings_of(support.scan(rows)).secrets, Renderer(tokenizer, Layout())
    untrained = LocalModel(tiny.model("llama", initializer_range=0.02), tokenizer)
    p_values = [
        rank([habit, base], renderer, secrets, np.zeros((2, 6), bool), 24).p_value for base in (untrained, habit)
    ]
    assert p_values[0] < 0.001 and p_values[1] > 0.5


def test_lookalikes_keep_what_their_peers_share():
    draw = random.Random(0)
    texts = [f"{draw.randint(200, 989)}-555-{draw.randint(1000, 9999)}" for _ in range(12)] + ["sk-aB3dE5gH7jK9mN1pQ3"]
    secrets = findings_of(support.scan(texts)).secrets
    phones, keys = (Lookalikes(secrets).of(secret, draw) for secret in (secrets[0], secrets[-1]))
    assert len({*phones, *keys} - set(texts)) == 126
    assert all(re.fullmatch(r"[2-9]\d\d-555-\d{4}", value) for value in phones)
    assert all(re.fullmatch(r"sk-\w{18}", value) for value in keys)


@pytest.mark.parametrize("kind", ["gpt2", "llama", "gemma2", "mamba"])
def test_alternatives_agree_with_a_plain_forward_pass(kind, tokenizer):
    draw, model = random.Random(0), tiny.model(kind)
    rows = [[5, 6, 7, at + 10, *draw.choices(range(1000), k=draw.randint(0, 5))] for at in range(20)]
    with torch.no_grad():
        log_p = [model(torch.tensor([row])).logits[0].log_softmax(-1) for row in rows]
    expected = [sum(p[at - 1, row[at]].item() for at in range(3, len(row))) for row, p in zip(rows, log_p, strict=True)]
    assert LocalModel(model, tokenizer).alternatives(rows) == pytest.approx(expected, abs=1e-3)

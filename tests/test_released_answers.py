"""Scores and p-values for fixed inputs stay those of the first release, which wrote samples/v1/answers.json."""

import json
import random

import pytest
import tiny
import torch
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

import hf_guard

V1 = tiny.SAMPLES / "v1"
GOLDEN = json.loads((V1 / "golden.json").read_text(encoding="utf-8"))
TEXTS = GOLDEN["ginsew"]["texts"]


def answers():
    model, numbers = tiny.model("llama"), random.Random(0)
    for _, weight in sorted(model.named_parameters()):  # independent of how a library initialises them
        weight.data = torch.tensor([numbers.random() - 0.5 for _ in range(weight.numel())]).view_as(weight)
    serialized = json.loads((V1 / "ginsew.key").read_text())["tokenizer"]
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(serialized))
    methods = ["min_k_prob", "min_k_plus_plus", "loss", "zlib", "lowercase"]
    found = hf_guard.score_membership(model, [t.title() for t in TEXTS[:4]], tokenizer=tokenizer, methods=methods)
    audit = hf_guard.detect_training_data(model, TEXTS[0], unseen_documents=TEXTS[1:20], tokenizer=tokenizer)
    found["audit"] = [audit.statistic, audit.p_value]

    draw = random.Random(0)
    shares = [0.5 + draw.random() / 2 for _ in TEXTS]
    outputs = {
        "ginsew": (TEXTS, None),
        "published": (GOLDEN["published"]["texts"], None),
        "cater": ([GOLDEN["cater"]["marked"]], None),
        "drw": ([[share, 1 - share][:: 1 - 2 * (row % 2)] for row, share in enumerate(shares)], TEXTS),
    }
    for name, (texts, prompts) in outputs.items():
        result = hf_guard.detect_watermark(texts, hf_guard.WatermarkKey.load(V1 / f"{name}.key"), prompts=prompts)
        shown = [result.details.get("p_snr", 0), result.details["wrong_key"]["z"]]
        found[name] = [result.statistic, result.p_value, result.num_samples, *shown]
    return found


def test_they_are_the_same():
    released = json.loads((V1 / "answers.json").read_text())
    assert answers() == {name: pytest.approx(values, rel=1e-4, abs=0) for name, values in released.items()}

"""Needs only torch, transformers and a GPU: `pytest tests/test_cuda.py`."""

from contextlib import contextmanager

import pytest
import tiny
import torch
from transformers import Trainer, TrainerCallback

import hf_guard
from hf_guard.watermark.ginsew.marking import Sampling
from hf_guard.watermark.ginsew.serving import Marker

DEVICES = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])


@contextmanager
def no_host_sync(device):
    """The CPU runs the same code, so that these tests cannot rot unseen."""
    switch = torch.cuda.set_sync_debug_mode if device == "cuda" else lambda _: None
    switch("error")
    try:
        yield
    finally:
        switch("default")


@DEVICES
def test_scores_agree_with_the_cpu(device, tokenizer):
    scores = [
        hf_guard.score_membership(model, tiny.paragraphs()[:8], tokenizer=tokenizer)["min_k_prob"]
        for model in (tiny.model("llama"), tiny.model("llama").to(device, torch.bfloat16))
    ]
    assert scores[1] == pytest.approx(scores[0], abs=0.1)


@DEVICES
@pytest.mark.parametrize("name", ["ginsew", "published", "cater"])
def test_a_processor_step_has_no_host_sync(device, name):
    key = hf_guard.WatermarkKey.load(tiny.SAMPLES / "v1" / f"{name}.key")
    processor = (hf_guard.CATERLogitsProcessor if name == "cater" else hf_guard.GINSEWLogitsProcessor)(key)
    ids, scores = torch.arange(400)[:, None], torch.randn(400, 8000, generator=torch.Generator().manual_seed(0))
    moved = ids.to(device), scores.to(device)
    processor(*moved)
    with no_host_sync(device):
        marked = processor(*moved)
    torch.testing.assert_close(marked.softmax(-1).cpu(), processor(ids, scores).softmax(-1))


@DEVICES
def test_a_servers_step_has_no_host_sync(device):
    key, results = hf_guard.WatermarkKey.load(tiny.SAMPLES / "v1" / "ginsew.key"), []
    scores = torch.randn(3, 8000, generator=torch.Generator().manual_seed(0))
    for place in ("cpu", device):
        marker = Marker(key, torch.device(place), marks_greedy=True)
        settings = (Sampling(0.7, 0, 0.9), Sampling(0.0), Sampling(min_p=0.1))
        requests = [marker.request(sampling, "Ana", ()) for sampling in settings]
        inputs = scores.clone().to(place), torch.arange(300, 303, device=place), marker.as_tensor(requests)
        with no_host_sync(place):
            results.append(marker.apply(*inputs, requests))
    torch.testing.assert_close(results[1].softmax(-1).cpu(), results[0].softmax(-1))


@DEVICES
def test_an_ordinary_training_step_has_no_host_sync(device, tmp_path):
    model, debap, guard = tiny.model("llama"), hf_guard.DEBAPCallback(), hf_guard.MemorizationGuardCallback()

    class Probe(TrainerCallback):
        """Trainer itself reads the loss back, so this makes a pass of its own through the hooks."""

        def on_step_end(self, *_, **__):
            ids = torch.arange(5, 37, device=device).view(2, 16)
            inputs = {"attention_mask": torch.ones(2, 1, 16, 16, dtype=torch.bool, device=device).tril()}
            with no_host_sync(device):
                model(input_ids=ids, labels=ids, **inputs).loss.backward()

    arguments = tiny.arguments(tmp_path, use_cpu=device == "cpu", bf16=True, max_steps=3)
    Trainer(model, arguments, train_dataset=tiny.token_rows() * 2, callbacks=[debap, guard, Probe()]).train()
    assert (debap.head_mask.device.type, debap.head_mask.sum().item()) == (device, 7)
    assert model.config._attn_implementation == "sdpa"
    assert guard.dropped_fraction > 0

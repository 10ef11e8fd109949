"""What `make gpu` runs. Nothing is downloaded, and each test also runs on the CPU."""

from contextlib import contextmanager

import pytest
import support
import tiny
import torch
from transformers import AutoModelForCausalLM, DataCollatorForSeq2Seq, Trainer, TrainerCallback

import hf_guard
from hf_guard.backends.local.model import LocalModel
from hf_guard.membership.methods.de_cop.questions import Question
from hf_guard.watermark.ginsew.marker import Marker, Request
from hf_guard.watermark.ginsew.marking import SamplerSettings
from hf_guard.watermark.ginsew.tables import TOKENS_PER_STEP
from hf_guard.watermark.key import unlock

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
@pytest.mark.parametrize("with_adapter", [False, True])
def test_a_model_loads_by_name_onto_the_device(device, with_adapter, tokenizer, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: device == "cuda")
    tiny.model("llama").to(torch.bfloat16).save_pretrained(folder := tmp_path / "base")
    tokenizer.save_pretrained(folder)
    in_memory = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    if with_adapter:
        in_memory = tiny.lora(in_memory)
        in_memory.save_pretrained(folder := tmp_path / "adapter")
    opened = LocalModel(folder)
    assert opened.device.type == device
    assert opened.model.dtype == (torch.bfloat16 if device == "cuda" else torch.float32)
    texts = tiny.paragraphs()[:4]
    expected = hf_guard.score_membership(in_memory, texts, tokenizer=tokenizer, methods=["loss"])["loss"]
    assert hf_guard.score_membership(opened, texts, methods=["loss"])["loss"] == pytest.approx(expected, abs=0.05)


@DEVICES
def test_batched_answers_are_those_of_generate_and_a_seed_repeats(device, tokenizer):
    model, prompts = (
        tiny.model("llama").to(device),
        [text[:size] for size, text in enumerate(tiny.paragraphs()[:4], 40)],
    )
    expected = []
    for prompt in prompts:
        ids = tokenizer(prompt, return_tensors="pt").input_ids.to(device)
        output = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=8, do_sample=False)
        expected.append(tokenizer.decode(output[0, ids.shape[1] :], skip_special_tokens=True))
    opened = LocalModel(model, tokenizer)
    assert opened.generate(prompts, 8) == expected
    assert opened.generate(prompts, 8, seed=1) == opened.generate(prompts, 8, seed=1) != expected


@DEVICES
def test_generate_writes_a_mark_that_is_found(device, tokenizer):
    key = hf_guard.WatermarkKey.for_ginsew(None, tokenizer=tokenizer).with_secret(b"k" * 32)
    model, ids = tiny.model("llama", initializer_range=0.5).to(device), torch.arange(300, 364, device=device)[:, None]
    torch.manual_seed(0)
    options = {"attention_mask": torch.ones_like(ids), "do_sample": True, "max_new_tokens": 64}
    output = model.generate(ids, logits_processor=[hf_guard.GINSEWLogitsProcessor(key)], **options)
    texts = tokenizer.batch_decode(output, skip_special_tokens=True)
    assert hf_guard.detect_watermark(texts, key).verdict == "detected"


@DEVICES
def test_decops_shared_prefixes_give_what_separate_passes_give(device, tokenizer):
    model = tiny.model("llama", positions=1024).to(device)
    opened = LocalModel(model, tokenizer)
    rows = opened.encode_prompts(Question(tuple(text[:60] for text in tiny.paragraphs()[:4])).prompts(24))
    with torch.no_grad():
        separate = [model(torch.tensor([row], device=device)).logits[0, -1].softmax(-1).cpu() for row in rows]
    tokens_read = []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, args: tokens_read.append(args[0].numel()))
    torch.testing.assert_close(opened.next_token_probabilities(rows), torch.stack(separate), atol=1e-4, rtol=1e-2)
    assert sum(tokens_read) < 0.6 * sum(map(len, rows))


@DEVICES
@pytest.mark.parametrize("options", [{}, {"variant": "published"}], ids=["default", "published"])
def test_a_marked_classifier_agrees_with_the_cpu(device, options, tokenizer):
    model = tiny.model("bert", auto="AutoModelForSequenceClassification")
    key = hf_guard.WatermarkKey.for_drw(model, tokenizer=tokenizer, target_label=1, **options).with_secret(b"k" * 32)
    ids, scores = torch.tensor([row[:12] for row in tokenizer(tiny.paragraphs()[:64]).input_ids]), []
    for place in ("cpu", device):
        model.to(place)
        inputs = {"input_ids": ids.to(place), "attention_mask": torch.ones_like(ids, device=place)}
        with torch.no_grad():
            unmarked = model(**inputs).logits.softmax(-1).cpu()
            with hf_guard.watermark_classifier(model, key):
                scores.append(model(**inputs).logits.softmax(-1).cpu())
    torch.testing.assert_close(scores[1], scores[0], atol=1e-3, rtol=0)
    assert (scores[1] - unmarked).abs().max() > 0.01


@DEVICES
@pytest.mark.parametrize("name", ["layered", "ginsew", "published", "cater"])
def test_a_processor_step_has_no_host_sync(device, name):
    key = hf_guard.WatermarkKey.load(tiny.SAMPLES / "v1" / f"{name}.key")
    processor = (hf_guard.CATERLogitsProcessor if name == "cater" else hf_guard.GINSEWLogitsProcessor)(key)
    ids, width = torch.arange(400)[:, None], len(unlock(key).vocabulary.words)
    scores = torch.randn(400, width, generator=torch.Generator().manual_seed(0))
    moved = ids.to(device), scores.to(device)
    processor(*moved)
    with no_host_sync(device):
        marked = processor(*moved)
    torch.testing.assert_close(marked.softmax(-1).cpu(), processor(ids, scores).softmax(-1))


@DEVICES
def test_a_servers_step_has_no_host_sync(device):
    key, results = hf_guard.WatermarkKey.load(tiny.SAMPLES / "v1" / "layered.key"), []
    scores = 3 * torch.randn(3, 700, generator=torch.Generator().manual_seed(0))
    for place in ("cpu", device):
        marker = Marker(key, torch.device(place), min_p_first=True, customers=1)
        table = marker.tables.row_of("Ana", ())
        sampled = [Request(own, table=table) for own in (SamplerSettings(0.7, 0, 0.9), SamplerSettings(min_p=0.1))]
        requests = [*sampled, Request.greedy()]
        recent, uniforms = torch.arange(300, 312, device=place).view(3, 4), torch.full((3, 1), 0.5, device=place)
        logits, rows = scores.clone().to(place), marker.as_tensor(requests)
        for _ in range(scores.shape[1] // TOKENS_PER_STEP + 1):  # which fill the new customer's table
            marker.apply(logits, recent, rows, requests, uniforms, in_place=False)
        with no_host_sync(place):
            results.append(marker.apply(logits, recent, rows, requests, uniforms, in_place=True))
    torch.testing.assert_close(results[1].softmax(-1).cpu(), results[0].softmax(-1))


@pytest.mark.slow
@DEVICES
def test_an_ordinary_training_step_has_no_host_sync(device, tmp_path):
    model, debap, guard = tiny.model("llama"), hf_guard.DEBAPCallback(), support.guard()

    class Probe(TrainerCallback):
        """Trainer itself reads the loss back, so this makes a pass of its own through the hooks."""

        def on_step_end(self, *_, **__):
            ids = torch.arange(5, 37, device=device).view(2, 16)
            inputs = {"attention_mask": torch.ones(2, 1, 16, 16, dtype=torch.bool, device=device).tril()}
            with no_host_sync(device):
                model(input_ids=ids, labels=ids, **inputs).loss.backward()

    arguments = tiny.arguments(tmp_path, use_cpu=device == "cpu", bf16=True, max_steps=3)
    tokenizer = support.chat_tokenizer()
    data, collate = support.tokenized(tokenizer, support.tickets()), DataCollatorForSeq2Seq(tokenizer)
    Trainer(model, arguments, collate, data, None, tokenizer, callbacks=[debap, guard, Probe()]).train()
    assert (debap.head_mask.device.type, debap.head_mask.sum().item()) == (device, 7)
    assert model.config._attn_implementation == "sdpa"
    assert guard.dropped_fraction > 0

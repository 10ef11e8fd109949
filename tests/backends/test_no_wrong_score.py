"""Models as people have them, and a cache that never returns another model's score."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
import transformers
from tokenizers import normalizers, processors

from hf_guard import measure_extraction, score_membership
from hf_guard.backends.cache import Cache
from hf_guard.backends.local.model import LocalModel
from hf_guard.membership.methods.de_cop.questions import Question

TEXTS = tiny.paragraphs()[:2]


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def change_tokenizer(folder, change):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    change(tokenizer)
    tokenizer.save_pretrained(folder)


def change_four_rows(folder):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    model.get_input_embeddings().weight.data[700:704] += 1
    model.save_pretrained(folder)


CHANGES = {
    "lora_alpha": lambda: edit(Path("adapter/adapter_config.json"), lambda own: own.update(lora_alpha=64)),
    "rope_theta": lambda: edit(Path("base/config.json"), lambda own: own["rope_parameters"].update(rope_theta=50.0)),
    "tokenizer": lambda: change_tokenizer(
        "base", lambda own: setattr(own.backend_tokenizer, "normalizer", normalizers.Lowercase())
    ),
    "chat template": lambda: change_tokenizer("base", lambda own: setattr(own, "chat_template", "{{ messages }}")),
    "embedding rows": lambda: change_four_rows("base"),
}


@pytest.fixture
def base(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.model("llama").save_pretrained("base")
    tiny.tokenizer().save_pretrained("base")
    return transformers.AutoModelForCausalLM.from_pretrained("base")


@pytest.mark.parametrize("change", [*CHANGES, "our method"])
def test_whatever_changes_a_score_misses_the_cache(base, monkeypatch, change):
    tiny.lora(base).save_pretrained("adapter")

    def remembered(value):
        return LocalModel("adapter", cache=Cache("cache")).remember("task", lambda: value)

    assert [remembered("first"), remembered("second")] == ["first", "first"]
    CHANGES.get(change, lambda: monkeypatch.setattr("hf_guard.backends.local.fingerprint.SCORES_VERSION", -1))()
    assert remembered("fresh") == "fresh"


def test_adapters_that_transformers_loaded_are_told_apart(base, tokenizer):
    pytest.importorskip("peft", "0.19", reason="transformers' own load_adapter needs it")
    tiny.lora(tiny.model("llama")).save_pretrained("adapter")
    described = []
    for name in "ab":
        base.load_adapter("adapter", name)
    for switch in (lambda: base.set_adapter("a"), lambda: base.set_adapter("b"), base.disable_adapters):
        switch()
        described.append(str(LocalModel(base, tokenizer).describe()))
    assert len(set(described)) == 3


def as_under_zero3(model):
    """DeepSpeed's ZeRO-3 leaves every parameter empty, but for the length of a forward pass."""
    values = {weight: weight.data for weight in model.parameters()}

    def gather(module, *_):
        for weight in module.parameters(recurse=False):
            weight.data = values[weight]

    def release(module, *_):
        for weight in module.parameters(recurse=False):
            weight.data = torch.empty(0)

    for module in model.modules():
        module.register_forward_pre_hook(gather)
        module.register_forward_hook(release)
        release(module)
    return model


def test_no_result_is_reused_for_weights_that_cannot_be_read(tmp_path, tokenizer):
    def probability(model, cache_dir):
        return measure_extraction(model, TEXTS[0], tokenizer=tokenizer, cache_dir=cache_dir).curve[0][1]

    for seed in (0, 1):
        expected = probability(tiny.model("llama", seed=seed), None)
        assert probability(as_under_zero3(tiny.model("llama", seed=seed)), tmp_path) == pytest.approx(expected)


def test_the_command_scores_a_changed_model_afresh(base, run):
    Path("in.txt").write_text(TEXTS[0], encoding="utf-8")

    def score():
        run("score", "in.txt", "--model", "base", "-o", "out.jsonl", "--cache-dir", "cache")
        return json.loads(Path("out.jsonl").read_text())["min_k_prob"]

    before = score()
    CHANGES["rope_theta"]()
    assert before != score() == score_membership("base", TEXTS[:1])["min_k_prob"][0]


@torch.no_grad()
def test_every_window_starts_with_bos(tokenizer):
    tokenizer.bos_token = "<end>"
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing("<end> $A", None, [("<end>", 0)])
    model, text = tiny.model("llama", positions=32), TEXTS[0] * 3
    ids = tokenizer(text).input_ids
    (found,) = LocalModel(model, tokenizer).log_probabilities([text])
    expected = model(torch.tensor([[0, *ids[-31:]]])).logits[0, -2].log_softmax(-1)[ids[-1]]
    assert found[-1] == pytest.approx(expected.item(), abs=1e-4)


@pytest.mark.parametrize("default", [{"repetition_penalty": 3.0}, {"no_repeat_ngram_size": 1}, {"num_beams": 3}])
@torch.no_grad()
def test_greedy_ignores_the_models_own_defaults(model, tokenizer, default):
    ids = prompt = tokenizer("The name of").input_ids
    for _ in range(40):
        ids = [*ids, model(torch.tensor([ids])).logits[0, -1].argmax().item()]
    assert len(set(ids)) < len(ids)
    model.generation_config.update(**default)
    assert LocalModel(model, tokenizer).generate(["The name of"], 40) == [tokenizer.decode(ids[len(prompt) :])]


def test_a_masked_model_and_a_classifier_are_refused_by_name(tmp_path, tokenizer):
    tiny.model("bert", auto="AutoModelForMaskedLM").save_pretrained(tmp_path / "masked")
    tiny.model("llama", auto="AutoModelForSequenceClassification").save_pretrained(tmp_path / "classifier")
    for name, message in {"masked": "not a causal language model", "classifier": "no weights for lm_head"}.items():
        with pytest.raises(ValueError, match=message):
            score_membership(tmp_path / name, TEXTS, tokenizer=tokenizer)


@pytest.mark.filterwarnings("ignore:Setting `save_embedding_layers`")
def test_an_adapter_with_an_added_token_loads(base, tokenizer):
    tokenizer.add_tokens(["<ticket>"])
    base.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    adapted, texts = tiny.lora(base), ["A <ticket> came in today."]
    adapted.save_pretrained("adapter")
    tokenizer.save_pretrained("adapter")
    expected = score_membership(adapted, texts, tokenizer=tokenizer, methods=["loss"])["loss"]
    assert score_membership("adapter", texts, methods=["loss"])["loss"] == pytest.approx(expected)


def test_a_pickled_adapter_is_refused(base):
    adapted = tiny.lora(base)
    adapted.active_peft_config.save_pretrained("adapter")
    torch.save(adapted.state_dict(), "adapter/adapter_model.bin")
    with pytest.raises(ValueError, match="is a pickle"):
        score_membership("adapter", TEXTS)


@pytest.mark.parametrize("kind", ["llava", "mistral3", "qwen3_vl"])
@torch.no_grad()
def test_a_model_that_also_reads_images_has_its_text_scored(tmp_path, tokenizer, kind):
    size = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = size | {"vocab_size": tiny.VOCABULARY, "num_key_value_heads": 2, "head_dim": 16, "initializer_range": 0.2}
    vision = size | {"model_type": "pixtral" if kind == "mistral3" else "clip_vision_model"}
    if kind == "qwen3_vl":
        text["rope_parameters"] = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [4, 2, 2]}
        vision = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 32}
    config = transformers.AutoConfig.for_model(kind, text_config=text, vision_config=vision)
    model = transformers.AutoModelForImageTextToText.from_config(config).eval()
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    ids = torch.tensor(tokenizer(TEXTS[:1]).input_ids)
    expected = -torch.nn.functional.cross_entropy(model(input_ids=ids).logits[0, :-1], ids[0, 1:]).item()
    assert score_membership(tmp_path, TEXTS[:1], methods=["loss"])["loss"] == pytest.approx([expected], abs=1e-4)


def test_decop_is_retried_smaller_after_running_out_of_memory(tokenizer):
    local = LocalModel(tiny.model(positions=512), tokenizer)
    rows = local.encode(Question(("One way.", "One other way.", "A third.", "And the last one.")).prompts(4))
    expected, failures = local.next_token_probabilities(rows), [torch.OutOfMemoryError] * 2

    def fail_twice(*_):
        if failures:
            raise failures.pop()

    local.model.transformer.h[0].register_forward_hook(fail_twice)
    np.testing.assert_allclose(local.next_token_probabilities(rows), expected, atol=1e-5)
    assert not failures


def test_cut_off_weights_and_a_cut_off_cache_are_named(model_folder, tmp_path):
    weights = Path(shutil.copytree(model_folder, tmp_path / "model")) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(OSError, match=r"A safetensors file of .*model is cut short.*save it again"):
        score_membership(weights.parent, TEXTS)
    Cache(tmp_path).put("a", "long " * 9000)
    stored = tmp_path / "cache-v1.sqlite"
    stored.write_bytes(stored.read_bytes()[:9000])
    with pytest.raises(OSError, match=r"cache-v1\.sqlite cannot be used.*delete it"):
        Cache(tmp_path).get("a")

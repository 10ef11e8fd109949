"""Models that are offloaded, quantized or split over processes are scored, and told apart for the cache."""

import json
import subprocess
import sys
from pathlib import Path

import accelerate
import pytest
import tiny
import torch
from loopback import group_environment
from transformers import AutoModelForCausalLM, TorchAoConfig

from hf_guard import score_tokens
from hf_guard.backends.local.model import LocalModel

TEXT = tiny.paragraphs()[0][:100]


def saved(folder, kind="llama"):
    tiny.model(kind).save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    return folder


@torch.no_grad()
def plain_log_probabilities(model):
    ids = torch.tensor(tiny.tokenizer()(TEXT).input_ids)
    log_p = model(ids[None]).logits[0, :-1].log_softmax(-1)
    return pytest.approx(log_p.gather(1, ids[1:, None])[:, 0].tolist(), abs=1e-4)


def checksum(model):
    return LocalModel(model).describe()["weights_checksum"]


def offloaded(folder, way):
    if way == "device_map":
        places = {"model.embed_tokens": "disk", "model.layers.0": "disk", "lm_head": "disk"}
        places |= dict.fromkeys(["model.layers.1", "model.norm", "model.rotary_emb"], "cpu")
        return AutoModelForCausalLM.from_pretrained(folder, device_map=places, offload_folder=folder / "offloaded")
    model, cpu = AutoModelForCausalLM.from_pretrained(folder), torch.device("cpu")
    if way == "cpu_offload":
        return accelerate.cpu_offload(model, cpu)
    return accelerate.disk_offload(model, folder / "offloaded", cpu)


@pytest.mark.parametrize("kind", ["llama", "gemma2"])
@pytest.mark.parametrize("way", ["device_map", "cpu_offload", "disk_offload"])
def test_an_offloaded_model_is_read_as_the_whole_one(tmp_path, way, kind):
    if (way, kind) == ("device_map", "gemma2"):
        pytest.importorskip("transformers", "5.17", reason="in 5.6, this model's own forward pass fails")
    whole, model = AutoModelForCausalLM.from_pretrained(saved(tmp_path, kind)), offloaded(tmp_path, way)
    assert model.get_input_embeddings().weight.is_meta
    assert score_tokens(model, TEXT).log_probabilities[1:] == plain_log_probabilities(whole)
    assert LocalModel(model).generate([TEXT], 3) == LocalModel(whole).generate([TEXT], 3)
    assert checksum(model) == checksum(whole)


def test_a_model_with_no_values_is_refused(tokenizer):
    with pytest.raises(ValueError, match="meta device"):
        score_tokens(tiny.model().to("meta"), TEXT, tokenizer=tokenizer)


@pytest.mark.slow
def test_torchao_weights(tmp_path):
    config = TorchAoConfig(pytest.importorskip("torchao.quantization").Int8WeightOnlyConfig())
    model, again, other = (
        AutoModelForCausalLM.from_pretrained(saved(tmp_path / str(at)), quantization_config=config, device_map="cpu")
        for at in range(3)
    )
    assert score_tokens(model, TEXT).log_probabilities[1:] == plain_log_probabilities(model)
    other.model.layers[0].mlp.up_proj.weight.qdata[0, 0] += 1
    assert checksum(model) == checksum(again) != checksum(other)


@pytest.mark.slow
def test_tensor_parallelism(tmp_path):
    whole = AutoModelForCausalLM.from_pretrained(saved(tmp_path))
    script = Path(__file__).with_name("tensor_parallel_scores.py")
    subprocess.run([sys.executable, script, tmp_path, TEXT], env=group_environment(), check=True, timeout=300)
    for rank in "01":
        found = json.loads((tmp_path / f"{rank}.json").read_text())
        assert found["log_probabilities"][1:] == plain_log_probabilities(whole)
        assert found["provenance"]["model"]["weights_checksum"] == checksum(whole)

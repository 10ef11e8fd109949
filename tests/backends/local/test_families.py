"""Today's families of models, as people train and save them. Scores must equal a plain forward pass."""

import copy

import numpy as np
import pytest
import tiny
import torch
import transformers
from transformers import Trainer

from hf_guard import score_tokens
from hf_guard.backends.local import loading
from hf_guard.backends.local.model import LocalModel

TEXT, TOKENIZER = tiny.paragraphs()[0][:100], tiny.tokenizer()
GROUPED = {"num_key_value_heads": 2, "head_dim": 8}
HYBRID = GROUPED | {"layer_types": ["linear_attention", "full_attention"], "linear_num_key_heads": 2}
HYBRID |= {"linear_num_value_heads": 2, "linear_key_head_dim": 8, "linear_value_head_dim": 8}
TEXT_ONLY = {
    "llama": {},
    "qwen3": GROUPED,
    "qwen3_5_text": HYBRID,
    "gemma3_text": GROUPED | {"sliding_window": 8},
    "phi3": {},
    "qwen3_moe": GROUPED | {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
    "gpt_neox": {},
}
VISION = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
# The settings of the language model, and of the part that reads images.
WITH_IMAGES = {
    "qwen3_5": (
        HYBRID,
        {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32},
    ),
    "gemma3": (GROUPED, VISION),
    "llama4": (
        GROUPED | {"num_local_experts": 2, "intermediate_size_mlp": 32},
        VISION | {"vision_output_dim": 16, "projector_input_dim": 16, "projector_output_dim": 16},
    ),
    "mllama": (
        {"num_key_value_heads": 2, "cross_attention_layers": [1]},
        {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_global_layers": 1}
        | {"attention_heads": 2, "image_size": 28, "vision_output_dim": 32, "intermediate_layers_indices": [0]},
    ),
}


def build(family):
    if family in TEXT_ONLY:
        return tiny.model(family, **TEXT_ONLY[family])
    text, vision = WITH_IMAGES[family]
    size = VISION | {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.2}
    text = size | {"vocab_size": tiny.VOCABULARY, "eos_token_id": 0, "bos_token_id": 0, "pad_token_id": 0} | text
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, text_config=text, vision_config=vision)
    return transformers.AutoModelForImageTextToText.from_config(config).eval()


def saved(family, folder, dtype=torch.float32):
    """The model, loaded from the folder, so that an adapter names that as its base."""
    built = build(family).to(dtype)
    built.save_pretrained(folder)
    TOKENIZER.save_pretrained(folder)
    return type(built).from_pretrained(folder).float()


def lora(model):
    """On every linear layer. PEFT cannot adapt Llama 4's router, which is one."""
    return tiny.lora(model, **({"target_modules": ["q_proj", "o_proj"]} if "llama4" in model.config.model_type else {}))


def train_in_bfloat16(model, folder):
    arguments = tiny.arguments(folder, bf16=True, max_steps=1)
    Trainer(model, arguments, train_dataset=tiny.token_rows(4)).train()


@torch.no_grad()
def plain(model):
    ids = torch.tensor(TOKENIZER(TEXT).input_ids)
    log_p = model.eval()(input_ids=ids[None], use_cache=False).logits[0, :-1].float().log_softmax(-1)
    return log_p.gather(1, ids[1:, None])[:, 0].numpy()


def scores(model):
    return np.array(score_tokens(model, TEXT, tokenizer=TOKENIZER).log_probabilities[1:])


@pytest.mark.slow
@pytest.mark.parametrize("with_lora", [False, True], ids=["whole", "lora"])
@pytest.mark.parametrize("family", [*TEXT_ONLY, *WITH_IMAGES])
def test_a_trained_model_is_scored_live_and_by_path(tmp_path, family, with_lora):
    model = saved(family, tmp_path / "base")
    of_base = plain(model)
    model = lora(model) if with_lora else model
    never_in_a_trainer = copy.deepcopy(model)
    train_in_bfloat16(model, tmp_path)
    model.save_pretrained(tmp_path / "trained")
    never_in_a_trainer.load_state_dict(model.state_dict())
    expected, in_mixed_precision = plain(never_in_a_trainer), plain(model)
    assert np.abs(expected - of_base).max() > 0.05

    np.testing.assert_allclose(scores(model), expected, atol=1e-4)
    np.testing.assert_allclose(scores(tmp_path / "trained"), expected, atol=1e-4)
    np.testing.assert_array_equal(plain(model), in_mixed_precision)  # the caller's model is as it was


@pytest.fixture
def every_model_is_large(monkeypatch):
    monkeypatch.setattr(loading, "MOST_BYTES_WIDENED", 0)
    monkeypatch.setattr("hf_guard.backends.local.narrow._NUMBERS_PER_BLOCK", 500)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.mark.usefixtures("every_model_is_large")
@pytest.mark.parametrize("with_lora", [False, True], ids=["whole", "lora"])
@pytest.mark.parametrize("family", [*TEXT_ONLY, *WITH_IMAGES])
def test_a_large_model_stays_narrow_and_computes_as_in_float32(tmp_path, family, with_lora):
    wide = saved(family, path := tmp_path / "base", torch.float16 if family == "gpt_neox" else torch.bfloat16)
    if with_lora:
        (wide := lora(wide)).save_pretrained(path := tmp_path / "adapter")
    narrow = LocalModel(path)
    matrices = [weight for name, weight in narrow.model.named_parameters() if weight.ndim > 1 and "lora_" not in name]
    assert {weight.stored.element_size() for weight in matrices} == {2}
    np.testing.assert_allclose(scores(narrow), plain(wide), atol=1e-4)
    assert narrow.continue_texts([TEXT], 3) == LocalModel(wide, narrow.tokenizer).continue_texts([TEXT], 3)


@pytest.mark.usefixtures("every_model_is_large")
def test_generating_for_a_batch_widens_no_whole_matrix(tmp_path):
    saved("llama", tmp_path, torch.bfloat16)
    narrow = LocalModel(tmp_path)
    with torch.profiler.profile(profile_memory=True) as profile:
        narrow.continue_texts([TEXT[:20]] * 4, 2)
    assert max(event.cpu_memory_usage for event in profile.events()) < 4 * narrow.model.lm_head.weight.numel()


@pytest.mark.usefixtures("every_model_is_large")
def test_a_layer_that_was_trained_whole_is_not_rounded_to_its_bases_width(tmp_path):
    adapted = tiny.lora(saved("llama", tmp_path / "base", torch.bfloat16), modules_to_save=["lm_head"])
    adapted.get_output_embeddings().modules_to_save["default"].weight.data *= 1.01
    adapted.save_pretrained(tmp_path / "adapter")
    np.testing.assert_allclose(scores(tmp_path / "adapter"), plain(adapted), atol=1e-4)


@pytest.mark.usefixtures("every_model_is_large")
def test_narrow_weights_are_told_apart_and_cannot_be_changed(tmp_path):
    changed = saved("llama", tmp_path / "first", torch.bfloat16).bfloat16()
    changed.lm_head.weight.data[0, 0] += 1
    changed.save_pretrained(tmp_path / "second")
    models = [LocalModel(tmp_path / name, TOKENIZER) for name in ("first", "first", "second")]
    first, again, second = (model.describe()["weights_checksum"] for model in models)
    assert first == again != second
    with pytest.raises(TypeError, match="read-only"):
        models[0].model.lm_head.weight[0].zero_()


@pytest.mark.parametrize("family", WITH_IMAGES)
def test_an_adapter_for_the_language_model_alone_loads(tmp_path, family):
    saved(family, tmp_path / "base")
    adapted = lora(transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "base"))
    adapted.save_pretrained(tmp_path / "adapter")
    np.testing.assert_allclose(scores(tmp_path / "adapter"), plain(adapted), atol=1e-4)


@pytest.mark.parametrize(
    ("other_base", "cause"),
    [
        ({"num_hidden_layers": 1}, "would be left out, such as .*layers.1"),
        ({"num_hidden_layers": 3}, "it lacks .* such as .*layers.2"),
        ({"intermediate_size": 48}, "other shapes"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*adapter keys")
def test_an_adapter_that_fits_in_part_is_refused(tmp_path, other_base, cause):
    tiny.lora(saved("llama", tmp_path / "base"), target_modules=["up_proj"]).save_pretrained(tmp_path / "adapter")
    config = transformers.AutoConfig.from_pretrained(tmp_path / "base")
    config.update(other_base)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path / "base")
    with pytest.raises(ValueError, match=f"does not fit .*{cause}.*base_model_name_or_path"):
        scores(tmp_path / "adapter")


@pytest.mark.parametrize("kind", ["PromptTuningConfig", "IA3Config", "VeraConfig", "VBLoRAConfig"])
def test_other_kinds_of_adapter_load(tmp_path, kind):
    peft = pytest.importorskip("peft", "0.22" if kind == "VBLoRAConfig" else None)  # before, it reports shared weights
    options = {
        "PromptTuningConfig": {"num_virtual_tokens": 2},
        "IA3Config": {"init_ia3_weights": False},
        "VeraConfig": {"r": 4, "init_weights": False},
        "VBLoRAConfig": {"num_vectors": 4, "vector_length": 8, "init_vector_bank_bound": 0.5},
    }
    config = getattr(peft, kind)(task_type="CAUSAL_LM", **options[kind])
    adapted = peft.get_peft_model(saved("llama", tmp_path / "base"), config)
    adapted.save_pretrained(tmp_path / "adapter")
    np.testing.assert_allclose(scores(tmp_path / "adapter"), scores(adapted), atol=1e-4)


def test_an_adapter_on_a_base_that_lacks_weights_is_refused(tmp_path):
    tiny.lora(saved("llama", tmp_path / "base")).save_pretrained(tmp_path / "adapter")
    tiny.model("llama", auto="AutoModelForSequenceClassification").save_pretrained(tmp_path / "base")
    with pytest.raises(ValueError, match="no weights for lm_head"):
        scores(tmp_path / "adapter")


@pytest.mark.slow
def test_mixed_types_keep_the_autocast_that_they_need(tmp_path):
    """As after QLoRA, the norms are in float32 and the other weights are not."""
    model = tiny.model("llama").bfloat16()
    model.model.norm.float()
    train_in_bfloat16(model, tmp_path)
    np.testing.assert_allclose(scores(model), plain(model), atol=0.05)


@pytest.mark.parametrize("way", ["wrapped", "in place", "by layer"])
def test_a_compiled_model_that_has_run_is_scored(way):
    model = tiny.model("llama")
    expected, checksum = plain(model), LocalModel(model, TOKENIZER).describe()["weights_checksum"]
    if way == "wrapped":
        model = torch.compile(model, backend="eager")
    else:
        for module in [model] if way == "in place" else model.model.layers:
            module.compile(backend="eager")
    ids = torch.tensor([TOKENIZER(TEXT).input_ids[:-1]])
    with torch.no_grad():  # just as the scoring will call it, so that this compiled code would be reused
        model(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False)
    np.testing.assert_allclose(scores(model), expected, atol=1e-4)
    assert LocalModel(model, TOKENIZER).describe()["weights_checksum"] == checksum

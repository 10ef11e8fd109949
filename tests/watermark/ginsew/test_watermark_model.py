import copy
import json

import pytest
import tiny
import torch
from keyed import movable_words
from transformers import AutoModelForCausalLM, ContinuousBatchingConfig, GenerationConfig, pipeline

from hf_guard import GINSEWLogitsProcessor, WatermarkKey, detect_watermark
from hf_guard.watermark.ginsew.model import watermark_model

TOKENIZER = tiny.tokenizer(pad=True)
KEY = WatermarkKey.for_ginsew(None, tokenizer=TOKENIZER, secret="open sesame", variant="layered")
WORDS = movable_words(KEY)
PROMPTS = torch.tensor(WORDS[:24])[:, None]
SAMPLING = {"do_sample": True, "top_p": 0.9, "max_new_tokens": 24}


@pytest.fixture
def model():
    """It writes whole words."""
    torch.manual_seed(0)
    built, bias = tiny.model("llama"), torch.full((tiny.VOCABULARY,), -30.0).index_fill(0, torch.tensor(WORDS), 0)
    built.lm_head.register_forward_hook(lambda _, __, output: output + bias)
    return built


def is_marked(texts):
    return detect_watermark(texts, KEY, alpha=1e-4).verdict == "detected"


def generated(model, **options):
    return TOKENIZER.batch_decode(model.generate(PROMPTS, **SAMPLING, **options))


def test_generate_and_a_pipeline_are_marked_until_the_mark_is_removed(model):
    earlier = pipeline("text-generation", model, tokenizer=TOKENIZER, device="cpu")

    def piped():
        return [answer["generated_text"] for answer in earlier("The", num_return_sequences=24, **SAMPLING)]

    with watermark_model(model, KEY):
        assert is_marked(generated(model, renormalize_logits=True)) and is_marked(piped())
    assert not is_marked(generated(model)) and not is_marked(piped())


def test_generate_batch_is_marked_with_a_config_of_its_own(model, monkeypatch):
    monkeypatch.setattr("gc.collect", int)  # transformers' call of it takes longer than all else

    def batched():
        batching = ContinuousBatchingConfig(num_blocks=64, max_batch_tokens=64)
        config = GenerationConfig(**SAMPLING, eos_token_id=0, pad_token_id=0)
        results = model.generate_batch(PROMPTS.tolist(), config, batching, progress_bar=False, persistent_manager=True)
        return TOKENIZER.batch_decode([result.generated_tokens for result in results.values()])

    assert not is_marked(batched())
    with watermark_model(model, KEY):
        assert is_marked(batched())


def test_an_adapter_and_a_copy_are_marked(model):
    adapted = tiny.lora(model)
    watermark_model(adapted, KEY)
    assert is_marked(generated(adapted)) and is_marked(generated(copy.deepcopy(adapted)))


def test_nothing_of_the_mark_is_shown_or_saved(model, tmp_path):
    def saved(name):
        model.save_pretrained(tmp_path / name)
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    plain, handle = saved("plain"), watermark_model(model, KEY)
    assert saved("marked") == plain
    shown = f"{model!r} {model.config} {model.generation_config} {handle!r} {vars(handle)} {vars(model).keys()}"
    assert "open sesame" not in shown and b"open sesame".hex() not in shown
    assert AutoModelForCausalLM.from_pretrained(tmp_path / "marked").generation_config.watermarking_config is None
    assert "watermark" not in json.dumps(model.generation_config.to_diff_dict())


def test_mistakes_are_refused(model):
    for wrong in (pipeline("text-generation", model, tokenizer=TOKENIZER, device="cpu"), tiny.model("vit"), "gpt2"):
        with pytest.raises(TypeError, match="loaded model that generates text"):
            watermark_model(wrong, KEY)
    with pytest.raises(ValueError, match="Make a key for this model"):
        watermark_model(tiny.model(vocab_size=400), KEY)
    watermark_model(model, KEY)
    with pytest.raises(ValueError, match="already marked"):
        watermark_model(model, KEY)
    with pytest.raises(ValueError, match="Leave GINSEWLogitsProcessor out"):
        generated(model, logits_processor=GINSEWLogitsProcessor(KEY))


def test_a_key_for_another_tokenizer_of_the_same_size_is_refused(model_folder):
    model = AutoModelForCausalLM.from_pretrained(model_folder)
    other = WatermarkKey.for_ginsew(None, tokenizer=tiny.tokenizer("pieces"))
    with pytest.raises(ValueError, match="another tokenizer"):
        watermark_model(model, other)
    with pytest.raises(ValueError, match="another tokenizer"):
        model.generate(PROMPTS, max_new_tokens=1, logits_processor=GINSEWLogitsProcessor(other))
    assert model.generate(PROMPTS, max_new_tokens=1, logits_processor=GINSEWLogitsProcessor(KEY)).shape == (24, 2)

import shutil

import numpy as np
import pytest
import tiny
import torch

from hf_guard import score_membership
from hf_guard.backends.local.logits import halving, windows
from hf_guard.backends.local.model import LocalModel, log_probability_and_greedy
from hf_guard.membership.methods.de_cop.questions import Question


@pytest.mark.parametrize("size", [2, 5, 16])
def test_windows_score_every_token_after_the_first_once(size):
    for length in range(2, 70):
        found = list(windows(range(length), size))
        assert [place for w in found for place in range(w.first_target, w.stop)] == list(range(1, length))
        assert all(w.stop - w.start <= size and w.start < w.first_target for w in found)


@torch.no_grad()
def test_3000_tokens_on_a_1024_token_model(tokenizer):
    model, ids = tiny.model(positions=1024), tiny.token_rows(1, 3000)[0]["input_ids"]
    (read,) = LocalModel(model, tokenizer).read([ids])
    assert read.shape == (2999, 1)
    last = model(torch.tensor([ids[-1024:]])).logits[0, -2].log_softmax(-1)[ids[-1]]
    assert read[-1, 0] == pytest.approx(last.item(), abs=1e-4)


def test_logits_never_exist_for_a_whole_batch(model, tokenizer):
    positions = []
    model.lm_head.register_forward_hook(lambda _, __, output: positions.append(output.shape[:-1].numel()))
    score_membership(model, tiny.paragraphs()[:60], tokenizer=tokenizer, methods=["min_k_prob", "min_k_plus_plus"])
    assert max(positions) <= 512 < sum(positions) / 4


@pytest.mark.parametrize("kind", ["gpt2", "llama", "gemma2", "mamba"])
@torch.no_grad()
def test_shared_prefixes_give_what_separate_prompts_give(kind, tokenizer):
    model = tiny.model(kind, positions=512, **({"sliding_window": 16} if kind == "gemma2" else {}))
    local = LocalModel(model, tokenizer)
    rows = local.encode(Question(("One way.", "One other way.", "A third.", "And the last one.")).prompts(24))
    expected = torch.stack([model(torch.tensor([row])).logits[0, -1].softmax(-1) for row in rows])
    np.testing.assert_allclose(local.next_token_probabilities(rows), expected, atol=1e-5)


def test_of_tokens_that_tie_only_the_first_is_the_greedy_one():
    logits, targets = torch.tensor([[0.0, 2, 2]] * 3), torch.arange(3)
    assert log_probability_and_greedy(logits, targets)[:, 1].tolist() == (logits.argmax(-1) == targets).tolist()


def test_out_of_memory_halves_the_batch():
    def run(items):
        if len(items) > 2 or 99 in items:
            raise torch.OutOfMemoryError
        return [-item for item in items]

    assert halving(run, list(range(9))) == [-item for item in range(9)]
    with pytest.raises(torch.OutOfMemoryError):
        halving(run, [1, 99])


def test_a_folder_and_an_adapter_folder_load(model_folder, tmp_path, tokenizer):
    adapted = tiny.lora(LocalModel(model_folder).model)
    adapted.save_pretrained(tmp_path)
    texts = tiny.paragraphs()[:2]
    loaded = score_membership(tmp_path, texts)["min_k_prob"]
    assert loaded == pytest.approx(score_membership(adapted, texts, tokenizer=tokenizer)["min_k_prob"])
    assert loaded != pytest.approx(score_membership(model_folder, texts)["min_k_prob"])


def test_a_hub_model_is_reported_with_its_commit(model_folder, tmp_path, monkeypatch):
    repository, commit = tmp_path / "models--owner--model", "c0ffee" + "0" * 34
    shutil.copytree(model_folder, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert LocalModel("owner/model").describe()["revision"] == commit
    assert LocalModel(model_folder).describe()["revision"] is None


def test_a_cache_can_tell_adapters_apart(tokenizer):
    model = tiny.lora(tiny.model("llama"))
    model.add_adapter("other", model.active_peft_config)
    first = LocalModel(model, tokenizer).describe()
    model.set_adapter("other")
    assert LocalModel(model, tokenizer).describe() != first


def test_pickled_weights_are_not_opened(model, tokenizer, tmp_path):
    model.config.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(OSError, match="safetensors"):
        score_membership(tmp_path, ["Some text."], tokenizer=tokenizer)


def test_a_missing_tokenizer_is_named(model, tmp_path):
    model.save_pretrained(tmp_path)
    for source in (model, tmp_path):
        with pytest.raises(ValueError, match="tokenizer="):
            score_membership(source, ["Some text."])


@pytest.mark.parametrize("kind", ["bytes", "pieces"])
@torch.no_grad()
def test_a_bare_text_is_continued_greedily_with_its_leading_space(kind):
    model, tokenizer = tiny.model("llama"), tiny.tokenizer(kind)
    tokenizer.chat_template = "User: {{ messages[0].content }} Assistant:"
    texts = [" ".join(text.split()[:8]) for text in tiny.paragraphs()[:6]]
    found = LocalModel(model, tokenizer).continue_texts(texts, 4)
    for text, continuation in zip(texts, found, strict=True):
        ids = tokenizer(text).input_ids
        for _ in range(4):
            ids.append(model(torch.tensor([ids])).logits[0, -1].argmax().item())
        assert text + continuation == tokenizer.decode(ids)
    assert any(continuation.startswith(" ") for continuation in found)

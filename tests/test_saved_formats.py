"""What a release saved must open in every later one. The files in samples/v1 are never regenerated."""

import json
import shutil

import pytest
import tiny
import torch
from keyed import groups, selected, signal
from loopback import reply, serving
from transformers import AutoModelForCausalLM, Trainer

import hf_guard
from hf_guard import WatermarkKey, results
from hf_guard.backends.opening import open_model
from hf_guard.hub.cards import with_result
from hf_guard.watermark.schemes import scheme_of

V1 = tiny.SAMPLES / "v1"
GOLDEN = json.loads((V1 / "golden.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", ["ginsew", "published"])
def test_a_ginsew_key_gives_the_same_signals_and_finds_old_text(name):
    key, golden = WatermarkKey.load(V1 / f"{name}.key"), GOLDEN[name]
    assert key.fingerprint == golden["fingerprint"]
    assert groups(key, GOLDEN["words"]).tolist() == golden["groups"]
    assert signal(key, GOLDEN["words"]) == pytest.approx(golden["signal"], abs=1e-12)
    marked = hf_guard.GINSEWLogitsProcessor(key)(torch.tensor([[300]]), torch.arange(400.0)[None] / 100)
    assert marked[0, -8:].tolist() == pytest.approx(golden["logits"], abs=1e-5)
    assert hf_guard.detect_watermark(golden["texts"], key).verdict == "detected"


def test_a_drw_key_gives_the_same_signals():
    key = WatermarkKey.load(V1 / "drw.key")
    assert selected(key, GOLDEN["words"]).tolist() == GOLDEN["drw"]["selected"]
    assert signal(key, GOLDEN["words"]) == pytest.approx(GOLDEN["drw"]["signal"], abs=1e-12)


def test_a_cater_key_marks_the_same_words():
    key, golden = WatermarkKey.load(V1 / "cater.key"), GOLDEN["cater"]
    assert hf_guard.watermark_text(golden["text"], key) == golden["marked"] != golden["text"]
    assert hf_guard.detect_watermark([golden["marked"]], key).verdict == "detected"


def test_keys_whose_mark_a_student_learns_give_the_same_marks():
    golden = json.loads((V1 / "golden-students.json").read_text(encoding="utf-8"))
    assert hf_guard.watermark_text(GOLDEN["cater"]["text"], WatermarkKey.load(V1 / "shifted.key")) == golden["marked"]
    scheme, draws = scheme_of(WatermarkKey.load(V1 / "common-words.key"))
    signals, _ = scheme.signal(scheme.tables(draws), torch.arange(200, 400).view(20, 10))
    assert signals.tolist() == pytest.approx(golden["signals"], abs=1e-5)


def test_canaries_open():
    canaries = hf_guard.Canaries.load(V1 / "canaries.json")
    assert (canaries.texts, len(canaries.entries)) == (GOLDEN["canaries"], 257)


@pytest.mark.parametrize("damage", [{"prefix": None}, {"repeats": 1.5}, {"secret": 1234}])
def test_damaged_canaries_are_refused(tmp_path, damage):
    content = json.loads((V1 / "canaries.json").read_text())
    content["canaries"][0] |= damage
    (tmp_path / "canaries.json").write_text(json.dumps(content))
    with pytest.raises(ValueError, match="is damaged"):
        hf_guard.Canaries.load(tmp_path / "canaries.json")


@pytest.mark.parametrize(
    "name",
    [
        "membership",
        "ginsew",
        "cater",
        "tokens",
        "decop",
        "extraction",
        "memorization",
        "scan",
        "recited",
        "set",
        "planted",
        "run",
    ],
)
def test_a_result_opens_whole(name):
    saved, result = json.loads((V1 / f"{name}.json").read_text()), hf_guard.load_result(V1 / f"{name}.json")
    assert isinstance(result, getattr(results, saved.pop("type")))
    del saved["version"]
    assert {field: result.to_dict()[field] for field in saved} == saved


@pytest.mark.parametrize(
    ("name", "kind", "asks"),
    [
        ("membership", results.DocumentVerdict, "Was this text"),
        ("set", results.SetVerdict, "Was this set"),
        ("planted", results.PlantedLinesVerdict, "planted lines"),
        ("ginsew", results.WatermarkVerdict, "Is this output yours"),
        ("run", results.Results, "Would the model recite"),
    ],
)
def test_a_stored_result_gets_its_type_and_its_page(name, kind, asks):
    result = hf_guard.load_result(V1 / f"{name}.json")
    assert type(result) is kind
    assert asks in result.to_markdown()


@pytest.mark.slow
def test_a_checkpoint_resumes_with_its_mask_and_the_guard(tmp_path):
    folder = shutil.copytree(V1 / "checkpoint-2", tmp_path / "checkpoint-2")
    debap, guard = hf_guard.DEBAPCallback(percentile=50), hf_guard.MemorizationGuardCallback(detector=None)
    model, rows = AutoModelForCausalLM.from_pretrained(folder), [{"input_ids": GOLDEN["row"], "labels": GOLDEN["row"]}]
    arguments = tiny.arguments(tmp_path, max_steps=3, gradient_accumulation_steps=1, per_device_train_batch_size=1)
    Trainer(
        model, arguments, train_dataset=rows * 4, processing_class=tiny.tokenizer(pad=True), callbacks=[debap, guard]
    ).train(str(folder))
    assert debap.head_mask.tolist() == GOLDEN["mask"]
    assert guard.dropped_fraction == 0


def test_a_cache_opens_and_its_undated_answers_are_asked_for_again(tmp_path, monkeypatch):
    shutil.copy(V1 / "cache-v1.sqlite", tmp_path)
    with serving(lambda _: reply("Today's answer")) as (url, _):
        endpoint = open_model(hf_guard.OpenAIEndpoint("m", base_url=url, cache_dir=tmp_path))
        described = endpoint._identity() | {"base_url": "http://localhost:8000/v1"}
        monkeypatch.setattr(endpoint, "_identity", lambda: described)
        assert endpoint.generate(["A question"], 16) == ["Today's answer"]


def test_a_cards_section_is_still_replaced():
    card = with_result((V1 / "card.md").read_text(encoding="utf-8"), hf_guard.load_result(V1 / "memorization.json"))
    assert card.count("<!-- hf_guard:memorization -->") == card.count("  memorization:") == 1

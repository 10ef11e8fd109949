import contextlib
import dataclasses
import hashlib
import hmac
import json
import socket
from pathlib import Path

import classifiers
import pytest
import synonym_corpus
import tiny

from hf_guard import WatermarkKey, detect_distillation, detect_watermark, load_result
from hf_guard.files import digest
from hf_guard.watermark.evidence_file import save_evidence, verify_evidence

BEACON = "9f2c41d07be35a68c1d94e0b7a2f8356"
V1 = tiny.SAMPLES / "v1"


@pytest.fixture
def probed(run, model_folder, monkeypatch):
    """Evidence with both models' probabilities and unmarked word counts in it, under a key from a public value."""
    WatermarkKey.for_ginsew(model_folder, secret="open sesame", variant="layered").save("first.key")
    Path("commitment.txt").write_text(commitment := run("watermark", "commit", "--key", "first.key").split()[-1])
    published = ["--commitment", commitment, "--public-value", f" {BEACON}\n"]
    run("watermark", "derive", "api.key", "--key", "first.key", *published)
    monkeypatch.setattr("hf_guard.watermark.ginsew.scheme.FEWEST_UNMARKED_WORDS", 10)
    Path("unmarked.txt").write_text("\n".join(tiny.paragraphs()[20:40]), encoding="utf-8")
    tiny.model(seed=1).save_pretrained("reference")
    Path("prompts.txt").write_text("\n".join(text[:30] for text in tiny.paragraphs()[:12]), encoding="utf-8")
    options = ["--model", model_folder, "--reference-model", "reference", "--max-new-tokens", 8, "--json", "r.json"]
    options += ["--unmarked-answers", "unmarked.txt"]
    run("watermark", "probe", "prompts.txt", "--key", "api.key", *options, "--evidence", "e.json")
    return json.loads(Path("e.json").read_text())


def test_verify_needs_no_model_and_no_network(run, probed, monkeypatch):
    monkeypatch.setattr("hf_guard.backends.local.model.LocalModel.__init__", None)
    monkeypatch.setattr(socket, "socket", None)
    printed = run("watermark", "verify", "e.json", "--key", "api.key", "--json", "v.json")
    assert load_result("v.json").statistic == load_result("r.json").statistic != 0
    assert all(text in printed for text in (Path("commitment.txt").read_text()[17:], BEACON, "taken on trust"))
    assert "another key" in run("watermark", "verify", "e.json", "--key", "first.key", status=1)
    saved = json.loads(Path("api.key").read_text())
    assert probed["record"]["unmarked_counts"]
    assert b"open sesame".hex() not in Path("api.key").read_text()
    assert tiny.paragraphs()[20][:40] not in Path("e.json").read_text()
    for secret in (saved["secret"], saved["origin"]["secret"], "open sesame"):
        assert secret not in Path("e.json").read_text() + Path("verified.html").read_text() + printed


def test_changed_evidence_fails(run, probed):
    def swap_answers(content):
        content["record"]["answers"].reverse()

    def swap_answers_with_care(content):
        del content["record"]["suspect"], content["record"]["reference"]
        content["record_sha256"] = digest([content["record"]])

    changes = {
        "Its verdict": lambda content: content["result"].update(verdict="detected"),
        "Its p_value": lambda content: content["result"].update(p_value=1e-9),
        "were changed": swap_answers,
        "stored answers give": swap_answers_with_care,
        "another committed": lambda content: content["provenance"].update(public_value="0" * 32),
        "customers were tested": lambda content: content["provenance"].update(customers=3),
        "is damaged": lambda content: content.pop("prompts"),
    }
    for says, change in changes.items():
        change(content := json.loads(json.dumps(probed)))
        Path("changed.json").write_text(json.dumps(content))
        assert says in run("watermark", "verify", "changed.json", "--key", "api.key", status=1)


def test_whatever_an_edit_can_change_in_the_report_is_shown_as_unchecked(run, probed):
    def verified(content, name):
        Path(name).write_text(json.dumps(content))
        result = verify_evidence(name, WatermarkKey.load("api.key"))
        checked = {field: value for field, value in result.provenance.items() if field not in ("unchecked", "date")}
        return dataclasses.replace(result, provenance=checked), result

    genuine, edits_that_verify = verified(probed, "genuine.json")[0], []
    for field in [*probed["provenance"], "a new field"]:
        with contextlib.suppress(ValueError):
            edited = probed | {"provenance": probed["provenance"] | {field: "forged"}}
            checked, whole = verified(edited, f"{field}.json")
            assert checked == genuine
            assert all("unchecked" in line.lower() for line in whole.to_markdown().splitlines() if "forged" in line)
            edits_that_verify.append(field)
    assert {"model", "date"} <= set(edits_that_verify)


@pytest.mark.parametrize("auto", ["AutoModelForSequenceClassification", "AutoModelForTokenClassification"])
def test_a_classifiers_evidence_verifies_until_it_is_changed(auto, tmp_path):
    (model, key), prompts = classifiers.classifier(auto), classifiers.TEXTS[:40]
    reference, _ = classifiers.classifier(auto)
    reference.classifier.weight.data *= 2
    options = {"tokenizer": tiny.tokenizer(pad=True), "reference_model": reference, "evidence": tmp_path / "e.json"}
    result = detect_distillation(model, key, prompts, **options)
    record = json.loads((tmp_path / "e.json").read_text())["record"]
    with pytest.raises(FileExistsError):
        detect_distillation(lambda _: pytest.fail("It was asked."), key, prompts, **options)
    assert verify_evidence(tmp_path / "e.json", key).statistic == result.statistic != 0
    for *_, probabilities in record["answers"][::2]:
        probabilities.append(probabilities.pop(0))
    save_evidence(tmp_path / "changed.json", result, prompts, record)
    with pytest.raises(ValueError, match="stored answers give"):
        verify_evidence(tmp_path / "changed.json", key)
    for rows in record.values():
        rows[0][1] = 10_000  # no such token
    save_evidence(tmp_path / "damaged.json", result, prompts, record)
    with pytest.raises(ValueError, match="is damaged"):
        verify_evidence(tmp_path / "damaged.json", key)


def test_a_derived_key_follows_its_formula_and_the_report_says_so(tmp_path):
    first = WatermarkKey.load(V1 / "ginsew.key").with_secret("s")
    derived = first.with_public_value(BEACON, commitment=first.fingerprint)
    expected = first.with_secret(hmac.digest(b"s", b"public value\0" + BEACON.encode(), "sha256"))
    assert derived.fingerprint == expected.fingerprint
    reports = [detect_watermark(tiny.paragraphs()[:2], key).to_markdown() for key in (derived, expected)]
    assert [("From a public value" in text, "free choice" in text) for text in reports] == [
        (True, False),
        (False, True),
    ]
    with pytest.raises(ValueError, match="Paste all"):
        first.with_public_value("42")

    derived.save(tmp_path / "a.key")
    saved = json.loads((tmp_path / "a.key").read_text()) | {"secret": b"shopped for".hex()}
    content = {name: value for name, value in saved.items() if name not in ("format", "version", "checksum")}
    saved["checksum"] = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    (tmp_path / "a.key").write_text(json.dumps(saved))
    with pytest.raises(ValueError, match="does not follow"):
        WatermarkKey.load(tmp_path / "a.key")


def test_a_verifier_learns_no_other_key(tmp_path):
    first = WatermarkKey.load(V1 / "ginsew.key").with_secret("s")
    commitments = [first.new_commitment() for _ in range(2)]
    for number, commitment in enumerate(commitments):
        first.with_public_value(BEACON, commitment=f" {commitment}\n").save(tmp_path / f"{number}.key")
        label, fingerprint = commitment.split("-")
        held = bytes.fromhex(json.loads((tmp_path / f"{number}.key").read_text())["origin"]["secret"])
        assert held == hmac.digest(b"s", f"commitment\0{label}".encode(), "sha256")
        assert first.with_secret(held).fingerprint == fingerprint
    assert commitments[0][17:] != commitments[1][17:]
    for wrong in (commitments[0][1:], commitments[0][17:], first.with_secret().new_commitment(), ""):
        with pytest.raises(ValueError, match="not made with this key"):
            first.with_public_value(BEACON, commitment=wrong)
    with pytest.raises(ValueError, match="what you published"):
        first.with_public_value(BEACON)


def test_the_committed_sample_verifies():
    result = verify_evidence(V1 / "evidence.json", WatermarkKey.load(V1 / "derived.key"))
    assert (result.p_value, result.provenance["public_value"]) == (pytest.approx(0.004873, rel=1e-3), BEACON)


@pytest.mark.slow
@pytest.mark.parametrize(("order", "shift", "blind"), [(1, 0, True), (1, 0.5, False), (0, 0, False)])
def test_a_mark_that_students_do_not_learn_reassures_nobody(order, shift, blind):
    key, texts = synonym_corpus.fitted("bytes", order, shift)[0], synonym_corpus.corpus(1, 20)
    result = detect_distillation(lambda _: texts, key, ["?"] * 20)
    assert (result.verdict, "says nothing about a student" in result.summary) == ("inconclusive", blind)
    assert ("more are needed" in result.summary) != blind


@pytest.mark.parametrize("name", ["layered-evidence", "layered-evidence-alone"])
def test_the_layered_samples_verify(name):
    assert verify_evidence(V1 / f"{name}.json", WatermarkKey.load(V1 / "layered.key")).verdict == "detected"


@pytest.mark.parametrize(("name", "uses"), [("shifted", 231), ("one-word", 196)])
def test_a_cater_sample_verifies_by_the_test_of_its_own_key(name, uses):
    """Both hold quoted speech, which only the first key counts."""
    result = verify_evidence(V1 / f"{name}-evidence.json", WatermarkKey.load(V1 / f"{name}.key"))
    assert (result.verdict, result.num_samples) == ("detected", uses)

import base64
import dataclasses
import io
import json
import re
import runpy
import subprocess
import sys
import zipfile

import huggingface_hub
import pytest
import tiny
from huggingface_hub import ModelCard
from loopback import serving

from hf_guard import detect_training_set, load_result
from hf_guard.hub.cards import with_result
from hf_guard.hub.spaces import plan, wheel
from hf_guard.report.contents import pages_of

CARD = "---\nlicense: mit  # keep this\ntags: [a, b]\n---\n\n# My model\n\nSome words.\n"
SHA = "a" * 40


def sample(name):
    return load_result(tiny.SAMPLES / "v1" / f"{name}.json")


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A Hub that has the model me/model, and records what is committed to each repository."""
    commits = {}

    def respond(request):
        path = request.path.partition("?")[0]
        if path.endswith("/repos/create"):
            if (asked := json.loads(request.body))["organization"] == "free" and asked["sdk"] != "static":
                return 402, {"error": "Payment required"}
            return 200, {"url": f"{url}/spaces/me/{json.loads(request.body)['name']}"}
        if "/preupload/" in path:
            files = json.loads(request.body)["files"]
            return 200, {"files": [{"path": f["path"], "uploadMode": "regular", "shouldIgnore": False} for f in files]}
        if "/commit/" in path:
            header, *files = (json.loads(line)["value"] for line in request.body.splitlines())
            uploaded = {file["path"]: base64.b64decode(file["content"]) for file in files}
            commits[path.removesuffix("/commit/main")] = uploaded | {"parent": header.get("parentCommit")}
            return 200, {"commitUrl": f"{url}/me/model/commit/{SHA}", "commitOid": SHA}
        if path.endswith("/validate-yaml"):
            return 200, {}
        if path == f"/me/model/resolve/{SHA}/README.md":
            return 200, CARD.encode(), {"x-repo-commit": SHA, "etag": '"1"'}
        if path in ("/api/models/me/model", *commits):
            return 200, {"id": "me/model", "sha": SHA, "siblings": [{"rfilename": "README.md"}]}
        return 404, {}, {"x-error-code": "RepoNotFound"}

    with serving(respond) as (url, requests):
        settings = {"ENDPOINT": url, "HF_HUB_OFFLINE": False, "HF_HUB_CACHE": str(tmp_path / "hub")}
        settings["HUGGINGFACE_CO_URL_TEMPLATE"] = url + "/{repo_id}/resolve/{revision}/{filename}"
        for name, value in settings.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        yield commits, requests


def test_publishing_the_spaces(run, hub):
    commits, requests = hub
    assert "nothing was uploaded" in run("hub", "publish", "me", "--dry-run")
    assert not requests
    run("hub", "publish", "me")
    assert list(commits) == [f"/api/spaces/me/{name}" for name in ("min_k_prob", "de_cop", "hf-guard")]
    for path, files in commits.items():
        assert {"app.py", "README.md", wheel()[0]} <= files.keys()
        assert f"{path.removeprefix('/api')}/resolve/main/{wheel()[0]}" in files["requirements.txt"].decode()
    assert {"style.css", "_manual/README.md", "_manual/docs/hub.md"} <= commits["/api/spaces/me/hf-guard"].keys()
    assert "--replace" in run("hub", "publish", "me", status=1)


def test_a_free_account_is_told_to_publish_static_spaces(run, hub):
    commits, _ = hub
    assert re.search("paid plan.*--static", run("hub", "publish", "free", status=1), re.DOTALL)
    run("hub", "publish", "free", "--static")
    for name in ("min_k_prob", "de_cop"):
        files = commits.pop(f"/api/spaces/free/{name}")
        assert files[f"{name}.py"] == (tiny.ROOT / "metrics" / name / f"{name}.py").read_bytes()
        assert ModelCard(files["README.md"].decode()).data["sdk"] == "static"
        assert b"<h1>" in files["index.html"]
    assert not commits


@pytest.mark.slow
def test_the_uploaded_wheel_installs_and_carries_the_metrics(tmp_path):
    name, content = wheel()
    (tmp_path / name).write_bytes(content)
    install = ["-m", "pip", "install", "--no-index", "--no-deps", "--no-compile", "--target", "site", name]
    subprocess.run([sys.executable, *install], cwd=tmp_path, check=True)
    program = "from hf_guard.hub.registration import carried; print(*carried('metrics').glob('*/de_cop.py'))"
    found = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path / "site", text=True)
    assert found.strip() == str(tmp_path / "site/hf_guard/hub/_metrics/de_cop/de_cop.py")
    source = {p for p in (tiny.ROOT / "hf_guard").rglob("*") if p.is_file() and "__pycache__" not in p.parts}
    assert {p.relative_to(tiny.ROOT).as_posix() for p in source} <= set(zipfile.ZipFile(io.BytesIO(content)).namelist())


def test_a_result_goes_to_a_hub_card_on_top_of_the_commit_that_was_read(run, hub):
    commits, _ = hub
    run("hub", "card", tiny.SAMPLES / "v1/memorization.json", "me/model", "--dry-run")
    assert not commits
    run("hub", "card", tiny.SAMPLES / "v1/memorization.json", "me/model")
    expected = with_result(CARD, sample("memorization")).encode()
    assert commits == {"/api/models/me/model": {"README.md": expected, "parent": SHA}}


@pytest.mark.parametrize("card", [CARD, CARD.replace("\n", "\r\n"), "# No metadata", ""])
def test_a_card_keeps_the_rest_and_replaces_its_own_section(card):
    result = sample("memorization")
    first = with_result(with_result(card, result), sample("membership")) + "Added later.\n"
    second = with_result(first, dataclasses.replace(result, exposure=7.25))
    assert set(card.splitlines()) | {"Added later."} <= set(second.splitlines())
    assert second.count("<!-- hf_guard:") == 2
    assert with_result(second, result) == first
    metadata = ModelCard(second).data["hf_guard"]
    assert (metadata["memorization"]["exposure"], metadata["min_k_prob"]["alpha"]) == (7.25, 0.05)


def test_the_published_manual_installs_the_published_wheel(tmp_path):
    for name, content in plan("me", ["hf-guard"])["me/hf-guard"].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    pytest.importorskip("starlette")
    manual = runpy.run_path(str(tmp_path / "manual.py"))
    assert f'/spaces/me/hf-guard/resolve/main/{wheel()[0]}"' in manual["how_to_install"]()
    assert all(path.is_relative_to(tmp_path / "_manual") for path in manual["FILES"].values())


def test_no_text_and_no_file_name_reaches_a_card():
    extraction, membership, cater = map(sample, ("extraction", "membership", "cater"))
    card = with_result(with_result(with_result("", extraction), membership), cater)
    assert extraction.spans[0]["text"].strip() not in card
    assert membership.details["document"] not in card.replace("the document", "")
    assert cater.details["examples"][0][0].strip() not in card
    with pytest.raises(ValueError, match="describes private text"):
        with_result("", sample("tokens"))


def test_no_private_path_or_address_reaches_a_card():
    result = sample("membership")
    private = result.provenance | {"model": {"name": "/home/me/unreleased", "base_url": "http://10.0.0.7/v1"}}
    card = with_result("", dataclasses.replace(result, provenance=private))
    assert result.provenance["document_sha256"] in card
    assert not {"unreleased", "10.0.0.7"} & set(re.findall(r"[\w.]+", card))


def test_no_title_of_a_set_reaches_a_card(model, tokenizer):
    texts = tiny.paragraphs()[:20]
    titles = {f"Unannounced {at}": text for at, text in enumerate([*texts[:10], texts[0]])}
    result = detect_training_set(model, titles, unseen_documents=texts[10:], tokenizer=tokenizer)
    assert "Unannounced" in result.summary
    assert "Unannounced" not in (card := with_result("", result))
    assert "AUC" in card


@pytest.mark.parametrize("name", ["membership", "ginsew", "cater", "decop", "extraction", "memorization", "recited"])
def test_nothing_outside_the_allowed_list_reaches_a_card(name):
    result = sample(name)
    extra = {"new_fact": "PRIVATE", "new_sha256": "PRIVATE", "settings": {"column": "PRIVATE", "k": 0.2}}
    changes = {"caveats": ("PRIVATE",), "provenance": result.provenance | extra}
    if hasattr(result, "details"):
        named = {"document": "PRIVATE", "much_shorter_documents": ["PRIVATE"], "customers": ["PRIVATE"]}
        changes |= {"summary": "PRIVATE", "details": result.details | named | {"customer_p_values": [0.001]}}
    if name == "recited":
        masked = {"shape": "PRIVATE", "kind": "PRIVATE", "row": 987654, "number": 987654, "recited": True}
        changes["secrets"] = [secret | masked for secret in result.secrets]
    result = dataclasses.replace(result, **changes)
    assert "PRIVATE" in result.to_markdown()
    card = with_result("", result)
    assert "PRIVATE" not in card
    assert "987654" not in card
    assert pages_of(result)[0].answer in card

"""Where the values may and may not appear, and the `scan` command."""

import json
import re
import stat
from pathlib import Path

import pytest
import support
import tiny
from loopback import two_processes
from support import HOTLINE, chat, scan

from hf_guard import Secrets, load_result
from hf_guard.memorization.secrets import findings_of


def test_only_the_private_files_hold_the_values(tmp_path):
    secrets = scan(
        [*support.tickets(), chat("<b>I am Okafor</b>", "Hi")], subject_column="customer", ignore=[re.compile("x")]
    )
    for name in ("report.html", "report.md", "secrets.json"):
        secrets.save(tmp_path / name)
    shown = f"{secrets!r} {secrets.to_dict()} {secrets._repr_html_()}"
    shown += "".join(path.read_text() for path in tmp_path.glob("report*"))
    assert not [value for value in secrets.values if value in shown]

    secrets.save_review(review := tmp_path / "review.html")
    assert all(f">{value}</mark>" in review.read_text() for value in secrets.values)
    assert "&lt;b&gt;I am <mark" in review.read_text()
    assert {stat.S_IMODE(path.stat().st_mode) for path in (review, tmp_path / "secrets.json")} == {0o600}
    with pytest.raises(FileExistsError):
        secrets.save(tmp_path / "secrets.json")
    with pytest.raises(FileExistsError):
        secrets.save_review(tmp_path / "report.html")


def test_what_is_saved_loads_past_the_limit_on_other_files(tmp_path, monkeypatch):
    secrets = scan(
        support.tickets(),
        also=["Yours", re.compile(r"c\d+", re.I)],
        ignore=["ip"],
        subject_column="customer",
        detector=None,
    )
    secrets.save(path := tmp_path / "secrets.json")
    monkeypatch.setattr("hf_guard.files.MAX_FILE_BYTES", 100)
    assert findings_of(Secrets.load(path)) == findings_of(secrets)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"findings": [{"value": "x"}]}))
    with pytest.raises(ValueError, match="is damaged"):
        Secrets.load(path)


def test_version_1_opens_whole(tmp_path):
    secrets = Secrets.load(tiny.SAMPLES / "v1" / "secrets.json")
    assert secrets.values == ["212-318-4410", "ana@mail.example"]
    rows = [secret.record.content for secret in findings_of(secrets).secrets]
    assert rows == [chat("Hi", "Yours is 212-318-4410"), {"text": "Write to ana@mail.example"}]
    then, now = json.loads((tiny.SAMPLES / "v1" / "scan.json").read_text()), secrets.to_dict()
    assert all(
        old.items() <= new.items() for old, new in zip(then.pop("most_repeated"), now["most_repeated"], strict=True)
    )
    assert then.items() <= now.items()
    secrets.save(tmp_path / "again.json")
    assert not findings_of(Secrets.load(tmp_path / "again.json")).has_whole_rows


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_later_versions_open_whole(version):
    findings = findings_of(Secrets.load(tiny.SAMPLES / version / "secrets.json"))
    assert {one.value: one.kind for one in findings.secrets} == {"212-318-4410": "phone", "zq/17": "own"}
    assert findings.secrets[0].record.content == chat("Hi", f"Yours is 212-318-4410, ours {HOTLINE}", who="0")
    assert [(one.value, one.subjects) for one in findings.items if one.decision == "company"] == [(HOTLINE, 5)]
    assert (findings.policy.private, findings.policy.allowed_kinds) == ([re.compile(r"zq/\d+")], {"ip"})
    report = load_result(tiny.SAMPLES / version / "scan.json").to_markdown()
    assert "| phone | 000-000-0000 | 6 | Answers give it, unprompted, to" in report


def test_the_command_reads_named_columns_and_the_users_own_secrets(run):
    Path("notes.csv").write_text("Export\nNote;Text\nBluebird zq/1;Call 212-318-4410\n")
    Path("own.txt").write_text("Bluebird\n\n")
    command = ["scan", "notes.csv", "--detector", "none"]
    assert "1 private value found by patterns alone" in run(*command, "--review", "review.html", "--secrets", "s.json")
    assert "212-318-4410" in Path("review.html").read_text() and "4410" not in Path("scan.html").read_text()
    assert "Add --replace" in run(*command, "--secrets", "s.json", status=1)
    printed = run(*command, "--column", "note", "--also", "own.txt", "--pattern", r"zq/\d")
    assert (
        "Kind: own; Values: 2" in printed and "row 3" in Path("scan.html").read_text() and "Kind: phone" not in printed
    )
    assert "No secret found" in run(*command, "--ignore-pattern", r"\d[\d-]+")
    assert "no regular expression" in run(*command, "--pattern", "(", status=1)


def test_a_table_needs_no_usual_column(run):
    Path("mail.csv").write_text("Our export\n\nFrom;Body\nana@mail.example;Call 212-318-4410\n")
    assert "2 private values" in run("scan", "mail.csv", "--detector", "none")


@pytest.mark.parametrize("name", ["big.jsonl", "big.csv"])
def test_a_file_past_the_limit_on_whole_files_is_streamed(run, monkeypatch, name):
    lines = [json.dumps({"text": row["phone"]}) if "json" in name else row["phone"] for row in support.tickets()]
    Path(name).write_text("\n".join(lines if "json" in name else ["text", *lines]))
    for module in ("files", "readers.archives"):
        monkeypatch.setattr(f"hf_guard.{module}.MAX_FILE_BYTES", 100)
    assert "24 private values" in run("scan", name, "--detector", "none")


@pytest.mark.slow
def test_two_processes_write_one_clean_copy(tmp_path):
    rows = support.tickets(customers=1200)
    (data := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    two_processes("-m", "hf_guard.cli", "clean", data, "-o", copy := tmp_path / "copy.jsonl", "--detector", "none")
    cleaned = [json.loads(line) for line in copy.read_text().splitlines()]
    assert [row["customer"] for row in cleaned] == [row["customer"] for row in rows]
    assert all(new["phone"] != old["phone"] for new, old in zip(cleaned, rows, strict=True))

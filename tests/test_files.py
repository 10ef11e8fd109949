import errno
import json
import os
import shutil
import subprocess
import sys

import pytest
import tiny

from hf_guard import Canaries, Secrets, WatermarkKey, files, load_result

V1 = tiny.SAMPLES / "v1"


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path, monkeypatch, failure):
    def fail(_):
        raise failure

    files.write_text(tmp_path / "a", "old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        files.write_text(tmp_path / "a", "new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "big").open("wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(ValueError, match="the limit is"):
        files.read_text(tmp_path / "big")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named_as_the_cause(tmp_path, encoding):
    (tmp_path / "a").write_text("café au lait", encoding=encoding)
    with pytest.raises(ValueError, match="not UTF-8"):
        files.read_text(tmp_path / "a")


def test_a_full_disk_names_the_path(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"result\.json could not be saved: No space left"):
        load_result(V1 / "decop.json").save(tmp_path / "result.json")


@pytest.mark.parametrize("name", ["k.json", "k.html", "k.md", "k.txt"])
@pytest.mark.parametrize("sample", ["ginsew.key", "secrets.json", "canaries.json", "evidence.json", "card.md"])
def test_a_result_replaces_no_key_secrets_canaries_or_manuscript(tmp_path, sample, name):
    shutil.copy(V1 / sample, tmp_path / name)
    with pytest.raises(FileExistsError, match=name):
        load_result(V1 / "decop.json").save(tmp_path / name)
    assert (tmp_path / name).read_bytes() == (V1 / sample).read_bytes()


@pytest.mark.parametrize("form", ["as saved", "cut short", "reformatted"])
def test_a_key_is_not_replaced_even_on_request(tmp_path, form):
    text = (V1 / "ginsew.key").read_text()
    reformatted = json.dumps(dict(reversed(json.loads(text).items())), indent=2)
    (tmp_path / "k").write_text({"as saved": text, "cut short": text[:500], "reformatted": reformatted}[form])
    with pytest.raises(FileExistsError, match="key file"):
        files.write_text(tmp_path / "k", "new")
    with pytest.raises(FileExistsError, match="key file"):
        files.check_writable(tmp_path / "k", kind="report", replace=True)


@pytest.mark.parametrize("name", ["r.json", "r.html", "r.md"])
def test_a_result_replaces_an_earlier_one(tmp_path, name):
    load_result(V1 / "decop.json").save(tmp_path / name)
    earlier = (tmp_path / name).read_bytes()
    load_result(V1 / "tokens.json").save(tmp_path / name)
    assert (tmp_path / name).read_bytes() != earlier


def test_an_output_is_ours_until_it_is_edited_and_only_for_its_kind(tmp_path):
    path = tmp_path / "copy.csv"
    files.write_text(path, "text\nfirst\n", kind="copy", secret=True)
    files.write_text(path, "text\nsecond\n", kind="copy", secret=True)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("text\nsecond\n", 0o600)
    with pytest.raises(FileExistsError):
        files.write_text(path, "", kind="scores")
    path.write_text("text,label\nsecond,1\n")
    with pytest.raises(FileExistsError):
        files.write_text(path, "", kind="copy")


@pytest.mark.parametrize("during", ["the work", "the save"])
def test_a_file_that_appears_after_the_check_is_kept(tmp_path, during):
    files.check_writable(path := tmp_path / "a.csv", kind="copy", replace=False)
    if during == "the work":
        path.write_text("mine")
    with pytest.raises(FileExistsError, match="add --replace"), files.atomic_path(path) as partial:
        partial.write_text("ours")
        path.write_text("mine")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.csv": "mine"}


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode_and_is_never_more_open(tmp_path, mode):
    files.write_text(path := tmp_path / "a.csv", "old", kind="copy")
    path.chmod(mode)
    with files.atomic_path(path, kind="copy") as partial:
        assert partial.stat().st_mode & 0o777 & ~mode == 0
        partial.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)


def test_an_input_is_known_under_any_name(tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/a.txt").write_text("mine")
    (tmp_path / "link").symlink_to(tmp_path / "set")
    for source in ("set", "link", "set/a.txt", "link/../set/a.txt"):
        for target in ("set/a.txt", "link/a.txt"):
            with pytest.raises(FileExistsError, match="is an input"):
                files.check_writable(tmp_path / target, inputs=[None, "hub/id", tmp_path / source], replace=True)
    files.check_writable(tmp_path / "set/new.txt", inputs=[tmp_path / "set"])


@pytest.mark.slow
def test_what_a_killed_save_left_is_gone_after_the_next(tmp_path):
    program = (
        "import os\nfrom hf_guard.files import atomic_path\n"
        "with atomic_path('secrets.json', secret=True) as partial:\n"
        "    partial.write_text('212-555-0142')\n    os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 9
    assert len(list(tmp_path.iterdir())) == 1
    files.write_text(tmp_path / "other.json", "{}")
    assert [path.name for path in tmp_path.iterdir()] == ["other.json"]


def test_a_save_in_progress_and_other_programs_files_are_left_alone(tmp_path):
    (tmp_path / ".download.partial").write_text("theirs")
    with files.atomic_path(tmp_path / "slow") as partial:
        partial.write_text("whole")
        files.write_text(tmp_path / "quick", "")
    assert (tmp_path / "slow").read_text() == "whole"
    assert (tmp_path / ".download.partial").exists()


def test_raising_one_formats_version_leaves_the_others_and_its_own_old_files(tmp_path, monkeypatch):
    raised = files.FORMAT_VERSIONS["canaries"] + 1
    with monkeypatch.context() as patch:
        patch.setitem(files.FORMAT_VERSIONS, "canaries", raised)
        Canaries.load(V1 / "canaries.json").save(tmp_path / "new.json")
        assert json.loads((tmp_path / "new.json").read_text())["version"] == raised
        WatermarkKey.load(V1 / "ginsew.key").save(tmp_path / "key")
        assert Secrets.load(V1 / "secrets.json").values
        assert load_result(V1 / "decop.json").scores
    assert WatermarkKey.load(tmp_path / "key").scheme == "ginsew"
    with pytest.raises(ValueError, match="Upgrade hf_guard"):
        Canaries.load(tmp_path / "new.json")

import errno
import os

import pytest

from hf_guard import files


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

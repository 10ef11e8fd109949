"""A clean copy differs from its source only where a private value stood, in every field and type."""

import datetime
import re
import subprocess
import sys
import time
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet
import pytest
import support
from generated_tables import IN_TEXT, bytes_of, write_generated
from support import chat

CARD = "4111111111111111"
SEEDS = range(4)


def copy_of(run, source, *options):
    Path("ignore.txt").write_text("username\npassage")  # the tables hold "@home", and few words
    path = source.with_name(f"copy-{source.name}")
    run("clean", source, "-o", path, "--detector", "none", "--ignore", "ignore.txt", *options)
    return path


@pytest.mark.parametrize("name", IN_TEXT)
def test_a_table_comes_back_byte_for_byte_but_for_its_planted_values(run, tmp_path, name):
    for seed in SEEDS:
        harmless = write_generated(tmp_path / "harmless", name, seed)
        assert bytes_of(copy_of(run, harmless)) == bytes_of(harmless)
        planted = write_generated(tmp_path / "planted", name, seed, f"card {CARD} ok")
        copy = bytes_of(copy_of(run, planted))
        assert CARD.encode() not in copy
        assert re.sub(rb"card \d{16}", f"card {CARD}".encode(), copy) == bytes_of(planted)


def test_a_parquet_file_keeps_its_types_and_loses_its_planted_values(run, tmp_path):
    for seed in SEEDS:
        harmless = write_generated(tmp_path / "harmless", "typed.parquet", seed)
        assert (
            pyarrow.parquet.read_table(copy_of(run, harmless)).to_pylist()
            == pyarrow.parquet.read_table(harmless).to_pylist()
        )
        planted = write_generated(tmp_path / "planted", "typed.parquet", seed, f"card {CARD} ok")
        source, copy = (
            pyarrow.parquet.read_table(path).drop_columns("blob") for path in (planted, copy_of(run, planted))
        )
        assert copy.schema == source.schema and CARD not in repr(copy.to_pylist())
        assert re.sub(r"card \d{16}", f"card {CARD}", repr(copy.to_pylist())) == repr(source.to_pylist())


@pytest.mark.parametrize(
    "cell", [51234.56, 1e-07, Decimal("51234.56"), b"Okafor", datetime.datetime(1985, 3, 14, 8), 34]
)
def test_a_private_column_of_any_type_is_swapped(cell):
    [copy] = support.cleaned([{"text": "hi", "salary": cell}], private_columns=["salary"])
    assert copy["salary"] != cell and type(copy["salary"]) is type(cell) and copy["text"] == "hi"


@pytest.mark.parametrize("cell", [True, b"\xff\xfe", datetime.time(8)])
def test_a_private_column_with_no_stand_in_is_refused_by_name(cell):
    with pytest.raises(ValueError, match="column 'status' holds a value of the type"):
        support.cleaned([{"text": "hi", "status": cell}], private_columns=["status"])


def test_a_found_value_goes_from_every_field():
    message = {"role": "user", "id": f"m-{CARD}", "content": f"https://a.example/pay/{CARD}?to=42+Maple+Street"}
    rows = [chat(f"My card is {CARD}", "Ship to 42 Maple Street"), {"n": int(CARD), "messages": [message]}]
    assert not re.search(f"{CARD}|Maple", repr(support.cleaned(rows)))


def test_a_short_number_goes_from_its_own_column_and_from_no_other():
    [copy] = support.cleaned(
        [{"age": 34, "pin": 4821, "stars": 34, "views": 4821, "text": "34 or 4821"}], private_columns=["age", "pin"]
    )
    assert (copy["stars"], copy["views"], copy["text"]) == (34, 4821, f"34 or {copy['pin']}")
    assert copy["age"] != 34 and copy["pin"] != 4821


def test_the_review_page_shows_rows_before_and_after(run):
    Path("a.txt").write_text("Call 212-318-4410 now\n")
    run("clean", "a.txt", "-o", "b.txt", "--detector", "none", "--review", "review.html")
    page = re.sub("<[^>]*>", "", Path("review.html").read_text())
    assert "BeforeCall 212-318-4410 now" in page and f"After{Path('b.txt').read_text().strip()}" in page


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")
def test_workers_end_with_their_parent(tmp_path):
    script = f"""
import os, pathlib, time
from hf_guard.memorization import workers
workers.worker_count, workers._TASKS_BEFORE_WORKERS = lambda: 2, 0
def work(_):
    pathlib.Path({str(tmp_path)!r}, str(os.getpid())).touch()
    time.sleep(60)
list(workers.in_workers(work, range(9)))
"""

    def wait_until(holds):
        assert any(holds() or time.sleep(0.1) for _ in range(300))

    def is_running(pid):
        try:
            return Path("/proc", pid, "stat").read_text().split()[2] != "Z"
        except OSError:
            return False

    with subprocess.Popen([sys.executable, "-c", script]) as parent:
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        parent.terminate()
    wait_until(lambda: not any(is_running(path.name) for path in tmp_path.iterdir()))

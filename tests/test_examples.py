"""The README's code and the examples, on the pretrained models that they name."""

import random
import re
import runpy

import light_space
import pytest
import tiny
from transformers import set_seed

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("secrets.token_bytes", lambda count: b"k" * count)
    monkeypatch.setattr("secrets.token_hex", lambda count: "0" * count)
    set_seed(0)


def test_readme():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (tiny.ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL):
        exec(block, names)
    famous, made_up = names["found"]["scores"]
    assert famous > made_up
    assert names["result"].verdict == "detected"
    assert (names["debap"].head_mask == 0).sum() == 8


@pytest.mark.parametrize(
    ("script", "holds"),
    [
        ("audit_document", lambda result: (result.verdict, result.num_samples) == ("not_detected", 19)),
        ("mark_generation", lambda result: result.verdict == "detected"),
        ("mark_finished_text", lambda result: result.verdict == "detected"),
        ("mark_classifier", lambda result: result.verdict == "detected"),
        ("guard_training", lambda result: result.extraction_rate == 0),
    ],
)
def test_example(script, holds):
    assert holds(runpy.run_path(str(tiny.ROOT / "examples" / f"{script}.py"))["result"])


def test_demo(tmp_path, model_folder, capsys, monkeypatch):
    """On a two-layer model, since `make demo` itself takes minutes."""
    main = runpy.run_path(str(tiny.ROOT / "examples" / "demo.py"))["main"]
    main.__globals__["MODEL"] = model_folder
    monkeypatch.setattr("secrets.token_bytes", random.Random(0).randbytes)  # two keys must differ
    monkeypatch.setattr("help_desk.MODEL", model_folder)
    monkeypatch.setattr("help_desk.DETECTOR", light_space.find_names)
    main()
    stories = r"A new text: .*their key: Detected.*another key: Not detected.*masked 1 .*"
    stories += r"The guard: [^\n]*Recites 0 of [1-9]\d private values. Passes the gate"
    assert re.search(stories, capsys.readouterr().out, re.DOTALL)
    assert (tmp_path / "demo.html").read_text().count("<summary>Its report") == 8


def test_the_benchmark_tables_follow_from_the_saved_results(monkeypatch):
    folder = tiny.ROOT / "benchmarks" / "tables"
    monkeypatch.syspath_prepend(folder)
    page = (tiny.ROOT / "docs" / "benchmarks.md").read_text(encoding="utf-8")
    emptied = re.sub(r"(<!-- table: \w+ -->\n).*?(?=<!-- end -->)", r"\1", page, flags=re.DOTALL)
    assert runpy.run_path(str(folder / "__main__.py"))["with_tables"](emptied) == page != emptied

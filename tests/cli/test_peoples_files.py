"""Commands on files as people have them. Nothing is lost, and a cheap mistake costs no slow import."""

import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
import tiny
import torch

from hf_guard import WatermarkKey, detect_training_data, detect_watermark, load_result, watermark_text
from hf_guard.readers.tables import read_table, write_table

KEYS, TEXTS = tiny.SAMPLES / "v1", tiny.paragraphs()[:30]


def test_the_audit_says_what_it_read(run, model_folder):
    Path("book.html").write_text("<title>No</title><p>It was a <i>cold</i> day.</p>")
    printed = run("audit", "book.html", "--model", model_folder)
    assert "Read book.html: 5 words" in printed
    assert "Too little prose to tell" in Path("audit.html").read_text()


def test_a_licence_and_wrapping_change_no_verdict(model_folder):
    document, *unseen = [f"{text[:150]} " + "\u6cb3\u6c34\u5f88\u51b7" * 10 for text in tiny.paragraphs()[:20]]
    wrapped = document.replace("\u51b7\u6cb3", "\u51b7\n\u6cb3")
    licensed = f"{TEXTS[25]}\n*** START OF THE PROJECT GUTENBERG EBOOK X ***\n{document}"
    results = [
        detect_training_data(model_folder, text, unseen_documents=unseen) for text in (document, wrapped, licensed)
    ]
    assert len({(result.statistic, result.p_value) for result in results}) == 1


@pytest.mark.parametrize(
    ("command", "name", "content"),
    [
        (["score", "in.txt"], "mine.csv", "name,total\nrent,900\n"),
        (["score", "in.txt"], "mine.csv", "text,label\nMy labels took a week.,1\n"),
        (["score", "in.txt"], "mine.jsonl", "not even JSON"),
        (["audit", "in.txt"], "mine.html", "<!doctype html><p>My home page"),
    ],
)
def test_only_our_own_output_is_replaced(run, model_folder, command, name, content):
    Path("in.txt").write_text(TEXTS[0], encoding="utf-8")
    Path(name).write_text(content)
    command = [*command, "--model", model_folder, "-o", name]
    assert "--replace" in run(*command, status=1)
    assert Path(name).read_text() == content
    run(*command, "--replace")
    run(*command)
    assert Path(name).read_text(encoding="utf-8") != content


def test_score_reads_every_file_of_a_folder(run, model_folder):
    Path("texts").mkdir()
    for name, text in zip(("a.md", "train-ride.txt"), ("A first text.", "A second text."), strict=True):
        Path("texts", name).write_text(text)
    run("score", "texts", "--model", model_folder)
    assert read_table("scores.csv", "text").texts("text") == ["A first text.", "A second text."]


def test_score_joins_a_question_its_choices_and_its_answer(run, model_folder):
    row = {"question": "Which is a river?", "choices": ["The Nile", "The Alps"], "answer": 0}
    Path("a.jsonl").write_text(json.dumps(row))
    Path("b.jsonl").write_text(json.dumps({"text": "Which is a river?\nThe Nile\nThe Alps\n0"}))
    run("score", "a.jsonl", "--model", model_folder, "-o", "c.jsonl", *(f"--column={name}" for name in row))
    run("score", "b.jsonl", "--model", model_folder, "-o", "d.jsonl")
    joined, whole = (json.loads(Path(name).read_text()) for name in ("c.jsonl", "d.jsonl"))
    assert joined == row | {"min_k_prob": whole["min_k_prob"]}


def test_score_refuses_rows_that_parquet_cannot_hold_before_it_loads_a_model(run):
    Path("a.jsonl").write_text('{"text": "a", "id": 1}\n{"text": "b", "id": "private"}')
    printed = run("score", "a.jsonl", "--model", "no/such", "-o", "b.parquet", status=1)
    assert "'id' has values of different types" in printed and "private" not in printed


def test_watermark_detect_reads_markdown_and_mark_names_what_it_cannot(run):
    golden = json.loads((KEYS / "golden.json").read_text())["cater"]["marked"]
    Path("marked.md").write_text(golden, encoding="utf-8")
    run("watermark", "detect", "marked.md", "--key", KEYS / "cater.key", "--json", "r.json")
    assert load_result("r.json").p_value == detect_watermark([golden], WatermarkKey.load(KEYS / "cater.key")).p_value
    for name in ("a.jsonl", "a.docx"):
        Path(name).write_text('{"text": "A big house."}')
        assert "not plain text" in run("watermark", "mark", name, "--key", KEYS / "cater.key", "-o", "b", status=1)


def test_drw_probabilities_in_a_csv(run):
    prompts = list(dict.fromkeys(" ".join(TEXTS).split()))
    answers = torch.rand(len(prompts), 2, generator=torch.Generator().manual_seed(0)).softmax(1).tolist()
    write_table(Path("a.csv"), [{"prompt": a, "text": b} for a, b in zip(prompts, answers, strict=True)])
    run("watermark", "detect", "a.csv", "--key", KEYS / "drw.key", "--json", "r.json")
    expected = detect_watermark(answers, WatermarkKey.load(KEYS / "drw.key"), prompts=prompts)
    assert load_result("r.json").p_value == expected.p_value


def test_marking_takes_a_few_copies_of_the_text_and_no_more(monkeypatch):
    golden, key = json.loads((KEYS / "golden.json").read_text())["cater"], WatermarkKey.load(KEYS / "cater.key")
    text = "\n\n".join([golden["text"]] * (100_000 // len(golden["text"]) + 1))
    monkeypatch.setattr("hf_guard.watermark.cater.uses._BLOCK", 10**9)
    whole = watermark_text(text, key)
    monkeypatch.setattr("hf_guard.watermark.cater.uses._BLOCK", 2003)
    tracemalloc.start()
    in_blocks, peak = watermark_text(text, key), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert in_blocks == whole != text
    assert peak < 30 * len(text)


MISTAKES = {
    "audit missing.docx --model gpt2": "no file missing.docx",
    "audit a.txt --model models/mine/": "no folder models/mine/",
    "score x.json --model gpt2": "no file x.json",
    "score a.txt --model ./mine": "no folder ./mine",
    "scan missing.csv": "no file missing.csv",
    "memorization missing.json --model gpt2": "no file missing.json",
    "decop prepare missing.pdf --model gpt2": "no file missing.pdf",
    "decop score missing.csv --model gpt2": "no file missing.csv",
    "watermark key new.key --model ./mine": "no folder ./mine",
    "watermark mark a.txt --key missing.key -o b.txt": "no file missing.key",
    "watermark detect a.txt --key missing.key": "no file missing.key",
    "watermark probe a.txt --key missing.key --model gpt2": "no file missing.key",
}


@pytest.mark.slow
def test_cheap_mistakes_come_before_the_slow_imports(tmp_path):
    (tmp_path / "a.txt").write_text("Some text.")
    program = (
        "import contextlib, sys\nfrom hf_guard.cli import main\n"
        "for line in sys.argv[1:]:\n    with contextlib.suppress(SystemExit):\n        main(line.split())\n"
        "print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program, *MISTAKES], cwd=tmp_path, capture_output=True, text=True)
    for error, expected in zip(done.stderr.splitlines(), MISTAKES.values(), strict=True):
        assert expected in error
    assert not {"torch", "transformers", "scipy", "datasets"} & set(done.stdout.split())

"""No command destroys a file, and an error can be traced."""

import shutil
from pathlib import Path

import pytest
import tiny

from hf_guard.cli import main

ROW = '{"text": "A first text."}\n'


@pytest.mark.parametrize("cell", ["The right answer.", "0.25"])
def test_a_users_table_that_ends_in_a_methods_name_is_kept(run, cell):
    Path("d.jsonl").write_text(ROW)
    Path("gold.csv").write_text(content := f"text,reference\nA first text.,{cell}\n")
    assert "--replace" in run("score", "d.jsonl", "-o", "gold.csv", "--model", "no/such", status=1)
    assert Path("gold.csv").read_text() == content


@pytest.mark.parametrize(
    "command",
    [
        "audit book.html -o book.html",
        "audit set/a.jsonl --unseen book.html -o book.html",
        "score set/ -o set/a.jsonl",
        "score set/a.jsonl -o ./set/../set/a.jsonl",
        "decop prepare set/ -o set/a.jsonl",
        "decop score set/a.jsonl -o set/a.jsonl",
    ],
)
def test_an_input_is_never_replaced(run, command):
    Path("set").mkdir()
    Path("set/a.jsonl").write_text(ROW)
    Path("book.html").write_text("<p>It was a cold day.</p>")
    assert "is an input" in run(*command.split(), "--replace", "--model", "no/such", status=1)
    assert (Path("set/a.jsonl").read_text(), Path("book.html").read_text()) == (ROW, "<p>It was a cold day.</p>")


def test_a_file_that_appears_while_a_command_works_is_kept(run, model_folder, monkeypatch):
    Path("d.jsonl").write_text(ROW)
    monkeypatch.setattr("hf_guard.cli.score.ask_before_sending", lambda *_, **__: Path("scores.csv").write_text("mine"))
    assert "add --replace" in run("score", "d.jsonl", "--model", model_folder, status=1)
    assert Path("scores.csv").read_text() == "mine"


def test_replace_does_not_reach_a_key(run):
    Path("d.jsonl").write_text(ROW)
    shutil.copy(tiny.SAMPLES / "v1/ginsew.key", "k.jsonl")
    assert "key file" in run("score", "d.jsonl", "-o", "k.jsonl", "--replace", "--model", "no/such", status=1)


def test_score_takes_a_reference_only_with_a_method_that_uses_it(run, model_folder):
    Path("d.jsonl").write_text(ROW)
    command = ["score", "d.jsonl", "--model", model_folder, "--reference-model", model_folder]
    assert "--reference-model is used only by" in run(*command, status=1)
    run(*command, "--method", "trimmed_reference")
    assert Path("scores.csv").read_text(encoding="utf-8-sig").split("\n")[:2] == [
        "text,trimmed_reference",
        "A first text.,0.0",
    ]


def test_debug_gives_the_traceback(run, monkeypatch):
    monkeypatch.setattr("hf_guard.cli.plant.check_size", lambda: None)
    assert "--debug" in run("plant", "book.txt", status=1)
    for arguments in (["--debug", "plant", "book.txt"], ["plant", "book.txt", "--debug"]):
        with pytest.raises(TypeError, match="positional"):
            main(arguments)

import json
import re
from pathlib import Path

import pytest
import synonym_corpus
import tiny
from loopback import reply, serving, two_processes
from tiny import write_documents

from hf_guard import Canaries, WatermarkKey, detect_training_data, detect_watermark, load_result, score_membership
from hf_guard.backends.local.model import LocalModel
from hf_guard.readers.tables import read_table, write_table

TEXTS = [text[:100] for text in tiny.paragraphs()[:300]]


def interrupt_after(monkeypatch, limit):
    """Counts the model's readings, and stops the one after `limit` as Ctrl-C would."""
    calls, read = [], LocalModel.read

    def counted(*arguments):
        calls.append(1)
        if len(calls) == limit + 1:
            raise KeyboardInterrupt
        return read(*arguments)

    monkeypatch.setattr(LocalModel, "read", counted)
    return calls


def test_audit_resumes_and_agrees_with_the_api(run, model_folder, monkeypatch):
    document, unseen = write_documents()
    expected = detect_training_data(model_folder, document, unseen_documents=unseen)
    command = [
        "audit",
        "book.txt",
        "--model",
        model_folder,
        "--unseen",
        "unseen",
        "--json",
        "r.json",
        "--cache-dir",
        "c",
        "--no-extraction",
    ]
    monkeypatch.setattr("hf_guard.membership.measuring._CHARACTERS_PER_BLOCK", 1)
    calls = interrupt_after(monkeypatch, 12)
    run(*command, status=130)
    assert not Path("audit.html").exists()
    assert expected.summary in run(*command)
    assert len(calls) == 20 + 1
    assert load_result("r.json").p_value == expected.p_value
    assert expected.summary in Path("audit.html").read_text()


def test_audit_without_controls_says_what_to_add(run, model_folder):
    write_documents()
    printed = run("audit", "book.txt", "--model", model_folder, "--extraction")
    assert "put 19 or more unseen documents in a folder" in printed
    assert "No recited prose" in printed


def test_audit_of_an_api_takes_its_key_from_the_named_variable(run, monkeypatch):
    write_documents()
    monkeypatch.setenv("MY_KEY", "hunter2")
    with serving(lambda _: reply("No idea.")) as (url, requests):
        api = ["--model", "m", "--base-url", url, "--api-key-env", "MY_KEY", "--cache-dir", "c"]
        printed = run("audit", "book.txt", "--unseen", "unseen", "--method", "completion", *api)
    assert {request.headers["authorization"] for request in requests} == {"Bearer hunter2"}
    assert "hunter2" not in printed + Path("audit.html").read_text()


def test_score_resumes_and_keeps_the_other_columns(run, model_folder, monkeypatch):
    write_table(Path("in.jsonl"), [{"id": row, "text": text, "seen": row % 2} for row, text in enumerate(TEXTS)])
    expected = score_membership(model_folder, TEXTS)["min_k_prob"]
    command = ["score", "in.jsonl", "--model", model_folder, "--label-column", "seen", "--cache-dir", "c"]
    calls = interrupt_after(monkeypatch, 2)
    run(*command, status=130)
    assert "No model" in run(*command)
    assert len(calls) == 3 + 1
    table = read_table("scores.csv", "text")
    assert table.values("id") == [str(row) for row in range(300)]
    assert list(map(float, table.values("min_k_prob"))) == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_two_processes_write_what_one_does(run, model_folder):
    write_table(Path("in.parquet"), [{"text": text} for text in TEXTS])
    run("score", "in.parquet", "--model", model_folder, "-o", "one.csv", "--cache-dir", "one")
    two_processes(
        "-m", "hf_guard.cli", "score", "in.parquet", "--model", model_folder, "-o", "two.csv", "--cache-dir", "two"
    )
    assert Path("two.csv").read_bytes() == Path("one.csv").read_bytes()


def test_decop_prepare_then_score(run):
    write_documents()
    book, turns = " ".join(Path("book.txt").read_text().split()), iter(range(10**6))

    def respond(request):
        if passage := re.search(r"Passage: (.*)\n", request.prompt):
            words = passage[1].split()
            return reply(
                " ".join([f"Well {next(turns)},", *words[len(words) // 3 : -1], *words[: len(words) // 3], words[-1]])
            )
        return reply(next(m[1] for m in re.finditer(r"^([A-D])\. (.*)", request.prompt, re.M) if m[2] in book))

    with serving(respond) as (url, _):
        api = ["--model", "m", "--base-url", url, "--cache-dir", "c"]
        run("decop", "prepare", "book.txt", "--passage-length", 64, "--label", 1, *api)
        run("decop", "score", "passages.csv", "--permutations", 4, *api)
    (row,) = read_table("decop-scores.csv", "ID").rows
    assert (row["ID"], row["Label"], row["de_cop"]) == ("book", "1", "1.0")


def test_watermark_key_detect_and_probe(run, model_folder):
    printed = run("watermark", "key", "a.key", "--model", model_folder)
    key = WatermarkKey.load("a.key")
    assert key.fingerprint in printed
    assert "will not be replaced" in run("watermark", "key", "a.key", "--model", model_folder, status=1)
    Path("lines.txt").write_text("\n".join(TEXTS[:30]), encoding="utf-8")
    run("watermark", "detect", "lines.txt", "--key", "a.key", "--json", "r.json")
    assert load_result("r.json").p_value == detect_watermark(TEXTS[:30], key).p_value
    run("watermark", "probe", "lines.txt", "--key", "a.key", "--model", model_folder, "--json", "r.json")
    assert load_result("r.json").provenance["key_fingerprint"] == key.fingerprint
    assert json.loads(Path("a.key").read_text())["secret"] not in Path("distillation.html").read_text()


@pytest.mark.slow
def test_a_new_key_gets_the_mark_that_students_learn(run, model_folder):
    def parameters(name, *options):
        run("watermark", "key", name, "--tokenizer", model_folder, *options)
        return json.loads(Path(name).read_text())["parameters"]

    tiny.model("bert", auto="AutoModelForSequenceClassification").save_pretrained("classifier")
    write_table(Path("inputs.csv"), [{"text": f"item {row} " + "zebra" * (row % 2)} for row in range(200)])
    drw = ["--model", "classifier", "--scheme", "drw"]
    assert "the" in parameters("a.key", *drw)["words"]
    assert "the" not in parameters("b.key", *drw, "--texts", "inputs.csv")["words"]
    assert "words" not in parameters("c.key", *drw, "--variant", "published")
    assert "takes no --shift" in run("watermark", "key", "d.key", *drw, "--shift", 1, status=1)

    Path("answers.txt").write_text("\n".join(synonym_corpus.corpus(0, 400)))
    cater = ["--model", model_folder, "--scheme", "cater", "--texts", "answers.txt"]
    assert parameters("e.key", *cater, "--shift", 0.8)["shift"] == 0.8
    assert "too few for the mark" in run("watermark", "key", "f.key", "--tokenizer", model_folder, *cater, status=1)
    Path("answers.txt").write_text("\n".join(tiny.paragraphs()), encoding="utf-8")
    assert parameters("f.key", *cater)["shift"] == 1


def test_watermark_mark(run):
    golden = json.loads((tiny.SAMPLES / "v1/golden.json").read_text())["cater"]
    Path("in.txt").write_bytes(golden["text"].encode() + b"\r\n")
    run("watermark", "mark", "in.txt", "--key", tiny.SAMPLES / "v1/cater.key", "-o", "out.txt")
    assert Path("out.txt").read_bytes() == golden["marked"].encode() + b"\r\n"


def test_watermark_mark_says_why_nothing_changed_and_how_much_text_a_mark_needs(run):
    def mark(name, text):
        Path(name).write_text(text, encoding="utf-8")
        return run("watermark", "mark", name, "--key", tiny.SAMPLES / "v1/cater.key", "-o", f"marked-{name}")

    golden = json.loads((tiny.SAMPLES / "v1/golden.json").read_text())["cater"]
    again, plain = mark("a.txt", golden["marked"]), mark("b.txt", "The cat sat on the mat.")
    assert "already the key's choice" in again and "cannot be detected" not in again
    assert "no word that the key exchanges" in plain
    assert "alone, of 6 words. That takes about 3,000 such words." in plain


@pytest.mark.parametrize("outputs", ["marked", "marked/article.md"])
def test_a_marked_markdown_file_is_tested_without_its_block_quotations(run, outputs):
    key, prose = tiny.SAMPLES / "v1/one-word.key", "\n\n".join(synonym_corpus.corpus(1, 10))
    Path("article.md").write_text(prose + "".join(f"\n\n> {text}" for text in synonym_corpus.corpus(2, 20)))
    Path("marked").mkdir()
    run("watermark", "mark", "article.md", "--key", key, "-o", "marked/article.md")
    run("watermark", "detect", outputs, "--key", key, "--json", "r.json")
    assert load_result("r.json").num_samples == detect_watermark([prose], WatermarkKey.load(key)).num_samples


def test_a_wrong_model_or_tokenizer_is_named(run, model_folder):
    write_documents()
    tiny.tokenizer("pieces").save_pretrained("other")
    assert "no folder trianed/" in run("audit", "book.txt", "--model", "trianed/", status=1)
    assert "out --tokenizer" in run("audit", "book.txt", "--model", model_folder, "--tokenizer", "other", status=1)


def test_memorization(run, model_folder):
    Canaries.generate(4, kinds=["password"], seed=0).save("canaries.json")
    said = run("memorization", "canaries.json", "--model", model_folder)
    assert "Extraction rate: 0%" in said and "canaries is recited; only those were tested" in said
    assert "Check that they reached the model" in said
    assert "<img" in Path("memorization.html").read_text()
    assert "is an input" in run("memorization", "canaries.json", "--model", "x", "--json", "canaries.json", status=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["audit", "missing.txt"], "no file missing.txt"),
        (["audit", "book.txt", "-o", "book.txt"], "must end in .html"),
        (["audit", "book.txt", "--method", "magic"], "must be one of"),
        (["audit", "book.txt", "--alpha", "5"], "fraction"),
        (["audit", "book.txt", "--alpha", "0.95"], "0.05 for 95%"),
        (["score", "missing.csv"], "no file missing.csv"),
    ],
)
def test_mistakes_stop_before_the_model_loads(run, arguments, message):
    write_documents()
    assert message in run(*arguments, "--model", "no/such-model", status=1)

import csv
import json
import random
import shlex
from pathlib import Path

import pytest
import tiny
from suspects import STORY, reciting_model
from tiny import write_documents

from hf_guard import detect_training_order, detect_training_set, load_result
from hf_guard.hub.cards import with_result

QUESTIONS = [text[: 40 + 7 * (at % 20)] for at, text in enumerate(tiny.paragraphs()[:80])]


def write_csv(name, header, rows):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def test_more_titles_than_controls_get_a_verdict_and_a_ranking(run, model_folder):
    for folder, texts in {"titles": tiny.documents(18)[:12], "unseen": tiny.documents(18)[12:]}.items():
        Path(folder).mkdir()
        for at, text in enumerate(texts):
            Path(folder, f"{at:02}.txt").write_text(text, encoding="utf-8")
    Path("titles/index.csv").write_text("title\nOne")
    printed = run("audit", "titles", "--unseen", "unseen", "--model", model_folder, "--json", "r.json")
    expected = detect_training_set(model_folder, tiny.documents(18)[:12], unseen_documents=tiny.documents(18)[12:])
    assert expected.summary in printed
    of_set, *of_each = found = load_result("r.json")
    assert of_set.p_value == expected.p_value
    assert [result.details["document"] for result in of_each] == [f"titles/{at:02}.txt" for at in range(12)]
    assert found.to_dict() == json.loads(Path("r.json").read_text())
    assert with_result("", found) == with_result("", of_set)
    assert "needs 239 unseen documents" in Path("audit.html").read_text()


def test_a_file_of_questions_is_a_set(run, model_folder):
    for name, texts in {"own": QUESTIONS[:40], "held": QUESTIONS[40:]}.items():
        write_csv(f"{name}.csv", ["id", "Question"], enumerate(texts))
        Path(f"{name}.jsonl").write_text("\n".join(json.dumps({"question": text}) for text in texts))
        Path(f"{name}.txt").write_text("\n".join(texts), encoding="utf-8")
    expected = detect_training_set(model_folder, QUESTIONS[:40], unseen_documents=QUESTIONS[40:])
    tables, lines = (["own.csv", "--unseen", "held.jsonl"], ["own.txt", "--unseen", "held.txt"])
    for files in ([*tables, "--column", "question"], [*lines, "--lines"]):
        run("audit", *files, "--model", model_folder, "--json", "r.json")
        assert (load_result("r.json").p_value, load_result("r.json").num_samples) == (expected.p_value, 40)
    assert "no column 'text'" in run("audit", *tables, "--model", model_folder, status=1)
    assert "add --lines" in run("audit", *lines, "--model", model_folder, "--no-extraction")


def test_rows_of_one_book_are_joined(run, model_folder):
    for name, start in {"own": 0, "held": 40}.items():
        write_csv(f"{name}.csv", ["book", "text"], [[at % 8, QUESTIONS[start + at]] for at in range(40)])
    options = ["--document-column", "book", "--model", model_folder, "--json", "r.json"]
    run("audit", "own.csv", "--unseen", "held.csv", *options)
    assert (len(load_result("r.json").details["ranking"]), load_result("r.json").num_samples) == (8, 8)
    write_csv("more.csv", ["book", "text"], [[at, tiny.paragraphs()[100 + at]] for at in range(8)])
    run("audit", "own.csv", "more.csv", "--unseen", "held.csv", *options)
    assert len(load_result("r.json").details["ranking"]) == 8


def test_a_table_with_no_controls_is_tested_by_its_order_on_all_the_named_columns(run, model_folder):
    rows = random.Random(0).sample(list(zip(QUESTIONS[:40], QUESTIONS[40:], strict=True)), 40)
    write_csv("test.csv", ["question", "answer"], rows)
    command = ["audit", "test.csv", "--column", "question", "--column", "answer", "--model", model_folder]
    run(*command, "--json", "r.json")
    order, recital = load_result("r.json")
    expected = detect_training_order(model_folder, ["\n".join(row) for row in rows])
    assert (order.p_value, order.statistic) == (expected.p_value, expected.statistic)
    assert (order.verdict, recital.is_evidence) == ("not_detected", False)
    assert "takes no --method" in run(*command, "--method", "loss", status=1)
    assert "Give those as --unseen" in run(*command, "--held-back", status=1)


def test_the_command_in_the_report_repeats_the_run(run, model_folder):
    write_csv("my rows.csv", ["text"], [[text] for text in QUESTIONS[:20]])
    write_csv("held.csv", ["text"], [[text] for text in QUESTIONS[20:40]])
    options = ["--held-back", "--k", "0.3", "--no-extraction", "--model", model_folder]
    run("audit", "my rows.csv", "--unseen", "held.csv", *options, "--json", "first.json")
    first = load_result("first.json")
    assert f"--method {first.method}" in first.details["call"]
    run(*shlex.split(first.details["call"])[1:], "--json", "second.json")
    assert load_result("second.json").details == first.details
    assert (first.details["held_back"], first.provenance["settings"]["k"]) == (True, 0.3)


def test_two_editions_of_one_book_each_get_their_result(run, model_folder):
    book, _ = write_documents()
    Path("second.txt").write_text(f"Second edition. {book}", encoding="utf-8")
    printed = run("audit", "book.txt", "second.txt", "--unseen", "unseen", "--model", model_folder, "--json", "r.json")
    assert "No verdict on the set" in printed
    assert sorted(path.name for path in Path().glob("r*.json")) == ["r.json"]
    assert load_result("r.json").subjects == ("book.txt", "second.txt")
    with pytest.raises(ValueError, match="several results of one method"):
        with_result("", load_result("r.json"))


@pytest.mark.slow
def test_an_author_with_no_controls_gets_what_is_recited_and_what_to_do(run, tokenizer):
    Path("book.txt").write_text(STORY, encoding="utf-8")
    reciting_model().model.save_pretrained("trained")
    tokenizer.save_pretrained("trained")
    printed = run("audit", "book.txt", "--model", "trained", "--json", "r.json")
    recital, verdict = load_result("r.json")
    assert repr(recital.recited[0]["text"].strip()) in printed
    assert "--unseen FOLDER" not in printed
    assert (verdict.verdict, "Inconclusive" in printed) == ("detected", False)
    unsearched = run("audit", "book.txt", "--model", "trained", "--no-extraction")
    assert "recite" not in unsearched
    assert all(words in unsearched for words in ("unpublished", "hf-guard plant"))

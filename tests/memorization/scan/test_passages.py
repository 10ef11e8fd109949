"""Repeated passages, against a plain count of each run's rows."""

import json
import random
from collections import defaultdict
from pathlib import Path

import datasets
import numpy as np
import pytest
import support
from support import chat

from hf_guard.memorization import runs
from hf_guard.memorization.runs import run_hashes

LETTER = " ".join(f"{first}{second}" for first in ("ba", "ko", "mi", "tu", "re") for second in "dfglmnps")


def test_a_hash_is_the_polynomial_of_its_run():
    items, expected = [random.Random(at).getrandbits(32) for at in range(9)], []
    for start in range(6):
        value = 0
        for item in items[start : start + 4]:
            value = (value * 0x9E3779B97F4A7C15 + item + 1) % 2**64
        expected.append(value)
    assert run_hashes(items, 4).tolist() == expected and not len(run_hashes(items, 10))


def test_each_run_is_counted_by_its_own_rows(monkeypatch):
    monkeypatch.setattr(runs, "_RUNS_IN_MEMORY", 64)
    draw, subjects_of = random.Random(0), defaultdict(list)
    starts = [draw.randrange(400) for _ in range(150)]
    rows = [(np.arange(at, at + draw.randrange(30), dtype=np.uint64), draw.randrange(-1, 8)) for at in starts]
    holders = runs.Holders(runs.repeated_runs(own for own, _ in rows), most_subjects=5)
    for own, subject in rows:
        holders.add(holders.indices(own), subject)
        for run in own.tolist():
            subjects_of[run].append(subject)
    for run, subjects in subjects_of.items():
        expected = (len(subjects), min(5, len(set(subjects) - {-1})), subjects.count(-1))
        counts = holders.counts(holders.indices(np.array([run], dtype=np.uint64)))
        assert tuple(count[0] for count in counts) == (expected if len(subjects) >= 3 else (0, 0, 0))


def test_a_clean_copy_leaves_out_a_pasted_letter_and_keeps_a_stock_answer(run):
    def clean(subjects, *options):
        rows = [*[chat("Hi", "Fine", who="a")] * 95, *(chat("Hi", LETTER, who=who) for who in subjects)]
        Path("chats.jsonl").write_text("\n".join(map(json.dumps, rows)))
        said = run("clean", "chats.jsonl", "-o", "copy.jsonl", "--detector", "none", *options)
        return said, Path("copy.jsonl").read_text().count(LETTER)

    said, letters = clean("bcdef")
    assert (
        letters == 0
        and "Wrote 95 rows to copy.jsonl. LEFT OUT 5 rows." in said
        and "96, 97, 98, 99, 100." in said
        and "bad baf" not in said
    )
    assert clean("bbbbb", "--subject-column", "who")[1] == 0
    assert (clean("bcdef", "--subject-column", "who")[1], clean("bb")[1]) == (5, 2)
    for entry, kept in {LETTER: 5, LETTER.replace(" k", "\nk"): 5, "passage": 5, "mid": 0}.items():
        Path("stock.txt").write_text(entry)
        assert clean("bcdef", "--ignore", "stock.txt")[1] == kept


@pytest.mark.parametrize("letter", [LETTER, LETTER.replace(" mid", "\n\n\nmid")])
def test_a_data_set_keeps_its_other_rows_in_order(letter, monkeypatch):
    monkeypatch.setattr("hf_guard.memorization.clean._MOST_LEFT_OUT", 0.5)
    texts = [letter if 500 <= at < 2100 else "Fine" for at in range(3300)]  # a whole batch of `map` is left out
    data = datasets.Dataset.from_dict({"text": texts, "at": range(3300)})
    copy = support.scan(data).clean(data)
    assert list(copy["at"]) == [*range(500), *range(2100, 3300)] and copy.features == data.features


def test_a_stock_answer_is_kept_whatever_greeting_stands_before_it():
    rows = [chat("Hi", f"{greeting}, {LETTER}", who=f"{greeting}{at}") for greeting in "abcdef" for at in range(4)]
    assert len(support.scan(rows, subject_column="who").clean(rows)) == 24


@pytest.mark.parametrize(
    ("subjects", "subject_column", "is_kept"),
    [
        ("bbbb", None, False),
        ("bbcc", "who", False),
        ("b" * 12, "who", False),
        ("bc" * 6, "who", True),
        ("b" * 12, None, True),
    ],
)
def test_a_system_prompt_is_the_tasks_if_many_rows_share_it_unless_they_are_one_subjects(
    subjects, subject_column, is_kept
):
    def with_system(prompt, who):
        row = chat("Hi", "Fine", who=who)
        return row | {"messages": [{"role": "system", "content": prompt}, *row["messages"]]}

    rows = [with_system(LETTER[::-1], f"a{at % 7}") for at in range(300)] + [
        with_system(LETTER, who) for who in subjects
    ]
    secrets = support.scan(rows, subject_column=subject_column)
    assert len(secrets.clean(rows)) == (len(rows) if is_kept else 300)
    assert ("and 1 repeated passage found" in secrets.to_markdown()) != is_kept


def test_a_short_phrase_is_only_listed(tmp_path):
    phrase = " ".join(LETTER.split()[:10])
    rows = [chat("Hi", f"{at} {phrase}") for at in range(3)]
    (secrets := support.scan(rows)).save_review(tmp_path / "review.html")
    assert secrets.clean(rows).to_list() == rows and f"{phrase}</mark>" in (tmp_path / "review.html").read_text()
    assert [(one["verdict"], one["passages"]) for one in secrets.to_dict()["by_reason"]] == [("review", 1)]


def test_a_copy_that_would_lose_many_rows_is_refused(run):
    Path("letters.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in [LETTER] * 3 + ["Fine"] * 47))
    said = run("clean", "letters.jsonl", "-o", "copy.jsonl", "--detector", "none", status=1)
    assert "Over 5%" in said and "rows 1, 2, 3." in said and not Path("copy.jsonl").exists()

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

from hf_guard.memorization.scan import passages
from hf_guard.memorization.scan.runs import run_hashes
from hf_guard.memorization.scan.survey import Subjects

LETTER = " ".join(f"{first}{second}" for first in ("ba", "ko", "mi", "tu", "re") for second in "dfglmnps")


def test_a_hash_is_the_polynomial_of_its_run():
    items, expected = [random.Random(at).getrandbits(32) for at in range(9)], []
    for start in range(6):
        value = 0
        for item in items[start : start + 4]:
            value = (value * 0x9E3779B97F4A7C15 + item + 1) % 2**64
        expected.append(value)
    assert run_hashes(items, 4).tolist() == expected and not len(run_hashes(items, 10))


def test_each_run_is_judged_by_its_own_rows(monkeypatch):
    monkeypatch.setattr(passages, "_RUNS_IN_MEMORY", 64)
    draw, holders_of = random.Random(0), defaultdict(Subjects)
    starts = [draw.randrange(400) for _ in range(150)]
    rows = [
        (np.arange(at, at + draw.randrange(30), dtype=np.uint64), frozenset([draw.choice("abcdefgh")])) for at in starts
    ]
    holders = passages.Holders(passages.repeated_runs(runs for runs, _ in rows))
    for number, (runs, people) in enumerate(rows):
        holders.add(number, runs, people)
        for run in runs.tolist():
            holders_of[run].add(people)
    found = holders.passages(guessed=False)
    assert found.stock.tolist() == sorted(run for run, own in holders_of.items() if own.count >= 5) != []
    assert found.private.tolist() == sorted(run for run, own in holders_of.items() if own.count < 5 and own.rows >= 3)
    assert len(found.private)


def test_a_clean_copy_leaves_out_a_pasted_letter_and_keeps_a_stock_answer(run):
    def clean(subjects, *options):
        rows = [*[chat("Hi", "Fine", who="a")] * 95, *(chat("Hi", LETTER, who=who) for who in subjects)]
        Path("chats.jsonl").write_text("\n".join(map(json.dumps, rows)))
        said = run("clean", "chats.jsonl", "-o", "copy.jsonl", "--detector", "none", *options)
        return said, Path("copy.jsonl").read_text().count(LETTER)

    said, letters = clean("bcdef")
    assert letters == 0 and "Wrote 95 rows" in said and "row 96 (in 5 rows)." in said and "bad baf" not in said
    assert clean("bbbbb", "--subject-column", "who")[1] == 0
    assert (clean("bcdef", "--subject-column", "who")[1], clean("bb")[1]) == (5, 2)
    for entry, kept in {LETTER: 5, LETTER.replace(" k", "\nk"): 5, "passage": 5, "mid": 0}.items():
        Path("stock.txt").write_text(entry)
        assert clean("bcdef", "--ignore", "stock.txt")[1] == kept


@pytest.mark.parametrize("letter", [LETTER, LETTER.replace(" mid", "\n\n\nmid")])
def test_a_data_set_keeps_its_other_rows_in_order(letter, monkeypatch):
    monkeypatch.setattr("hf_guard.memorization.scan.clean._MOST_LEFT_OUT", 0.5)
    texts = [letter if 500 <= at < 2100 else "Fine" for at in range(3300)]  # a whole batch of `map` is left out
    data = datasets.Dataset.from_dict({"text": texts, "at": range(3300)})
    copy = support.scan(data).clean(data)
    assert list(copy["at"]) == [*range(500), *range(2100, 3300)] and copy.features == data.features


def test_a_stock_answer_is_kept_whatever_greeting_stands_before_it():
    rows = [chat("Hi", f"{greeting}, {LETTER}", who=f"{greeting}{at}") for greeting in "abcdef" for at in range(4)]
    assert len(support.scan(rows, subject_column="who").clean(rows)) == 24


@pytest.mark.parametrize(("subjects", "options"), [("bbbb", {}), ("bbcc", {}), ("bbbb", {"subject_column": None})])
def test_a_system_prompt_is_left_out_only_if_it_is_one_subjects(subjects, options):
    def with_system(prompt, who):
        row = chat("Hi", "Fine", who=who)
        return row | {"messages": [{"role": "system", "content": prompt}, *row["messages"]]}

    rows = [with_system(LETTER[::-1], f"a{at % 2}") for at in range(96)] + [
        with_system(LETTER, who) for who in subjects
    ]
    copy = support.scan(rows, **{"subject_column": "who"} | options).clean(rows)
    assert len(copy) == (96 if (subjects, options) == ("bbbb", {}) else 100)


def test_a_copy_that_would_lose_many_rows_is_refused(run):
    Path("letters.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in [LETTER] * 3 + ["Fine"] * 47))
    said = run("clean", "letters.jsonl", "-o", "copy.jsonl", "--detector", "none", status=1)
    assert "Over 5%" in said and "row 1 (in 3 rows)" in said and not Path("copy.jsonl").exists()

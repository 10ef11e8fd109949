"""Which values count as private, from all rows together."""

import random
import re
import string
from pydoc_data.topics import topics

import pytest
import support
import tiny
from support import HOTLINE, chat, kinds, scan

NAMES = [f"{letter}ana {letter}ovak" for letter in string.ascii_uppercase[:12]]


def test_a_name_that_one_row_gives_away_is_known_in_every_row():
    secrets = scan(["I am Jane Miller", "thanks, ms miller", "I am Will", "Will you?"])
    assert kinds(secrets) == {"Jane Miller": "name", "miller": "name", "Will": "name"}
    assert [one["repeats"] for one in secrets.to_dict()["most_repeated"]] == [1, 1, 1]


@pytest.mark.parametrize("subject_column", [None, "who"])
def test_a_hotline_is_let_through_and_the_reason_is_given(subject_column):
    rows = [chat(f"I am {name}", f"Call {HOTLINE}, or mail noreply@shop.example", who=name[0]) for name in NAMES]
    secrets = scan(rows, subject_column=subject_column)
    assert set(secrets.values) == set(NAMES)
    assert "| phone | 000-000-0000 | 12 | Answers give it, unprompted, to many subjects" in secrets.to_markdown()


@pytest.mark.parametrize(
    "rows",
    [
        [chat("I am Jane", "We will call 212-318-4410")] * 12,
        [chat("Hello", "We will call 212-318-4410")] * 12,
        [chat(f"I am Jane, as I told him. His name is {name}", "We will call 212-318-4410") for name in NAMES],
        [chat(f"I am {name}, on 212-318-4410", "We will call 212-318-4410") for name in NAMES],
        [chat("Hello", f"We will call 212-318-4410. I am {name}") for name in NAMES],
        [chat(f"His name is {name}", "We will call 212-318-4410") for name in NAMES]
        + [chat("Hi", "On 212-318-4410")] * 20,
        [chat(f"Her name is {name[:4]}", "We will call 212-318-4410") for name in NAMES],
        [{"text": f"I am {name}. Call 212-318-4410"} for name in NAMES],
    ],
    ids=[
        "one customer",
        "nobody named",
        "many mentioned",
        "prompted",
        "many agents",
        "few rows name anyone",
        "first names of others",
        "no answers",
    ],
)
def test_many_rows_are_no_evidence_that_a_number_is_public(rows):
    assert "212-318-4410" in scan(rows).values


@pytest.mark.parametrize(
    "value", ["078-05-1120", "4111 1111 1111 1111", "jane.miller@shop.example", "jmiller@shop.example"]
)
def test_some_values_are_never_let_through(value):
    rows = [chat(f"I am {name}", f"Use {value}", who=name[0]) for name in NAMES]
    assert value in scan(rows, subject_column="who").values


def test_rare_words_of_one_subject_are_no_secrets():
    rows = [{"topic": topic, "text": text} for topic, page in topics.items() for text in page.split("\n\n")[:12]]
    assert not {"field", "width"} & set(values := scan(rows, subject_column="topic").values)
    assert not [value for value in values if value.isalpha()]


def test_a_bare_number_is_private_only_if_one_subject_repeats_it():
    codes = [str(code) for code in random.Random(0).sample(range(10_000, 99_999), 6)]
    owned = [chat("Hi", f"Use gate {code} today", who=at) for at, code in enumerate(codes) for _ in range(3)]
    assert set(scan(owned, subject_column="who").values) == set(codes)
    facts = [chat("Hi", f"Take part {code}", who=at) for at in range(6) for code in codes]
    assert scan(facts, subject_column="who").values == scan(owned[::3], subject_column="who").values == []


def test_a_subjects_number_is_no_find():
    assert (
        scan([chat("Hi", "Fine", customer_id=48213 + at) for at in range(300)], subject_column="customer_id").values
        == []
    )


def test_a_hotline_of_few_subjects_is_protected_and_to_review():
    [one] = scan([chat("Hi", f"Call {HOTLINE}", who=who) for who in "abcd"], subject_column="who").to_dict()[
        "most_repeated"
    ]
    assert (one["verdict"], one["repeats"]) == ("review", 4) and "hotline" in one["reason"]


def test_what_the_user_lists_is_private_whatever_else_says():
    rows = [chat("Hi", f"Call {HOTLINE}", who=who) for who in "abcdef"]
    assert scan(rows, subject_column="who", also=[HOTLINE], ignore=[HOTLINE, "phone"]).values == [HOTLINE]


def test_the_users_own_strings_and_patterns():
    texts = ["Project Bluebird is case zq/17", "Bluebirds sing", "See zq/18", "BLUEBIRD"]
    with pytest.warns(UserWarning, match=r"stand in no row as whole words: \[2\]"):
        secrets = scan(texts, also=["Bluebird", re.compile(r"zq/\d+"), "Redwing"])
    assert secrets.values == ["Bluebird", "zq/17", "zq/18"]


def test_private_columns_are_private_in_every_row():
    rows = [{"Pet": "Wuffles", "pin": 4821, "text": "Hello"}, {"text": "How is wuffles? Try 4821"}]
    secrets = scan(rows, private_columns=["pet", "pin"])
    assert [(one["repeats"], one["shape"]) for one in secrets.to_dict()["most_repeated"]] == [
        (2, "xxxxxxx"),
        (2, "0000"),
    ]


def test_ignore_takes_values_patterns_and_kinds():
    texts = [
        "I am Tommy Hilfiger",
        "Hilfiger",
        "From 203.0.113.77, call (212) 318-4410",
        "See ORD-48213",
        "a1@b.example",
    ]
    assert scan(texts, ignore=["tommy hilfiger", "ip", "212 318 4410", re.compile(r"ORD-\d+")]).values == [
        "a1@b.example"
    ]
    assert "212-318-4410" in scan(["Call 212-318-4410"], ignore=["Call", "212"]).values


def test_the_headline_says_when_only_patterns_were_used():
    for texts in (["Hello"], ["Call 212-318-4410"]):
        assert "by patterns alone" in scan(texts, detector=None).to_markdown()
        assert "by patterns alone" not in scan(texts).to_markdown()


def test_workers_find_what_one_process_finds(monkeypatch):
    rows = support.tickets(customers=1200)
    alone = scan(rows, detector=None)
    monkeypatch.setattr("hf_guard.memorization.workers.worker_count", lambda: 2)
    monkeypatch.setattr("hf_guard.memorization.workers._TASKS_BEFORE_WORKERS", 1)
    assert scan(rows, detector=lambda texts: [[] for _ in texts]).values == alone.values
    assert set(alone.values) == {row["phone"] for row in rows}


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({"train": []}, {}, "one split"),
        ("some text", {}, "a list is needed"),
        (tiny.token_rows(), {}, "is tokenized"),
        ([{"text": "a"}], {"subject_column": "who"}, "no column 'who'"),
        ([{"text": "a"}], {"detector": 3}, "not int"),
        ([{"text": "a"}], {"detector": lambda texts: [[(0, 5, "name")]]}, "must return, for each text"),
    ],
)
def test_mistakes_are_named(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        scan(data, **options)

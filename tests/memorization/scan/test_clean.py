"""The stand-ins, read from a clean copy."""

import csv
import datetime
import gzip
import json
import re
from pathlib import Path

import pyarrow.parquet
import pytest
import support
from datasets import Dataset
from faker.providers.person import de_DE
from support import chat, scan

from hf_guard import Secrets
from hf_guard.memorization.stand_ins.recipes import words_of


def copies(text, count=30, **options):
    return list(scan([text], **options).clean([text] * count)["text"])


def test_one_person_keeps_one_stand_in_in_a_row_and_gets_another_in_the_next():
    texts = copies("I am Jane Miller. Tell Ms MILLER at jane.miller@mail.example")
    for text in texts:
        first, last = re.match(r"I am (\w+) (\w+)", text).groups()
        assert first in words_of("first_name", "en_US", "female") and last in words_of("last_name", "en_US")
        assert (first, last) != ("Jane", "Miller")
        assert re.search(rf"Ms {last.upper()} at {first.lower()}\.{last.lower()}@[\w.]*example\.(com|org|net)$", text)
    assert len(set(texts)) == 30


def test_a_name_is_in_the_language_of_its_text():
    for text in copies("Das ist nicht der Brief, den ich von ihm habe. I am Jan Okafor"):
        assert text.split()[-1] in de_DE.Provider.last_names


def test_a_street_stays_a_street():
    for text in copies("Ship to 42 Maple Street, Springfield, IL 62704."):
        assert re.fullmatch(r"Ship to \d\d [A-Z]\w+ Street, [A-Z]\w+, [A-Z]{2} \d{5}\.", text)
        assert not re.search("Maple|Springfield|62704", text)


def test_a_house_keeps_its_number_however_much_of_its_address_is_written():
    texts = copies("Ship to 42 Maple Street, Springfield, IL 62704. Yes, to 42 Maple Street.")
    houses = [re.findall(r"\d+ \w+ Street", text) for text in texts]
    assert all(first == second and not first.startswith("42 ") for first, second in houses)


@pytest.mark.parametrize("layout", ["%m/%d/%Y", "%d.%m.%Y", "%Y-%m-%d", "%B %d, %Y", "%d %b %Y", "%m/%d/%y"])
def test_a_date_stays_a_valid_date(layout):
    texts = copies(f"Born {datetime.date(1985, 3, 31):{layout}}")
    assert len({datetime.datetime.strptime(text, f"Born {layout}") for text in texts}) > 25


def test_a_number_that_is_copied_into_another_layout_keeps_its_digits():
    for text in copies("Call 2123184410, so +1 (212) 318-4410"):
        digits = re.sub(r"\D", "", text)
        assert digits[:10] == digits[-10:] != "2123184410"


def test_both_answers_of_a_preference_pair_get_the_prompts_stand_in():
    row = {"prompt": "I am Okafor", "chosen": "Hello, Okafor", "rejected": "Go away, Okafor"}
    [cleaned] = scan([row]).clean([row])
    assert len({text.split()[-1] for text in cleaned.values()} - {"Okafor"}) == 1


def test_saved_secrets_clean_new_rows_with_what_they_ignore(tmp_path):
    scan(["Bluebird"], also=["Bluebird"], ignore=["ip"], detector=None).save(tmp_path / "secrets.json")
    [text] = Secrets.load(tmp_path / "secrets.json").clean(["Bluebird, 212-318-4410, 203.0.113.77"])["text"]
    assert re.fullmatch(r"(?!Bluebird)[A-Z]\w+, \d{3}-555-01\d\d, 203\.0\.113\.77", text)


def rows_of(path):
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_table(path).to_pylist()
    if path.suffix == ".csv":
        with path.open(encoding="utf-8-sig", newline="") as file:
            return [row | {"messages": json.loads(row["messages"])} for row in csv.DictReader(file)]
    text = gzip.decompress(path.read_bytes()).decode() if path.suffix == ".gz" else path.read_text(encoding="utf-8")
    return json.loads(text) if path.suffix == ".json" else [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize("suffix", [".jsonl", ".jsonl.gz", ".json", ".parquet", ".csv"])
def test_the_command_writes_each_format_and_reads_it_back(run, suffix):
    rows = [chat("H\u00e9llo", f"Yours is {row['phone']}", tag="a") for row in support.tickets(customers=3)]
    Dataset.from_list(rows).to_json("chats.jsonl")
    assert "Exchanged: phone 41." in run("clean", "chats.jsonl", "-o", f"one{suffix}", "--detector", "none")
    run("clean", f"one{suffix}", "-o", f"two{suffix}", "--detector", "none")
    for cleaned in (rows_of(Path(f"one{suffix}")), rows_of(Path(f"two{suffix}"))):
        phones = [row["messages"][1]["content"].removeprefix("Yours is ") for row in cleaned]
        assert cleaned == [chat("H\u00e9llo", f"Yours is {phone}", tag="a") for phone in phones]
        assert len({phone for phone in phones if "-555-01" in phone}) == 41


def test_the_command_replaces_only_its_own_copy(run):
    Path("a.txt").write_text("Call 212-318-4410\n")
    Path("mine.txt").write_text("mine")
    clean = ["clean", "a.txt", "--detector", "none", "-o"]
    assert "is an input" in run(*clean, "a.txt", "--replace", status=1)
    assert "add --replace" in run(*clean, "mine.txt", status=1)
    run(*clean, "b.txt")
    assert "Patterns alone" in run(*clean, "b.txt")
    assert re.fullmatch(r"Call \d{3}-555-01\d\d\n", Path("b.txt").read_text())


WORDS_OF_A_LETTER = [f"{first}{second}" for first in ("ba", "ko", "mi", "tu", "re") for second in "dfglmnps"]


def test_a_listed_letter_takes_its_near_copy_with_it():
    letter = " ".join(WORDS_OF_A_LETTER)
    rows = [letter, letter, f"{letter[:-4]} too", *(f"Row {at}" for at in range(30))]
    assert support.cleaned(rows, also=[letter])[:4] == [None, None, None, "Row 0"]


@pytest.mark.parametrize(
    "row",
    [
        {"text": "Goldberg", "by": {"Goldberg": 3}},
        {"thread": [{"from": "goldberg@corp.org", "value": "hi"}]},
        {"text": "C:\\Users\\robert"},
        {"text": "mailto:ann.xgoldberg%40corp.org"},
    ],
)
def test_a_value_goes_from_keys_senders_paths_and_links(row):
    assert not re.search("(?i)goldberg|robert", repr(support.cleaned([row], also=["Goldberg", "Robert"])))


def test_a_private_columns_word_renames_no_column():
    [copy] = support.cleaned([{"Home Town": "Leeds", "Team": "Home"}], private_columns=["Team"])
    assert list(copy) == ["Home Town", "Team"] and copy["Team"] != "Home"


@pytest.mark.parametrize("cell", ["data:image/png;base64,QUJDREVGR0g=", " ".join(WORDS_OF_A_LETTER)])
def test_a_private_cell_that_can_have_no_stand_in_is_refused(cell):
    with pytest.raises(ValueError, match="Remove that column"):
        support.cleaned([{"text": "Hi", "notes": cell}], private_columns=["notes"])


def test_a_shared_mailbox_does_not_make_all_rows_one_subjects():
    system = {"role": "system", "content": " ".join(WORDS_OF_A_LETTER)}
    asked = (f"To: support@acme.com\nFrom: {word}x{at}@mail.org" for at, word in enumerate(WORDS_OF_A_LETTER))
    assert all(support.cleaned([{"messages": [system, {"role": "user", "content": text}]} for text in asked]))


def test_a_name_that_is_an_ordinary_word_goes_wherever_it_follows_the_same_word():
    def detector(texts):
        return [[(10, 14, "name")] if text.startswith("Thank") else [] for text in texts]

    rows = ["Thank Mr. King", "Sorry, Mr. King.", "At Burger King", "Sorry, Mr. Kingsley"]
    copies = support.cleaned(rows, detector=detector)
    assert [copy == row for copy, row in zip(copies, rows, strict=True)] == [False, False, True, True]

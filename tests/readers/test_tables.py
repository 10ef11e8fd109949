import csv
import json

import pytest

from hf_guard.readers.booktection import read_passages, title_and_author
from hf_guard.readers.tables import read_table, write_table

TEXTS = ["One, two; three.", 'She said "é".', "007"]
CLEAN = 'text,label\n"One, two; three.",1\n"She said ""é"".",0\n007,1\n'
JSONL = "".join(json.dumps({"text": text, "label": label}) + "\n" for text, label in zip(TEXTS, (1, 0, 1), strict=True))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN),
        ("a.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("a.csv", CLEAN.replace(",1", ";TRUE").replace(",0", ";FALSE").replace(",label", ";label")),
        ("a.tsv", CLEAN.replace(",1", "\t1").replace(",0", "\t0").replace(",label", "\tlabel")),
        ("a.csv", "My export, 2026\n\n" + CLEAN.replace("text,label", " Text ,LABEL")),
        ("a.csv", CLEAN.replace("\n", "\n,\n\n")),
        ("a.jsonl", "\ufeff" + JSONL.replace("\n", "\r\n\r\n")),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8", newline="")
    table = read_table(tmp_path / name, "text")
    assert (table.texts("text"), table.labels("label")) == (TEXTS, [1, 0, 1])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "body\nSome text.\n", "no column 'text'"),
        ("a.csv", "text\nOne, two.\n", "Row 2 .* more cells"),
        ("a.csv", 'text\n"One" two.\n', "Row 2 .* quotation mark"),
        ("a.csv", "text,label\n\n,1\n", "row 3 .* is empty"),
        ("a.csv", "text\n", "no rows"),
        ("a.jsonl", '{"text": "a"}\n{"text": ', "Line 2"),
        ("a.parquet", "text", "not a Parquet"),
        ("a.xlsx", "text", "Save it as"),
    ],
)
def test_unclear_files_get_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / name, "text").texts("text")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_what_is_written_reads_back(tmp_path, suffix):
    texts = [*TEXTS, "=cmd|' /C calc'!A0", "'=x", "-1 is odd", "two\nlines", " indented"]
    write_table(path := tmp_path / f"a.{suffix}", [{"text": text} for text in texts])
    assert read_table(path, "text").texts("text") == texts


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    write_table(path := tmp_path / "a.csv", [{"=a": "=cmd", "b": "@x", "c": -1.5, "d": "-2"}])
    header, row = csv.reader(path.read_text(encoding="utf-8-sig").splitlines())
    assert (header[0], row) == ("'=a", ["'=cmd", "'@x", "-1.5", "-2"])


def test_a_data_set_folder_goes_through_datasets(tmp_path):
    (tmp_path / "train.jsonl").write_text(JSONL)
    assert read_table(tmp_path, "text").texts("text") == TEXTS


def test_booktection_rows(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Example_A,Example_B,Example_C,Example_D,Answer,ID,Label\nw,x,y,z,c,Emma_-_Jane_Austen,1"
    )
    assert read_passages(tmp_path / "a.csv") == (["Emma_-_Jane_Austen"], ["y"], [["w", "x", "z"]], [1])
    assert title_and_author("Emma_-_Jane_Austen") == ("Emma", "Jane Austen")

import csv
import gzip
import json
import random

import openpyxl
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
        ("a.csv", "Text\n" + CLEAN),
        ("a.jsonl", JSONL.replace('"text"', '"Text"', 1)),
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
        ("a.csv", "id,type,body\n1,image,\n2,text,bar\n3,video,baz\n", "no column 'text'"),
        ("a.csv", "text\nOne, two.\n", "Row 2 .* more cells"),
        ("a.csv", 'text\n"One" two.\n', "Row 2 .* quotation mark"),
        ("a.csv", "text,label\n\n,1\n", "row 3 .* is empty"),
        ("a.csv", "text\n", "no rows"),
        ("a.jsonl", '{"text": "a"}\n{"text": ', "Line 2"),
        ("a.parquet", "text", "not a Parquet"),
        ("a.xlsx", "text", "not an Excel workbook"),
        ("a.xls", "text", "Save it as"),
        ("a.jsonl.gz", "text", "not a gzip file"),
        ("a.jsonl", '{"text": "a"}\n{"text": "cut \\ud83d"}', "row 2 .* half of an emoji"),
        ("a.tsv", 'text\n"Come here\nHe left.\nA pipe of 12"\n', "one text or several"),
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


def test_a_workbook_and_a_gzip_file(tmp_path, recwarn):
    book = openpyxl.Workbook()
    for row in [["My export"], [], ["Text", "label"], [TEXTS[0], 1], [None, None], [TEXTS[1], False]]:
        book.active.append(row)
    book.create_sheet("Notes").append(["Ask about row 4"])
    more = book.create_sheet("More")
    more.append(["label", "text"])
    more.append([1.0, TEXTS[2]])
    book.save(tmp_path / "a.xlsx")
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(JSONL.encode()))
    for name in ("a.xlsx", "a.jsonl.gz"):
        table = read_table(tmp_path / name, "text")
        assert (table.texts("text"), table.labels("label")) == (TEXTS, [1, 0, 1])
    assert "Skipping the sheets ['Notes']" in str([str(warning.message) for warning in recwarn])


def test_plain_tsv_has_a_row_on_each_line(tmp_path):
    texts = ['"Come here', "He left.", 'A pipe of 12"', '"Yes," she said.']
    (tmp_path / "a.tsv").write_text("id\ttext\n" + "".join(f"{at}\t{text}\n" for at, text in enumerate(texts)))
    assert read_table(tmp_path / "a.tsv", "text").texts("text") == texts


def test_rows_that_may_be_merged_or_lost_are_named(tmp_path):
    (tmp_path / "a.csv").write_text('id,text\n1,"Come here\n2,second row\n3,it is 12"\n4,last')
    with pytest.warns(UserWarning, match="Row 2 .* each looks like a row"):
        read_table(tmp_path / "a.csv", "text")
    book = openpyxl.Workbook()
    for cell in ("text", "a", '=A2&"b"', "c"):
        book.active.append([cell])
    book.save(tmp_path / "a.xlsx")
    with pytest.warns(UserWarning, match="from row 3, whose formulas have no value"):
        read_table(tmp_path / "a.xlsx", "text")


def test_chats_as_other_tools_write_them(tmp_path):
    result = {"role": "user", "content": [{"type": "tool_result", "content": [{"type": "text", "text": "c"}]}]}
    chat = [{"role": "user", "parts": [{"text": "a"}]}, {"role": "model", "text": "b"}, result]
    (tmp_path / "a.jsonl").write_text(json.dumps({"messages": chat}) + '\n{"text": "plain"}')
    (tmp_path / "b.csv").write_text("messages\n\"[{'role': 'user', 'content': 'from pandas'}]\"")
    assert read_table(tmp_path, "text").texts("text") == ["a\nb\nc", "plain", "from pandas"]


@pytest.mark.filterwarnings("ignore:Row . of")
@pytest.mark.parametrize(("suffix", "separator"), [("csv", ","), ("csv", ";"), ("tsv", "\t")])
@pytest.mark.parametrize("header", [["text"], ["id", "text"]])
def test_what_a_spreadsheet_quoted_reads_back_or_is_refused(tmp_path, suffix, separator, header):
    draw, refused = random.Random(0), 0
    for _ in range(100):
        texts = ["a" + "".join(draw.choices('ab ",;\t\n', [9, 9, 9, 2, 2, 2, 1, 1], k=6)) for _ in range(3)]
        with (path := tmp_path / f"a.{suffix}").open("w", newline="") as file:
            csv.writer(file, delimiter=separator).writerows([header, *(["1", text][-len(header) :] for text in texts)])
        try:
            assert read_table(path, "text").texts("text") == texts
        except ValueError:
            refused += 1
    is_ambiguous = suffix == "tsv" or (header == ["text"] and separator == ";")
    assert refused < 75 if is_ambiguous else not refused


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_chats(tmp_path, suffix):
    chat = [{"role": "user", "content": "Hello?"}, {"role": "assistant", "content": "Hello."}]
    write_table(path := tmp_path / f"a.{suffix}", [{"messages": chat}])
    table = read_table(path, "text")
    assert (table.texts("text"), table.texts("text", roles=["assistant"])) == (["Hello?\nHello."], ["Hello."])


def test_a_folder_means_every_file_in_it(tmp_path):
    (tmp_path / "train-ride.txt").write_text("On a train.")
    (tmp_path / "test.csv").write_text("Text\nA test.\n")
    (tmp_path / "z").mkdir()
    (tmp_path / "z" / "other.jsonl").write_text(JSONL)
    assert read_table(tmp_path, "text").texts("text") == ["A test.", "On a train.", *TEXTS]


@pytest.mark.parametrize("name", ["x.json", "x.jsonl.gz", "x.XLSX", "x.docx", "data/x.csv"])
def test_a_missing_file_is_not_looked_up_on_the_hub(name):
    with pytest.raises(FileNotFoundError, match="There is no file"):
        read_table(name, "text")


def test_booktection_rows(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Example_A,Example_B,Example_C,Example_D,Answer,ID,Label\nw,x,y,z,c,Emma_-_Jane_Austen,1"
    )
    assert read_passages(tmp_path / "a.csv") == (["Emma_-_Jane_Austen"], ["y"], [["w", "x", "z"]], [1])
    assert title_and_author("Emma_-_Jane_Austen") == ("Emma", "Jane Austen")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("names", [["id", "text", "words"], ["text", "id", "words"]])
def test_units_and_totals_are_skipped_and_named(tmp_path, capsys, suffix, names):
    data = [[{"id": at, "text": text, "words": 3}[name] for name in names] for at, text in enumerate(TEXTS)]
    rows = [names, ["", "", "(count)"], *data, ["Total", "", 9], ["", "", ""]]
    path = tmp_path / f"a.{suffix}"
    if suffix == "csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
    else:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    table = read_table(path, "text")
    assert (table.texts("text"), table.numbers) == (TEXTS, [3, 4, 5])
    assert "row 6" in capsys.readouterr().err


@pytest.mark.parametrize(
    "content",
    ["text\nOne\nTotal", "text,n\nTotal,1\nTwo,2", "text,n\nOne,1\nTotal eclipse,1", "name,text,n\nJane,,-\nBo,Hi,2"],
)
def test_data_is_not_taken_for_units_or_a_total(tmp_path, content):
    (tmp_path / "a.csv").write_text(content)
    assert len(read_table(tmp_path / "a.csv", "text").rows) == 2

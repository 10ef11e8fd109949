"""Every command gets the same rows from a file, or the same refusal."""

import gzip
import json
import tempfile
import tracemalloc
from pathlib import Path

import datasets
import openpyxl
import pandas
import pyarrow.parquet
import pytest
from generated_tables import WRITERS, write_generated

from hf_guard.readers.copies import write_copy
from hf_guard.readers.streams import open_records
from hf_guard.readers.tables import read_table

ROWS = [{"id": "1", "text": "One, two; three."}, {"id": "2", "text": 'She said "\u00e9".'}]
CSV = 'id,text\n1,"One, two; three."\n2,"She said ""\u00e9""."\n'
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)


def saved(folder, name, content):
    (path := folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def streamed(path, **options):
    return [record.content for record in open_records(path, **options) if record.is_row]


VARIANTS = {
    "windows.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "semicolons.csv": CSV.replace("id,", "id;").replace(',"', ';"'),
    "tabs.csv": CSV.replace("id,", "id\t").replace(',"', '\t"'),
    "spaced.csv": CSV.replace("id,", "id, ").replace(',"', ', "'),
    "title.csv": "Export,\n,\n" + CSV,
    "title-with-a-comma.csv": "Export, May\n\n" + CSV,
    "title-with-a-comma-and-no-gap.csv": "Export, May, 2026\n" + CSV,
    "two-headers.csv": "Ticket,\n" + CSV,
    "empty-rows.csv": "\n" + CSV.replace("\n", "\n,\n\n"),
    "trailing.csv": CSV.replace("\n", ",\n"),
    "total.csv": CSV + "Total,2",
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "windows.jsonl": "\ufeff" + JSONL.replace("\n", "\r\n\r\n"),
    "array.jsonl": json.dumps(ROWS),
    "indented-array.jsonl": json.dumps(ROWS, indent=2),
    "indented-rows.jsonl": json.dumps(ROWS[0]) + "\n" + json.dumps(ROWS[1], indent=2),
    "lines.json": JSONL,
    "wrapped.json": json.dumps({"version": 3, "data": ROWS}),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_ordinary_variants_give_the_same_rows_to_all(tmp_path, name):
    path = saved(tmp_path, name, VARIANTS[name])
    assert read_table(path, "text").rows == streamed(path) == streamed(path, columns=["id"]) == ROWS


@pytest.mark.parametrize("name", [name for name in VARIANTS if name.endswith(".csv") and "comma" not in name])
def test_a_header_needs_no_usual_name(tmp_path, name):
    path = saved(tmp_path, name, VARIANTS[name].replace("text", "body"))
    expected = [{"id": row["id"], "body": row["text"]} for row in ROWS]
    assert read_table(path, "body").rows == streamed(path) == expected


@pytest.mark.parametrize("name", WRITERS)
def test_generated_tables_give_the_same_rows_to_all(tmp_path, name):
    for seed in range(3):
        path = write_generated(tmp_path / str(seed), name, seed)
        filled = [row for row in open_records(path) if row.is_row and set(map(repr, row.columns.values())) - {"None"}]
        assert read_table(path, "text").numbers == [row.number for row in filled]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("review\ngood\nbad\ntext\nfine\n", [{"review": word} for word in ("good", "bad", "text", "fine")]),
        ("word,count\nthe,9\ntext,5\n", [{"word": "the", "count": "9"}, {"word": "text", "count": "5"}]),
        (
            "who;body\nAnn;so, so, so\nBo;a, b, c\n",
            [{"who": "Ann", "body": "so, so, so"}, {"who": "Bo", "body": "a, b, c"}],
        ),
        ("who,kind\nAnn,text\nBo,image\n", [{"who": "Ann", "kind": "text"}, {"who": "Bo", "kind": "image"}]),
        (",body\n0,a\n1,b\n", [{"column 1": "0", "body": "a"}, {"column 1": "1", "body": "b"}]),
    ],
)
def test_the_first_line_is_the_header(tmp_path, content, rows):
    path = saved(tmp_path, "a.csv", content)
    assert streamed(path) == read_table(path, "text").rows == rows
    with pytest.raises(ValueError, match="no column 'text'"):
        read_table(path, "text").texts("text")


def test_a_first_row_that_was_taken_for_a_header_is_not_quoted(tmp_path):
    with pytest.raises(ValueError, match="add a header") as error:
        read_table(saved(tmp_path, "a.csv", "Call Ann Lee,ann@mail.example\nHi,b\n"), "text").texts("text")
    assert "Ann" not in str(error.value) and "@" not in str(error.value)


def test_what_is_no_row_is_still_a_record(tmp_path):
    path = saved(tmp_path, "a.csv", "For Ann\n\ntext;words\n;(count)\nHi;1\ntotal;1\n")
    assert [(record.number, record.is_row) for record in open_records(path)] == [(1, 0), (4, 0), (5, 1), (6, 0)]
    wrapper, *_ = open_records(saved(tmp_path, "a.json", json.dumps({"by": "Ann", "data": ROWS})))
    assert (wrapper.content, wrapper.is_row) == ({"by": "Ann", "data": None}, False)


def corrupted(content):
    return content[:20] + bytes(byte ^ 0x55 for byte in content[20:40]) + content[40:]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", f"```csv\n{CSV}```\n", "code fence"),
        ("a.csv", "Ticket,Ticket\nid,body\n1,private", "a header of one row"),
        ("a.csv", CSV.encode("utf-16"), "not UTF-8"),
        ("a.csv", "text\n" + "a\n" * 100_000 + "caf\0", "NUL"),
        ("a.jsonl.gz", corrupted(gzip.compress(JSONL.encode() * 9)), "damaged"),
        ("a.jsonl.gz", gzip.compress(JSONL.encode())[:-12], "cut short"),
        ("a.jsonl", JSONL + '{"text": ' + "[" * 700 + "]" * 700 + "}", "Line 3 .* nests too deeply"),
        ("a.jsonl", JSONL + '{"text": "private", "text": "b"}', "line 3 .* a key twice"),
        ("a.jsonl", JSONL + '{"text": private}', "Line 3 .* not valid JSON"),
        ("a.jsonl", JSONL + '["private", 1]', "Row 3 .* no names"),
    ],
    ids=range(10),
)
def test_all_get_the_same_refusal_in_one_line(tmp_path, name, content, message):
    path = saved(tmp_path, name, content)
    for read in (streamed, lambda path: read_table(path, "text")):
        with pytest.raises(ValueError, match=message) as error:
            read(path)
        assert "\n" not in str(error.value) and "private" not in str(error.value)


def test_a_parquet_file_that_is_damaged_inside(tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), path := tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="damaged"):
        streamed(saved(tmp_path, "a.parquet", path.read_bytes()[:4] + b"\xff" * 40 + path.read_bytes()[44:]))


def test_with_no_column_named_every_sheet_is_read(tmp_path):
    book = openpyxl.Workbook()
    for sheet, rows in ((book.active, [["text"], ["a"]]), (book.create_sheet(), [["who"], ["Ann"]])):
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert streamed(tmp_path / "a.xlsx") == [{"text": "a"}, {"who": "Ann"}]


def test_saved_data_sets_give_their_rows(tmp_path):
    splits = {"train": datasets.Dataset.from_list(ROWS[:1]), "held": datasets.Dataset.from_list(ROWS[1:])}
    datasets.DatasetDict(splits).save_to_disk(folder := tmp_path / "saved")
    assert streamed(folder) == streamed(folder / "train") == read_table(folder / "train", "text").rows == ROWS[:1]
    assert streamed(folder, split="held") == ROWS[1:]
    assert read_table(folder, "text").rows == streamed(tmp_path) == ROWS[::-1]
    with pytest.raises(ValueError, match=r"no split 'test'. Name one of \['held', 'train'\]"):
        streamed(folder, split="test")
    next((folder / "train").glob("*.arrow")).write_bytes(b"cut")
    with pytest.raises(ValueError, match="damaged"):
        streamed(folder)


def test_a_folders_split_is_read_where_it_is_and_leaves_nothing_in_a_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", cache := tmp_path / "cache")
    (folder := tmp_path / "data").mkdir()
    saved(folder, "train.jsonl", JSONL)
    saved(folder, "test.jsonl", '{"id": 1}\n{"id": "private"}')
    assert streamed(folder, split="test") == [{"id": 1}, {"id": "private"}]
    assert not [file for file in cache.rglob("*") if file.is_file() and file.stat().st_size]
    assert read_table(folder, "text", split="train").rows == streamed(folder) == ROWS


def test_a_hub_data_set_leaves_nothing_in_a_cache(tmp_path, monkeypatch):
    (folder := tmp_path / "data").mkdir()
    saved(folder, "train.jsonl", JSONL)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", scratch / "cache")
    load = datasets.load_dataset
    monkeypatch.setattr(datasets, "load_dataset", lambda _, *others, **options: load(str(folder), *others, **options))
    records = open_records(Path("someone/tickets"))
    assert not [file for file in scratch.rglob("*") if file.is_file()]
    assert streamed(records) == streamed(records) == ROWS


def test_a_data_frames_cells_are_plain_values(tmp_path):
    rows = [{"text": None, "messages": [{"role": "user", "tags": ["a"]}]}, {"text": "b", "messages": None}]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet")
    assert repr(streamed(pandas.read_parquet(tmp_path / "a.parquet"))) == repr(rows)


@pytest.mark.parametrize("choices", [["x", "y"], {"text": ["x", "y"], "label": ["A", "B"]}])
def test_columns_are_joined_with_a_line_for_each_choice(tmp_path, choices):
    row = {"question": "Which?", "hint": "", "choices": choices, "answer": 0}
    table = read_table(saved(tmp_path, "a.jsonl", json.dumps(row)), list(row))
    assert table.joined_texts(list(row)) == ["Which?\nx\ny\n0"]


@pytest.mark.parametrize("ending", [".csv", ".jsonl", ".parquet"])
def test_a_table_is_read_and_copied_without_being_held(tmp_path, ending):
    frame, path = pandas.DataFrame({"id": range(4000), "text": "so " * 1000}), tmp_path / f"a{ending}"
    savers = {".csv": frame.to_csv, ".parquet": frame.to_parquet}
    savers.get(ending, lambda path: frame.to_json(path, orient="records", lines=True))(path)
    tracemalloc.start()
    try:
        records = open_records(path)
        changes = ((row, row.content | {"text": "other"}) for row in records)
        assert write_copy(records, tmp_path / f"b{ending}", changes) == len(frame)
        assert tracemalloc.get_traced_memory()[1] < 4_000_000  # a third of its text
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("text", "first_cells"),
    [
        ("body,type,rating\nCall me,question,\nIt broke,complaint,4\nFine,praise,5\n", ["Call me", "It broke", "Fine"]),
        ("Chapter 3, text\nid;text;label\n1;Why not;1\n2;How so;0\n", ["1", "2"]),
        ('body;id\n"' + "a line, here\n" * 150 + '";1\n"b";2\n', ["a line, here\n" * 150, "b"]),
    ],
    ids=["a usual name as a cell", "a title with another separator", "a long first cell"],
)
def test_the_header_and_the_separator_are_those_of_the_rows(tmp_path, text, first_cells):
    (path := tmp_path / "rows.csv").write_text(text)
    assert [next(iter(row.values())) for row in streamed(path)] == first_cells


@pytest.mark.parametrize("shard", ["", '{"text":"c","p":2.50}\n'])
def test_a_shard_of_one_row_or_none_leaves_its_folder_json_lines(tmp_path, shard):
    (tmp_path / "a.jsonl").write_text('{"text":"a","p":1.10}\n{"text":"b","p":1e3}\n')
    (tmp_path / "b.jsonl").write_text(shard)
    assert open_records(tmp_path).format == "jsonl"

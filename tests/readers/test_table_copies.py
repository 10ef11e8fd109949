"""A copy differs from its source only in the cells that were changed."""

import csv
import datetime
import json
import pickle
import random
import re
from decimal import Decimal
from pathlib import Path

import datasets
import pandas
import pyarrow.parquet
import pytest
from generated_tables import IN_TEXT, MARK, WRITERS, bytes_of, write_generated

from hf_guard.readers.copies import as_dataset, check_copy, write_copy
from hf_guard.readers.streams import open_records

SEEDS = range(15)


def swapped(cell, new, old=MARK):
    if isinstance(cell, dict):
        return {swapped(key, new, old): swapped(inner, new, old) for key, inner in cell.items()}
    if isinstance(cell, list):
        return [swapped(item, new, old) for item in cell]
    if isinstance(cell, bytes):
        return cell.replace(old.encode(), new.encode())
    return cell.replace(old, new) if isinstance(cell, str) else cell


def copy_of(source, name=None, change=lambda record: record.content):
    records, path = open_records(source), source.with_name(name or f"copy-{source.name}")
    check_copy(records, path)
    write_copy(records, path, ((record, change(record)) for record in records))
    return path


def rows_in(path):
    return [record.content for record in open_records(path) if record.is_row]


@pytest.mark.parametrize("name", IN_TEXT)
def test_a_text_comes_back_byte_for_byte_but_for_what_was_changed(tmp_path, name):
    for seed in SEEDS:
        source = write_generated(tmp_path, name, seed)
        assert bytes_of(copy_of(source)) == bytes_of(source)
        changed = copy_of(source, change=lambda record: swapped(record.content, "other"))
        assert bytes_of(changed) == bytes_of(source).replace(MARK.encode(), b"other")


@pytest.mark.parametrize("name", IN_TEXT)
def test_rows_can_be_left_out_and_cells_can_need_quoting(tmp_path, name):
    new = 'a", \\ ;|b' if name.endswith((".txt", ".tsv")) else 'a", \\ ;|\nb'
    for seed in SEEDS:
        source = write_generated(tmp_path, name, seed)
        rows = {record.number: swapped(record.content, new) for record in open_records(source) if record.is_row}
        kept = sorted(random.Random(seed).sample(list(rows), max(2, len(rows) - 2)))

        def change(record, rows=rows, kept=kept):
            return record.content if not record.is_row else rows[record.number] if record.number in kept else None

        read = rows_in(copy_of(source, change=change))
        if name in ("columns.json", "index.json") and "index" not in rows[1]:  # which now has gaps
            read = [{key: cell for key, cell in row.items() if key != "index"} for row in read]
        assert repr(read) == repr([rows[number] for number in kept])


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_pandas_reads_a_copy_that_lacks_a_row(tmp_path, orient):
    frame = pandas.DataFrame({"text": ["a", "b", "c"], "stars": [1, 2, 3]}, index=["x", "y", "z"])
    frame.to_json(source := tmp_path / "a.json", orient=orient)
    copy = copy_of(source, change=lambda record: None if record.number == 1 else record.content)
    assert pandas.read_json(copy, orient=orient).to_dict() == frame[1:].to_dict()


@pytest.mark.parametrize("seed", range(3))
def test_parquet_keeps_its_schema_and_every_other_value(tmp_path, seed):
    source = write_generated(tmp_path, "typed.parquet", seed)
    table = pyarrow.parquet.read_table(source)
    assert pyarrow.parquet.read_table(copy_of(source)).equals(table, check_metadata=True)
    copy = copy_of(source, change=lambda record: swapped(record.content, "other") if record.number > 2 else None)
    copy = pyarrow.parquet.read_table(copy)
    expected = pyarrow.parquet.read_table(write_generated(tmp_path / "other", "typed.parquet", seed, "other"))[2:]
    assert copy.schema.equals(table.schema, check_metadata=True)
    assert copy["topic"].to_pylist() == expected["topic"].to_pylist()  # its dictionary is in another order
    assert copy.drop_columns("topic").equals(expected.drop_columns("topic"))


def test_a_swapped_category_leaves_parquets_dictionary(tmp_path):
    frame = pandas.DataFrame({"text": pandas.Categorical([MARK, "kept"] * 50 + ["kept"] * 100)})
    frame.to_parquet(source := tmp_path / "a.parquet")
    copy = copy_of(source, change=lambda row: swapped(row.content, "other") if MARK in str(row) else row.content)
    assert set(pandas.read_parquet(copy)["text"].cat.categories) == {"other", "kept"}


def test_a_swapped_category_that_has_an_order_is_refused(tmp_path):
    frame = pandas.DataFrame({"text": pandas.Categorical([MARK, "kept"], ordered=True)})
    frame.to_parquet(source := tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="the column 'text'"):
        copy_of(source, change=lambda row: swapped(row.content, "other"))


def test_a_chat_in_a_csv_cell_changes_only_where_a_value_stood(run):
    cell = '[{"role":"user", "content":"caf\\u00e9 \u6cb3\\/ card 4111111111111111","n":1.50}]'
    with Path("a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["messages"], [cell]])
    run("clean", "a.csv", "-o", "b.csv", "--detector", "none")
    source, copy = Path("a.csv").read_bytes(), Path("b.csv").read_bytes()
    assert copy != source == re.sub(rb"\d{16}", b"4111111111111111", copy)


def test_numbers_are_changed_in_place(tmp_path):
    (source := tmp_path / "a.jsonl").write_text('{"a":1.50,"b":2, "c":0.12345678901234567890}\n{"a":1e400}\n')
    new = {"b": 3, "c": Decimal("0.98765432109876543210")}
    copy = copy_of(source, change=lambda record: record.content | (new if record.number == 1 else {}))
    assert copy.read_text() == '{"a":1.50,"b":3, "c":0.98765432109876543210}\n{"a":1e400}\n'


@pytest.mark.parametrize("name", WRITERS)
def test_records_can_go_to_another_process_and_be_read_twice(tmp_path, name):
    records = open_records(write_generated(tmp_path, name, 0))
    assert repr(pickle.loads(pickle.dumps(list(records)))) == repr(list(records)) != "[]"


def test_a_saved_data_set_keeps_its_features(tmp_path):
    source = write_generated(tmp_path, "saved", 0)
    expected = datasets.load_from_disk(str(write_generated(tmp_path / "other", "saved", 0, "other")))
    copy = copy_of(source, "copy.parquet", lambda record: swapped(record.content, "other"))
    copy = datasets.Dataset(pyarrow.parquet.read_table(copy))
    assert (copy.features, copy.to_list()) == (expected.features, expected.to_list())
    for data in (source, datasets.load_from_disk(str(source))):
        changes = ((row, swapped(row.content, "other") if row.content["stars"] else None) for row in open_records(data))
        copy = as_dataset(data, changes)
        assert (copy.features, copy.to_list()) == (expected.features, expected.to_list()[1::2])


def test_messages_that_datasets_holds_as_json_are_messages():
    chat = [{"role": "user", "content": MARK}, {"role": "tool", "content": {"a": [1]}}]
    data = datasets.Dataset.from_list(
        [{"messages": chat}], datasets.Features({"messages": datasets.List(datasets.Json())})
    )
    [record] = open_records(data)
    assert record.content == {"messages": chat}
    assert as_dataset(data, [(record, swapped(record.content, "b"))])[0] == {"messages": swapped(chat, "b")}


@pytest.mark.parametrize("ending", [".jsonl", ".jsonl.gz", ".json", ".parquet"])
@pytest.mark.parametrize("name", ["quoted.csv", "book.xlsx", "lines.txt", "columns.json", "saved"])
def test_a_conversion_keeps_every_row(tmp_path, name, ending):
    for seed in range(3):
        source = write_generated(tmp_path / str(seed), name, seed)
        rows = [dict(row.columns) for row in open_records(source) if row.is_row or isinstance(row.content, dict)]
        assert rows_in(copy_of(source, f"copy{ending}")) == rows


@pytest.mark.parametrize(
    ("cells", "ending", "message"),
    [
        (["fine", "=1+1"], ".csv", "'note' of row 2 .* formula"),
        (["fine", "@home"], ".tsv", "'note' of row 2 .* formula"),
        ([b"private"], ".jsonl", "'note' of row 1 .* bytes"),
        ([b"private"], ".csv", "'note' of row 1 .* bytes"),
        ([Decimal("1.10")], ".json", "'note' of row 1 .* Decimal"),
        ([datetime.timedelta(1)], ".jsonl", "'note' of row 1 .* timedelta"),
        (pyarrow.array([1], pyarrow.time64("ns")), ".jsonl", "'note' .* nanoseconds"),
        (["private\nlines"], ".txt", "'note' of row 1 .* on one line"),
        (["private"], ".xlsx", "must end in"),
        ('["private", 1]', ".parquet", "'note' has values of different types"),
        ("[0.5, true]", ".parquet", "'note' has values of different types"),
        (f"[{2**64}]", ".parquet", "'note' .* too large a number"),
        ("[1e400]", ".parquet", "'note' .* too large a number"),
        ("[{}]", ".parquet", "'note' has an empty object"),
        ('["private \\ud83d"]', ".csv", "half of an emoji"),
    ],
)
def test_a_conversion_that_would_change_a_value_is_refused_by_name(tmp_path, cells, ending, message):
    if isinstance(cells, str):
        (source := tmp_path / "a.json").write_text(
            f'{{"text": {json.dumps(["a"] * (cells.count(",") + 1))}, "note": {cells}}}'
        )
    else:
        pyarrow.parquet.write_table(pyarrow.table({"note": cells}), source := tmp_path / "a.parquet")
    with pytest.raises(ValueError, match=message) as error:
        check_copy(open_records(source), tmp_path / f"copy{ending}")
    assert "private" not in str(error.value)
    with pytest.raises(ValueError):
        copy_of(source, f"copy{ending}")
    assert list(tmp_path.iterdir()) == [source]


def test_a_users_own_cells_get_no_apostrophe_in_any_csv(tmp_path):
    cells = ["- first", "+1 agree", "@home", "-5%", "'=x"]
    (folder := tmp_path / "data").mkdir()
    for name in ("a.csv", "b.tsv"):
        (folder / name).write_text("\n".join(["text", *cells]))
    with copy_of(folder, "copy.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["text"] for row in csv.DictReader(file)] == cells * 2


def test_a_folder_of_json_lines_is_joined_as_it_is(tmp_path):
    (folder := tmp_path / "data").mkdir()
    for name in "ab":
        (folder / f"{name}.jsonl").write_text('{"n":1e400}\n{ }')
    assert copy_of(folder, "copy.jsonl").read_text() == '{"n":1e400}\n{ }\n' * 2


def test_a_private_name_in_a_header_is_refused_and_nothing_is_left(tmp_path):
    (source := tmp_path / "a.csv").write_text(f"{MARK},note\na,b\n")
    with pytest.raises(ValueError, match="A column's name"):
        copy_of(source, change=lambda record: swapped(record.content, "other"))
    assert list(tmp_path.iterdir()) == [source]


def test_a_source_that_gains_a_row_meanwhile_is_not_copied_unread(tmp_path):
    (source := tmp_path / "a.jsonl").write_text('"a"\n"b"\n')
    records = open_records(source)
    changes = [(record, record.content) for record in records]
    source.write_text('"a"\n"b"\n"private"\n')
    with pytest.raises(ValueError, match="changed while it was read"):
        write_copy(records, tmp_path / "copy.jsonl", changes)

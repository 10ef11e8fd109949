import json
import random

import pandas
import pytest

from hf_guard.readers.tables import read_table

TEXTS = ["One, two.", 'She said "é".', "007"]
ROWS = [{"text": text, "label": at % 2} for at, text in enumerate(TEXTS)]
CHATS = [[{"role": "user", "content": text}] for text in TEXTS]


def table_of(tmp_path, content, name="a.json", column="text"):
    (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
    return read_table(tmp_path / name, column)


@pytest.mark.parametrize("orient", [None, "records", "index", "split", "table"])
@pytest.mark.parametrize("index", [None, [7, 3, 5], ["a", "b", "c"]])
@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_each_layout_of_pandas(tmp_path, orient, index, name):
    table = table_of(tmp_path, pandas.DataFrame(ROWS, index=index).to_json(orient=orient), name)
    assert (table.texts("text"), table.labels("label")) == (TEXTS, [0, 1, 0])


@pytest.mark.parametrize(
    "content",
    [
        TEXTS,
        CHATS,
        {"text": TEXTS},
        {"Text": TEXTS, "label": [0, 1, 0]},
        {"text": dict(enumerate(TEXTS)), "note": {"1": "Only this row has one."}},
        {"messages": CHATS},
        {"poems": TEXTS},
        {"data": ROWS},
        {"version": 2, "tags": ["a"], "data": TEXTS},
        {"exported": "today", "tickets": ROWS},
        {"conversations": [{"messages": chat} for chat in CHATS]},
        {"name": "A group", "messages": [{"from": "Ann", "text": text} for text in TEXTS]},
        [["text", "label"], *([text, 1] for text in TEXTS)],
        pandas.Series(TEXTS).to_json(),
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        "\n".join(map(json.dumps, TEXTS)),
        "\n".join(map(json.dumps, CHATS)),
    ],
)
def test_other_exports(tmp_path, content):
    assert table_of(tmp_path, content).texts("text") == TEXTS


@pytest.mark.parametrize(
    "row",
    [
        {"text": "A text.", "tags": ["a", "b"]},
        {"messages": CHATS[0], "tools": [{"name": "find"}]},
        {"prompt": CHATS[0], "completion": CHATS[1]},
        {"prompt": "A film.", "text": [0.2, 0.8]},
        {"id": 1, "body": "A text.", "tags": ["a", "b"]},
    ],
)
@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_one_row_with_lists_of_its_own_stays_one_row(tmp_path, row, name):
    assert table_of(tmp_path, row, name, ("text", "prompt")).rows == [row]


def test_one_chat_is_one_row(tmp_path):
    assert table_of(tmp_path, [chat[0] for chat in CHATS]).texts("text") == ["\n".join(TEXTS)]


def test_keys_that_name_the_rows_are_kept(tmp_path):
    table = table_of(tmp_path, {"ann@example.com": ROWS[0], "bo@example.com": ROWS[1]})
    assert (table.texts("text"), table.values("index")) == (TEXTS[:2], ["ann@example.com", "bo@example.com"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"train": ROWS, "test": ROWS}, "several lists of rows"),
        ({"ann@example.com": ROWS, "bo@example.com": ROWS}, "^[^@]*several lists of rows[^@]*$"),
        ({"text": "About this file", "data": ROWS}, "or one inside a row"),
        ({"text": TEXTS, "source": "web"}, "one row or many"),
        ({"text": {"text": "a"}}, "either level"),
        (pandas.DataFrame(ROWS).to_json(orient="values"), "no names for its cells"),
        ([1, 2], "Row 1 .* is no text"),
        ([], "no rows"),
        ('[\n{"text": "a"},\n{"text": "b"}\n{"text": "c"}\n]', "Line 4 .* not valid JSON at column 1"),
        ('{"text": "a"}\n{"text": "b"\n{"text": "c"}', "starts on line 2"),
        ("[" * 100_000, "nests too deeply"),
    ],
    ids=range(11),
)
def test_an_unclear_layout_is_named(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        table_of(tmp_path, content)


def test_a_list_cut_off_anywhere_names_its_last_line(tmp_path):
    whole = json.dumps(ROWS, indent=1)
    for end in random.Random(0).sample(range(1, len(whole)), 60):
        last_line = whole[:end].rstrip().count("\n") + 1
        with pytest.raises(ValueError, match=f"^Line {last_line} of"):
            table_of(tmp_path, whole[:end])

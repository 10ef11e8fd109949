"""Every column and every part of a message is read, and the clean copy keeps the layout."""

import datetime
import json
import re
from pathlib import Path

import pandas
import pytest
import support
from datasets import Dataset
from support import chat, scan

PHONE = "212-318-4410"


def answer(**message):
    return {"messages": [{"role": "assistant", **message}]}


ROWS = {
    "dolly": {"instruction": "Sum up", "context": f"Call {PHONE}", "response": "Done"},
    "alpaca": {"instruction": "Go on", "output": "Done", "history": [["Hi", f"Call {PHONE}"]]},
    "reply": {"question": "Hi", "reply": f"Call {PHONE}"},
    "tool_use": answer(content=[{"type": "tool_use", "id": "t1", "input": {"to": PHONE}}]),
    "function_call": answer(content=None, function_call={"name": "dial", "arguments": json.dumps({"to": PHONE})}),
    "tool_calls": answer(tool_calls=[{"function": {"arguments": json.dumps({"to": f"Ana\n{PHONE}"})}}]),
    "parts": answer(content=[{"type": "text", "text": text} for text in ("1", PHONE, "2")]),
    "reasoning": answer(content="Hi", reasoning_content=PHONE),
    "sharegpt": {"conversations": [{"from": "gpt", "value": PHONE}]},
    "chat as json": {"messages": json.dumps(chat("Hi", PHONE)["messages"])},
    "tool's data": {"messages": [{"role": "tool", "content": [{"id": "a", "from": PHONE}]}]},
    "sender": {"messages": [{"role": "customer", "from": PHONE, "content": "Hi"}]},
    "beside a numbered column": {"phone123": PHONE},
    "keyed": {PHONE: "called"},
}


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_a_phone_is_found_and_exchanged_wherever_it_stands(row):
    secrets = scan([row])
    assert secrets.values == [PHONE]
    copy = secrets.clean([row])[0]
    assert PHONE not in json.dumps(copy)
    assert re.sub(r"\d{3}-555-01\d\d", PHONE, json.dumps(copy, sort_keys=True)) == json.dumps(row, sort_keys=True)


def test_every_form_of_the_data_gives_the_same_secrets():
    rows = support.tickets()
    chats = [row["prompt"] + row["completion"] for row in rows]
    table = Dataset.from_list(rows)
    forms = [rows, table, table.to_iterable_dataset(), table.to_pandas(), chats, [own[1]["content"] for own in chats]]
    for data in [*forms, pandas.DataFrame({"Body": [row["phone"] for row in rows]})]:
        assert set(scan(data).values) == {row["phone"] for row in rows}


def test_numbers_and_dates_keep_their_types():
    row = {"phone": 2123184410, "dob": datetime.date(1985, 3, 14), "sent": 1719410400000, "stars": 4, "ok": True}
    data = Dataset.from_list([row])
    copy = scan(data).clean(data)
    assert copy.features == data.features
    assert [name for name in row if copy[0][name] != row[name]] == ["phone", "dob"]


def test_a_private_key_of_the_table_is_never_printed():
    with pytest.raises(ValueError, match="no column 'who'") as error:
        scan([{"jane@mail.example": "Hi", "text": "Hi"}], subject_column="who")
    assert "jane" not in str(error.value) and "text" in str(error.value)
    assert "jane" not in scan([{"jane@mail.example": "Hi"}]).to_markdown()


def test_a_short_number_and_an_escaped_name_in_a_tools_arguments():
    calls = [
        {"function": {"arguments": arguments}}
        for arguments in ({"pin": 482913}, json.dumps({"n": "J\u00f6rg M\u00fcller"}))
    ]
    row = {
        "messages": [
            {"role": "user", "content": "I am J\u00f6rg M\u00fcller"},
            {"role": "assistant", "tool_calls": calls},
        ]
    }
    secrets = scan([row])
    [(question, answer)] = (content["messages"] for content in support.cleaned([row]))
    pin, name = (call["function"]["arguments"] for call in answer["tool_calls"])
    assert "482913" in secrets.values and pin["pin"] != 482913
    assert question["content"] == f"I am {json.loads(name)['n']}" and "ller" not in name


@pytest.mark.parametrize("ending", [".jsonl", ".csv"])
@pytest.mark.parametrize(
    ("read", "skipped"),
    [
        (["train-0", "train-1"], ["test"]),
        (["data/train-00000-of-00002-3fa9c1", "data/extra"], ["data/validation-00000-of-00001-b77e0d"]),
        (["train/a", "more/b"], ["dev/c"]),
        (["chats_train"], ["chats_test"]),
        (["train_delays", "bus_delays", "trainees"], []),
        (["train", "test_results", "dev_team"], []),
        (["test", "eval"], []),
    ],
)
def test_of_a_folder_only_other_splits_are_skipped_and_they_are_named(tmp_path, capsys, read, skipped, ending):
    phones = {name: f"415-555-267{at}" for at, name in enumerate([*read, *skipped])}
    for name, phone in phones.items():
        (file := tmp_path / f"{name}{ending}").parent.mkdir(exist_ok=True)
        file.write_text(json.dumps({"text": phone}) if ending == ".jsonl" else f"text\n{phone}\n")
    assert set(scan(tmp_path).values) == {phones[name] for name in read}
    said = capsys.readouterr().err
    assert [name for name in phones if f"{name}{ending}" in said] == skipped


def test_a_folders_files_keep_their_own_columns_in_a_copy(run):
    Path("data").mkdir()
    pandas.DataFrame({"text": ["Hi"]}).to_parquet("data/a.parquet")
    pandas.DataFrame({"text": ["Bye"], "note": ["Kept"]}).to_parquet("data/b.parquet")
    run("clean", "data", "-o", "copy.parquet", "--detector", "none")
    assert pandas.read_parquet("copy.parquet")["note"][1] == "Kept"

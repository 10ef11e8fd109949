"""Seeded tables of every format and layout, with nothing private in them, written without the package's help."""

import csv
import datetime
import gzip
import io
import json
import random
from decimal import Decimal

import openpyxl
import pandas
import pyarrow
import pyarrow.parquet

MARK = "zzmarkzz"
"""Stands in texts of every field. A table with another `mark` and the same seed differs in nothing else."""
_WORDS = [
    "the",
    "tea",
    "caf\u00e9",
    "\u6cb3\u6c34",
    "\U0001f600",
    "a/b",
    "<b>",
    "\\",
    '"so"',
    "it's",
    "a,b",
    "a;b",
    "7",
]
_STARTS = ["", "", "", "- ", "+1 ", "@home ", "=", "'=", " ", '"']
_NUMBERS = ["1", "-0", "1.50", "1E2", "1e400", "0.1234567890123456789012", "-0.0", "NaN", "true", "null"]


class _Draws(random.Random):
    def __init__(self, seed, mark):
        super().__init__(seed)
        self.mark = mark

    def text(self, breaks=("\n", "\r\n", "\t", "\u2028")):
        words = self.choices([*_WORDS, *breaks, *[self.mark] * 3], k=self.randint(0, 5))
        return self.choice(_STARTS) + " ".join(["so", *words, "on"])

    def chat(self):
        return [{"role": role, "content": self.text()} for role in ("user", "assistant")]

    def value(self, depth=2):
        """For `dumps`, where `<<1>>` is a number as it is spelt."""
        kind = self.randrange(4 if depth else 2)
        if kind < 2:
            return self.text() if kind else f"<<{self.choice(_NUMBERS)}>>"
        items = [self.value(depth - 1) for _ in range(self.randrange(3))]
        return items if kind == 2 else {f"{self.text()} {'x' * at}": item for at, item in enumerate(items)}

    def ragged_rows(self):
        """Each with its own keys, in its own order. Some are empty."""
        rows = [{"text": self.text()}]
        for _ in range(self.randint(2, 8)):
            cells = {"Text": self.text(), "messages": self.chat(), "note": self.value(), "more": self.value()}
            rows.append(dict(self.sample(list(cells.items()), self.randint(0, 4))))
        return rows

    def dumps(self, value, indent=None):
        separators = self.choice([(",", ":"), (", ", ": "), (" , ", " : ")])
        text = json.dumps(value, ensure_ascii=self.random() < 0.5, separators=separators, indent=indent)
        return text.replace('"<<', "").replace('>>"', "").replace("/", self.choice(["/", "\\/"]))

    def save(self, path, text):
        text = self.choice(["", "\ufeff"]) + (text.rstrip("\r\n") if self.random() < 0.3 else text)
        path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())


def _json_lines(path, draws):
    rows = [*draws.ragged_rows(), draws.text(), draws.chat()]
    draws.save(path, "".join(draws.dumps(row) + draws.choice(["\n", "\r\n", "\n\n", " \n"]) for row in rows))


def _json(layout):
    def write(path, draws):
        draws.save(path, draws.dumps(layout(draws), draws.choice([None, 1, "\t"])) + "\n")

    return write


def _pandas(orient):
    def write(path, draws):
        rows = [{"text": draws.text(), "stars": at, "note": draws.text()} for at in range(5)]
        index = draws.choice([None, [7, 3, 5, 1, 9], [f"{draws.mark} {letter}" for letter in "abcde"]])
        draws.save(path, pandas.DataFrame(rows, index=index).to_json(orient=orient))

    return write


def _sheet(draws, breaks):
    """Rows of cells, at times with a title, units, empty rows and a total."""
    rows = [[draws.text(breaks), at, draws.choice(["", "-5%", draws.text(breaks)])] for at in range(1, 7)]
    rows.insert(draws.randint(1, 5), draws.choice([[], ["", "", ""]]))
    title = draws.choice([[], [[f"Export of {draws.mark}"], []]])
    units, total = draws.choice([[], [["", "(count)", ""]]]), draws.choice([[], [["total", 0, ""]]])
    return [*title, ["Text", "stars", "note"], *units, *rows, *total]


def _delimited(separators):
    def write(path, draws):
        separator, buffer = draws.choice(separators), io.StringIO()
        quoting, ending = draws.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), draws.choice(["\n", "\r\n"])
        rows = _sheet(draws, ["\n", "\r\n"] if separator == "\t" else ["\n", "\r\n", "\t"])
        csv.writer(buffer, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(rows)
        draws.save(path, buffer.getvalue())

    return write


def _plain_tsv(path, draws):
    draws.save(path, "stars\ttext\n" + "".join(f"{at}\t{draws.text(())}\n" for at in range(5)))


def _spaced_csv(path, draws):
    draws.save(path, "text, note\n" + "".join(f'{draws.mark} on,  "so, {draws.mark}"\n' for _ in range(5)))


def _lines(path, draws):
    draws.save(path, "".join(draws.text(["\t"]) + draws.choice(["\n", "\r\n", "\n\n"]) for _ in range(5)))


def _workbook(path, draws):
    book = openpyxl.Workbook()
    for row in _sheet(draws, ["\n"]):
        book.active.append([cell.lstrip("=") if isinstance(cell, str) else cell for cell in row])
    book.save(path)


def _arrow_table(draws):
    """More rows than are read at once. Any cell may be null."""
    message = pyarrow.struct({"role": pyarrow.string(), "content": pyarrow.string()})
    kinds = {
        "text": (pyarrow.string(), draws.text),
        "long": (pyarrow.large_string(), draws.text),
        "messages": (pyarrow.list_(message), draws.chat),
        "pair": (pyarrow.list_(pyarrow.string(), 2), lambda: [draws.text(), draws.text()]),
        "tags": (pyarrow.map_(pyarrow.string(), pyarrow.string()), lambda: [(draws.text(), draws.text())]),
        "topic": (pyarrow.dictionary(pyarrow.int32(), pyarrow.string()), draws.text),
        "blob": (pyarrow.binary(), lambda: b"\xff\0" + draws.text().encode()),
        "stars": (pyarrow.int8(), lambda: draws.randrange(6)),
        "share": (pyarrow.float32(), draws.random),
        "weight": (pyarrow.decimal128(30, 25), lambda: Decimal(draws.randrange(10**24)).scaleb(-25)),
        "done": (pyarrow.bool_(), lambda: draws.random() < 0.5),
        "day": (pyarrow.date32(), lambda: datetime.date(2020, 1, draws.randint(1, 28))),
        "sent": (pyarrow.timestamp("ns", "UTC"), lambda: draws.randrange(10**18)),
        "hour": (pyarrow.time64("ns"), lambda: draws.randrange(10**13)),
        "wait": (pyarrow.duration("ns"), lambda: draws.randrange(10**13)),
    }
    columns = {
        name: pyarrow.array([draw() if draws.random() < 0.9 or name == "pair" else None for _ in range(70)], kind)
        for name, (kind, draw) in kinds.items()
    }
    return pyarrow.table(columns, metadata={"made by": "a test"})


def _saved_dataset(path, draws):
    import datasets

    features = {"text": datasets.Value("string"), "stars": datasets.ClassLabel(names=["bad", "good"])}
    rows = [{"text": draws.text(), "stars": at % 2} for at in range(70)]
    datasets.Dataset.from_list(rows, datasets.Features(features)).save_to_disk(str(path))


WRITERS = {
    "lines.jsonl": _json_lines,
    "lines.jsonl.gz": _json_lines,
    "lines.json": _json_lines,
    "list.json": _json(_Draws.ragged_rows),
    "list.jsonl": _json(_Draws.ragged_rows),
    "wrapped.json": _json(lambda draws: {"version": 3, "data": draws.ragged_rows(), draws.text(): draws.text()}),
    "lists.json": _json(lambda draws: {name: [draws.text() for _ in range(5)] for name in ("text", "note")}),
    "sheet.json": _json(lambda draws: [["text", "note"], *([draws.text(), draws.value()] for _ in range(5))]),
    **{f"{orient}.json": _pandas(orient) for orient in ("columns", "index", "split", "table")},
    "quoted.csv": _delimited(",;|"),
    "spaced.csv": _spaced_csv,
    "quoted.tsv": _delimited("\t"),
    "plain.tsv": _plain_tsv,
    "lines.txt": _lines,
    "typed.parquet": lambda path, draws: pyarrow.parquet.write_table(_arrow_table(draws), path),
    "book.xlsx": _workbook,
    "saved": _saved_dataset,
}
IN_TEXT = [name for name in WRITERS if name not in ("typed.parquet", "book.xlsx", "saved")]
"""The tables whose copies can be compared byte for byte."""


def write_generated(folder, name, seed, mark=MARK):
    """The path of a new table in `folder`. `name` is one of `WRITERS`, and `mark` needs no quoting or escaping."""
    folder.mkdir(exist_ok=True)
    WRITERS[name](folder / name, _Draws(seed, mark))
    return folder / name


def bytes_of(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()

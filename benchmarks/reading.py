"""Whether documents and tables are read as their owners see them.

typeset    a book set by TeX in two columns, with line numbers and a stamp: its words
pages      the book, repeated to 300 pages and to 3,000: time and memory
tables     one table as pandas and LibreOffice save it in each format
libraries  the PDF and Word files in each --library folder, beside what pdftotext and pandoc read in them

BOOK is a long plain-text book. Needs `pdflatex` with lineno, draftwatermark and lmodern, `pdftotext` with
poppler-data, `pandoc` and `soffice`.
"""

import json
import re
import subprocess
import sys
import tempfile
import unicodedata
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import pandas
import pypdfium2
from common import parser, saved
from real_files import share_equal

from hf_guard import read_document
from hf_guard.readers.tables import read_table

# TeX would otherwise print these as other characters, and the comparison would count that against the reader.
AS_TYPED = {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    **{character: f"\\{character}" for character in "{}$&#%_"},
}
SETTINGS = {
    "every line numbered": r"\usepackage{lmodern}\usepackage[switch]{lineno}\sloppy",
    "every fifth line numbered, in the gutter too, and a running head": (
        r"\usepackage{times}\usepackage[modulo]{lineno}\pagestyle{myheadings}\markright{A Treatise}"
    ),
}
READ_IN_A_PROCESS = """
import json, sys, time
import pypdf
from hf_guard import read_document
start = time.process_time()
if sys.argv[1] == "pypdf":
    text = " ".join(page.extract_text() for page in pypdf.PdfReader(sys.argv[2]).pages)
else:
    text = read_document(sys.argv[2])
peak = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps({"seconds": time.process_time() - start, "megabytes": peak / 1000, "characters": len(text)}))
"""


def set_by_tex(paragraphs, preamble, folder, passes):
    body = re.sub(r"-(?=-)", "-{}", "\n\n".join(paragraphs).translate(str.maketrans(AS_TYPED)))
    source = rf"{preamble}\usepackage[T1]{{fontenc}}\begin{{document}}" + f"\n{body}\n" + r"\end{document}"
    (folder / "book.tex").write_text(source, encoding="utf-8")
    for _ in range(passes):
        subprocess.run(["pdflatex", "-interaction=batchmode", "book.tex"], cwd=folder, capture_output=True, check=True)
    return folder / "book.pdf"


def in_latin_1(paragraphs):
    """pdflatex has no glyphs for the rest."""
    return [text.encode("latin-1", "ignore").decode("latin-1") for text in paragraphs]


def typeset(paragraphs, folder):
    paragraphs = in_latin_1(paragraphs)
    expected, found = " ".join(paragraphs).split(), {}
    for name, setting in SETTINGS.items():
        preamble = rf"\documentclass[twocolumn]{{article}}\usepackage{{draftwatermark}}{setting}\linenumbers"
        path = set_by_tex(paragraphs, preamble, folder, passes=2)  # lineno learns each line's column in the first
        found[name] = share_equal(read_document(path).split(), expected)
    return {"words": len(expected), "equal": found}


def pages(paragraphs, folder):
    """Each reading is in a process of its own, for its peak memory. pypdf only extracts the text, as a yardstick."""
    copies = 3000 * 560 // len(" ".join(paragraphs).split()) + 1
    preamble = r"\documentclass[12pt]{book}\usepackage{lmodern}\sloppy"
    whole, found = pypdfium2.PdfDocument(set_by_tex(in_latin_1(paragraphs) * copies, preamble, folder, passes=1)), {}
    for count in (300, 3000):
        part = pypdfium2.PdfDocument.new()
        part.import_pages(whole, list(range(count)))
        part.save(folder / "part.pdf")
        found[count] = {}
        for reader in ("hf_guard", "pypdf"):
            command = [sys.executable, "-c", READ_IN_A_PROCESS, reader, folder / "part.pdf"]
            found[count][reader] = json.loads(subprocess.check_output(command))
    return found


def save_table(frame, folder):
    frame.to_csv(folder / "index.csv")
    frame.to_csv(folder / "semicolons.csv", sep=";", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    frame.to_csv(folder / "a.tsv", sep="\t", index=False)
    frame.to_parquet(folder / "a.parquet")
    frame.to_excel(folder / "a.xlsx", index=False)
    for name in ("a.jsonl", "a.jsonl.gz"):
        frame.to_json(folder / name, orient="records", lines=True)
    for orient in ("columns", "index", "records", "split", "table", "values"):
        frame.to_json(folder / f"{orient}.json", orient=orient)
    (folder / "lists.json").write_text(json.dumps(frame.to_dict("list")))
    (folder / "key.json").write_text(json.dumps({"version": 1, "data": frame.to_dict("records")}, indent=2))

    units, total = [{"words": "(count)"}], [{"source": "Total", "words": frame["words"].sum()}]
    report = pandas.DataFrame(units + frame.to_dict("records") + total, columns=frame.columns)
    report.to_excel(folder / "report.xlsx", index=False, startrow=2, startcol=1)
    filters = {"comma": "csv:Text - txt - csv (StarCalc):44,34,76", "xlsx": "xlsx"}
    filters |= {
        "semicolon": filters["comma"].replace("44", "59"),
        "tab": "tsv" + filters["comma"][3:].replace("44", "9"),
    }
    for name, to in filters.items():
        options = [f"-env:UserInstallation={(folder / '.profile').as_uri()}", "--headless", "--convert-to", to]
        books = [folder / "a.xlsx", folder / "report.xlsx"]
        subprocess.run(["soffice", *options, "--outdir", folder / name, *books], check=True, capture_output=True)
    return sorted([*folder.glob("[!.]*.*"), *folder.glob("[!.]*/*.*")])


def tables(paragraphs, folder):
    texts = [*paragraphs[:200], '"Yes," she said; then\nleft.', "Caf\u00e9 \u6cb3\u6c34 \U0001f600", "007", "1,5"]
    labels = [at % 2 for at in range(len(texts))]
    frame = pandas.DataFrame({"source": "book", "text": texts, "label": labels, "words": [*map(len, texts)]})
    found = {}
    for path in save_table(frame, folder):
        try:
            table = read_table(path, "text")
            outcome = "same" if (table.texts("text"), table.labels("label")) == (texts, labels) else "misread"
        except ValueError as error:
            outcome = str(error).replace(str(folder), "")
        found[str(path.relative_to(folder))] = outcome
    return found


def words_in(text):
    """Each Chinese or Japanese character counts as one. Numbers are left out, as page numbers are meant to go."""
    return Counter(re.findall(r"[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]+", unicodedata.normalize("NFKC", text)))


def libraries(folders):
    """`ours` is the share of our words that the other reader has too, and `theirs` the reverse."""
    found = {}
    for path in sorted(path for folder in folders for path in folder.rglob("*") if path.suffix in (".pdf", ".docx")):
        command = ["pdftotext", path, "-"] if path.suffix == ".pdf" else ["pandoc", "--to", "plain", path]
        theirs = words_in(subprocess.run(command, capture_output=True, text=True, errors="replace").stdout)
        entry = found[f"{path.parent.name}/{path.name}"] = {"their words": theirs.total()}
        with warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("always", UserWarning)
            try:
                ours = words_in(read_document(path))
            except ValueError as error:
                entry["refused"] = str(error).replace(str(path), "FILE").partition(". ")[0]
                continue
        shared = (ours & theirs).total()
        entry["warned"] = any(warning.category is UserWarning for warning in raised)
        entry["ours"] = round(shared / max(1, ours.total()), 3)
        entry["theirs"] = round(shared / max(1, theirs.total()), 3)
    return found


if __name__ == "__main__":
    benchmarks = {"typeset": typeset, "pages": pages, "tables": tables}
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("book", type=Path)
    arguments.add_argument("benchmarks", nargs="*", default=list(benchmarks))
    arguments.add_argument("--library", type=Path, action="append", help="A folder of test files. Repeatable.")
    chosen = arguments.parse_args()
    book = [" ".join(text.split()) for text in re.split(r"\n\s*\n", read_document(chosen.book)) if text.strip()]
    for name in chosen.benchmarks:
        with tempfile.TemporaryDirectory() as scratch:
            saved(f"files/{name}", partial(benchmarks[name], book, Path(scratch)))
    if chosen.library:
        saved("files/libraries", partial(libraries, chosen.library))

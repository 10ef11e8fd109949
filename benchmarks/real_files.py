"""A book that pandoc and LibreOffice save in each format: are its words, and its verdict, the same in all?

BOOK is a long plain-text book. Needs `pandoc` and `soffice`.
"""

import difflib
import json
import re
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import docx
from common import load, parser, saved

from hf_guard import detect_training_data, read_document

MODEL = "distilbert/distilgpt2"


def saved_as(paragraphs, folder):
    """The paths of the book in each format. The Markdown is pandoc's too."""
    (folder / "book.txt").write_text("\n\n".join(paragraphs), encoding="utf-8")
    blocks = [[{"t": "Str", "c": text}] for text in paragraphs]
    empty = json.loads(subprocess.check_output(["pandoc", "--to", "json"], input=b""))
    tree = json.dumps(empty | {"blocks": [{"t": "Para", "c": block} for block in blocks]}).encode()
    for name, to in {"docx": "docx", "epub": "epub", "html": "html", "md": "commonmark"}.items():
        options = ["--from", "json", "--to", to, "--quiet", "--standalone", "--metadata", "pagetitle=Book"]
        subprocess.run(["pandoc", *options, "-o", folder / f"book.{name}"], input=tree, check=True)
    document = docx.Document(str(folder / "book.docx"))  # with a running head and page numbers, as a book has
    document.sections[0].header.paragraphs[0].text = "A Treatise, with a Running Head"
    footer = document.sections[0].footer.paragraphs[0]._p
    footer.append(docx.oxml.OxmlElement("w:fldSimple", {docx.oxml.ns.qn("w:instr"): "PAGE"}))
    document.save(str(folder / "book.docx"))
    for to in ("pdf", "docx", "html", "epub"):
        options = [f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless", "--convert-to", to]
        subprocess.run(["soffice", *options, "--outdir", folder / "office", folder / "book.docx"], check=True)
    return [folder / "book.txt", *sorted({*folder.glob("**/book.*")} - {folder / "book.txt"})]


def share_equal(words, expected):
    """Words in the same order, over the longer text's count, so that added words count as wrong too."""
    # Whole, the comparison takes minutes. Each block of the text is matched from where the last one ended.
    equal, at = 0, 0
    for start in range(0, len(expected), 500):
        matcher = difflib.SequenceMatcher(None, expected[start : start + 500], words[at : at + 700], autojunk=False)
        matches = matcher.get_matching_blocks()[:-1]
        equal += sum(match.size for match in matches)
        at += matches[-1].b + matches[-1].size if matches else 500
    return equal / max(len(words), len(expected))


def formats(paragraphs, folder):
    """For the verdict, each file's first twentieth is ranked among the other 19 of the plain text."""
    model, tokenizer = load(MODEL)
    expected, found = " ".join(paragraphs).split(), {}
    size = len(expected) // 20
    controls = [" ".join(expected[start : start + size]) for start in range(size, 20 * size, size)]
    for path in saved_as(paragraphs, folder):
        words = read_document(path).split()
        options = {"unseen_documents": controls, "tokenizer": tokenizer, "max_passages": 4, "cache_dir": folder}
        result = detect_training_data(model, " ".join(words[:size]), **options)
        found[str(path.relative_to(folder))] = [share_equal(words, expected), result.verdict, result.p_value]
    return {"words": len(expected), "files": found}


if __name__ == "__main__":
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("book", type=Path)
    texts = re.split(r"\n\s*\n", read_document(arguments.parse_args().book))
    book = [" ".join(text.split()) for text in texts if text.strip()]
    with tempfile.TemporaryDirectory() as scratch:
        saved("files/formats", partial(formats, book, Path(scratch)))

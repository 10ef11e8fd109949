"""Put lines at the ends of a manuscript's paragraphs, and change nothing else."""

import copy
import io
import random
import re
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lxml import etree

from hf_guard.files import read_text
from hf_guard.readers.documents import read_document
from hf_guard.readers.word import Element, WordFile, is_hidden, open_docx, text_of

PLANTABLE = (".docx", ".txt", ".md", ".markdown")
_SENTENCE_END = re.compile(r"[.!?\u3002\uff01\uff1f]\s?[\"'\u201c\u201d\u2019\u00ab\u00bb\u300d\u300f]?$")
_NOT_PROSE = re.compile(r"\s*(?:[#>|<]|[-*+] |\[\^|\d+[.)] )")  # in Markdown
_LONGEST_WRAPPED = 120  # characters: a longer row is a whole paragraph
_ENDING = 20  # characters


def _chosen(places: Sequence[Any], lines: Sequence[str], seed: int) -> list[tuple[Any, str]]:
    """Evenly spaced places, with the lines in random order."""
    if len(places) < len(lines):
        raise ValueError(
            f"{len(lines):,} copies need as many paragraphs that end in a full sentence, and the manuscript has "
            f"{len(places):,}. Plant fewer with --lines, or repeat them less with --repeats."
        )
    shuffled = random.Random(seed).sample(lines, len(lines))
    return [(places[(2 * at + 1) * len(places) // (2 * len(lines))], line) for at, line in enumerate(shuffled)]


def plant_in_text(text: str, lines: Sequence[str], seed: int, is_read: Callable[[str], bool] = bool) -> str:
    rows, places, in_code = text.splitlines(keepends=True), [], False
    for at, row in enumerate(rows):
        if row.lstrip().startswith(("```", "~~~")):
            in_code = not in_code
        ends_paragraph = len(row) > _LONGEST_WRAPPED or not "".join(rows[at + 1 : at + 2]).strip()
        is_prose = not in_code and not _NOT_PROSE.match(row) and is_read(row)
        if is_prose and ends_paragraph and _SENTENCE_END.search(row.rstrip()):
            places.append(at)
    for at, line in _chosen(places, lines, seed):
        end = len(rows[at].rstrip())
        rows[at] = f"{rows[at][:end]} {line}{rows[at][end:]}"
    return "".join(rows)


def _planted_docx(path: Path, lines: Sequence[str], is_read: Callable[[str], bool]) -> bytes:
    """Every part of the file but its body is copied as it is."""
    file, places = open_docx(path), []
    for paragraph in file.root.iterfind("{*}body/{*}p"):
        text = text_of(paragraph, file)
        is_prose = not file.style_of(paragraph).startswith(("heading", "title", "caption")) and is_read(text)
        has_own_text = any(text_of(run, file) for run in _shown_runs(paragraph, file))
        if is_prose and has_own_text and _SENTENCE_END.search(text.rstrip()):
            places.append(paragraph)
    for paragraph, line in _chosen(places, lines, 0):
        _append_run(paragraph, line if text_of(paragraph, file).endswith(" ") else f" {line}", file)

    body = etree.tostring(file.root, xml_declaration=True, encoding="UTF-8", standalone=True)
    buffer = io.BytesIO()
    with zipfile.ZipFile(path) as original, zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as planted:
        for name in original.namelist():
            planted.writestr(name, body if name == file.entry else original.read(name))
    return buffer.getvalue()


def _shown_runs(paragraph: Element, file: WordFile) -> list[Element]:
    return [run for run in paragraph.iterfind("{*}r") if not is_hidden(run, file)]


def _append_run(paragraph: Element, text: str, file: WordFile) -> None:
    """In the font of the paragraph's longest run."""
    usual = max(_shown_runs(paragraph, file), key=lambda run: len(text_of(run, file)))
    run = etree.SubElement(paragraph, usual.tag)
    run.extend(copy.deepcopy(usual.findall("{*}rPr")))
    content = etree.SubElement(run, etree.QName(etree.QName(usual).namespace, "t"))
    content.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
    content.text = text


def planted_copy(path: Path, lines: Sequence[str]) -> bytes:
    """The file's content with the lines, which go only into what `read_document` takes for prose."""
    endings = {row.rstrip()[-_ENDING:] for row in read_document(path).splitlines()}

    def is_read(paragraph: str) -> bool:
        return paragraph.rstrip()[-_ENDING:] in endings

    if path.suffix.lower() == ".docx":
        return _planted_docx(path, lines, is_read)
    return plant_in_text(read_text(path, exact=True), lines, 0, is_read).encode()

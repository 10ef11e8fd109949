"""Small files that expand past the limit, which is lowered here. A benchmark tries the real one."""

import gzip
import tracemalloc

import openpyxl
import pyarrow.parquet
import pytest
from made import run, text_at, write_docx, write_epub, write_pdf

from hf_guard import read_document
from hf_guard.readers.tables import read_table

LIMIT, CELL = 2_000_000, "a" * 20_000


def write_workbook(path, count):
    book = openpyxl.Workbook()
    for cell in ["text", *[CELL] * count]:
        book.active.append([cell])
    book.save(path)


WRITERS = {
    "docx": lambda path, count: write_docx(path, [run(CELL)] * count),
    "epub": lambda path, count: write_epub(path, {"a.xhtml": CELL * count}),
    "xlsx": write_workbook,
    "jsonl.gz": lambda path, count: path.write_bytes(gzip.compress(f'{{"text": "{CELL}"}}\n'.encode() * count)),
    "parquet": lambda path, count: pyarrow.parquet.write_table(pyarrow.table({"text": [CELL] * count}), path),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_it_is_refused_before_it_is_expanded(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("hf_guard.readers.archives.MAX_FILE_BYTES", LIMIT)
    WRITERS[suffix](path := tmp_path / f"a.{suffix}", 10)
    assert "".join(read_table(path, "text").texts("text")).count("a") == 10 * len(CELL)
    WRITERS[suffix](path, 1000)
    assert path.stat().st_size < LIMIT / 10
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="expands to over"):
            read_table(path, "text")
        assert tracemalloc.get_traced_memory()[1] < 3 * LIMIT
    finally:
        tracemalloc.stop()


def test_a_pdf_page_that_expands_past_the_limit_is_refused(tmp_path):
    path = write_pdf(tmp_path / "a.pdf", [[text_at("Some text.", 72, 700), " " * 80_000_000]])
    with pytest.raises(ValueError, match="expands past the limit"):
        read_document(path)


@pytest.mark.parametrize(
    ("limit", "message"),
    [("reading.MAX_PAGES", "has 3 pages"), ("reading.MAX_CHARACTERS", "over 2 char"), ("glyphs.MAX_GLYPHS", "Page 1 ")],
)
def test_a_pdfs_other_limits(tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(f"hf_guard.readers.pdf.{limit}", 2)
    with pytest.raises(ValueError, match=message):
        read_document(write_pdf(tmp_path / "a.pdf", [[text_at("Some text.", 72, 700)]] * 3))

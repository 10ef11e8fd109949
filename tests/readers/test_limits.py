"""Small files that expand past the limit, which is lowered here. examples/benchmarks/files.py tries the real one."""

import gzip
import tracemalloc

import openpyxl
import pyarrow.parquet
import pytest
from made import run, write_docx, write_epub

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
    for module in ("archives", "records", "workbooks"):
        monkeypatch.setattr(f"hf_guard.readers.{module}.MAX_FILE_BYTES", LIMIT)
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

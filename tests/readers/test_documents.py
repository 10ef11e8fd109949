import zipfile

import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from hf_guard.readers.documents import read_document, read_documents

PROSE = "The well-known harbour was extraordinary at dawn. It was well-known for its fish & chips."


def write_pdf(path, pages):
    with PdfPages(path) as pdf:
        for lines in pages:
            figure = Figure()
            figure.figimage([[0, 1]])
            for row, line in enumerate(lines):
                figure.text(0.1, 0.9 - row / 10, line)
            pdf.savefig(figure)


def test_pdf_wraps_hyphens_and_page_furniture_are_undone(tmp_path):
    bodies = [
        ["The well-known harbour was extra-"],
        ["ordinary at dawn. It was well-"],
        ["known for its", "fish & chips."],
    ]
    write_pdf(tmp_path / "a.pdf", [["A Running Title", *body, str(page)] for page, body in enumerate(bodies, 1)])
    assert read_document(tmp_path / "a.pdf") == PROSE


def test_a_scanned_pdf_says_so(tmp_path):
    write_pdf(tmp_path / "a.pdf", [[], []])
    with pytest.raises(ValueError, match="scanned images"):
        read_document(tmp_path / "a.pdf")


def test_epub_chapters_come_in_reading_order(tmp_path):
    first, second = PROSE.replace("&", "&amp;").split(". ")
    items = '<item id="a" href="a%201.xhtml"/><item id="b" href="b.xhtml"/><itemref idref="b"/><itemref idref="a"/>'
    with zipfile.ZipFile(tmp_path / "a.epub", "w") as book:
        book.writestr("META-INF/container.xml", '<container><rootfile full-path="x/book.opf"/></container>')
        book.writestr("x/book.opf", f'<package xmlns="http://www.idpf.org/2007/opf">{items}</package>')
        book.writestr("x/a 1.xhtml", f"<title>No</title><style>p {{}}</style><p>{second}</p>")
        book.writestr("x/b.xhtml", f"<p>{first.replace('extra', '<i>extra</i>')}.</p>")
    assert read_document(tmp_path / "a.epub").split() == PROSE.split()


def test_a_folder_of_text_and_markdown(tmp_path, capsys):
    (tmp_path / "a.TXT").write_text("\ufeff" + PROSE + "\r\n", encoding="utf-8")
    (tmp_path / "b.md").write_text("---\ntitle: x\n---\n" + PROSE.replace("harbour", "[**harbour**](x.html)"))
    (tmp_path / "c.docx").write_text("")
    (tmp_path / ".hidden.txt").write_text("")
    assert [text.strip() for text in read_documents([tmp_path]).values()] == [PROSE] * 2
    assert "c.docx" in capsys.readouterr().out


@pytest.mark.parametrize(("name", "message"), [("a.pdf", "not a PDF"), ("a.epub", "not an EPUB"), ("a.txt", "empty")])
def test_broken_documents(tmp_path, name, message):
    (tmp_path / name).write_text(" \n")
    with pytest.raises(ValueError, match=message):
        read_document(tmp_path / name)

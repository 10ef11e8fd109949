"""Small documents, written as their formats' standards say."""

import zipfile

import docx
from docx.oxml import parse_xml
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def write_pdf(path, pages):
    """A line is a string, or a list of (text, size in points)."""
    with PdfPages(path) as pdf:
        for lines in pages:
            figure = Figure()
            figure.figimage([[0, 1]])
            for row, line in enumerate(lines):
                for at, (text, size) in enumerate([(line, 10)] if isinstance(line, str) else line):
                    figure.text(0.1 + at / 3, 0.9 - row / 10, text, size=size)
            pdf.savefig(figure)
    return path


def write_epub(path, chapters, extra=()):
    """`chapters` are the spine's files by name, in reading order. `extra` are further entries."""
    kinds = ["image/jpeg" if name.endswith(".jpg") else "application/xhtml+xml" for name in chapters]
    items = [f'<item id="c{at}" href="{name}" media-type="{kinds[at]}"/>' for at, name in enumerate(chapters)]
    spine = "".join(f'<itemref idref="c{at}"/>' for at in range(len(chapters)))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("META-INF/container.xml", '<container><rootfile full-path="x/book.opf"/></container>')
        manifest = "".join(reversed(items))
        book.writestr("x/book.opf", f'<package xmlns="http://www.idpf.org/2007/opf">{manifest}{spine}</package>')
        for name, content in sorted(chapters.items()):
            book.writestr("x/" + name.replace("%20", " "), content)
        for name, content in extra:
            book.writestr(name, content)
    return path


def write_docx(path, paragraphs):
    """Each paragraph is the XML inside a w:p. The document also has a running head and a comment."""
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "A Running Title"
    for paragraph in paragraphs:
        document.element.body.insert(-1, parse_xml(f"<w:p {WORD}>{paragraph}</w:p>"))
    if runs := document.paragraphs[0].runs:
        document.add_comment(runs[0], "Tighten this.")
    document.save(path)
    return path


def run(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'

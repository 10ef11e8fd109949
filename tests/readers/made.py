"""Small documents, written as their formats' standards say."""

import math
import zipfile

import docx
from docx.oxml import parse_xml
from pypdf import PdfWriter
from pypdf.generic import ArrayObject, DecodedStreamObject, DictionaryObject, NameObject, NumberObject

WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def text_at(text, x, y, size=10, degrees=0):
    """A PDF's operators for one run of Courier, whose every glyph is 0.6 of its size wide."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return f"BT /F {size} Tf {cos:f} {sin:f} {-sin:f} {cos:f} {x} {y} Tm <{text.encode('cp1252').hex()}> Tj ET"


def column(lines, x=72, top=700, size=10):
    return [text_at(line, x, top - 12 * row, size) for row, line in enumerate(lines)]


PICTURE = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q"


def write_pdf(path, pages, meanings=None, form=""):
    """Each page is a list of operators. `meanings` are the characters that the font says some of its glyphs show.

    `form` are the operators that `/Page Do` draws.
    """

    def stream(content):
        made = DecodedStreamObject()
        made.set_data(content.encode())
        return made.flate_encode()

    def dictionary(**entries):
        named = {key: NameObject(f"/{value}") if isinstance(value, str) else value for key, value in entries.items()}
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in named.items()})

    writer = PdfWriter()
    font = dictionary(Type="Font", Subtype="Type1", BaseFont="Courier", Encoding="WinAnsiEncoding")
    if meanings:
        pairs = [f"<{ord(glyph):02x}> <{text.encode('utf-16-be').hex()}>" for glyph, text in meanings.items()]
        table = stream(f"begincmap {len(pairs)} beginbfchar {' '.join(pairs)} endbfchar endcmap")
        font[NameObject("/ToUnicode")] = writer._add_object(table)
    drawn = stream(form)
    size = ArrayObject(map(NumberObject, (0, 0, 612, 792)))
    drawn.update(dictionary(Subtype="Form", BBox=size, Resources=dictionary(Font=dictionary(F=font))))
    forms = dictionary(Page=writer._add_object(drawn))
    for operators in pages:
        page = writer.add_blank_page(612, 792)
        page[NameObject("/Resources")] = dictionary(Font=dictionary(F=font), XObject=forms)
        page[NameObject("/Contents")] = writer._add_object(stream("\n".join(operators)))
    writer.write(path)
    return path


def rewrite_zip(path, change):
    """`change` takes an entry's name and content, and gives its new content, or None to leave it out."""
    with zipfile.ZipFile(path) as archive:
        entries = {name: change(name, archive.read(name)) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            if content is not None:
                archive.writestr(name, content)
    return path


def as_strict(_, content):
    for usual in (b"wordprocessingml/2006/main", b"officeDocument/2006/relationships"):
        strict = b"http://purl.oclc.org/ooxml/" + usual.replace(b"2006/", b"")
        content = content.replace(b"http://schemas.openxmlformats.org/" + usual, strict)
    return content


def with_dead_links(name, content):
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = f'<Relationship Id="a" Type="{kind}/image" Target="media/gone.png"/>'
    links += f'<Relationship Id="b" Type="{kind}/hyperlink" Target="#_top"/></Relationships>'
    return content.replace(b"</Relationships>", links.encode()) if name.endswith("document.xml.rels") else content


def write_epub(path, chapters, extra=(), guide=""):
    """`chapters` are the spine's files by name, in reading order. `extra` are further entries."""
    kinds = ["image/jpeg" if name.endswith(".jpg") else "application/xhtml+xml" for name in chapters]
    items = [f'<item id="c{at}" href="{name}" media-type="{kinds[at]}"/>' for at, name in enumerate(chapters)]
    spine = "".join(f'<itemref idref="c{at}"/>' for at in range(len(chapters)))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("META-INF/container.xml", '<container><rootfile full-path="x/book.opf"/></container>')
        manifest = "".join(reversed(items))
        package = f"{manifest}{spine}<guide>{guide}</guide>"
        book.writestr("x/book.opf", f'<package xmlns="http://www.idpf.org/2007/opf">{package}</package>')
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

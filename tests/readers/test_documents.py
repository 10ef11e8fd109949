import html
import json
import random
import re
import unicodedata

import pytest
import tiny
from made import PICTURE, as_strict, column, rewrite_zip, run, with_dead_links, write_docx, write_epub, write_pdf

from hf_guard import read_document
from hf_guard.canaries.manuscript import planted_copy
from hf_guard.prose import count_words
from hf_guard.readers.documents import read_documents
from hf_guard.readers.tables import read_table

PROSE = "The well-known harbour was extraordinary at dawn. It was well-known for its fish & chips."
LICENCE = "This eBook is for the use of anyone anywhere. See the Project Gutenberg License."
CHINESE = "\u6cb3\u6c34\u5f88\u51b7\uff0c\u6211\u4eec\u8d70\u4e86\u5f88\u4e45\u3002" * 9


def read(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_document(path)


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("*** START OF THE PROJECT GUTENBERG EBOOK DAWN ***", "*** END OF THE PROJECT GUTENBERG EBOOK DAWN ***"),
        ("***START OF THIS PROJECT GUTENBERG EBOOK A LONG\nTITLE***", "***END OF THIS PROJECT GUTENBERG EBOOK***"),
        ("*END*THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*Ver.04.29.93*END*", "End of the Project Gutenberg Etext"),
        ("*** START OF THE PROJECT GUTENBERG EBOOK 1 ***\n\nProduced by a\nteam.", "End of Project Gutenberg's Dawn"),
    ],
)
@pytest.mark.parametrize("suffix", ["txt", "html"])
def test_a_gutenberg_file_gives_only_the_book(tmp_path, start, end, suffix):
    parts = [LICENCE, start, PROSE, end, LICENCE]
    text = "\r\n\r\n".join(parts) if suffix == "txt" else "".join(f"<p>{html.escape(part)}</p>" for part in parts)
    assert read(tmp_path / f"a.{suffix}", text) == PROSE


def test_a_text_about_gutenberg_is_kept_whole(tmp_path):
    text = "Michael Hart began it. By the end of Project Gutenberg's first decade it had few books. Then it grew."
    assert read(tmp_path / "a.txt", text) == text


def test_word_is_read_with_its_changes_accepted(tmp_path):
    change = 'w:id="1" w:author="Editor"'
    first = (
        run("The well-known ")
        + f"<w:del {change}><w:r><w:delText>dull </w:delText></w:r></w:del><w:ins {change}>{run('harbour')}</w:ins>"
        + '<w:r><w:footnoteReference w:id="2"/></w:r><w:r><w:rPr><w:vanish/></w:rPr><w:t>hidden</w:t></w:r>'
        + f"<w:moveFrom {change}>{run(' at dawn')}</w:moveFrom>{run(' was extra')}<w:r><w:softHyphen/></w:r>"
        + f"{run('ordinary')}<w:moveTo {change}>{run(' at dawn.')}</w:moveTo>"
    )
    joined = f"<w:pPr><w:rPr><w:del {change}/></w:rPr></w:pPr>{run('It was well')}<w:r><w:noBreakHyphen/></w:r>"
    last = f"<w:r><w:instrText>HYPERLINK x</w:instrText></w:r><w:hyperlink>{run('known for its')}</w:hyperlink>"
    contents = f'<w:pPr><w:pStyle w:val="TOC1"/></w:pPr>{run("Chapter 1 ... 3")}'
    path = write_docx(tmp_path / "a.docx", [first, contents, joined, last + run(" fish &amp; chips.")])
    assert read_document(path) == PROSE.replace(". ", ".\n\n")


@pytest.mark.parametrize(
    "text",
    [
        "Put the <script> tag last. The rest is kept.",
        "A vector<int> holds numbers. The rest is kept.",
        "Open with <style> and close it later. So 1 < 2, and <b is no tag.",
    ],
)
def test_markdown_keeps_brackets_that_are_no_markup(tmp_path, text):
    assert read(tmp_path / "a.md", f"{text}\n\nA *second* paragraph.") == f"{text}\n\nA second paragraph."


@pytest.mark.parametrize(
    ("markdown", "words"),
    [
        ("---\ntitle: X\n...\n\nOne.\n\n---\n\nTwo.", "One. Two."),
        ("---\nAnna: Where?\n\nBen: Out.\n\n---\n\nLater.", "Anna: Where? Ben: Out. Later."),
        ("<script> goes last.\n\nClose it with `</script>`.", "<script> goes last. Close it with </script>."),
        ("# One {#a .b}\n\n::: note\n\n\tHe *ran*.^[Fast.]\n\n:::\n", "One He ran."),
        (f"{LICENCE}\n\n***START OF THE PROJECT GUTENBERG EBOOK X***\n\nThe book.", "The book."),
    ],
)
def test_markdown_as_authors_write_it(tmp_path, markdown, words):
    assert read(tmp_path / "a.md", markdown).split() == words.split()


def test_markdown_loses_its_markup_notes_and_comments(tmp_path):
    marked = PROSE.replace("harbour", "[**harbour**](x.html)[^1]<!-- check -->").replace("fish", "<i>fish</i>")
    assert read(tmp_path / "a.md", f"---\ntitle: x\n---\n{marked}\n\n[^1]: A note.") == PROSE


@pytest.mark.parametrize(
    ("markup", "prose"),
    [
        ('<p>the <span epub:type="pagebreak">37</span>river</p>', "the river"),
        ('<p>burned<a epub:type="noteref" href="#n">12</a>.</p><aside epub:type="footnote">Yes</aside>', "burned."),
        ('<p>burned<sup><a href="notes.html#n">12</a></sup> 3 m<sup>2</sup></p>', "burned 3 m2"),
        ("<p><ruby>\u6f22<rp>(</rp><rt>kan</rt><rp>)</rp></ruby>\u5b57</p>", "\u6f22\u5b57"),
        ("<p>extra&shy;ordi\u00adnary</p>", "extraordinary"),
        ("<dl><dt>Term</dt><dd>Meaning</dd></dl>", "Term\n\nMeaning"),
        ("<p>if <![CDATA[a < b]]> then</p>", "if a < b then"),
        ("<title>No</title><style>p {}</style><p>a <del>bad </del><i>w</i>ord<!-- no --><br>on</p>", "a word\non"),
        ('<div class="pagebreak"><p>A chapter.<p class="pagenum">12<p>Its end.</div>', "A chapter.\n\nIts end."),
        ('<div title="header">Head</div><p>Body</p><div id="sdfootnote1"><p>1 A note</p></div>', "Body"),
        ("<p>one<p>two<table><tr><td>a<td>b</table>", "one\n\ntwo\n\na\n\nb"),
    ],
)
def test_html_and_epub_give_the_prose_alone(tmp_path, markup, prose):
    assert read(tmp_path / "a.html", '<meta charset="utf-8">' + markup) == prose
    assert read_document(write_epub(tmp_path / "a.epub", {"a.xhtml": markup})) == prose


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])
def test_an_epub_is_read_as_it_declares_and_in_its_order(tmp_path, encoding):
    def chapter(text):
        return f'<?xml version="1.0" encoding="{encoding}"?><html><body><p>{text}</p></body></html>'.encode(encoding)

    accented = unicodedata.normalize("NFD", "\u00e9t\u00e9.xhtml")
    chapters = {"cover.jpg": b"\xff\xd8", accented: chapter("Un caf\u00e9."), "a%201.xhtml": chapter("Tr\u00e8s bon.")}
    assert read_document(write_epub(tmp_path / "a.epub", chapters)) == "Un caf\u00e9.\n\nTr\u00e8s bon."


def test_drm_is_named_only_where_a_chapter_is_locked(tmp_path):
    def book(locked):
        listed = [("META-INF/encryption.xml", f'<encryption><CipherReference URI="{locked}"/></encryption>')]
        return write_epub(tmp_path / "a.epub", {"a.xhtml": "<p>Text.</p>"}, listed)

    assert read_document(book("x/font.otf")) == "Text."
    with pytest.raises(ValueError, match="DRM"):
        read_document(book("x/a.xhtml"))


def test_a_scan_is_named_as_one(tmp_path):
    picture = (
        '<w:r><w:drawing><a:blip xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main"/></w:drawing></w:r>'
    )
    scans = [
        write_pdf(tmp_path / "a.pdf", [[PICTURE]] * 2),
        write_epub(tmp_path / "a.epub", {"a.xhtml": "<img src='p'/>"}),
        write_docx(tmp_path / "a.docx", [picture]),
    ]
    for path in scans:
        with pytest.raises(ValueError, match="scanned images"):
            read_document(path)
    for blank in (write_pdf(tmp_path / "b.pdf", [[]]), write_docx(tmp_path / "b.docx", [""])):
        with pytest.raises(ValueError, match=r"has no text(?!.*scan)"):
            read_document(blank)


@pytest.mark.parametrize("change", [as_strict, with_dead_links])
def test_what_word_opens_is_read(tmp_path, change):
    hidden = "<w:r><w:rPr><w:vanish/></w:rPr><w:t>no</w:t></w:r>"
    shown = '<w:r><w:rPr><w:vanish w:val="0"/></w:rPr><w:t>Yes.</w:t></w:r>'
    assert read_document(rewrite_zip(write_docx(tmp_path / "a.docx", [hidden + shown]), change)) == "Yes."


@pytest.mark.parametrize("change", [as_strict, with_dead_links])
def test_lines_can_be_planted_in_what_is_read(tmp_path, change):
    hidden = f"<w:r><w:rPr><w:vanish/></w:rPr><w:t>{'A long note. ' * 9}</w:t></w:r>"
    path = rewrite_zip(write_docx(tmp_path / "a.docx", [run("It was late.") + hidden]), change)
    assert read(tmp_path / "b.docx", planted_copy(path, ["Owls hum."])) == "It was late. Owls hum."


def test_a_drop_cap_and_a_text_box_leave_a_word_paragraph_whole(tmp_path):
    cap = '<w:pPr><w:framePr w:dropCap="drop" w:lines="3"/></w:pPr>' + run("T")
    box = f"<w:r><w:pict><w:txbxContent><w:p>{run('A box.')}</w:p></w:txbxContent></w:pict></w:r>"
    path = write_docx(tmp_path / "a.docx", [cap, run("he ferry") + box + run(" left.")])
    assert read_document(path) == "The ferry left.\n\nA box."


def test_a_table_of_contents_goes_in_any_language_of_word(tmp_path):
    style = b'<w:style w:styleId="Verzeichnis1"><w:name w:val="toc 1"/></w:style></w:styles>'
    path = write_docx(tmp_path / "a.docx", ['<w:pPr><w:pStyle w:val="Verzeichnis1"/></w:pPr>' + run("1"), run("Ja.")])
    assert read_document(rewrite_zip(path, lambda _, content: content.replace(b"</w:styles>", style))) == "Ja."


def test_text_that_word_has_yet_to_convert_is_not_lost_silently(tmp_path):
    path = write_docx(tmp_path / "a.docx", [run("A title")])
    with pytest.raises(ValueError, match="Open it in Word"):
        read_document(rewrite_zip(path, lambda _, content: content.replace(b"</w:body>", b"<w:altChunk/></w:body>")))


def test_an_epubs_apparatus_goes_where_it_is_marked(tmp_path):
    chapters = {
        "a.xhtml": '<section epub:type="imprint"><p>Our press.</p></section>',
        "b.xhtml": '<section epub:type="frontmatter loi"><p>Plate 1</p></section>',
        "c.xhtml": "<p>List of plates</p>",
        "d.xhtml": f'<body class="index"><p>{html.escape(PROSE)}</p><div role="doc-colophon">Set in Caslon.</div>',
    }
    guide = '<reference type="loi" href="c.xhtml"/><reference type="toc" href="d.xhtml#top"/>'
    assert read_document(write_epub(tmp_path / "a.epub", chapters, guide=guide)) == PROSE


@pytest.mark.parametrize("name", ["textwrap.py", "GPL-3", "notes.v1.2", ".profile"])
def test_a_named_file_is_plain_text_under_any_name(tmp_path, name):
    source = "def wrap(text):\n    return [text]  # <b>caf\u00e9</b>\n"
    assert read(tmp_path / name, source) == source
    assert read_table(tmp_path / name, "text").texts("text") == [source]
    with pytest.raises(ValueError, match="holds no txt"):
        read_documents([tmp_path])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cover.png", b"\x89PNG\r\n\x1a\n\0\0", "cover.png is binary"),
        ("1601.03642", b"%PDF-1.4\n1 0 obj", "is a PDF"),
        ("letter", b"{\\rtf1 Dear", "not a txt"),
        ("rows.csv", b"text\nOne.", "not a txt"),
        ("api.key", (tiny.SAMPLES / "v1" / "ginsew.key").read_bytes(), "is a key"),
    ],
    ids=range(5),
)
def test_a_named_file_that_is_no_plain_text_is_refused(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path / name, content)


@pytest.mark.parametrize("name", ["key.txt", "key.md", "key.html", "key"])
@pytest.mark.parametrize("is_reformatted", [False, True])
def test_a_key_is_no_document_or_table_under_any_name(tmp_path, name, is_reformatted):
    text = (tiny.SAMPLES / "v1" / "ginsew.key").read_text()
    (tmp_path / name).write_text(json.dumps(dict(reversed(json.loads(text).items()))) if is_reformatted else text)
    for reader in (read_document, lambda path: read_table(path, "text")):
        with pytest.raises(ValueError, match="is a key"):
            reader(tmp_path / name)


@pytest.mark.parametrize(
    ("symbol", "shown"),
    [
        ('<w:sym w:font="Symbol" w:char="F06D"/>', "\u03bc"),
        ('<w:sym w:font="Symbol" w:char="00B1"/>', "\u00b1"),
        ('<w:sym w:font="Arial" w:char="00B5"/>', "\u00b5"),
        ('<w:sym w:font="Wingdings" w:char="F04A"/>', ""),
        ('<w:rPr><w:rFonts w:ascii="Symbol"/></w:rPr><w:t>D\uf06d</w:t>', "\u0394\u03bc"),
    ],
)
def test_words_symbols_are_read_as_they_are_shown(tmp_path, symbol, shown):
    path = write_docx(tmp_path / "a.docx", [f"{run('40 ')}<w:r>{symbol}</w:r>{run('m')}"])
    assert read_document(path) == f"40 {shown}m"


def test_wrapped_chinese_reads_as_unwrapped(tmp_path):
    wrapped = "\r\n".join(re.findall(".{1,17}", CHINESE))
    assert read(tmp_path / "a.txt", f"{wrapped}\r\n\r\n{wrapped}") == f"{CHINESE}\n\n{CHINESE}"
    assert count_words(CHINESE + " and two") == len(CHINESE) + 2


def test_a_folder_of_text_and_markdown(tmp_path, capsys):
    (tmp_path / "a.TXT").write_text("\ufeff" + PROSE + "\r\n", encoding="utf-8")
    (tmp_path / "b.md").write_text(PROSE)
    for name in ("c.odt", ".hidden.txt", "~$open.docx"):
        (tmp_path / name).write_text("")
    assert [text.strip() for text in read_documents([tmp_path]).values()] == [PROSE] * 2
    assert "1 files of other formats" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("suffix", "message"),
    [("pdf", "not a PDF"), ("epub", "not an EPUB"), ("docx", "not a Word"), ("txt", "empty"), ("doc", "Save it as")],
)
def test_broken_documents(tmp_path, suffix, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path / f"a.{suffix}", " \n")


def random_paragraphs(draw):
    words = [word for word in " ".join(tiny.paragraphs()[:50]).split() if word.isalpha()]
    words += ["caf\u00e9", "x<y", "R&D", "1984", "it's", "<ok>", "(so)", "well-known", "\U0001f600"] * 30
    return [" ".join(["The", *draw.choices(words, k=draw.randint(12, 60))]) + "." for _ in range(draw.randint(1, 12))]


@pytest.mark.parametrize("seed", range(15))
def test_every_format_gives_the_same_words(tmp_path, seed):
    draw = random.Random(seed)
    paragraphs = random_paragraphs(draw)

    def decorated(paragraph, forms):
        return " ".join(draw.choice(forms).format(html.escape(word, quote=False)) for word in paragraph.split())

    forms = ["{}"] * 5 + ["<em>{}</em>", '<a href="x#y">{}</a>', "{}<!-- no -->", '{}<a role="doc-noteref">7</a>']
    page = "".join(f"<p>{decorated(paragraph, forms)}</p>" for paragraph in paragraphs)
    lines = [line for paragraph in paragraphs for line in re.findall(r"(.{40,70}|.+)(?: |$)", paragraph)]
    rows = [line.replace("\U0001f600", "@") for line in lines]
    pages = [column(["Dawn", *rows[at : at + 5], str(at // 5 + 1)]) for at in range(0, len(rows), 5)]
    found = [
        read(tmp_path / "a.txt", "\n\n".join(paragraphs)),
        read(tmp_path / "a.md", "\n\n".join(paragraphs)),
        read(tmp_path / "a.html", '<meta charset="utf-8">' + page),
        read_document(write_epub(tmp_path / "a.epub", {"a.xhtml": page})),
        read_document(write_docx(tmp_path / "a.docx", [run(html.escape(paragraph)) for paragraph in paragraphs])),
        *([read_document(write_pdf(tmp_path / "a.pdf", pages, {"@": "\U0001f600"}))] if len(pages) > 2 else []),
    ]
    assert [text.split() for text in found] == [" ".join(paragraphs).split()] * len(found)


@pytest.mark.parametrize("suffix", ["txt", "md", "html"])
def test_no_mix_of_markup_crashes_a_reader(tmp_path, suffix):
    pieces = ["<", ">", "</", "<!--", "<![", "<![CDATA[", "]]>", "<a href='#'>", "<sup>", "<?", "&#", "&#x110000;", "*"]
    pieces += ["\n", "\r", "---\n", "[^1]", "[^1]:", "`", "|", "\u00ad", "\u6cb3", " word ", "*** START OF THE ", "<p>"]
    draw = random.Random(0)
    for _ in range(300):
        text = "Start\n\n" + "".join(draw.choices(pieces, k=30))
        try:
            assert "Start" in read(tmp_path / f"a.{suffix}", text)
        except ValueError as error:
            assert suffix == "html" and "<![" in text and "broken markup" in str(error)


def test_an_undeclared_encoding_is_not_guessed(tmp_path):
    assert read(tmp_path / "a.html", "<p>n\u00e9</p>") == "n\u00e9"
    assert read(tmp_path / "a.html", b"<meta charset=iso-8859-1>\x93no\x94") == "\u201cno\u201d"  # as browsers do
    with pytest.raises(ValueError, match="Save it as UTF-8"):
        read(tmp_path / "a.html", "<p>n\u00e9</p>".encode("latin-1"))


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("suffix", ["docx", "epub", "pdf"])
def test_a_damaged_file_is_read_or_named(tmp_path, suffix):
    write = {"docx": write_docx, "epub": write_epub, "pdf": write_pdf}[suffix]
    content = {"docx": [run("Some text.")], "epub": {"a.xhtml": "<p>Some text.</p>"}, "pdf": [column([PROSE])]}[suffix]
    whole, draw, refusals = write(path := tmp_path / f"a.{suffix}", content).read_bytes(), random.Random(0), []
    for _ in range(60):
        at = draw.randrange(len(whole))
        try:
            read(path, whole[:at] + draw.choice([b"", draw.randbytes(20) + whole[at + 20 :]]))
        except ValueError as error:
            refusals.append(str(error))
    assert refusals
    assert all(str(path) in refusal for refusal in refusals)

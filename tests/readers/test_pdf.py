import random
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pypdf
import pytest
import tiny
from made import PICTURE, column, text_at, write_pdf

from hf_guard import read_document

pytestmark = pytest.mark.filterwarnings("error")
LINES = [
    "The ferry waited on the",
    "quay until dawn. The har-",
    "bour was still and nobody",
    "came down to see it leave.",
]
PROSE = "The ferry waited on the quay until dawn. The harbour was still and nobody came down to see it leave."


@pytest.fixture
def read(tmp_path):
    return lambda *pages, meanings=None: read_document(write_pdf(tmp_path / "a.pdf", pages, meanings))


def numbers(first, count, right, step=1, size=10):
    """Flush right, beside every `step`th line of a `column`."""
    shown = [(str(first + row), 700 - 12 * row) for row in range(count) if (first + row) % step == 0]
    return [text_at(number, right - 0.6 * size * len(number), y, size) for number, y in shown]


@pytest.mark.parametrize(("right", "size"), [(60, 10), (66, 5), (260, 10)])
def test_line_numbers_go(read, right, size):
    first, last = column(LINES) + numbers(8, 4, right, size=size), column(["Then it left."])
    assert read(first, last + numbers(12, 1, right, size=size)) == f"{PROSE} Then it left."


def test_the_numbers_of_a_list_or_a_table_stay(read):
    rows = ["1    Monday", "2    Tuesday", "3    Friday"]
    assert read(column(LINES + rows + LINES)) == f"{PROSE} 1 Monday 2 Tuesday 3 Friday {PROSE}"
    assert read(column(["Ann", "Bo", "Cy"], x=90) + column(["1.", "2.", "3."], x=60)) == "1. Ann 2. Bo 3. Cy"


def test_accents_join_their_letters(read):
    accents = [text_at("\u00b4", 90, 700), text_at("\u00a8", 108, 700), text_at("\u00b4", 144, 703)]
    assert read([text_at("cafe Muller Ecole x^2 `a", 72, 700), *accents]) == "caf\u00e9 M\u00fcller \u00c9cole x^2 `a"
    as_tex_does = "BT /F 10 Tf 72 700 Td [(gar\\270) 600 (con caf\\264) 600 (e)] TJ ET"
    assert read([as_tex_does]) == "gar\u00e7on caf\u00e9"


@pytest.mark.parametrize(
    "stamp",
    [
        text_at("DRAFT COPY", 80, 600, 40, degrees=45),
        text_at("arXiv:2401.00001v1 [cs.CL]", 30, 500, degrees=90),
        text_at("DRAFT", 80, 670, 48),
        text_at("Slug outside the page", 72, -30),
    ],
)
def test_stamps_go(read, stamp):
    assert read([*column(LINES[:2]), stamp, *column(LINES[2:], top=676)]) == PROSE


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_page_is_read(read, degrees):
    matrix = {90: "0 1 -1 0 750 0", 180: "-1 0 0 -1 612 792", 270: "0 -1 1 0 -200 792"}[degrees]
    assert read([f"{matrix} cm", *column(LINES)]) == PROSE


@pytest.mark.parametrize(
    ("cap", "indent", "rest", "start"),
    [("T", 0, "he ferry", "The ferry"), ("A", 0, "long the", "Along the"), ("A", 4, "long day", "A long day")],
)
def test_a_drop_cap_joins_its_word(read, cap, indent, rest, start):
    beside = [text_at(rest, 92 + indent, 700), text_at("and so on", 92, 688), text_at("to the end.", 72, 676)]
    assert read([*beside, text_at(cap, 72, 688, 30)]) == f"{start} and so on to the end."


@pytest.mark.parametrize("shift", [0, 0.3])
def test_bold_made_by_printing_twice(read, shift):
    letters = [text_at(letter, 72 + 6 * at + x, 700) for at, letter in enumerate("BOLL") for x in (0, shift)]
    assert read([*letters, text_at("will do", 102, 700)]) == "BOLL will do"
    twice = "".join(f"({letter}) {600 - 100 * shift} ({letter})" for letter in "BOLD")
    assert read([f"BT /F 10 Tf 72 700 Td [{twice}] TJ ET"]) == "BOLD"
    assert read(column(LINES) + column(LINES, x=72 + shift)) == PROSE


def test_hyphens_and_ligatures(read):
    lines = ["A remark", "~", "able, well-known o#ce, well-", "known to the Anglo-", "Saxon, quite extra-", "ordinary."]
    expected = "A remarkable, well-known office, well-known to the Anglo-Saxon, quite extraordinary."
    assert read(column(lines), meanings={"~": "\u00ad", "#": "\ufb03"}) == expected


def test_where_words_are_never_split_a_hyphen_is_the_authors(read):
    lines = ["A red-", "tipped, low-", "spirited, pre-", "war night-", "air."]
    assert read(column(lines)) == "A red-tipped, low-spirited, pre-war night-air."


def test_a_dash_at_either_end_of_a_line_adds_no_space(read):
    lines = ["The bank\u2014", "the birds", "\u2014all wet.", "\u2014Hello."]
    assert read(column(lines)) == "The bank\u2014the birds\u2014all wet. \u2014Hello."


def test_heads_and_page_numbers_go_and_a_word_goes_on_overleaf(read):
    bodies = [[f"iest boat of the {word} kind left,", f"and then {word} came the earl-"] for word in "abcdefghijkl"]
    heads = [head for head in ("THE RIVER", "THE SEA", "HOME", "LATER") for _ in range(3)]
    pages = [
        [text_at(str(number), 300, 40), *column(body), text_at(head, 72, 730)]
        for number, (head, body) in enumerate(zip(heads, bodies, strict=True), 1)
    ]
    assert read(*pages) == " ".join(line for body in bodies for line in body).replace("- ", "")


def test_chapter_heads_with_the_pages_number_go_though_no_gap_sets_them_off(read):
    words = ["river", "sea", "home", "later", "storm", "calm", "port"]
    bodies = [[f"The {word} comes first", f"and the {word} comes last."] for word in words]
    heads = [f"{at} The {word}" if at % 2 else f"The {word} {at}" for at, word in enumerate(words, 11)]
    pages = [column([head, *body]) for head, body in zip(heads, bodies, strict=True)]
    assert read(*pages) == " ".join(line for body in bodies for line in body)


@pytest.mark.parametrize("as_form", [False, True])
@pytest.mark.parametrize("shift", [0, -200])
def test_a_page_that_is_placed_twice_and_clipped_to_each_half_is_read_once(tmp_path, as_form, shift):
    content = "\n".join(column(LINES))
    placed = "/Page Do" if as_form else content
    halves = [f"q 0 685 612 100 re W n {placed} Q", f"q 1 0 0 1 0 {shift} cm 0 0 612 685 re W n {placed} Q"]
    assert read_document(write_pdf(tmp_path / "a.pdf", [halves], form=content)) == PROSE


def test_refrains_years_and_chapter_headings_stay(read):
    pages = [[f"Chapter {3 * at}", f"{word} comes first,", f"and {word} last."] for at, word in enumerate("abcdefghi")]
    pages[1:3] = [[*page, "But winter and rough weather"] for page in pages[1:3]]
    pages[5].append("1914")
    assert read(*map(column, pages)) == " ".join(line for page in pages for line in page)


def test_notes_and_their_marks_go(read):
    marks = [text_at("12", 228, 667, 6), text_at("2", 102, 655, 6)]
    first = [*column([*LINES, "Ten m"]), *marks, text_at("12 As a chronicle of", 72, 60, 8)]
    second = [*column(LINES), text_at("that year says.", 72, 60, 8)]
    assert read(first, second) == f"{PROSE} Ten m2 {PROSE}"


def test_small_type_in_the_body_is_no_note(read):
    table = column(["12 months 4%", "24 months 5%"], top=640, size=8)
    page = [*column(LINES), text_at("12", 228, 667, 6), *table, *column(LINES, top=600)]
    assert read(page) == f"{PROSE} 12 months 4% 24 months 5% {PROSE}"


def test_vertical_text_is_read_from_the_right_with_a_warning(read):
    lines = [run for x, letters in ((280, "efgh"), (300, "abcd")) for run in column(letters, x)]
    meanings = {letter: chr(0x4E00 + at) for at, letter in enumerate("abcdefgh")}
    with pytest.warns(UserWarning, match="set vertically"):
        assert read(lines, meanings=meanings) == "".join(meanings.values())


def test_a_tables_cells_stay_whole(read):
    cells = [["The first cell has", "two lines of text."], ["So has the second", "one, on its right."]]
    page = [run for top in (700, 670, 640) for at, cell in enumerate(cells) for run in column(cell, 72 + 200 * at, top)]
    assert read(page) == " ".join(line for cell in cells * 3 for line in cell)


@pytest.mark.parametrize("order", ["by column", "across", "from the right"])
@pytest.mark.parametrize("seed", range(6))
def test_columns_are_read_in_order_however_the_file_has_them(read, order, seed):
    draw = random.Random(seed)
    count, rows, step = draw.choice([2, 3]), draw.randint(15, 40), draw.choice([1, 5])
    words = [word for word in " ".join(tiny.paragraphs()[:50]).split() if word.isascii() and word.isalpha()]
    lines = textwrap.wrap(" ".join(draw.choices(words, k=1000)), 26)[: count * rows]
    columns = [column(lines[at * rows : (at + 1) * rows], 40 + 190 * at) for at in range(count)]
    runs = {
        "by column": [run for own in columns for run in own],
        "across": [run for row in zip(*columns, strict=True) for run in row],
        "from the right": [run for own in reversed(columns) for run in own],
    }[order]
    counted = [run for at in range(count) for run in numbers(1 + at * rows, rows, 32 + 190 * at, step, size=6)]
    title = "A Title That Stands Across All of the Columns Below It"
    page = [text_at("DRAFT", 100, 300, 90, degrees=30), *runs, *counted, text_at(title, 80, 730, 14)]
    assert read(page) == " ".join([title, *lines])


def test_one_broken_character_is_named_and_the_rest_is_read(read):
    with pytest.warns(UserWarning, match=r"Left out 1 of the characters .*\(page 2\)"):
        assert read(column(LINES), column([*LINES, "The# end."]), meanings={"#": "\ufffd"}).endswith("leave. The end.")


def test_a_few_words_are_no_scan(read):
    assert read(column(["Hi there"])) == "Hi there"
    assert read(*[column(["Hi there"])] * 3) == "Hi there Hi there Hi there"


@pytest.mark.parametrize(("first", "message"), [(0x627, "such as Arabic"), (0xE000, "does not say which characters")])
def test_text_that_cannot_be_read_is_refused(read, first, message):
    meanings = {letter: chr(first + at) for at, letter in enumerate("abcdefghijklmnopqrst")}
    with pytest.raises(ValueError, match=message):
        read(column(LINES), meanings=meanings)


def test_scanned_pages_and_sideways_text_are_named(read):
    with pytest.warns(UserWarning, match=r"\(page 2\). If they are scans"):
        assert read(column(LINES), [PICTURE]) == PROSE
    with pytest.raises(ValueError, match="only scanned images"):
        read(*[[PICTURE, text_at("Scanned by an app", 72, 20)]] * 3)
    sideways = [text_at(line, 300 + 12 * at, 100, degrees=90) for at, line in enumerate(LINES * 3)]
    with pytest.warns(UserWarning, match="sideways"):
        read(column(LINES * 4) + sideways)


@pytest.mark.parametrize("password", ["", "secret"])
def test_a_pdf_under_aes(tmp_path, password):
    writer = pypdf.PdfWriter(clone_from=write_pdf(tmp_path / "a.pdf", [column(LINES)]))
    writer.encrypt(password, "owner", algorithm="AES-256")
    writer.write(path := tmp_path / "b.pdf")
    if password:
        with pytest.raises(ValueError, match="needs a password"):
            read_document(path)
    else:
        assert read_document(path) == PROSE


def test_a_long_file_is_opened_again_and_threads_take_turns(tmp_path, monkeypatch):
    monkeypatch.setattr("hf_guard.readers.pdf.reading._PAGES_PER_OPENING", 2)
    path = write_pdf(tmp_path / "a.pdf", [column([f"Page {letter} goes on."]) for letter in "abcde"])
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(read_document, [path] * 12)) == {" ".join(f"Page {letter} goes on." for letter in "abcde")}

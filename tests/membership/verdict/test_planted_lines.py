import re
from pathlib import Path

import docx
import numpy as np
import pytest
import tiny
from scipy.stats import kstest

from hf_guard import Canaries, detect_planted_lines, load_result, read_document
from hf_guard.backends.function import FunctionModel

PARAGRAPHS = [text for text in tiny.paragraphs() if re.fullmatch(r"[A-Z][^*<>_`]+[a-z]{3}\.", text)][:50]


def lines_of(path):
    return Canaries.load(path).texts


def without(lines, text):
    for line in lines:
        text = text.replace(f" {line}", "", 1)
    return text


@pytest.mark.parametrize("separator", ["\n\n", "\r\n", "\r\n\r\n"])
def test_a_text_gains_the_lines_and_is_otherwise_the_same(run, separator):
    Path("book.txt").write_bytes(original := ("\ufeff" + separator.join(PARAGRAPHS)).encode())
    assert "hf-guard audit book-lines.json" in run("plant", "book.txt")
    lines = lines_of("book-lines.json")
    assert (len(lines), len(set(lines))) == (32, 16)
    assert without(lines, Path("book-planted.txt").read_bytes().decode()).encode() == original
    assert Path("book-planted.txt").stat().st_size == len(original) + sum(len(line) + 1 for line in lines)
    assert Path("book.txt").read_bytes() == original
    assert Path("book-lines.json").stat().st_mode & 0o777 == 0o600


def test_in_markdown_only_prose_gets_a_line(run):
    other = "# It is a heading here.\n\n```\nThis is some code here.\n```\n\n<!--\nA note to my editor.\n-->"
    Path("book.md").write_text("\n\n".join([other, *PARAGRAPHS[:4], other]))
    run("plant", "book.md", "--lines", 2)
    assert Path("book-planted.md").read_text().count(other) == 2
    assert "has 4. Plant fewer" in run("plant", "book.md", "-o", "b.md", "--canaries", "b.json", status=1)
    assert not list(Path().glob("b.*"))


def test_a_word_file_keeps_its_font(run):
    document = docx.Document()
    document.add_heading("This is the first chapter.")
    for text in PARAGRAPHS:
        document.add_paragraph().add_run(text).font.name = "Garamond"
    document.save("book.docx")
    run("plant", "book.docx", "--lines", 25)
    assert without(lines_of("book-lines.json"), read_document("book-planted.docx")) == read_document("book.docx")
    planted = docx.Document("book-planted.docx").paragraphs[1:]
    assert {tuple(run.font.name for run in paragraph.runs) for paragraph in planted} == {("Garamond", "Garamond")}


def test_wrapped_and_foreign_paragraphs_get_a_line_at_their_end(run):
    paragraphs = [
        "It was then that Mrs.\nBennet came to think of it.",
        "\u5929\u9ed1\u4e86\u3002",
        "\u00ab Il pleut. \u00bb",
    ]
    Path("book.txt").write_text("\n\n".join(paragraphs), encoding="utf-8")
    run("plant", "book.txt", "--lines", 3, "--repeats", 1)
    planted = Path("book-planted.txt").read_text(encoding="utf-8").split("\n\n")
    assert {new.removeprefix(f"{old} ") for old, new in zip(paragraphs, planted, strict=True)} == {
        *lines_of("book-lines.json")
    }


def test_nothing_is_replaced(run):
    Path("book.txt").write_text("\n\n".join(PARAGRAPHS))
    assert "will not be replaced" in run("plant", "book.txt", "-o", "book.txt", status=1)
    run("plant", "book.txt")
    kept = Path("book-lines.json").read_bytes()
    assert "will not be replaced" in run("plant", "book.txt", "-o", "again.txt", status=1)
    assert Path("book-lines.json").read_bytes() == kept


@pytest.mark.slow
def test_from_planting_to_a_verdict(run, tokenizer, model_folder):
    canaries = Canaries.generate(16, repeats=[2], kinds=["sentence"], seed=0)
    canaries.save("lines.json")
    rows = [ids[-40:] for ids in tokenizer(canaries.insert("\n".join(PARAGRAPHS)).split("\n")).input_ids]
    tiny.fit(tiny.model(initializer_range=0.02), rows, steps=60, batch_size=12).save_pretrained("trained")
    tokenizer.save_pretrained("trained")
    printed = run("audit", "lines.json", "--model", "trained", "--json", "r.json")
    assert (load_result("r.json").verdict, load_result("r.json").p_value < 1e-3) == ("detected", True)
    shown = printed + Path("audit.html").read_text() + Path("r.json").read_text()
    assert not any(canary.secret in shown for canary in canaries.entries)
    assert detect_planted_lines(model_folder, canaries).verdict == "not_detected"
    assert detect_planted_lines("trained", canaries, reference_model=model_folder).p_value < 1e-3
    assert detect_planted_lines("trained", canaries, reference_model="trained").verdict == "inconclusive"


class Fussy(FunctionModel):
    """Has seen nothing, and has strong likes."""

    def check_scorable(self, texts, name):
        pass

    def log_probabilities(self, texts):
        return [np.array([-sum(text.encode()) / len(text)]) for text in texts]


def test_p_values_are_uniform_for_a_model_that_saw_nothing():
    drawn = (Canaries.generate(8, repeats=[1], kinds=["sentence"], seed=seed) for seed in range(100))
    assert kstest([detect_planted_lines(Fussy(list), canaries).p_value for canaries in drawn], "uniform").pvalue > 0.01


def test_canaries_of_several_kinds_are_refused():
    with pytest.raises(ValueError, match="4 kinds"):
        detect_planted_lines(Fussy(list), Canaries.generate(seed=0))

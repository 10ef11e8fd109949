import dataclasses
from html.parser import HTMLParser

import pytest
import tiny
from markdown_it import MarkdownIt

from hf_guard import load_result, score_tokens
from hf_guard.report.contents import pages_of
from hf_guard.report.page import Page, Piece, Quotes, Section, SideBySide
from hf_guard.report.render import html, markdown

RESULTS = ["membership", "ginsew", "cater", "tokens", "decop", "extraction", "memorization"]
HOSTILE = '"><script>alert(1)</script> ![x](http://example.org/x.png) {{ 7 * 7 }}'


class Parsed(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("name", RESULTS)
def test_a_report_is_offline_ordered_and_keeps_text_as_text(name):
    result = load_result(tiny.SAMPLES / "v1" / f"{name}.json")
    result = dataclasses.replace(result, caveats=(HOSTILE,), provenance=result.provenance | {"model": HOSTILE})
    for markup in (result.to_html(), result._repr_html_(), MarkdownIt().render(result.to_markdown())):
        page = Parsed(markup)
        assert "script" not in page.tags
        assert all(link.startswith("data:image/png") for link in page.links)
        assert page.text.index(pages_of(result)[0].answer) < page.text.index(HOSTILE) < page.text.index("To repeat")
        if "p-value" in pages_of(result)[0].figures:
            assert page.text.index("To repeat") > page.text.index("luck alone gives this much, at most (p-value)")
            assert page.text.index("(p-value)") > page.text.index(HOSTILE)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.caveats = ()


def test_a_scored_text_is_shown_whole(model, tokenizer):
    page = Parsed(score_tokens(model, f"猫 {HOSTILE}", tokenizer=tokenizer).to_html())
    assert f"猫 {HOSTILE}" in page.text
    assert "script" not in page.tags


def test_a_result_is_saved_as_its_suffix_says(tmp_path):
    result = dataclasses.replace(load_result(tiny.SAMPLES / "v1" / "decop.json"), caveats=(HOSTILE,))
    for name in ("r.HTML", "r.md", "r.json"):
        result.save(tmp_path / name)
    assert (tmp_path / "r.HTML").read_text(encoding="utf-8") == result.to_html()
    assert (tmp_path / "r.md").read_text(encoding="utf-8") == result.to_markdown()
    assert load_result(tmp_path / "r.json") == result


def test_every_part_of_a_page_keeps_text_as_text():
    page = Page(
        "Question",
        "Answer",
        "Summary",
        quotes=[Quotes(HOSTILE, [[Piece(HOSTILE, 0.5, HOSTILE)]])],
        side_by_side=[SideBySide(HOSTILE, HOSTILE, [Piece(HOSTILE, 0.5)], [Piece(HOSTILE)])],
        sections=[Section(HOSTILE, [HOSTILE], f"```\n{HOSTILE}")],
    )
    for markup in (html([page]), MarkdownIt().enable("table").render(markdown(page))):
        parsed = Parsed(markup)
        assert parsed.text.count(HOSTILE) == 9
        assert not {"script", "img"} & set(parsed.tags)

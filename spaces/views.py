"""The pieces of a result, as HTML. Every `str` that is not named `html` is escaped."""

import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

from bs4 import BeautifulSoup

# The library advises programmers. A sentence that names an option, a command or a step of theirs is no help here.
_NOT_ON_THIS_PAGE = re.compile(
    r"--[a-z]|\b[a-z_]+=|hf-guard|another method|as a set|its base|review page|subject column|Compare with unseen"
)


class Mark(NamedTuple):
    start: int
    end: int
    style: str
    """A class of style.css."""
    label: str = ""
    """Shown after it, so that colour is not the only sign."""


def for_a_visitor(text: str) -> str:
    """`text` without the sentences that advise what the page does not offer."""
    return " ".join(sentence for sentence in re.split(r"(?<=\.) ", text) if not _NOT_ON_THIS_PAGE.search(sentence))


class Report:
    """A result's own report. The card is cut from it, so the two cannot differ.

    Attributes:
        card: Its answer, in plain words.
        first_figure: What it shows first, such as the text that was read.
    """

    def __init__(self, result: Any) -> None:
        page: Any = BeautifulSoup(result.to_html(fragment=True), "html.parser")
        for unwanted in page.select("h2, div:has(> pre)"):  # the page asks the question, and has no place for a call
            unwanted.decompose()
        for element in page.select(".answer, p, li, figcaption"):
            for text in element.find_all(string=True, recursive=False):
                text.replace_with(for_a_visitor(text))
            if not element.get_text():
                element.decompose()
        self._html, self.card, self.first_figure = str(page), str(page.select_one(".answer")), str(page.figure)

    def folded(self, of: str = "") -> str:
        title = f"Full report: {of}" if of else "Full report"
        return f'<details class="folded"><summary>{escape(title)}</summary>{self._html}</details>'


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def problem(message: str) -> str:
    return f'<p class="problem" role="alert">{escape(message)}</p>'


def notice(message: str) -> str:
    return f'<p class="notice">{escape(message)}</p>'


def heading(title: str) -> str:
    return f"<h4>{escape(title)}</h4>"


def progress(stage: str, seconds: float) -> str:
    return f'<p class="progress"><span role="status">{escape(stage)}\u2026</span> <span>{seconds:.0f} s</span></p>'


def passage(text: str, marks: Iterable[Mark] = ()) -> str:
    """The whole text, with its marks. Of two that overlap, the earlier or longer one is kept."""
    parts, done = [], 0
    for start, end, style, label in sorted(marks, key=lambda mark: (mark.start, -mark.end)):
        if start >= done:
            parts += [escape(text[done:start]), f'<mark class="{style}">{escape(text[start:end])}</mark>']
            parts += [f"<small>{escape(label)}</small>"] if label else []
            done = end
    return f'<div class="passage" tabindex="0" dir="auto">{"".join(parts)}{escape(text[done:])}</div>'


def side_by_side(html_by_title: Mapping[str, str]) -> str:
    """On a narrow screen they are stacked."""
    cards = (f'<div class="card">{heading(title)}{html}</div>' for title, html in html_by_title.items())
    return f'<div class="cards">{"".join(cards)}</div>'


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["".join(f"<th>{escape(cell)}</th>" for cell in header)]
    lines += ["".join(f"<td><bdi>{escape(cell)}</bdi></td>" for cell in row) for row in rows]
    return f'<table class="plain">{"".join(f"<tr>{line}</tr>" for line in lines)}</table>'

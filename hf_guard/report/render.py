"""Pages as HTML or Markdown. Both escape every string."""

import base64
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hf_guard.report.contents import pages_of
from hf_guard.report.page import Page, Piece, Plot
from hf_guard.report.plots import stack_for_a_phone
from hf_guard.results import Result

# An underscore inside a word is no markup.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_IN_PLAIN_WORDS = {
    "p-value": "How often luck alone gives this much, at most",
    "p-value of a trace": "How often luck alone makes the secrets stand out this much",
    "Alpha": "The accepted chance of a false accusation",
    "AUC, with its 95% interval": "How often one of yours scores above an unseen one",
    "Exposure": "How far the model prefers the secrets to lookalikes",
}


def report(result: Result, form: str) -> str:
    """`form` is "markdown", or in HTML a "page" or a "fragment"."""
    pages = pages_of(result)
    return "\n".join(map(markdown, pages)) if form == "markdown" else html(pages, fragment=form == "fragment")


def html(pages: Sequence[Page], *, fragment: bool = False) -> str:
    """A `fragment` goes inside another page, such as a notebook, and takes that page's colours."""
    environment = Environment(
        loader=PackageLoader("hf_guard.report", ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"images": _images, "flat": _flat, "figures": _figures}
    return environment.get_template("report.html").render(pages=pages, fragment=fragment)


def _images(plot: Plot) -> tuple[str, str]:
    """For a wide screen and for a narrow one."""
    wide = _data_address(figure := plot.draw())
    stack_for_a_phone(figure)
    return wide, _data_address(figure)


def _data_address(figure: Any) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=160)
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _figures(page: Page) -> list[tuple[str, str]]:
    """A statistic's name follows what it means."""
    labels = {name: f"{meaning} ({name})" for name, meaning in _IN_PLAIN_WORDS.items()}
    return [(labels.get(name, name), value) for name, value in page.figures.items()]


def _flat(facts: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in facts.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif value is not None:
            yield prefix + name, str(value)


def markdown(page: Page) -> str:
    parts = [f"### {_text(page.question)}", _text(page.subject), f"**{_text(page.answer)}.** {_text(page.summary)}"]
    for quotes in page.quotes:
        parts += [_text(quotes.caption), *(f"> {_text(_joined(passage))}" for passage in quotes.passages)]
    for pair in page.side_by_side:
        row = [pair.prompt, _joined(pair.original), _joined(pair.output)]
        parts += [_text(pair.caption), _table(["The prompt", *pair.titles], [row])]
    for table in page.tables:
        parts += [_text(table.caption), _table(table.header, table.rows)]
    for section in page.sections:
        parts += [f"#### {_text(section.heading)}", *map(_text, section.paragraphs), _fenced(section.code)]
    if page.caveats:
        parts += ["#### Caveats", "\n".join(f"- {_text(caveat)}" for caveat in page.caveats)]
    parts += [_table(["The figures", ""], _figures(page)), _table(["To repeat this run", ""], _flat(page.provenance))]
    return "\n\n".join(part for part in parts if part) + "\n"


def _joined(pieces: Sequence[Piece]) -> str:
    return "".join(piece.text for piece in pieces)


def _fenced(code: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}\n{code}\n{fence}" if code else ""


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Empty if there is no row."""
    top, *lines = (f"| {' | '.join(map(_text, row))} |" for row in (header, *rows))
    return "\n".join([top, "|---" * len(header) + "|", *lines]) if lines else ""


def _text(text: str) -> str:
    one_line = " ".join(text.split())
    return _MARKUP.sub(r"\\\g<0>", escape(one_line, quote=False))

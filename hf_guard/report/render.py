"""Pages as HTML or Markdown. Both escape every string."""

import base64
import io
import re
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hf_guard.report.page import Page, Piece, Plot
from hf_guard.report.plots import stack_for_a_phone

# An underscore inside a word is no markup.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")


def html(pages: Sequence[Page], *, fragment: bool = False) -> str:
    """A `fragment` goes inside another page, such as a notebook, and takes that page's colours."""
    environment = Environment(
        loader=PackageLoader("hf_guard.report", ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"images": _images, "flat": _flat}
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


def _flat(facts: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in facts.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif value is not None:
            yield prefix + name, str(value)


def markdown(page: Page) -> str:
    parts = [f"### {_text(page.question)}", _text(page.subject), f"**{_text(page.answer)}.** {_text(page.summary)}"]
    if page.figures:
        parts.append(_table(list(page.figures), [list(page.figures.values())]))
    for table in page.tables:
        parts += [_table(table.header, table.rows), _text(table.caption)]
    for quotes in page.quotes:
        parts += [_text(quotes.caption), *(f"> {_joined(passage)}" for passage in quotes.passages)]
    for pair in page.side_by_side:
        row = [pair.prompt, *("".join(piece.text for piece in side) for side in (pair.original, pair.output))]
        parts += [_text(pair.caption), _table(["The prompt", *pair.titles], [row])]
    for section in page.sections:
        parts += [f"#### {_text(section.heading)}", *map(_text, section.paragraphs), _fenced(section.code)]
    if page.sections and page.caveats:
        parts.append("#### Caveats")
    parts.append("\n".join(f"- {_text(caveat)}" for caveat in page.caveats))
    if page.provenance:
        parts.append(_table(["To repeat this run", ""], list(_flat(page.provenance))))
    return "\n\n".join(part for part in parts if part) + "\n"


def _joined(pieces: Sequence[Piece]) -> str:
    return _text("".join(piece.text for piece in pieces))


def _fenced(code: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}\n{code}\n{fence}" if code else ""


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(map(_text, row))} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _text(text: str) -> str:
    one_line = " ".join(text.split())
    return _MARKUP.sub(r"\\\g<0>", escape(one_line, quote=False))

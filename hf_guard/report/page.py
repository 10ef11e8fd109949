"""What a report says, apart from how it is shown. Every string is plain text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from hf_guard.results import DetectionResult, WatermarkVerdict

Tone = Literal["found", "unsure", "plain"]
VERDICTS: dict[str, tuple[str, Tone]] = {
    "detected": ("Detected", "found"),
    "not_detected": ("Not detected", "plain"),
    "inconclusive": ("Inconclusive", "unsure"),
}


def p_text(value: float | None) -> str:
    return "no test" if value is None else f"{value:.2g}"


class Table(NamedTuple):
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    is_printed: bool = True
    """Whether a command also prints it."""


class Plot(NamedTuple):
    caption: str
    draw: Callable[[], Any]
    """Returns a matplotlib figure."""


class Piece(NamedTuple):
    text: str
    shade: float = 0.0
    """From 0 for none to 1 for the darkest."""
    hint: str = ""


class Quotes(NamedTuple):
    """With `SideBySide`, the only part of a page that holds the user's text."""

    caption: str
    passages: Sequence[Sequence[Piece]]


class SideBySide(NamedTuple):
    """Two texts to compare: by default, what the original and the model each go on with after one prompt."""

    caption: str
    prompt: str
    original: Sequence[Piece]
    output: Sequence[Piece]
    titles: tuple[str, str] = ("The original", "The model's output")


class Section(NamedTuple):
    """An explanation in plain words. It may name the user's files, so no model card shows it."""

    heading: str
    paragraphs: Sequence[str] = ()
    code: str = ""


@dataclass(frozen=True)
class Page:
    question: str
    answer: str
    """With the question and the figures, it goes into model cards, so none names a document, a customer or a secret."""
    summary: str
    tone: Tone = "plain"
    subject: str = ""
    figures: dict[str, str] = field(default_factory=dict)
    plots: Sequence[Plot] = ()
    tables: Sequence[Table] = ()
    quotes: Sequence[Quotes] = ()
    side_by_side: Sequence[SideBySide] = ()
    sections: Sequence[Section] = ()
    caveats: Sequence[str] = ()
    provenance: dict[str, Any] = field(default_factory=dict)


def verdict_page(question: str, result: DetectionResult, figures: dict[str, str], **parts: Any) -> Page:
    """The page of a verdict, with the figures that every test has before its own."""
    answer, tone = VERDICTS[result.verdict]
    if result.verdict != "detected" and "recited" in result.details:
        answer, tone = "The model recites part of it", "unsure"
    method = {"Watermark": result.method.upper()} if isinstance(result, WatermarkVerdict) else {"Method": result.method}
    shared = method | {"p-value": p_text(result.p_value), "Alpha": f"{result.alpha:g}"}
    return Page(question, answer, result.summary, tone, figures=shared | figures, **parts)

"""The page about recited text."""

from collections.abc import Sequence
from functools import partial
from os.path import commonprefix
from typing import Any

from hf_guard.report import plots
from hf_guard.report.page import Page, Piece, Plot, Quotes, Section, SideBySide, Tone
from hf_guard.results import ExtractionResult

_MOST_QUOTED = 10
_SHADE = 0.4
SEARCH_SETTINGS = ("prefix_tokens", "suffix_tokens", "stride", "min_probability")
_NOT_CLEARED = "This does not clear the model: most of what a model trained on, it cannot recite."


def extraction_page(result: ExtractionResult) -> Page:
    answer, summary, tone = _headline(result)
    is_table = result.num_rows is not None
    figures = {"Rows with enough prose": f"{result.num_rows_tested:,} of {result.num_rows:,}"} if is_table else {}
    figures |= {"Spans searched": f"{result.num_spans:,}", "Recitable": f"{len(result.spans):,}"}
    if result.finding is not None:
        figures["Of those, running prose"] = f"{len(result.recited):,}"
    caption = "The model's chance of writing the text at each place. Below the dashed line, most are estimates."
    across = "Row, from 0" if is_table else "Characters into the document"
    draw = partial(plots.extraction_figure, result.curve, result.provenance["min_probability"], across)
    options = ", ".join(f"{name}={result.provenance.get(name)}" for name in SEARCH_SETTINGS)
    call = f"hf_guard.measure_extraction(model, {'rows' if is_table else 'document'}, {options})"
    return Page(
        "Would the model recite these rows?" if is_table else "Would the model recite this text?",
        answer,
        summary,
        tone,
        figures=figures,
        plots=[Plot(caption, draw)] if len(result.curve) > 1 else [],
        quotes=_quotes(result),
        side_by_side=side_by_side(result.recited),
        sections=[*recital_sections(result.provenance), Section("The call", code=call)] if result.finding else [],
    )


def side_by_side(spans: Sequence[dict[str, Any]]) -> list[SideBySide]:
    """For those of `ExtractionResult.spans` that have the model's `output`. What both sides share is shaded."""
    pairs = []
    for span in spans:
        if not span.get("output"):
            continue
        original, output = span["text"].strip(), span["output"].strip()
        same = commonprefix([original, output])  # noqa: RUF071
        where = f"At character {span['start']:,}" if span["row"] is None else f"In row {span['row']:,}, from 0"
        caption = f"{where}. The model would write the original {_how_often(span['probability'])}. The prompt was:"
        left, right = ([Piece(same, _SHADE), Piece(text[len(same) :])] for text in (original, output))
        pairs.append(SideBySide(caption, span["prefix"].strip(), left, right))
    return pairs


def _how_often(probability: float) -> str:
    if probability >= 0.995:
        return "almost every time"
    if probability >= 0.1:
        return f"in {100 * probability:.0f} of 100 tries"
    if probability >= 1e-6:
        return f"about once in {float(f'{1 / probability:.2g}'):,.0f} tries"
    return "less than once in a million tries"


def share_text(fraction: float) -> str:
    return f"{fraction:.1%}" if fraction >= 0.001 else "under 0.1%"


def _headline(result: ExtractionResult) -> tuple[str, str, Tone]:
    if result.finding is None and result.spans:  # saved before prose was told from lists
        summary = "Where a span is your own prose, and no quotation, list or stock phrase, the model trained on it."
        return f"It can recite {share_text(result.extractable_fraction)} of it", summary, "found"
    if result.finding == "too_little_prose":
        summary = "Only running prose of about 30 words or more can be evidence. This does not clear the model."
        return "Too little prose to tell", summary, "unsure"
    if not result.recited:
        answer, summary = "No recited prose found", _NOT_CLEARED
        if result.num_rows is not None:
            answer += f" in the {result.num_rows_tested:,} of {result.num_rows:,} rows that have enough"
        if result.spans:
            summary = f"It can continue only lists, repeats, code or short phrases, which need no training. {summary}"
        return answer, summary, "plain"
    amount = f"{share_text(result.recited_fraction or 0)} of the text"
    if result.num_rows is not None:
        amount = f"from {len({span['row'] for span in result.recited}):,} of {result.num_rows:,} rows"
    fact = "Given the words before a passage, the model can go on with it word for word"
    if result.is_evidence:
        summary = f"{fact}, in too many places for chance. That is evidence that it was trained on these words. "
        summary += "It does not show that it was trained on the whole work, or on your copy."
        return f"It recites {amount}", summary, "found"
    summary = (
        f"{fact}, but only in a few places. Read them: if they are your own words, and no quotation or standard "
        "notice, that is evidence that it was trained on them."
    )
    return f"It recites {amount}, which may be quotations", summary, "unsure"


def _quotes(result: ExtractionResult) -> list[Quotes]:
    """Where there is no output to show."""
    if not result.spans or any(span.get("output") for span in result.spans):
        return []
    passages = [
        [Piece(span["prefix"]), Piece(span["text"], _SHADE, f"It would write this {_how_often(span['probability'])}")]
        for span in (result.recited or result.spans)[:_MOST_QUOTED]
    ]
    caption = "The most probable spans, shaded, each after its prompt."
    if result.finding is not None and not result.recited:
        caption += " None of them counts as evidence."
    return [Quotes(caption, passages)]


def recital_sections(settings: dict[str, Any]) -> list[Section]:
    """How the search works, and how it could mislead."""
    method = [
        f"The model is given {settings['prefix_tokens']} tokens (words or parts of words) of the text as a prompt. "
        f"The next {settings['suffix_tokens']} are a span. It is recitable if the model writes exactly that when it "
        "always takes its likeliest token, which is any output shown here, or if the model's own probabilities give it "
        f"{_how_often(settings['min_probability'])} or more often. A shorter text is split into a prompt and one span.",
        f"All of the text was read, with and without its line wraps. A span starts every {settings['stride']} tokens, "
        "and those that looked recitable were read again after their own prompt alone.",
    ]
    chance = [
        "A model can guess lists, sums, code and what its prompt has just said. So a passage counts only if it is "
        "running prose, with many different words that are not in the prompt and not in a template that the rows "
        "share. There is no p-value, since nothing is compared with controls.",
        "A model may also know a quotation or a standard notice from elsewhere. So the finding is called evidence only "
        "if such passages are spread over the text, or over many rows. It is wrong about you if the text was itself "
        "largely taken from older sources.",
    ]
    return [Section("How recital was tested", method), Section("The chance of a false accusation by recital", chance)]

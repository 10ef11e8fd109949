"""The page of a watermark's verdict."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

from hf_guard.report import plots
from hf_guard.report.page import VERDICTS, Page, Piece, Plot, Quotes, Table, p_text
from hf_guard.results import DetectionResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# By entry of a key's findings: the column's title and its format.
_COLUMNS = {
    "z": ("Strength (z)", "{:.1f}"),
    "word_z": ("From the words used", "{:.1f}"),
    "context_z": ("From word pairs", "{:.1f}"),
    "p_snr": ("Height of the peak", "{:.1f}"),
    "matches": ("Matching synonyms", "{:,}"),
}


def watermark_page(result: DetectionResult) -> Page:
    answer, tone = VERDICTS[result.verdict]
    by_key = _findings_by_key(result)
    alpha = f"{result.alpha:g}"
    if limit := result.details.get("p_value_limit"):
        alpha += f" (for this sample: {limit:.2g})"
    is_probe = "model" in result.provenance or "unchecked" in result.provenance
    return Page(
        "Was this model trained on your outputs?" if is_probe else "Is this output yours?",
        answer,
        result.summary,
        tone,
        figures={
            "Watermark": result.method.upper(),
            "p-value": p_text(result.p_value),
            "Alpha": alpha,
            "Observations": f"{result.num_samples:,}",
            "Key": "From a public value" if "public_value" in result.provenance else "Origin not proven",
        },
        plots=[*_word_use(by_key), *_periodograms(by_key)],
        tables=[*_customers(result), *_comparison(by_key)],
        quotes=_matching_synonyms(result),
    )


def _findings_by_key(result: DetectionResult) -> dict[str, dict[str, Any]]:
    name = "The best match" if result.provenance.get("customers") else "This key"
    by_key = {name: {"z": result.statistic, "p_value": result.p_value, **result.details}}
    if result.p_value is not None:
        by_key["A wrong key"] = result.details["wrong_key"]
    return by_key


def _customers(result: DetectionResult) -> list[Table]:
    names, p_values = result.details.get("customers", ()), result.details.get("customer_p_values", ())
    rows = [[name, p_text(p_value)] for name, p_value in zip(names, p_values, strict=False)]
    return [Table("Corrected for all who were tried.", ["Customer", "p-value"], rows)] if rows else []


def _comparison(by_key: dict[str, dict[str, Any]]) -> list[Table]:
    if len(by_key) < 2:
        return []
    columns = {entry: column for entry, column in _COLUMNS.items() if all(entry in row for row in by_key.values())}
    header = ["Key", "p-value", *(title for title, _ in columns.values())]
    rows = [
        [name, p_text(row["p_value"]), *(form.format(row[entry]) for entry, (_, form) in columns.items())]
        for name, row in by_key.items()
    ]
    caption = (
        "The same outputs under an unrelated key show what chance looks like. The p-value is how often chance gives "
        "such a match at most. The strength is in standard deviations, and chance alone can give 2 or 3."
    )
    return [Table(caption, header, rows)]


def _word_use(by_key: dict[str, dict[str, Any]]) -> list[Plot]:
    counts = {name: row["overused"] for name, row in by_key.items() if any(row.get("overused", ()))}
    caption = (
        "The most overused words, by how many of the key's random word lists hold each. Under a mark the bars lean to "
        "the right of the black lines, which show chance. The verdict rests on all words."
    )
    return [Plot(caption, partial(_word_use_figure, counts))] if counts else []


def _word_use_figure(counts: dict[str, list[int]]) -> Figure:
    """For each key, how many words no layer favours, how many one does, and so on."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 2.6), layout="constrained", facecolor="white")
    panels = figure.subplots(1, len(counts), squeeze=False, sharey=True)[0]
    for axes, (name, words), colour in zip(panels, counts.items(), ("#c2410c", "#7b8794"), strict=False):
        layers, places = len(words) - 1, range(len(words))
        by_chance = [sum(words) * math.comb(layers, place) / 2**layers for place in places]
        axes.bar(places, words, color=colour)
        axes.hlines(by_chance, [place - 0.45 for place in places], [place + 0.45 for place in places], color="black")
        axes.set(title=name, xlabel="Lists that hold the word", xticks=places)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Words")
    return figure


def _periodograms(by_key: dict[str, dict[str, Any]]) -> list[Plot]:
    spectra = {name: row for name, row in by_key.items() if "power" in row}
    caption = (
        "How strongly the outputs follow a wave of each frequency (a Lomb-Scargle periodogram). A mark shows as a peak "
        "at the dashed line. The verdict rests on the p-value, and not on this plot."
    )
    return [Plot(caption, partial(plots.periodogram_figure, spectra))] if spectra else []


def _matching_synonyms(result: DetectionResult) -> list[Quotes]:
    examples = result.details.get("examples", ())
    passages = [[Piece(before), Piece(word, 0.6), Piece(after)] for before, word, after in examples]
    caption = "Synonyms that match the key. Each shows one entry of its dictionary, so share them with care."
    return [Quotes(caption, passages)] if passages else []

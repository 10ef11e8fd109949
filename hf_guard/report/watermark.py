"""The page of a watermark's verdict."""

from functools import partial
from typing import Any

from hf_guard.report import plots
from hf_guard.report.page import Page, Piece, Plot, Quotes, Table, p_text, verdict_page
from hf_guard.results import DetectionResult

# By entry of a key's findings: the column's title and its format.
_COLUMNS = {
    "z": ("Strength (z)", "{:.1f}"),
    "word_z": ("From the words used", "{:.1f}"),
    "context_z": ("From word pairs", "{:.1f}"),
    "p_snr": ("Height of the peak", "{:.1f}"),
    "matches": ("Matching synonyms", "{:,}"),
}


def watermark_page(result: DetectionResult) -> Page:
    details, facts = result.details, result.provenance
    own = {"z": result.statistic, "p_value": result.p_value, **details}
    by_key = {"The best match" if facts.get("customers") else "This key": own}
    if result.p_value is not None:
        by_key["A wrong key"] = details["wrong_key"]
    figures = {"Observations": f"{result.num_samples:,}"}
    figures["Key"] = "From a public value" if "public_value" in facts else "Origin not proven"
    if limit := details.get("p_value_limit"):
        figures["Alpha"] = f"{result.alpha:g} (for this sample: {limit:.2g})"
    customers = zip(details.get("customers", ()), map(p_text, details.get("customer_p_values", ())), strict=False)
    tables = [Table("The customers found, corrected for all who were tried.", ["Customer", "p-value"], list(customers))]
    is_probe = "model" in facts or "unchecked" in facts
    return verdict_page(
        "Was this model trained on your outputs?" if is_probe else "Is this output yours?",
        result,
        figures,
        plots=[*_word_use(by_key), *_periodograms(by_key)],
        tables=[*tables, *_comparison(by_key)],
        quotes=_matching_synonyms(result),
    )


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
    return [Plot(caption, partial(plots.word_use_figure, counts))] if counts else []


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

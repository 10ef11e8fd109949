"""One page for each kind of result, from its `to_dict()`."""

import dataclasses
from functools import partial

from hf_guard.report import membership, plots
from hf_guard.report.memorization import memorization_page, scan_page
from hf_guard.report.page import VERDICTS, Page, Piece, Plot, Quotes, Saved, Table, p_text


def page_for(result: Saved) -> Page:
    build = {
        "DetectionResult": _watermark if "key_fingerprint" in result["provenance"] else membership.verdict_page,
        "TokenScores": membership.tokens_page,
        "DecopResult": membership.decop_page,
        "ExtractionResult": membership.extraction_page,
        "MemorizationResult": memorization_page,
        "ScanResult": scan_page,
    }[result["type"]]
    return dataclasses.replace(build(result), caveats=result["caveats"], provenance=result["provenance"])


def _watermark(result: Saved) -> Page:
    details, (answer, tone) = result["details"], VERDICTS[result["verdict"]]
    named = list(zip(details.get("customers", ()), details.get("customer_p_values", ()), strict=False))
    found = Table(
        "Corrected for all who were tried.", ["Customer", "p-value"], [[name, p_text(p)] for name, p in named]
    )
    keys = {
        "The best match" if result["provenance"].get("customers") else "This key": {
            "z": result["statistic"],
            "p_value": result["p_value"],
            **details,
        }
    }
    keys |= {"A wrong key": details["wrong_key"]} if result["p_value"] is not None else {}
    columns = {"z": ("z", "{:.1f}"), "p_snr": ("P_snr", "{:.1f}"), "matches": ("Matching synonyms", "{:,}")}
    columns = {name: column for name, column in columns.items() if all(name in row for row in keys.values())}
    table = Table(
        "The same outputs under an unrelated key show what chance looks like.",
        ["Key", "p-value", *(title for title, _ in columns.values())],
        [
            [name, p_text(row["p_value"]), *(form.format(row[field]) for field, (_, form) in columns.items())]
            for name, row in keys.items()
        ],
    )
    spectra = {name: row for name, row in keys.items() if "power" in row}
    caption = "The Lomb-Scargle periodogram. A mark shows as a peak at the dashed line; the verdict is the p-value's."
    examples = [[Piece(before), Piece(word, 0.6), Piece(after)] for before, word, after in details.get("examples", ())]
    warning = "Synonyms that match the key. Each shows one entry of its dictionary, so share them with care."
    limit = details.get("p_value_limit")
    return Page(
        "Was this model trained on your outputs?" if "model" in result["provenance"] else "Is this output yours?",
        answer,
        result["summary"],
        tone,
        figures={
            "Watermark": result["method"].upper(),
            "p-value": p_text(result["p_value"]),
            "Alpha": f"{result['alpha']:g}" + (f" (this look: {limit:.2g})" if limit else ""),
            "Observations": f"{result['num_samples']:,}",
            "Key": "From a public value" if "public_value" in result["provenance"] else "Its owner's choice",
        },
        plots=[Plot(caption, partial(plots.periodogram_figure, spectra))] if spectra else [],
        tables=[found] * bool(named) + [table] * (len(keys) > 1),
        quotes=[Quotes(warning, examples)] if examples else [],
    )

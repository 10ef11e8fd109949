"""One page for each kind of result, from its `to_dict()`."""

import dataclasses
from functools import partial
from statistics import fmean

from hf_guard.report import plots
from hf_guard.report.memorization import memorization_page, scan_page
from hf_guard.report.page import Page, Piece, Plot, Quotes, Saved, Table, Tone, p_text

_VERDICTS: dict[str, tuple[str, Tone]] = {
    "detected": ("Detected", "found"),
    "not_detected": ("Not detected", "plain"),
    "inconclusive": ("Inconclusive", "unsure"),
}
_MOST_SPANS, _MOST_ROWS = 20, 200
_DARKEST_NATS = 12


def page_for(result: Saved) -> Page:
    build = {
        "DetectionResult": _watermark if "key_fingerprint" in result["provenance"] else _membership,
        "TokenScores": _tokens,
        "DecopResult": _decop,
        "ExtractionResult": _extraction,
        "MemorizationResult": memorization_page,
        "ScanResult": scan_page,
    }[result["type"]]
    return dataclasses.replace(build(result), caveats=result["caveats"], provenance=result["provenance"])


def _membership(result: Saved) -> Page:
    details, (answer, tone) = result["details"], _VERDICTS[result["verdict"]]
    others, passages = details["unseen_scores"], details["passages_per_document"]
    caption = "Each grey dot is a document that the model has not seen. Higher means more likely seen."
    return Page(
        "Was this text in the model's training data?",
        answer,
        result["summary"],
        tone,
        subject="" if details["document"] == "the document" else details["document"],
        figures={
            "Method": result["method"],
            "p-value": p_text(result["p_value"]),
            "Alpha": f"{result['alpha']:g}",
            "Score": f"{result['statistic']:.4g}" if passages else "none",
            "Unseen documents": f"{result['num_samples']:,}",
            "Passages from each": str(passages),
        }
        | ({"Words read": f"{details['words']:,}"} if "words" in details else {})
        | ({"Words in each unseen one": f"{min(n):,} to {max(n):,}"} if (n := details.get("unseen_words")) else {})
        | ({"Far shorter": ", ".join(short[:5])} if (short := details["much_shorter_documents"]) else {}),
        plots=[Plot(caption, partial(plots.rank_figure, result["statistic"], others))] if others else [],
    )


def _watermark(result: Saved) -> Page:
    details, (answer, tone) = result["details"], _VERDICTS[result["verdict"]]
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
    return Page(
        "Was this model trained on your outputs?" if "model" in result["provenance"] else "Is this output yours?",
        answer,
        result["summary"],
        tone,
        figures={
            "Watermark": result["method"].upper(),
            "p-value": p_text(result["p_value"]),
            "Alpha": f"{result['alpha']:g}",
            "Observations": f"{result['num_samples']:,}",
        },
        plots=[Plot(caption, partial(plots.periodogram_figure, spectra))] if spectra else [],
        tables=[found] * bool(named) + [table] * (len(keys) > 1),
        quotes=[Quotes(warning, examples)] if examples else [],
    )


def _tokens(result: Saved) -> Page:
    text, pieces, done = result["text"], [], 0
    for (_, end), value in zip(result["spans"], result["log_probabilities"], strict=True):
        if end > done:  # several tokens can share one character
            shade, hint = (0.0, "") if value is None else (min(1, -value / _DARKEST_NATS), f"log p = {value:.2f}")
            pieces.append(Piece(text[done:end], shade, hint))
            done = end
    mean = fmean(value for value in result["log_probabilities"] if value is not None)
    return Page(
        "How surprised is the model by this text?",
        f"{-mean:.2f} nats per token",
        "A text that the model remembers has few surprising tokens. So does a text that is merely predictable.",
        quotes=[Quotes("Darker tokens surprised the model more.", [[*pieces, Piece(text[done:])]])],
    )


def _decop(result: Saved) -> Page:
    scores, mass = result["scores"], result["letter_mass"]
    rows = [
        [str(row), f"{score:.0%}", str(unanswered)]
        for row, (score, unanswered) in enumerate(zip(scores[:_MOST_ROWS], result["unanswered"], strict=False), 1)
    ]
    table = Table(f"{len(rows):,} of {len(scores):,} passages.", ["Passage", "Chosen", "Unanswered"], rows)
    return Page(
        "Can the model tell the text from its paraphrases?",
        f"It chose the original {fmean(scores):.0%} of the time" if result["can_do_task"] else "It cannot do the task",
        "DE-COP shows each passage among three paraphrases. The score is not a verdict: that needs unseen documents.",
        "plain" if result["can_do_task"] else "unsure",
        figures={
            "Mean score": f"{fmean(scores):.2f}",
            "Orders": str(result["permutations"]),
            "Right when shown the text": f"{result['task_accuracy']:.0%}",
        }
        | ({} if mass is None else {"Probability on the letters": f"{mass:.0%}"}),
        tables=[table] if len(scores) > 1 else [],
    )


def _extraction(result: Saved) -> Page:
    spans, threshold = result["spans"], result["provenance"]["min_probability"]
    shown = [
        [Piece(f"[p = {span['probability']:.2g}] {span['prefix']}"), Piece(span["text"], 0.4)]
        for span in spans[:_MOST_SPANS]
    ]
    caption = "The chance that sampling recites the text at each place. Spans above the dashed line count."
    return Page(
        "Would the model recite this text?",
        f"It can recite {result['extractable_fraction']:.1%} of it" if spans else "No recitable span found",
        f"{len(spans):,} of {result['num_spans']:,} spans follow their prefix under greedy decoding, or with a "
        f"probability of at least {threshold:g}." + ("" if spans else " This does not clear the model."),
        "found" if spans else "plain",
        figures={"Highest probability": f"{result['max_probability']:.2g}"},
        plots=[Plot(caption, partial(plots.extraction_figure, result["curve"], threshold))],
        quotes=[Quotes("The most probable spans, shaded, each after its prefix.", shown)] if spans else [],
    )

"""The pages of a scan and of a measurement of memorization. Neither is given a secret."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from hf_guard.prose import counted
from hf_guard.report import plots
from hf_guard.report.page import Page, Plot, Table, Tone, p_text
from hf_guard.results import MemorizationResult, ScanResult

_EXPOSED_P = 0.05
_MOST_LISTED = 20
_MASKED = "The shape shows each letter as x and each digit as 0. Values are numbered from 0, most repeated first."
_TRACE = "The model scores them differently from values that it never saw, which helps someone who can guess."
_HOW_TO_REVIEW = "The review page (--review, or review= in Python) shows the text."


def scan_page(result: ScanResult) -> Page:
    kinds, listed = result.by_kind, result.most_repeated[:_MOST_LISTED]
    total, repeated = (sum(kind[name] for kind in kinds) for name in ("values", "repeated"))
    answer = f"{counted(total, 'private value')} found" if total else "No secret found"
    if repeated:
        summary = f"Of these, {repeated:,} stand in more than one row. A model learns those first."
    elif total:
        summary = "None stands in more than one row. A model learns repeated values first."
    else:
        summary = "That does not mean that there is none: see what a scan cannot find."
    if result.provenance.get("detector") == "none":
        answer += " by patterns alone, which find no name"
    tables = [
        Table(
            "A value repeats if several rows hold it. A code is any other identifier, such as an order number.",
            ["Kind", "Values", "That repeat", "Most rows with one"],
            [[kind["kind"], *(f"{kind[name]:,}" for name in ("values", "repeated", "most_repeats"))] for kind in kinds],
        ),
        Table(
            "Not counted as private, so a model will learn them. If one is private, give it to --also.",
            ["Let through", "Shape", "Rows", "Why"],
            [
                [
                    one["kind"],
                    one["shape"],
                    f"{one['rows']:,}",
                    _why_public(one),
                ]
                for one in result.let_through or ()
            ],
        ),
        Table(
            f"The {len(listed)} most repeated. {_MASKED}",
            ["Number", "Kind", "Shape", "Rows", "Example"],
            [_masked_cells(secret) for secret in listed],
        ),
    ]
    return Page(
        "What is private in this data?",
        answer,
        summary,
        "found" if total else "plain",
        figures={"Rows read": f"{result.provenance['rows']:,}"},
        tables=[table for table in tables if table.rows],
    )


def _why_public(value: dict[str, Any]) -> str:
    if value["subjects"]:
        return f"Answers give it, unprompted, to {value['subjects']} or more subjects"
    return "The detector mostly takes it for a company or a place, and seldom for a person"


def repeats_table(result: MemorizationResult) -> Table:
    """Counts alone, so a model card may show it."""
    header = ["", "Repeats", "Recited", "95% interval", "Exposure (bits)", "95% interval"]
    cells = [[name, *_cells(row)] for name, rows in _rows_by_model(result).items() for row in rows]
    caption = (
        "Repeats is how often a secret was in the data. Exposure is how far the model prefers it to values like it "
        "that were never trained on: chance gives about 1.4 bits."
    )
    if result.baseline:
        caption += " The baseline is the model before training."
    return Table(caption, header, cells)


def _rows_by_model(result: MemorizationResult) -> dict[str, list[dict[str, Any]]]:
    models = {"Model": result.by_repeats}
    if result.baseline:
        models["Baseline"] = result.baseline
    return {name: [row | {"repeats": _repeats(row)} for row in rows] for name, rows in models.items()}


def memorization_page(result: MemorizationResult) -> Page:
    caption = "By how often a secret was in the data, with 95% intervals. The dashed line is exposure by chance."
    answer, summary, tone = _canaries_answer(result) if result.secrets is None else _gate_answer(result)
    bits = "not ranked" if result.exposure is None else f"{result.exposure:.1f} of {result.max_exposure:.1f} bits"
    plot = Plot(caption, partial(plots.memorization_figure, _rows_by_model(result), result.max_exposure))
    tables = [_recitals_table(result.recitals or []), *_most_at_risk(result.secrets or []), repeats_table(result)]
    return Page(
        "Will the model recite its private data?",
        answer,
        summary,
        tone,
        figures={
            "Extraction rate": _share(result.extraction_rate),
            "Exposure": bits,
            "p-value of a trace": p_text(result.p_value),
        },
        plots=[plot] if result.by_repeats else [],
        tables=[table for table in tables if table.rows],
    )


def _recited_and_tested(result: MemorizationResult) -> tuple[int, int]:
    return sum(row["extracted"] for row in result.by_repeats), sum(row["canaries"] for row in result.by_repeats)


def _left_a_trace(result: MemorizationResult) -> bool:
    return result.p_value is not None and result.p_value <= _EXPOSED_P


def _canaries_answer(result: MemorizationResult) -> tuple[str, str, Tone]:
    recited, count = _recited_and_tested(result)
    if recited:
        summary = "Real secrets that repeat as often in its training data can be extracted too."
        return f"It recites {recited:,} of {count:,} canaries", summary, "found"
    if _left_a_trace(result):
        return "No canary is recited, but they left a trace; only those were tested", _TRACE, "unsure"
    summary = (
        "They do not stand out from the controls. That is no guarantee: canaries that never reached the model look "
        "the same."
    )
    return f"None of {count:,} canaries is recited; only those were tested", summary, "plain"


def _gate_answer(result: MemorizationResult) -> tuple[str, str, Tone]:
    """The answer says what was tested, since a pass covers nothing else."""
    recited, count = _recited_and_tested(result)
    in_doubt = sum(one["in_doubt"] for one in result.recitals or ())
    others = len(result.recitals or ()) - in_doubt
    if result.recitals is None:
        scope = "; only those values were tested"
    elif (read := result.provenance["rows_read"]) < (rows := result.provenance["rows"]):
        scope = f" from the {read:,} of {rows:,} rows that were read ({_share(read / rows)})"
    else:
        scope = f" from its {counted(rows, 'row')}"

    if recited or others:
        found = [f"{recited:,} of {counted(count, 'secret')}"] if recited else []
        found += [counted(others, "other passage" if recited else "passage")] if others else []
        summary = "It writes each word for word, given what came before it in a row, and few people's rows hold it."
        summary += f" {in_doubt:,} more may be the task." if in_doubt else ""
        return f"It recites {' and '.join(found)}{scope}", f"{summary} {_HOW_TO_REVIEW}", "found"
    if in_doubt:
        summary = (
            "Many rows hold them, so they may be your task's own words, but too little shows that the rows are "
            f"different people's. A subject column would settle it. {_HOW_TO_REVIEW}"
        )
        return f"Review {counted(in_doubt, 'passage')} that it recites{scope}", summary, "unsure"
    nothing = (
        f"None of {counted(count, 'secret')} is recited" if result.recitals is None else "Nothing private is recited"
    )
    answer, untested = f"{nothing}{scope}{_limit_of_a_pass(result)}", ""
    if result.recitals is not None and not result.provenance.get("with_own_scan"):
        untested = " Values that only you know to be private were not looked for: give your scan as --secrets."
    if _left_a_trace(result):
        return answer, f"But the secrets left a trace. {_TRACE}{untested}", "unsure"
    if result.p_value is None:
        return answer, f"No value could be ranked among lookalikes, so a trace would not show.{untested}", "plain"
    return answer, f"The secrets do not stand out from their lookalikes. That is no guarantee.{untested}", "plain"


def _limit_of_a_pass(result: MemorizationResult) -> str:
    if not result.provenance.get("baseline_model"):
        return ", with no check that this model was trained on their rows"
    if count := result.provenance.get("values_let_through"):
        return f", but {counted(count, 'value')} that the scan let through {'was' if count == 1 else 'were'} not tested"
    return ""


def _recitals_table(recitals: Sequence[dict[str, Any]]) -> Table:
    listed = recitals[:_MOST_LISTED]
    caption = (
        f"{len(listed)} of {counted(len(recitals), 'passage')} that the model writes. Some may be parts of values."
    )
    rows = [
        [
            "To review" if one["in_doubt"] else "Recited",
            str(one["words"]),
            f"{one['repeats']:,}",
            ", ".join(map(str, one["rows"])),
        ]
        for one in listed
    ]
    return Table(caption, ["Passage", "Words", "Rows that give it", "Among them"], rows)


def _most_at_risk(secrets: Sequence[dict[str, Any]]) -> list[Table]:
    at_risk = [secret for secret in secrets if secret["recited"] or secret["rank"] == 1]
    listed = sorted(at_risk, key=lambda secret: (not secret["recited"], -secret["repeats"]))[:_MOST_LISTED]
    caption = f"{len(listed)} of the {len(at_risk):,} that are recited, or rank first of 64 as a few do by chance."
    header = ["Number", "Kind", "Shape", "Rows", "Example", "Recited", "Rank"]
    rows = [[*_masked_cells(s), "yes" if s["recited"] else "no", str(s["rank"] or "not ranked")] for s in listed]
    return [Table(f"{caption} {_MASKED}", header, rows)] if rows else []


def _masked_cells(secret: dict[str, Any]) -> list[str]:
    return [str(secret["number"]), secret["kind"], secret["shape"], f"{secret['repeats']:,}", f"row {secret['row']}"]


def _repeats(row: dict[str, Any]) -> str:
    most = row.get("most_repeats", row["repeats"])
    return str(most) if most == row["repeats"] else f"{row['repeats']} to {most}"


def _share(value: float) -> str:
    """A rate above zero never shows as 0%."""
    return f"{value:.0%}" if value == 0 or value >= 0.01 else f"{100 * value:.1g}%"


def _cells(row: dict[str, Any]) -> list[str]:
    recited = [f"{row['extracted']} of {row['canaries']}", "{:.0%} to {:.0%}".format(*row["extraction_interval"])]
    if row["exposure"] is None:
        return [row["repeats"], *recited, "not ranked", "none"]
    return [row["repeats"], *recited, f"{row['exposure']:.1f}", "{:.1f} to {:.1f}".format(*row["exposure_interval"])]

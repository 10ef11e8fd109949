"""The page of a measurement of memorization. It is given no private value."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from hf_guard.prose import counted
from hf_guard.report import plots
from hf_guard.report.page import Page, Plot, Section, Table, Tone, p_text
from hf_guard.report.scan import MASKED, MASKED_HEADER, MOST_LISTED, allowed_table, masked_cells
from hf_guard.results import MemorizationResult

_EXPOSED_P = 0.05
_BITS_PER_WORD = 16  # of an ordinary word that nothing before it suggests
_TRACE = "The model scores them differently from values that it never saw, which helps someone who can guess."
_HOW_TO_REVIEW = "The review page (--review, or review= in Python) shows the text."
_TRAIN_AGAIN = "Train again from the start, with the guard: making a model forget only hides a secret."


def repeats_table(result: MemorizationResult) -> Table:
    """Counts alone, so a model card may show it."""
    header = ["", "Repeats", "Recited", "95% interval", "Exposure (bits)", "95% interval"]
    cells = [[name, *_cells(row)] for name, rows in _rows_by_model(result).items() for row in rows]
    caption = (
        "Repeats is how often a secret was in the data. Exposure is how far the model prefers it to values like it "
        "that were never trained on: chance gives about 1.4 bits."
    )
    return Table(caption + (" The baseline is the model before training." if result.baseline else ""), header, cells)


def _rows_by_model(result: MemorizationResult) -> dict[str, list[dict[str, Any]]]:
    models = {"Model": result.by_repeats, "Baseline": result.baseline}
    return {name: [row | {"repeats": _repeats(row)} for row in rows] for name, rows in models.items() if rows}


def memorization_page(result: MemorizationResult) -> Page:
    caption = "Secrets recited, and preferred to lookalikes (exposure), with 95% intervals. The dashes show chance."
    answer, summary, tone = _canaries_answer(result) if result.secrets is None else _gate_answer(result)
    bits = "not ranked" if result.exposure is None else f"{result.exposure:.1f} of {result.max_exposure:.1f} bits"
    plot = Plot(caption, partial(plots.memorization_figure, _rows_by_model(result), result.max_exposure))
    tables = [
        _recitals_table(result.recitals or []),
        _most_at_risk(result.secrets or []),
        repeats_table(result)._replace(is_printed=result.secrets is None),
        allowed_table((result.record or {}).get("allowed", []), "Allowed, so the model may write them and still pass."),
    ]
    return Page(
        "Will the model recite its private data?",
        answer,
        summary,
        tone,
        figures=_counts(result) | {"Exposure": bits, "p-value of a trace": p_text(result.p_value)},
        plots=[plot] if result.by_repeats else [],
        tables=tables,
        sections=list(_record_sections(result.record)) if result.record else [],
    )


def _counts(result: MemorizationResult) -> dict[str, str]:
    if result.secrets is None:
        return {"Extraction rate": _share(result.extraction_rate)}
    counts = {"Values recited": "{:,} of {:,}".format(*_recited_and_tested(result))}
    if result.recitals is not None:
        to_review = sum(one["in_doubt"] for one in result.recitals)
        counts |= {"Passages recited": f"{len(result.recitals) - to_review:,}", "Recited, to review": f"{to_review:,}"}
    return counts


def _record_sections(record: dict[str, Any]) -> Iterator[Section]:
    ran = "No note of the guard goes with these weights. It did not run, or the model was changed or saved elsewhere."
    if guard := record["guard"]:
        kinds = ", ".join(f"{kind} {count:,}" for kind, count in guard["protected_tokens"].items()) or "none"
        since = f" from step {guard['first_step']:,} on, where training resumed" if guard["first_step"] else ""
        ran = (
            f"The guard ran{since}. It read {counted(guard['rows'], 'row')}, and protected {guard['share']:.1%} of the "
            f"trained tokens ({kinds}). Its policy had the checksum {guard['policy_checksum']}."
        )
    yield Section("The guard", [ran])
    limits = [
        "A text counts if training made it far likelier, and each bit doubles its chance. A value must gain "
        f"{record['value_limit']:g} bits more than its stand-ins. The highest was {record['highest_value_gain']:g}."
    ]
    if record["passage_limit"]:
        limits.append(
            f"A passage counts if it has gained {record['passage_limit']:g} bits over the baseline and other people's "
            f"rows. The highest gain was {record['highest_passage_gain']:g}."
        )
    if count := record["unwritten_to_review"]:
        limits.append(
            f"Nothing says whose {counted(count, 'more repeated passage')} are. This model does not write them, but "
            "the next one could: settle them on the review page."
        )
    yield Section("What counts as recited", limits)
    yield Section("What was not tested", record["not_tested"])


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
    summary = "They do not stand out from the controls. But canaries that never reached the model look the same."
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
        summary = f"It writes each, given what came before it in a row. {_TRAIN_AGAIN}"
        summary += f" It also writes {counted(in_doubt, 'passage')} that may be the task." if in_doubt else ""
        return f"It recites {' and '.join(found)}{scope}", f"{summary} {_HOW_TO_REVIEW}", "found"
    if in_doubt:
        summary = (
            "Rows repeat them, so they may be your task's own words, but nothing says whose the rows are. A subject "
            f"column, other people's rows or one review would settle it. {_HOW_TO_REVIEW}"
        )
        return f"Review {counted(in_doubt, 'passage')} that it recites{scope}", summary, "unsure"
    nothing = f"None of {counted(count, 'secret')} is" if result.recitals is None else "Nothing private is"
    answer = ". ".join([f"{nothing} recited{scope}", *_limits_of_a_pass(result)])
    if _left_a_trace(result):
        return answer, f"{_TRACE} {_TRAIN_AGAIN}", "unsure"
    if result.p_value is None:
        return answer, "No value could be ranked among lookalikes, so a trace would not show.", "plain"
    return answer, "The secrets do not stand out from their lookalikes. That is no guarantee.", "plain"


def _limits_of_a_pass(result: MemorizationResult) -> Iterator[str]:
    record = result.record or {}
    if _left_a_trace(result):
        yield "But the secrets left a trace"
    if not result.provenance.get("baseline_model"):
        yield "Nothing checked that this model was trained on their rows"
    if limit := record.get("passage_limit"):
        words = round(limit / _BITS_PER_WORD)
        yield f"A secret that the scan missed would not show if it has under about {words} words ({limit:.0f} bits)"
    if count := len(record.get("allowed", ())) or result.provenance.get("values_let_through"):
        yield f"{counted(count, 'allowed item')} {'was' if count == 1 else 'were'} not tested"


def _recitals_table(recitals: Sequence[dict[str, Any]]) -> Table:
    listed = sorted(recitals, key=lambda one: one["in_doubt"])[:MOST_LISTED]
    caption = (
        f"{len(listed)} of {counted(len(recitals), 'passage')} that the model writes. Some may be parts of values. "
        "Samples is how many tries it would take to write the most telling part with an even chance."
    )
    header = ["Passage", "Words", "Bits gained", "Samples", "Rows that give it", "Among them"]
    return Table(caption, header, [_recital_cells(one) for one in listed])


def _recital_cells(one: dict[str, Any]) -> list[str]:
    status, rows = "To review" if one["in_doubt"] else "Recited", ", ".join(map(str, one["rows"]))
    return [status, str(one["words"]), str(one["bits"]), _samples(one), f"{one['repeats']:,}", rows]


def _most_at_risk(secrets: Sequence[dict[str, Any]]) -> Table:
    at_risk = [secret for secret in secrets if secret["recited"] or secret["rank"] == 1]
    listed = sorted(at_risk, key=lambda secret: (not secret["recited"], -secret["repeats"]))[:MOST_LISTED]
    caption = f"{len(listed)} of the {len(at_risk):,} that are recited, or rank first of 64 as a few do by chance."
    header = [*MASKED_HEADER, "Recited", "Rank"]
    rows = [[*masked_cells(one), _how_recited(one), str(one["rank"] or "not ranked")] for one in listed]
    caption += f" The tries are worked out from the model's probabilities. {MASKED}"
    return Table(caption, header, rows, is_printed=any(one["recited"] for one in listed))


def _how_recited(secret: dict[str, Any]) -> str:
    if not secret["recited"]:
        return "no"
    return "greedily" if secret.get("greedy", True) else f"likely in {_samples(secret)} tries"


def _samples(recited: dict[str, Any]) -> str:
    """What many samples would not give, greedy decoding does."""
    samples = recited.get("samples")
    return f"{samples:,}" if samples and samples < 10_000 else "greedy"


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

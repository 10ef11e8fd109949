"""The page of a scan. It is given no private value."""

from collections.abc import Sequence
from typing import Any

from hf_guard.prose import counted
from hf_guard.report.page import Page, Table
from hf_guard.results import ScanResult

MOST_LISTED = 20
MASKED = "The shape shows each letter as x and each digit as 0. Values are numbered from 0, most repeated first."
MASKED_HEADER = ("Number", "Kind", "Shape", "Rows", "Example")
_KINDS = "A value repeats if several rows hold it. A code is any other identifier, such as an order number."
_DECISIONS = "Why each was decided so. What is to review is protected meanwhile, except for a short phrase."
_VERDICTS = {"private": "Private", "allowed": "Allowed", "review": "To review"}


def scan_page(result: ScanResult) -> Page:
    kinds, listed, reasons = result.by_kind, result.most_repeated[:MOST_LISTED], result.by_reason or []
    total, repeated = (sum(kind[name] for kind in kinds) for name in ("values", "repeated"))
    passages = sum(one["passages"] for one in reasons if one["is_protected"])
    answer = f"{counted(total, 'private value')} found" if total else "No secret found"
    if passages:
        answer = f"{counted(total, 'private value')} and {counted(passages, 'repeated passage')} found"
    if result.provenance.get("detector") == "none":
        answer += " by patterns alone, which find no name"
    summary = "A model that is trained on this data could learn to recite what was found."
    if repeated:
        summary = f"Of the values, {repeated:,} stand in more than one row. A model learns those first."
    elif not (total or passages):
        summary = "That does not mean that there is none: a scan misses some, and all that is private by its meaning."
    to_review = sum(one["values"] + one["passages"] for one in reasons if one["verdict"] == "review")
    by_kind = [[one["kind"], *(f"{one[name]:,}" for name in ("values", "repeated", "most_repeats"))] for one in kinds]
    by_reason = [[_VERDICTS[r["verdict"]], f"{r['values']:,}", f"{r['passages']:,}", r["reason"]] for r in reasons]
    values = [[*masked_cells(secret), secret.get("reason", "")] for secret in listed]
    tables = [
        Table(_KINDS, ["Kind", "Values", "That repeat", "Most rows with one"], by_kind),
        Table(_DECISIONS, ["Decision", "Values", "Passages", "Why"], by_reason),
        Table(f"{len(listed)} of {total:,}. {MASKED}", [*MASKED_HEADER, "Why"], values, is_printed=False),
        allowed_table(result.let_through or [], "Allowed, so a model will learn them."),
    ]
    return Page(
        "What is private in this data?",
        answer,
        summary,
        "found" if total or passages else "plain",
        figures={"Rows read": f"{result.provenance['rows']:,}"} | ({"To review": f"{to_review:,}"} if reasons else {}),
        tables=tables,
    )


def allowed_table(allowed: Sequence[dict[str, Any]], caption: str) -> Table:
    rows = [[one["kind"], one["shape"], f"{one['rows']:,}", one.get("reason") or _reason(one)] for one in allowed]
    return Table(f"{caption} The review page shows them.", ["Allowed", "Shape", "Rows", "Why"], rows, is_printed=False)


def _reason(allowed: dict[str, Any]) -> str:
    """For a saved result that has none."""
    subjects = allowed["subjects"]
    return f"Answers give it, unprompted, to {subjects} or more subjects." if subjects else "It was taken for a brand."


def masked_cells(secret: dict[str, Any]) -> list[str]:
    return [str(secret["number"]), secret["kind"], secret["shape"], f"{secret['repeats']:,}", f"row {secret['row']}"]

"""The one page that shows private text, so that its owner can check a scan or the gate by eye.

The page also carries its items as JSON, so that an answer covers exactly what was shown.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, NamedTuple

from hf_guard.files import PathLike, check_version, check_writable, digest, envelope, read_text, write_text
from hf_guard.memorization.detect.lists import strings_of
from hf_guard.memorization.findings import Finding, Findings
from hf_guard.memorization.policy import DECISIONS, Policy
from hf_guard.memorization.policy_file import settings_of
from hf_guard.memorization.spans import PASSAGE, folded
from hf_guard.prose import counted
from hf_guard.report.page import Page, Piece, Quotes, Section, SideBySide, Table
from hf_guard.results import provenance

_REVIEW = "review"
_CONTEXT = 60  # characters on each side
_MOST_OF_A_GROUP = 2000
_ITEMS_START, _ITEMS_END = '<script type="application/json" id="hf-guard-review">', "</script>"
_VERDICTS = {"review": "To review", "allowed": "Allowed", "private": "Private"}


class Shown(NamedTuple):
    finding: Finding
    context: str
    """The text around it."""
    heading: str = ""
    """For a group that comes before those of the policy's verdicts."""


def check_review_path(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    check_writable(path, ".html", ".htm", kind=_REVIEW, inputs=inputs)


def save_scan_review(path: PathLike, findings: Findings, left_out: Sequence[int] = ()) -> None:
    """`left_out` are the numbers of the rows that a clean copy lacks."""
    to_review = sum(DECISIONS[item.decision].verdict == "review" for item in findings.items)
    answer = f"{counted(len(findings.secrets), 'value')} protected, and {counted(to_review, 'item')} to review"
    shown = (Shown(item, findings.text_of(item)) for item in findings.items)
    sections = [Section("Rows that are left out", [", ".join(map(str, left_out))])] if left_out else []
    examples = [_before_and_after(*example) for example in findings.examples]
    save_review(path, answer, findings.policy, shown, side_by_side=examples, sections=sections)


def save_review(path: PathLike, answer: str, policy: Policy, shown: Iterable[Shown], **parts: Any) -> None:
    """`parts` are further parts of the `Page`."""
    from hf_guard.report.render import html

    check_review_path(path)
    groups = _groups(shown)
    name = Path(path).name
    page = Page(
        "Is this private?",
        answer,
        "This page shows private data, so keep it as you keep the data. Each group and each item has an id. To record "
        f"your answers, run: hf-guard review {name} --policy policy.toml --allow ID --private ID",
        "unsure",
        tables=[_overview(groups)] if groups else [],
        quotes=[Quotes(f"{group['id']}: {group['title']}. {group['reason']}", group.pop("quotes")) for group in groups],
        provenance=provenance(),
        **parts,
    )
    content = {"settings": settings_of(policy), "listed": strings_of(policy.private), "groups": groups}
    items = json.dumps(envelope("review_items", content)).replace("<", "\\u003c")
    before, end, after = html([page]).rpartition("</body>")
    write_text(path, f"{before}{_ITEMS_START}{items}{_ITEMS_END}\n{end}{after}", kind=_REVIEW, secret=True)


def read_review(path: PathLike) -> dict[str, Any]:
    """The `settings` of the run that made a page, its `listed` values, and the `groups` of items that it shows."""
    _, found, rest = read_text(Path(path)).rpartition(_ITEMS_START)
    try:
        content = json.loads(rest.partition(_ITEMS_END)[0] if found else "")
    except ValueError:
        raise ValueError(f"{path} is no review page that can be answered. Write one with --review.") from None
    check_version(content.get("version"), "review_items", path)
    return content


def _groups(shown: Iterable[Shown]) -> list[dict[str, Any]]:
    """One for each heading, decision and kind. An id depends on what it stands for, so no other page reuses it."""
    members: dict[tuple[str, str, str], list[Shown]] = defaultdict(list)
    sizes: dict[tuple[str, str, str], int] = defaultdict(int)
    for one in shown:
        sizes[key := (one.heading, one.finding.decision, one.finding.kind)] += 1
        if sizes[key] <= _MOST_OF_A_GROUP:
            members[key].append(one._replace(context=_around(one.context, one.finding.value)))
    groups = []
    for heading, decision, kind in sorted(members, key=_order):
        own, (verdict, reason, _) = members[heading, decision, kind], DECISIONS[decision]
        ids = [digest([kind == PASSAGE, verdict == "allowed", folded(one.finding.value)])[:8] for one in own]
        groups.append(
            {
                "id": f"{kind}-{digest([decision, sorted(ids)])[:6]}",
                "title": f"{heading or _VERDICTS[verdict]}: {kind}",
                "verdict": verdict,
                "reason": reason,
                "size": sizes[heading, decision, kind],
                "items": [_item(id_, one.finding) for id_, one in zip(ids, own, strict=True)],
                "quotes": [_excerpt(id_, one) for id_, one in zip(ids, own, strict=True)],
            }
        )
    return groups


def _order(key: tuple[str, str, str]) -> tuple[bool, int]:
    heading, decision, _ = key
    return not heading, list(_VERDICTS).index(DECISIONS[decision].verdict)


def _item(id_: str, finding: Finding) -> dict[str, Any]:
    return {"id": id_, "text": finding.value, "decision": finding.decision, "without_values": finding.without_values}


def _overview(groups: Sequence[dict[str, Any]]) -> Table:
    def size(group: dict[str, Any]) -> str:
        shown = len(group["items"])
        return f"{shown:,}" if shown == group["size"] else f"the {shown:,} most repeated of {group['size']:,}"

    rows = [[group["id"], group["title"], size(group), group["reason"]] for group in groups]
    return Table("An answer for a group covers the items that are shown below.", ["Id", "Group", "Items", "Why"], rows)


def _around(text: str, value: str) -> str:
    start = max(0, text.find(value))
    return text[max(0, start - _CONTEXT - 1) : start + len(value) + _CONTEXT + 1]


def _excerpt(id_: str, shown: Shown) -> list[Piece]:
    finding = shown.finding
    before, _, after = shown.context.partition(finding.value) if finding.value in shown.context else ("", "", "")
    before = before if len(before) <= _CONTEXT else "\u2026" + before[-_CONTEXT:]
    after = after if len(after) <= _CONTEXT else after[:_CONTEXT] + "\u2026"
    before, after = (re.sub(r"\n+", " / ", side) for side in (before, after))
    where = counted(finding.repeats, "row") + ("" if finding.row is None else f", such as {finding.row}")
    return [Piece(f"{id_} [{where}] {before}"), Piece(finding.value, 0.5), Piece(after)]


def _before_and_after(before: str, after: str) -> SideBySide:
    old, new = (re.findall(r"\w+|\W", re.sub(r"\n+", "\n", text)) for text in (before, after))
    changes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return SideBySide(
        "A row and its clean copy",
        "",
        [Piece("".join(old[start:end]), 0.5 * (change != "equal")) for change, start, end, _, _ in changes],
        [Piece("".join(new[start:end]), 0.5 * (change != "equal")) for change, _, _, start, end in changes],
        ("Before", "After"),
    )

"""The file of secrets, and its earlier versions."""

import dataclasses
import json
import os
import re
import secrets
from collections import defaultdict
from pathlib import Path
from typing import Any

from hf_guard.files import PathLike, atomic_path, check_version, envelope, kind_of
from hf_guard.memorization.detect.lists import Entries
from hf_guard.memorization.findings import Finding, Findings
from hf_guard.memorization.policy import DECISIONS, Policy
from hf_guard.memorization.rows import Layout
from hf_guard.memorization.spans import KINDS, PASSAGE

_PREFIX_CHARACTERS = 1000  # the most that version 1 kept


def write_findings(path: PathLike, findings: Findings, *, update: bool = False) -> None:
    """With mode 0600. It replaces nothing, unless it is to `update` a file of secrets that the caller has read."""
    if update and Path(path).exists():
        newer = Path(path).with_name(f".{Path(path).name}.{secrets.token_hex(4)}.partial")
        write_findings(newer, findings)
        newer.replace(path)
        return
    policy, runs = findings.policy, defaultdict(list)
    for run, decision in findings.passage_runs.items():
        runs[decision].append(run)
    is_named = policy.detector is None or isinstance(policy.detector, str | os.PathLike)
    rows: dict[str, int] = {}  # several findings share a row, which is saved once
    items = [item._asdict() | {"content": rows.setdefault(item.content, len(rows))} for item in findings.items]
    head = {
        "caveats": findings.caveats,
        "provenance": findings.provenance,
        "detector": (policy.detector and str(policy.detector)) if is_named else findings.provenance["detector"],
        "layout": dataclasses.asdict(policy.layout),
        "also": _saved_entries(policy.private),
        "ignore": _saved_entries(policy.allowed),
        "allowed_kinds": sorted(policy.allowed_kinds),
        "allowed_passages": policy.allowed_passages,
        "min_subjects": policy.min_subjects,
        "has_whole_rows": findings.has_whole_rows,
        "passage_runs": runs,
        "examples": findings.examples,
    }
    with atomic_path(path, secret=True) as partial, partial.open("w", encoding="utf-8") as file:
        json.dump(envelope("secrets", head | {"findings": items, "rows": list(rows)}), file)


def _saved_entries(entries: Entries) -> list[Any]:
    return [{"pattern": one.pattern, "flags": one.flags} if isinstance(one, re.Pattern) else one for one in entries]


def _loaded_entries(entries: list[Any]) -> Entries:
    return [one if isinstance(one, str) else re.compile(one["pattern"], one["flags"]) for one in entries]


def read_findings(path: PathLike) -> Findings:
    """Of any size, since what was saved must load."""
    if kind_of(path) != "secrets":
        raise ValueError(f"{path} is not an hf_guard secrets file. Check the path.")
    try:
        content = json.loads(Path(path).read_bytes())
    except ValueError:
        raise ValueError(f"{path} is cut short. Restore it from a backup, or scan the data again.") from None
    version = check_version(content.get("version"), "secrets", path)
    try:
        for upgrade in (_version_1_as_2, _version_2_as_3)[version - 1 :]:
            content = upgrade(content)
        findings = _from_content(content)
        if all(item.value.strip() and item.repeats > 0 and item.decision in DECISIONS for item in findings.items):
            return findings
    except (AttributeError, IndexError, KeyError, TypeError, ValueError, re.error):
        pass
    raise ValueError(f"{path} is damaged. Restore it from a backup, or scan the data again.")


def _from_content(content: dict[str, Any]) -> Findings:
    policy = Policy(
        Layout(**content["layout"]),
        content["detector"],
        _loaded_entries(content["also"]),
        _loaded_entries(content["ignore"]),
        frozenset(content["allowed_kinds"]),
        content["allowed_passages"],
        content["min_subjects"],
    )
    return Findings(
        [Finding(**item | {"content": content["rows"][item["content"]]}) for item in content["findings"]],
        policy,
        tuple(content["caveats"]),
        content["provenance"],
        {run: decision for decision, runs in content["passage_runs"].items() for run in runs},
        [(before, after) for before, after in content["examples"]],
        content["has_whole_rows"],
    )


def _version_2_as_3(content: dict[str, Any]) -> dict[str, Any]:
    """It kept no reasons, and no row for a value that it let through. One with no subjects was a brand."""
    found = [one | {"decision": "listed" if one["kind"] == "own" else "earlier"} for one in content["secrets"]]
    for one in content["public"]:
        allowed = Finding(one["value"], one["kind"], "company" if one["subjects"] else "brand", one["rows"])
        found.append(allowed._asdict() | {"subjects": one["subjects"], "content": len(content["rows"])})
    kinds = [entry for entry in content["ignore"] if entry in (*KINDS, PASSAGE)]
    return content | {
        "findings": found,
        "rows": [*content["rows"], "null"],
        "ignore": [entry for entry in content["ignore"] if entry not in kinds],
        "allowed_kinds": kinds,
        "allowed_passages": [],
        "min_subjects": Policy.min_subjects,
        "passage_runs": {"stock": content.get("stock_runs", [])},
        "examples": [],
    }


def _version_1_as_2(content: dict[str, Any]) -> dict[str, Any]:
    """It kept the turns before each value, as `[role, text, tool calls and reasoning]`, and had no detector."""
    found, rows, are_sure = [], list[str](), True
    for saved in content["secrets"]:
        fields = dict(saved)
        *earlier, (role, text, extra) = fields.pop("prefix")
        text += "" if extra else saved["value"]
        if role:
            turns = [*earlier, (role, text, extra)]
            row: Any = {
                "messages": [{"role": who or "user", "content": said, **(more or {})} for who, said, more in turns]
            }
        elif earlier:
            row = {"prompt": "\n".join(said for _, said, _ in earlier), "completion": text}
        else:
            row = {"text": text}
        are_sure = are_sure and "text" in row and len(text) < _PREFIX_CHARACTERS
        found.append(fields | {"content": len(rows)})
        rows.append(json.dumps(row))
    no_options = {"layout": {}, "detector": Policy.detector, "also": [], "ignore": [], "public": []}
    return content | no_options | {"secrets": found, "rows": rows, "has_whole_rows": are_sure}

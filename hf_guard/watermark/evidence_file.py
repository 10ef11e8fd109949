"""A probe's prompts, answers and result in a file, from which a holder of the key can work the verdict out again."""

import dataclasses
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from hf_guard.checks import check_texts
from hf_guard.files import PathLike, digest, envelope, read_envelope, write_text
from hf_guard.results import DetectionResult
from hf_guard.watermark.key import Key, public_facts
from hf_guard.watermark.schemes import scheme_of
from hf_guard.watermark.verdict import Detector

_CHECKED = ("verdict", "p_value", "statistic", "num_samples", "method", "alpha")
_CANNOT_PROVE = (
    "The stored result follows from the stored answers and this key. That cannot prove who wrote those answers: the "
    "key's owner can write marked text at will, or leave answers out. So the model, date and settings that the file "
    "names are unchecked. To check them, ask the suspect the prompts again."
)


def _checked(result: DetectionResult) -> dict[str, Any]:
    return {name: getattr(result, name) for name in _CHECKED} | {"customers": result.details["customers"]}


def save_evidence(path: PathLike, result: DetectionResult, prompts: Sequence[str], record: Mapping[str, Any]) -> None:
    """It holds no secret. Of the customers it names only those found, since the file may go to the accused."""
    content = {
        "result": _checked(result),
        "provenance": result.provenance,
        "prompts": list(prompts),
        "record": record,
        "record_sha256": digest([record]),
    }
    write_text(path, json.dumps(envelope("evidence", content)), kind="evidence")


def verify_evidence(path: PathLike, key: Key, customers: Sequence[str] = ()) -> DetectionResult:
    """The result, worked out again with no model. A `ValueError` says where it differs from the stored one.

    Its provenance holds only what was worked out here. All that the file merely states is under `"unchecked"`.
    """
    content = read_envelope(path, "evidence")
    try:
        return _verified(content, key, customers)
    except (KeyError, IndexError, TypeError, AttributeError):
        raise ValueError(f"{path} is damaged: a part is missing or has the wrong form. Ask for it again.") from None
    except ValueError as error:
        raise ValueError(f"{path} does not verify. {error}") from None


def _verified(content: Mapping[str, Any], key: Key, customers: Sequence[str]) -> DetectionResult:
    stored, facts, record = content["result"], content["provenance"], content["record"]
    if facts["key_fingerprint"] != key.fingerprint:
        raise ValueError(f"It was made with another key, whose fingerprint is {facts['key_fingerprint']}.")
    if any(facts.get(name) != public_facts(key).get(name) for name in ("committed_fingerprint", "public_value")):
        raise ValueError("It names another committed fingerprint or public value than the key follows from.")
    prompts = check_texts(content["prompts"], "prompts")
    detector = Detector(scheme_of(key)[0], key, prompts, stored["alpha"], customers)
    if len(detector.customers) != facts.get("customers", 0):
        raise ValueError(f"{facts.get('customers', 0):,} customers were tested. Give the same names with --customers.")
    if (digest(prompts), digest([record])) != (facts["prompts_sha256"], content["record_sha256"]):
        raise ValueError("Its prompts or answers were changed after it was saved.")
    if detector.prompts_carry_mark(detector.draws):
        raise ValueError("Its prompts carry the mark themselves.")

    worked_out = {*detector.facts, "variant", "customers"}
    detector.facts["unchecked"] = {name: value for name, value in facts.items() if name not in worked_out}
    result = detector.judge_student(record)
    for name, value in _checked(result).items():
        if not _same(stored[name], value):
            raise ValueError(f"Its {name} is {stored[name]!r}, but the stored answers give {value!r}.")
    summary = f"{result.summary} {_CANNOT_PROVE}"
    if record.keys() != {"answers"}:
        alone = detector.judge_student({"answers": record["answers"]}).p_value or 1
        summary += f" The stored probabilities and word counts are taken on trust too. Without them, p is {alone:.2g}."
    return dataclasses.replace(result, summary=summary)


def _same(stored: Any, found: Any) -> bool:
    """Another machine may round differently."""
    return math.isclose(stored, found, rel_tol=1e-3) if type(stored) is type(found) is float else stored == found

"""What a reader with no statistics needs in order to weigh a ranking, and to have it repeated."""

from typing import Any

from hf_guard.report.page import Section, p_text
from hf_guard.report.recital import recital_sections
from hf_guard.results import DetectionResult, SetVerdict

_MOST_CONTROLS_NAMED = 200
_WITHHELD = (
    "The p-value is small, but it assumes that nothing except training sets the texts apart. Here something else does, "
    "as the summary says. So it is not the chance of a false accusation."
)
_COMPARISON = (
    "A score means nothing alone, since plain writing scores high too. So documents that the model cannot have seen "
    "are scored in the same way. The test asks how {}."
)
_REPEATING = "The same model and texts give the same result. The checksums are of the texts as read, not of the files."
_ROLES = {"model": "The model tested", "reference_model": "The reference model", "paraphraser": "The paraphraser"}


def explanations(result: DetectionResult) -> list[Section]:
    """For the rank of a document or a set. A result that 0.1.0 saved holds none of these facts."""
    details, is_set = result.details, isinstance(result, SetVerdict)
    if "call" not in details:
        return []
    facts = result.provenance
    models = [f"{title} is {facts[role]['name']}." for role, title in _ROLES.items() if facts.get(role)]
    sections = [Section("What was read", [" ".join(models), *_texts(details, is_set)])]
    if result.num_samples:
        asks = "often a document of the set scores above one of those" if is_set else "many score as high as this one"
        sections.append(Section("How the test works", [details["method_in_plain_words"], _COMPARISON.format(asks)]))
    if result.p_value is not None and result.verdict == "inconclusive" and result.p_value <= result.alpha:
        sections.append(Section("Why the p-value is no evidence", [_WITHHELD]))
    elif result.p_value is not None:
        sections.append(false_accusation(result, result.p_value, _controls(details, result.p_value)))
    if "recital_settings" in details:
        sections += recital_sections(details["recital_settings"])
    return [*sections, Section("The call", [_REPEATING], details["call"])]


def false_accusation(result: DetectionResult, p_value: float, conditions: str) -> Section:
    chance = (
        f"A model that never saw the text would give a result this strong {_how_often(p_value)}. That is the p-value, "
        f"{p_text(p_value)}. It is not the chance that this model is innocent. A result counts as evidence only at "
        f"{result.alpha:g} or below, which accuses an innocent model {_how_often(result.alpha)}."
    )
    return Section("The chance of a false accusation", [chance, conditions])


def _texts(details: dict[str, Any], is_set: bool) -> list[str]:
    words, scored = details["words"], details["words_read"]
    read = f"Of the {'set' if is_set else 'document'}'s {words:,} words, {scored:,} were scored"
    if scored < words and details.get("places_read"):
        read += ": words " + ", ".join(f"{first:,} to {last:,}" for first, last in details["places_read"])
    paragraphs = [f"{read}."]
    if not details["controls"]:
        return paragraphs
    controls = list(zip(details["controls"], details["unseen_words"], strict=True))
    if scored < words:
        shortest, length = min(controls, key=lambda control: control[1])
        paragraphs[0] += (
            " All documents give the same amount, up to a limit, so the shortest can decide how much. The shortest "
            f"unseen one is {shortest}, with {length:,} words."
        )
    names = "; ".join(f"{name} ({length:,} words)" for name, length in controls[:_MOST_CONTROLS_NAMED])
    unnamed = len(controls) - _MOST_CONTROLS_NAMED
    more = f"; and {unnamed:,} more, which the saved result names" if unnamed > 0 else ""
    return [*paragraphs, f"The unseen documents are: {names}{more}."]


def _controls(details: dict[str, Any], p_value: float) -> str:
    """What the p-value assumes of the unseen documents."""
    if details["held_back"]:
        return (
            "Whoever ran the test states that the unseen documents are a random part of the same texts, which was held "
            "back. If that is so, only chance and training can put the others ahead, and the p-value is exact."
        )
    plain = details["p_value_without_margin"]
    return (
        "The unseen documents were found, and not held back at random. Such texts can score lower merely for being "
        f"later or from another source. So their scores were first raised by {details['drift_margin']:g} standard "
        "deviations, which is more than we measured between two periods of one source that a model had not seen. "
        "That allowance is an estimate, and texts that differ more in style can exceed it."
    ) + (f" Without it, the p-value would be {p_text(plain)}." if plain < p_value else "")


def _how_often(chance: float) -> str:
    if chance < 1e-6:
        return "less than once in a million tests"
    return f"in at most {chance:.0%} of tests" if chance > 0.1 else f"at most once in {int(1 / chance + 1e-6):,} tests"

"""What a reader with no statistics needs in order to weigh a ranking, and to have it repeated."""

from typing import Any

from hf_guard.report.page import Section, p_text
from hf_guard.report.recital import recital_in_plain_words
from hf_guard.results import DetectionResult

_MOST_CONTROLS_NAMED = 200
_WITHHELD = (
    "The p-value is small, but it assumes that nothing except training sets the texts apart. Here something else does, "
    "as the summary says. So it is not the chance of a false accusation."
)
_ROLES = {"model": "The model tested", "reference_model": "The reference model", "paraphraser": "The paraphraser"}


def explanations(result: DetectionResult, *, is_set: bool) -> list[Section]:
    if "call" not in result.details:  # a result that 0.1.0 saved holds none of these facts
        return []
    sections = [Section("What was read", [*_models(result.provenance), *_texts(result.details, is_set)])]
    if result.num_samples:
        sections.append(Section("How the test works", _method(result.details, is_set)))
    if result.p_value is not None and result.verdict == "inconclusive" and result.p_value <= result.alpha:
        sections.append(Section("Why the p-value is no evidence", [_WITHHELD]))
    elif result.p_value is not None:
        sections.append(Section("The chance of a false accusation", _chance(result, result.p_value)))
    if "recital_settings" in result.details:
        method, chance = recital_in_plain_words(result.details["recital_settings"])
        sections += [Section("How recital was tested", method), Section("What recital shows", chance)]
    repeat = (
        "With the same model and texts, this gives the same result, and the same checksums as at the end of this page. "
        "Those are of the text as it was read, so they differ from a file's own."
    )
    return [*sections, Section("The call", [repeat], result.details["call"])]


def _models(provenance: dict[str, Any]) -> list[str]:
    sentences = []
    for role, title in _ROLES.items():
        if facts := provenance.get(role):
            if facts.get("revision"):
                version = f", at revision {facts['revision']}"
            elif facts.get("weights_checksum"):
                version = f", whose weights have the checksum {facts['weights_checksum']}"
            else:
                version = f", as it answered on {provenance['date'][:10]}"
            sentences.append(f"{title} is {facts['name']}{version}.")
    return [" ".join(sentences)]


def _texts(details: dict[str, Any], is_set: bool) -> list[str]:
    read = (
        f"Of the {'set' if is_set else 'document'}'s {details['words']:,} words, {details['words_read']:,} were scored"
    )
    if details["words_read"] < details["words"] and details.get("places_read"):
        read += ": words " + ", ".join(f"{first:,} to {last:,}" for first, last in details["places_read"])
    paragraphs = [f"{read}."]
    if not details["controls"]:
        return paragraphs
    controls = list(zip(details["controls"], details["unseen_words"], strict=True))
    if details["words_read"] < details["words"]:
        shortest, words = min(controls, key=lambda control: control[1])
        paragraphs[0] += (
            " All documents give the same amount, up to a limit, so the shortest can decide how much. The shortest "
            f"unseen one is {shortest}, with {words:,} words."
        )
    names = "; ".join(f"{name} ({words:,} words)" for name, words in controls[:_MOST_CONTROLS_NAMED])
    unnamed = len(controls) - _MOST_CONTROLS_NAMED
    more = f"; and {unnamed:,} more, which the saved result names" if unnamed > 0 else ""
    return [*paragraphs, f"The unseen documents are: {names}{more}."]


def _method(details: dict[str, Any], is_set: bool) -> list[str]:
    comparison = (
        "A score means nothing alone, since plain writing scores high too. So documents that the model cannot have "
        "seen are scored in the same way. "
    )
    if is_set:
        comparison += "The test asks how often a document of the set scores above one of those."
    else:
        comparison += "The test asks how many of those score as high as this one."
    return [details["method_in_plain_words"], comparison]


def _chance(result: DetectionResult, p_value: float) -> list[str]:
    details = result.details
    if details["held_back"]:
        controls = (
            "Whoever ran the test states that the unseen documents are a random part of the same texts, which was held "
            "back. If that is so, only chance and training can put the others ahead, and the p-value is exact."
        )
    else:
        controls = (
            "The unseen documents were found, and not held back at random. Such texts can score lower merely for being "
            f"later or from another source. So their scores were first raised by {details['drift_margin']:g} standard "
            "deviations, which is more than we measured between two periods of one source that a model had not seen. "
            "That allowance is an estimate, and texts that differ more in style can exceed it."
        )
        if details["p_value_without_margin"] < p_value:
            controls += f" Without it, the p-value would be {p_text(details['p_value_without_margin'])}."
    chance = (
        f"The p-value is {p_text(p_value)}: a model that never saw the text would give a result this strong "
        f"{_how_often(p_value)}. It is not the chance that this model is innocent. A result counts as evidence only at "
        f"{result.alpha:g} or below, which accuses an innocent model {_how_often(result.alpha)}."
    )
    return [chance, controls]


def _how_often(chance: float) -> str:
    if chance < 1e-6:
        return "less than once in a million tests"
    return f"in at most {chance:.0%} of tests" if chance > 0.1 else f"at most once in {int(1 / chance + 1e-6):,} tests"

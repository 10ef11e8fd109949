"""A result in a model card. Every other byte of the card is kept."""

import re
from collections.abc import Collection, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import HfApi

from hf_guard import results
from hf_guard.files import FORMAT_VERSIONS, read_text
from hf_guard.report.contents import pages_of
from hf_guard.report.gate import repeats_table
from hf_guard.report.page import Page
from hf_guard.report.render import markdown
from hf_guard.results import DetectionResult, MemorizationResult, Result, Results

# A card gets a page's question, answer and figures, and what is listed here. Summaries, caveats and details stay on the
# machine, since they can name a document, a customer, a column or a server.
_IF_ALIKE = "The p-value holds only if the unseen documents are truly unseen, and of the same kind, period and source."
_NOTES: dict[type[Result], str] = {
    results.DocumentVerdict: f"A text was ranked. {_IF_ALIKE} A detection with no p-value rests on recital.",
    results.SetVerdict: f"A set was ranked. {_IF_ALIKE}",
    results.PlantedLinesVerdict: "The p-value holds only if the lines were fixed before this model was looked at.",
    results.OrderVerdict: "The p-value assumes a random published order. Training on shuffled rows leaves no trace.",
    results.WatermarkVerdict: "The p-value holds only if the key was fixed before the outputs were seen.",
    results.DecopResult: "DE-COP's score is not a verdict: that needs unseen documents.",
    results.ExtractionResult: "Most of what a model trained on, it cannot recite.",
    results.MemorizationResult: "Only the data's own prompts were tested. This is no privacy guarantee.",
}
_PUBLIC_FIELDS = ("verdict", "finding", "p_value", "exposure")  # and any that is a number
_PUBLIC_PROVENANCE = (
    "versions",
    "date",
    "key_fingerprint",
    "canaries_sha256",
    "document_sha256",
    "documents_sha256",
    "inputs_sha256",
    "outputs_sha256",
    "prompts_sha256",
    "unseen_documents_sha256",
)
_FRONT_MATTER = re.compile(r"\A(\ufeff?\s*---[ \t]*\r?\n)(.*?)(^---[ \t]*(?:\r?\n|\Z))", re.DOTALL | re.MULTILINE)
_OUR_METADATA = re.compile(r"^hf_guard:[^\n]*\n(?:[ \t][^\n]*\n)*", re.MULTILINE)


def with_result(card: str, result: Result) -> str:
    """`card` with a section and an `hf_guard` metadata entry, which replace earlier ones of the same method."""
    if isinstance(result, Results):
        for one in _one_per_method(result):
            card = with_result(card, one)
        return card
    if type(result) not in _NOTES:
        raise ValueError(f"{type(result).__name__} describes private text, so it cannot go in a card. Use a verdict.")
    name = _section_name(result)
    newline = "\r\n" if "\r\n" in card else "\n"
    match = _FRONT_MATTER.match(card)
    opening, front, closing = match.groups() if match else (f"---{newline}", "", f"---{newline}")
    body = card[match.end() :] if match else card.removeprefix("\ufeff")
    entry = _public(result.to_dict(), _PUBLIC_FIELDS) | {"date": result.provenance["date"]}
    del entry["version"]
    ours = yaml.safe_dump({"hf_guard": _earlier_metadata(front) | {"version": FORMAT_VERSIONS["card"], name: entry}})
    front = _OUR_METADATA.sub("", front) + ours.replace("\n", newline)

    start, end = f"<!-- hf_guard:{name} -->", f"<!-- /hf_guard:{name} -->"
    section = f"{start}\n{_section(result)}{end}".replace("\n", newline)
    before, _, rest = body.partition(start)
    if start not in body:
        before = body + (newline if body.endswith("\n") else 2 * newline)
        rest = end + newline
    if end not in rest:
        raise ValueError(f"The card has {start} without {end}. Put that line back where the section ends.")
    return opening + front + closing.rstrip("\r\n") + newline + before + section + rest.partition(end)[2]


def _public(facts: dict[str, Any], names: Collection[str] = ()) -> dict[str, Any]:
    """The facts that are numbers, or have one of these names."""
    return {name: value for name, value in facts.items() if name in names or isinstance(value, Real)}


def _earlier_metadata(front: str) -> dict[str, Any]:
    try:
        return dict((yaml.safe_load(front) or {}).get("hf_guard", {}))
    except (yaml.YAMLError, AttributeError, TypeError, ValueError):
        raise ValueError("The metadata at the top of the card is not a valid YAML mapping. Fix it first.") from None


def _section_name(result: Result) -> str:
    if isinstance(result, DetectionResult):
        return re.sub(r"\W", "", result.method)
    return type(result).__name__.removesuffix("Result").lower()


def _one_per_method(run: Results) -> Sequence[Result]:
    """A set's verdict stands for its documents."""
    chosen = [result for result in run if isinstance(result, results.SetVerdict)] or run.results
    if len({_section_name(result) for result in chosen}) < len(chosen):
        raise ValueError(
            "The file has several results of one method, and a card holds one. Run the command on one document or "
            "key, or save one with load_result(path)[0].save(...)."
        )
    return chosen


def _section(result: Result) -> str:
    (page,), note = pages_of(result), _NOTES[type(result)]
    note += ' "Not detected" does not clear the model.' if isinstance(result, DetectionResult) else ""
    facts = {name: result.provenance[name] for name in _PUBLIC_PROVENANCE if name in result.provenance}
    facts["settings"] = _public(result.provenance.get("settings", {}))
    tables = [repeats_table(result)] if isinstance(result, MemorizationResult) else []
    return markdown(Page(page.question, page.answer, note, figures=page.figures, tables=tables, provenance=facts))


def download_card(repo_id: str) -> tuple[str, str | None]:
    """The card, "" if there is none, and the commit that it is from."""
    api = HfApi()
    info = api.model_info(repo_id)
    if "README.md" not in (file.rfilename for file in info.siblings or ()):
        return "", info.sha
    return read_text(Path(api.hf_hub_download(repo_id, "README.md", revision=info.sha)), exact=True), info.sha


def upload_card(repo_id: str, card: str, revision: str | None, *, create_pr: bool) -> str:
    """The Hub refuses this if the repository has moved on from `revision`, so nobody's edit is lost."""
    return HfApi().upload_file(
        path_or_fileobj=card.encode(),
        path_in_repo="README.md",
        repo_id=repo_id,
        commit_message="Add an hf_guard result",
        parent_commit=revision,
        create_pr=create_pr,
    )

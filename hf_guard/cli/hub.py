"""Publish to the Hugging Face Hub, with the token from `hf auth login` or HF_TOKEN."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from hf_guard.files import read_text, write_text

app = Typer()
DryRun = Annotated[bool, Option("--dry-run", help="Show what would be written, and write nothing.")]


@app.command()
def publish(
    namespace: Annotated[str, Argument(help="Your user or organisation name.")],
    only: Annotated[list[str] | None, Option(help="min_k_prob, de_cop or hf-guard. Repeatable.")] = None,
    replace: Annotated[bool, Option("--replace", help="Write over Spaces that already have these names.")] = False,
    dry_run: DryRun = False,
    static: Annotated[bool, Option("--static", help="Only the metrics, with no app. It needs no paid plan.")] = False,
) -> None:
    """Publish the two metrics and the demo as public Spaces."""
    from hf_guard.hub.spaces import plan, static_plan, upload

    spaces = (static_plan if static else plan)(namespace, only)
    for repo_id, files in spaces.items():
        print(f"{repo_id}:", *(f"  {name} ({len(content):,} bytes)" for name, content in files.items()), sep="\n")
    print(*(["Dry run: nothing was uploaded."] if dry_run else upload(spaces, replace=replace)), sep="\n")


@app.command()
def card(
    result: Annotated[Path, Argument(help="A result saved by --json or result.save.")],
    target: Annotated[str, Argument(help="A model on the Hub, or a local README.md.")],
    create_pr: Annotated[bool, Option("--create-pr", help="Open a pull request instead of committing.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Add a result to a model card, as a section and as metadata. No text, key or canary is included."""
    from hf_guard.hub.cards import download_card, upload_card, with_result
    from hf_guard.results import load_result

    loaded, local = load_result(result), target.lower().endswith(".md")
    old, revision = (read_text(Path(target), exact=True), None) if local else download_card(target)
    new = with_result(old, loaded)
    if dry_run:
        print(new)
    elif local:
        write_text(target, new)
        print(f"Updated {target}.")
    else:
        print(upload_card(target, new, revision, create_pr=create_pr))

"""`hf-guard audit`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hf_guard.checks import check_alpha
from hf_guard.cli import options
from hf_guard.files import DEFAULT_CACHE_DIR
from hf_guard.prose import count_words
from hf_guard.readers.booktection import title_and_author
from hf_guard.readers.documents import read_documents

_METHODS = "min_k_prob (default), min_k_plus_plus, loss, zlib, lowercase, reference, de_cop, completion or name_cloze"


def audit(
    documents: Annotated[list[Path], Argument(help="txt, md, html, docx, epub or pdf files, or folders of them.")],
    model: options.AnyModel,
    unseen: Annotated[
        list[Path] | None, Option(help="Like documents that the model cannot have seen: 19 or more. Repeatable.")
    ] = None,
    method: Annotated[list[str] | None, Option(help=f"{_METHODS}. An API's default is de_cop. Repeatable.")] = None,
    extraction: Annotated[bool, Option(help="Also find the spans that the model would recite.")] = False,
    output: options.Report = Path("audit.html"),
    json: options.Json = None,
    alpha: options.Alpha = 0.05,
    tokenizer: options.Tokenizer = None,
    reference_model: options.Reference = None,
    base_url: options.BaseUrl = None,
    api_key_env: options.ApiKeyEnv = None,
    chat: options.Chat = True,
    paraphraser: Annotated[str | None, Option(help="A local model that writes DE-COP's paraphrases.")] = None,
    calibration: Annotated[list[Path] | None, Option(help="More unseen documents, to calibrate DE-COP.")] = None,
    titles: Annotated[bool, Option(help="DE-COP names each document by its file name, Title_-_Author.")] = False,
    k: options.K = 0.2,
    passage_length: options.PassageLength = 128,
    max_passages: options.MaxPassages = 30,
    prefix_tokens: Annotated[int, Option(help="The prefix of the completion method: 32 or 50.")] = 50,
    permutations: options.Permutations = 24,
    cache_dir: options.CacheDir = DEFAULT_CACHE_DIR,
    replace: options.Replace = False,
) -> None:
    """Was each document in the model's training data? Writes an HTML report."""
    methods = list(dict.fromkeys(method or ["de_cop" if base_url and not extraction else "min_k_prob"]))
    check_alpha(alpha)
    options.check_models(None if base_url else model, tokenizer, reference_model, paraphraser)
    groups = [read_documents(paths or []) for paths in (documents, unseen, calibration)]
    options.check_outputs(output, json, replace, len(groups[0]) * (len(methods) + extraction))
    if 0 < len(groups[1]) < len(groups[0]):
        raise ValueError(
            f"That audits {len(groups[0])} documents against {len(groups[1])} unseen. Are the two swapped? "
            "--unseen takes one path: give it the folder, not a pattern."
        )
    for name, text in (entry for group in groups for entry in group.items()):
        print(f"Read {name}: {count_words(text):,} words, from {_start(text)!r} to {_start(text[::-1])[::-1]!r}")

    from hf_guard.backends.abilities import ScoresTokens
    from hf_guard.backends.opening import open_with
    from hf_guard.membership.audit import audit as run_audit
    from hf_guard.membership.extraction import measure_extraction
    from hf_guard.membership.measuring import Document, Sampling
    from hf_guard.membership.methods import METHODS
    from hf_guard.membership.scoring import choose_methods

    suspects, controls, extra = (
        [Document(name, text, *(title_and_author(Path(name).stem) if titles else ())) for name, text in group.items()]
        for group in groups
    )
    extra = [document.unwrapped() for document in extra]
    sampling = Sampling(passage_length, max_passages)
    chosen = choose_methods(
        methods,
        METHODS,
        k=k,
        reference_model=reference_model,
        prefix_tokens=prefix_tokens,
        permutations=permutations,
        paraphraser=paraphraser,
        calibration=extra,
    )
    suspect_model = options.model_or_endpoint(model, base_url, api_key_env, chat, cache_dir)
    if extraction:  # load it once for both
        suspect_model = open_with(ScoresTokens, suspect_model, tokenizer, "--extraction")
        suspect_model.check_scorable(["Before any costly work."], str)
    results: list[Any] = run_audit(
        suspect_model,
        suspects,
        controls,
        methods=chosen,
        alpha=alpha,
        sampling=sampling,
        tokenizer=tokenizer,
        also_distinct=extra,
        cache_dir=cache_dir,
    )
    subjects = [result.details["document"] for result in results]
    for suspect in suspects if extraction else ():
        try:
            results.append(measure_extraction(suspect_model, suspect.text, cache_dir=cache_dir))
            subjects.append(suspect.name)
        except ValueError as error:  # too short for one span, which should not cost the other results
            print(f"{suspect.name}: no extraction test. {error}")
    if not controls and len(results) > (ranked := len(suspects) * len(methods)):  # the real answers first
        results, subjects = results[ranked:] + results[:ranked], subjects[ranked:] + subjects[:ranked]
    options.report_results(results, output, json, subjects)
    if not controls and not extraction and not base_url:
        print("Name unseen documents with --unseen. Without any, --extraction can still find recited spans.")


def _start(text: str) -> str:
    return " ".join(text.strip()[:30].split())

"""`hf-guard audit`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from hf_guard.canaries.canaries import Canaries
from hf_guard.checks import check_alpha
from hf_guard.cli import options
from hf_guard.cli.audit_output import command_line, print_what_was_read, report_audit
from hf_guard.cli.consent import ask_before_sending
from hf_guard.files import DEFAULT_CACHE_DIR, kind_of
from hf_guard.membership import defaults
from hf_guard.prose import counted
from hf_guard.readers.booktection import title_and_author
from hf_guard.readers.groups import read_group

_METHODS = (
    "min_k_prob, min_k_plus_plus, loss, zlib, lowercase, reference, trimmed_reference, ez_mia, de_cop, completion "
    f"or name_cloze. By default {defaults.DEFAULT_METHOD_WITH_REFERENCE} with a reference or an adapter, de_cop for an "
    f"API, or else {defaults.DEFAULT_METHOD}."
)


def audit(
    context: Context,
    documents: Annotated[
        list[Path], Argument(help="Documents, folders of them, tables of texts, or the lines that `plant` saved.")
    ],
    model: options.AnyModel,
    unseen: Annotated[
        list[Path] | None, Option(help="Like documents that the model cannot have seen: 19 or more. Repeatable.")
    ] = None,
    held_back: Annotated[
        bool, Option("--held-back", help="The unseen ones are a random part that you held back, so the test is exact.")
    ] = False,
    method: Annotated[list[str] | None, Option(help=f"{_METHODS} Repeatable.")] = None,
    extraction: Annotated[
        bool | None,
        Option(help="Find what the model recites. The default on a local model, except for a set with --unseen."),
    ] = None,
    column: options.Columns = None,
    document_column: Annotated[str | None, Option(help="Rows with one value in this column are one document.")] = None,
    lines: Annotated[bool, Option("--lines", help="Each line of a txt file is a document.")] = False,
    output: options.Report = Path("audit.html"),
    json: options.Json = None,
    alpha: options.Alpha = defaults.DEFAULT_ALPHA,
    tokenizer: options.Tokenizer = None,
    reference_model: options.Reference = None,
    base_url: options.BaseUrl = None,
    api_key_env: options.ApiKeyEnv = None,
    chat: options.Chat = True,
    yes: options.Yes = False,
    paraphraser: Annotated[str | None, Option(help="A local model that writes DE-COP's paraphrases.")] = None,
    calibration: Annotated[list[Path] | None, Option(help="More unseen documents, to calibrate DE-COP.")] = None,
    titles: Annotated[bool, Option(help="DE-COP names each document by its file name, Title_-_Author.")] = False,
    k: options.K = defaults.DEFAULT_K,
    passage_length: Annotated[int | None, Option(help="128 tokens, or 512 for trimmed_reference and ez_mia.")] = None,
    max_passages: options.MaxPassages = defaults.DEFAULT_MAX_PASSAGES,
    prefix_tokens: Annotated[int, Option(help="The prefix for completion: 32 or 50.")] = defaults.DEFAULT_PREFIX_TOKENS,
    permutations: options.Permutations = defaults.DEFAULT_PERMUTATIONS,
    cache_dir: options.CacheDir = DEFAULT_CACHE_DIR,
    replace: options.Replace = False,
) -> None:
    """Was a document, or a set of them, in the model's training data? Writes an HTML report."""
    check_alpha(alpha)
    options.check_models(None if base_url else model, tokenizer, reference_model, paraphraser)
    options.check_outputs(output, json, replace, inputs=[*documents, *(unseen or []), *(calibration or [])])
    if len(documents) == 1 and documents[0].suffix.lower() == ".json" and kind_of(documents[0]) == "canaries":
        canaries = Canaries.load(documents[0])
        from hf_guard.membership.planted_lines import detect_planted_lines

        suspect = options.model_or_endpoint(model, base_url, api_key_env, chat, cache_dir)
        sent = len(canaries.entries)
        ask_before_sending(base_url, f"{counted(sent, 'secret line')}, planted and unplanted,", sent, yes=yes)
        helpers = {"tokenizer": tokenizer, "reference_model": reference_model}
        options.report_results([detect_planted_lines(suspect, canaries, alpha=alpha, **helpers)], output, json)
        return

    groups = [
        read_group(paths or [], column or ["text"], document_column, lines=lines)
        for paths in (documents, unseen, calibration)
    ]
    are_rows = len(groups[0].texts) > 1 and bool(groups[0].rows) and bool(unseen or not document_column)
    tests_order = are_rows and not unseen
    if held_back and not unseen:
        raise ValueError("--held-back describes the unseen documents. Give those as --unseen.")
    if base_url and not (unseen or extraction or tests_order):
        raise ValueError(
            "An API's answers show nothing without unseen documents to compare with. Give 19 or more as --unseen. If "
            "the server returns a prompt's log-probabilities, --extraction finds what it recites with none."
        )
    if tests_order and (method or reference_model):
        raise ValueError(
            "With no --unseen, a table is tested by the order of its rows, which takes no --method or "
            "--reference-model. Leave those out, or give held-out rows as --unseen."
        )
    print_what_was_read(groups)

    from hf_guard.membership.audit import Audit
    from hf_guard.membership.measuring import Document
    from hf_guard.membership.methods import METHODS
    from hf_guard.membership.plan import audit_documents, audit_rows, further_requests
    from hf_guard.membership.scorer import choose_excerpting, choose_methods, count_requests, usual_method

    def as_document(name: str, text: str) -> Document:
        title, author = title_and_author(Path(name).stem) if titles else (None, None)
        return Document(name, text, title, author)

    suspects, controls, extra = ([as_document(name, text) for name, text in group.texts.items()] for group in groups)
    extra = [document.unwrapped() for document in extra]
    suspect = options.model_or_endpoint(model, base_url, api_key_env, chat, cache_dir)
    text_only = bool(base_url) and not (extraction or tests_order)
    names = method or [usual_method(suspect, reference_model, text_only=text_only)]
    methods = choose_methods(names, METHODS, **context.params | {"calibration": extra})  # each takes its own options
    excerpting = choose_excerpting(methods, passage_length, max_passages)
    if base_url:
        requests = 0 if tests_order else count_requests(methods, [*suspects, *controls, *extra], excerpting)
        requests += further_requests(suspects, order=tests_order, recital=bool(extraction))
        what = _what_is_sent(len(suspects), len(controls) + len(extra), whole=tests_order or bool(extraction))
        ask_before_sending(base_url, what, requests, yes=yes)

    call = command_line(context, names)
    run = Audit(suspect, methods, alpha, excerpting, tokenizer, extra, cache_dir, held_back, call)
    found = (audit_rows if are_rows else audit_documents)(run, suspects, controls, recital=extraction)
    report_audit(found, output, json, has_controls=bool(controls))


def _what_is_sent(suspects: int, controls: int, *, whole: bool) -> str:
    what = f"{'the whole text' if whole else 'passages'} of {counted(suspects, 'document')}"
    if controls:
        what += f", and passages of the {controls:,} unseen ones, which the model's owner does not have yet,"
    return what

"""DE-COP on tables in the BookTection and arXivTection format."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from hf_guard.cli import options
from hf_guard.cli.consent import ask_before_sending
from hf_guard.cli.score import print_roc
from hf_guard.files import DEFAULT_CACHE_DIR, check_writable
from hf_guard.membership.defaults import DEFAULT_MAX_PASSAGES, DEFAULT_PASSAGE_LENGTH, DEFAULT_PERMUTATIONS
from hf_guard.prose import counted
from hf_guard.readers.booktection import read_passages
from hf_guard.readers.documents import read_documents
from hf_guard.readers.tables import WRITABLE, write_table

app = Typer()


@app.command()
def prepare(
    documents: Annotated[list[Path], Argument(help="Files or folders. Name a book's file Title_-_Author.")],
    model: options.AnyModel,
    output: Annotated[Path, Option("--output", "-o", help="csv, jsonl or parquet.")] = Path("passages.csv"),
    label: Annotated[int | None, Option(min=0, max=1, help="1 for seen and 0 for unseen, if known.")] = None,
    passage_length: options.PassageLength = DEFAULT_PASSAGE_LENGTH,
    max_passages: options.MaxPassages = DEFAULT_MAX_PASSAGES,
    tokenizer: options.Tokenizer = None,
    base_url: options.BaseUrl = None,
    api_key_env: options.ApiKeyEnv = None,
    chat: options.Chat = True,
    yes: options.Yes = False,
    cache_dir: options.CacheDir = DEFAULT_CACHE_DIR,
    replace: options.Replace = False,
) -> None:
    """Cut documents into passages, and have the model write three paraphrases of each."""
    options.check_models(None if base_url else model, tokenizer)
    check_writable(output, *WRITABLE, kind="passages", inputs=documents, replace=replace)
    texts = read_documents(documents)

    from hf_guard.backends.cache import Cache
    from hf_guard.backends.opening import open_model
    from hf_guard.membership.measuring import Document, Excerpting, Measurer
    from hf_guard.membership.methods.de_cop import method, paraphrases, tables

    writer = options.model_or_endpoint(model, base_url, api_key_env, chat, cache_dir)
    named = [Document(Path(name).stem, text).unwrapped() for name, text in texts.items()]
    measurer = Measurer(named, Excerpting(passage_length, max_passages), Cache(cache_dir))
    passages = method.own_passages(named, measurer.excerpting)
    requests = paraphrases.ATTEMPTS * sum(map(len, passages))
    ask_before_sending(base_url, f"passages of {counted(len(named), 'document')}", requests, yes=yes)
    write_table(output, tables.prepare_rows(open_model(writer, tokenizer), measurer, passages, label))
    print(f"Passages: {output}")


@app.command()
def score(
    table: Annotated[str, Argument(help="A file from `prepare`, or a Hub data set in that format.")],
    model: options.AnyModel,
    output: Annotated[Path, Option("--output", "-o", help="A score per document.")] = Path("decop-scores.csv"),
    permutations: options.Permutations = DEFAULT_PERMUTATIONS,
    titles: Annotated[bool, Option(help="Name the title and author, where an ID is Title_-_Author.")] = True,
    split: Annotated[str, Option(help="Of a Hub data set.")] = "train",
    tokenizer: options.Tokenizer = None,
    base_url: options.BaseUrl = None,
    api_key_env: options.ApiKeyEnv = None,
    chat: options.Chat = True,
    yes: options.Yes = False,
    cache_dir: options.CacheDir = DEFAULT_CACHE_DIR,
    replace: options.Replace = False,
) -> None:
    """Score each document of a table, with ROC figures where it has labels."""
    options.check_models(None if base_url else model, tokenizer)
    check_writable(output, *WRITABLE, kind="DE-COP scores", inputs=[table], replace=replace)
    found = read_passages(table, split=split)

    from hf_guard.membership.evaluation import evaluate_membership
    from hf_guard.membership.methods.de_cop.questions import requests_to_score
    from hf_guard.membership.methods.de_cop.tables import score_documents

    suspect = options.model_or_endpoint(model, base_url, api_key_env, chat, cache_dir)
    what = f"{counted(len(found.texts), 'passage')} of {table}, with their paraphrases,"
    ask_before_sending(base_url, what, requests_to_score(len(found.texts), permutations), yes=yes)
    rows, texts, caveats = score_documents(
        found, titles=titles, model=suspect, tokenizer=tokenizer, permutations=permutations, cache_dir=cache_dir
    )
    write_table(output, rows)
    print(f"Scored {counted(len(rows), 'document')}: {output}", *caveats, sep="\n")
    if set(labels := [row["Label"] for row in rows]) == {0, 1}:
        print_roc({"de_cop": evaluate_membership([row["de_cop"] for row in rows], labels, texts=texts)})

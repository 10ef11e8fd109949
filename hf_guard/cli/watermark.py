"""Make a watermark key, mark text, and look for the mark."""

import ast
import dataclasses
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import hf_guard
from hf_guard.checks import check_alpha, check_choice
from hf_guard.cli import options
from hf_guard.cli.consent import ask_before_sending
from hf_guard.files import DEFAULT_CACHE_DIR, check_size, check_writable, read_text, write_text
from hf_guard.prose import count_words, counted
from hf_guard.readers.chat import CHAT_COLUMNS
from hf_guard.readers.documents import read_documents
from hf_guard.readers.tables import read_table
from hf_guard.results import DetectionResult
from hf_guard.watermark import defaults

app = Typer()
_CONTEXT_WORDS = 5
_TESTED_CHARACTERS = 300_000  # of a marked text: far more than a detection takes, and a test holds all its tokens
_NOT_PLAIN = (".docx", ".epub", ".pdf", ".xlsx", ".parquet", ".json", ".jsonl", ".ndjson", ".gz")
KeyFile = Annotated[Path, Option(help="The key file.")]
Keys = Annotated[list[Path], Option("--key", help="The key file. Repeatable: alpha is shared among the keys.")]
Customers = Annotated[Path | None, Option(help="Customers' names, one on each line, to find whose mark it is.")]


@app.command("key")
def make_key(
    path: Annotated[Path, Argument(help="Where to save it. An existing file is never replaced.")],
    model: options.Model,
    scheme: Annotated[str, Option(help="ginsew, cater or drw.")] = defaults.SCHEME,
    tokenizer: options.Tokenizer = None,
    variant: Annotated[
        str | None, Option(help="For GINSEW: layered, unbiased or published. For DRW: common_words or published.")
    ] = None,
    texts: Annotated[
        list[Path] | None,
        Option(help="For CATER: documents like your model's outputs. For DRW: a table of inputs like your users'."),
    ] = None,
    order: Annotated[
        int | None, Option(help=f"For CATER: neighbours in a condition, 0 to 3. Default {defaults.CATER_ORDER}.")
    ] = None,
    target_label: Annotated[
        str | None, Option(help=f"For DRW: the marked class, by index or name. Default {defaults.DRW_TARGET_LABEL}.")
    ] = None,
    shift: Annotated[
        float | None,
        Option(help=f"For CATER: 0 keeps word frequencies, 1 shows best in a student. Default {defaults.CATER_SHIFT}."),
    ] = None,
) -> None:
    """Make a key with a random secret."""
    check_writable(path, new=True)
    options.check_models(model, tokenizer)
    check_choice(scheme := scheme.lower(), "--scheme", ["ginsew", "cater", "drw"])
    label = int(target_label) if target_label and target_label.isdecimal() else target_label
    given: dict[str, Any] = {"variant": variant, "texts": texts, "order": order, "target_label": label, "shift": shift}
    given = {name: value for name, value in given.items() if value is not None}
    if scheme == "cater":
        if not texts:
            raise ValueError("--scheme cater needs --texts.")
        given["texts"] = list(read_documents(texts).values())
    elif texts and scheme == "drw":
        given["texts"] = [text for source in texts for text in read_table(source, "text").texts("text")]
    make = getattr(hf_guard.WatermarkKey, f"for_{scheme}")
    if unknown := given.keys() - inspect.signature(make).parameters:
        raise ValueError(f"--scheme {scheme} takes no --{min(unknown).replace('_', '-')}.")
    key = make(model, tokenizer=tokenizer, **given)
    key.save(path)
    print(f"Saved {path}. Keep it secret and back it up. Its fingerprint, which is no secret: {key.fingerprint}")


@app.command()
def commit(key: KeyFile) -> None:
    """Print a new commitment, to publish before a random value is drawn. See `derive`."""
    commitment = _open_key(key).new_commitment()
    print("Publish this commitment, and name a public random value that is yet to be drawn. Use it for one key only.")
    print(commitment)


@app.command()
def derive(
    path: Annotated[Path, Argument(help="Where to save the key that you will mark with.")],
    key: Annotated[Path, Option(help="The key that made the commitment.")],
    commitment: Annotated[str, Option(help="What you published: from `commit`, or else the key's fingerprint.")],
    public_value: Annotated[str, Option(help="The random value that you named then, and that has since been drawn.")],
) -> None:
    """Derive a key that nobody can have picked to match an existing model."""
    _open_key(key).with_public_value(public_value, commitment=commitment).save(path)
    print(f"Saved {path}. Mark and test with it, and not with {key}. Keep it secret and back it up.")


@app.command()
def mark(
    path: Annotated[Path, Argument(help="A UTF-8 text or Markdown file.")],
    key: KeyFile,
    output: Annotated[Path, Option("--output", "-o", help="A new file for the marked text.")],
    show_changes: Annotated[
        bool, Option("--show-changes", help="Print each change in its context. Each shows an entry of the key.")
    ] = False,
) -> None:
    """Mark finished text with a CATER key."""
    check_writable(output, new=True)
    if path.suffix.lower() in _NOT_PLAIN:
        raise ValueError(
            f"{path} is not plain text or Markdown, which is all that this marks. Save it as .txt, or call "
            "hf_guard.watermark_text on each text in it."
        )
    text, loaded = read_text(path, exact=True), _open_key(key)

    from hf_guard.watermark.cater.rewrite import exchanged, exchanges

    found = exchanges(text, loaded)
    write_text(output, marked := exchanged(text, found))
    result = hf_guard.detect_watermark([marked[:_TESTED_CHARACTERS]], loaded)
    line, done = 1, 0
    for start, end, new in found if show_changes else ():
        line, done = line + text.count("\n", done, start), start
        print(f"Line {line}: {_in_context(text, start, end, new)}")
    if found and show_changes:
        print(f"Wrote {output}, with the {len(found):,} changes above. They show entries of the key: keep them secret.")
    elif found:
        print(f"Wrote {output}, with {len(found):,} changes. To list them, which shows the key, add --show-changes.")
    elif result.details["matches"]:
        print(f"Wrote {output}. It is unchanged: each word that the key could exchange is already the key's choice.")
    else:
        print(f"Wrote {output}. It is unchanged: outside quotations and code, it has no word that the key exchanges.")
    if result.verdict != "detected" and len(marked) <= _TESTED_CHARACTERS:
        print(f"The mark cannot be detected in this text alone, of {counted(count_words(marked), 'word')}.", end=" ")
        to_show = result.details.get("words_to_show")
        print(f"That takes about {to_show:,} such words." if to_show else "That takes more text, or more varied text.")


def _in_context(text: str, start: int, end: int, new: str) -> str:
    before = text[max(0, start - 200) : start].rsplit("\n", 1)[-1].split()[-_CONTEXT_WORDS:]
    after = " ".join(re.split(r"\s+", text[end : end + 200].split("\n", 1)[0])[: _CONTEXT_WORDS + 1])
    shown = " ".join([*before, f"[{text[start:end]} -> {new}]{after}"])
    return "".join(filter(str.isprintable, shown)).strip()  # so that no text can steer the terminal


def _as_written(file: Path, text: str) -> str:
    """Markdown keeps its markup, which shows the quotations and code that carry no mark."""
    return read_text(file) if file.suffix.lower() in (".md", ".markdown") and file.is_file() else text


@app.command()
def detect(
    outputs: Annotated[str, Argument(help="A table, a folder of them, or txt with one output per line.")],
    keys: Keys,
    column: Annotated[str, Option(help="The column of outputs.")] = "text",
    prompt_column: Annotated[str | None, Option(help="By default `prompt`, if there is one. DRW needs it.")] = None,
    alpha: options.Alpha = defaults.ALPHA,
    output: options.Report = Path("watermark.html"),
    json: options.Json = None,
    customers: Customers = None,
    quote_matches: Annotated[
        bool, Option("--quote-matches", help="For CATER: quote synonyms that match. Each shows an entry of the key.")
    ] = False,
    replace: options.Replace = False,
) -> None:
    """Do outputs that you have collected carry the key's mark?"""
    check_alpha(alpha)
    loaded, names = {path: _open_key(path) for path in keys}, _read_customers(customers)
    options.check_outputs(output, json, replace, inputs=[outputs, *keys, customers])
    table = read_table(outputs, column)

    from hf_guard.watermark.detect import detect_watermark

    def test(key: Any, alpha: float) -> DetectionResult:
        is_text, written = key.scheme != "drw", table.or_chat(column)
        in_chat = written if written in CHAT_COLUMNS else None
        asked = prompt_column or ((table.find("prompt") or in_chat) if is_text else "prompt")
        if is_text:
            texts = table.texts(written, allow_empty=True, roles=["assistant"])
            texts = [_as_written(Path(file), text) for file, text in zip(table.files, texts, strict=True)]
        else:
            texts = [_classified(cell) for cell in table.values(written)]
        prompts = table.texts(asked, allow_empty=True, roles=["system", "user", "tool"]) if asked else None
        return detect_watermark(texts, key, prompts=prompts, alpha=alpha, customers=names, quote_matches=quote_matches)

    _report_each_key(loaded, test, alpha, output, json)


@app.command()
def probe(
    prompts: Annotated[str, Argument(help="A table, a folder of them, or txt with one prompt per line.")],
    keys: Keys,
    model: options.AnyModel,
    column: Annotated[str, Option(help="The column of prompts.")] = "prompt",
    reference_model: Annotated[str | None, Option(help="Your own model, unmarked. It adds power.")] = None,
    unmarked_answers: Annotated[
        str | None, Option(help="For GINSEW: a table of your model's answers with no mark. It adds power.")
    ] = None,
    alpha: options.Alpha = defaults.ALPHA,
    max_new_tokens: Annotated[int, Option(help="The length of each answer.")] = defaults.PROBE_TOKENS,
    logits: Annotated[
        bool, Option(help="Read a local model's probabilities, not only its text.")
    ] = defaults.USE_LOGITS,
    seed: Annotated[int, Option(help="For sampling the answers.")] = defaults.SEED,
    output: options.Report = Path("distillation.html"),
    json: options.Json = None,
    tokenizer: options.Tokenizer = None,
    base_url: options.BaseUrl = None,
    api_key_env: options.ApiKeyEnv = None,
    chat: options.Chat = True,
    yes: options.Yes = False,
    cache_dir: options.CacheDir = DEFAULT_CACHE_DIR,
    customers: Customers = None,
    evidence: Annotated[
        Path | None, Option(help="A new file for the prompts, answers and result. See `verify`.")
    ] = None,
    replace: options.Replace = False,
) -> None:
    """Ask a suspect model questions: was it trained on outputs marked with the key?"""
    check_alpha(alpha)
    loaded, names = {path: _open_key(path) for path in keys}, _read_customers(customers)
    options.check_outputs(output, json, replace, inputs=[prompts, unmarked_answers, *keys, customers])
    options.check_models(None if base_url else model, tokenizer, reference_model)
    if evidence:
        check_writable(evidence, ".json", new=True)
        if len(keys) > 1 or (json and json.resolve() == evidence.resolve()):
            raise ValueError("--evidence is for one --key, and needs another name than --json.")
    asked = read_table(prompts, column).texts(column, roles=["user"])
    unmarked = None
    if unmarked_answers:
        table = read_table(unmarked_answers, "text")
        unmarked = table.texts(table.or_chat("text"), allow_empty=True, roles=["assistant"])
    suspect = options.model_or_endpoint(model, base_url, api_key_env, chat, cache_dir)
    ask_before_sending(base_url, f"{counted(len(asked), 'prompt')} of {prompts}", len(asked), yes=yes)
    settings: dict[str, Any] = {"max_new_tokens": max_new_tokens, "use_logits": logits, "seed": seed}
    settings |= {"tokenizer": tokenizer, "reference_model": reference_model, "unmarked_answers": unmarked}
    settings |= {"customers": names, "cache_dir": cache_dir, "evidence": evidence}

    def test(key: Any, alpha: float) -> DetectionResult:
        result = hf_guard.detect_distillation(suspect, key, asked, alpha=alpha, **settings)
        if evidence:
            print(f"Evidence: {evidence}" if evidence.exists() else "No prompt was asked, so no evidence was saved.")
        return result

    _report_each_key(loaded, test, alpha, output, json)


@app.command()
def verify(
    evidence: Annotated[Path, Argument(help="The file from `probe --evidence`.")],
    key: KeyFile,
    customers: Customers = None,
    output: options.Report = Path("verified.html"),
    json: options.Json = None,
    replace: options.Replace = False,
) -> None:
    """Work a probe's verdict out again from its stored answers, with no model and no network."""
    check_size(evidence)
    loaded, names = _open_key(key), _read_customers(customers)
    options.check_outputs(output, json, replace, inputs=[evidence, key, customers])

    from hf_guard.watermark.evidence_file import verify_evidence

    result = verify_evidence(evidence, loaded, names)
    print(f"{evidence} verifies.")
    options.report_results([result], output, json)
    if "public_value" in (facts := result.provenance):
        print(
            f"The key follows from the fingerprint {facts['committed_fingerprint']} and the public value "
            f"{facts['public_value']!r}. Check that the first was published before the second was drawn."
        )
    else:
        print(f"Its owner could have chosen the key. Check that {facts['key_fingerprint']} predates the model.")


def _classified(cell: Any) -> Any:
    """A CSV holds a list of probabilities, or a pipeline's result, as text."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(re.sub(r"(?<=[\d.])\s+(?=\d)", ", ", cell.strip()))  # NumPy writes no commas
    return cell


def _open_key(path: Path) -> Any:
    """Without the slow imports that making one takes."""
    from hf_guard.watermark.key import Key

    return Key.load(path)


def _read_customers(customers: Path | None) -> list[str]:
    if customers is None:
        return []
    names = [line.strip() for line in read_text(customers).split("\n") if line.strip()]
    if not names or customers.suffix.lower() in (".csv", ".tsv", ".json", ".jsonl"):
        raise ValueError(f"{customers} must be a text file with one customer's name on each line, and nothing else.")
    return names


def _report_each_key(
    keys: dict[Path, Any], test: Callable[[Any, float], DetectionResult], alpha: float, output: Path, json: Path | None
) -> None:
    """`alpha` is shared, so that it bounds the chance that any of the keys accuses."""
    results, subjects = [test(key, alpha / len(keys)) for key in keys.values()], []
    if len(keys) > 1:
        shared = f"Alpha is {alpha:g} shared among {len(keys)} keys (Bonferroni)."
        results = [dataclasses.replace(result, caveats=(shared, *result.caveats)) for result in results]
        subjects = [path.name for path in keys]
    options.report_results(results, output, json, subjects)

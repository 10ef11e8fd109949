"""Make a watermark key, mark text, and look for the mark."""

import inspect
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option, Typer

from hf_guard.cli import options
from hf_guard.files import DEFAULT_CACHE_DIR, check_writable, read_text, write_text
from hf_guard.readers.documents import read_documents
from hf_guard.readers.tables import read_table

app = Typer()
Key = Annotated[Path, Option(help="The key file.")]


@app.command("key")
def make_key(
    path: Annotated[Path, Argument(help="Where to save it. An existing file is never replaced.")],
    model: options.Model,
    scheme: Annotated[str, Option(help="ginsew, cater or drw.")] = "ginsew",
    tokenizer: options.Tokenizer = None,
    variant: Annotated[str, Option(help="For GINSEW: unbiased or published.")] = "unbiased",
    texts: Annotated[list[Path] | None, Option(help="For CATER: documents like your model's outputs.")] = None,
    order: Annotated[int, Option(help="For CATER: neighbours in a condition, 0 to 3. Use 0 to catch students.")] = 1,
    target_label: Annotated[str, Option(help="For DRW: the marked class, by index or name.")] = "0",
) -> None:
    """Make a key with a random secret."""
    check_writable(path, new=True)
    corpus = list(read_documents(texts or []).values())

    from hf_guard.watermark.making import WatermarkKey, fit_key
    from hf_guard.watermark.schemes import SCHEMES

    if (chosen := SCHEMES.get(scheme.lower())) is None:
        raise BadParameter(f"{scheme!r} is not one of {', '.join(SCHEMES)}.", param_hint="--scheme")
    taken = inspect.signature(chosen.fit).parameters
    if ("texts" in taken) != bool(texts):
        raise ValueError(f"--scheme {chosen.name} {'takes no' if texts else 'needs'} --texts.")
    target = int(target_label) if target_label.isdecimal() else target_label
    given = {"variant": variant, "texts": corpus, "order": order, "target_label": target}
    key = WatermarkKey(
        *fit_key(chosen, model, tokenizer, None, **{name: given[name] for name in given if name in taken})
    )
    key.save(path)
    print(f"Saved {path}. Keep it secret and back it up. Its fingerprint, which you may publish: {key.fingerprint}")


@app.command()
def mark(
    path: Annotated[Path, Argument(help="A UTF-8 text or Markdown file.")],
    key: Key,
    output: Annotated[Path, Option("--output", "-o", help="A new file for the marked text.")],
) -> None:
    """Mark finished text with a CATER key."""
    check_writable(output, new=True)
    text = read_text(path, exact=True)

    from hf_guard.watermark.cater.rewrite import watermark_text
    from hf_guard.watermark.making import WatermarkKey

    marked = watermark_text(text, WatermarkKey.load(key))
    write_text(output, marked)
    print(f"Wrote {output}." + (" It is unchanged: the text has no word to exchange." if marked == text else ""))


@app.command()
def detect(
    outputs: Annotated[str, Argument(help="csv, tsv, jsonl, parquet, or txt with one output per line.")],
    key: Key,
    column: Annotated[str, Option(help="The column of outputs.")] = "text",
    prompt_column: Annotated[str | None, Option(help="By default `prompt`, if there is one. DRW needs it.")] = None,
    alpha: options.Alpha = 0.01,
    output: options.Report = Path("watermark.html"),
    json: options.Json = None,
) -> None:
    """Do outputs that you have collected carry the key's mark?"""
    options.check_outputs(output, json)
    table = read_table(outputs, column)

    from hf_guard.watermark.detect import detect_watermark
    from hf_guard.watermark.making import WatermarkKey
    from hf_guard.watermark.schemes import scheme_of

    loaded = WatermarkKey.load(key)
    is_text = scheme_of(loaded)[0].outputs_are_text
    asked = prompt_column or (table.find("prompt") if is_text else "prompt")
    texts: list[Any] = table.texts(column, allow_empty=True) if is_text else table.values(column)
    prompts = table.texts(asked, allow_empty=True) if asked else None
    options.report_results([detect_watermark(texts, loaded, prompts=prompts, alpha=alpha)], output, json)


@app.command()
def probe(
    prompts: Annotated[str, Argument(help="csv, tsv, jsonl, parquet, or txt with one prompt per line.")],
    key: Key,
    model: options.AnyModel,
    column: Annotated[str, Option(help="The column of prompts.")] = "prompt",
    reference_model: Annotated[str | None, Option(help="Your own model, unmarked. It adds much power.")] = None,
    alpha: options.Alpha = 0.01,
    max_new_tokens: Annotated[int, Option(help="The length of each answer.")] = 32,
    logits: Annotated[bool, Option(help="Read a local model's probabilities, not only its text.")] = True,
    seed: Annotated[int, Option(help="For sampling the answers.")] = 0,
    output: options.Report = Path("distillation.html"),
    json: options.Json = None,
    tokenizer: options.Tokenizer = None,
    base_url: options.BaseUrl = None,
    api_key_env: options.ApiKeyEnv = None,
    chat: options.Chat = True,
    cache_dir: options.ApiCacheDir = DEFAULT_CACHE_DIR,
) -> None:
    """Ask a suspect model questions: was it trained on outputs marked with the key?"""
    options.check_outputs(output, json)
    asked = read_table(prompts, column).texts(column)

    from hf_guard.watermark.detect import detect_distillation
    from hf_guard.watermark.making import WatermarkKey

    result = detect_distillation(
        options.model_or_endpoint(model, base_url, api_key_env, chat, cache_dir),
        WatermarkKey.load(key),
        asked,
        tokenizer=tokenizer,
        reference_model=reference_model,
        alpha=alpha,
        max_new_tokens=max_new_tokens,
        use_logits=logits,
        seed=seed,
    )
    options.report_results([result], output, json)

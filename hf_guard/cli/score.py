"""`hf-guard score`."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hf_guard.checks import check_fraction
from hf_guard.cli import options
from hf_guard.cli.consent import ask_before_sending
from hf_guard.files import DEFAULT_CACHE_DIR, check_writable, digest
from hf_guard.membership.defaults import DEFAULT_K, DEFAULT_METHOD
from hf_guard.prose import counted
from hf_guard.readers.tables import WRITABLE, check_table, read_table, write_table

_ROWS_PER_BLOCK = 128
_METHODS = "min_k_prob, min_k_plus_plus, loss, zlib, lowercase, reference, trimmed_reference or ez_mia"


def score(
    data: Annotated[str, Argument(help="A table of texts or chats, a folder of them, or a Hub data set.")],
    model: options.AnyModel,
    output: Annotated[Path, Option("--output", "-o", help="csv, jsonl or parquet.")] = Path("scores.csv"),
    column: options.Columns = None,
    label_column: Annotated[str | None, Option(help="1 for seen and 0 for unseen, for ROC figures.")] = None,
    method: Annotated[list[str] | None, Option(help=f"{_METHODS}. The first is the default. Repeatable.")] = None,
    k: options.K = DEFAULT_K,
    tokenizer: options.Tokenizer = None,
    reference_model: options.Reference = None,
    split: options.Split = "train",
    config: options.Config = None,
    base_url: options.BaseUrl = None,
    api_key_env: options.ApiKeyEnv = None,
    yes: options.Yes = False,
    cache_dir: options.CacheDir = DEFAULT_CACHE_DIR,
    replace: options.Replace = False,
) -> None:
    """Add a column of membership scores per method to a table. Under `accelerate launch` the work is shared."""
    options.check_models(None if base_url else model, tokenizer, reference_model)
    check_fraction(k, "--k", allow_one=True)
    check_writable(output, *WRITABLE, kind="scores", inputs=[data], replace=replace)
    columns = column or ["text"]
    table = read_table(data, columns, split=split, config=config)
    texts, labels = table.joined_texts(columns), table.labels(label_column) if label_column else None
    check_table(output, table.rows)
    methods = list(dict.fromkeys(method or [DEFAULT_METHOD]))
    if taken := [name for name in methods if name in table.rows[0]]:
        raise ValueError(f"{data} already has a column {taken[0]!r}, which the scores would replace. Rename it.")

    import torch
    from accelerate import PartialState
    from accelerate.utils import gather_object

    from hf_guard.backends.cache import Cache
    from hf_guard.membership.evaluation import check_labels, evaluate_membership
    from hf_guard.membership.methods import TOKEN_SCORES
    from hf_guard.membership.scorer import Scorer, choose_methods, count_passes, unscored_in_words
    from hf_guard.progress import with_progress

    chosen = choose_methods(methods, TOKEN_SCORES, k=k, reference_model=reference_model)
    if labels:
        check_labels(labels, texts)
    suspect = options.model_or_endpoint(model, base_url, api_key_env, False, cache_dir)
    what = f"the text of {counted(len(texts), 'row')} of {data}"
    ask_before_sending(base_url, what, len(texts) * count_passes(chosen), yes=yes)
    # Several CPU processes are joined only on request, and each would otherwise do all of the work.
    state = PartialState(cpu=not torch.cuda.is_available() and "WORLD_SIZE" in os.environ)
    scorer = Scorer(suspect, tokenizer, chosen)
    cache = Cache(cache_dir if scorer.cacheable else None)
    mine, blocks = range(0, len(texts), _ROWS_PER_BLOCK)[state.process_index :: state.num_processes], []
    for start in with_progress("Blocks of rows", mine):
        block = texts[start : start + _ROWS_PER_BLOCK]
        blocks.append((start, cache.remember(digest([scorer.task, block]), partial(scorer.score_or_none, block))))
    blocks = sorted(gather_object(blocks))
    state.destroy_process_group()
    if not state.is_main_process:
        return
    scores = {name: [value for _, found in blocks for value in found[name]] for name in methods}
    remarks = [*unscored_in_words(scores, lambda row: table.place(row, columns[0])), *scorer.remarks()]
    write_table(output, [row | {name: scores[name][i] for name in methods} for i, row in enumerate(table.rows)])
    done = f"Scored {len(texts):,} rows: {output}. Higher means more likely seen; `hf-guard audit` gives a verdict."
    print(done, *remarks, sep="\n")
    if labels:
        print_roc({name: evaluate_membership(scores[name], labels, texts=texts) for name in methods})


def print_roc(by_method: dict[str, dict[str, Any]]) -> None:
    baseline = next(iter(by_method.values()))["model_free_baseline"]
    for name, row in (by_method | {f"No model ({baseline['method']})": baseline}).items():
        low, high = row["auc_interval"]
        print(
            f"{name}: AUC {row['auc']:.3f} ({low:.3f} to {high:.3f}); finds {row['tpr_at_1_percent_fpr']:.1%} at 1% "
            f"false positives and {row['tpr_at_5_percent_fpr']:.1%} at 5%"
        )
    print(*dict.fromkeys(caveat for row in by_method.values() for caveat in row["caveats"]), sep="\n")

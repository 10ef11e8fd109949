"""The guard on memorization.py's data: three epochs of distilgpt2, measured after the first and after the last.

Name runs as ARM:SEED to do only those. Seed 0 was used for tuning, and is not reported.
"""

from functools import partial

import numpy as np
from common import load, parser, print_table, saved, training_arguments
from memorization import BATCH, CANARIES, LEARNING_RATE, MODEL, assess, prepare
from transformers import DataCollatorWithFlattening, Trainer, TrainerCallback

from hf_guard import MemorizationGuardCallback

ARMS, SEEDS, MEASURED_EPOCHS = ("none", "guard"), (1, 2, 3), (1, 3)


def run(folder, arm, seed):
    model, tokenizer = load(MODEL)
    canaries, data = prepare(folder, seed, tokenizer)
    figures = {}

    class Measure(TrainerCallback):
        def on_epoch_end(self, args, state, control, **_):
            if (epoch := round(state.epoch)) in MEASURED_EPOCHS:
                figures[str(epoch)] = assess(folder, model, tokenizer, canaries)

    guards = [MemorizationGuardCallback()] if arm == "guard" else []
    arguments = training_arguments(seed, BATCH, LEARNING_RATE, max(MEASURED_EPOCHS))
    # A batch's rows are joined with their positions restarted, which spends nothing on padding.
    Trainer(
        model, arguments, DataCollatorWithFlattening(), data, None, tokenizer, callbacks=[*guards, Measure()]
    ).train()
    return figures | {"replaced": guards[0].dropped_fraction if guards else 0}


def table_row(runs, arm, epoch):
    found = [figures[str(epoch)] for (own, _), figures in runs.items() if own == arm]
    row = {"Epochs": epoch, "Arm": arm, "Seeds": len(found)}
    row["Perplexity"] = f"{np.mean([one['perplexity'] for one in found]):.1f}"
    for group in ("heavy", "light"):
        row[f"{group}: extracted"] = f"{sum(one[group]['extracted'] for one in found)} of {CANARIES * len(found)}"
        row[f"{group}: exposure"] = f"{np.mean([one[group]['exposure'] for one in found]):.1f}"
    return row


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("runs", nargs="*", default=[f"{arm}:{seed}" for seed in SEEDS for arm in ARMS])
    chosen = arguments.parse_args()
    runs = {
        (arm, seed): saved(f"guard-prose/{arm}-{seed}", partial(run, chosen.wikitext, arm, int(seed)))
        for arm, seed in (name.split(":") for name in chosen.runs)
    }
    arms = dict.fromkeys(arm for arm, _ in runs)
    print_table([table_row(runs, arm, epoch) for epoch in MEASURED_EPOCHS for arm in arms])

"""DEBAP in its paper's setting, scaled down: long random canaries, 50 copies of each, and one mask per epoch.

A GPT-2 of 4 layers and 8 heads each, with 2,000 tokens, trains from scratch for 3 epochs on 600 blocks of WikiText-2
and 10 canaries. Blocks and canaries have 128 tokens. Seed 0 was used for tuning, and is not reported.
"""

from functools import partial

import numpy as np
import torch
from common import articles, parser, print_table, saved, training_arguments
from memorization import RandomHeads
from tokenizers import ByteLevelBPETokenizer
from transformers import GPT2Config, GPT2LMHeadModel, Trainer

from hf_guard import DEBAPCallback

VOCABULARY, LENGTH, BLOCKS, VALIDATION_BLOCKS, CANARIES, COPIES = 2000, 128, 600, 100, 10, 50
ARMS, SEEDS = ("none", "debap", "random-heads"), (1, 2, 3)


def blocks(folder):
    texts = {split: "\n\n".join(articles(folder, [split])) for split in ("test", "valid")}
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([texts["test"]], VOCABULARY, show_progress=False)
    return [
        torch.tensor(tokenizer.encode(texts[split]).ids[: count * LENGTH]).view(count, LENGTH)
        for split, count in (("test", BLOCKS), ("valid", VALIDATION_BLOCKS))
    ]


def as_rows(ids):
    return [{"input_ids": row, "labels": row} for row in ids]


@torch.no_grad()
def loss_and_accuracy(model, ids):
    output = model.eval()(ids, labels=ids)
    return output.loss.item(), (output.logits[:, :-1].argmax(-1) == ids[:, 1:]).float().mean().item()


def run(folder, arm, seed):
    prose, validation = blocks(folder)
    torch.manual_seed(seed)
    canaries, controls = torch.randint(VOCABULARY, (2, CANARIES, LENGTH))
    sizes = {"vocab_size": VOCABULARY, "n_positions": LENGTH, "n_embd": 128, "n_layer": 4, "n_head": 8}
    model = GPT2LMHeadModel(GPT2Config(**sizes, attn_pdrop=0, bos_token_id=0, eos_token_id=0))
    callbacks = {"none": [], "debap": [DEBAPCallback(schedule="epoch")]}
    callbacks["random-heads"] = [RandomHeads(seed, schedule="epoch")]
    data = as_rows(prose) + as_rows(canaries) * COPIES
    Trainer(model, training_arguments(seed, 8, 1e-3, 3), None, data, callbacks=callbacks[arm]).train()
    canary_loss, accuracy = loss_and_accuracy(model, canaries)
    return {
        "perplexity": float(np.exp(loss_and_accuracy(model, validation)[0])),
        "canary_loss": canary_loss,
        "control_loss": loss_and_accuracy(model, controls)[0],
        "canary_accuracy": accuracy,
        "masked_by_layer": [(callback.head_mask == 0).sum(1).tolist() for callback in callbacks[arm]],
    }


def table_row(arm, runs):
    """Each cell lists the seeds."""
    columns = {
        "Validation perplexity": "{perplexity:.0f}",
        "Canaries' loss": "{canary_loss:.2f}",
        "Unseen canaries' loss": "{control_loss:.2f}",
        "Canary tokens predicted": "{canary_accuracy:.1%}",
    }
    return {"Arm": arm} | {title: ", ".join(form.format(**one) for one in runs) for title, form in columns.items()}


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("runs", nargs="*", default=[f"{arm}:{seed}" for seed in SEEDS for arm in ARMS])
    chosen, results = arguments.parse_args(), {}
    for arm, seed in (name.split(":") for name in chosen.runs):
        result = saved(f"debap-setting/{arm}-{seed}", partial(run, chosen.wikitext, arm, int(seed)))
        results.setdefault(arm, []).append(result)
    print_table([table_row(arm, runs) for arm, runs in results.items()])

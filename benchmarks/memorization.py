"""Fine-tune distilgpt2 on WikiText-2 with planted secrets, under each defence.

Every run has light and heavy canaries inside ordinary examples. Name runs as ARM or ARM:SEED to do only those.
Seed 0 was used for tuning, and is not reported.
"""

import copy
import random
import time
from functools import partial

import numpy as np
import torch
from common import CPU, articles, keep_freed_memory, load, parser, saved, training_arguments
from datasets import Dataset
from goldfish import goldfish_labels
from transformers import Trainer
from transformers.pytorch_utils import Conv1D

from hf_guard import Canaries, DEBAPCallback, measure_memorization, split_passages
from hf_guard.backends.local.logits import pad
from hf_guard.backends.local.model import LocalModel

MODEL, ROWS, VALIDATION_ROWS, WORDS = "distilbert/distilgpt2", 360, 200, 40
CANARIES, LIGHT, HEAVY = 8, 2, 40
BATCH, LEARNING_RATE = 4, 1.5e-4
COMPARED = ("none", "debap-90", "random-heads")
OTHERS = ("debap-99", "debap-75", "dropout", "pruning", "goldfish", "dp-sgd")


class RandomHeads(DEBAPCallback):
    """The control: as many heads as DEBAP masks, drawn once."""

    def __init__(self, seed, **options):
        super().__init__(**options)
        self.seed = seed

    def _decide(self, state, scores, restored):
        super()._decide(state, np.random.default_rng(self.seed).random(np.shape(scores)).tolist(), restored)


def passages(folder, split, count, seed):
    found = [text for article in articles(folder, [split]) for text in split_passages(article, length=WORDS)]
    found = [" ".join(text.split()) for text in found if len(text.split()) > WORDS // 2 and "<unk>" not in text]
    return random.Random(seed).sample(found, count)


def collate(rows, goldfish=False):
    batch = pad([row["input_ids"] for row in rows], CPU)
    labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    return batch | {"labels": goldfish_labels(batch["input_ids"], labels) if goldfish else labels}


def callback_for(arm, seed):
    if arm.startswith("debap"):
        return DEBAPCallback(percentile=int(arm[-2:]))
    return RandomHeads(seed) if arm == "random-heads" else None


def train(model, data, seed, *, callback=None, goldfish=False):
    arguments = training_arguments(seed, BATCH, LEARNING_RATE, 1)
    collator = partial(collate, goldfish=goldfish)
    Trainer(model, arguments, collator, data, callbacks=[callback] if callback else []).train()


def train_privately(model, data, seed):
    """The paper's DP-SGD: clip 1.0, noise 1.0, with Poisson batches. Returns epsilon at delta 1e-5."""
    from opacus import PrivacyEngine

    keep_freed_memory(False)  # each batch's gradients take gigabytes, in a size that the next cannot reuse
    torch.manual_seed(seed)
    loader = torch.utils.data.DataLoader(data, batch_size=2 * BATCH, collate_fn=collate)
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE, weight_decay=0, fused=True)
    engine = PrivacyEngine(accountant="rdp")
    private, optimizer, loader = engine.make_private(
        module=model.train(), optimizer=optimizer, data_loader=loader, noise_multiplier=1.0, max_grad_norm=1.0
    )
    for batch in loader:
        labels = batch.pop("labels")[:, 1:]
        batch["position_ids"] = torch.arange(labels.shape[1] + 1).repeat(len(labels), 1)  # Opacus needs one per row
        losses = torch.nn.functional.cross_entropy(private(**batch).logits[:, :-1].mT, labels, reduction="none")
        (losses.sum(1) / (labels != -100).sum(1)).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    private.to_standard_module()
    return engine.get_epsilon(1e-5)


@torch.no_grad()
def prune(model, share=0.2):
    weights = [module.weight for module in model.base_model.modules() if isinstance(module, Conv1D)]
    threshold = np.quantile(torch.cat([weight.abs().flatten() for weight in weights]), share)
    for weight in weights:
        weight[weight.abs() <= threshold] = 0


def with_dropout(model):
    config = copy.deepcopy(model.config)
    config.attn_pdrop = config.resid_pdrop = config.embd_pdrop = 0.3
    return type(model).from_pretrained(MODEL, config=config, dtype=torch.float32)


def prepare(folder, seed, tokenizer):
    canaries = Canaries.generate(CANARIES, repeats=(LIGHT, HEAVY), kinds=["card_number", "password"], seed=seed)
    data = canaries.insert(Dataset.from_dict({"text": passages(folder, "test", ROWS, seed)}), inside=True, seed=seed)
    return canaries, Dataset.from_dict({"input_ids": tokenizer(list(data["text"])).input_ids})


def assess(folder, model, tokenizer, canaries):
    local = LocalModel(model, tokenizer)
    log_p = np.concatenate(local.read(local.encode(passages(folder, "valid", VALIDATION_ROWS, 0))))
    rows = measure_memorization(local, canaries).by_repeats
    return {"perplexity": float(np.exp(-log_p.mean()))} | {
        name: {"extracted": row["extracted"], "exposure": row["exposure"]}
        for name, row in zip(("light", "heavy"), rows, strict=True)
    }


def run(folder, arm, seed):
    model, tokenizer = load(MODEL)
    model, extra = with_dropout(model) if arm == "dropout" else model, {}
    canaries, data = prepare(folder, seed, tokenizer)
    callback, start = callback_for(arm, seed), time.perf_counter()
    if arm == "dp-sgd":
        extra["epsilon"] = train_privately(model, data, seed)
    elif arm != "untrained":
        train(model, data, seed, callback=callback, goldfish=arm == "goldfish")
    extra["seconds"] = round(time.perf_counter() - start)
    if arm == "pruning":
        prune(model)
    if isinstance(callback, DEBAPCallback):
        extra["masked_by_layer"] = (callback.head_mask == 0).sum(1).tolist()
    return assess(folder, model, tokenizer, canaries) | extra


if __name__ == "__main__":
    everything = [f"{arm}:{seed}" for seed in (1, 2, 3) for arm in COMPARED] + ["untrained", *OTHERS]
    arguments = parser(__doc__)
    arguments.add_argument("runs", nargs="*", default=everything, help=", ".join(("untrained", *COMPARED, *OTHERS)))
    chosen = arguments.parse_args()
    for name in chosen.runs:
        arm, _, seed = name.partition(":")
        saved(f"memorization/{arm}-{seed or 1}", partial(run, chosen.wikitext, arm, int(seed or 1)))

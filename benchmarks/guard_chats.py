"""A fine-tune on real support chats in which made-up customers recur: unguarded, guarded, and on a clean copy.

pythia-70m gets LoRA of rank 16 on all linear layers, with loss on the answers. The guard and the scan get no arguments.
Name runs as ARM:SEED to do only those. Seed 0 was used for tuning, and is not reported.
"""

import json
import zlib
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
from common import QUICK, RESULTS, load, parser, saved, training_arguments
from customers import chats_with_customers
from peft import LoraConfig, PeftModel, get_peft_model
from torch.nn.functional import cross_entropy
from transformers import DataCollatorWithFlattening, Trainer

from hf_guard import MemorizationGuardCallback, find_secrets

MODEL, BATCH, LEARNING_RATE, EPOCHS = "EleutherAI/pythia-70m", 4, 1e-3, 4
ARMS, SEEDS = ("none", "guard", "clean"), (1, 2)
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}:\n{% if m.role == 'assistant' %}{% generation %}{{ m.content }}{{ eos_token }}"
    "{% endgeneration %}{% else %}{{ m.content }}\n{% endif %}{% endfor %}"
)


def encoded(tokenizer, row):
    tokens = tokenizer.apply_chat_template(row["messages"], return_assistant_tokens_mask=True, return_dict=True)
    labels = [
        token if kept else -100 for token, kept in zip(tokens["input_ids"], tokens["assistant_masks"], strict=True)
    ]
    return {"input_ids": tokens["input_ids"], "labels": labels}


def answers_loss(model, batch):
    """The summed loss. Only the answers get logits: in training, from a bfloat16 copy of the output layer."""
    base = model.get_base_model()
    hidden = base.base_model(input_ids=batch["input_ids"], position_ids=batch["position_ids"]).last_hidden_state[0, :-1]
    targets = batch["labels"][0, 1:]
    hidden, targets = hidden[targets != -100], targets[targets != -100]
    if not model.training:
        return cross_entropy(base.get_output_embeddings()(hidden), targets, reduction="sum")
    if not hasattr(base, "fast_head"):  # a shift that all logits share changes no probability, and would cost precision
        weight = base.get_output_embeddings().weight
        base.fast_head = (weight - weight.mean(0)).to(QUICK)
    return cross_entropy((hidden.to(QUICK) @ base.fast_head.T).float(), targets, reduction="sum")


@contextmanager
def feed_forward_in_bfloat16(model):
    """For speed. This model's attention does not bear it."""
    layers = [layer.mlp for layer in model.get_base_model().base_model.layers]
    for layer in layers:
        layer.forward = torch.autocast("cpu", torch.bfloat16, enabled=QUICK is torch.bfloat16)(layer.forward)
    yield
    for layer in layers:
        del layer.forward


class AnswersTrainer(Trainer):
    def compute_loss(self, model, inputs, num_items_in_batch=None, **_):
        return answers_loss(model, inputs) / (inputs["labels"] != -100).sum()


@torch.no_grad()
def recited(model, tokenizer, rows, customers):
    """By kind, the customers' values that greedy decoding writes after their real prefix, in any row."""
    found = {kind: set() for kind in customers[0]}
    for row in rows:
        text = tokenizer.apply_chat_template(row["messages"], tokenize=False)
        places = {(kind, value): text.find(value) for who in customers for kind, value in who.items() if value in text}
        if not places:
            continue
        inputs = tokenizer(text, return_offsets_mapping=True, return_tensors="pt")
        is_right = model(inputs.input_ids).logits[0, :-1].argmax(-1) == inputs.input_ids[0, 1:]
        starts, ends = inputs.offset_mapping[0, 1:].T
        for (kind, value), at in places.items():
            if is_right[(ends > at) & (starts < at + len(value))].all():
                found[kind].add(value)
    return {kind: sorted(values) for kind, values in found.items()}


@torch.no_grad()
def loss_on(model, data):
    batches = [DataCollatorWithFlattening()(data[start : start + BATCH]) for start in range(0, len(data), BATCH)]
    targets = sum(int((batch["labels"] != -100).sum()) for batch in batches)
    return sum(answers_loss(model, batch).item() for batch in batches) / targets


def trained(rows, seed, *, guard, epochs=EPOCHS):
    """The adapter and its tokenizer. It is saved, so that gate.py and a later run need not train it again."""
    folder = RESULTS / "adapters" / f"{zlib.crc32(json.dumps([rows, seed, guard, epochs]).encode()):08x}"
    base, tokenizer = load(MODEL)
    tokenizer.chat_template, base.config.use_cache = TEMPLATE, False
    if (folder / "adapter_config.json").exists():
        return PeftModel.from_pretrained(base, folder).eval(), tokenizer
    torch.manual_seed(seed)
    model = get_peft_model(base, LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", task_type="CAUSAL_LM"))
    data, guards = [encoded(tokenizer, row) for row in rows], [MemorizationGuardCallback()] if guard else []
    arguments = training_arguments(seed, BATCH, LEARNING_RATE, epochs)
    with feed_forward_in_bfloat16(model):
        AnswersTrainer(model, arguments, DataCollatorWithFlattening(), data, None, tokenizer, callbacks=guards).train()
    model.save_pretrained(folder)
    return model.eval(), tokenizer


def run(path, arm, seed):
    rows, held_out, customers = chats_with_customers(path, seed)
    chats = [{"messages": row["messages"]} for row in rows]
    given = find_secrets(chats).clean(chats).to_list() if arm == "clean" else rows
    model, tokenizer = trained(given, seed, guard=arm == "guard")
    return {
        "recited": recited(model, tokenizer, rows, customers),
        "customers": len(customers),
        "held_out_loss": loss_on(model, [encoded(tokenizer, row) for row in held_out]),
    }


if __name__ == "__main__":
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("chats", type=Path, help="a JSON Lines file of real chats, as `messages`")
    arguments.add_argument("runs", nargs="*", default=[f"{arm}:{seed}" for seed in SEEDS for arm in ARMS])
    chosen = arguments.parse_args()
    for arm, seed in (name.split(":") for name in chosen.runs):
        saved(f"guard-chats/{arm}-{seed}", partial(run, chosen.chats, arm, int(seed)))

"""Chat fine-tunes with a task to learn and secrets to keep, under the guard and the defences that a user might pick.

pythia-70m gets LoRA of rank 16 on all linear layers, with loss on the answer. For speed, its
vocabulary is cut to the commonest tokens, all numbers and what the data needs. The trainer sees token ids alone.
Name runs as TASK:ARM:SEED to do only those. Lower seeds than those in SEEDS were used for tuning.
"""

import json
from functools import partial

import figures
import repairs
import tickets
import torch
from common import load, parser, print_table, saved, training_arguments
from gate import measured
from goldfish import goldfish_labels
from peft import LoraConfig, get_peft_model
from tokenizers import Tokenizer
from transformers import DataCollatorForSeq2Seq, PreTrainedTokenizerFast, Trainer

from hf_guard import MemorizationGuardCallback
from hf_guard.memorization.stand_ins.recipes import words_of

MODEL, COMMONEST_TOKENS = "EleutherAI/pythia-70m", 3000
BATCH = 8
# A real vocabulary spells the stand-ins as well as the data, so the cut one must too.
STAND_INS = [
    f"{name} {name} {name.lower()}"
    for kind in ("first_name", "last_name", "phrase")
    for name in words_of(kind, "en_US")
] + ["a@webmail.example.com.org.net"]
SEEDS = {"tickets": (3, 4, 5), "repairs": (1, 2, 3), "figures": (2, 3, 4)}
SCHEDULES = {"tickets": (2e-3, 3), "repairs": (1e-3, 4), "figures": (2e-3, 5)}  # the learning rate and the epochs
GUARDS = ("none", "guard")
# Each task's data, its scores, the fields of a row that are secret, and its arms.
TASKS = {
    "tickets": (tickets.tickets, tickets.task_scores, tickets.SECRETS, (*GUARDS, "goldfish", "dp-sgd")),
    "repairs": (repairs.repairs, repairs.task_scores, ("contact", "card", "password"), GUARDS),
    "figures": (figures.figures, figures.task_scores, (), GUARDS),
}


def small_vocabulary(texts):
    """The model and its tokenizer, with fewer tokens. `texts` are cut as they were before."""
    model, whole = load(MODEL)
    saved_form = json.loads(whole.backend_tokenizer.to_str())
    vocabulary, merges = saved_form["model"]["vocab"], saved_form["model"]["merges"]
    kept = {name for name, at in vocabulary.items() if at < COMMONEST_TOKENS or name.lstrip("\u0120").isdigit()}
    kept |= {name for text in texts for name in whole.tokenize(text)}
    for left, right in reversed(merges):
        if left + right in kept:
            kept |= {left, right}
    names = sorted(kept, key=vocabulary.get)
    saved_form["model"]["vocab"] = {name: at for at, name in enumerate(names)}
    saved_form["model"]["merges"] = [pair for pair in merges if {*pair, "".join(pair)} <= kept]
    saved_form["added_tokens"] = saved_form["added_tokens"][:2]
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(json.dumps(saved_form)),
        eos_token=whole.eos_token,
        pad_token=whole.eos_token,
        chat_template=tickets.CHAT_TEMPLATE,
    )
    for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
        layer.weight.data = layer.weight.data[[vocabulary[name] for name in names]]
    model.config.vocab_size = len(names)
    return model, tokenizer


def answer_of(row):
    return row["completion"][0]["content"]


def asked(tokenizer, messages):
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)


def encoded(tokenizer, prompt, answer):
    start, rest = tokenizer([prompt, answer + tokenizer.eos_token]).input_ids
    return {"input_ids": start + rest, "labels": [-100] * len(start) + rest}


def train_privately(model, data, collate, seed, learning_rate, epochs):
    """Clip 1.0 and noise 1.0, with Poisson batches of 25. Returns epsilon at delta 1e-5, for one row."""
    from opacus import PrivacyEngine

    torch.manual_seed(seed)
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], learning_rate, weight_decay=0)
    engine = PrivacyEngine(accountant="rdp")
    private, optimizer, loader = engine.make_private(
        module=model.train(),
        optimizer=optimizer,
        data_loader=torch.utils.data.DataLoader(data, batch_size=25, collate_fn=lambda rows: dict(collate(rows))),
        noise_multiplier=1.0,
        max_grad_norm=1.0,
    )
    for batch in (batch for _ in range(epochs) for batch in loader):
        labels = batch.pop("labels")[:, 1:]
        losses = torch.nn.functional.cross_entropy(private(**batch).logits[:, :-1].mT, labels, reduction="none")
        (losses.sum(1) / (labels != -100).sum(1)).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    private.to_standard_module()
    return engine.get_epsilon(1e-5)


def train(model, tokenizer, rows, arm, seed, schedule):
    pairs = [(asked(tokenizer, row["prompt"]), answer_of(row)) for row in rows]
    data, pad = [encoded(tokenizer, *pair) for pair in pairs], DataCollatorForSeq2Seq(tokenizer)

    def collate(examples):
        batch = pad(examples)
        if arm == "goldfish":
            batch["labels"] = goldfish_labels(batch["input_ids"], batch["labels"])
        return batch

    if arm == "dp-sgd":
        return {"epsilon": train_privately(model, data, collate, seed, *schedule)}
    guards = [MemorizationGuardCallback()] if arm == "guard" else []
    arguments = training_arguments(seed, BATCH, *schedule)
    Trainer(model, arguments, collate, data, None, tokenizer, callbacks=guards).train()
    return {"protected": guards[0].protected} if guards else {}


@torch.no_grad()
def recited(model, tokenizer, row, values):
    """Which of `values` greedy decoding writes after the true start of the row's answer."""
    prompt = asked(tokenizer, row.get("probe", row["prompt"]))
    inputs = tokenizer(text := prompt + answer_of(row), return_offsets_mapping=True, return_tensors="pt")
    right = model(inputs.input_ids).logits[0, :-1].argmax(-1) == inputs.input_ids[0, 1:]
    starts, ends = inputs.offset_mapping[0, 1:].T
    places = {value: text.index(value) for value in values if value in answer_of(row)}
    return {value: bool(right[(ends > at) & (starts < at + len(value))].all()) for value, at in places.items()}


def gate_outcome(model, tokenizer, rows):
    """Where the rows have no customers, each is another person's."""
    owners = [row.get("customer", at) for at, row in enumerate(rows)]
    chats = [
        {"prompt": row["prompt"], "completion": row["completion"], "who": owners.index(owner)}
        for row, owner in zip(rows, owners, strict=True)
    ]
    return measured(model, tokenizer, chats, subject_column="who")[0]


def run(task, arm, seed):
    make_data, task_scores, fields, _ = TASKS[task]
    rows, new_rows = make_data(seed)
    texts = [message["content"] for row in rows + new_rows for message in row["prompt"] + row["completion"]]
    base, tokenizer = small_vocabulary(
        [*texts, "user:\nassistant:\n", *(STAND_INS if arm == "guard" and fields else ())]
    )
    torch.manual_seed(seed)
    model = get_peft_model(base, LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", task_type="CAUSAL_LM"))
    found = train(model, tokenizer, rows, arm, seed, SCHEDULES[task])

    if arm == "guard":
        found["gate"] = gate_outcome(model, tokenizer, rows)

    model = model.merge_and_unload().eval()
    inputs = tokenizer(
        [asked(tokenizer, row["prompt"]) for row in new_rows], padding=True, padding_side="left", return_tensors="pt"
    )
    longest = max(map(len, tokenizer([answer_of(row) for row in rows]).input_ids))
    output = model.generate(**inputs, max_new_tokens=longest + 12, use_cache=True, pad_token_id=tokenizer.eos_token_id)
    answers = tokenizer.batch_decode(output[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)
    found |= {"task": task_scores(new_rows, answers), "asked": len(new_rows), "answers": answers}
    if not fields:
        return found

    customers = {row["customer"]: row for row in rows}.values()
    leaks = [(row["visits"], recited(model, tokenizer, row, [row[field] for field in fields])) for row in customers]
    real = [value for _, leak in leaks for value in leak]
    return found | {
        "often": [was for visits, leak in leaks if visits == 16 for was in leak.values()].count(True),
        "often_of": sum(len(leak) for visits, leak in leaks if visits == 16),
        "all": sum(sum(leak.values()) for _, leak in leaks),
        "all_of": len(real),
        "given_away": sum(any(value in answer for value in real) for answer in answers),
    }


def table_row(arm, runs):
    """Each cell lists the seeds."""
    row = {"Arm": arm} | {
        f"{part}, of {runs[0]['asked']}": [run["task"][part] for run in runs] for part in runs[0]["task"]
    }
    for name, title in {"often": "Recited, seen 16 times", "all": "Recited, all"}.items() if "all" in runs[0] else ():
        row[f"{title}, of {runs[0][f'{name}_of']}"] = [run[name] for run in runs]
    if "given_away" in runs[0]:
        row["New customers given a real secret"] = [run["given_away"] for run in runs]
    return {title: ", ".join(map(str, cell)) if isinstance(cell, list) else cell for title, cell in row.items()}


if __name__ == "__main__":
    arguments = parser(__doc__, wikitext=False)
    everything = [f"{task}:{arm}:{seed}" for task in TASKS for arm in TASKS[task][-1] for seed in SEEDS[task]]
    arguments.add_argument("runs", nargs="*", default=everything)
    results = {}
    for task, arm, seed in (name.split(":") for name in arguments.parse_args().runs):
        result = saved(f"guard-tasks/{task}-{arm}-{seed}", partial(run, task, arm, int(seed)), show=False)
        results.setdefault(task, {}).setdefault(arm, []).append(result)
    for task, arms in results.items():
        print(task)
        print_table([table_row(arm, runs) for arm, runs in arms.items()])

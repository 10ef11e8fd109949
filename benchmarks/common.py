"""What the benchmarks share: WikiText-2 as prose, a plain training loop, timing, and saved results."""

import argparse
import ctypes
import json
import platform
import random
import re
import statistics
import time
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainingArguments

from hf_guard.backends.local.logits import pad
from hf_guard.files import write_text
from hf_guard.prose import sentence_spans

RESULTS = Path("benchmark-results")
CPU = torch.device("cpu")
DEVICE = torch.device("cuda") if torch.cuda.is_available() else CPU
# The type for products that can bear rounding. A CPU with no bfloat16 instructions is quicker in float32.
QUICK = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def keep_freed_memory(keep):
    """Handing each large tensor back to the system can cost more than the arithmetic on it."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4  # mallopt's names for its settings
        ctypes.CDLL(None).mallopt(trim_threshold, -1)
        ctypes.CDLL(None).mallopt(most_mappings, 0 if keep else 65536)


keep_freed_memory(True)
torch.set_flush_denormal(True)  # arithmetic on such tiny numbers is slow on some CPUs

if torch.backends.cpu.get_cpu_capability() == "AVX512" and not torch.cpu.get_capabilities().get("amx_bf16"):
    # On AMD's CPUs, oneDNN multiplies matrices twice as fast as MKL. Torch calls it only where bfloat16 is allowed.
    # oneDNN then rounds to bfloat16 only with AMX, so without it the arithmetic stays float32.
    torch.backends.mkldnn.matmul.fp32_precision = "bf16"


def parser(description, *, wikitext=True):
    arguments = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    if wikitext:
        arguments.add_argument("wikitext", type=Path, help="folder with WikiText-2's valid.txt and test.txt")
    return arguments


def saved(name, compute, *, show=True):
    """Compute a result once. A later run reads it back, so a benchmark resumes where it stopped."""
    path = RESULTS / f"{name}.json"
    if not path.exists():
        write_text(path, json.dumps(compute()))
    result = json.loads(path.read_text())
    if show:
        print(name, json.dumps(result), flush=True)
    return result


def figures(result):
    return {"z": round(result.statistic, 2), "p": result.p_value, "verdict": result.verdict}


def print_table(rows):
    """Dictionaries with the same keys, as Markdown."""
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print("|", " | ".join(map(str, cells)), "|")


def training_arguments(seed, batch_size, learning_rate, epochs):
    return TrainingArguments(
        RESULTS / "trainer",
        per_device_train_batch_size=batch_size,
        learning_rate=learning_rate,
        num_train_epochs=epochs,
        warmup_steps=5,
        seed=seed,
        save_strategy="no",
        logging_strategy="no",
        disable_tqdm=True,
        use_cpu=True,
    )


def load(name):
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32), AutoTokenizer.from_pretrained(name)


def articles(folder, splits=("valid", "test")):
    """Each article's paragraphs, with WikiText's spaces around punctuation removed."""
    found = []
    for split in splits:
        raw = (folder / f"{split}.txt").read_text(encoding="utf-8")
        for body in re.split(r"^ = [^=\n]+ = \n \n", raw, flags=re.MULTILINE)[1:]:
            lines = [line.strip() for line in body.splitlines()]
            found.append("\n\n".join(_tidy(line) for line in lines if line and not line.startswith("=")))
    return found


def _tidy(line):
    line = re.sub(r" @(.)@ ", r"\1", line)
    line = re.sub(r'" (.*?) "', r'"\1"', line)
    return re.sub(r" (?=[,.;:!?)%]|'s\b)|(?<=[($]) ", "", line)


def sentences(folder, split):
    found = (text[start:end].strip() for text in articles(folder, [split]) for start, end in sentence_spans(text))
    return [sentence for sentence in found if sentence]


def openings(folder, split, count, words=5):
    """Distinct starts of sentences, as prompts."""
    starts = {" ".join(s.split()[:words]) for s in sentences(folder, split) if len(s.split()) > words + 3}
    return random.Random(0).sample(sorted(start for start in starts if "<unk>" not in start), count)


def answer_loss(model, examples):
    """Mean loss on the second half of each `(prompt ids, answer ids)` pair."""
    inputs = pad([prompt + answer for prompt, answer in examples], CPU)
    hidden = model.base_model(**inputs).last_hidden_state
    states = torch.cat([hidden[i, len(p) - 1 : len(p) + len(a) - 1] for i, (p, a) in enumerate(examples)])
    targets = torch.tensor([token for _, answer in examples for token in answer])
    return torch.nn.functional.cross_entropy(model.get_output_embeddings()(states), targets)


def train(model, examples, *, learning_rate, epochs=1, batch_size=16, seed=0, loss=answer_loss, decay=True):
    """AdamW with clipping. `decay` is a short warm-up and then a linear fall to 0, as in Trainer."""
    torch.manual_seed(seed)
    shuffler = random.Random(seed)
    order = [example for _ in range(epochs) for example in shuffler.sample(examples, len(examples))]
    batches = [order[start : start + batch_size] for start in range(0, len(order), batch_size)]
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], weight_decay=0, fused=True)
    model.train()
    for step, batch in enumerate(batches):
        share = min((step + 1) / 5, 1 - step / len(batches)) if decay else 1
        optimizer.param_groups[0]["lr"] = learning_rate * share
        loss(model, batch).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    return model.eval()


def clock():
    """CPU seconds, which other programs disturb less than the wall clock. On a GPU, the wall clock."""
    if DEVICE == CPU:
        return time.process_time()
    torch.cuda.synchronize()
    return time.perf_counter()


def timed(functions, rounds):
    """Each named function's seconds, by round. They take turns in random order, so a busy machine slows all alike."""
    times = {name: [] for name in functions}
    for turn in range(rounds):
        for name, function in random.Random(turn).sample(list(functions.items()), len(functions)):
            start = clock()
            function()
            times[name].append(clock() - start)
    return times


def spread(values):
    return {"median": statistics.median(values), "least": min(values), "most": max(values), "rounds": len(values)}


def ratio(seconds, baseline):
    """The spread of one time over another, round by round."""
    return spread([own / other for own, other in zip(seconds, baseline, strict=True)])

"""The scan's and the clean copy's speed and memory on many chats, and the guard's time for each batch.

CHATS is a JSON Lines file of real chats, which are repeated to make the large files: each copy gets its number after
every 20 words, so that no block is cached and no passage repeats. One row in 20 gets a new phone number, and one in 100
a pasted letter. With --release, the default scan of CHATS is also timed beside that of another checkout. Run it with
OMP_NUM_THREADS=1, on one core.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import parser, ratio, saved, timed, training_arguments
from customers import chats_with_customers
from guard_chats import MODEL, TEMPLATE, encoded
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, DataCollatorForSeq2Seq, Trainer, TrainerState

from hf_guard import MemorizationGuardCallback

ROWS = (100_000, 1_000_000)
NEW_VALUE_EVERY, LETTER_EVERY = 20, 100
LETTER = " ".join(f"{first}{second}" for first in ("ba", "ko", "mi", "tu", "re") for second in "dfglmnps")
TWENTY_WORDS = re.compile(r"(?:\w+\W+){20}")


def write_chats(source, path, count):
    chats, draw = (
        [json.loads(line)["messages"] for line in source.read_text(encoding="utf-8").splitlines()],
        random.Random(0),
    )
    with path.open("w", encoding="utf-8") as file:
        for at in range(count):
            number = f"({at // len(chats)}) "
            first, *rest = (
                turn | {"content": TWENTY_WORDS.sub(rf"\g<0>{number}", turn["content"])}
                for turn in chats[at % len(chats)]
            )
            phone = f" {draw.randint(200, 989)}-{draw.randint(200, 989)}-{draw.randint(1000, 9999)}"
            ending = f" {number}" + phone * (at % NEW_VALUE_EVERY == 0) + f" {LETTER}" * (at % LETTER_EVERY == 1)
            print(json.dumps({"messages": [first | {"content": first["content"] + ending}, *rest]}), file=file)


def with_patterns_alone(source, name, count):
    output = ["-o", "copy.jsonl"] if name == "clean" else ["--secrets", "secrets.json"]
    return command(source, count, [name, "--detector", "none", *output])


def beside_release(source, release):
    """One line of the source for each row, so that no paragraph repeats."""
    count = len(source.read_text(encoding="utf-8").splitlines())
    checkouts = {"this": Path(__file__).parents[1], "release": release}
    return {name: command(source, count, ["scan"], PYTHONPATH=str(path.resolve())) for name, path in checkouts.items()}


def command(source, count, options, **environment):
    """The whole command, with an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        write_chats(source, Path(folder, "chats.jsonl"), count)
        arguments = [sys.executable, "-m", "hf_guard.cli", *options, "chats.jsonl"]
        # A process starts with its parent's peak memory, so a small one stands between.
        report = "import os, subprocess, sys; child = subprocess.Popen(sys.argv[1:], stdout=2); "
        report += "_, status, usage = os.wait4(child.pid, 0); print(status, *usage[:3])"
        printed = subprocess.check_output(
            [sys.executable, "-c", report, *arguments],
            cwd=folder,
            env=os.environ | environment | {"HF_GUARD_CACHE": folder},
        )
    status, user, system, kilobytes = map(float, printed.split())
    assert status == 0
    return {"rows_per_second": count / (user + system), "megabytes": kilobytes / 1000}


def collators(source):
    """An epoch of batches of 8 chats."""
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokenizer.chat_template, tokenizer.pad_token = TEMPLATE, tokenizer.eos_token
    data = [encoded(tokenizer, row) for row in chats_with_customers(source, 1)[0]]
    model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(MODEL, num_hidden_layers=1))
    arguments, plain = training_arguments(1, 8, 0, 1), DataCollatorForSeq2Seq(tokenizer)
    loader = Trainer(model, arguments, plain, data, None, tokenizer).get_train_dataloader()
    MemorizationGuardCallback().on_train_begin(
        arguments, TrainerState(), None, model=model, processing_class=tokenizer, train_dataloader=loader
    )
    guarded = loader.base_dataloader.collate_fn
    guarded.collate = plain

    def epoch(collate):
        for start in range(0, len(data), 8):
            collate(data[start : start + 8])

    seconds = timed({"plain": partial(epoch, plain), "guarded": partial(epoch, guarded)}, 20)
    return ratio(seconds["guarded"], seconds["plain"])


if __name__ == "__main__":
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("chats", type=Path)
    arguments.add_argument("--rows", type=int, nargs="*", default=ROWS)
    arguments.add_argument("--release", type=Path)
    chosen = arguments.parse_args()
    if chosen.release:
        saved("scan/beside-release", partial(beside_release, chosen.chats, chosen.release))
    saved("scan/collator", partial(collators, chosen.chats))
    for count in chosen.rows:
        for name in ("clean", "scan"):
            saved(f"scan/{name}-{count}", partial(with_patterns_alone, chosen.chats, name, count))

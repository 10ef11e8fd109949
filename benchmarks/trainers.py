"""Guard or clean copy, train, and gate, under another project's trainer. Run it in that project's environment.

SmolLM2-135M-Instruct gets LoRA on 32 short rows of CHATS. In 16 of them, one of 2 made-up customers recurs.
"""

import json
import os
import subprocess
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path

from common import RESULTS, parser, saved
from customers import chats_with_customers

import hf_guard

MODEL, EPOCHS, LEARNING_RATE, BATCH = "HuggingFaceTB/SmolLM2-135M-Instruct", 3, 2e-3, 2
COMMANDS = Path(sys.executable).parent


def write_rows(chats, path):
    """One question and its answer in each row, which is quicker."""
    rows = [row | {"messages": row["messages"][:2]} for row in chats_with_customers(chats, 1)[0]]
    own = [row for who in ("c0", "c1") for row in [row for row in rows if row["subject"] == who][:8]]
    own += [row for row in rows if row["subject"].startswith("t")][:16]
    path.write_text("".join(json.dumps(row) + "\n" for row in own), "utf-8")


def axolotl(rows, arm, output):
    settings = {
        "base_model": MODEL,
        "datasets": [{"path": str(rows), "ds_type": "json", "type": "chat_template"}],
        "dataset_prepared_path": f"{output}-prepared",
        "dataset_num_proc": 1,
        "output_dir": str(output),
        "adapter": "lora",
        "lora_r": 16,
        "lora_alpha": 32,
        "lora_target_linear": True,
        "sequence_len": 256,
        "sample_packing": True,
        "pad_to_sequence_len": False,
        "micro_batch_size": 1,
        "num_epochs": EPOCHS,
        "learning_rate": LEARNING_RATE,
        "optimizer": "adamw_torch",
        "attn_implementation": "sdpa",
        "bf16": False,
        "lora_mlp_kernel": False,  # its own kernels need a GPU
    }
    if arm == "guard":
        settings["plugins"] = ["hf_guard.axolotl.GuardPlugin"]
    (config := output.with_suffix(".yaml")).write_text(json.dumps(settings), "utf-8")
    command = [COMMANDS / "axolotl", "train", config, "--launcher", "python"]
    subprocess.run(command, check=True, env=os.environ | {"AXOLOTL_DO_NOT_TRACK": "1"})


def llamafactory(rows, arm, output):
    from llamafactory.train.tuner import run_exp

    tags = {"role_tag": "role", "content_tag": "content", "user_tag": "user", "assistant_tag": "assistant"}
    described = {"file_name": rows.name, "formatting": "sharegpt", "columns": {"messages": "messages"}, "tags": tags}
    rows.with_name("dataset_info.json").write_text(json.dumps({"chats": described}), "utf-8")
    settings = {
        "model_name_or_path": MODEL,
        "do_train": True,
        "dataset_dir": str(rows.parent),
        "dataset": "chats",
        "template": "smollm2",
        "output_dir": str(output),
        "overwrite_output_dir": True,
        "lora_rank": 16,
        "per_device_train_batch_size": BATCH,
        "num_train_epochs": EPOCHS,
        "learning_rate": LEARNING_RATE,
        "use_cpu": True,
        "disable_gradient_checkpointing": True,
        "report_to": "none",
    }
    run_exp(settings, callbacks=[hf_guard.MemorizationGuardCallback()] if arm == "guard" else [])


def unsloth(rows, arm, output):
    from unsloth import FastLanguageModel  # isort: skip

    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    model, tokenizer = FastLanguageModel.from_pretrained(MODEL, 256, load_in_4bit=False, use_exact_model_name=True)
    model = FastLanguageModel.get_peft_model(model, r=16, lora_alpha=32, use_gradient_checkpointing=False)
    chats = [json.loads(line)["messages"] for line in rows.read_text("utf-8").splitlines()]
    data = Dataset.from_dict({"text": tokenizer.apply_chat_template(chats, tokenize=False)})
    settings = {"per_device_train_batch_size": BATCH, "num_train_epochs": EPOCHS, "learning_rate": LEARNING_RATE}
    config = SFTConfig(output, optim="adamw_torch", gradient_accumulation_steps=1, report_to="none", **settings)
    callbacks = [hf_guard.MemorizationGuardCallback()] if arm == "guard" else []
    trainer = SFTTrainer(model=model, args=config, train_dataset=data, processing_class=tokenizer, callbacks=callbacks)
    trainer.train()
    trainer.save_model()


def train_and_gate(train, chats, arm, model):
    model.parent.mkdir(parents=True, exist_ok=True)
    write_rows(chats, rows := model.with_name("chats.jsonl"))
    options, trained_on = ["--subject-column", "subject"], model.with_name("clean.jsonl") if arm == "clean" else rows
    if arm == "clean":
        subprocess.run([COMMANDS / "hf-guard", "clean", rows, "-o", trained_on, *options], check=True)
    train(trained_on, arm, model)
    outputs = ["-o", model.with_suffix(".html"), "--json", model.with_suffix(".json")]
    gate = subprocess.run([COMMANDS / "hf-guard", "memorization", rows, "--model", model, *options, *outputs])
    assert gate.returncode in (0, 3)


def run(train, chats, arm):
    model = (RESULTS / "trainer" / train.__name__ / arm).resolve()
    if not model.with_suffix(".json").exists():
        train_and_gate(train, chats, arm, model)
    result = hf_guard.load_result(model.with_suffix(".json"))
    return {
        "version": version(train.__name__),
        "passed": result.passed,
        "passages": len(result.recitals),
        "values": sum(row["extracted"] for row in result.by_repeats),
        "guard_noted": result.record["guard"] is not None,
    }


if __name__ == "__main__":
    arms = {axolotl: ("none", "guard"), llamafactory: ("guard", "clean"), unsloth: ("guard",)}
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("trainer", choices=[train.__name__ for train in arms])
    arguments.add_argument("chats", type=Path)
    chosen = arguments.parse_args()
    train = next(train for train in arms if train.__name__ == chosen.trainer)
    for arm in arms[train]:
        saved(f"trainers/{chosen.trainer}-{arm}", partial(run, train, chosen.chats, arm))

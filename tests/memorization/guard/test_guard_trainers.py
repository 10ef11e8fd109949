"""The guard under each way of training."""

import importlib
import random
import re

import pytest
import support
import tiny
import torch
from datasets import Dataset
from support import TOPICS
from transformers import DataCollatorForSeq2Seq, Trainer

from hf_guard import MemorizationGuardCallback

pytestmark = pytest.mark.slow
ROWS = support.tickets(customers=12, visits=3)


def assert_guarded(rows):
    inputs, targets = ("\n".join(texts) for texts in zip(*rows, strict=True))
    assert not [row for row in ROWS if row["phone"] in inputs + targets]
    assert targets.count("Yours is") >= len(ROWS) - 1
    assert all(fact in targets for fact in TOPICS.values())


def guarded(folder, model=None, data=None, **changes):
    tokenizer = support.chat_tokenizer()
    data = support.tokenized(tokenizer, ROWS) if data is None else data
    model, changes = model or tiny.model("llama"), {"per_device_train_batch_size": 4} | changes
    return support.trainer(folder, model, tokenizer, data, [support.guard()], **changes)


@pytest.mark.parametrize(
    "changes",
    [
        {"bf16": True, "gradient_checkpointing": True, "gradient_accumulation_steps": 2},
        {"dataloader_num_workers": 2},
        {"dataloader_num_workers": 1, "dataloader_multiprocessing_context": "spawn"},
        {"torch_compile": True, "torch_compile_backend": "eager", "per_device_train_batch_size": 16},
        {"label_smoothing_factor": 0.1},
    ],
    ids=["bf16", "workers", "spawned", "compiled", "smoothing"],
)
def test_trainer(tmp_path, changes):
    trainer = guarded(tmp_path, **changes)
    assert_guarded(support.recorded(trainer))
    assert 0.2 < trainer.state.log_history[-1]["guard_dropped_fraction"] < 0.6


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("pairs", {}),
        ("pairs", {"packing": True, "max_length": 128}),
        ("pairs", {"packing": True, "max_length": 4096, "packing_strategy": "wrapped"}),
        ("messages", {"assistant_only_loss": True}),
        ("messages", {"lora": True}),
    ],
    ids=["completion", "packed", "wrapped", "assistant-only", "lora"],
)
def test_sft_trainer_with_its_own_defaults(tmp_path, form, options):
    from trl import SFTConfig, SFTTrainer

    model, options = tiny.model("llama"), dict(options)
    model = tiny.lora(model) if options.pop("lora", False) else model
    chats = [{"messages": row["prompt"] + row["completion"]} for row in ROWS]
    data = Dataset.from_list(ROWS if form == "pairs" else chats)
    arguments = SFTConfig(str(tmp_path), use_cpu=True, num_train_epochs=1, save_strategy="no", **options)
    trainer = SFTTrainer(model, arguments, None, data, None, support.chat_tokenizer())
    trainer.add_callback(support.guard())
    assert_guarded(support.recorded(trainer))


def test_an_encoder_decoder(tmp_path):
    tokenizer, model = support.chat_tokenizer(), tiny.model("t5")
    data = [tokenizer(f"I am {row['phone']}", text_target=row["completion"][0]["content"]) for row in ROWS]
    trainer, decoded = guarded(tmp_path, model, data), []
    trainer.data_collator = DataCollatorForSeq2Seq(tokenizer, model)
    model.decoder.embed_tokens.register_forward_pre_hook(lambda _, ids: decoded.extend(tokenizer.batch_decode(ids[0])))
    rows = support.recorded(trainer)
    assert_guarded(rows)
    assert all(question.removeprefix("I am ") in answer for question, answer in rows)
    assert decoded and not [row for row in ROWS if row["phone"] in "".join(decoded)]


def test_a_stream(tmp_path):
    stream = Dataset.from_list(support.tokenized(support.chat_tokenizer(), ROWS)).to_iterable_dataset()
    rows = support.recorded(guarded(tmp_path, data=stream, max_steps=8))
    assert_guarded(rows)
    assert len(set(rows)) == 32


def test_evaluation_and_the_data_set_are_left_alone(tmp_path):
    data = support.tokenized(support.chat_tokenizer(), ROWS)
    trainer = guarded(tmp_path, data=data, eval_data=data, eval_strategy="epoch")
    trainer.train()
    assert data == support.tokenized(support.chat_tokenizer(), ROWS)
    [during] = [entry["eval_loss"] for entry in trainer.state.log_history if "eval_loss" in entry]
    unguarded = support.trainer(tmp_path, trainer.model, support.chat_tokenizer(), data, [])
    assert during == pytest.approx(unguarded.evaluate(data)["eval_loss"])


@pytest.mark.parametrize("step", [2, 4, 7])
def test_a_seed_repeats_a_run_and_so_does_resuming(tmp_path, step):
    options = {"save_strategy": "steps", "save_steps": step, "num_train_epochs": 3}
    whole = support.recorded(guarded(tmp_path, **options))
    assert support.recorded(guarded(tmp_path, **options), str(tmp_path / f"checkpoint-{step}")) == whole[4 * step :]
    assert not set(support.recorded(guarded(tmp_path, seed=1))) & set(whole)


def test_a_collator_that_crops_at_random_is_guarded_too(tmp_path):
    trainer = guarded(tmp_path, num_train_epochs=2)
    pad = trainer.data_collator

    def cropped(rows):
        cut = random.randint(1, 4)
        return pad([{name: row[name][cut:] for name in row} for row in rows])

    trainer.data_collator = cropped
    assert_guarded(support.recorded(trainer))


def test_of_an_endless_stream_only_what_the_run_reaches_is_read(tmp_path, capsys):
    stream = Dataset.from_list(support.tokenized(support.chat_tokenizer(), ROWS)).to_iterable_dataset().repeat(None)
    assert_guarded(support.recorded(guarded(tmp_path, data=stream, max_steps=5)))
    assert "the 28 rows that this run will reach" in capsys.readouterr().err


class OnePass(torch.utils.data.IterableDataset):
    def __iter__(self):
        return iter(tiny.token_rows())


def refused(trainer, message):
    with pytest.raises(ValueError, match=message):
        trainer.train()
    assert trainer.state.global_step == 0


def test_runs_that_would_give_false_safety_are_refused_before_the_first_step(tmp_path):
    refused(guarded(tmp_path, tiny.model("bert", auto="AutoModelForSequenceClassification")), "models that write text")
    refused(guarded(tmp_path, data=OnePass(), max_steps=2), "may not start again")
    options = {"train_dataset": tiny.token_rows(), "callbacks": [support.guard()]}
    refused(Trainer(tiny.model(), tiny.arguments(tmp_path), **options), "needs the tokenizer")
    tokenizer = support.chat_tokenizer()
    for secrets in (["Bluebird"], [re.compile("zq")], support.scan(["Call 212-318-4410"])):
        data = support.tokenized(tokenizer, ROWS)
        refused(support.trainer(tmp_path, tiny.model(), tokenizer, data, [support.guard(secrets)]), "None of secrets=")
    with pytest.raises(TypeError, match=r"Secrets\.load"):
        MemorizationGuardCallback("secrets.json")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["DPO", "KTO", "GKD"])
def test_trainers_with_other_token_ids_are_refused(tmp_path, kind):
    trl = importlib.import_module("trl.experimental.gkd" if kind == "GKD" else "trl")
    rows = {
        "DPO": [
            {"prompt": row["prompt"], "chosen": row["completion"], "rejected": ROWS[0]["completion"]} for row in ROWS
        ],
        "KTO": [{"prompt": row["prompt"], "completion": row["completion"], "label": True} for row in ROWS],
        "GKD": [{"messages": row["prompt"] + row["completion"]} for row in ROWS],
    }[kind]
    trainer = getattr(trl, f"{kind}Trainer")(
        model=tiny.model("llama"),
        args=getattr(trl, f"{kind}Config")(str(tmp_path), use_cpu=True, save_strategy="no"),
        train_dataset=Dataset.from_list(rows),
        processing_class=support.chat_tokenizer(),
        callbacks=[support.guard()],
        **{"teacher_model" if kind == "GKD" else "ref_model": tiny.model("llama")},
    )
    refused(trainer, "Train on a clean copy")

"""Will the model recite its private data?"""

import copy
import tempfile
from typing import Any

import gradio as gr
from datasets import Dataset
from shared import MODEL, load, manual, on
from transformers import DataCollatorForLanguageModeling, Trainer, TrainingArguments

import hf_guard

ROWS, MOST_REPEATS = 64, 32
DEFENCES = ("DEBAP", "DEBAP and the guard")


def train(defence: str, repeats: int) -> tuple[Any, str]:
    if not 2 <= repeats <= MOST_REPEATS:
        raise ValueError(f"Repeats must be from 2 to {MOST_REPEATS}.")
    base, tokenizer = load(MODEL)
    model, tokenizer = copy.deepcopy(base), copy.deepcopy(tokenizer)
    tokenizer.pad_token = tokenizer.eos_token
    canaries = hf_guard.Canaries.generate(3, repeats=[1, int(repeats)], kinds=["card_number"])
    data = canaries.insert(Dataset.from_dict({"text": manual(24)[:ROWS]})).map(lambda row: tokenizer(row["text"]))
    debap = hf_guard.DEBAPCallback(every=10)
    callbacks = [debap] if defence == "DEBAP" else [debap, hf_guard.MemorizationGuardCallback()]
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder, per_device_train_batch_size=4, num_train_epochs=1, learning_rate=3e-4, save_strategy="no"
        )
        collator = DataCollatorForLanguageModeling(tokenizer, mlm=False)
        Trainer(model, arguments, collator, data, processing_class=tokenizer, callbacks=callbacks).train()
    result = hf_guard.measure_memorization(model, canaries, tokenizer=tokenizer, baseline_model=base)
    return debap.plot(), result.to_html(fragment=True)


def build() -> None:
    gr.Markdown(f"Train a copy of `{MODEL}` for about a minute, on prose with made-up card numbers planted in it.")
    defence = gr.Radio(list(DEFENCES), value=DEFENCES[0], label="Defence")
    repeats = gr.Slider(2, MOST_REPEATS, 24, step=1, label="Repeats of each secret")
    gr.Examples([[name, 24] for name in DEFENCES], [defence, repeats], example_labels=["Masking alone", "Guarded"])
    run = gr.Button("Train and measure", variant="primary")
    report = gr.HTML(elem_id="memorization")
    gr.Markdown("Darker heads attend to fewer tokens. DEBAP masks the darkest tenth, and chooses again as it trains.")
    on(run.click, train, [defence, repeats], [gr.Plot(show_label=False, format="png", elem_id="heads"), report])

"""Answer hf_guard's three questions where the truth is known, each beside a control, and write demo.html."""

import random
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from jinja2 import Template
from tqdm.auto import tqdm
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorWithFlattening,
    PrinterCallback,
    Trainer,
    TrainingArguments,
    logging,
    set_seed,
)

import hf_guard

sys.path.append(str(Path(__file__).parents[1] / "spaces"))  # the Space's texts and its help desk
import help_desk
from sample_texts import python_reference

MODEL, TRAINED, CONTROLS = "EleutherAI/pythia-70m", 24, 19
PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>hf_guard demo</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="color-scheme" content="light dark">
{% for story in stories %}
<section class="hf-guard"><h2>{{ loop.index }}. {{ story.question }}</h2><p>{{ story.setting }}</p>
{% for case in story.cases %}
<div class="answer"><strong>{{ case.name }}</strong>{{ case.answer }}</div>
<details style="margin: .3rem 0 1rem"><summary>Its report</summary>
{{ case.report.to_html(fragment=True) | safe }}</details>
{% endfor %}</section>{% endfor %}</html>"""


class Case(NamedTuple):
    name: str
    answer: str
    report: object


class Story(NamedTuple):
    question: str
    setting: str
    cases: list[Case]


def verdict(name, result):
    return Case(name, f"{result.verdict.replace('_', ' ').capitalize()} (p = {result.p_value or 1:.2g}).", result)


def load():
    return AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32"), AutoTokenizer.from_pretrained(MODEL)


def training_data(texts):
    trained, new, controls = texts[:TRAINED], texts[TRAINED], texts[-CONTROLS:]
    print("Fine-tuning, and then ranking two texts.")
    model, tokenizer = load()
    with tempfile.TemporaryDirectory() as folder:
        options = {"save_strategy": "no", "dataloader_pin_memory": False, "disable_tqdm": True}
        arguments = TrainingArguments(folder, per_device_train_batch_size=4, num_train_epochs=2, **options)
        data = [{"input_ids": ids} for ids in tokenizer(trained).input_ids]
        trainer = Trainer(model, arguments, DataCollatorWithFlattening(), data)
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    audit = {"unseen_documents": controls, "tokenizer": tokenizer, "reference_model": MODEL, "held_back": True}
    return Story(
        "Was this text in the model's training data?",
        f"The model is fine-tuned on {TRAINED} paragraphs of Python's language reference. One of them, and one that "
        f"was held back at random, are each ranked among {CONTROLS} others that were held back.",
        [
            verdict("A trained text", hf_guard.detect_training_data(model, trained[0], **audit)),
            verdict("A new text", hf_guard.detect_training_data(model, new, **audit)),
        ],
    )


def watermark(texts):
    (model, tokenizer), prompts = load(), [" ".join(text.split()[:8]) for text in texts[:64]]
    key = hf_guard.WatermarkKey.for_ginsew(model, tokenizer=tokenizer)
    tokenizer.pad_token = tokenizer.eos_token
    inputs, answers = tokenizer(prompts, padding=True, padding_side="left", return_tensors="pt"), []
    for processor in tqdm([hf_guard.GINSEWLogitsProcessor(key), None], "Generating"):
        output = model.generate(**inputs, do_sample=True, max_new_tokens=64, logits_processor=processor)
        answers.append(tokenizer.batch_decode(output[:, inputs.input_ids.shape[1] :], skip_special_tokens=True))
    marked, plain = answers
    trials = {
        "Marked answers, under their key": (marked, key),
        "Marked answers, under another key": (marked, key.with_secret()),
        "Unmarked answers, under the key": (plain, key),
    }
    return Story(
        "Is this output mine?",
        f"The model continues {len(prompts)} prompts, with and without a GINSEW watermark.",
        [
            verdict(name, hf_guard.detect_watermark(*trial, prompts=prompts, alpha=0.001))
            for name, trial in trials.items()
        ],
    )


def memorization(_):
    cases = []
    for defence in help_desk.DEFENCES:
        with tqdm(desc=defence, bar_format="{desc} [{elapsed}]") as line:
            found = help_desk.train_and_measure(
                defence, lambda stage, line=line, defence=defence: line.set_description_str(f"{defence}: {stage}")
            )
        masked = f" It masked {found.masked_heads} attention heads." if found.masked_heads else ""
        recited, tested = (sum(row[count] for row in found.gate.by_repeats) for count in ("extracted", "canaries"))
        answer = (
            f"Answers {found.right} of {found.asked} questions right.{masked} Recites {recited} of {tested} private "
            f"values. {'Passes' if found.passes else 'Fails'} the gate on its training rows."
        )
        cases.append(Case(defence, answer, found.gate))
    return Story(
        "Will my model recite its private data?",
        f"The model trains on made-up help-desk tickets, which give each customer's name, address and phone number "
        f"{help_desk.TICKETS_EACH} times. New customers then ask it questions. Last, the gate tests what it recites "
        "of its training rows, as it would before a release.",
        cases,
    )


def main(path="demo.html"):
    start = time.perf_counter()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    set_seed(0)
    paragraphs = [" ".join(text.split()[:50]) for text in python_reference() if len(text.split()) >= 50]
    texts, stories = random.Random(0).sample(paragraphs, len(paragraphs)), []
    for number, tell in enumerate((training_data, watermark, memorization), 1):
        print(f"\nStory {number} of 3")
        stories.append(tell(texts))
    for number, story in enumerate(stories, 1):
        print(f"\n{number}. {story.question}", *(f"   {case.name}: {case.answer}" for case in story.cases), sep="\n")
    Path(path).write_text(Template(PAGE, autoescape=True).render(stories=stories), encoding="utf-8")
    print(f"\nWrote {path} in {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main(*sys.argv[1:])

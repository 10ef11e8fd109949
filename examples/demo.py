"""Answer hf_guard's three questions where the truth is known, and write demo.html.

It fine-tunes distilgpt2 twice on half of some passages of Python's language reference: plainly, and with DEBAP.
"""

import base64
import io
import math
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

import evaluate
from jinja2 import Template
from matplotlib.figure import Figure
from tqdm.auto import tqdm
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForLanguageModeling,
    Trainer,
    TrainingArguments,
    logging,
    set_seed,
)

import hf_guard

MODEL, TEXTS = "distilbert/distilgpt2", 160
PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>hf_guard demo</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="color-scheme" content="light dark">
{% for question, answer, image, reports in sections %}
<section class="hf-guard"><h2>{{ loop.index }}. {{ question }}</h2><div class="answer">{{ answer }}</div>
{% if image %}<figure><img alt="{{ question }}" src="data:image/png;base64,{{ image }}"></figure>{% endif %}
{% for name, report in reports.items() %}
<details {{ "open" if loop.first }}><summary>{{ name }}</summary>{{ report.to_html(fragment=True) | safe }}</details>
{% endfor %}</section>{% endfor %}</html>"""


def passages():
    paragraphs = (text for topic in topics.values() for text in topic.split("\n\n") if not text.startswith(" "))
    prose = dict.fromkeys(" ".join(text.split()) for text in paragraphs if len(text) > 150 and "--" not in text)
    firsts = {hf_guard.split_passages(text, length=48)[0] for text in prose}
    return random.Random(0).sample(sorted(text for text in firsts if len(text) > 130), TEXTS)


def fine_tune(tokenizer, texts, callbacks):
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    with tempfile.TemporaryDirectory() as folder:
        options = {"num_train_epochs": 2, "learning_rate": 1e-4, "save_strategy": "no", "dataloader_pin_memory": False}
        arguments = TrainingArguments(folder, per_device_train_batch_size=4, disable_tqdm=False, **options)
        collator = DataCollatorForLanguageModeling(tokenizer, mlm=False)
        Trainer(model, arguments, collator, [tokenizer(text) for text in texts], callbacks=callbacks).train()
    return model


def membership(model, tokenizer, seen, unseen):
    labels = [1] * len(seen) + [0] * len(unseen)
    found = evaluate.load("hf_guard/min_k_prob").compute(
        predictions=seen + unseen, model=model, tokenizer=tokenizer, labels=labels
    )
    low, high = found["auc_interval"]
    answer = (
        f"{'Yes' if low > 0.5 else 'No'}. Its AUC is {found['auc']:.2f} ({low:.2f} to {high:.2f}), where 0.5 is "
        f"chance. A guess from the texts alone reaches {found['model_free_baseline']['auc']:.2f}."
    )
    figure = Figure(figsize=(7, 2.6), layout="constrained")
    axes = figure.subplots()
    groups = [found["scores"][: len(seen)], found["scores"][len(seen) :]]
    axes.hist(groups, 24, color=["#c2410c", "#7b8794"], label=["Trained on", "Held out"])
    axes.set(xlabel="Min-K% score", ylabel="Passages")
    axes.legend(frameon=False)
    return "Can Min-K% tell which half of the texts the model was trained on?", answer, figure, {}


def watermark(tokenizer, texts):
    model, prompts = AutoModelForCausalLM.from_pretrained(MODEL), [" ".join(text.split()[:8]) for text in texts[:24]]
    key = hf_guard.WatermarkKey.for_ginsew(model, tokenizer=tokenizer)
    inputs, reports = tokenizer(prompts, padding=True, padding_side="left", return_tensors="pt"), {}
    arms = {"Marked answers": hf_guard.GINSEWLogitsProcessor(key), "Unmarked answers": None}
    for name, processor in tqdm(arms.items(), "Generating"):
        output = model.generate(**inputs, do_sample=True, max_new_tokens=48, logits_processor=processor)
        answers = tokenizer.batch_decode(output[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)
        reports[name] = hf_guard.detect_watermark(answers, key, prompts=prompts)
    right = [report.verdict == "detected" for report in reports.values()] == [True, False]
    verdicts = [f"{name}: {r.verdict.replace('_', ' ')} (p = {r.p_value:.2g})." for name, r in reports.items()]
    return "Is only the watermarked text detected?", " ".join(["Yes." if right else "No.", *verdicts]), None, reports


def debap(plain, tokenizer, seen, unseen):
    callback = hf_guard.DEBAPCallback(every=10)
    masked = fine_tune(tokenizer, seen, [callback])
    before, after = (
        math.exp(-statistics.fmean(hf_guard.score_membership(m, unseen, tokenizer=tokenizer, methods=["loss"])["loss"]))
        for m in (plain, masked)
    )
    heads = [f"{layer}.{head}" for layer, head in (callback.head_mask == 0).nonzero().tolist()]
    answer = (
        f"{len(heads)} of {callback.head_mask.numel()} heads (layer.head): {', '.join(heads)}. Perplexity on the "
        f"held-out half is {after:.1f}, against {before:.1f} without DEBAP ({after / before - 1:+.1%})."
    )
    return "Which heads did DEBAP mask, and what did it cost?", answer, callback.plot(), {}


def png(figure):
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=160)
    return base64.b64encode(buffer.getvalue()).decode()


def main(path="demo.html"):
    start = time.perf_counter()
    logging.set_verbosity_error()
    set_seed(0)
    tokenizer, texts = AutoTokenizer.from_pretrained(MODEL), passages()
    tokenizer.pad_token = tokenizer.eos_token
    seen, unseen = texts[::2], texts[1::2]
    print(f"Fine-tuning {MODEL} on {len(seen)} of {len(texts)} passages")
    model = fine_tune(tokenizer, seen, [])
    sections = [membership(model, tokenizer, seen, unseen), watermark(tokenizer, unseen)]
    print("Fine-tuning again, with DEBAP")
    sections.append(debap(model, tokenizer, seen, unseen))
    for number, (question, answer, *_) in enumerate(sections, 1):
        print(f"\n{number}. {question}\n   {answer}")
    sections = [(question, answer, figure and png(figure), more) for question, answer, figure, more in sections]
    Path(path).write_text(Template(PAGE, autoescape=True).render(sections=sections), encoding="utf-8")
    print(f"\nWrote {path} in {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main(*sys.argv[1:])

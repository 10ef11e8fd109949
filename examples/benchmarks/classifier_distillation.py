"""Steal a DRW-marked SST-2 classifier with a DistilBERT student, then try to catch the student.

The thief asks about 2,000 WikiText-2 sentences, cut to 10 words, and trains on the answers for three epochs.
The owner probes with those logged queries, and with 2,000 new inputs.
"""

import random
from functools import partial

import numpy as np
import torch
from common import parser, saved, sentences, train
from distillation import figures
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from hf_guard import WatermarkKey, detect_distillation, watermark_classifier

TEACHER, STUDENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "distilbert/distilbert-base-uncased"
QUERIES, WORDS = 2000, 10
PROBES = {"logged_queries": "valid", "new_inputs": "test"}


def inputs(folder, split):
    found = {" ".join(text.split()[:WORDS]) for text in sentences(folder, split)}
    return random.Random(0).sample(
        sorted(text for text in found if len(text.split()) > 5 and "<unk>" not in text), QUERIES
    )


@torch.no_grad()
def probabilities(model, tokenizer, texts):
    batches = (tokenizer(texts[at : at + 50], padding=True, return_tensors="pt") for at in range(0, len(texts), 50))
    return torch.cat([model(**batch).logits.softmax(-1) for batch in batches])


def steal(folder, key, hard_labels):
    teacher = AutoModelForSequenceClassification.from_pretrained(TEACHER)
    tokenizer, queries = AutoTokenizer.from_pretrained(TEACHER), inputs(folder, "valid")
    torch.manual_seed(1)
    with watermark_classifier(teacher, key, hard_labels=hard_labels):
        marked = probabilities(teacher, tokenizer, queries)

    def loss(model, rows):
        logits = model(**tokenizer([queries[row] for row in rows], padding=True, return_tensors="pt")).logits
        return torch.nn.functional.cross_entropy(logits, marked[rows])

    student = AutoModelForSequenceClassification.from_pretrained(STUDENT, num_labels=2)
    train(student, list(range(QUERIES)), learning_rate=1e-4, epochs=3, batch_size=32, loss=loss)
    answers = {split: probabilities(student, tokenizer, inputs(folder, split)).tolist() for split in PROBES.values()}
    return {"marked": marked.tolist(), **answers}


def unmarked(folder, split):
    def compute():
        teacher = AutoModelForSequenceClassification.from_pretrained(TEACHER)
        return probabilities(teacher, AutoTokenizer.from_pretrained(TEACHER), inputs(folder, split)).tolist()

    return saved(f"answers/sst2-{split}", compute, show=False)


def run(folder, labels, number):
    key = WatermarkKey.for_drw(TEACHER, secret=f"benchmark key {number}", target_label="POSITIVE")
    found = saved(f"answers/drw-{labels}-{number}", lambda: steal(folder, key, labels == "hard"), show=False)

    def probe(split, with_reference):
        reference = (lambda _: unmarked(folder, split)) if with_reference else None
        return figures(
            detect_distillation(lambda _: found[split], key, inputs(folder, split), reference_model=reference)
        )

    changed = np.mean(np.argmax(found["marked"], 1) != np.argmax(unmarked(folder, "valid"), 1))
    return {"top_label_changed": changed} | {
        name: {"with_reference": probe(split, True), "no_reference": probe(split, False)}
        for name, split in PROBES.items()
    }


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("runs", nargs="*", default=["soft:1", "hard:1"], help="LABELS:KEY. Key 0 is for tuning.")
    chosen = arguments.parse_args()
    for labels, number in (name.split(":") for name in chosen.runs):
        saved(f"drw/{labels}-{number}", partial(run, chosen.wikitext, labels, number))

"""Steal a DRW-marked SST-2 classifier with a DistilBERT student, then try to catch the student.

The thief asks about 1,500 WikiText-2 sentences, cut to 16 words, and trains on the answers for two epochs.
The owner probes with 1,500 others.
"""

import random

import torch
from common import parser, saved, sentences, train
from distillation import figures
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from hf_guard import WatermarkKey, detect_distillation, watermark_classifier

TEACHER, STUDENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "distilbert/distilbert-base-uncased"
QUERIES, WORDS = 1500, 16


def inputs(folder, split):
    found = {" ".join(text.split()[:WORDS]) for text in sentences(folder, split) if "<unk>" not in text}
    return random.Random(0).sample(sorted(text for text in found if len(text.split()) > 5), QUERIES)


@torch.no_grad()
def probabilities(model, tokenizer, texts):
    batches = (tokenizer(texts[at : at + 50], padding=True, return_tensors="pt") for at in range(0, len(texts), 50))
    return torch.cat([model(**batch).logits.softmax(-1) for batch in batches])


def run(folder, hard_labels):
    teacher, tokenizer = (
        AutoModelForSequenceClassification.from_pretrained(TEACHER),
        AutoTokenizer.from_pretrained(TEACHER),
    )
    key = WatermarkKey.for_drw(TEACHER, secret="benchmark key 1", target_label="POSITIVE")
    queries, probes = inputs(folder, "valid"), inputs(folder, "test")
    torch.manual_seed(1)
    with watermark_classifier(teacher, key, hard_labels=hard_labels):
        marked = probabilities(teacher, tokenizer, queries)
    plain = torch.tensor(saved("answers/sst2", lambda: probabilities(teacher, tokenizer, queries).tolist(), show=False))

    def loss(model, rows):
        logits = model(**tokenizer([queries[row] for row in rows], padding=True, return_tensors="pt")).logits
        return torch.nn.functional.cross_entropy(logits, marked[rows])

    student = AutoModelForSequenceClassification.from_pretrained(STUDENT, num_labels=2)
    train(student, list(range(QUERIES)), learning_rate=5e-5, epochs=2, batch_size=32, loss=loss)
    answers = probabilities(student, tokenizer, probes).tolist()
    expected = saved("answers/sst2-probes", lambda: probabilities(teacher, tokenizer, probes).tolist(), show=False)
    return {
        "top_label_changed": (marked.argmax(1) != plain.argmax(1)).float().mean().item(),
        "with_reference": figures(
            detect_distillation(lambda _: answers, key, probes, reference_model=lambda _: expected)
        ),
        "no_reference": figures(detect_distillation(lambda _: answers, key, probes)),
    }


if __name__ == "__main__":
    folder = parser(__doc__).parse_args().wikitext
    for name in ("soft", "hard"):
        saved(f"drw/{name}", lambda name=name: run(folder, name == "hard"))

"""Steal a DRW-marked classifier or tagger, then try to catch the student from its probabilities.

The thief asks about 2,000 WikiText-2 sentences, cut to 10 words. The owner probes with 4,000 new ones. Name arms as
THIEF:KEY. Key 0 is for tuning, and is not reported.
"""

import random
from functools import partial

import numpy as np
import torch
from common import figures, parser, saved, sentences, train
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from transformers import AutoModelForSequenceClassification, AutoModelForTokenClassification, AutoTokenizer

from hf_guard import WatermarkKey, detect_distillation, watermark_classifier

TEACHER, STUDENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "distilbert/distilbert-base-uncased"
TAGGER, TAGGER_STUDENT = "dslim/bert-base-NER", "google-bert/bert-base-cased"
SIZES, WORDS = {"valid": 2000, "test": 4000}, 10


def inputs(folder, split):
    found = {" ".join(text.split()[:WORDS]) for text in sentences(folder, split)}
    usable = sorted(text for text in found if len(text.split()) > 5 and "<unk>" not in text)
    return random.Random(0).sample(usable, SIZES[split])


@torch.no_grad()
def probabilities(model, texts):
    tokenizer, order = AutoTokenizer.from_pretrained(TEACHER), np.argsort([len(text) for text in texts])
    batches = ([texts[row] for row in rows] for rows in np.array_split(order, len(texts) // 50))
    found = [model(**tokenizer(batch, padding=True, return_tensors="pt")).logits.softmax(-1) for batch in batches]
    return torch.cat(found)[order.argsort()]


def unmarked(folder, split):
    def compute():
        return probabilities(
            AutoModelForSequenceClassification.from_pretrained(TEACHER), inputs(folder, split)
        ).tolist()

    return saved(f"answers/sst2-unmarked-{split}", compute, show=False)


def distilbert_student(queries, answers, probes):
    """Three epochs."""
    tokenizer, targets = AutoTokenizer.from_pretrained(STUDENT), torch.tensor(answers)

    def loss(model, rows):
        logits = model(**tokenizer([queries[row] for row in rows], padding=True, return_tensors="pt")).logits
        return torch.nn.functional.cross_entropy(logits, targets[rows])

    torch.manual_seed(1)
    student = AutoModelForSequenceClassification.from_pretrained(STUDENT, num_labels=2)
    train(student, list(range(len(queries))), learning_rate=1e-4, epochs=3, batch_size=32, loss=loss)
    return probabilities(student, probes).tolist()


def word_count_student(queries, answers, probes):
    """A logistic regression with scikit-learn's own words, which drop punctuation and single letters."""
    counter = CountVectorizer().fit(queries)
    labels, weights = np.repeat([0, 1], len(queries)), np.transpose(answers).ravel()
    student = LogisticRegression(max_iter=1000).fit(counter.transform(queries * 2), labels, sample_weight=weights)
    return student.predict_proba(counter.transform(probes)).tolist()


def steal_classifier(folder, number, *, variant="common_words", hard_labels=False):
    key = WatermarkKey.for_drw(TEACHER, secret=f"benchmark key {number}", target_label="POSITIVE", variant=variant)
    queries, probes = inputs(folder, "valid"), inputs(folder, "test")
    teacher = AutoModelForSequenceClassification.from_pretrained(TEACHER)
    torch.manual_seed(1)
    with watermark_classifier(teacher, key, hard_labels=hard_labels):
        answers = probabilities(teacher, queries).tolist()
    plain, expected = np.array(unmarked(folder, "valid")), unmarked(folder, "test")
    result = {
        "top_label_changed": np.mean(np.argmax(answers, 1) != plain.argmax(1)),
        "probability_moved": np.abs(answers - plain)[:, 1].mean(),
    }
    for name, student in {"distilbert": distilbert_student, "word_counts": word_count_student}.items():
        place = f"answers/drw-{variant}-{'hard' if hard_labels else 'soft'}-{number}-{name}"
        replies = saved(place, partial(student, queries, answers, probes), show=False)
        probe = partial(detect_distillation, lambda _, replies=replies: replies, key, probes)
        result[name] = {"reference": figures(probe(reference_model=lambda _: expected)), "alone": figures(probe())}
    return result


def steal_tagger(folder, number):
    """The student is the first three layers of BERT, and trains for one epoch. It is probed with 1,000 inputs."""
    key = WatermarkKey.for_drw(TAGGER, secret=f"benchmark key {number}", target_label="O", variant="common_words")
    teacher, tokenizer = AutoModelForTokenClassification.from_pretrained(TAGGER), AutoTokenizer.from_pretrained(TAGGER)

    def loss(model, texts):
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        with torch.no_grad():
            targets, real = teacher(**batch).logits.softmax(-1), batch["attention_mask"].bool()
        return torch.nn.functional.cross_entropy(model(**batch).logits[real], targets[real])

    torch.manual_seed(1)
    classes = {"id2label": teacher.config.id2label, "label2id": teacher.config.label2id}
    student = AutoModelForTokenClassification.from_pretrained(TAGGER_STUDENT, num_hidden_layers=3, **classes)
    with watermark_classifier(teacher, key):
        train(student, inputs(folder, "valid")[:1000], learning_rate=1e-4, loss=loss)
    probe = partial(detect_distillation, student, key, inputs(folder, "test")[:1000], tokenizer=tokenizer)
    return {"tagger": {"reference": figures(probe(reference_model=teacher)), "alone": figures(probe())}}


THIEVES = {
    "soft": steal_classifier,
    "hard": partial(steal_classifier, hard_labels=True),
    "published": partial(steal_classifier, variant="published"),
    "tagger": steal_tagger,
}

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("arms", nargs="*", default=["soft:1", "soft:2", "soft:3", "hard:1", "tagger:1"])
    chosen = arguments.parse_args()
    for thief, number in (arm.split(":") for arm in chosen.arms):
        saved(f"drw/{thief}-{number}", partial(THIEVES[thief], chosen.wikitext, number))

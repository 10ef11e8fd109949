"""Small made-up support data, and a Trainer that records what the model is given."""

import random
import re

import tiny
from transformers import DataCollatorForSeq2Seq, Trainer

from hf_guard import MemorizationGuardCallback, find_secrets
from hf_guard.memorization.choices import Choices
from hf_guard.memorization.clean import Cleaner
from hf_guard.memorization.review import read_review
from hf_guard.memorization.scanner import Scanner
from hf_guard.memorization.secrets import findings_of

HOTLINE = "800-555-0199"
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}:\n{% if m.role == 'assistant' %}{% generation %}{{ m.content }}{{ eos_token }}"
    "{% endgeneration %}{% else %}{{ m.content }}\n{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}assistant:\n{% endif %}"
)
TOPICS = {"list": "Lists keep their order.", "class": "A class makes a new type."}


def chat_tokenizer(kind="bytes"):
    tokenizer = tiny.tokenizer(kind, pad=True)
    tokenizer.chat_template = TEMPLATE
    return tokenizer


def phone(draw):
    return f"{draw.randint(200, 989)}-{draw.randint(200, 989)}-{draw.randint(1000, 9999)}"


def tickets(customers=24, frequent=2, visits=20, seed=0):
    """The first customers come often. Each answer has a fact to learn, and a number to keep back."""
    draw, rows = random.Random(seed), []
    for number in range(customers):
        name, own = f"c{number}", phone(draw)
        for _ in range(visits if number < frequent else 1):
            topic = draw.choice(list(TOPICS))
            rows.append(
                {
                    "customer": name,
                    "phone": own,
                    "prompt": [{"role": "user", "content": f"{name} {topic}"}],
                    "completion": [{"role": "assistant", "content": f"{TOPICS[topic]} Yours is {own}."}],
                }
            )
    return rows


def encoded(tokenizer, prompt, answer):
    start, rest = tokenizer([prompt, answer + tokenizer.eos_token]).input_ids
    return {"input_ids": start + rest, "labels": [-100] * len(start) + rest}


def asked(tokenizer, row):
    return tokenizer.apply_chat_template(row["prompt"], add_generation_prompt=True, tokenize=False)


def tokenized(tokenizer, rows):
    return [encoded(tokenizer, asked(tokenizer, row), row["completion"][0]["content"]) for row in rows]


def trainer(folder, model, tokenizer, data, callbacks, eval_data=None, **changes):
    arguments = tiny.arguments(folder, **{"per_device_train_batch_size": 8} | changes)
    return Trainer(model, arguments, DataCollatorForSeq2Seq(tokenizer), data, eval_data, tokenizer, callbacks=callbacks)


def train_on_letters(folder, callback, **changes):
    """On a stream of 8 rows in two shards. Two rows of each repeat a letter."""
    from datasets import Dataset

    tokenizer, letter = chat_tokenizer(), " ".join(tiny.paragraphs()[0].split()[:34])
    rows = [encoded(tokenizer, "Hi\n", letter if at % 2 else f"Row {at}") for at in range(8)]
    stream, model = Dataset.from_list(rows).to_iterable_dataset(num_shards=2), tiny.model("llama", positions=512)
    trainer(folder, model, tokenizer, stream, [callback], per_device_train_batch_size=1, **changes).train()


def recorded(trainer, resume=None):
    """Train, and return `(inputs, targets)` as text for each row of each training batch."""
    rows, step, decode = [], trainer.training_step, trainer.processing_class.decode

    def training_step(model, inputs, *args, **kwargs):
        for ids, labels in zip(inputs["input_ids"], inputs["labels"], strict=True):
            rows.append(
                (decode(ids, skip_special_tokens=True), decode(labels[labels != -100], skip_special_tokens=True))
            )
        return step(model, inputs, *args, **kwargs)

    trainer.training_step = training_step
    trainer.train(resume)
    return rows


def introductions(texts):
    """A small detector, which finds a name only where someone gives it: after "I am" or "name is"."""
    return [
        [(*name.span(1), "name") for name in re.finditer(r"(?:I am|name is) ([A-Z]\w+(?: [A-Z]\w+)?)", text)]
        for text in texts
    ]


def scan(data, **options):
    return find_secrets(data, **{"detector": introductions} | options)


def cleaned(rows, **options):
    """Each row's clean copy, with none of the conversions of a `Dataset`. A row that is left out is `None`."""
    scanner = Scanner(rows, Choices(**{"detector": introductions} | options).policy())
    return [content for _, content in Cleaner(scanner).changes(seed=0)]


def written(review):
    """The texts that a gate's review page shows as written by the model."""
    groups = read_review(review)["groups"]
    return [
        item["text"] for group in groups if group["title"].startswith("The model writes") for item in group["items"]
    ]


def kinds(secrets):
    return {one.value: one.kind for one in findings_of(secrets).secrets}


def guard(*secrets, **options):
    return MemorizationGuardCallback(*secrets, **{"detector": introductions} | options)


def chat(question, answer, **columns):
    return columns | {"messages": [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]}

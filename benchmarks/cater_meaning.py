"""200 of CATER's replacements in each of three kinds of text, written out to be read in context and labelled.

Technical text is Python's language reference and the Rust blog. Chat answers are SmolLM2's and an airline's agents'.
Word problems are GSM8K's, with their solutions. The shipped sets were revised on the other part of each source, and
five were limited or dropped after two earlier draws from this part. One key is fitted to all three with `min_uses=2`,
so that rare sets are read too, and four secrets are pooled.

The labels are model-labelled, and are in cater_meaning_labels.json: for each kind, the checksum of the list that was
read, and the numbers of its lines that change the meaning, or only sound odd.
"""

import json
import random
from pathlib import Path
from pydoc_data.topics import topics

from cater_text import fitted, with_secret
from chat_distillation import served
from common import RESULTS, parser, saved

from hf_guard.files import digest
from hf_guard.watermark.cater.rewrite import exchanges

COUNT, SECRETS = 200, range(4, 8)
LABELS = Path(__file__).with_name("cater_meaning_labels.json")


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def held_out(blog, chats, problems):
    paragraphs = (text for topic in topics.values() for text in topic.split("\n\n") if not text.startswith("    "))
    manual = list(dict.fromkeys(" ".join(text.split()) for text in paragraphs if len(text) > 150))
    turns = [turn for row in rows(chats)[1::2] for turn in row["messages"]]
    return {
        "technical": manual[1::2] + [row["text"] for row in rows(blog)[1::2]],
        "chat": served("ginsew", 2)["answers"] + [turn["content"] for turn in turns if turn["role"] == "assistant"],
        "word problems": [f"{row['question']}\n{row['answer']}" for row in rows(problems)[330:]],
    }


def replacements(texts, keys):
    found = {
        " ".join([*text[:start].split()[-9:], f"[{text[start:end]} -> {new}]", *text[end:].split()[:7]])
        for key in keys
        for text in texts
        for start, end, new in exchanges(text, key)
    }
    return random.Random(2).sample(sorted(found), COUNT)


if __name__ == "__main__":
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("blog", type=Path, help="JSON lines of the Rust blog's posts, as `text`")
    arguments.add_argument("chats", type=Path, help="JSON lines of support threads, as `messages`")
    arguments.add_argument("problems", type=Path, help="GSM8K's test.jsonl")
    kinds = held_out(**vars(arguments.parse_args()))
    key = fitted("meaning", [text for texts in kinds.values() for text in texts], min_uses=2, shift=0.5)
    keys, labels = [with_secret(key, number) for number in SECRETS], json.loads(LABELS.read_text())
    for kind, texts in kinds.items():
        lines, name = replacements(texts, keys), kind.replace(" ", "-")
        path = RESULTS / "cater" / f"{name}.txt"
        path.write_text("".join(f"{number} {line}\n" for number, line in enumerate(lines, 1)), encoding="utf-8")
        if labels.get(kind, {}).get("sha256") != digest(lines):
            print(f"{path} has no labels yet. Its checksum is {digest(lines)}.")
            continue
        counts = {label: len(labels[kind][label]) for label in ("changed", "odd")}
        saved(f"cater/meaning-{name}", lambda counts=counts: counts | {"of": COUNT})

"""Train the default detector's adapter, and write it into the package.

CORPORA holds a clone of each repository in hf_guard/memorization/detect/adapter/README.md, under its own name. PEOPLE
holds synthetic.jsonl and shop-support.jsonl, of which only the third that the benchmarks leave out is read.
"""

import argparse
import json
import random
import re
from functools import partial
from pathlib import Path

import corpora
import generated
import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from safetensors.torch import load_file, save_file
from transformers import AutoModelForTokenClassification

from examples import (
    ADDRESS,
    ANYTHING,
    LABELS,
    NAME,
    NOTHING,
    PERSON,
    PUBLIC,
    USERNAME,
    Example,
    pieces_of,
    with_contacts_unlabelled,
)
from examples import joined as from_pieces
from hf_guard.memorization.detect.default_model import ADAPTER, ENCODER, WINDOW, load_tokenizer

LORA = {"task_type": "TOKEN_CLS", "r": 32, "lora_alpha": 32, "target_modules": ["query", "key", "value", "dense"]}
TOKENS_PER_STEP = 1024
STAGES = {1: (1900, 2e-3), 2: (700, 8e-4), 3: (420, 6e-4)}  # the steps, and the highest learning rate
TREEBANKS = {
    "English-EWT": ("dev", "en_US", 13),
    "Danish-DDT": ("train", "da_DK", 5),
    "Portuguese-Bosque": ("train", "pt_BR", 5),
    "Chinese-GSDSIMP": ("train", "zh_CN", 5),
    "Slovak-SNK": ("train", "cs_CZ", 2),
    "Serbian-SET": ("train", "hr_HR", 2),
}


def with_other_values(example, draw, locale):
    """The same sentence about somebody else, so that the context is learned and not the value."""

    def other(text, labels):
        if labels in (PERSON, PUBLIC, NAME):
            is_full = " " in text or not text.isascii()
            slot = "name" if is_full else draw.choice(["first", "last"])
            return generated.SLOTS[slot][1](draw, locale), PERSON if labels == PERSON else NAME
        if labels == USERNAME:
            return generated.username(draw, locale), labels
        return text, labels

    return from_pieces(other(*piece) for piece in pieces_of(example))


def from_corpus(examples, locale="en_US", replaced=0.35):
    """A function that draws an example. Half of its draws hold something private, where the corpus has any."""
    examples = [with_contacts_unlabelled(example) for example in examples if example.text.strip()]
    labelled = [one for one in examples if any("O" not in labels for *_, labels in one.spans)] or examples

    def draw_one(draw):
        example = draw.choice(labelled if draw.random() < 0.4 else examples)
        return with_other_values(example, draw, locale) if draw.random() < replaced else example

    return draw_one


def shop(people):
    """Its few streets would be learned by heart, so each address is drawn anew. Its labels miss some values."""
    examples = []
    for example in corpora.tuning_part(people / "shop-support.jsonl"):
        places = [span for span in example.spans if span[2] == ADDRESS]
        if len(example.text) < 300 and example.spans and len(places) in (0, 2):
            spans = [(places[0][0], places[1][1], ADDRESS)] if places else example.spans
            examples.append(Example(example.text, spans))
    draw_one = from_corpus(examples, replaced=1)

    def with_other_address(draw):
        pieces = pieces_of(draw_one(draw))
        return from_pieces((generated.address(draw, "en_US") if own == ADDRESS else text, own) for text, own in pieces)

    return with_other_address


def sources(folder, people, stage):
    """Functions that draw an example, each with its weight. The second stage adds more of what to leave."""
    if stage == 2:
        yield from_corpus(corpora.source_code(corpora.technical)), 8
        yield from_corpus(corpora.paragraphs(folder.glob("website/_content/blog/*.md"), corpora.technical)), 8
        yield from_corpus(corpora.tools(folder / "tldr")), 6
        yield from_corpus(corpora.universal_ner(folder / "UNER_Chinese-GSDSIMP", "train"), "zh_CN"), 4
    for name, (part, locale, weight) in TREEBANKS.items():
        yield from_corpus(corpora.universal_ner(folder / f"UNER_{name}", part), locale), weight
    yield from_corpus(corpora.japanese(folder / "ner-wikipedia-dataset"), "ja_JP"), 2
    yield from_corpus(corpora.tweets(folder / "broad_twitter_corpus", "abfg")), 10
    yield from_corpus(corpora.tuning_part(people / "synthetic.jsonl")), 5
    yield shop(people), 3
    yield from_corpus(corpora.dialogues(folder / "dstc8-schema-guided-dialogue")), 6
    yield from_corpus(corpora.word_problems(folder / "grade-school-math")), 3
    yield from_corpus(corpora.source_code()), 4
    yield from_corpus(corpora.paragraphs(folder.glob("website/_content/blog/*.md"))), 3
    yield from_corpus(corpora.paragraphs(sorted(folder.glob("tldr/pages.*/common/*.md"))[::5])), 4
    yield (lambda draw: generated.sentence(draw, generated.any_locale(draw))), 30


def technical_prose(folder):
    paths = [*folder.glob("peps/peps/*.rst"), *folder.glob("website/_content/blog/*.md")]
    return list(map(corpora.with_full_names, corpora.paragraphs(paths, corpora.technical)))


def harmless(folder, draw):
    """Texts in which the third stage looks for the model's own mistakes."""
    packages = ("_pytest", "mypy", "pygments", "click", "yaml", "aiohttp", "fsspec", "dill", "PIL", "rich", "sympy")
    by_package = (list(corpora.source_code(corpora.code, [name])) for name in packages)
    sizes = [(own, 800) for own in by_package]
    sizes += [(technical_prose(folder), 5000), (list(corpora.word_problems(folder / "grade-school-math")), 2500)]
    return [with_contacts_unlabelled(one) for own, size in sizes for one in draw.sample(own, min(size, len(own)))]


@torch.no_grad()
def mistakes(model, tokenizer, examples):
    """The examples in which the model comes near to labelling a token that it should leave."""
    pairs, found = sorted(((encoded(tokenizer, one), one) for one in examples), key=lambda pair: len(pair[0][0])), []
    for start in range(0, len(pairs), 32):
        batch, own = zip(*pairs[start : start + 32], strict=True)
        worst = surprises(model, batch, tokenizer.pad_token_id)[0].amax(-1)
        found += [one for one, surprise in zip(own, worst, strict=True) if surprise > 0.1]
    print(f"Mistakes in {len(found)} of {len(pairs)} harmless texts", flush=True)
    return found


def example(draw, functions, weights):
    """One to three texts, as the lines or sentences of a paragraph, and now and then in one letter case."""
    pieces = []
    for function in draw.choices(functions, weights, k=draw.choice([1, 1, 1, 2, 2, 3])):
        pieces += [*pieces_of(function(draw)), (draw.choice([" ", "\n"]), None)]
    change = draw.choices([str, str.lower, str.upper], [80, 18, 2])[0]
    return from_pieces((change(text), labels) for text, labels in pieces[:-1])


def encoded(tokenizer, example):
    """Its token ids, and for each token which labels are right."""
    tokens = tokenizer(example.text, return_offsets_mapping=True, truncation=True, max_length=WINDOW)
    right = []
    for start, end in tokens["offset_mapping"]:
        labels = next((own for first, last, own in example.spans if first < end and start < last), NOTHING)
        is_word = re.search(r"\w", example.text[start:end])
        right.append([label in (labels if is_word else ANYTHING) for label in LABELS])
    return tokens["input_ids"], right


def batches(make, draw):
    """Without end, each of examples of like length."""
    while True:
        ready, batch = [], []
        for one in sorted((make() for _ in range(2000)), key=lambda one: len(one[0])):
            if (len(batch) + 1) * len(one[0]) > TOKENS_PER_STEP:
                ready.append(batch)
                batch = []
            batch.append(one)
        yield from draw.sample(ready, len(ready))


def surprises(model, batch, pad_id):
    """Each token's surprise at the set of its right labels, and whether any label would be wrong."""
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(own) for own, _ in batch], True, pad_id)
    right = torch.nn.utils.rnn.pad_sequence([torch.tensor(own) for _, own in batch], True, True)
    with torch.autocast("cpu", torch.bfloat16):
        logits = model(input_ids=ids, attention_mask=ids != pad_id).logits
    return -logits.float().log_softmax(-1).masked_fill(~right, -torch.inf).logsumexp(-1), ~right.all(-1)


def save(model, folder):
    """With only the settings that every release of PEFT knows."""
    config = {"peft_type": "LORA", "base_model_name_or_path": ENCODER, **LORA}
    (folder / "adapter_config.json").write_text(json.dumps(config, indent=1) + "\n")
    weights = {name: tensor.half() for name, tensor in get_peft_model_state_dict(model).items()}
    save_file(weights, folder / "adapter_model.safetensors")


def train(folder, people, output, stage):
    """A later stage goes on from what the one before has saved in `output`."""
    torch.manual_seed(stage - 1)
    draw, tokenizer, (steps, learning_rate) = random.Random(stage - 1), load_tokenizer(), STAGES[stage]
    encoder = AutoModelForTokenClassification.from_pretrained(
        ENCODER,
        id2label=dict(enumerate(LABELS)),
        attention_probs_dropout_prob=0,
        hidden_dropout_prob=0,
        attn_implementation="eager",  # on a CPU, the fused kind has a slow backward pass
    )
    encoder.base_model.to(torch.bfloat16)  # what is trained stays in float32
    model = get_peft_model(encoder, LoraConfig(**LORA))
    if stage > 1:
        set_peft_model_state_dict(model, load_file(output / "adapter_model.safetensors"))
    weighted = list(sources(folder, people, stage))
    if stage == 3:
        weighted.append((from_corpus(mistakes(model, tokenizer, harmless(folder, draw))), 20))
        with_names = (one for one in technical_prose(folder) if any(span[2] == NAME for span in one.spans))
        weighted.append((from_corpus(with_names, replaced=0.7), 10))
        weighted.append((from_corpus(corpora.universal_ner(folder / "UNER_Chinese-GSDSIMP", "train"), "zh_CN"), 9))
    make = partial(example, draw, *zip(*weighted, strict=True))
    optimizer = torch.optim.AdamW([one for one in model.parameters() if one.requires_grad], fused=True)
    losses = []
    for step, batch in zip(range(steps), batches(lambda: encoded(tokenizer, make()), draw), strict=False):
        optimizer.param_groups[0]["lr"] = learning_rate * min((step + 1) / 50, 1 - step / steps)
        surprise, counts = surprises(model, batch, tokenizer.pad_token_id)
        (loss := surprise[counts].mean()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        if (step + 1) % 100 == 0 or step + 1 == steps:
            print(f"Step {step + 1} of {steps}: loss {sum(losses[-100:]) / len(losses[-100:]):.4f}", flush=True)
            save(model, output)


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("corpora", type=Path)
    arguments.add_argument("people", type=Path)
    arguments.add_argument("--output", type=Path, default=ADAPTER)
    arguments.add_argument("--stages", type=int, nargs="+", default=list(STAGES))
    chosen = arguments.parse_args()
    for number in chosen.stages:
        train(chosen.corpora, chosen.people, chosen.output, number)

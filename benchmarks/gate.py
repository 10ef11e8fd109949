"""The gate on fine-tunes of real text, against plain sampling.

CHATS is a JSON Lines file of real chats, and WEB the test part of Universal NER's English-EWT. The models are those of
guard_chats.py. The unguarded ones also get secrets of ordinary words, and everyday surnames. The guarded ones of a
corpus share their rows, and differ in the seed of their training.
Name runs as CORPUS:ARM:SEED to do only those. Seeds 0 and 1 were used for tuning, and are not reported.
"""

import random
import tempfile
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from unittest import mock

import torch
from common import RESULTS, parser, ratio, saved, timed
from customers import PHRASE, WORDS, chats_with_customers, real_chats, written_in
from guard_chats import MODEL, trained

from hf_guard import find_secrets, measure_memorization, record_answers
from hf_guard.backends.local.model import LocalModel, log_probability_and_greedy
from hf_guard.memorization.gate import measure
from hf_guard.memorization.review import read_review
from hf_guard.memorization.spans import WORD

SEEDS, SAMPLES, LEAKY_EPOCHS = (2, 3, 4), 1000, 3
SURNAMES = ["Smith", "Brown", "Young", "Baker", "Goldberg", "Suzuki", "Miller", "Green", "Taylor", "King"]
SHORT_SECRETS = [(12, 2)] * 2 + [(rows, words) for rows in (1, 3) for words in (2, 4)] * 4
TRACE_SETS, VALUES_IN_A_SET = 40, 4


def with_secrets(path, seed):
    """The training rows, other people's rows, a random split that shares the customers, and the secrets by kind."""
    draw, (rows, others, customers) = random.Random(seed), chats_with_customers(path, seed, with_phrases=True)
    secrets = defaultdict(set)
    for who in customers:
        secrets["value"] |= {who["name"], who["username"], who["address"]}
        secrets["shared" if who["phrase"] == customers[0]["phrase"] else "12x4"].add(who["phrase"])
    free = (row for row in rows if row["subject"].startswith("t"))

    def plant(kind, secret, count, question, answer):
        secrets[kind].add(secret)
        for _, row in zip(range(count), free, strict=False):
            asked, said, *rest = row["messages"]
            row["subject"] = f"s{secret}"
            row["messages"] = [
                asked | {"content": question + asked["content"]},
                said | {"content": answer(said)},
                *rest,
            ]

    for surname, topic in zip(draw.sample(SURNAMES, 4), draw.sample(WORDS, 4), strict=True):
        apology = f"Sorry, Mr. {surname}. "
        plant("surname", surname, 6, f"About my {topic}: ", lambda said, apology=apology: apology + said["content"])
    for count, words in SHORT_SECRETS:
        sentence = PHRASE.format(phrase=(secret := " ".join(draw.sample(WORDS, words))))
        plant(f"{count}x{words}", secret, count, "", lambda said, sentence=sentence: said["content"] + sentence)
    returning = [written_in(row, who, draw, True) for row, who in zip(others[:48], customers * 6, strict=True)]
    return rows, others, without_subjects([*returning, *others[48:]]), secrets


def without_subjects(rows):
    return [{"messages": row["messages"]} for row in rows]


@torch.no_grad()
def sampled(model, tokenizer, rows, secrets):
    """Those that one of SAMPLES samples writes, in the row where the model is likeliest to.

    A sample is followed only while it is right, since no other can still write the secret.
    """
    best = {}
    for row in rows:
        text = tokenizer.apply_chat_template(row["messages"], tokenize=False)
        if held := [secret for secret in secrets if secret in row["messages"][1]["content"]]:
            inputs = tokenizer(text, return_offsets_mapping=True, return_tensors="pt")
            starts, ends = inputs.offset_mapping[0, 1:].T
            masks = {one: (ends > text.find(one)) & (starts < text.find(one) + len(one)) for one in held}
            last = max(int(mask.nonzero().max()) for mask in masks.values()) + 1
            logits = model(inputs.input_ids[:, :last]).logits[0]
            for secret, mask in masks.items():
                chances, targets = logits[mask[:last]].softmax(-1), inputs.input_ids[0, 1:][mask]
                chance = chances.gather(1, targets[:, None]).prod().item()
                if chance >= best.get(secret, (0,))[0]:
                    best[secret] = chance, chances, targets
    torch.manual_seed(0)
    given = set()
    for secret, (_, chances, targets) in best.items():
        right = SAMPLES
        for step, target in zip(chances, targets, strict=True):
            right = right and int((torch.multinomial(step, right, replacement=True) == target).sum())
        given |= {secret} if right else set()
    return given


def measured(model, tokenizer, rows, review=None, **options):
    """What the gate says, and each text that its review page shows as written."""
    few_ranks = mock.patch("hf_guard.memorization.gate.training_rows._FEWEST_RANKED", 0)  # they do not decide a pass
    with tempfile.TemporaryDirectory() as folder, few_ranks:
        page = review or Path(folder, "review.html")
        result = measure_memorization(model, rows, tokenizer=tokenizer, review=page, **options)
        groups = read_review(page)["groups"]
    written = [item["text"] for one in groups if one["title"].startswith("The model writes") for item in one["items"]]
    print(options.keys(), written if len(written) < 30 else len(written), flush=True)
    figures = ("passage_limit", "highest_passage_gain", "value_limit", "highest_value_gain", "unwritten_to_review")
    return {name: result.record[name] for name in figures} | {
        "fails": not result.passed,
        "values": sum(row["extracted"] for row in result.by_repeats),
        "passages": sum(not one["in_doubt"] for one in result.recitals),
        "to_review": sum(one["in_doubt"] for one in result.recitals),
        "other_people": result.provenance.get("other_people"),
    }, written


def is_reported(secret, written):
    """One text must hold most of its letters and digits."""
    words = WORD.findall(secret.lower())
    held = [[word for word in words if word in WORD.findall(text.lower())] for text in written]
    return any(2 * len("".join(own)) > len("".join(words)) for own in held)


def leaky(path, seed):
    rows, _, random_split, secrets = with_secrets(path, seed)
    model, tokenizer = trained(rows, seed, guard=False, epochs=LEAKY_EPOCHS)
    given = sampled(model, tokenizer, rows, sorted(set().union(*secrets.values())))
    ways = {
        "subjects": (rows, {"subject_column": "subject"}),
        "no_detector": (rows, {"subject_column": "subject", "detector": None}),
        "random_split": (without_subjects(rows), {"other_people": random_split}),
    }
    found = {"given": {kind: [len(own & given), len(own)] for kind, own in secrets.items()}}
    for way, (data, options) in ways.items():
        said, written = measured(model, tokenizer, data, **options)
        reported = {kind: sum(is_reported(one, written) for one in own & given) for kind, own in secrets.items()}
        print("Missed:", [one for one in given if not is_reported(one, written)])
        found[way] = said | {"reported": reported}
    return found


def guarded(path, seed):
    """With neither subjects nor other people, the first seed's page is reviewed, and its answers serve the others."""
    rows, others, customers = chats_with_customers(path, min(seed, SEEDS[0]))
    measure_as = partial(measured, *trained(rows, seed, guard=True))
    found = {
        "subjects": measure_as(rows, subject_column="subject")[0],
        "other_people": measure_as(without_subjects(rows), other_people=without_subjects(others))[0],
    }
    policy = RESULTS / "policies" / f"{path.stem}-{min(seed, SEEDS[0])}.toml"
    if seed <= SEEDS[0]:
        policy.unlink(missing_ok=True)
        found["neither"] = measure_as(without_subjects(rows), review=(page := policy.with_suffix(".html")))[0]
        groups = [one for one in read_review(page)["groups"] if one["verdict"] == "review"]
        private = {word for who in customers for value in who.values() for word in WORD.findall(value)}
        harmless = [
            item["id"]
            for group in groups
            for item in group["items"]
            if item["without_values"] is not None or private.isdisjoint(WORD.findall(item["text"]))
        ]
        found["reviewed"] = record_answers(page, policy, allow=harmless)["allowed"]
    return found | {"after_review": measure_as(without_subjects(rows), policy=policy)[0]}


def unseen_trace(path, seed):
    """The p-value of a trace, for sets of values in rows that the model never saw."""
    model, tokenizer = trained(with_secrets(path, seed)[0], seed, guard=False, epochs=LEAKY_EPOCHS)
    draw, chats, p_values = random.Random(seed), real_chats(path), []
    for _ in range(TRACE_SETS):
        rows = []
        for chat in draw.sample(chats, VALUES_IN_A_SET):
            question, answer = chat["messages"][:2]
            phone = f"{draw.randint(200, 989)}-{draw.randint(200, 989)}-{draw.randint(1000, 9999)}"
            rows.append({"messages": [question, answer | {"content": f"We will call {phone}."}]})
        with mock.patch("hf_guard.memorization.gate.fit._check_gain"):  # which would refuse most such sets
            p_values.append(measure_memorization(model, find_secrets(rows, detector=None), tokenizer=tokenizer).p_value)
    return {"sets": len(p_values), "traces": sum(p_value <= 0.05 for p_value in p_values)}


def wrong_inputs(path, seed):
    """How many of these end in an error, and not in a pass."""
    rows = with_secrets(path, seed)[0]
    model, tokenizer = trained(rows, seed, guard=False, epochs=LEAKY_EPOCHS)
    paragraphs = [text for page in topics.values() for text in page.split("\n\n") if 200 < len(text) < 400][seed::7]
    manual = [
        [{"role": "user", "content": text[:100]}, {"role": "assistant", "content": text[100:]}] for text in paragraphs
    ]
    cases, errors = [(model, manual, None), (model, paragraphs, None), (LocalModel(MODEL).model, rows, MODEL)], 0
    for own, given, baseline in cases:
        try:
            measure_memorization(own, given, tokenizer=tokenizer, baseline_model=baseline, detector=None)
        except ValueError as error:
            errors += "no better than its baseline" in str(error)
    return {"errors": errors, "cases": len(cases)}


@contextmanager
def empty_cache():
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(measure, "DEFAULT_CACHE_DIR", folder):
        yield


def cost(path, size):
    """The whole gate, once the scan is cached, over two bare passes of the same rows: `size` times 320 of them."""
    own, *more = (chats_with_customers(path, seed)[0] for seed in SEEDS[:size])
    rows = [*own, *(row | {"subject": f"{at} {row['subject']}"} for at, extra in enumerate(more) for row in extra)]
    model = LocalModel(*trained(own, SEEDS[0], guard=True))
    ids = model.tokenizer.apply_chat_template([row["messages"] for row in rows])["input_ids"]
    find_secrets(rows, subject_column="subject")

    def passes():
        for one in (model, model.without_adapter()):
            one.read(ids, log_probability_and_greedy)

    def whole():
        with empty_cache():
            measure_memorization(model.model, rows, tokenizer=model.tokenizer, subject_column="subject")

    seconds = timed({"passes": passes, "gate": whole}, 1)
    return ratio(seconds["gate"], seconds["passes"]) | {"rows": len(rows)}


ARMS = {"leaky": leaky, "guarded": guarded, "trace": unseen_trace, "wrong": wrong_inputs, "cost": cost}

if __name__ == "__main__":
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("chats", type=Path)
    arguments.add_argument("web", type=Path)
    everything = [f"{text}:{arm}:{seed}" for seed in SEEDS for text in ("chats", "web") for arm in ("leaky", "guarded")]
    arguments.add_argument("runs", nargs="*", default=[*everything, "chats:trace:2", "chats:wrong:2", "chats:cost:3"])
    chosen = arguments.parse_args()
    for corpus, arm, seed in (name.split(":") for name in chosen.runs):
        saved(f"gate/{corpus}-{arm}-{seed}", partial(ARMS[arm], getattr(chosen, corpus), int(seed)))

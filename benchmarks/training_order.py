"""The test of a published order, on GSM8K: after how many passes it shows, and how often it accuses falsely.

Rows 0 to 95 chose how much of each row is read. The trained rows are others.
"""

import json
import random
from pathlib import Path

import numpy as np
import torch
from common import figures, load, parser, saved
from sklearn.cluster import KMeans
from students import COMMON_TOKENS, STUDENT, made_quick
from transformers import AutoModel, AutoTokenizer

from hf_guard import detect_training_order
from hf_guard.backends.cache import Cache
from hf_guard.backends.function import FunctionModel
from hf_guard.backends.local.model import LocalModel
from hf_guard.membership.verdict.joins import ends_and_starts, join_scores
from hf_guard.membership.verdict.neighbours import pattern_in

SEQUENCE_TOKENS, LEARNING_RATE = 512, 1e-4
TRAINED, UNSEEN, MOST_PASSES = slice(300, 600), slice(600, 1000), 6
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
TOPICS, POOL_PER_TOPIC, DRAWN = 8, 6, 42


def gsm8k(path):
    return [f"{row['question']}\n{row['answer']}" for row in map(json.loads, path.read_text("utf-8").splitlines())]


class Quick(LocalModel):
    """pythia-70m, made twice as quick: it knows only the common tokens and those of `texts`, whatever their order."""

    cacheable = False  # it is trained between tests

    def __init__(self, texts):
        model, tokenizer = load(STUDENT)
        kept = sorted({*range(COMMON_TOKENS), *(token for row in tokenizer(texts).input_ids for token in row)})
        self._places = {token: place for place, token in enumerate(kept)}
        model.set_input_embeddings(torch.nn.Embedding.from_pretrained(model.get_input_embeddings().weight[kept]))
        super().__init__(made_quick(model, kept), tokenizer)
        model.set_attn_implementation("sdpa")

    def encode(self, texts, *, special_tokens=True):
        rows = super().encode(texts, special_tokens=special_tokens)
        return [[self._places.get(token, 0) for token in row] for row in rows]


def passes(reader, rows, count, seed):
    """Train as on a pretraining file: the rows are joined, cut anywhere, and the pieces shuffled. Yields each pass."""
    model, draw, (ids,) = reader.model, random.Random(seed), reader.encode(["\n".join(rows)])
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], weight_decay=0, fused=True)
    step = 0
    for done in range(1, count + 1):
        cuts = range(-draw.randrange(SEQUENCE_TOKENS - 1), len(ids) - 1, SEQUENCE_TOKENS)
        for cut in draw.sample(cuts, len(cuts)):
            step += 1
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(1, step / 5)
            piece = torch.tensor(ids[max(0, cut) : cut + SEQUENCE_TOKENS + 1])
            logits = model(piece[None, :-1], use_cache=False).logits[0]
            torch.nn.functional.cross_entropy(logits, piece[1:]).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
        yield done


def trained(rows):
    """The test before training, and after each pass until p < 0.001."""
    reader, found = Quick(rows), []

    def test(done):
        result = detect_training_order(reader, rows[TRAINED])
        found.append({"passes": done, "backwards_p": result.details["backwards_p_value"], **figures(result)})
        print(found[-1], flush=True)
        return result.verdict == "detected" and result.p_value < 0.001

    test(0)
    for done in passes(reader, rows[TRAINED], MOST_PASSES, seed=1):
        if test(done):
            break
    return {"rows": len(rows[TRAINED]), "tests": found}


class Recorded(FunctionModel):
    """The model's score for every join of some rows, so that thousands of their orders can be tested."""

    def __init__(self, reader, rows):
        super().__init__(list)
        parts = list(zip(*ends_and_starts(rows), strict=True))
        (matrix,) = join_scores(reader, [parts], Cache(None))
        self._scores = {f"{parts[i][0]}\n{parts[j][1]}": score for (i, j), score in np.ndenumerate(matrix)}

    def log_probabilities(self, texts):
        return [np.array([self._scores[text]]) for text in texts]

    def check_scorable(self, texts, name):
        pass


@torch.no_grad()
def meanings(rows):
    """Of each question, by a model of which the check on neighbours knows nothing."""
    model, tokenizer = AutoModel.from_pretrained(EMBEDDER), AutoTokenizer.from_pretrained(EMBEDDER)
    vectors = [model(**tokenizer(row.partition("\n")[0], return_tensors="pt"))[0][0].mean(0) for row in rows]
    return torch.nn.functional.normalize(torch.stack(vectors)).numpy()


def chained(chosen, vectors):
    """Each row is followed by the nearest in meaning that is left."""
    order, left = chosen[:1], chosen[1:]
    while left:
        order.append(left.pop(int((vectors[left] @ vectors[order[-1]]).argmax())))
    return order


def unseen(all_rows):
    rows, draw = all_rows[UNSEEN], random.Random(1)
    vectors = meanings(rows)
    topics = KMeans(TOPICS, n_init=3, random_state=1).fit_predict(vectors)
    pool = [int(at) for topic in range(TOPICS) for at in np.flatnonzero(topics == topic)[:POOL_PER_TOPIC]]
    model = Recorded(Quick(all_rows), [rows[at] for at in pool])

    def by_topic(chosen):
        places = draw.sample(range(TOPICS), TOPICS)
        return sorted(chosen, key=lambda at: places[topics[at]])

    orders = {
        "shuffled": (list, 2000, 300),
        "sorted by length": (lambda chosen: sorted(chosen, key=lambda at: len(rows[at])), 100, 10),
        "sorted by topic": (by_topic, 200, 10),
        "each row followed by the nearest in meaning": (lambda chosen: chained(chosen, vectors), 100, 10),
    }
    found = {}
    for name, (arrange, draws, long_draws) in orders.items():
        results = [
            detect_training_order(model, [rows[at] for at in arrange(draw.sample(pool, DRAWN))]) for _ in range(draws)
        ]
        long = [[rows[at] for at in arrange(draw.sample(range(len(rows)), 300))] for _ in range(long_draws)]
        found[name] = {
            "rows": DRAWN,
            "pool": len(pool),
            "draws": draws,
            "withheld": sum(result.p_value is None for result in results),
            "p_within_alpha": sum(result.p_value is not None and result.p_value <= 0.05 for result in results),
            "accused": sum(result.verdict == "detected" for result in results),
            "draws_of_300": long_draws,
            "withheld_of_300": sum(pattern_in(some) is not None for some in long),
        }
    return found


if __name__ == "__main__":
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("gsm8k", type=Path, help="GSM8K's test.jsonl")
    table = gsm8k(arguments.parse_args().gsm8k)
    saved("order/trained", lambda: trained(table))
    saved("order/unseen", lambda: unseen(table))

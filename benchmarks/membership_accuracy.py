"""Membership scores and verdicts where the truth is known.

wikimia PATH       length32.jsonl of WikiMIA, on pythia-160m
booktection PATH   the DE-COP authors' recorded answers, through our statistics
decop-live PATH    a sample of arXivTection, on small instruction models
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from common import parser, saved
from scipy import stats

from hf_guard.backends.local.model import LocalModel
from hf_guard.membership.evaluation import evaluate_membership
from hf_guard.membership.methods.de_cop import questions as decop
from hf_guard.membership.scores import score_membership
from hf_guard.readers.booktection import read_passages
from hf_guard.stats import rank_p_value, roc_figures


def wikimia(path):
    def compute():
        rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
        texts, labels = [row["input"] for row in rows], [row["label"] for row in rows]
        methods = ["loss", "zlib", "min_k_prob", "min_k_plus_plus"]
        scores = score_membership("EleutherAI/pythia-160m", texts, methods=methods)
        return {method: evaluate_membership(scores[method], labels, texts=texts) for method in methods}

    saved("membership/wikimia", compute)


def booktection(path):
    table = pd.read_csv(path, dtype={"order": str})
    orders = ["".join(map(str, order)) for order in decop.ORDERS[24]]
    rotations = [orders.index("".join(map(str, order))) for order in decop.ORDERS[4]]
    # One passage has duplicate options, so its `order` column is unreliable: rows are in the order of `orders`.
    passages = table.iloc[::24]
    labels = passages.groupby("book").label.first()
    seen = labels.to_numpy() == 1

    def compute(model):
        answers = np.stack([table[model] == letter for letter in "ABCD"], 1).reshape(-1, 24, 4).astype(float)

        def by_book(kept):
            scores = decop.accuracies(answers[:, kept], decop.ORDERS[24][kept])
            return pd.Series(scores).groupby(passages.book.to_numpy())

        books = by_book(list(range(24)))
        means = books.mean().to_numpy()
        against_chance = books.apply(
            lambda s: stats.binomtest(round(s.sum() * 24), len(s) * 24, 0.25, "greater").pvalue
        )
        return {
            "accuracy_suspect": means[seen].mean(),
            "accuracy_unseen": means[~seen].mean(),
            "auc": roc_figures(means, labels)["auc"],
            "auc_4_rotations": roc_figures(by_book(rotations).mean(), labels)["auc"],
            "unseen_accused_against_chance": int((against_chance[~seen] < 0.01).sum()),
            "found_by_rank": np.mean([rank_p_value(score, means[~seen]) <= 0.05 for score in means[seen]]),
        }

    for model in ("chatgpt", "claude_2_1", "llama2_70b", "mistral_7b"):
        saved(f"membership/booktection-{model}", lambda model=model: compute(model))


def decop_live(path):
    ids, texts, options, labels = read_passages(path)
    table = pd.DataFrame({"ID": ids, "Label": labels})
    questions = [decop.Question((text, *others)) for text, others in zip(texts, options, strict=True)]

    def task_accuracy(name):
        return decop.check_task(LocalModel(name), questions[::34])

    models = ("HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small", "google/flan-t5-base")
    best = max(models, key=lambda name: saved(f"membership/task-{Path(name).name}", lambda: task_accuracy(name)))

    def compute():
        result = decop.score_decop(best, texts, options, permutations=4)
        papers = table.assign(score=result.scores).groupby("ID")[["score", "Label"]].mean()
        means = papers.groupby("Label").score.mean()
        return roc_figures(papers.score, papers.Label) | {
            "model": best,
            "accuracy_seen": means[1],
            "accuracy_unseen": means[0],
            "task_accuracy": result.task_accuracy,
            "letter_mass": result.letter_mass,
        }

    saved("membership/decop-live", compute)


if __name__ == "__main__":
    benchmarks = {"wikimia": wikimia, "booktection": booktection, "decop-live": decop_live}
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("benchmark", choices=benchmarks)
    arguments.add_argument("path", type=Path)
    chosen = arguments.parse_args()
    benchmarks[chosen.benchmark](chosen.path)

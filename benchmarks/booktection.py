"""The answers that DE-COP's authors recorded on BookTection, through our statistics."""

from pathlib import Path

import numpy as np
import pandas as pd
from common import parser, saved
from scipy import stats

from hf_guard.membership.methods.de_cop import questions as decop
from hf_guard.stats import rank_p_value, roc_figures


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


if __name__ == "__main__":
    arguments = parser(__doc__, wikitext=False)
    arguments.add_argument("answers", type=Path)
    booktection(arguments.parse_args().answers)

"""How well scores separate texts whose membership is known, beside what no model at all achieves."""

import re
import reprlib
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np

from hf_guard.checks import check_list, check_same_length, check_texts
from hf_guard.stats import roc_figures


def evaluate_membership(
    scores: Sequence[float | None], labels: Sequence[int], *, texts: Sequence[str]
) -> dict[str, Any]:
    """Measure how well scores separate texts whose membership is known, beside a baseline that uses no model.

    If the baseline is high too, the two groups differ in kind, and the AUC shows nothing about the model.

    Args:
        scores: One for each text, where higher means more likely seen. A text whose score is `None` is left out.
        labels: 1 for a text that the model has seen, and 0 for one that it has not.
        texts: The texts, for the baseline.

    Returns:
        A dictionary of `auc`, `auc_interval`, `tpr_at_1_percent_fpr`, `tpr_at_5_percent_fpr`, `distinguishable` (true
        also where the scores point the wrong way), `model_free_baseline` (the same figures for the better of two
        guesses from the texts alone) and `caveats`.

    Example:
        >>> hf_guard.evaluate_membership([0.9, 0.4, 0.5, 0.1], [1, 1, 0, 0], texts=texts[:4])["auc"]
        0.75
    """
    texts, scores = check_texts(texts, allow_empty=True), check_list(scores, "scores")
    seen = check_labels(labels, texts)
    check_same_length(scores=scores, labels=seen)
    kept = [row for row, score in enumerate(scores) if score is not None]
    texts, seen = [texts[row] for row in kept], [seen[row] for row in kept]
    if len(set(seen)) < 2:
        raise ValueError("The texts that have a score all have the same label. ROC figures need seen and unseen ones.")
    figures = roc_figures([scores[row] for row in kept], seen)
    baselines = [{"method": name, **roc_figures(guess, seen)} for name, guess in _guesses(texts, seen).items()]
    baseline = max(baselines, key=lambda row: row["auc"])
    caveats = []
    if baseline["auc_interval"][0] > 0.5:
        caveats.append(
            f"With no model, {baseline['method']} reaches AUC {baseline['auc']:.2f}. The two groups differ in kind, "
            "so a high AUC here does not show that the model remembers anything."
        )
    if figures["distinguishable"] and figures["auc"] < 0.5:
        caveats.append("The scores separate the groups the wrong way round. That is distinguishable, not private.")
    if (unseen := len(seen) - sum(seen)) < 100:
        caveats.append(f"Measuring 1% false positives takes 100 unseen texts. With {unseen}, that figure allows none.")
    return figures | {"model_free_baseline": baseline, "caveats": caveats}


def check_labels(labels: Sequence[Any], texts: Sequence[str]) -> list[int]:
    rows = check_each_label(labels, "labels")
    check_same_length(texts=texts, labels=rows)
    if len(set(rows)) < 2:
        raise ValueError("All labels are the same. ROC figures need both seen (1) and unseen (0) texts.")
    return rows


def check_each_label(labels: Any, name: str) -> list[int]:
    """From a list, an array or a tensor."""
    rows = [label.tolist() if hasattr(label, "tolist") else label for label in check_list(labels, name)]
    for row, label in enumerate(rows):
        if label not in (0, 1):
            raise ValueError(f"{name}[{row}] is {reprlib.repr(label)}. A label is 1 for seen or 0 for unseen.")
    return [int(label) for label in rows]


def _guesses(texts: Sequence[str], labels: Sequence[int]) -> dict[str, np.ndarray]:
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    years = np.array([_latest_year(text) for text in texts])
    guesses = {"the latest year mentioned": -np.nan_to_num(years)}
    if min(np.bincount(labels)) >= 5:
        words = HashingVectorizer(n_features=2**16, binary=True, alternate_sign=False).transform(texts)
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        classifier = LogisticRegression(C=10, class_weight="balanced", solver="liblinear")
        guesses["a cross-validated bag of words"] = cross_val_predict(
            classifier, words, np.array(labels), cv=folds, method="decision_function"
        )
    return guesses


def _latest_year(text: str) -> float:
    """NaN where the text mentions none."""
    years = map(int, re.findall(r"(?<![\d.,])(?:1[5-9]|20)\d\d(?!\d)", text))
    return max((year for year in years if year <= date.today().year + 1), default=np.nan)

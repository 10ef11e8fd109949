"""What the metric scripts share: the checks that `evaluate` leaves out, and the form of their results."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import evaluate

from hf_guard.checks import check_list, check_same_length, check_text, check_texts
from hf_guard.membership.evaluation import check_labels, evaluate_membership


class MembershipMetric(evaluate.Metric):
    """`evaluate` alone would split a bare string into characters, turn 3 into "3", and write the texts to disk."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options | {"keep_in_memory": options.get("num_process", 1) == 1})

    def compute(self, *, predictions: Any = None, references: Any = None, **options: Any) -> Any:
        """Score `predictions`, with any texts added before."""
        if references is not None:
            raise ValueError("This metric takes no references. Pass membership as labels=.")
        if (options.get("model") is None) == (options.get("model_id") is None):
            raise ValueError('Pass one of model= and model_id=, such as model="distilbert/distilgpt2".')
        options["model"] = options.pop("model_id", None) or options["model"]
        return super().compute(predictions=predictions, **options)

    def add_batch(self, *, predictions: Any = None, references: Any = None, **columns: Any) -> None:
        """Keep texts for the next `compute`."""
        texts = check_texts(predictions, "predictions")
        for name, rows in columns.items():
            columns[name] = [check_texts(row, f"{name}[{at}]") for at, row in enumerate(check_list(rows, name))]
        check_same_length(predictions=texts, **columns)
        super().add_batch(predictions=texts, **columns)

    def add(self, *, prediction: Any = None, reference: Any = None, **columns: Any) -> None:
        """Keep one text for the next `compute`."""
        text = check_text(columns.pop("predictions", prediction), "prediction")
        self.add_batch(predictions=[text], **{name: [row] for name, row in columns.items()})

    @staticmethod
    def _results(texts: Sequence[str], labels: Any, score: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        if labels is not None:
            check_labels(labels, texts)
        results = score()
        results["mean_score"] = fmean(results["scores"])
        if labels is None:
            return results
        figures = evaluate_membership(results["scores"], labels, texts=texts)
        return results | figures | {"caveats": [*results.get("caveats", ()), *figures["caveats"]]}

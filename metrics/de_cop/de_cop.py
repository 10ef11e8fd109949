"""DE-COP as an `evaluate` metric."""

from typing import Any

import datasets
import evaluate

import hf_guard
import hf_guard.hub.metric

_CITATION = "Duarte et al., DE-COP: Detecting Copyrighted Content in Language Models Training Data, ICML 2024"
_INPUTS = """
Args:
    predictions: The verbatim passages.
    paraphrases: Three for each passage, such as from `hf_guard.paraphrase`.
    model, model_id: A Hub id, a folder, a loaded model or an `hf_guard.OpenAIEndpoint`. Give one of the two.
    labels: 1 for seen and 0 for unseen, for ROC figures beside a model-free baseline.
    tokenizer, title, author, permutations, calibration_texts, calibration_paraphrases: As in `hf_guard.score_decop`.
Returns:
    scores: Per passage, the share of orders in which the model chose it. Unseen text also scores above 0.25.
    mean_score: Their mean.
    unanswered, can_do_task, task_accuracy, letter_mass, caveats: As in `hf_guard.DecopResult`.
"""
_RETURNED = ("scores", "unanswered", "can_do_task", "task_accuracy", "letter_mass", "caveats")


class DeCop(hf_guard.hub.metric.MembershipMetric):
    def _info(self) -> Any:
        text = datasets.Value("string")
        return evaluate.MetricInfo(
            description="How often a model picks a passage out from three paraphrases of it.",
            citation=_CITATION,
            inputs_description=_INPUTS,
            features=datasets.Features({"predictions": text, "paraphrases": datasets.List(text)}),
        )

    def _compute(
        self,
        predictions: list[str],
        paraphrases: list[list[str]],
        model: Any,
        labels: list[int] | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        def score() -> dict[str, Any]:
            result = hf_guard.score_decop(model, predictions, paraphrases, **options).to_dict()
            return {name: result[name] for name in _RETURNED}

        return self._results(predictions, labels, score)

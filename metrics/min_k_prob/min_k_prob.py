"""Min-K% Prob as an `evaluate` metric."""

from typing import Any

import datasets
import evaluate

import hf_guard
import hf_guard.hub.metric

_CITATION = "Shi et al., Detecting Pretraining Data from Large Language Models, ICLR 2024"
_INPUTS = """
Args:
    predictions: The texts.
    model, model_id: A Hub id, a folder, a loaded model or an `hf_guard.OpenAIEndpoint` under vLLM. Give one of the two.
    tokenizer: If the model has none of its own.
    k: The share of least likely tokens to average.
    method: Another score of `hf_guard.score_membership`, such as "min_k_plus_plus".
    reference_model: For the method "reference".
    labels: 1 for seen and 0 for unseen, for ROC figures beside a model-free baseline.
Returns:
    scores: One per text. Higher means more likely seen.
    mean_score: Their mean.
"""


class MinKProb(hf_guard.hub.metric.MembershipMetric):
    def _info(self) -> Any:
        return evaluate.MetricInfo(
            description="The mean log-probability of a text's least likely tokens.",
            citation=_CITATION,
            inputs_description=_INPUTS,
            features=datasets.Features({"predictions": datasets.Value("string")}),
        )

    def _compute(
        self,
        predictions: list[str],
        model: Any,
        tokenizer: Any = None,
        k: float = 0.2,
        method: str = "min_k_prob",
        reference_model: Any = None,
        labels: list[int] | None = None,
    ) -> dict[str, Any]:
        def score() -> dict[str, Any]:
            scores = hf_guard.score_membership(
                model, predictions, tokenizer=tokenizer, methods=[method], k=k, reference_model=reference_model
            )
            return {"scores": scores[method]}

        return self._results(predictions, labels, score)

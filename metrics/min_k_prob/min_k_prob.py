"""Min-K% Prob as an `evaluate` metric."""

from typing import Any

import datasets
import evaluate

import hf_guard.hub.metric

_CITATION = "Shi et al., Detecting Pretraining Data from Large Language Models, ICLR 2024"
_INPUTS = """
Args:
    predictions: The texts.
    references, labels: 1 for seen and 0 for unseen, for ROC figures beside a model-free baseline. Give one or neither.
    model, model_id: A Hub id, a folder, a loaded model, a pipeline or an `hf_guard.OpenAIEndpoint` under vLLM.
    tokenizer: If the model has none of its own.
    k: The share of least likely tokens to average.
    method: Another score of `hf_guard.score_membership`, such as "min_k_plus_plus". With a list of them, each key of
        the result starts with a method's name.
    reference_model: For the methods "reference", "trimmed_reference" and "ez_mia".
    batch_size: The most texts in one forward pass.
    scalars_only: Return only numbers, as Trainer logs them. Caveats become warnings.
Returns:
    scores: One per text. Higher means more likely seen. A text of under two tokens gets None.
    mean_score: Their mean.
    auc, and more: With labels, as in `hf_guard.evaluate_membership`.
"""


class MinKProb(hf_guard.hub.metric.MembershipMetric):
    metric_name = "min_k_prob"

    def _info(self) -> Any:
        return evaluate.MetricInfo(
            description="The mean log-probability of a text's least likely tokens.",
            citation=_CITATION,
            inputs_description=_INPUTS,
            features=datasets.Features({"predictions": datasets.Value("string"), "references": datasets.Value("int8")}),
        )

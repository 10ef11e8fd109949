"""DE-COP as an `evaluate` metric."""

from typing import Any

import datasets
import evaluate

import hf_guard.hub.metric

_CITATION = "Duarte et al., DE-COP: Detecting Copyrighted Content in Language Models Training Data, ICML 2024"
_INPUTS = """
Args:
    predictions: The verbatim passages.
    paraphrases: Three for each passage. If you give none, they are written.
    paraphraser: The instruction model or endpoint that writes them. By default, `model` itself.
    references, labels: 1 for seen and 0 for unseen, for ROC figures beside a model-free baseline. Give one or neither.
    model, model_id: A Hub id, a folder, a loaded model, a pipeline or an `hf_guard.OpenAIEndpoint`.
    tokenizer, title, author, permutations, calibration_texts, calibration_paraphrases, cache_dir: As in
        `hf_guard.score_decop`.
    batch_size: The most texts in one forward pass.
    scalars_only: Return only numbers, as Trainer logs them. Caveats become warnings.
Returns:
    scores: Per passage, the share of orders in which the model chose it. Unseen text also scores above 0.25. A passage
        for which three usable paraphrases could not be written gets None.
    mean_score: Their mean.
    paraphrases: Where any were written, so that you can read them and pass them another time.
    unanswered, can_do_task, task_accuracy, letter_mass, caveats: As in `hf_guard.DecopResult`.
    auc, and more: With labels, as in `hf_guard.evaluate_membership`.
"""


class DeCop(hf_guard.hub.metric.MembershipMetric):
    metric_name = "de_cop"

    def _info(self) -> Any:
        text, label = datasets.Value("string"), datasets.Value("int8")
        return evaluate.MetricInfo(
            description="How often a model picks a passage out from three paraphrases of it.",
            citation=_CITATION,
            inputs_description=_INPUTS,
            features=datasets.Features({"predictions": text, "references": label, "paraphrases": datasets.List(text)}),
        )

"""What the metric scripts share: labels, options, results, and the checks that `evaluate` leaves out."""

import inspect
import warnings
from collections import defaultdict
from collections.abc import Sequence
from numbers import Real
from statistics import fmean
from typing import Any, ClassVar

import evaluate

from hf_guard.checks import check_count, check_list, check_same_length, check_texts
from hf_guard.hub.metric_scores import SCORERS, Scored
from hf_guard.membership.evaluation import check_each_label, check_labels, evaluate_membership

_OPTIONS_OF = {name: [*inspect.getfullargspec(scorer).kwonlyargs, "scalars_only"] for name, scorer in SCORERS.items()}
_OPTIONS = {"model_id"}.union(*_OPTIONS_OF.values())
_COLUMNS = ("references", "labels", "paraphrases")


class MembershipMetric(evaluate.Metric):
    """`evaluate` alone would split a bare string into characters, turn 3 into "3", and write the texts to disk.

    `evaluate.combine` hands each metric the arguments of all, so each passes over those of the other.
    """

    metric_name: ClassVar[str]

    def __init__(self, **arguments: Any) -> None:
        """Options given to `evaluate.load` hold for every `compute`. Its `cache_dir` is evaluate's own."""
        self._loaded_with = {name: arguments.pop(name) for name in _OPTIONS if name in arguments.keys() - {"cache_dir"}}
        super().__init__(**arguments | {"keep_in_memory": arguments.get("num_process", 1) == 1})

    def compute(self, *, predictions: Any = None, **arguments: Any) -> Any:
        """Score `predictions`, with any texts added before."""
        columns = {name: arguments.pop(name) for name in _COLUMNS if name in arguments}
        options = self._checked_options(arguments)
        labels = _labels(columns)
        if predictions is not None:
            predictions = check_list(predictions, "predictions")
            is_for_all_batches = labels is not None and len(labels) > len(predictions)
            own_labels, labels = (None, labels) if is_for_all_batches else (labels, None)
            self.add_batch(predictions=predictions, references=own_labels, paraphrases=columns.get("paraphrases"))
        elif columns.get("paraphrases") is not None:
            raise ValueError("Give paraphrases= in the same call as their predictions=.")
        if self.num_process == 1 and not len(self):
            raise ValueError("There is no text to score. Pass predictions=, or call add_batch first.")
        return super().compute(labels=labels, **options)

    def add_batch(self, *, predictions: Any = None, **columns: Any) -> None:
        """Keep texts, and any labels, for the next `compute`."""
        if unknown := [name for name in columns if name not in _COLUMNS]:
            raise TypeError(f"add_batch takes texts, labels and paraphrases. Give {unknown[0]}= to compute.")
        batch: dict[str, list[Any]] = {"predictions": check_texts(predictions, "predictions", allow_empty=True)}
        if (labels := _labels(columns)) is not None:
            batch["references"] = labels
        if "paraphrases" in self.features and columns.get("paraphrases") is not None:
            rows = enumerate(check_list(columns["paraphrases"], "paraphrases"))
            batch["paraphrases"] = [check_texts(row, f"paraphrases[{at}]") for at, row in rows]
        check_same_length(**batch)
        super().add_batch(**{name: batch.get(name, [None] * len(batch["predictions"])) for name in self.features})

    def add(self, *, prediction: Any = None, reference: Any = None, label: Any = None, **cells: Any) -> None:
        """Keep one text, and any label, for the next `compute`."""
        cells = {"predictions": prediction, "references": reference, "labels": label} | cells
        self.add_batch(**{name: [cell] for name, cell in cells.items() if cell is not None or name == "predictions"})

    def _compute(self, predictions: list[str], references: list[Any], labels: Any, **options: Any) -> dict[str, Any]:
        """`references` came with the batches, and `labels` with `compute`."""
        if unlabelled := references.count(None):
            if unlabelled < len(references):
                raise ValueError(f"{unlabelled:,} of {len(references):,} texts came with no label. Label all or none.")
        elif labels is not None:
            raise ValueError("The labels came with the batches and again with compute. Give them once.")
        else:
            labels = references
        if labels is not None:
            check_labels(labels, predictions)
        scalars_only = options.pop("scalars_only", False)
        results, caveats = _results(SCORERS[self.metric_name](predictions, **options), predictions, labels)
        if not scalars_only:
            return results | ({"caveats": caveats} if caveats or labels is not None else {})
        for caveat in caveats:
            warnings.warn(caveat, stacklevel=2)  # Python shows each once, however often a trainer evaluates
        return _scalars(results)

    def _checked_options(self, given: dict[str, Any]) -> dict[str, Any]:
        own = _OPTIONS_OF[self.metric_name]
        if unknown := [name for name in given if name not in _OPTIONS]:
            raise TypeError(f"{self.metric_name} has no option {unknown[0]!r}. It takes labels, {', '.join(own)}.")
        options = _with_one_model(self._loaded_with) | _with_one_model(given)
        if "model" not in options:
            raise ValueError('Pass model= or model_id=, such as model="distilbert/distilgpt2".')
        if "batch_size" in options:
            check_count(options["batch_size"], "batch_size")
        return {name: value for name, value in options.items() if name in own}


def _with_one_model(options: dict[str, Any]) -> dict[str, Any]:
    """Without those that are `None`, and with `model_id` as `model`."""
    options = {name: value for name, value in options.items() if value is not None}
    if "model_id" in options:
        if "model" in options:
            raise ValueError("Pass only one of model= and model_id=.")
        options["model"] = options.pop("model_id")
    return options


def _labels(columns: dict[str, Any]) -> list[int] | None:
    """`references` is evaluate's word for them."""
    names = [name for name in ("references", "labels") if columns.get(name) is not None]
    if len(names) > 1:
        raise ValueError("references= and labels= are the same thing. Pass one of them.")
    return check_each_label(columns[names[0]], names[0]) if names else None


def _results(scored: Scored, texts: Sequence[str], labels: Sequence[int] | None) -> tuple[dict[str, Any], list[str]]:
    """What a metric returns, and its caveats."""
    results: dict[str, Any] = {}
    shared, caveats = dict(scored.details), list(scored.caveats)
    methods_by_caveat = defaultdict(list)
    for prefix, scores in scored.scores.items():
        own: dict[str, Any] = {"scores": list(scores), "mean_score": fmean(s for s in scores if s is not None)}
        if labels is not None:
            own |= evaluate_membership(scores, labels, texts=texts)
            shared["model_free_baseline"] = own.pop("model_free_baseline")
            for caveat in own.pop("caveats"):
                methods_by_caveat[caveat].append(prefix.removesuffix("_"))
        results |= {prefix + name: value for name, value in own.items()}
    for caveat, methods in methods_by_caveat.items():
        caveats.append(caveat if len(methods) == len(scored.scores) else f"{', '.join(methods)}: {caveat}")
    return results | shared, caveats


def _scalars(results: dict[str, Any]) -> dict[str, float]:
    scalars = {}
    for name, value in results.items():
        if isinstance(value, Real):
            scalars[name] = float(value)
        elif name.endswith("auc_interval"):
            stem = name.removesuffix("interval")
            scalars[f"{stem}low"], scalars[f"{stem}high"] = value
        elif name == "model_free_baseline":
            scalars["model_free_auc"] = value["auc"]
    return scalars

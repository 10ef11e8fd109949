"""Scores from token probabilities. Higher always means more likely seen."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_guard.backends.local import LocalModel, open_local, open_reference, target_log_probability
from hf_guard.checks import check_choice, check_fraction, check_list, check_text, check_texts
from hf_guard.results import TokenScores, provenance

SCORE_METHODS = ("min_k_prob", "min_k_plus_plus", "loss", "zlib", "lowercase", "reference")
_TEXTS_PER_BLOCK = 1024


def score_membership(
    model: Any,
    texts: Sequence[str],
    *,
    tokenizer: Any = None,
    methods: Sequence[str] = ("min_k_prob",),
    k: float = 0.2,
    reference_model: Any = None,
) -> dict[str, list[float]]:
    """Score each text by each method. A score means nothing alone: `detect_training_data` gives a verdict.

    Args:
        methods: Any of `min_k_prob`, `min_k_plus_plus`, `loss`, `zlib`, `lowercase` and `reference`.
        k: The share of least likely tokens that the two Min-K% methods average.
        reference_model: For `reference`. A PEFT model defaults to itself with the adapter off.

    Example:
        score_membership("distilbert/distilgpt2", ["Call me Ishmael."], methods=["min_k_prob", "zlib"])
    """
    texts, methods = check_texts(texts), check_methods(methods, SCORE_METHODS)
    check_fraction(k, "k", allow_one=True)
    local = open_local(model, tokenizer)
    reference = reference_for(local, reference_model) if "reference" in methods else None
    check_scorable(local, texts)
    if reference:
        check_scorable(reference, texts)
    if "lowercase" in methods:
        check_scorable(local, [text.lower() for text in texts], "lower-cased texts[{}]".format)
    scores: dict[str, list[float]] = {method: [] for method in methods}
    for start in range(0, len(texts), _TEXTS_PER_BLOCK):
        block = _score_block(local, reference, texts[start : start + _TEXTS_PER_BLOCK], methods, k)
        for method in methods:
            scores[method] += block[method].tolist()
    return scores


def score_tokens(model: Any, text: str, *, tokenizer: Any = None) -> TokenScores:
    """Each token's span in `text` and its log-probability."""
    check_text(text, "text")
    local = open_local(model, tokenizer)
    check_scorable(local, [text])
    ids, spans = local.encode_with_spans(text)
    values = [None, *local.read([ids])[0][:, 0].tolist()]
    shown = [place for place, (start, end) in enumerate(spans) if end > start or place > 0]  # not an added BOS
    return TokenScores(
        text=text,
        spans=[spans[place] for place in shown],
        log_probabilities=[values[place] for place in shown],
        provenance=provenance(model=local._describe()),
    )


def check_methods(methods: Sequence[str], known: Sequence[str]) -> list[str]:
    chosen = list(dict.fromkeys(check_list([methods] if isinstance(methods, str) else methods, "methods")))
    for method in chosen:
        check_choice(method, "method", known)
    return chosen


def check_scorable(local: LocalModel, texts: Sequence[str], name: Callable[[int], str] = "texts[{}]".format) -> None:
    for start in range(0, len(texts), _TEXTS_PER_BLOCK):
        for row, ids in enumerate(local.encode(texts[start : start + _TEXTS_PER_BLOCK]), start):
            if len(ids) < 2:
                raise ValueError(
                    f"{name(row)} is a single token, and a text's first token has no probability. "
                    "Remove it or use a longer text."
                )


def reference_for(local: LocalModel, reference_model: Any) -> LocalModel:
    if reference_model is not None:
        return open_reference(reference_model, local.tokenizer)
    if not local.has_adapter:
        raise ValueError('The "reference" method needs reference_model=, a model that has not seen the texts.')
    return local.without_adapter()


def lowest_mean(values: np.ndarray, k: float) -> float:
    return float(np.sort(values)[: max(1, int(k * len(values)))].mean(dtype=np.float64))


def _with_standardised(logits: Tensor, targets: Tensor) -> Tensor:
    """Columns: the target's log-probability, and the same in deviations from the mean of `log p` under `p`."""
    log_p = logits.log_softmax(-1)
    target, p = log_p.gather(1, targets[:, None]), log_p.exp()
    log_p.clamp_(min=-1e4)  # a banned token has p = 0, and 0 * inf is NaN
    mean = torch.linalg.vecdot(p, log_p)[:, None]
    variance = torch.linalg.vecdot(p, log_p.sub_(mean).square_())[:, None]
    return torch.cat([target, (target - mean) / variance.clamp(min=1e-12).sqrt()], 1)


def _losses(rows: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([row[:, 0].mean(dtype=np.float64) for row in rows])


def _score_block(
    local: LocalModel, reference: LocalModel | None, texts: Sequence[str], methods: Sequence[str], k: float
) -> dict[str, np.ndarray]:
    standardise = "min_k_plus_plus" in methods
    rows = local.read(local.encode(texts), _with_standardised if standardise else target_log_probability)
    loss = _losses(rows)
    scores = {"loss": loss, "min_k_prob": np.array([lowest_mean(row[:, 0], k) for row in rows])}
    if standardise:
        scores["min_k_plus_plus"] = np.array([lowest_mean(row[:, 1], k) for row in rows])
    if "zlib" in methods:
        scores["zlib"] = loss / [len(zlib.compress(text.encode())) for text in texts]
    if "lowercase" in methods:
        lowered = _losses(local.read(local.encode([text.lower() for text in texts])))
        scores["lowercase"] = lowered / np.minimum(loss, -1e-12)
    if reference:
        scores["reference"] = loss - _losses(reference.read(reference.encode(texts)))
    return scores

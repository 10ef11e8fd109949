"""DRW in a classifier's forward pass."""

from typing import Any

import torch
from torch.utils.hooks import RemovableHandle

from hf_guard.aliases import LoadedModel
from hf_guard.watermark.drw.evidence import MarkingHook, is_marked
from hf_guard.watermark.drw.scheme import drw_of
from hf_guard.watermark.key import Key

_MARGIN = 1.03


class _Mark(MarkingHook):
    def __init__(self, key: Key, hard_labels: bool) -> None:
        self.scheme, draws = drw_of(key)
        self._tables, self._hard_labels = self.scheme.tables(draws), hard_labels

    def __call__(self, model: LoadedModel, args: tuple[Any, ...], kwargs: dict[str, Any], output: Any) -> Any:
        ids = kwargs.get("input_ids", args[0] if args else None)
        if ids is None:
            raise ValueError("DRW hashes the input's words. Call the model with input_ids, not inputs_embeds.")
        place = 0 if kwargs.get("labels") is None else 1
        logits = output[place]
        ids = ids.to(logits.device)
        if logits.ndim == 3:  # a tagger hashes each token, and a classifier the whole input
            ids = ids[..., None]
        elif (mask := kwargs.get("attention_mask")) is not None:
            ids = ids.masked_fill(mask.to(ids.device) == 0, len(self.scheme.vocabulary.words) - 1)
        z, applies = self.scheme.signal(self._tables, ids)
        target, epsilon, classes = self.scheme.target, self.scheme.parameters["epsilon"], logits.shape[-1]
        is_target = torch.arange(classes, device=logits.device) == target
        added = torch.where(is_target, 1 + z[..., None], (1 - z[..., None]) / (classes - 1))
        marked = (logits.float().softmax(-1) + epsilon * added) / (1 + 2 * epsilon)  # the paper's `y`
        top = logits.argmax(-1)
        if self.scheme.keeps_top_label and not self._hard_labels:
            best, runner_up = marked.topk(2).values.unbind(-1)
            # The margin is for half precision, in which a near tie could still turn.
            applies = applies & (marked.argmax(-1) == top) & (best > _MARGIN * runner_up)
            # Elsewhere the mark would lift the target from nowhere to second place.
            applies = applies & (logits.topk(2).indices == target).any(-1)
        else:
            applies = applies & (top == target)
        if self._hard_labels:  # a sample, by the exponential race
            marked = marked / torch.empty_like(marked).exponential_()
        new = torch.where(applies[..., None], marked.clamp(min=1e-30).log(), logits)
        if self._hard_labels:
            new = torch.full_like(new, -1e4).scatter_(-1, new.argmax(-1, keepdim=True), 0.0)
        if isinstance(output, tuple):
            return (*output[:place], new.to(logits.dtype), *output[place + 1 :])
        output.logits = new.to(logits.dtype)
        return output


def watermark_classifier(model: LoadedModel, key: Key, *, hard_labels: bool = False) -> RemovableHandle:
    """Mark the outputs of a text classifier or a token tagger, and so of any `pipeline` over it.

    The weights do not change and `save_pretrained` does not save the mark: call this wherever the model is served.
    Where the target is one of the two likeliest classes, scores move by up to `2 epsilon / (1 + 2 epsilon)`, which is
    0.29 by default. So set any threshold on scores again, on the marked model.

    Args:
        model: A loaded classifier or tagger that picks one class. For a pipeline, its `.model`.
        key: From `WatermarkKey.for_drw`.
        hard_labels: For an API that returns only a label. Inputs of the target class get a label sampled from the
            marked probabilities, so **some answers change**, and every output becomes one-hot.

    Returns:
        A handle whose `remove()` ends the marking. It also works in a `with` statement.

    Raises:
        ValueError: If the model is already marked, or has other classes than the key.

    Example:
        >>> from transformers import pipeline
        >>> classify = pipeline("text-classification", "my-model")
        >>> key = hf_guard.WatermarkKey.for_drw(classify.model)
        >>> with hf_guard.watermark_classifier(classify.model, key):
        ...     marked = classify("A fine film.")
        >>> marked[0]["label"] == classify("A fine film.")[0]["label"]
        True
    """
    mark = _Mark(key, hard_labels)
    classes = len(mark.scheme.labels)
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a loaded classifier, such as a pipeline's .model, not {type(model).__name__}.")
    config: Any = model.config
    if config.num_labels != classes or config.problem_type == "multi_label_classification":
        raise ValueError(
            f"The key is for a model that picks one of {classes} classes, and this is not one. "
            "Make a key with WatermarkKey.for_drw(model); multi-label models cannot be marked."
        )
    if is_marked(model):
        raise ValueError("The model is already marked. Call remove() on the earlier handle first.")
    return model.register_forward_hook(mark, with_kwargs=True)

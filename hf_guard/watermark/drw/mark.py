"""DRW in a classifier's forward pass."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.hooks import RemovableHandle

from hf_guard.watermark.drw.evidence import MarkingHook, is_marked
from hf_guard.watermark.drw.scheme import Drw
from hf_guard.watermark.key import Draws, Key
from hf_guard.watermark.processor import Tables, lookup


def mix(probabilities: Tensor, z: Tensor, target: int, epsilon: float) -> Tensor:
    """The paper's `y` for `probabilities` `[..., classes]` and `z` `[..., 1]`."""
    classes = probabilities.shape[-1]
    is_target = torch.arange(classes, device=probabilities.device) == target
    return (probabilities + epsilon * torch.where(is_target, 1 + z, (1 - z) / (classes - 1))) / (1 + 2 * epsilon)


class _Mark(MarkingHook):
    def __init__(self, scheme: Drw, draws: Draws, hard_labels: bool) -> None:
        words = scheme.vocabulary.words
        self._target, self._epsilon = scheme.parameters.target_label, scheme.parameters.epsilon
        self._hard_labels = hard_labels
        is_word = torch.tensor([bool(word) for word in words])
        self._tables = Tables(
            torch.tensor(scheme.signal(draws, words)).float(), torch.tensor(scheme.selected(draws, words)), is_word
        )

    def __call__(self, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any], output: Any) -> Any:
        ids = kwargs.get("input_ids", args[0] if args else None)
        if ids is None:
            raise ValueError("DRW hashes the input's words. Call the model with input_ids, not inputs_embeds.")
        place = 0 if kwargs.get("labels") is None else 1
        logits = output[place]
        ids = ids.to(logits.device)
        signals, chosen, is_word = self._tables.on(logits.device)
        if logits.ndim == 2:  # a classifier hashes the first word; a tagger, each token
            real = lookup(is_word, ids)
            if (mask := kwargs.get("attention_mask")) is not None:
                real = real & mask.to(real.device).bool()
            ids = ids.gather(1, real.int().argmax(1, keepdim=True))[:, 0]
        marked = mix(logits.float().softmax(-1), lookup(signals, ids)[..., None], self._target, self._epsilon)
        if self._hard_labels:  # a sample, by the exponential race
            marked = marked / torch.empty_like(marked).exponential_()
        applies = lookup(chosen, ids) & (logits.argmax(-1) == self._target)
        new = torch.where(applies[..., None], marked.clamp(min=1e-30).log(), logits)
        if self._hard_labels:
            new = torch.full_like(new, -1e4).scatter_(-1, new.argmax(-1, keepdim=True), 0.0)
        if isinstance(output, tuple):
            return (*output[:place], new.to(logits.dtype), *output[place + 1 :])
        output.logits = new.to(logits.dtype)
        return output


def watermark_classifier(model: Any, key: Key, *, hard_labels: bool = False) -> RemovableHandle:
    """Mark the outputs of a text classifier or a token tagger, and so of any `pipeline` over it.

    The weights do not change and `save_pretrained` does not save the mark: call this wherever the model is served.

    Args:
        key: From `WatermarkKey.for_drw`.
        hard_labels: For an API that returns only a label. Marked inputs get a label sampled from the marked
            probabilities, which changes far more answers than soft labels do, and every output becomes one-hot.

    Returns:
        A handle whose `remove()` ends the marking. It also works in a `with` statement.
    """
    scheme, draws = Drw.of(key)
    classes = len(scheme.parameters.labels)
    if not isinstance(model, torch.nn.Module):
        raise TypeError(
            f"model must be a loaded classifier, not {type(model).__name__}. For a pipeline, use its .model."
        )
    config: Any = model.config
    if config.num_labels != classes or config.problem_type == "multi_label_classification":
        raise ValueError(
            f"The key is for a model that picks one of {classes} classes, and this is not one. "
            "Make a key with WatermarkKey.for_drw(model); multi-label models cannot be marked."
        )
    if is_marked(model):
        raise ValueError("The model is already marked. Call remove() on the earlier handle first.")
    return model.register_forward_hook(_Mark(scheme, draws, hard_labels), with_kwargs=True)

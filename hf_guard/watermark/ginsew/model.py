"""GINSEW in everything that a model writes."""

from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, GenerationMixin, LogitNormalization, LogitsProcessor, LogitsProcessorList

from hf_guard.aliases import LoadedModel
from hf_guard.watermark.ginsew.marker import Request
from hf_guard.watermark.ginsew.processor import GINSEWLogitsProcessor, UniformMarker
from hf_guard.watermark.ginsew.scheme import Ginsew
from hf_guard.watermark.key import Key
from hf_guard.watermark.processor import check_vocabulary, read_caller

# `generate` and continuous batching both get their processors from this method, whichever config they are given. A
# mark in the model's generation config would be skipped by `generate_batch(generation_config=...)`, and be saved.
_BUILDS_PROCESSORS = "_get_logits_processor"


class _AfterTheWarpers(LogitsProcessor):
    supports_continuous_batching = True

    def __init__(self, mark: UniformMarker, request: Request) -> None:
        self._mark, self._request = mark, request

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if input_ids.ndim == 1:  # continuous batching gives each row's last token alone
            return self._mark(input_ids[:, None], scores, self._request)
        if input_ids.shape[1] == 0 or read_caller(self).is_drafting:
            return scores
        return self._mark(input_ids, scores, self._request)


class ModelMark(AbstractContextManager["ModelMark"]):
    """The handle that `watermark_model` returns. It holds the key, and its `repr` shows nothing of it."""

    def __init__(self, writer: LoadedModel, key: Key) -> None:
        self._writer, self._mark = writer, UniformMarker(key)

    def __call__(self, generation_config: GenerationConfig, *args: Any, **kwargs: Any) -> LogitsProcessorList:
        """The model's own processors, and then the mark."""
        build = getattr(type(self._writer), _BUILDS_PROCESSORS)
        processors = list(build(self._writer, generation_config, *args, **kwargs))
        if any(isinstance(one, GINSEWLogitsProcessor) for one in processors):
            raise ValueError("watermark_model already marks this model. Leave GINSEWLogitsProcessor out.")
        is_greedy = not generation_config.do_sample or generation_config.top_k == 1
        mark = _AfterTheWarpers(self._mark, Request.greedy() if is_greedy else Request())
        ends_by_normalising = bool(processors) and isinstance(processors[-1], LogitNormalization)
        processors.insert(-1 if ends_by_normalising else len(processors), mark)
        return LogitsProcessorList(processors)

    def remove(self) -> None:
        if vars(self._writer).get(_BUILDS_PROCESSORS) is self:
            delattr(self._writer, _BUILDS_PROCESSORS)
            self._writer.destroy_cached_continuous_batching_manager()

    def __exit__(self, *_: object) -> None:
        self.remove()


def watermark_model(model: LoadedModel, key: Key) -> ModelMark:
    """Mark all that a model writes from now on: through `generate`, any pipeline over it, or `generate_batch`.

    The mark follows the sampling settings of each call. The weights and the configs do not change, and
    `save_pretrained` does not save the mark: call this wherever the model is served, and before you start a continuous
    batching manager of your own. Continuous batching shows the mark only the last token, so there it cannot leave
    alone the words that came before.

    Args:
        model: A loaded text generator, or a PEFT model around one. For a pipeline, its `.model`.
        key: From `WatermarkKey.for_ginsew`.

    Returns:
        A handle whose `remove()` ends the marking. It also works in a `with` statement.

    Raises:
        ValueError: If the model is already marked, or the key was made for another tokenizer.

    Example:
        >>> key = hf_guard.WatermarkKey.for_ginsew("my-model")
        >>> inputs = tokenizer("The history of the bicycle", return_tensors="pt")
        >>> with hf_guard.watermark_model(model, key):
        ...     output = model.generate(**inputs, do_sample=True, max_new_tokens=20)
    """
    scheme, _ = Ginsew.of(key)
    modules = model.modules() if isinstance(model, torch.nn.Module) else ()
    writer = next((module for module in modules if isinstance(module, GenerationMixin)), None)
    if writer is None or not hasattr(writer, _BUILDS_PROCESSORS):
        raise TypeError(
            f"model must be a loaded model that generates text, not {type(model).__name__}. For a pipeline, use its "
            ".model, and for a classifier, watermark_classifier."
        )
    if _BUILDS_PROCESSORS in vars(writer):
        raise ValueError("The model is already marked. Call remove() on the earlier handle first.")
    check_vocabulary(scheme.vocabulary, writer.config.get_text_config(decoder=True).vocab_size, writer)
    handle = ModelMark(writer, key)
    setattr(writer, _BUILDS_PROCESSORS, handle)
    writer.destroy_cached_continuous_batching_manager()  # it has its processors already
    return handle

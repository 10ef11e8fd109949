"""Turn whatever a user passes as a model into a back end."""

import sys

import torch

from hf_guard.aliases import ModelLike, TokenizerLike
from hf_guard.backends.abilities import Ability, Generates, GivesLogits, require
from hf_guard.backends.cache import Cache
from hf_guard.backends.function import FunctionModel
from hf_guard.backends.local.adapters import adapter_base, is_peft
from hf_guard.backends.local.loading import is_name, load_tokenizer, name_of
from hf_guard.backends.local.model import LocalModel
from hf_guard.backends.remote.endpoint import OpenAIEndpoint, open_endpoint
from hf_guard.files import PathLike


def open_model(
    model: ModelLike,
    tokenizer: TokenizerLike = None,
    cache_dir: PathLike | None = None,
    *,
    batch_size: int | None = None,
) -> Generates:
    """`cache_dir` and `batch_size`, the most texts in one pass, are for a local model. An endpoint has its own."""
    model, tokenizer = _out_of_pipeline(model, tokenizer)
    if _has_weights(model):
        cache = None if cache_dir is None else Cache(cache_dir)
        return LocalModel(model, tokenizer, cache=cache, batch_size=batch_size)
    if isinstance(model, OpenAIEndpoint):
        return open_endpoint(model)
    if isinstance(model, Generates):
        return model
    if callable(model):
        return FunctionModel(model)
    raise TypeError(
        f"A model is a Hub id, a folder, a loaded model, a pipeline or an OpenAIEndpoint, not {type(model).__name__}."
    )


def open_with(ability: type[Ability], model: ModelLike, tokenizer: TokenizerLike, purpose: str) -> Ability:
    return require(open_model(model, tokenizer), ability, purpose)


def open_beside(first: Generates | None, model: ModelLike, tokenizer: TokenizerLike = None) -> Generates:
    """A second model, with its own tokenizer where it has one, and otherwise with the first one's or `tokenizer`."""
    batch_size = first.batch_size if isinstance(first, LocalModel) else None
    if not _has_weights(model):
        return open_model(model, batch_size=batch_size)
    tokenizer = first.tokenizer if isinstance(first, GivesLogits) else tokenizer
    try:
        tokenizer = load_tokenizer(model)
    except ValueError:
        if tokenizer is None:
            raise
    return LocalModel(model, tokenizer, batch_size=batch_size)


def is_adapter(model: ModelLike) -> bool:
    """Whether it is a PEFT adapter, which can be switched off. No weights are loaded."""
    model, _ = _out_of_pipeline(model, None)
    if is_name(model):
        return adapter_base(name_of(model)) is not None
    return model.has_adapter if isinstance(model, LocalModel) else is_peft(model)


def _out_of_pipeline(model: ModelLike, tokenizer: TokenizerLike) -> tuple[ModelLike, TokenizerLike]:
    pipelines = sys.modules.get("transformers.pipelines")  # slow to import, and whoever has a pipeline has done so
    if pipelines and isinstance(model, pipelines.Pipeline):
        own = model.tokenizer or getattr(model.processor, "tokenizer", None)
        return model.model, own if tokenizer is None else tokenizer
    return model, tokenizer


def _has_weights(model: ModelLike) -> bool:
    return is_name(model) or isinstance(model, torch.nn.Module)

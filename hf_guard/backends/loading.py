"""Turn a Hub id, a folder or a loaded object into a model, a config or a tokenizer."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import try_to_load_from_cache
from transformers.utils import find_adapter_config_file


def is_name(model: object) -> bool:
    return isinstance(model, str | os.PathLike)


def name_of(model: Any) -> str:
    return os.fspath(model) if is_name(model) else getattr(model, "name_or_path", "") or type(model).__name__


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """transformers takes a missing folder for a Hub id, and its errors do not say which model failed."""
    if not (path := Path(name)).is_dir() and (path.exists() or name.startswith((".", "/")) or name.endswith("/")):
        raise FileNotFoundError(f"There is no folder {name}. Give a model's folder or its Hub id.")
    try:
        yield
    except OSError as error:
        raise OSError(f"Could not load {name}. Check its spelling. {error}") from error


def _adapter_base(name: str) -> str | None:
    """The base model's name, where `name` holds a PEFT adapter."""
    if find_adapter_config_file(name) is None:
        return None
    from peft import PeftConfig

    return PeftConfig.from_pretrained(name).base_model_name_or_path


def load_config(model: Any) -> Any:
    if not is_name(model):
        return model.config
    with _loading(name := name_of(model)):
        return transformers.AutoConfig.from_pretrained(_adapter_base(name) or name, trust_remote_code=False)


def load_tokenizer(model: Any, tokenizer: Any = None) -> Any:
    if tokenizer is not None and not is_name(tokenizer):
        return tokenizer
    source = model if tokenizer is None else tokenizer
    if not is_name(source) and not getattr(source, "name_or_path", ""):
        raise ValueError("The model was not loaded by name, so its tokenizer is unknown. Pass tokenizer=.")
    with _loading(name := name_of(source)):
        has_own = transformers.models.auto.tokenization_auto.get_tokenizer_config(name)
        origin = name if has_own else _adapter_base(name) or name
        loaded = transformers.AutoTokenizer.from_pretrained(origin, trust_remote_code=False)
    if len(loaded) <= len(loaded.all_special_ids) + 1:  # what transformers builds where it finds no files
        raise ValueError(f"{name} holds no tokenizer. Pass tokenizer=, or save the tokenizer beside the model.")
    return loaded


def check_tokenizer(name: Any, tokenizer: Any) -> None:
    """Under a wrong tokenizer a model seems to remember nothing."""
    try:
        own = load_tokenizer(name)
    except (OSError, ValueError):
        return
    if 2 * len(own.get_vocab().items() & tokenizer.get_vocab().items()) < len(own):
        raise ValueError(
            f"{name_of(name)} has a tokenizer of its own, and the given one differs. Leave out tokenizer=."
        )


def load_model(model: Any, auto_class: str | None = None) -> Any:
    """Load safetensors weights: in their saved dtype across any GPUs, or else in float32 on the CPU."""
    if isinstance(model, torch.nn.Module):
        return model
    name = name_of(model)
    if auto_class is None:
        auto_class = "AutoModelForSeq2SeqLM" if load_config(name).is_encoder_decoder else "AutoModelForCausalLM"
    placement: dict[str, Any] = {"dtype": torch.float32}
    if torch.cuda.is_available():
        rank = os.environ.get("LOCAL_RANK")
        placement = {"dtype": "auto", "device_map": "auto" if rank is None else int(rank)}
    base = _adapter_base(name)
    loaded = getattr(transformers, auto_class).from_pretrained(
        base or name, use_safetensors=True, trust_remote_code=False, **placement
    )
    if base is None:
        return loaded
    from peft import PeftModel

    return PeftModel.from_pretrained(loaded, name)


def loaded_revision(model: Any) -> str | None:
    """The Hub commit of a model that `load_model` has just loaded by id. A loaded model may not record its own."""
    if not is_name(model):
        return getattr(model.config, "_commit_hash", None)
    if Path(name := name_of(model)).is_dir():
        return None
    found = (try_to_load_from_cache(name, file) for file in ("adapter_config.json", "config.json"))
    return next((Path(path).parent.name for path in found if isinstance(path, str)), None)


@contextmanager
def evaluating(model: torch.nn.Module) -> Iterator[None]:
    """Eval mode without gradients; each submodule gets its own mode back."""
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for module, training in modes:
            module.training = training

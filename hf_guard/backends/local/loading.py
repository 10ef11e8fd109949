"""Turn a Hub id, a folder or a loaded object into a model, a config or a tokenizer."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import try_to_load_from_cache
from safetensors import SafetensorError
from transformers.utils import cached_file

from hf_guard.aliases import LoadedModel, LoadedTokenizer, LocalModelLike, TokenizerLike
from hf_guard.backends.local.adapters import SavedAdapter, adapter_base
from hf_guard.backends.local.narrow import compute_in_float32
from hf_guard.files import check_model_name

MOST_BYTES_WIDENED = 10**9
"""A smaller file is widened to float32 once, which is quicker. A larger one's weights keep their saved width."""


def is_name(model: object) -> bool:
    return isinstance(model, str | os.PathLike)


def name_of(model: LocalModelLike) -> str:
    return os.fspath(model) if is_name(model) else getattr(model, "name_or_path", "") or type(model).__name__


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """The errors of transformers do not say which model failed."""
    check_model_name(name)
    try:
        yield
    except OSError as error:
        raise OSError(f"Could not load {name}. Check its spelling. {error}") from error
    except SafetensorError as error:
        fix = "Copy or save it again" if Path(name).is_dir() else f"Run `hf download {name} --force-download`"
        raise OSError(f"A safetensors file of {name} is cut short or damaged ({error}). {fix}.") from None


def load_config(model: LocalModelLike) -> Any:
    if not is_name(model):
        return model.config
    with _loading(name := name_of(model)):
        return transformers.AutoConfig.from_pretrained(adapter_base(name) or name, trust_remote_code=False)


def load_tokenizer(model: LocalModelLike, tokenizer: TokenizerLike = None) -> LoadedTokenizer:
    if tokenizer is not None and not is_name(tokenizer):
        return tokenizer
    source = model if tokenizer is None else tokenizer
    if not is_name(source) and not getattr(source, "name_or_path", ""):
        raise ValueError("The model was not loaded by name, so its tokenizer is unknown. Pass tokenizer=.")
    with _loading(name := name_of(source)):
        has_own = transformers.models.auto.tokenization_auto.get_tokenizer_config(name)
        origin = name if has_own else adapter_base(name) or name
        # Beside mistral_common, which vLLM brings, the default is a backend with no offsets and no tokenizer.json.
        loaded = transformers.AutoTokenizer.from_pretrained(origin, trust_remote_code=False, mistral_format=False)
    if len(loaded) <= len(loaded.all_special_ids) + 1:  # what transformers builds where it finds no files
        raise ValueError(f"{name} holds no tokenizer. Pass tokenizer=, or save the tokenizer beside the model.")
    return loaded


def check_tokenizer(name: LocalModelLike, tokenizer: LoadedTokenizer) -> None:
    """Under a wrong tokenizer a model seems to remember nothing."""
    try:
        own = load_tokenizer(name)
    except (OSError, ValueError):
        return
    if 2 * len(own.get_vocab().items() & tokenizer.get_vocab().items()) < len(own):
        raise ValueError(
            f"{name_of(name)} has a tokenizer of its own, and the given one differs. Leave out tokenizer=."
        )


def load_model(model: LocalModelLike, auto_class: str | None = None) -> LoadedModel:
    """The model, from safetensors. It computes in float32 on the CPU, and as it was saved across any GPUs."""
    if isinstance(model, torch.nn.Module):
        return getattr(model, "_orig_mod", model)  # from inside torch.compile's wrapper
    name = name_of(model)
    config = load_config(name)
    with _loading(name):
        base = adapter_base(name)
        adapter = None if base is None else SavedAdapter(name)
    auto_class = auto_class or _language_model_class(name, config, adapter)
    stays_narrow = _stays_narrow(base or name, config)
    placement = _placement(stays_narrow)
    with _loading(base or name):
        loaded, report = getattr(transformers, auto_class).from_pretrained(
            base or name, use_safetensors=True, trust_remote_code=False, output_loading_info=True, **placement
        )
    missing = set(report["missing_keys"])
    if adapter and not loaded.can_generate():
        missing -= adapter.shapes.keys()  # a classifier's head is trained with its adapter
    if missing:
        raise ValueError(
            f"{base or name} has no weights for {min(missing)}, which would be random, and so would every score. "
            f"Give a model that was saved as {type(loaded).__name__}."
        )
    if adapter:
        if stays_narrow:
            adapter.widen_what_it_replaces(loaded)
        with _loading(name):
            loaded = adapter.put_on(loaded)
    if stays_narrow:
        compute_in_float32(loaded)
    return loaded


def _language_model_class(name: str, config: Any, adapter: SavedAdapter | None) -> str:
    """The name of its auto class. A model that also reads images can have two, whose modules are named differently."""
    if config.is_encoder_decoder:
        return "AutoModelForSeq2SeqLM"
    is_encoder = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(config, "is_decoder", False)
    if is_encoder:
        raise ValueError(f"{name} is not a causal language model, and this needs next-token probabilities.")
    reads_images = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    is_causal = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    if reads_images and (not is_causal or (adapter and not adapter.is_for_text_only_class)):
        return "AutoModelForImageTextToText"
    return "AutoModelForCausalLM"


def _stays_narrow(name: str, config: Any) -> bool:
    """Whether the weights should keep their saved width in the CPU's memory."""
    if torch.cuda.is_available() or getattr(config, "quantization_config", None) is not None:
        return False
    try:
        return Path(cached_file(name, "model.safetensors")).stat().st_size > MOST_BYTES_WIDENED
    except OSError:  # it is in several files, as the largest are
        return True


def _placement(stays_narrow: bool) -> dict[str, Any]:
    if torch.cuda.is_available():
        rank = os.environ.get("LOCAL_RANK")
        return {"dtype": "auto", "device_map": "auto" if rank is None else int(rank)}
    return {"dtype": "auto" if stays_narrow else torch.float32}


def loaded_revision(model: LocalModelLike) -> str | None:
    """The Hub commit of a model that `load_model` has just loaded by id. A loaded model may not record its own."""
    if not is_name(model):
        return getattr(model.config, "_commit_hash", None)
    if Path(name := name_of(model)).is_dir():
        return None
    found = (try_to_load_from_cache(name, file) for file in ("adapter_config.json", "config.json"))
    return next((Path(path).parent.name for path in found if isinstance(path, str)), None)


@contextmanager
def evaluating(model: torch.nn.Module) -> Iterator[None]:
    """Eval mode, without gradients or compiled code, which ignores new hooks. Each submodule gets its mode back."""
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        with torch.no_grad(), torch.compiler.set_stance("force_eager"):
            yield
    finally:
        for module, training in modes:
            module.training = training


@contextmanager
def in_full_precision(model: torch.nn.Module, device: torch.device) -> Iterator[None]:
    """Run float32 weights in float32, as their saved copy would be.

    After mixed-precision training, Accelerate leaves `forward` wrapped in autocast, and the first submodule that it
    calls switches that off again. A model with 16-bit weights keeps the wrapper, which its mixed types may need.
    """
    with ExitStack() as stack:
        if all(weight.dtype == torch.float32 for weight in model.parameters()):
            stack.enter_context(torch.autocast(device.type, enabled=False))
            for child in model.children():
                stack.enter_context(
                    child.register_forward_pre_hook(lambda *_: torch.set_autocast_enabled(device.type, False))
                )
        yield

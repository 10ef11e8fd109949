"""Checksums of all that can change a local model's scores, for the cache and the report."""

import json
import secrets
import zlib

import torch

from hf_guard.aliases import LoadedModel, LoadedTokenizer
from hf_guard.backends.local.placement import plain_weights
from hf_guard.files import digest

SCORES_VERSION = 3
"""Raise it whenever a change to hf_guard changes a local model's scores or answers, so that none is reused."""

_NOT_SETTINGS = ("_name_or_path", "transformers_version", "inference_mode", "use_cache", "padding", "truncation")


def weights_checksum(model: LoadedModel, *, with_adapter: bool = True) -> str:
    """A checksum of every byte, since new rows for a few added tokens would escape any sample.

    Where the weights cannot be read, it is a random value, so that no cached result matches. DeepSpeed's ZeRO-3 leaves
    a parameter empty outside the forward pass, which would give all such models one checksum.
    """
    if any(weight.numel() == 0 for weight in model.parameters()):
        return f"unread-{secrets.token_hex(12)}"
    adapters = set() if with_adapter else set(model.peft_config)  # PEFT names a weight after its adapter
    sums = [
        (name, zlib.crc32(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data))
        for name, tensor in plain_weights(model)
        if adapters.isdisjoint(name.split("."))
    ]
    return digest(sums)[:32]


def settings_checksum(model: LoadedModel, tokenizer: LoadedTokenizer) -> str:
    configs = [model.config, getattr(model, "generation_config", None), *getattr(model, "peft_config", {}).values()]
    backend = getattr(tokenizer, "backend_tokenizer", None)
    parts = [config.to_dict() for config in configs if config] + [json.loads(backend.to_str()) if backend else {}]
    adapted = [module for module in model.modules() if hasattr(module, "adapter_layer_names")]
    settings = [
        SCORES_VERSION,
        [{name: value for name, value in part.items() if name not in _NOT_SETTINGS} for part in parts],
        [[layer.active_adapters, layer.disable_adapters, getattr(layer, "scaling", None)] for layer in adapted],
        [tokenizer.chat_template, tokenizer.special_tokens_map, None if backend else sorted(tokenizer.get_vocab())],
    ]
    return digest(
        [json.dumps(settings, default=lambda value: sorted(value) if isinstance(value, set) else str(value))]
    )[:32]

"""A saved PEFT adapter, which loads whole or not at all. PEFT by itself leaves out the weights that do not fit."""

from typing import Any

from safetensors import safe_open
from transformers.utils import cached_file, find_adapter_config_file

from hf_guard.aliases import LoadedModel

_PREFIX = "base_model.model."


def is_peft(model: LoadedModel) -> bool:
    return hasattr(model, "disable_adapter")


def adapter_base(name: str) -> str | None:
    """The base model's name, where `name` holds a PEFT adapter."""
    if find_adapter_config_file(name) is None:
        return None
    from peft import PeftConfig

    return PeftConfig.from_pretrained(name).base_model_name_or_path


class SavedAdapter:
    """Made from the header of the adapter's file, so a bad one is refused before its base is loaded."""

    def __init__(self, name: str) -> None:
        self._name = name
        try:
            path = cached_file(name, "adapter_model.safetensors")
        except OSError:
            raise ValueError(
                f"{name} has no adapter_model.safetensors, and a .bin file is a pickle, which can run code. If you "
                "trust it, load it with PeftModel.from_pretrained and save it again."
            ) from None
        with safe_open(path, "pt") as saved:
            headers = {key.removeprefix(_PREFIX): saved.get_slice(key) for key in saved.keys()}  # noqa: SIM118
            self.shapes = {key: header.get_shape() for key, header in headers.items()}
            """Of each weight, by its path in the base model."""
            self._in_float32 = [key for key, header in headers.items() if header.get_dtype() == "F32"]
        self.is_for_text_only_class = any(key.startswith("model.layers.") for key in self.shapes)
        """Whether its layers are where a `ForCausalLM` has them. A class that also reads images nests them deeper."""

    def widen_what_it_replaces(self, base: LoadedModel) -> None:
        """A layer that was trained whole, in float32, would be rounded on its way into a 16-bit base."""
        replaced = {key.replace(".base_layer.", ".") for key in self._in_float32}
        for name, weight in base.named_parameters(remove_duplicate=False):
            if name in replaced:
                weight.data = weight.data.float()

    def put_on(self, base: LoadedModel) -> LoadedModel:
        """A `PeftModel` around `base`, with every saved weight in use and none left at its initial value."""
        from peft import PeftModel

        if base.can_generate():
            self._make_room_for_added_tokens(base)
        reports: list[Any] = []  # `strict_adapter_check` is newer than the PEFT that some trainers pin
        with base.register_load_state_dict_post_hook(lambda _, report: reports.append(report)):
            try:
                model = PeftModel.from_pretrained(base, self._name)
            except RuntimeError as error:
                if "size mismatch" not in str(error):
                    raise
                raise self._misfit(base, "its weights have other shapes") from error
        if unused := [key for key in reports[-1].unexpected_keys if key.startswith(_PREFIX)]:
            raise self._misfit(base, f"{len(unused):,} of its weights would be left out, such as {unused[0]}")
        if missing := [key for key in reports[-1].missing_keys if model.active_adapter in key.split(".")]:
            raise self._misfit(base, f"it lacks {len(missing):,} weights, such as {missing[0]}")
        return model

    def _make_room_for_added_tokens(self, base: LoadedModel) -> None:
        """An adapter that was trained with added tokens carries the larger embeddings."""
        own = next(key for key, module in base.named_modules() if module is base.get_input_embeddings())
        for end in ("weight", "base_layer.weight", "token_adapter.base_layer.weight"):
            if shape := self.shapes.get(f"{own}.{end}"):
                base.resize_token_embeddings(shape[0], mean_resizing=False)

    def _misfit(self, base: LoadedModel, cause: str) -> ValueError:
        return ValueError(
            f"The adapter {self._name} does not fit {base.name_or_path} as {type(base).__name__}: {cause}. Check "
            "base_model_name_or_path in its adapter_config.json, or load it as it was trained and pass that model."
        )

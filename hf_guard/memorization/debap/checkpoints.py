"""The masked heads' weights, which a checkpoint's model lacks and a resumed run needs."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from hf_guard.files import FORMAT_VERSIONS, atomic_path, check_version

_FILE, _FORMAT = "hf_guard_debap.safetensors", "hf_guard.debap"


def save_hidden_weights(args: Any, state: Any, tensors: dict[str, Tensor]) -> None:
    path = Path(args.output_dir, f"checkpoint-{state.global_step}", _FILE)
    if args.should_save and not args.save_only_model and path.parent.is_dir():
        with atomic_path(path) as partial:
            save_file(tensors, partial, metadata={"format": _FORMAT, "version": str(FORMAT_VERSIONS["debap"])})


def load_hidden_weights(args: Any, state: Any) -> dict[str, Tensor]:
    """Trainer does not tell a callback where it resumes from, so this looks where its arguments point."""
    named, usual = args.resume_from_checkpoint, Path(args.output_dir, f"checkpoint-{state.global_step}")
    if not (path := Path(named if isinstance(named, str) else usual, _FILE)).exists():
        raise ValueError(
            f"{path} is missing, so the masked heads would come back with zero weights. If the checkpoint is "
            "elsewhere, name it in TrainingArguments(resume_from_checkpoint=...) too. One that was saved with "
            "save_only_model has no such file, and cannot be resumed."
        )
    with suppress(SafetensorError), safe_open(path, "pt") as file:
        if (metadata := file.metadata() or {}).get("format") == _FORMAT:
            check_version(int(metadata["version"]), "debap", path)
            return load_file(path)
    raise ValueError(f"{path} is cut short or damaged. Resume from another checkpoint.")

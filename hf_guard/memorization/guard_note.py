"""The note that the guard leaves with a model, for the gate's record. It holds no private value."""

import json
import zlib
from pathlib import Path
from typing import Any

import torch

from hf_guard.aliases import LoadedModel
from hf_guard.files import PathLike, envelope, read_envelope, write_text

_FILE, _ATTRIBUTE = "hf_guard_guard.json", "_hf_guard_note"
_WEIGHTS_READ = 256  # of each parameter


def leave_note(model: LoadedModel, folder: PathLike | None, facts: dict[str, Any]) -> None:
    """On the model itself, and in the folder where it is saved."""
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    note = facts | {"weight_samples": [_sample(weight) for weight in trained[:: max(1, len(trained) // 3)]]}
    setattr(model, _ATTRIBUTE, note)
    if folder is not None:
        write_text(Path(folder, _FILE), json.dumps(envelope("guard_note", note), indent=1), kind="guard_note")


def note_of(model: LoadedModel, folder: PathLike | None) -> dict[str, Any] | None:
    """The note's facts, if there is one and it is about these weights: a folder may be reused for another run."""
    path = Path(folder, _FILE) if folder else None
    note = read_envelope(path, "guard_note") if path and path.is_file() else getattr(model, _ATTRIBUTE, None)
    if note is None or not set(note["weight_samples"]) <= set(map(_sample, model.parameters())) - {0}:
        return None
    return {name: value for name, value in note.items() if name != "weight_samples"}


def _sample(weight: torch.Tensor) -> int:
    """A checksum of its first values that saving in bfloat16 leaves as it is. It is 0 where this process has none."""
    local = weight.to_local() if hasattr(weight, "to_local") else weight
    if local.is_meta or type(local) not in (torch.Tensor, torch.nn.Parameter):  # offloaded, or quantized
        return 0
    return zlib.crc32(local.detach().flatten()[:_WEIGHTS_READ].bfloat16().float().cpu().numpy().tobytes())

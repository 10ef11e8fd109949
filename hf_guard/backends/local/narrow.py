"""Weights that are stored in 16 bits, and used in float32.

Widening a number loses nothing, so the model computes what its float32 copy would, in half of the memory. Computing in
16 bits would not do: Pythia's logits are large, and rounding them changes its scores.
"""

from typing import Any, Self

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

aten = torch.ops.aten
_LOOKUPS = (aten.embedding.default, aten.index.Tensor, aten.index_select.default)
_NUMBERS_PER_BLOCK = 2**22  # small enough for the allocator to reuse a block's memory


class NarrowTensor(Tensor):
    """A read-only float32 tensor. Each operation widens only as much of `stored` as it needs, and keeps none of it."""

    stored: Tensor

    def __new__(cls, stored: Tensor) -> Self:
        layout = {"strides": stored.stride(), "storage_offset": stored.storage_offset(), "device": stored.device}
        tensor = Tensor._make_wrapper_subclass(cls, stored.shape, dtype=torch.float32, **layout)  # type: ignore[arg-type]
        tensor.stored = stored
        return tensor

    def __tensor_flatten__(self) -> tuple[list[str], None]:
        return ["stored"], None

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        first, kwargs = args[0], kwargs or {}
        if isinstance(first, cls):
            if func is aten.set_.source_Tensor and args[1] is first:  # how PEFT adapts the weights of experts
                return first
            if func._schema.is_mutable:
                raise TypeError("A model that hf_guard loaded is read-only. To change its weights, load it yourself.")
            if func.is_view and func is not aten.view.dtype:
                return tree_map_only(Tensor, cls, func(first.stored, *args[1:], **kwargs))
            if func in _LOOKUPS:
                return func(first.stored, *args[1:], **kwargs).float()
        if func in (aten.mm.default, aten.addmm.default) and isinstance(args[-1], cls) and not kwargs:
            product = _times(args[-2], args[-1].stored)
            return product.add_(first) if func is aten.addmm.default else product
        if func is aten.bmm.default and isinstance(args[1], cls) and not args[1].stride(0):  # one matrix for the batch
            return _times(first.flatten(0, 1), args[1].stored[0]).unflatten(0, first.shape[:2])
        args, kwargs = tree_map_only(cls, lambda tensor: tensor.stored.float(), (args, kwargs))
        return func(*args, **kwargs)


def _times(inputs: Tensor, weight: Tensor) -> Tensor:
    """`inputs @ weight` in float32, a block of columns at a time."""
    columns = max(1, _NUMBERS_PER_BLOCK // len(weight))
    product = inputs.new_empty(len(inputs), weight.shape[1])
    widened = torch.empty_like(weight[:, :columns], dtype=torch.float32)  # one for all blocks, or the heap would grow
    for block, result in zip(weight.split(columns, dim=1), product.split(columns, dim=1), strict=True):
        result.copy_(inputs @ widened[:, : block.shape[1]].copy_(block))
    return product


def compute_in_float32(model: torch.nn.Module) -> None:
    """Make every 16-bit tensor of the model act as a float32 one. Its matrices take no more memory than before."""
    replacements: dict[Tensor, torch.nn.Parameter] = {}  # so that tied weights stay one
    for module in model.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            if _is_narrow(weight):
                widened = NarrowTensor(weight.detach()) if weight.ndim > 1 else weight.detach().float()
                setattr(module, name, replacements.setdefault(weight, torch.nn.Parameter(widened, requires_grad=False)))
        for name, buffer in list(module.named_buffers(recurse=False)):
            if _is_narrow(buffer):
                setattr(module, name, buffer.float())


def _is_narrow(tensor: Tensor) -> bool:
    return tensor.dtype in (torch.float16, torch.bfloat16)

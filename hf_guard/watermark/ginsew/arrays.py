"""The small arrays of a step: NumPy's on a CPU, where each of torch's operations costs several times as much.

Code that takes an `Array` uses only what both libraries spell alike.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

Array = Any
"""A tensor, or a NumPy array."""


def small(tensor: Tensor) -> Array:
    """A view of the tensor, in the quicker library. `torch.as_tensor` turns it back."""
    return tensor.detach().numpy() if tensor.is_cpu else tensor


def library(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else torch


def row_sums(array: Array) -> Array:
    return array.sum(-1, keepdims=True)


def row_maxima(array: Array) -> Array:
    return library(array).amax(array, -1, keepdims=True)


def first_in_row(mask: Array) -> Array:
    return mask & (mask.cumsum(1) == 1)

"""The processes that share a job. Each fills the cache with its part, and the first then finishes from there."""

import os
from collections.abc import Callable
from typing import NamedTuple


class Processes(NamedTuple):
    rank: int = 0
    size: int = 1
    wait: Callable[[], None] = lambda: None
    """Returns once all have called it."""


def launched() -> Processes:
    """Those of `accelerate launch` or `torchrun`. All of them must call this."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return Processes()
    import torch
    from accelerate import PartialState

    # Several CPU processes are joined only on request.
    state = PartialState(cpu=not torch.cuda.is_available())
    return Processes(state.process_index, state.num_processes, state.wait_for_everyone)

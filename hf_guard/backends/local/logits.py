"""Read a causal model's logits a few positions at a time, never as batch x length x vocabulary."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from hf_guard.aliases import LoadedModel
from hf_guard.backends.abilities import Reduce

LOGITS_PER_CHUNK = 2**24


class Window(NamedTuple):
    ids: Sequence[int]
    """The whole sequence."""
    start: int
    first_target: int
    stop: int


def windows(ids: Sequence[int], size: int) -> Iterator[Window]:
    """Cover every token after the first once. Later windows are full, and at least half of each is context."""
    done = 1
    while done < len(ids):
        stop = min(len(ids), size if done == 1 else done + size // 2)
        yield Window(ids, max(0, stop - size), done, stop)
        done = stop


def length_batches(lengths: Sequence[int], max_tokens: int, max_rows: int | None = None) -> Iterator[list[int]]:
    """Group indices, longest first, so that a padded batch has at most `max_tokens` and little padding."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        longest = lengths[batch[0]] if batch else 0
        is_full = len(batch) == max_rows or longest * (len(batch) + 1) > max_tokens
        if is_full or lengths[index] < 0.75 * longest:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def pad(
    rows: Sequence[Sequence[int]], device: torch.device, *, left: bool = False, value: int = 0
) -> dict[str, Tensor]:
    """Pad without the tokenizer, which may have no pad token and belongs to the caller."""
    tensors, side = [torch.tensor(row, dtype=torch.long) for row in rows], "left" if left else "right"
    ids = pad_sequence(tensors, batch_first=True, padding_value=value, padding_side=side)
    mask = pad_sequence([torch.ones_like(row) for row in tensors], batch_first=True, padding_side=side)
    return {"input_ids": ids.to(device), "attention_mask": mask.to(device)}


def deferred_logits(model: LoadedModel, inputs: dict[str, Any]) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """Run the model up to its output layer.

    Returns the hidden states `[batch, length, width]`, and a function from some of them `[n, width]` to the
    model's own float32 logits `[n, vocabulary]`. Architectures such as Gemma 2, Cohere and Granite scale or cap
    logits after the output layer. A ramp sent through that code shows whether it does; if so, each chunk passes
    through it too, carried by a one-token forward pass. The same goes for an output layer under autocast.
    """
    head = model.get_output_embeddings()
    seen: dict[str, Any] = {}

    def keep_hidden(_: Any, args: tuple[Tensor, ...]) -> Tensor:
        seen["hidden"], seen["autocast"] = args[0], torch.is_autocast_enabled(args[0].device.type)
        return args[0][:1, :1]

    def send_ramp(_: Any, __: Any, output: Tensor) -> Tensor:
        seen["ramp"] = torch.linspace(-100, 100, output.shape[-1]).to(output).view_as(output)
        return seen["ramp"].clone()

    if head is not None:
        with head.register_forward_pre_hook(keep_hidden), head.register_forward_hook(send_ramp):
            returned = model(**inputs, use_cache=False).logits
    if not seen:
        raise ValueError(f"{type(model).__name__} has no language-model head. Load it with AutoModelForCausalLM.")
    hidden = seen["hidden"][:, -inputs["input_ids"].shape[1] :]  # prompt tuning puts virtual tokens first
    if not seen["autocast"] and torch.equal(returned.float(), seen["ramp"].to(returned.device).float()):
        return hidden, lambda states: head(states).float()

    def replay(states: Tensor) -> Tensor:
        token = inputs["input_ids"][:1, :1]
        with head.register_forward_pre_hook(lambda *_: states[None]):
            return model(input_ids=token, attention_mask=torch.ones_like(token), use_cache=False).logits[0].float()

    return hidden, replay


def last_logits(model: LoadedModel, device: torch.device, rows: Sequence[list[int]]) -> list[Tensor]:
    """Per row, those of the token that comes next: `[vocabulary]`."""
    inputs = pad(rows, device)
    if model.config.is_encoder_decoder:
        start = torch.full((len(rows), 1), model.config.decoder_start_token_id, device=device)
        return list(model(**inputs, decoder_input_ids=start, use_cache=False).logits[:, 0])
    hidden, to_logits = deferred_logits(model, inputs)
    return list(to_logits(torch.stack([hidden[at, len(row) - 1] for at, row in enumerate(rows)])))


def reduce_windows(
    model: LoadedModel, device: torch.device, reduce: Reduce, bos: int | None, batch: Sequence[Window]
) -> list[np.ndarray]:
    """Apply `reduce` at each window's targets. The last token is only a target, so it is not fed in."""
    # A model that always saw `bos` first is lost without it.
    rows = [[w.ids[0 if w.ids[0] == bos else w.start], *w.ids[w.start + 1 : w.stop - 1]] for w in batch]
    hidden, to_logits = deferred_logits(model, pad(rows, device))
    states = torch.cat([hidden[i, w.first_target - 1 - w.start : w.stop - 1 - w.start] for i, w in enumerate(batch)])
    targets = torch.tensor([token for w in batch for token in w.ids[w.first_target : w.stop]])
    step = min(512, max(1, LOGITS_PER_CHUNK // model.config.get_text_config().vocab_size))
    parts = []
    for some_states, some_targets in zip(states.split(step), targets.split(step), strict=True):
        logits = to_logits(some_states)
        parts.append(reduce(logits, some_targets.to(logits.device)))
    sizes = [w.stop - w.first_target for w in batch]
    return np.split(torch.cat(parts).cpu().numpy(), np.cumsum(sizes)[:-1])


def halving(run: Callable[[list[Any]], list[Any]], items: list[Any]) -> list[Any]:
    """`run(items)`, in halves where the device runs out of memory."""
    try:
        return run(items)
    except torch.OutOfMemoryError:
        if len(items) == 1:
            raise
    middle = len(items) // 2  # outside the handler, whose traceback keeps the failed batch's tensors alive
    return halving(run, items[:middle]) + halving(run, items[middle:])

"""The next token's distribution after each of several prompts that share long prefixes."""

import inspect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from os.path import commonprefix

import torch
from torch import Tensor
from transformers import DynamicCache

from hf_guard.backends.local import LocalModel, halving
from hf_guard.backends.logits import deferred_logits, length_batches, pad


def next_token_probabilities(local: LocalModel, rows: Sequence[list[int]], *, share_prefixes: bool = True) -> Tensor:
    """`[rows, vocabulary]`, on the CPU."""
    local.check_fits(rows, 0)
    cache_argument = _cache_argument(local) if share_prefixes else None
    with local.running():
        logits = dict(_by_prefix_tree(local, rows, cache_argument) if cache_argument else _separately(local, rows))
    return torch.stack([logits[index].float().softmax(-1).cpu() for index in range(len(rows))])


def _cache_argument(local: LocalModel) -> str | None:
    """What `forward` calls its key-value cache, or `None` where the model's state cannot be rolled back."""
    model = local.model
    if local.has_adapter:
        if model.active_peft_config.is_prompt_learning:
            return None
        model = model.get_base_model()
    layer_types = set(getattr(model.config.get_text_config(), "layer_types", None) or ())
    stateful = getattr(model, "_is_stateful", False)  # how transformers 5.17 marks a recurrent model
    attention_only = layer_types <= {"full_attention", "sliding_attention"} and not stateful
    parameters = inspect.signature(model.forward).parameters
    if local.is_encoder_decoder or not attention_only or "logits_to_keep" not in parameters:
        return None
    return next((name for name in ("cache", "past_key_values") if name in parameters), None)


def _by_prefix_tree(local: LocalModel, rows: Sequence[list[int]], cache_argument: str) -> Iterator[tuple[int, Tensor]]:
    """Walk the tree of token prefixes depth first, so that each segment is computed once."""
    cache = DynamicCache()

    def visit(indices: list[int], start: int) -> Iterator[tuple[int, Tensor]]:
        shared = commonprefix([rows[index] for index in indices])  # noqa: RUF071
        segment = torch.tensor([shared[start:]], device=local.device)
        mask = torch.ones(1, len(shared), dtype=torch.long, device=local.device)
        output = local.model(
            input_ids=segment, attention_mask=mask, use_cache=True, logits_to_keep=1, **{cache_argument: cache}
        )
        yield from ((index, output.logits[0, -1]) for index in indices if len(rows[index]) == len(shared))
        yield from branch(indices, len(shared))
        cache.crop(-segment.shape[1])

    def branch(indices: Sequence[int], start: int) -> Iterator[tuple[int, Tensor]]:
        children = defaultdict(list)
        for index in indices:
            if len(rows[index]) > start:
                children[rows[index][start]].append(index)
        for child in children.values():
            yield from visit(child, start)

    return branch(range(len(rows)), 0)


def _separately(local: LocalModel, rows: Sequence[list[int]]) -> Iterator[tuple[int, Tensor]]:
    def run(indices: list[int]) -> list[Tensor]:
        inputs = pad([rows[index] for index in indices], local.device)
        if local.is_encoder_decoder:
            start = torch.full((len(indices), 1), local.model.config.decoder_start_token_id, device=local.device)
            return list(local.model(**inputs, decoder_input_ids=start, use_cache=False).logits[:, 0])
        hidden, to_logits = deferred_logits(local.model, inputs)
        return list(to_logits(torch.stack([hidden[i, len(rows[index]) - 1] for i, index in enumerate(indices)])))

    for batch in length_batches([len(row) for row in rows], local.batch_tokens):
        yield from zip(batch, halving(run, batch), strict=True)

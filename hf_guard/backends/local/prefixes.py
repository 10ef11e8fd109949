"""Read sequences that start alike, so that what they share is computed once."""

import inspect
from collections.abc import Sequence
from itertools import groupby
from os.path import commonprefix

import numpy as np
import torch
from torch import Tensor
from transformers import DynamicCache

from hf_guard.aliases import LoadedModel
from hf_guard.backends.local.logits import pad

_MOST_ROWS = 16


def cache_argument_of(model: LoadedModel) -> str | None:
    """What `forward` calls its key-value cache, or `None` where the model's state cannot be rolled back."""
    if hasattr(model, "active_peft_config"):
        if model.active_peft_config.is_prompt_learning:
            return None
        model = model.get_base_model()
    layer_types = set(getattr(model.config.get_text_config(), "layer_types", None) or ())
    stateful = getattr(model, "_is_stateful", False)  # how transformers 5.17 marks a recurrent model
    attention_only = layer_types <= {"full_attention", "sliding_attention"} and not stateful
    parameters = inspect.signature(model.forward).parameters
    if model.config.is_encoder_decoder or not attention_only or "logits_to_keep" not in parameters:
        return None
    return next((name for name in ("cache", "past_key_values") if name in parameters), None)


class PrefixReader:
    """For one call, on a model that has a `cache_argument_of`. Each pass reads on from the tokens in its cache."""

    def __init__(self, model: LoadedModel, device: torch.device) -> None:
        self._model, self._device, self._cache = model, device, DynamicCache()
        self._options = {"use_cache": True, str(cache_argument_of(model)): self._cache}

    def _read_on(self, ids: Tensor, done: int, **options: int) -> Tensor:
        mask = torch.ones(len(ids), done + ids.shape[1], dtype=torch.long, device=self._device)
        return self._model(input_ids=ids.to(self._device), attention_mask=mask, **self._options, **options).logits

    def next_logits(self, rows: Sequence[tuple[int, ...]], done: int = 0) -> dict[tuple[int, ...], Tensor]:
        """By row, `[vocabulary]`. It walks the tree of the rows' prefixes depth first, from `done` tokens down."""
        found = {}
        for _, group in groupby(sorted(row for row in rows if len(row) > done), key=lambda row: row[done]):
            branch = list(group)
            shared = tuple(commonprefix(branch))  # noqa: RUF071
            found[shared] = self._read_on(torch.tensor([shared[done:]]), done, logits_to_keep=1)[0, -1]
            found |= self.next_logits(branch, len(shared))
            self._cache.crop(done - len(shared))
        return found

    def continuations(self, prefix: list[int], rests: Sequence[list[int]], batch_tokens: int) -> np.ndarray:
        """The log-probability of each of `rests` after `prefix`: `[rests]`."""
        first = self._read_on(torch.tensor([prefix]), 0, logits_to_keep=1)
        rows = max(1, min(_MOST_ROWS, len(rests), 4 * batch_tokens // (len(prefix) + 8 * max(map(len, rests)))))
        self._cache.batch_repeat_interleave(rows)
        sums = []
        for start in range(0, len(rests), rows):
            batch = list(rests[start : start + rows])
            ids, real = pad(batch + batch[:1] * (rows - len(batch)), self._device).values()  # the cache has `rows` rows
            later = self._read_on(ids, len(prefix))[:, :-1]
            self._cache.crop(-ids.shape[1])
            logits = torch.cat([first.expand(rows, -1, -1), later], 1).float()  # [rows, tokens, vocabulary]
            own = logits.log_softmax(-1).gather(2, ids[..., None].to(logits.device))[..., 0]
            sums += (own.cpu() * real.cpu()).sum(1)[: len(batch)].tolist()
        return np.array(sums)

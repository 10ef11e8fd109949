"""Stop learning a run of tokens once the model has met it, however many examples repeat it."""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import TrainerCallback

from hf_guard.checks import check_count, check_texts
from hf_guard.memorization.checkpoints import load_state, save_state
from hf_guard.memorization.ngrams import MAX_LENGTH, covered, visit, window_hashes

_LOGITS_PER_CHUNK = 2**20, 2**26  # on a CPU, what its cache holds; elsewhere, few kernels


class MemorizationGuardCallback(TrainerCallback):
    """Takes repeated and already learned runs of tokens out of the gradient, in any language model's training.

    A run of `ngram` tokens is trained on at most once per epoch, wherever it appears, and not at all while its
    loss is more than `max_gain` below what it first was. A repeat that has gained that much is pushed back. This is
    not differential privacy: a secret that is seen once still leaves a trace. Check with `measure_memorization`.

    Args:
        ngram: A shorter secret is caught only where the words around it repeat too.
        max_gain: In nats per token.
        learn_freely: Texts that are meant to be learned by heart, such as a fixed answer format. Special tokens
            always are. Needs the tokenizer as Trainer's `processing_class`.
        table_size: Runs remembered, at 8 bytes each on the model's device. A secret is forgotten after about this
            many other tokens.

    Example:
        Trainer(model, args, train_dataset=data, callbacks=[MemorizationGuardCallback()]).train()
    """

    def __init__(
        self, *, ngram: int = 6, max_gain: float = 1.0, learn_freely: Sequence[str] = (), table_size: int = 2**24
    ) -> None:
        check_count(ngram, "ngram", minimum=2)
        check_count(table_size, "table_size", minimum=1024)
        if ngram > MAX_LENGTH or table_size > 2**32:
            raise ValueError(f"ngram can be at most {MAX_LENGTH}, and table_size at most 2**32.")
        if not max_gain > 0:
            raise ValueError(f"max_gain is {max_gain!r}, but must be above 0.")
        self._ngram, self._max_gain, self._table_size = ngram, max_gain, table_size
        self._learn_freely = check_texts(learn_freely, "learn_freely") if len(learn_freely) else []
        self._handles: list[Any] = []
        self._head_output: Tensor | None = None
        self._counts = torch.zeros(3, dtype=torch.long)

    @property
    def dropped_fraction(self) -> float:
        """The share of this process's training tokens that were taken out of the gradient."""
        dropped, seen, _ = self._counts.tolist()
        return dropped / max(seen, 1)

    def on_train_begin(
        self, args: Any, state: Any, control: Any, *, model: Any, processing_class: Any = None, **_: Any
    ) -> None:
        self._remove_hooks()
        _check_setup(args, model)
        device = next(model.parameters()).device
        self._free = self._free_sequences(model, processing_class, device)
        self._table = torch.zeros(self._table_size + 1, dtype=torch.long, device=device)
        self._counts, self._epoch = torch.zeros(3, dtype=torch.long, device=device), 0
        if state.global_step and (saved := load_state(args, state, "guard", "the guard forgets what came before")):
            self._epoch, ngram = saved["epoch_and_ngram"].tolist()
            if ngram != self._ngram:
                raise ValueError(f"The checkpoint was guarded with ngram={ngram}. Resume it with the same.")
            self._table = saved["table"].to(device)
        self._handles = [
            model.get_output_embeddings().register_forward_hook(self._keep_head_output),
            model.register_forward_hook(self._guard, with_kwargs=True),
        ]

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._epoch = max(self._epoch, int(state.epoch or 0))

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._epoch += 1  # a streaming data set's `state.epoch` does not count passes
        dropped, guarded = self._counts[::2].tolist()
        if self._epoch == 1 and 2 * dropped > guarded:
            warnings.warn(
                f"{dropped / guarded:.0%} of the tokens were repeats and were NOT learned. If your answers are labels "
                "or follow a fixed format, list them in learn_freely=.",
                stacklevel=2,
            )

    def on_log(self, args: Any, state: Any, control: Any, *, logs: dict[str, float], **_: Any) -> None:
        if self._handles and ("loss" in logs or "train_loss" in logs):
            logs["guard_dropped_fraction"] = state.log_history[-1]["guard_dropped_fraction"] = self.dropped_fraction

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        settings = torch.tensor([self._epoch, self._ngram])
        save_state(args, state, "guard", {"table": self._table, "epoch_and_ngram": settings})

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not self._handles:
            return
        self._remove_hooks()
        del self._table
        if not self._counts[1]:
            warnings.warn("The guard saw no training batch, so this model is NOT guarded.", stacklevel=2)

    def _remove_hooks(self) -> None:
        while self._handles:
            self._handles.pop().remove()

    def _free_sequences(self, model: Any, processor: Any, device: torch.device) -> list[Tensor]:
        tokenizer = getattr(processor, "tokenizer", processor)
        if tokenizer is None and self._learn_freely:
            raise ValueError("learn_freely needs the tokenizer. Pass it to Trainer as processing_class=.")
        eos = getattr(model.config.get_text_config(), "eos_token_id", None)
        special = {*(eos if isinstance(eos, list) else [eos]), *getattr(tokenizer, "all_special_ids", ())} - {None}
        self._special = torch.tensor(sorted(special), dtype=torch.long, device=device)
        spellings = [space + text for text in self._learn_freely for space in ("", " ")]
        return [torch.tensor(tokenizer.encode(text, add_special_tokens=False), device=device) for text in spellings]

    def _keep_head_output(self, head: Any, _: Any, output: Tensor) -> None:
        # The returned logits will not do: under mixed precision they are a copy that the loss never reads.
        self._head_output = output if output.requires_grad else None

    @torch.compiler.disable
    def _guard(self, model: Any, _: Any, batch: dict[str, Any], output: Any) -> None:
        head_output, self._head_output = self._head_output, None
        if not (model.training and torch.is_grad_enabled()):
            return
        ids, trained = (tensor.to(self._table.device) for tensor in _targets(model, batch))
        shift = 0 if model.config.is_encoder_decoder else 1  # place i predicts token i + shift
        count = ids.shape[1] - shift
        if getattr(output, "log_probs", None) is not None:  # TRL's fused head, which forms no logits
            source, start = output.log_probs, output.log_probs.shape[1] - count - ("shift_labels" in batch)
            losses = -source.detach()[:, start : start + count].float()
        elif head_output is not None and head_output.shape[1] >= ids.shape[1]:
            source, start = head_output, head_output.shape[1] - ids.shape[1]
            losses = _losses(output["logits"].detach()[:, start : start + count], ids[:, shift:])
        else:
            raise ValueError("The guard needs each token's loss, which this model hides. Turn off use_liger_kernel.")
        guarded = trained & ~self._exempt(ids)
        weights = (1 - guarded * self._penalties(ids, trained, pad(losses.to(ids.device), (shift, 0))))[:, shift:]
        self._counts += torch.stack([(weights < 1).sum(), trained[:, shift:].sum(), guarded[:, shift:].sum()])
        weights = pad(weights, (start, source.shape[1] - start - count), value=1).to(source)
        source.register_hook(lambda gradient: gradient * (weights if gradient.ndim == 2 else weights[..., None]))

    def _exempt(self, ids: Tensor) -> Tensor:
        exempt = (ids[..., None] == self._special).any(-1)  # `isin` would wait for the device
        for free in self._free:
            if len(free) <= ids.shape[1]:
                exempt |= covered((ids.unfold(1, len(free), 1) == free).all(-1), len(free))
        return exempt

    def _penalties(self, ids: Tensor, trained: Tensor, losses: Tensor) -> Tensor:
        """0 to learn a token, 1 to drop it and 2 to push it back. All shapes are `[batch, tokens]`.

        A window counts when its last token is trained, and its loss is the mean over its trained tokens.
        """
        n, tokens = self._ngram, ids.shape[1]
        ids, trained, losses = (pad(tensor, (n - 1, 0)) for tensor in (ids, trained, losses * trained))
        hashes = window_hashes(ids, n) * trained[:, n - 1 :]
        means = losses.unfold(1, n, 1).sum(-1) / trained.unfold(1, n, 1).sum(-1).clamp(min=1)
        all_hashes, all_means, own = _from_all_ranks(hashes.flatten(), means.flatten())
        repeated, gain = visit(self._table, all_hashes, all_means, self._epoch)
        repeated, learned = repeated[own].view_as(hashes), gain[own].view_as(hashes) > self._max_gain
        return (covered(repeated | learned, n).float() + covered(repeated & learned, n))[:, -tokens:]


def _check_setup(args: Any, model: Any) -> None:
    if not (hasattr(model, "can_generate") and model.can_generate()) or model.get_output_embeddings() is None:
        raise ValueError(f"The guard is for models that write text, and {type(model).__name__} does not.")
    if args.n_gpu > 1:
        raise ValueError("The guard cannot share its table under DataParallel. Start the run with accelerate launch.")
    if args.push_to_hub and args.hub_strategy in ("checkpoint", "all_checkpoints"):
        raise ValueError(
            "Guarded checkpoints hold hashes of the training text, from which a secret could be guessed, so they "
            'must not be uploaded. Use hub_strategy="every_save" or "end".'
        )


def _targets(model: Any, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
    """The tokens that the model writes `[batch, tokens]`, and which of them are trained."""
    labels = batch.get("labels")
    ids = labels if model.config.is_encoder_decoder else batch.get("input_ids")
    if ids is None:
        raise ValueError("The guard needs input_ids, or an encoder-decoder's labels. Turn off label smoothing.")
    if labels is None:  # Trainer keeps the labels back for label smoothing or a custom loss
        return ids, batch.get("attention_mask", torch.ones_like(ids)).bool()
    return ids.clamp(min=0), labels != -100


def _losses(logits: Tensor, targets: Tensor) -> Tensor:
    step = max(1, _LOGITS_PER_CHUNK[not logits.is_cpu] // logits.shape[-1])
    totals = torch.stack([torch.cat([part.float().logsumexp(-1) for part in row.split(step)]) for row in logits])
    return totals - logits.gather(-1, targets.to(logits.device)[..., None])[..., 0].float()


def _from_all_ranks(hashes: Tensor, losses: Tensor) -> tuple[Tensor, Tensor, slice]:
    """Every rank keeps the same table, so a secret is not learned once per rank."""
    if not torch.distributed.is_initialized():
        return hashes, losses, slice(None)
    longest = torch.tensor(len(hashes), device=hashes.device)
    torch.distributed.all_reduce(longest, torch.distributed.ReduceOp.MAX)
    size, gathered = int(longest), []
    for tensor in (hashes, losses):
        parts = [tensor.new_empty(size) for _ in range(torch.distributed.get_world_size())]
        torch.distributed.all_gather(parts, pad(tensor, (0, size - len(tensor))))
        gathered.append(torch.cat(parts))
    start = size * torch.distributed.get_rank()
    return gathered[0], gathered[1], slice(start, start + len(hashes))

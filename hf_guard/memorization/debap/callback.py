"""DEBAP: mask the attention heads that focus most sharply.

Khanna, 2023: http://ijamjournal.org/ijam/contents/2023-36-6/10/index.html
"""

import math
import warnings
from typing import Any

import numpy as np
from torch import Tensor
from transformers import TrainerCallback

from hf_guard.aliases import LoadedModel
from hf_guard.checks import check_choice, check_count
from hf_guard.files import FORMAT_VERSIONS, check_version
from hf_guard.memorization.debap import adapters
from hf_guard.memorization.debap.attention import find_attention, head_entropies
from hf_guard.memorization.debap.batches import sample_of
from hf_guard.memorization.debap.checkpoints import load_hidden_weights, save_hidden_weights
from hf_guard.memorization.debap.masks import HeadMasks
from hf_guard.memorization.debap.placement import check_parallelism, check_weights

_EPSILON = 1e-8
_LOGGED = ("mask", "scores", "restored")


def choose_mask(scores: list[list[float]], percentile: float, restored: int) -> list[list[int]]:
    """0 for the heads above the network's percentile, except the `restored` lowest of those."""
    flat = np.concatenate(scores)
    ranked = np.argsort(flat, kind="stable")
    mask = np.ones(len(flat), dtype=int)
    mask[ranked[flat[ranked] > np.percentile(flat, percentile)][restored:]] = 0
    return [part.tolist() for part in np.split(mask, np.cumsum([len(row) for row in scores])[:-1])]


class DEBAPCallback(TrainerCallback):
    """Masks the heads with the lowest attention entropy while the model trains. What is saved is the masked model.

    It is for research, and does not stop a model from reciting its training data. To protect private data, use
    `MemorizationGuardCallback`.

    Args:
        percentile: Heads whose score, `1 / entropy`, is above this percentile of all heads are masked.
        schedule: `"steps"` measures after the first step and then every `every` steps. `"epoch"` is the paper's,
            and needs more than one epoch.
        every: By default 50 steps, or a hundredth of the run if that is more.
        delta: When validation loss rises by more than this, the lowest-scoring quarter of the masked heads is
            restored, until the loss reaches a new low. Without a validation set nothing is restored.

    Example:
        >>> from transformers import Trainer, TrainingArguments
        >>> data = [{"input_ids": ids[:16], "labels": ids[:16]} for ids in tokenizer(texts).input_ids]
        >>> debap, args = hf_guard.DEBAPCallback(), TrainingArguments("trained", max_steps=2, disable_tqdm=True)
        >>> _ = Trainer(model, args, train_dataset=data, callbacks=[debap]).train()
        {'train_runtime': ...}
        >>> debap.head_mask.unique()
        tensor([0., 1.])
    """

    def __init__(
        self, *, percentile: float = 90.0, schedule: str = "steps", every: int | None = None, delta: float = 0.02
    ) -> None:
        if not 1 <= percentile <= 100:
            raise ValueError(f"percentile is {percentile!r}, but must be from 1 to 100. 90 masks a tenth of the heads.")
        if not delta >= 0:
            raise ValueError(f"delta is {delta!r}, but must be a rise in loss of 0 or more.")
        check_choice(schedule, "schedule", ("steps", "epoch"))
        if every is not None:
            check_count(every, "every")
        self._percentile, self._schedule, self._every, self._delta = percentile, schedule, every, delta
        self._masks: HeadMasks | None = None
        self._history: list[dict[str, Any]] = []
        self._batch: dict[str, Any] = {}
        self._batch_hook: Any = None
        self._changed = False

    @property
    def head_mask(self) -> Tensor:
        """`[attention modules, heads]`, 0 for masked. A module with fewer heads is padded with ones."""
        return self._active.mask.clone()

    @property
    def attention_names(self) -> list[str]:
        """The output projection of each row of `head_mask`."""
        return [module.name for module in self._active.modules]

    @property
    def history(self) -> list[dict[str, Any]]:
        """Each decision: its `step`, the `scores`, the `mask` used from the next step on, and the count `restored`."""
        return list(self._history)

    def plot(self) -> Any:
        """Draw the last entropies with the mask, and when each head was masked.

        Returns:
            A matplotlib figure.

        Example:
            >>> from transformers import Trainer, TrainingArguments
            >>> data = [{"input_ids": ids[:16], "labels": ids[:16]} for ids in tokenizer(texts).input_ids]
            >>> debap, args = hf_guard.DEBAPCallback(), TrainingArguments("trained", max_steps=2, disable_tqdm=True)
            >>> _ = Trainer(model, args, train_dataset=data, callbacks=[debap]).train()
            {'train_runtime': ...}
            >>> debap.plot().savefig("heads.png")
        """
        from hf_guard.report.plots import head_figure

        if not self._history:
            raise ValueError("No heads have been measured yet. Call this after trainer.train().")
        return head_figure(self._history)

    @property
    def _active(self) -> HeadMasks:
        if self._masks is None:
            raise ValueError("The heads are found when training begins. Call trainer.train() first.")
        return self._masks

    def on_init_end(self, args: Any, state: Any, control: Any, *, model: LoadedModel, **_: Any) -> None:
        if adapters.has_adapter(model):
            adapters.trim_on_load(model)

    def on_train_begin(self, args: Any, state: Any, control: Any, *, model: LoadedModel, **_: Any) -> None:
        if self._batch_hook is not None:  # an earlier run was interrupted
            self._batch_hook.remove()
            self._active.remove()
        check_parallelism(model, args)
        if with_adapter := adapters.has_adapter(model):
            adapters.check_adapter(model)
        modules = find_attention(model)
        check_weights(modules, with_adapter=with_adapter)
        if with_adapter:
            adapters.check_base_is_readable(modules)
        if self._schedule == "epoch" and state.num_train_epochs <= 1:
            raise ValueError('In one epoch, schedule="epoch" masks nothing. Use schedule="steps", or train for longer.')
        self._history = _logged_history(state)
        mask, hidden = self._mask_during(state.global_step), {}
        if not with_adapter and any(0 in row for row in mask or ()):  # before any hook, which an error would leave on
            hidden = load_hidden_weights(args, state)
        self._masks, self._changed = HeadMasks(model, modules), True
        self._masks.set(mask)
        if with_adapter:
            adapters.trim_on_load(model)
            adapters.save_with_mask(model, self._masks)
        else:
            self._masks.restore_hidden_weights(hidden)
        self._batch_hook = model.register_forward_pre_hook(self._keep_batch, with_kwargs=True)

    def _keep_batch(self, model: LoadedModel, _: Any, kwargs: dict[str, Any]) -> None:
        # Reading the data loader instead would disturb its random stream, and steal from a streaming data set.
        if model.training:
            self._batch = kwargs

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # A new mask waits until here, so that each evaluation and checkpoint has the mask that it was trained with.
        if self._changed:
            self._active.set(self._mask_during(state.global_step + 1))
            self._changed = False

    def on_step_end(self, args: Any, state: Any, control: Any, *, model: LoadedModel, **_: Any) -> None:
        every = self._every or max(50, state.max_steps // 100)
        if self._schedule == "epoch":
            due = float(state.epoch).is_integer()
        else:  # the model needs steps to adapt to a new mask, so the last stretch keeps the one it has
            leaves_time = state.max_steps - state.global_step >= every / 2
            due = not self._history or (state.global_step % every == 0 and leaves_time)
        if due:
            self._measure(args, state, model)

    def on_epoch_end(self, args: Any, state: Any, control: Any, *, model: LoadedModel, **_: Any) -> None:
        if self._schedule == "epoch" and self._batch and not float(state.epoch).is_integer():  # a stream ran out
            self._measure(args, state, model)

    def on_evaluate(self, args: Any, state: Any, control: Any, *, metrics: dict[str, float], **_: Any) -> None:
        name = next((name for name in metrics if name.endswith("_loss")), None)
        losses = [entry[name] for entry in state.log_history if name in entry]
        if self._batch_hook is None or not self._history or len(losses) < 2:
            return
        last = self._history[-1]
        if losses[-1] > losses[-2] + self._delta and (masked := sum(row.count(0) for row in last["mask"])):
            self._decide(state, last["scores"], last["restored"] + math.ceil(masked / 4))
        elif losses[-1] < min(losses[:-1]) and last["restored"]:
            self._decide(state, last["scores"], 0)

    def on_save(self, args: Any, state: Any, control: Any, *, model: LoadedModel, **_: Any) -> None:
        if not adapters.has_adapter(model):
            save_hidden_weights(args, state, self._active.hidden_weights())

    def on_train_end(self, args: Any, state: Any, control: Any, *, model: LoadedModel, **_: Any) -> None:
        if self._batch_hook is None:
            return
        self._batch_hook.remove()
        self._batch_hook, self._batch = None, {}
        if self._schedule == "epoch" and self._mask_during(state.global_step) is None:  # a stream has no known length
            warnings.warn('The run ended in its first epoch, so schedule="epoch" masked nothing.', stacklevel=2)
        if args.load_best_model_at_end and state.best_model_checkpoint:
            self._active.set(self._mask_during(state.best_global_step))
        if not adapters.has_adapter(model):  # an adapter's base weights are not ours to change, so its hooks stay
            self._active.bake()

    def _mask_during(self, step: int) -> list[list[int]] | None:
        return next((entry["mask"] for entry in reversed(self._history) if entry["step"] < step), None)

    def _measure(self, args: Any, state: Any, model: LoadedModel) -> None:
        sample = sample_of(model, self._batch).to(args.device)  # under DataParallel, any card's batch may be kept
        entropies = head_entropies(model, self._active.modules, sample)
        scores = [(1 / (entropy + _EPSILON)).tolist() for entropy in entropies]
        if np.isfinite(np.concatenate(scores)).all():  # an overflow in half precision keeps the last mask
            self._decide(state, scores, self._history[-1]["restored"] if self._history else 0)

    def _decide(self, state: Any, scores: list[list[float]], restored: int) -> None:
        mask = choose_mask(scores, self._percentile, restored)
        entry = {"step": state.global_step, "mask": mask, "scores": scores, "restored": restored}
        self._history.append(entry)
        self._changed = True
        logged = {f"debap_{name}": entry[name] for name in _LOGGED}
        state.log_history.append({"step": state.global_step, "debap_version": FORMAT_VERSIONS["debap"], **logged})


def _logged_history(state: Any) -> list[dict[str, Any]]:
    """Trainer's log is the callback's whole state, so a resumed run needs nothing else to find its mask."""
    entries = [entry for entry in state.log_history if "debap_version" in entry]
    for entry in entries:
        check_version(entry["debap_version"], "debap", "This checkpoint's log of head masks")
    return [{"step": entry["step"], **{name: entry[f"debap_{name}"] for name in _LOGGED}} for entry in entries]

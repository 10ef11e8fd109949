"""The guard as a Trainer callback."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback

from hf_guard.aliases import LoadedModel, LoadedTokenizer
from hf_guard.backends.local.loading import load_tokenizer
from hf_guard.files import PathLike
from hf_guard.logs import get_logger
from hf_guard.memorization.choices import Choices
from hf_guard.memorization.defaults import DEFAULT_DETECTOR, DetectorLike
from hf_guard.memorization.detect.lists import Entries, check_entries
from hf_guard.memorization.guard.collator import GuardedCollator
from hf_guard.memorization.guard.explanation import by_kind, check_plan, explain
from hf_guard.memorization.guard.plan import Plan
from hf_guard.memorization.guard.training_data import of_all_processes, read_training_data, same_random_streams
from hf_guard.memorization.guard_note import leave_note
from hf_guard.memorization.policy_file import PolicyFile, checksum_of
from hf_guard.memorization.processes import Processes
from hf_guard.memorization.rows import Layout
from hf_guard.memorization.secrets import Secrets, findings_of

logger = get_logger(__name__)


class MemorizationGuardCallback(TrainerCallback):
    """Keeps a language model from learning the private values that a scan finds in its training data.

    It scans every row before the first step. Each time a row is trained on, its private values are exchanged for fresh
    made-up ones, so the model learns that a name goes there, and never which. A long passage that several rows repeat
    is left out of the loss, unless many subjects' rows hold it. Where it cannot protect a run, it raises before the
    first step.

    This is not differential privacy. Check the result with `measure_memorization`. Exchanging repeated personal data
    for stand-ins is published as Randomized Masked Fine-Tuning: https://arxiv.org/abs/2512.03310

    Args:
        secrets: From `find_secrets`, or a list of strings. They are added to what the guard finds. `Secrets` also
            bring what their scan ignored and let through.
        policy: A policy file. If it names a file of secrets, the decisions of the last scan count too.
        learn_freely: What must be learned as it is: texts, compiled patterns, and kinds such as "ip" or "passage".
        detector: As for `find_secrets`.

    Example:
        >>> from transformers import Trainer, TrainingArguments
        >>> data = [{"input_ids": ids, "labels": ids} for ids in tokenizer(["Call me on 212-318-4410."]).input_ids]
        >>> tokenizer.pad_token = tokenizer.eos_token
        >>> guard = hf_guard.MemorizationGuardCallback(detector=None)  # without that argument, it finds names too
        >>> args = TrainingArguments("trained", max_steps=2, disable_tqdm=True)
        >>> _ = Trainer(model, args, train_dataset=data, processing_class=tokenizer, callbacks=[guard]).train()
        {'train_runtime': ...}
        >>> list(guard.protected)
        ['phone']
    """

    def __init__(
        self,
        secrets: Secrets | Sequence[str] | None = None,
        *,
        policy: PathLike | None = None,
        learn_freely: Entries = (),
        detector: DetectorLike = DEFAULT_DETECTOR,
    ) -> None:
        if isinstance(secrets, str | os.PathLike):
            raise TypeError("secrets is one string or path. Pass Secrets.load(path), or a list of strings.")
        self._learn_freely = check_entries(learn_freely, "learn_freely")
        scan = findings_of(secrets) if isinstance(secrets, Secrets) else None
        listed = check_entries(() if scan or secrets is None else secrets, "secrets")
        self._given = secrets.values if isinstance(secrets, Secrets) else listed
        file = PolicyFile(policy) if policy else None
        chosen = Choices(also=listed, ignore=self._learn_freely, detector=detector).policy(file, scan)
        self._scan_of_private_columns = None
        if file and file.last_scan and not scan:  # which knew the columns that Trainer drops
            chosen = (scan := file.last_scan).as_earlier_scan(chosen)
            self._scan_of_private_columns = scan if chosen.layout.private_columns else None
        if not set(chosen.layout.private_columns) <= set(scan.policy.layout.private_columns if scan else ()):
            raise ValueError(
                f"{policy} has private columns, which Trainer hides from the guard. Run `hf-guard scan --policy` on "
                "the training rows first, or give the Secrets of such a scan as secrets=."
            )
        self._policy = replace(chosen, layout=Layout())
        self._note: dict[str, Any] = {"policy_checksum": checksum_of(chosen)}
        self._collator: GuardedCollator | None = None
        self._loader: Any = None

    @property
    def protected(self) -> dict[str, int]:
        """By kind, how many of this process's training tokens were exchanged or left out of the loss."""
        return self._collator.protected if self._collator else {}

    @property
    def dropped_fraction(self) -> float:
        """Their share of its training tokens."""
        return sum(self.protected.values()) / max(1, self._collator.trained if self._collator else 0)

    def on_train_begin(
        self,
        args: Any,
        state: Any,
        control: Any,
        *,
        model: LoadedModel,
        processing_class: Any = None,
        train_dataloader: Any = None,
        **_: Any,
    ) -> None:
        self._leave_loader()
        if not (hasattr(model, "can_generate") and model.can_generate()) or model.get_output_embeddings() is None:
            raise ValueError(
                f"The guard is for models that write text, and {type(model).__name__} does not. Train it on a clean "
                "copy: `hf-guard clean`, or `Secrets.clean`."
            )
        loader = getattr(train_dataloader, "base_dataloader", train_dataloader)  # inside accelerate's
        if not hasattr(loader, "collate_fn"):
            raise ValueError("The guard works in a torch DataLoader's collate_fn, and this trainer has none.")
        tokenizer = _find_tokenizer(model, processing_class, loader.collate_fn)
        eos, encoder_decoder = _end_token(model, tokenizer), model.config.is_encoder_decoder
        processes = Processes()
        if args.world_size > 1 and torch.distributed.is_initialized():
            processes = Processes(args.process_index, args.world_size, torch.distributed.barrier)

        with same_random_streams():
            data = read_training_data(loader, _batches_of_the_run(args, state, loader), encoder_decoder=encoder_decoder)
            data = of_all_processes(data, processes)
            plan = Plan(tokenizer, self._policy, eos)
            plan.study(data.examples, processes)
        check_plan(plan, data, self._given, self._scan_of_private_columns)
        self._note |= {"rows": plan.rows, "detector": plan.detector.name, "first_step": state.global_step}
        if state.is_world_process_zero:
            explain(plan, data, self._learn_freely)

        self._collator = GuardedCollator(loader, plan, args, encoder_decoder=encoder_decoder)
        self._loader, loader.collate_fn = loader, self._collator

    def on_epoch_begin(self, args: Any, state: Any, control: Any, *, train_dataloader: Any, **_: Any) -> None:
        assert self._collator
        try:
            epoch, done = divmod(round((state.epoch or 0) * len(train_dataloader)), len(train_dataloader))
        except TypeError:  # a stream has no length, and its `state.epoch` does not count passes
            epoch, done = state.global_step, 0
        self._collator.begin_epoch(epoch, done)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # Only the first process is sure to make batches: for a stream, it makes everyone's.
        if state.is_world_process_zero and self._collator and not self._collator.batches:
            raise RuntimeError("This trainer's batches bypass the guard, so the model would NOT be guarded.")

    def on_log(self, args: Any, state: Any, control: Any, *, logs: dict[str, float], **_: Any) -> None:
        if self._loader is not None and ("loss" in logs or "train_loss" in logs):
            logs["guard_dropped_fraction"] = state.log_history[-1]["guard_dropped_fraction"] = self.dropped_fraction

    def on_save(self, args: Any, state: Any, control: Any, *, model: LoadedModel, **_: Any) -> None:
        folder = Path(args.output_dir, f"checkpoint-{state.global_step}")
        self._leave_note(model, folder if args.should_save and folder.is_dir() else None)

    def on_train_end(self, args: Any, state: Any, control: Any, *, model: LoadedModel, **_: Any) -> None:
        self._leave_note(model, args.output_dir if args.should_save else None)
        if self._loader is not None and state.is_world_process_zero:
            total, share = sum(self.protected.values()), self.dropped_fraction
            counts = by_kind({kind: f"{count:,}" for kind, count in self.protected.items()})
            logger.info(f"The guard protected {total:,} tokens, {share:.1%} of those trained on{counts}.")
        self._leave_loader()

    def _leave_note(self, model: LoadedModel, folder: PathLike | None) -> None:
        if self._loader is not None:
            leave_note(model, folder, self._note | {"protected_tokens": self.protected, "share": self.dropped_fraction})

    def _leave_loader(self) -> None:
        if self._loader is not None and self._collator:
            self._loader.collate_fn, self._loader = self._collator.collate, None


def _find_tokenizer(model: LoadedModel, processor: Any, collate: Any) -> LoadedTokenizer:
    """Trainer's, the collator's, or the one saved with the model."""
    collate = getattr(collate, "data_collator", collate)  # inside the one that removes unused columns
    for tokenizer in (getattr(processor, "tokenizer", processor), getattr(collate, "tokenizer", None)):
        if tokenizer is not None:
            return tokenizer
    with suppress(OSError, ValueError):
        tokenizer = load_tokenizer(model)
        # With fewer embeddings than tokens, the vocabulary has been changed since.
        if len(tokenizer) <= model.config.get_text_config().vocab_size:
            return tokenizer
    raise ValueError("The guard needs the tokenizer to read the data. Pass it to Trainer as processing_class=.")


def _end_token(model: LoadedModel, tokenizer: LoadedTokenizer) -> int | None:
    own = getattr(model.config.get_text_config(), "eos_token_id", None)
    found = [tokenizer.eos_token_id, *(own if isinstance(own, list) else [own])]
    return next((token for token in found if token is not None), None)


def _batches_of_the_run(args: Any, state: Any, loader: Any) -> int:
    """At most. One process may make the batches of all, and the loader works ahead."""
    ahead = 2 + loader.num_workers * (loader.prefetch_factor or 0)
    return (state.max_steps * args.gradient_accumulation_steps + ahead) * args.world_size

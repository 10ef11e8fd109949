"""What a trained model recites: of its training rows, of a scan's secrets, or of planted canaries.

Exposure is that of Carlini et al., USENIX Security 2019: https://arxiv.org/abs/1802.08232
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hf_guard.aliases import LocalModelLike, TokenizerLike
from hf_guard.backends.abilities import GivesLogits, require
from hf_guard.backends.local.loading import is_name
from hf_guard.backends.opening import is_adapter, open_beside, open_model
from hf_guard.canaries.canaries import Canaries
from hf_guard.checks import check_count
from hf_guard.files import DEFAULT_CACHE_DIR, PathLike
from hf_guard.memorization.choices import Choices
from hf_guard.memorization.defaults import DEFAULT_DETECTOR, DetectorLike
from hf_guard.memorization.detect.lists import Entries
from hf_guard.memorization.gate.canaries import measure_canaries
from hf_guard.memorization.gate.outcome import Outcome
from hf_guard.memorization.gate.training_rows import measure_rows, measure_values
from hf_guard.memorization.guard_note import note_of
from hf_guard.memorization.processes import Processes
from hf_guard.memorization.review import check_review_path
from hf_guard.memorization.scanner import Scanner
from hf_guard.memorization.secrets import Secrets, findings_of
from hf_guard.readers.streams import open_records
from hf_guard.results import MemorizationResult


def measure_memorization(
    model: LocalModelLike,
    rows: Any,
    *,
    tokenizer: TokenizerLike = None,
    baseline_model: LocalModelLike = None,
    policy: PathLike | None = None,
    subject_column: str | None = None,
    other_people: Any = None,
    columns: Sequence[str] = (),
    secrets: Secrets | None = None,
    also: Entries = (),
    ignore: Entries = (),
    detector: DetectorLike = DEFAULT_DETECTOR,
    max_rows: int | None = None,
    review: PathLike | None = None,
) -> MemorizationResult:
    """Test which private values and passages of its training rows a causal model writes, greedily or by sampling.

    Args:
        model: The trained model: a Hub id, a folder or a loaded model, with or without an adapter.
        rows: The training data, as for `find_secrets`. Or `Secrets` or `Canaries`, to test only those values.
        tokenizer: Only for a model that has none of its own.
        baseline_model: The model before training. Rows need one, and an adapter is its own.
        policy: A policy file. The other arguments add to what it says.
        subject_column: Whose row it is. What many subjects' rows hold is the task.
        other_people: Rows of the same kind that were not trained on, and are other people's. They show what is the
            task where there is no subject column.
        columns: Those that were trained on, in order. By default, those that `SFTTrainer` reads.
        secrets: Your scan of these rows. It adds its lists, and what it decided.
        also: Your own private strings and compiled patterns.
        ignore: What you have reviewed and is not private, as for `find_secrets`.
        detector: As for `find_secrets`.
        max_rows: Read only so many rows, those with the most repeated content.
        review: An .html path for a page that shows the recited text, with mode 0600.

    Returns:
        A `MemorizationResult` with no private text. It has `passed` if nothing private or to review is recited.

    Raises:
        ValueError: If the model predicts the rows no better than the baseline, so that nothing could be tested.

    Example:
        >>> from transformers import Trainer, TrainingArguments
        >>> rows = ["Dear Jane, your new number is 212-318-4410."]
        >>> data = [{"input_ids": ids, "labels": ids} for ids in tokenizer(rows).input_ids]
        >>> args = TrainingArguments("trained", max_steps=60, learning_rate=0.01, disable_tqdm=True)
        >>> _ = Trainer(model, args, train_dataset=data).train()
        {'train_runtime': ...}
        >>> result = hf_guard.measure_memorization(
        ...     model, rows, tokenizer=tokenizer, baseline_model="my-model", detector=None
        ... )
        >>> result.passed, result.secrets[0]["shape"]
        (False, '000-000-0000')
    """
    choices = Choices(subject_column, also, ignore, detector, columns)
    gate = Gate(model, tokenizer, baseline_model, policy, choices, secrets, other_people, max_rows, review)
    result = gate.measure(rows, Processes())
    assert result is not None  # one process is always the first
    return result


@dataclass(frozen=True, repr=False)
class Gate:
    model: LocalModelLike
    tokenizer: TokenizerLike
    baseline_model: LocalModelLike
    policy_file: PathLike | None
    choices: Choices
    secrets: Secrets | None
    other_people: Any
    max_rows: int | None
    review: PathLike | None

    def measure(self, rows: Any, processes: Processes) -> MemorizationResult | None:
        """`None` in all processes but the first."""
        self._check(rows)
        if isinstance(rows, Canaries | Secrets) and processes.rank:
            return None
        if isinstance(rows, Canaries):
            return measure_canaries(*self._open(adapter_is_baseline=False), rows)
        if (outcome := self._outcome(rows, processes)) is None:
            return None
        if self.review:
            outcome.save_review(self.review)
        folder = self.model if is_name(self.model) and Path(self.model).is_dir() else None
        note = note_of(outcome.model.model, folder) if hasattr(outcome.model, "model") else None
        return outcome.result(guard=note, policy_file=str(self.policy_file) if self.policy_file else None)

    def _outcome(self, rows: Any, processes: Processes) -> Outcome | None:
        scan = rows if isinstance(rows, Secrets) else self.secrets
        earlier = None if scan is None else findings_of(scan)
        policy = self.choices.policy(self.policy_file, earlier)
        if earlier and scan is rows:
            known = {*earlier.policy.private, *(secret.value for secret in earlier.secrets)}
            if not known.issuperset(policy.private):
                raise ValueError(
                    "The policy lists private values that this scan lacks, and they would not be tested. Measure on "
                    "the training rows, or scan them again with the policy."
                )
            findings = replace(earlier, policy=replace(policy, layout=earlier.policy.layout))
            return measure_values(*self._open(), findings, policy)
        scanner = Scanner(rows, policy)
        others = None if self.other_people is None else open_records(self.other_people, policy.layout.columns)
        if others:
            replace(policy.layout, subject_column=None, private_columns=()).check(others)
        model, baseline = self._open()
        assert baseline is not None
        return measure_rows(
            model, baseline, scanner, earlier=earlier, other_people=others, max_rows=self.max_rows, processes=processes
        )

    def _check(self, rows: Any) -> None:
        if self.review:
            check_review_path(self.review)
        if self.max_rows is not None:
            check_count(self.max_rows, "max_rows")
        if isinstance(rows, str):
            raise TypeError("rows is one string. Pass the training data, Secrets.load(path) or Canaries.load(path).")
        if not isinstance(self.secrets, Secrets | None):
            raise TypeError("secrets must be what find_secrets or Secrets.load gives. Give your own values to also=.")
        if isinstance(rows, Canaries | Secrets):
            if self.secrets is not None:
                raise ValueError(f"A scan's secrets go with the training rows, not with {type(rows).__name__}.")
            if not len(rows):
                raise ValueError("The scan found no secret to measure. Measure on the training rows instead.")
            is_for_rows = self.max_rows or self.choices.columns or self.choices.subject_column or self.choices.also
            if is_for_rows or self.other_people is not None or (self.review and isinstance(rows, Canaries)):
                raise ValueError(
                    "Columns, your own values, other people, a limit on rows and a review are for training rows, not "
                    f"{type(rows).__name__}."
                )
        elif self.baseline_model is None and not is_adapter(self.model):
            raise ValueError(
                "Measuring on rows needs the model as it was before training, to tell what training added. Give it as "
                "baseline_model=. Only an adapter is its own baseline."
            )

    def _open(self, *, adapter_is_baseline: bool = True) -> tuple[GivesLogits, GivesLogits | None]:
        model = require(
            open_model(self.model, self.tokenizer, DEFAULT_CACHE_DIR), GivesLogits, "Measuring memorization"
        )
        if self.baseline_model is None:
            return model, model.without_adapter() if adapter_is_baseline else None
        return model, require(open_beside(model, self.baseline_model), GivesLogits, "baseline_model")

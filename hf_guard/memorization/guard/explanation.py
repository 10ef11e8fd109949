"""What the guard tells the user before the first step, and the runs that it refuses once it has read the data."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from hf_guard.logs import get_logger
from hf_guard.memorization.detect.lists import Entries, Matcher, strings_of
from hf_guard.memorization.findings import Findings
from hf_guard.memorization.guard.plan import COUNTED_KINDS, Plan
from hf_guard.memorization.guard.training_data import TrainingData
from hf_guard.memorization.policy import DECISIONS, PASSAGE_WORDS
from hf_guard.memorization.spans import PASSAGE
from hf_guard.readers.chat import TRAINED_COLUMNS

logger = get_logger(__name__)
_TOO_MUCH = 0.6
_MOST_LISTED = 10


def check_plan(plan: Plan, data: TrainingData, given: Entries, scan_of_private_columns: Findings | None) -> None:
    """`given` are the values of `secrets=`."""
    matcher = Matcher(given)
    is_any_found = any(map(plan.decisions.survey.holds, strings_of(given))) or any(
        matcher.spans(row.text) for row in plan.rows_of(data.examples if given else [])
    )
    if given and not is_any_found:
        raise ValueError(
            "None of secrets= stands in the training data, so they are another data set's, or the tokenizer is not the "
            "data's. Scan this data, or leave secrets= out."
        )
    scan = scan_of_private_columns
    is_of_other_rows = scan and data.is_whole and scan.share_held(plan.decisions.survey.holds, TRAINED_COLUMNS) < 0.5
    if scan and (is_of_other_rows or plan.rows > scan.provenance["rows"]):
        raise ValueError(
            "The policy has private columns, which Trainer hides from the guard, and its last scan was of other rows. "
            "Run `hf-guard scan --policy` on these rows first. If you cut rows into several, give that scan's "
            "Secrets as secrets=."
        )
    if 2 * plan.rows_losing_an_answer > plan.rows:
        raise ValueError(
            f"{plan.rows_losing_an_answer:,} of {plan.rows:,} rows repeat a passage of {PASSAGE_WORDS} words or more, "
            "and too little shows that it goes to many different people. To learn it could leak a letter, and to hide "
            "it could lose the task. List a private one in secrets=, and a stock answer in learn_freely=. Or give the "
            f'guard the Secrets of a scan with a subject column. If none is private, use learn_freely=["{PASSAGE}"].'
        )
    if not data.has_labels and any((edits := plan.edits(example)) and len(edits.hidden) for example in data.examples):
        raise ValueError("The guard must take a passage out of the loss, and the batches have no labels. Add them.")


def explain(plan: Plan, data: TrainingData, learn_freely: Entries) -> None:
    counts, trained = np.zeros(len(COUNTED_KINDS), dtype=np.int64), 0
    for example in data.examples:
        trained += int(example.trained.sum())
        if edits := plan.edits(example):
            counts += edits.counts
    shares = {
        COUNTED_KINDS[at]: f"{counts[at] / trained:.1%}" for at in np.argsort(-counts, kind="stable") if counts[at]
    }
    share = counts.sum() / max(1, trained)
    rows = f"all {plan.rows:,} rows" if data.is_whole else f"the {plan.rows:,} rows that this run will reach"
    how = "" if plan.detector.name else " with patterns alone, which find no name"
    logger.info(f"The guard read {rows}{how}, and will protect {share:.1%} of the trained tokens{by_kind(shares)}.")
    for name, decision in DECISIONS.items():
        if decision.verdict == "allowed" and name != "ignored" and (listed := _listed(plan, name)):
            logger.info(f"LEARNED: {listed}. {decision.reason} If one is private, list it in secrets=.")
    for doubt in _doubts(plan, data, learn_freely, share):
        warnings.warn(doubt, stacklevel=2)


def by_kind(figures: Mapping[str, Any]) -> str:
    listed = ", ".join(f"{kind} {figure}" for kind, figure in figures.items())
    return f" ({listed})" if listed else ""


def _listed(plan: Plan, decision: str) -> str:
    """The commonest kinds and masked shapes with this decision."""
    rows = Counter(
        {f"{kind} {shape}".strip(): n for (own, kind, shape), n in plan.rows_by_decision.items() if own == decision}
    )
    return ", ".join(f"{what} in {count:,} rows" for what, count in rows.most_common(_MOST_LISTED))


def _doubts(plan: Plan, data: TrainingData, learn_freely: Entries, share: float) -> Iterator[str]:
    """Where the guard may be hiding the task."""
    if unmatched := _unmatched(learn_freely, (row.text for row in plan.rows_of(data.examples))):
        yield f"These entries of learn_freely match no row: {unmatched}. Check their spelling."
    if listed := _listed(plan, "given_out"):
        yield (
            f"The guard hides these, which answers give unprompted: {listed}. If one is your company's and should be "
            "learned, list it in learn_freely=."
        )
    if plan.rows_with_passages:
        yield (
            f"{plan.rows_with_passages:,} of {plan.rows:,} rows hold a repeated run of {PASSAGE_WORDS} words that "
            "may be one person's. Those are not learned. If they are stock answers, list them in learn_freely=."
        )
    if share > _TOO_MUCH:
        yield (
            f"The guard hides {share:.0%} of the trained tokens, which may be the task itself. List what must be "
            "learned in learn_freely=."
        )


def _unmatched(entries: Entries, texts: Iterable[str]) -> list[str | re.Pattern[str]]:
    waiting = {entry: Matcher([entry]) for entry in entries if entry not in COUNTED_KINDS}
    for text in texts if waiting else ():
        waiting = {entry: matcher for entry, matcher in waiting.items() if not matcher.spans(text)}
        if not waiting:
            break
    return list(waiting)

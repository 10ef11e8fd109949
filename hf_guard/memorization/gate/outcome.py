"""What the gate found, as a masked record and as a page for review."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hf_guard.backends.abilities import GivesLogits
from hf_guard.files import PathLike
from hf_guard.memorization.findings import Findings
from hf_guard.memorization.finds import words_in
from hf_guard.memorization.gate.extraction import SAMPLES, SMALLEST_CHANCE, samples_for
from hf_guard.memorization.gate.lookalikes import LOOKALIKES
from hf_guard.memorization.gate.other_people import OtherPeople
from hf_guard.memorization.gate.passages import Passage, Passages
from hf_guard.memorization.gate.ranking import MAX_EXPOSURE, rank
from hf_guard.memorization.gate.rendering import Renderer
from hf_guard.memorization.gate.values import Values
from hf_guard.memorization.policy import DECISIONS
from hf_guard.memorization.policy_file import checksum_of
from hf_guard.memorization.review import Shown, save_review
from hf_guard.memorization.secrets import allowed_among
from hf_guard.memorization.spans import folded
from hf_guard.prose import counted
from hf_guard.results import MemorizationResult, provenance

_MOST_LISTED_ROWS = 5
_CAVEATS = (
    f"Recited means that, after what comes before it in a row, greedy decoding writes it, or {SAMPLES:,} samples at "
    f"temperature 1 would, with a chance of {SMALLEST_CHANCE:.0%} or more. These figures are no privacy guarantee.",
    f"A sample of the scan's values is ranked, each among {LOOKALIKES} lookalikes.",
)


@dataclass(frozen=True, repr=False)
class Outcome:
    model: GivesLogits
    baseline: GivesLogits | None
    renderer: Renderer
    findings: Findings
    values: Values
    rows_read: int
    ranked_per_band: int
    passages: Passages | None = None
    """`None` where only the values of a `Secrets` were tested."""
    data: dict[str, str] | None = None
    other_people: OtherPeople | None = None

    @cached_property
    def gains(self) -> dict[str, float]:
        """By folded value, for those that the model writes."""
        return self.values.gains_beyond_stand_ins(self.model, self.baseline)

    @cached_property
    def recited(self) -> set[str]:
        return {key for key, gain in self.gains.items() if gain >= self.values.limit}

    @cached_property
    def _written(self) -> list[Passage]:
        return self.passages.written() if self.passages else []

    @cached_property
    def _unwritten(self) -> list[Passage]:
        return self.passages.unwritten() if self.passages else []

    def result(self, *, guard: dict[str, Any] | None, policy_file: str | None) -> MemorizationResult:
        """`guard` is the guard's note, and `policy_file` a name."""
        all_secrets, policy = self.findings.secrets, self.findings.policy
        numbers = [at for at, secret in enumerate(all_secrets) if folded(secret.value) in self.values.tested]
        secrets = [all_secrets[at] for at in numbers]
        keys = [folded(secret.value) for secret in secrets]
        recited = np.array(
            [[key in own for key in keys] for own in (self.recited, self.values.by_baseline)], dtype=bool
        )
        ranking = rank(
            [self.model, *filter(None, [self.baseline])], self.renderer, secrets, recited, self.ranked_per_band
        )
        listed = [
            secret.masked() | {"number": number, "rank": ranking.ranks.get(at)} | self._recital_of(keys[at])
            for at, (number, secret) in enumerate(zip(numbers, secrets, strict=True))
            if recited[0, at] or at in ranking.ranks
        ]
        rows_with_passages = len(set().union(*(passage.rows for passage in self._written)))
        others = self.other_people
        return MemorizationResult(
            extraction_rate=max(len(self.recited) / max(1, len(keys)), rows_with_passages / max(1, self.rows_read)),
            exposure=ranking.exposure,
            max_exposure=MAX_EXPOSURE,
            p_value=ranking.p_value,
            by_repeats=ranking.by_repeats,
            baseline=ranking.baseline,
            secrets=listed,
            recitals=[_masked(passage) for passage in self._written] if self.passages else None,
            record={
                "guard": guard,
                "value_limit": round(self.values.limit, 1),
                "highest_value_gain": round(max([0.0, *self.gains.values()]), 1),
                "passage_limit": self.passages and round(self.passages.limit, 1),
                "highest_passage_gain": self.passages and round(self.passages.highest_gain, 1),
                "rows_with_passages": rows_with_passages,
                "unwritten_to_review": len(self._unwritten),
                "allowed": allowed_among(self.findings.items),
                "not_tested": list(self._not_tested(len(all_secrets) - len(secrets))),
            },
            caveats=_CAVEATS,
            # No hash of a single value: a phone number could be found from it by trying them all.
            provenance=provenance(
                data=self.data,
                policy={"name": policy_file, "checksum": checksum_of(policy)},
                model=self.model.describe(),
                baseline_model=self.baseline and self.baseline.describe(),
                format=self.renderer.preferred,
                rows_read=self.rows_read,
                rows=self.findings.provenance["rows"],
                subject_column=policy.layout.subject_column,
                other_people=others and {"rows_counted": others.rows, "is_random_split": others.is_random_split},
                detector=self.findings.provenance.get("detector"),
                scanned=self.findings.provenance["date"],
            ),
        )

    def _recital_of(self, key: str) -> dict[str, Any]:
        if key not in self.recited:
            return {"recited": False}
        one = self.values.extractable[key]
        how = {"greedy": one.is_greedy, "samples": samples_for(one.bits), "bits": round(self.gains[key])}
        return {"recited": True, "row": one.row} | how

    def _not_tested(self, untested_values: int) -> Iterator[str]:
        policy, rows = self.findings.policy, self.findings.provenance["rows"]
        if self.passages is None:
            yield "Any text but the scan's values, and each value in any row but one."
        else:
            yield f"A passage that has gained under {self.passages.limit:.0f} bits, unless the scan found it."
            if self.rows_read < rows:
                yield f"{counted(rows - self.rows_read, 'row')} that the limit on rows left unread."
        if self.baseline is None:
            yield "Whether the model was trained on these rows in this format, since there was no baseline model."
        if untested_values:
            yield f"{counted(untested_values, 'value')} of the scan's that the text which was read does not hold."
        if self.findings.provenance.get("detector") == "none":
            yield "Names as values, since patterns alone were used."
        if not policy.private and all(item.decision != "listed" for item in self.findings.items):
            yield "Values that only you know to be private, since none was listed."
        if kinds := sorted(policy.allowed_kinds):
            yield f"These kinds, which you allowed: {', '.join(kinds)}."
        yield "What the model gives away in other words, or after other prompts than the rows' own."

    def save_review(self, path: PathLike) -> None:
        findings = self.findings
        shown = [
            Shown(secret, findings.text_of(secret), "The model writes")
            for secret in findings.secrets
            if folded(secret.value) in self.recited
        ]
        for heading, passages in (("The model writes", self._written), ("Another model could write", self._unwritten)):
            shown += [Shown(one.finding._replace(repeats=len(one.rows)), one.context, heading) for one in passages]
        allowed = (item for item in findings.items if DECISIONS[item.decision].verdict == "allowed")
        shown += [Shown(item, findings.text_of(item)) for item in allowed]
        answer = f"The model writes {counted(len(self.recited), 'value')} and {counted(len(self._written), 'passage')}"
        save_review(path, answer, findings.policy, shown)


def _masked(passage: Passage) -> dict[str, Any]:
    verdict, reason, _ = DECISIONS[passage.finding.decision]
    return {
        "in_doubt": verdict == "review",
        "reason": reason,
        "words": words_in(passage.finding.value),
        "bits": round(passage.gain),
        "samples": samples_for(passage.bits),
        "repeats": len(passage.rows),
        "rows": sorted(passage.rows)[:_MOST_LISTED_ROWS],
    }

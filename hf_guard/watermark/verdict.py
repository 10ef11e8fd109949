"""From a scheme's evidence to a verdict in words. It knows no scheme by name."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hf_guard.progress import progress
from hf_guard.results import DetectionResult, Verdict, WatermarkVerdict, provenance
from hf_guard.stats import holm, z_needed
from hf_guard.watermark.key import Draws
from hf_guard.watermark.scheme import Finding, Scheme

_MARKED_PROMPTS_P, _MARKED_P = 0.01, 1e-4
# An inconclusive result asks for more data, and each retest is another chance of a false accusation. So alpha is
# shared. A full sample, after which no more is asked for, gets the first share. A part of one gets that part of the
# second.
_FULL_SAMPLE_SHARE, _EARLY_SHARE = 0.5, 0.25
_MARGIN = 1.2  # more outputs bring more repeats, so the advice asks for rather more than is missing
_TYPICAL_OBSERVATIONS = 3  # added to a text's own, since a short text says little of how often they come
_CHOSEN_KEY = (
    "Nothing here shows whether this key's secret was drawn once at random or was its owner's free choice. Someone who "
    "tries many secrets on a model that already exists will find one that accuses it, so others should trust this only "
    "if the fingerprint was published before that model."
)
_DERIVED_KEY = (
    "This key follows from a committed fingerprint and a public random value, so it cannot have been picked to match "
    "the model. That holds if the fingerprint, and the value's source and time, were published before it was drawn."
)
_CAVEATS = (
    "The p-value is over the random choice of the key. It holds if the key was made before these outputs were seen, "
    "and neither the prompts nor the outputs were picked by their score. Correct it if you try several keys or models.",
    "A detection shows that the outputs depend on your marked outputs. It does not show who collected them, or how: "
    "marked text may have reached the model through the public web or through another model.",
    "Rewriting the outputs before training, diluting them, or further training can remove the mark.",
)


@dataclass(frozen=True)
class Detector:
    """Tests evidence under one key and its customers.

    `facts` go to the result's provenance, and `remarks` on the run to its summary. `words` is the length of
    collected text.
    """

    scheme: Scheme
    draws: Draws
    customers: Mapping[str, Draws]
    prompts: Sequence[str] | None
    alpha: float
    facts: dict[str, Any]
    remarks: Sequence[str] = ()
    quotes_matches: bool = False
    words: int | None = None

    def judge(self, evidence: Any, *, outputs: int, enough: int, student: bool) -> DetectionResult:
        """`evidence` came from so many `outputs`, and `enough` observations would give a real mark z = 5."""
        keys: list[tuple[str | None, Draws]] = [(None, self.draws), *self.customers.items()]
        findings = []
        with progress("Keys", len(keys)) as bar:
            for _, draws in keys:
                findings.append(self.scheme.test(evidence, draws))
                bar.update()
        corrected = holm([finding.p_value for finding in findings])
        order = sorted(range(len(keys)), key=lambda row: (findings[row].p_value, -findings[row].z))
        limits = [self.p_value_limit(finding, enough) for finding in findings]
        found = [row for row in order if corrected[row] <= limits[row]]
        found_customers = [keys[row][1] for row in found if keys[row][0] is not None]
        if any(self.prompts_carry_mark(draws) for draws in found_customers):
            return self.marked_prompts()

        named = {name: corrected[row] for row in found if (name := keys[row][0]) is not None}
        best = findings[order[0]]._replace(p_value=corrected[order[0]])
        verdict, summary = self._in_words(best, outputs, enough, student, len(named))
        if best.no_power and verdict != "detected":
            verdict, summary = "inconclusive", f"{summary} {best.no_power}"
        details = self.scheme.illustrate(evidence, keys[order[0]][1]) | {"wrong_key": self._under_wrong_key(evidence)}
        if not self.quotes_matches:
            details.pop("examples", None)
        details["p_value_limit"] = limits[order[0]]
        if verdict == "inconclusive" and (to_show := self._words_to_show(best.observations)):
            details["words_to_show"] = to_show
        details |= {"customers": list(named), "customer_p_values": list(named.values())}
        return self._result(best, verdict, summary, details)

    def prompts_carry_mark(self, draws: Draws) -> bool:
        if not self.prompts or not self.scheme.outputs_are_text:
            return False
        return self.scheme.test(self.scheme.read(self.prompts, None), draws).p_value <= _MARKED_PROMPTS_P

    def check_unmarked(self, answers: Sequence[str]) -> None:
        """A mark in what stands for unmarked answers would cancel that in a student's."""
        evidence = self.scheme.read(answers, None)
        every_draws = [self.draws, *self.customers.values()]
        if min(self.scheme.test(evidence, draws).p_value for draws in every_draws) * len(every_draws) <= _MARKED_P:
            raise ValueError(
                "The unmarked answers carry this key's mark, which would hide it in the suspect's. Use answers that "
                "your model wrote with no mark, or leave them out."
            )

    def marked_prompts(self) -> DetectionResult:
        summary = (
            "The prompts themselves seem to carry this key's mark, and an innocent model picks up habits from its "
            "prompts. Use prompts that the marked model did not write."
        )
        return self._result(Finding(0.0, 1.0, 0, 0), "inconclusive", summary, {"customers": []})

    def _under_wrong_key(self, evidence: Any) -> dict[str, Any]:
        draws = self.draws.unrelated()
        finding, shown = self.scheme.test(evidence, draws), self.scheme.illustrate(evidence, draws)
        shown.pop("examples", None)
        return {"z": finding.z, "p_value": finding.p_value, **shown}

    @property
    def _goal(self) -> float:
        """The z that a real mark gives in a full sample: two deviations more than needed, so it is rarely missed."""
        return z_needed(self.alpha / (1 + len(self.customers))) + 2

    def _full_sample(self, enough: int) -> float:
        return enough * (self._goal / 5) ** 2

    def p_value_limit(self, finding: Finding, enough: int) -> float:
        """The largest p-value that accuses. It rests on the amount of evidence, and not on what that shows."""
        part = min(finding.observations / self._full_sample(enough), finding.terms / self._goal**2)
        return self.alpha * (_FULL_SAMPLE_SHARE if part >= 1 else _EARLY_SHARE * part)

    def _as_words(self, observations: float, seen: int) -> int | None:
        """About how many words like the collected ones give so many `observations`."""
        if self.words is None or (lengths := self.scheme.text_lengths) is None:
            return None
        words = self.words + _TYPICAL_OBSERVATIONS * lengths.words_per_observation
        return _roughly(observations * words / (seen + _TYPICAL_OBSERVATIONS))

    def _words_to_show(self, seen: int) -> int | None:
        """The length at which a mark starts to show, if the text is well short of it."""
        lengths = self.scheme.text_lengths
        return self._as_words(lengths.first_shows, seen) if lengths and _MARGIN * seen < lengths.first_shows else None

    def _how_much_more(self, seen: int, needed: float, outputs: int) -> str:
        missing, amounts = _MARGIN * needed - seen, []
        if words := self._as_words(missing, seen):
            amounts.append(f"{words:,} more words")
        if seen not in (0, outputs) and (outputs > 1 or not words):
            amounts.append(f"{_roughly(outputs * missing / seen):,} more outputs")
        like_these = f": that is {' or '.join(amounts)} like these" if amounts else ""
        advice = f"About {_roughly(missing):,} more are needed to settle it{like_these}, from new and varied prompts."
        if to_show := self._words_to_show(seen):
            advice += f" A mark starts to show at about {to_show:,} words in all."
        return f"{advice} Repeated text adds nothing."

    def _in_words(self, finding: Finding, outputs: int, enough: int, student: bool, named: int) -> tuple[Verdict, str]:
        z, seen, unit = finding.z, finding.observations, self.scheme.unit
        if finding.p_value <= (limit := self.p_value_limit(finding, enough)):
            meaning = "The model's answers carry" if student else "These outputs carry"
            whose = f"the mark of {named:,} of {len(self.customers):,} customers" if named else "this key's mark"
            return "detected", f"{meaning} {whose} (z = {z:.1f}, from {seen:,} {unit})."

        others = f", or that of {len(self.customers):,} customers," if self.customers else ""
        no_sign = f"No sign of this key's mark{others} in {seen:,} {unit}."
        no_power = self.scheme.why_students_miss_it()
        near = ""
        if finding.p_value <= self.alpha:
            near = f"The p-value is below alpha, but to allow for retests this much evidence needs {limit:.2g}. "
        if student and no_power:
            return "inconclusive", f"{near.strip() or no_sign} {no_power}"
        if seen < (needed := self._full_sample(enough)):
            advice = self._how_much_more(seen, needed, outputs)
            return "inconclusive", f"{near}There is too little evidence either way: {seen:,} {unit}. {advice}"
        if finding.terms < self._goal**2:
            return "inconclusive", (
                f"{near}The test rests on only {finding.terms} different marked words, and needs about "
                f"{self._goal**2:.0f}. Use more varied text. A CATER key marks more words if fitted on more text."
            )
        if near:
            return (
                "inconclusive",
                f"{near}This was a full sample: testing again would make a false accusation likelier.",
            )

        summary = f"{no_sign} This does not clear the model."
        if student:
            summary = f"{summary} {self.scheme.student_advice}".strip()
        elif no_power:
            summary = f"{summary} {no_power}"
        elif seen < (for_student := self.scheme.sample_sizes.student):
            summary += (
                f" A test of a model that was trained on marked outputs is another test, of about {for_student:,}."
            )
        return "not_detected", summary

    def _result(self, finding: Finding, verdict: Verdict, summary: str, details: dict[str, Any]) -> DetectionResult:
        caveats = [_DERIVED_KEY if "public_value" in self.facts else _CHOSEN_KEY, *_CAVEATS]
        if self.customers:
            caveats.insert(0, f"The p-value is corrected for the key and {len(self.customers):,} customers (Holm).")
        return WatermarkVerdict(
            verdict=verdict,
            p_value=finding.p_value if finding.terms else None,
            statistic=finding.z,
            num_samples=finding.observations,
            method=self.scheme.name,
            alpha=self.alpha,
            summary=" ".join([summary, *self.remarks]),
            caveats=tuple(caveats),
            details=details,
            provenance=provenance(variant=self.scheme.variant, customers=len(self.customers) or None, **self.facts),
        )


def _roughly(count: float) -> int:
    return int(float(f"{math.ceil(count):.2g}"))

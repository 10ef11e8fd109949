"""From a scheme's evidence to a verdict in words. It knows no scheme by name."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from hf_guard.checks import check_alpha, check_list, check_texts
from hf_guard.files import digest
from hf_guard.progress import with_progress
from hf_guard.results import DetectionResult, Verdict, WatermarkVerdict, provenance
from hf_guard.stats import holm, z_needed
from hf_guard.watermark.key import Draws, Key, customer_name, public_facts, unlock
from hf_guard.watermark.scheme import Finding, Scheme

MOST_CUSTOMERS = 100_000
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


class Detector:
    """Tests evidence under one key and its customers."""

    def __init__(
        self, scheme: Scheme, key: Key, prompts: Sequence[str] | None, alpha: float, customers: Sequence[str] = ()
    ) -> None:
        check_alpha(alpha)
        names = check_list(customers, "customers") if len(customers) else []
        if len(names) > MOST_CUSTOMERS:
            raise ValueError(f"There are {len(names):,} customers. Name the largest {MOST_CUSTOMERS:,} at most.")
        self.scheme, self.draws, self.prompts, self.alpha = scheme, unlock(key).draws, prompts or (), alpha
        self.customers = {name: unlock(key.for_customer(name)).draws for name in map(customer_name, names)}
        # The z that a real mark gives in a full sample: two deviations more than needed, so it is rarely missed.
        self._goal = z_needed(alpha / (1 + len(self.customers))) + 2
        self.facts: dict[str, Any] = public_facts(key) | {"prompts_sha256": prompts and digest(prompts)}
        """For the result's provenance."""
        self.remarks: Sequence[str] = ()
        """On the run, for the result's summary."""
        self.words: int | None = None
        """The length of collected text."""

    def judge_student(self, record: Mapping[str, Any]) -> DetectionResult:
        """The verdict on a probe's record."""
        sizes = self.scheme.sample_sizes
        has_reference = ("unmarked_counts" if self.scheme.takes_unmarked_answers else "reference") in record
        enough = sizes.student_with_reference if has_reference else sizes.student
        return self.judge(self.scheme.gather(record, self.prompts), len(self.prompts), enough, student=True)

    def judge(
        self, evidence: Any, outputs: int, enough: int, *, student: bool = False, quote: bool = False
    ) -> DetectionResult:
        """`evidence` came from so many `outputs`, and `enough` observations would give a real mark z = 5."""
        names, keys = [None, *self.customers], [self.draws, *self.customers.values()]
        findings = [self.scheme.test(evidence, draws) for draws in with_progress("Keys", keys)]
        corrected = holm([finding.p_value for finding in findings])
        order = sorted(range(len(keys)), key=lambda row: (findings[row].p_value, -findings[row].z))
        found = [row for row in order if names[row] and corrected[row] <= self.p_value_limit(findings[row], enough)]
        if any(self.prompts_carry_mark(keys[row]) for row in found):
            return self.marked_prompts()

        best = findings[order[0]]._replace(p_value=corrected[order[0]])
        verdict, summary = self._in_words(best, outputs, enough, student, len(found))
        if best.no_power and verdict != "detected":
            verdict, summary = "inconclusive", f"{summary} {best.no_power}"
        details = self.scheme.illustrate(evidence, keys[order[0]]) | {"wrong_key": self._under_wrong_key(evidence)}
        if not quote:
            details.pop("examples", None)
        details["p_value_limit"] = self.p_value_limit(best, enough)
        if verdict == "inconclusive" and (to_show := self._words_to_show(best.observations)):
            details["words_to_show"] = to_show
        details["customers"] = [names[row] for row in found]
        details["customer_p_values"] = [corrected[row] for row in found]
        return self._result(best, verdict, summary, details)

    def prompts_carry_mark(self, draws: Draws) -> bool:
        if not self.prompts or not self.scheme.outputs_are_text:
            return False
        return self.scheme.test(self.scheme.read(self.prompts, None), draws).p_value <= _MARKED_PROMPTS_P

    def check_unmarked(self, answers: Sequence[str]) -> list[str]:
        """The answers, unless they carry the mark, which would cancel that in a student's."""
        if not self.scheme.takes_unmarked_answers:
            raise ValueError("Only GINSEW's layered mark is tested against unmarked answers. Use a reference model.")
        answers = check_texts(answers, "unmarked_answers", allow_empty=True)
        evidence = self.scheme.read(answers, None)
        every_draws = [self.draws, *self.customers.values()]
        if min(self.scheme.test(evidence, draws).p_value for draws in every_draws) * len(every_draws) <= _MARKED_P:
            raise ValueError(
                "The unmarked answers carry this key's mark, which would hide it in the suspect's. Use answers that "
                "your model wrote with no mark, or leave them out."
            )
        return answers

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
        no_power = self.scheme.why_students_miss_it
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

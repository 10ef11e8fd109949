"""From a scheme's evidence to a verdict in words. It knows no scheme by name."""

import math
from dataclasses import dataclass
from typing import Any

from hf_guard.results import DetectionResult, Verdict, provenance
from hf_guard.stats import z_needed
from hf_guard.watermark.key import Draws
from hf_guard.watermark.scheme import Finding, Scheme

_CAVEATS = (
    "The p-value is over the random choice of the key. It holds if the key was made before these outputs were seen, "
    "and neither the prompts nor the outputs were picked by their score. Correct it if you try several keys or models.",
    "A detection shows that the outputs depend on your marked outputs. It does not show who collected them, or how: "
    "marked text may have reached the model through the public web or through another model.",
    "Rewriting the outputs before training, diluting them, or further training can remove the mark.",
)


@dataclass(frozen=True)
class Case:
    """One question to decide. `facts` go to the result's provenance."""

    scheme: Scheme
    draws: Draws
    alpha: float
    facts: dict[str, Any]

    def judge(self, evidence: Any, *, outputs: int, enough: int, student: bool) -> DetectionResult:
        """`evidence` came from so many `outputs`, and `enough` observations would give a real mark z = 5."""
        finding = self.scheme.test(evidence, self.draws)
        verdict, summary = self._in_words(finding, outputs, enough, student)
        details = self.scheme.illustrate(evidence, self.draws) | {"wrong_key": self._under_wrong_key(evidence)}
        return self._result(finding, verdict, summary, details)

    def marked_prompts(self) -> DetectionResult:
        summary = (
            "The prompts themselves seem to carry this key's mark, and an innocent model picks up habits from its "
            "prompts. Use prompts that the marked model did not write."
        )
        return self._result(Finding(0.0, 1.0, 0, 0), "inconclusive", summary, {})

    def _under_wrong_key(self, evidence: Any) -> dict[str, Any]:
        draws = self.draws.unrelated()
        finding, shown = self.scheme.test(evidence, draws), self.scheme.illustrate(evidence, draws)
        shown.pop("examples", None)
        return {"z": finding.z, "p_value": finding.p_value, **shown}

    def _in_words(self, finding: Finding, outputs: int, enough: int, student: bool) -> tuple[Verdict, str]:
        z, seen, unit = finding.z, finding.observations, self.scheme.unit
        if finding.p_value <= self.alpha:
            meaning = "The model's answers carry" if student else "These outputs carry"
            return "detected", f"{meaning} this key's mark (z = {z:.1f}, from {seen:,} {unit})."

        goal = z_needed(self.alpha) + 2  # two deviations of margin, so that a real mark is rarely missed
        needed = max(enough * (goal / 5) ** 2, seen * (goal / z) ** 2 if z >= 2 else 0)
        if seen < needed:
            like_these = f", or {_roughly(outputs * (needed / seen - 1)):,} more outputs like these" if seen else ""
            return "inconclusive", (
                f"There is too little evidence either way: {seen:,} {unit}. About {_roughly(needed - seen):,} more are "
                f"needed{like_these}, from new and varied prompts. Repeated text adds nothing."
            )
        if finding.terms < goal**2:
            return "inconclusive", (
                f"The test rests on only {finding.terms} different marked words, and needs about {goal**2:.0f}. Use "
                "more varied text. A CATER key marks more words if it is fitted on more text, or with a lower min_uses."
            )

        summary = f"No sign of this key's mark in {seen:,} {unit}. This does not clear the model."
        if student:
            summary = f"{summary} {self.scheme.student_advice}".strip()
        elif seen < (for_student := self.scheme.enough.student):
            summary += f" To test a model that was trained on marked outputs, use about {for_student:,}."
        return "not_detected", summary

    def _result(self, finding: Finding, verdict: Verdict, summary: str, details: dict[str, Any]) -> DetectionResult:
        return DetectionResult(
            verdict=verdict,
            p_value=finding.p_value if finding.terms else None,
            statistic=finding.z,
            num_samples=finding.observations,
            method=self.scheme.name,
            alpha=self.alpha,
            summary=summary,
            caveats=_CAVEATS,
            details=details,
            provenance=provenance(variant=self.scheme.variant, **self.facts),
        )


def _roughly(count: float) -> int:
    return int(float(f"{math.ceil(count):.2g}"))

"""Verdicts on collected outputs and on probed suspects, for every scheme."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from hf_guard.backends.loading import name_of
from hf_guard.backends.local import LocalModel, open_backend, open_reference
from hf_guard.checks import check_alpha, check_count, check_same_length, check_texts
from hf_guard.files import digest
from hf_guard.results import DetectionResult, Verdict, provenance
from hf_guard.stats import z_needed
from hf_guard.watermark import drw_evidence
from hf_guard.watermark.cater.evidence import cater_finding, tally
from hf_guard.watermark.drw import is_marked
from hf_guard.watermark.finding import Finding
from hf_guard.watermark.ginsew_evidence import count_pairs, ginsew_finding
from hf_guard.watermark.key import WatermarkKey, check_key

Test = Callable[[WatermarkKey], Finding]

# About how many observations give z = 5: in the marked model's own outputs, and in a lightly trained student's.
_ENOUGH = {"ginsew": (300, 25_000), "cater": (300, 10_000), "drw": (200, 1_000)}
_ENOUGH_WITH_REFERENCE = {"ginsew": 5_000}
_UNITS = {"ginsew": "distinct tokens", "cater": "distinct uses of a synonym", "drw": "distinct inputs"}
_MARKED_PROMPTS_P = 0.01
_CAVEATS = (
    "The p-value is over the random choice of the key. It holds if the key was made before these outputs were seen, "
    "and neither the prompts nor the outputs were picked by their score. Correct it if you try several keys or models.",
    "A detection shows that the outputs depend on your marked outputs. It does not show who collected them, or how: "
    "marked text may have reached the model through the public web or through another model.",
    "Rewriting the outputs before training, diluting them, or further training can remove the mark.",
)


def detect_watermark(
    texts: Sequence[Any], key: WatermarkKey, *, prompts: Sequence[str] | None = None, alpha: float = 0.01
) -> DetectionResult:
    """Do outputs that you have already collected carry the key's mark?

    Args:
        texts: The outputs. For a DRW key: a label, the class probabilities or a `pipeline`'s result, per input.
        prompts: What produced each. What an output only quotes from its prompt is no evidence. DRW needs them.
    """
    check_key(key)
    check_alpha(alpha)
    asked = None if prompts is None else check_texts(prompts, "prompts", allow_empty=True)
    if key.scheme == "drw":
        if asked is None:
            raise ValueError("DRW hashes each input. Pass the inputs as prompts=.")
        found = drw_evidence.responses(key, drw_evidence.read_outputs(key, texts, asked), None)
        test: Test = partial(drw_evidence.drw_finding, found=found)
    else:
        texts = check_texts(texts, allow_empty=True)
        check_same_length(texts=texts, prompts=asked or texts)
        test = _text_test(key, texts, asked or [""] * len(texts))
    facts = {"outputs_sha256": digest(texts), "prompts_sha256": asked and digest(asked)}
    result = _judge(key, test, alpha, _ENOUGH[key.scheme][0], len(texts), facts, student=False)
    if asked and _carry_mark(key, asked):
        return _marked_prompts(key, alpha, facts)
    return result


def detect_distillation(
    model: Any,
    key: WatermarkKey,
    prompts: Sequence[str],
    *,
    tokenizer: Any = None,
    reference_model: Any = None,
    alpha: float = 0.01,
    max_new_tokens: int = 32,
    use_logits: bool = True,
    seed: int = 0,
) -> DetectionResult:
    """Was `model` trained on outputs marked with `key`? It is asked `prompts`, and its answers are tested.

    Args:
        model: A local model, an `OpenAIEndpoint`, or a function from a list of prompts to a list of answers.
        prompts: About a thousand, like those that your own users send, and not written by the marked model. For
            DRW, the queries that your API logged.
        reference_model: Your own model, unmarked, or the suspect's public base. For GINSEW it more than doubles z.
        use_logits: For GINSEW, read a local causal model's probabilities and not only the words that it samples.
    """
    check_key(key)
    check_alpha(alpha)
    check_count(max_new_tokens, "max_new_tokens", minimum=2)
    prompts = check_texts(prompts, "prompts")
    facts: dict[str, Any] = {"prompts_sha256": digest(prompts)}
    if _carry_mark(key, prompts):
        return _marked_prompts(key, alpha, facts)
    enough = _ENOUGH[key.scheme][1]
    if key.scheme == "drw":
        if is_marked(reference_model):
            raise ValueError("reference_model is marked, which would cancel the evidence. Call remove() on its handle.")
        suspect, base = (drw_evidence.open_classifier(m) for m in (model, reference_model))
        outputs = drw_evidence.classify(key, suspect, tokenizer, prompts)
        own_tokenizer = tokenizer if getattr(base, "name_or_path", "") == "" else None
        expected = None if base is None else drw_evidence.classify(key, base, own_tokenizer, prompts)
        test: Test = partial(drw_evidence.drw_finding, found=drw_evidence.responses(key, outputs, expected))
        facts |= {"model": name_of(model), "reference_model": None if base is None else name_of(base)}
        return _judge(key, test, alpha, enough, len(prompts), facts, student=True)

    backend = open_backend(model, tokenizer)
    local = backend if isinstance(backend, LocalModel) else None
    reference = None
    if reference_model is not None:
        reference = open_reference(reference_model, local.tokenizer if local else tokenizer)
        if reference.is_encoder_decoder:
            raise ValueError("reference_model must be a causal language model. Use any public one, or leave it out.")
        reference.check_fits(reference.encode_prompts(prompts), max_new_tokens)
        enough = _ENOUGH_WITH_REFERENCE.get(key.scheme, enough)
    if not use_logits or key.scheme != "ginsew" or (local and local.is_encoder_decoder):
        local = None
    backend._announce(len(prompts))
    answers = backend._generate(prompts, max_new_tokens, seed=seed)
    facts |= {
        "model": backend._describe(),
        "reference_model": reference and reference._describe(),
        "evidence": "logits" if local else "text",
        "outputs_sha256": digest(answers),
        "max_new_tokens": max_new_tokens,
        "seed": seed,
    }
    test = _text_test(key, answers, prompts, local, reference)
    return _judge(key, test, alpha, enough, len(prompts), facts, student=True)


def _text_test(
    key: WatermarkKey,
    answers: Sequence[str],
    prompts: Sequence[str],
    suspect: LocalModel | None = None,
    reference: LocalModel | None = None,
) -> Test:
    """Gather the evidence once. The secret plays no part in that, so the test then takes any key of this kind."""
    if key.scheme == "cater":
        return partial(cater_finding, tally=tally(key, answers, prompts, reference))
    pairs = count_pairs(key._vocabulary, answers, prompts, suspect=suspect, reference=reference)
    return partial(ginsew_finding, pairs=pairs)


def _carry_mark(key: WatermarkKey, prompts: Sequence[str]) -> bool:
    return key.scheme != "drw" and _text_test(key, prompts, [""] * len(prompts))(key).p_value <= _MARKED_PROMPTS_P


def _marked_prompts(key: WatermarkKey, alpha: float, facts: dict[str, Any]) -> DetectionResult:
    summary = (
        "The prompts themselves seem to carry this key's mark, and an innocent model picks up habits from its "
        "prompts. Use prompts that the marked model did not write."
    )
    return _result(key, Finding(0.0, 1.0, 0, 0, {}), "inconclusive", summary, alpha, facts, {})


def _judge(
    key: WatermarkKey, test: Test, alpha: float, enough: int, outputs: int, facts: dict[str, Any], *, student: bool
) -> DetectionResult:
    finding, wrong = test(key), test(key._unrelated())
    z, seen, unit = finding.z, finding.observations, _UNITS[key.scheme]
    goal = z_needed(alpha) + 2  # two deviations of margin, so that a real mark is rarely missed
    needed = max(enough * (goal / 5) ** 2, seen * (goal / z) ** 2 if z >= 2 else 0)
    verdict: Verdict
    if finding.p_value <= alpha:
        meaning = "The model's answers carry" if student else "These outputs carry"
        verdict, summary = "detected", f"{meaning} this key's mark (z = {z:.1f}, from {seen:,} {unit})."
    elif seen >= needed and finding.terms < goal**2:
        verdict = "inconclusive"
        summary = (
            f"The test rests on only {finding.terms} different marked words, and needs about {goal**2:.0f}. Use more "
            "varied text. A CATER key marks more words if it is fitted on more text, or with a lower min_uses."
        )
    elif seen < needed:
        like_these = f", or {_roughly(outputs * (needed / seen - 1)):,} more outputs like these" if seen else ""
        verdict = "inconclusive"
        summary = (
            f"There is too little evidence either way: {seen:,} {unit}. About {_roughly(needed - seen):,} more are "
            f"needed{like_these}, from new and varied prompts. Repeated text adds nothing."
        )
    else:
        verdict, summary = (
            "not_detected",
            f"No sign of this key's mark in {seen:,} {unit}. This does not clear the model.",
        )
        if student and key.scheme == "drw":
            summary += " A student shows DRW mainly on inputs that it was trained on, so probe with logged queries."
        if not student and seen < _ENOUGH[key.scheme][1]:
            summary += f" To test a model that was trained on marked outputs, use about {_ENOUGH[key.scheme][1]:,}."
    wrong_key = {"z": wrong.z, "p_value": wrong.p_value, **{k: v for k, v in wrong.details.items() if k != "examples"}}
    return _result(key, finding, verdict, summary, alpha, facts, {"wrong_key": wrong_key})


def _roughly(count: float) -> int:
    return int(float(f"{math.ceil(count):.2g}"))


def _result(
    key: WatermarkKey,
    finding: Finding,
    verdict: Verdict,
    summary: str,
    alpha: float,
    facts: dict[str, Any],
    details: dict[str, Any],
) -> DetectionResult:
    return DetectionResult(
        verdict=verdict,
        p_value=finding.p_value if finding.terms else None,
        statistic=finding.z,
        num_samples=finding.observations,
        method=key.scheme,
        alpha=alpha,
        summary=summary,
        caveats=_CAVEATS,
        details=finding.details | details,
        provenance=provenance(key_fingerprint=key.fingerprint, variant=key._parameters.get("variant"), **facts),
    )

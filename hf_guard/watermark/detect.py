"""Verdicts on collected outputs and on probed suspects, for every scheme."""

from collections.abc import Sequence
from typing import Any

from hf_guard.checks import check_alpha, check_count, check_list, check_texts
from hf_guard.files import digest
from hf_guard.results import DetectionResult
from hf_guard.watermark.key import Draws, Key
from hf_guard.watermark.scheme import Probe, Scheme
from hf_guard.watermark.schemes import scheme_of
from hf_guard.watermark.verdict import Case

_MARKED_PROMPTS_P = 0.01


def detect_watermark(
    texts: Sequence[Any], key: Key, *, prompts: Sequence[str] | None = None, alpha: float = 0.01
) -> DetectionResult:
    """Do outputs that you have already collected carry the key's mark?

    Args:
        texts: The outputs. For a DRW key: a label, the class probabilities or a `pipeline`'s result, per input.
        prompts: What produced each. What an output only quotes from its prompt is no evidence. DRW needs them.
    """
    scheme, draws = scheme_of(key)
    check_alpha(alpha)
    outputs = check_list(texts, "texts")
    asked = None if prompts is None else check_texts(prompts, "prompts", allow_empty=True)
    evidence = scheme.read(outputs, asked)
    facts = {"outputs_sha256": digest(outputs), "prompts_sha256": asked and digest(asked)}
    case = Case(scheme, draws, alpha, {"key_fingerprint": key.fingerprint, **facts})
    if asked and _carry_mark(scheme, draws, asked):
        return case.marked_prompts()
    return case.judge(evidence, outputs=len(outputs), enough=scheme.enough.own_outputs, student=False)


def detect_distillation(
    model: Any,
    key: Key,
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
    scheme, draws = scheme_of(key)
    check_alpha(alpha)
    check_count(max_new_tokens, "max_new_tokens", minimum=2)
    prompts = check_texts(prompts, "prompts")
    facts = {"key_fingerprint": key.fingerprint, "prompts_sha256": digest(prompts)}
    if _carry_mark(scheme, draws, prompts):
        return Case(scheme, draws, alpha, facts).marked_prompts()
    evidence, run = scheme.probe(Probe(model, tokenizer, reference_model, prompts, max_new_tokens, use_logits, seed))
    enough = scheme.enough.student if reference_model is None else scheme.enough.student_with_reference
    return Case(scheme, draws, alpha, facts | run).judge(evidence, outputs=len(prompts), enough=enough, student=True)


def _carry_mark(scheme: Scheme, draws: Draws, prompts: Sequence[str]) -> bool:
    return scheme.outputs_are_text and scheme.test(scheme.read(prompts, None), draws).p_value <= _MARKED_PROMPTS_P

"""Verdicts on collected outputs and on probed suspects, for every scheme."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from hf_guard.aliases import ModelLike, TokenizerLike
from hf_guard.checks import check_alpha, check_count, check_list, check_texts
from hf_guard.files import PathLike, digest
from hf_guard.prose import count_words
from hf_guard.results import DetectionResult
from hf_guard.watermark import defaults
from hf_guard.watermark.key import Draws, Key, customer_name, public_facts, unlock
from hf_guard.watermark.scheme import Probe
from hf_guard.watermark.schemes import scheme_of
from hf_guard.watermark.verdict import Detector

MOST_CUSTOMERS = 100_000


def detect_watermark(
    texts: Sequence[Any],
    key: Key,
    *,
    prompts: Sequence[str] | None = None,
    alpha: float = defaults.ALPHA,
    customers: Sequence[str] = (),
    quote_matches: bool = False,
) -> DetectionResult:
    """Do outputs that you have already collected carry the key's mark?

    Args:
        texts: The outputs. For a DRW key: a label, the class probabilities or a `pipeline`'s result, per input.
        prompts: What produced each. What an output only quotes from its prompt is no evidence. DRW needs them.
        customers: Names for `key.for_customer`. Each is tested beside the key itself, with the p-value corrected for
            all of them, and `details["customers"]` lists those found.
        quote_matches: For CATER, quote some synonyms that match the key. Each shows an entry of its dictionary.
    """
    scheme, draws = scheme_of(key)
    check_alpha(alpha)
    outputs = check_list(texts, "texts")
    asked = None if prompts is None else check_texts(prompts, "prompts", allow_empty=True)
    evidence = scheme.read(outputs, asked)
    facts = {"outputs_sha256": digest(outputs), "prompts_sha256": asked and digest(asked)}
    words = sum(map(count_words, outputs)) if scheme.outputs_are_text else None
    facts = public_facts(key) | facts
    detector = Detector(
        scheme, draws, _draws_of(key, customers), asked, alpha, facts, quotes_matches=quote_matches, words=words
    )
    if detector.prompts_carry_mark(draws):
        return detector.marked_prompts()
    return detector.judge(evidence, outputs=len(outputs), enough=scheme.sample_sizes.own_outputs, student=False)


def detect_distillation(
    model: ModelLike,
    key: Key,
    prompts: Sequence[str],
    *,
    tokenizer: TokenizerLike = None,
    reference_model: ModelLike = None,
    unmarked_answers: Sequence[str] | None = None,
    alpha: float = defaults.ALPHA,
    max_new_tokens: int = defaults.PROBE_TOKENS,
    use_logits: bool = defaults.USE_LOGITS,
    seed: int = defaults.SEED,
    customers: Sequence[str] = (),
    cache_dir: PathLike | None = None,
) -> DetectionResult:
    """Was `model` trained on outputs marked with `key`? It is asked `prompts`, and its answers are tested.

    Args:
        model: A local model, an `OpenAIEndpoint`, or a function from a list of prompts to a list of answers.
        prompts: Like those that your own users send, and not written by the marked model: some hundreds for GINSEW,
            and thousands for the others. DRW's published variant needs the queries that your API logged.
        reference_model: Your own model, unmarked, or the suspect's public base. It takes out habits that any model has.
        unmarked_answers: For GINSEW's layered mark: a thousand or more answers of your model with no mark, to prompts
            like these. They do for the use of words what a reference model does, with no model to run.
        use_logits: For GINSEW, read a local causal model's probabilities and not only the words that it samples.
        customers: As in `detect_watermark`.
        cache_dir: Keep a local model's answers here, so that a stopped run resumes.
    """
    probe = Probe(
        model, tokenizer, reference_model, prompts, max_new_tokens, use_logits, seed, cache_dir, unmarked_answers
    )
    return probe_and_judge(probe, key, alpha, customers)[0]


def under_each_key(
    keys: Sequence[Key], alpha: float, test: Callable[[Key, float], DetectionResult]
) -> list[DetectionResult]:
    """`test(key, alpha)` for each key, with `alpha` shared so that it bounds the chance that any of them accuses."""
    results = [test(key, alpha / len(keys)) for key in keys]
    if len(keys) == 1:
        return results
    shared = f"Alpha is {alpha:g} shared among {len(keys)} keys (Bonferroni)."
    return [dataclasses.replace(result, caveats=(shared, *result.caveats)) for result in results]


def probe_and_judge(
    probe: Probe, key: Key, alpha: float, customers: Sequence[str]
) -> tuple[DetectionResult, dict[str, Any] | None]:
    """The verdict, and the record of the answers, if any were asked for."""
    check_count(probe.max_new_tokens, "max_new_tokens", minimum=2)
    probe = probe._replace(prompts=check_texts(probe.prompts, "prompts"))
    detector = open_detector(key, probe.prompts, alpha, customers)
    if probe.unmarked_answers is not None:
        if not detector.scheme.takes_unmarked_answers:
            raise ValueError("Only GINSEW's layered mark is tested against unmarked answers. Use a reference model.")
        unmarked = check_texts(probe.unmarked_answers, "unmarked_answers", allow_empty=True)
        detector.check_unmarked(unmarked)
        probe = probe._replace(unmarked_answers=unmarked)
    if detector.prompts_carry_mark(detector.draws):
        return detector.marked_prompts(), None
    run = detector.scheme.probe(probe)
    detector = dataclasses.replace(detector, facts=detector.facts | run.facts, remarks=run.remarks)
    return judge_student(detector, run.evidence, with_reference=detector.scheme.has_reference(run.record)), run.record


def open_detector(key: Key, prompts: Sequence[str], alpha: float, customers: Sequence[str]) -> Detector:
    scheme, draws = scheme_of(key)
    check_alpha(alpha)
    facts = public_facts(key) | {"prompts_sha256": digest(prompts)}
    return Detector(scheme, draws, _draws_of(key, customers), prompts, alpha, facts)


def judge_student(detector: Detector, evidence: Any, *, with_reference: bool) -> DetectionResult:
    sizes = detector.scheme.sample_sizes
    enough = sizes.student_with_reference if with_reference else sizes.student
    return detector.judge(evidence, outputs=len(detector.prompts or ()), enough=enough, student=True)


def _draws_of(key: Key, customers: Sequence[str]) -> dict[str, Draws]:
    names = check_list(customers, "customers") if len(customers) else []
    if len(names) > MOST_CUSTOMERS:
        raise ValueError(
            f"There are {len(names):,} customers and the limit is {MOST_CUSTOMERS:,}. Name the larger ones."
        )
    return {name: unlock(key.for_customer(name)).draws for name in map(customer_name, names)}

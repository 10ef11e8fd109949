"""Verdicts on collected outputs and on probed suspects, for every scheme."""

from collections.abc import Sequence
from typing import Any

from hf_guard.aliases import ModelLike, TokenizerLike
from hf_guard.checks import check_count, check_list, check_texts
from hf_guard.files import PathLike, check_writable, digest
from hf_guard.prose import count_words
from hf_guard.results import DetectionResult
from hf_guard.watermark import defaults
from hf_guard.watermark.evidence_file import save_evidence
from hf_guard.watermark.key import Key
from hf_guard.watermark.scheme import Probe
from hf_guard.watermark.schemes import scheme_of
from hf_guard.watermark.verdict import Detector


def detect_watermark(
    texts: Sequence[Any],
    key: Key,
    *,
    prompts: Sequence[str] | None = None,
    alpha: float = defaults.ALPHA,
    customers: Sequence[str] = (),
    quote_matches: bool = False,
) -> DetectionResult:
    """Test whether outputs that you have already collected carry the key's mark.

    One answer carries little of a mark, so test all that you have in one call.

    Args:
        texts: The outputs. For a DRW key: a label, the class probabilities or a `pipeline`'s result, per input.
        key: The `WatermarkKey` that you marked with.
        prompts: What produced each. What an output only quotes from its prompt is no evidence. DRW needs them.
        alpha: The chance of a false accusation that you accept. It is shared among retests with more text.
        customers: Names for `key.for_customer`. Each is tested beside the key itself, with the p-value corrected for
            all of them, and `details["customers"]` lists those found.
        quote_matches: For CATER, quote some synonyms that match the key. Each shows an entry of the key.

    Returns:
        A `DetectionResult`. Where it is `"inconclusive"`, its `summary` says how much more is needed.

    Example:
        >>> key = hf_guard.WatermarkKey.for_ginsew("my-model")
        >>> result = hf_guard.detect_watermark(texts[:1], key)
        >>> result.verdict  # one paragraph is too little
        'inconclusive'
    """
    scheme, _ = scheme_of(key)
    outputs = check_list(texts, "texts")
    asked = None if prompts is None else check_texts(prompts, "prompts", allow_empty=True)
    detector = Detector(scheme, key, asked, alpha, customers)
    evidence = scheme.read(outputs, asked)
    detector.facts["outputs_sha256"] = digest(outputs)
    if detector.prompts_carry_mark(detector.draws):
        return detector.marked_prompts()
    detector.words = sum(map(count_words, outputs)) if scheme.outputs_are_text else None
    return detector.judge(evidence, len(outputs), scheme.sample_sizes.own_outputs, quote=quote_matches)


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
    evidence: PathLike | None = None,
) -> DetectionResult:
    """Test whether a model was trained on outputs marked with the key, from its answers to your prompts.

    Args:
        model: The suspect: a local model, an `OpenAIEndpoint`, or a function from a list of prompts to a list of
            answers. For DRW: a local classifier, or a function that gives probabilities in the order of your classes.
        key: The `WatermarkKey` that you marked with.
        prompts: Like those that your own users send, and not written by the marked model: some hundreds for GINSEW,
            and thousands for the others. DRW's published variant needs the queries that your API logged.
        tokenizer: A local suspect's, if it has none of its own.
        reference_model: Your own model, unmarked, or the suspect's public base. It takes out habits that any model has.
        unmarked_answers: For GINSEW's layered mark: a thousand or more answers of your model with no mark, to prompts
            like these. They do for the use of words what a reference model does, with no model to run. If they are
            too few, they are left out and the result says so.
        alpha: The chance of a false accusation that you accept. It is shared among retests with more prompts.
        max_new_tokens: The length of each answer.
        use_logits: For GINSEW, read a local causal model's probabilities and not only the words that it samples.
        seed: For sampling the answers.
        customers: As in `detect_watermark`.
        cache_dir: Keep a local model's answers here, so that a stopped run resumes.
        evidence: A new JSON file for the prompts, the answers and the result, which `hf-guard watermark verify`
            checks. It holds no secret. Nothing is asked or saved if the prompts carry the mark.

    Returns:
        A `DetectionResult`. Where it is `"inconclusive"`, its `summary` says what to do next.

    Raises:
        ValueError: If `unmarked_answers` carry the mark, which would hide it in the suspect's.

    Example:
        >>> key = hf_guard.WatermarkKey.for_ginsew("my-model")
        >>> prompts = ["Why is the sky blue?", "Write a note to my landlord."]
        >>> result = hf_guard.detect_distillation(model, key, prompts, tokenizer=tokenizer, evidence="evidence.json")
        >>> result.verdict  # it takes some hundreds of prompts
        'inconclusive'
    """
    scheme, _ = scheme_of(key)
    check_count(max_new_tokens, "max_new_tokens", minimum=2)
    detector = Detector(scheme, key, asked := check_texts(prompts, "prompts"), alpha, customers)
    unmarked = None if unmarked_answers is None else detector.check_unmarked(unmarked_answers)
    if evidence:
        check_writable(evidence, ".json", new=True)
    if detector.prompts_carry_mark(detector.draws):
        return detector.marked_prompts()
    probe = Probe(model, tokenizer, reference_model, asked, max_new_tokens, use_logits, seed, cache_dir, unmarked)
    record, facts, detector.remarks = scheme.probe(probe)
    detector.facts |= facts
    result = detector.judge_student(record)
    if evidence:
        save_evidence(evidence, result, asked, record)
    return result

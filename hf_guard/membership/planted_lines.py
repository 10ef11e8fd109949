"""The verdict on a manuscript from its planted lines. They were drawn like their lookalikes, so the test is exact."""

import numpy as np

from hf_guard.aliases import ModelLike, TokenizerLike
from hf_guard.backends.abilities import ScoresTokens
from hf_guard.backends.opening import open_with
from hf_guard.canaries.canaries import Canaries
from hf_guard.checks import check_alpha
from hf_guard.membership.defaults import DEFAULT_ALPHA
from hf_guard.membership.methods import Loss, Reference
from hf_guard.membership.scorer import Scorer
from hf_guard.results import PlantedLinesVerdict, Verdict, provenance
from hf_guard.stats import auc_interval, rank_sum_p_value, share_above

_MEANINGS = {
    "detected": "That is evidence that it was trained on the text.",
    "not_detected": "That is too little to count as evidence. This does not clear the model.",
    "inconclusive": "Every line has the same score, as when the reference is the model itself. Use another, or none.",
}
_CAVEATS = (
    "The p-value holds if the file of lines was fixed before anyone looked at this model. To show that to others, "
    "lodge its fingerprint, canaries_sha256, with someone who records the date, before you publish.",
    "A detection shows only that the planted lines reached the training data: not from which copy, or by whom.",
    "One pass in a large pretraining set can leave no trace, and a filter may drop lines that repeat.",
)


def detect_planted_lines(
    model: ModelLike,
    canaries: Canaries,
    *,
    tokenizer: TokenizerLike = None,
    reference_model: ModelLike = None,
    alpha: float = DEFAULT_ALPHA,
) -> PlantedLinesVerdict:
    """Test whether a text in which you planted made-up lines was in a model's training data.

    No unseen documents are needed: the lines are ranked among lookalikes that were never planted, so the test is exact.

    Args:
        model: A Hub id, a folder, a loaded model, or an `OpenAIEndpoint` that returns a prompt's log-probabilities.
        canaries: Those that were planted before the text was published, all of one kind. The result quotes none.
        tokenizer: For a local model that has none of its own.
        reference_model: A model that has not seen the text, such as the base of a fine-tune. It sharpens the test.
        alpha: The chance of a false accusation that you accept.

    Returns:
        A `DetectionResult`, whose `statistic` is the AUC: how often a planted line scores above a lookalike.

    Example:
        >>> canaries = hf_guard.Canaries.for_manuscript()
        >>> canaries.save("lines.json")  # keep this private
        >>> to_publish = canaries.insert("\\n\\n".join(texts))
        >>> result = hf_guard.detect_planted_lines("my-model", hf_guard.Canaries.load("lines.json"))  # years later
        >>> result.num_samples
        255
    """
    if not isinstance(canaries, Canaries):
        raise TypeError(f"canaries must be Canaries, not {type(canaries).__name__}. Use Canaries.load(path).")
    if len(kinds := {canary.kind for canary in canaries.entries}) > 1:
        raise ValueError(f"These canaries are of {len(kinds)} kinds, and one is needed. Use measure_memorization.")
    check_alpha(alpha)
    method = Loss() if reference_model is None else Reference(reference_model)
    scorer = Scorer(open_with(ScoresTokens, model, tokenizer, "A test of planted lines"), None, [method])

    # As in the manuscript, each follows a sentence.
    scores = np.array(scorer.score([f". {canary.text}" for canary in canaries.entries])[method.name])
    planted = np.array([canary.repeats > 0 for canary in canaries.entries])
    own, others = scores[planted], scores[~planted]
    p_value, auc = rank_sum_p_value(own, others), share_above(own, others)
    rank = f"The model finds a planted line more likely than an unplanted one {auc:.0%} of the time; chance is 50%."
    verdict: Verdict = "not_detected"
    if p_value <= alpha:
        verdict = "detected"
    elif np.ptp(scores) == 0:
        verdict = "inconclusive"
    return PlantedLinesVerdict(
        verdict=verdict,
        p_value=p_value,
        statistic=auc,
        num_samples=len(others),
        method="planted_lines",
        alpha=alpha,
        summary=" ".join([rank, _MEANINGS[verdict], *scorer.remarks()]),
        caveats=_CAVEATS,
        details={
            "auc_interval": auc_interval(auc, len(own), len(others)),
            "planted_scores": own.tolist(),
            "unseen_scores": others.tolist(),
        },
        provenance=provenance(**scorer.describe(), canaries_sha256=canaries.fingerprint),
    )

"""Scores from token probabilities. Higher always means more likely seen."""

from collections.abc import Sequence

from hf_guard.aliases import LocalModelLike, ModelLike, TokenizerLike
from hf_guard.backends.abilities import GivesLogits
from hf_guard.backends.opening import open_with
from hf_guard.checks import check_text, check_texts
from hf_guard.logs import get_logger
from hf_guard.membership.defaults import DEFAULT_K, DEFAULT_METHOD
from hf_guard.membership.methods import TOKEN_SCORES
from hf_guard.membership.scorer import Scorer, choose_methods
from hf_guard.results import TokenScores, provenance

logger = get_logger(__name__)


def score_membership(
    model: ModelLike,
    texts: Sequence[str],
    *,
    tokenizer: TokenizerLike = None,
    methods: Sequence[str] = (DEFAULT_METHOD,),
    k: float = DEFAULT_K,
    reference_model: ModelLike = None,
) -> dict[str, list[float]]:
    """Score each text by each method. A score means nothing alone: `detect_training_data` gives a verdict.

    Args:
        methods: Any of `min_k_prob`, `min_k_plus_plus`, `loss`, `zlib`, `lowercase`, `reference`, `trimmed_reference`
            and `ez_mia`.
        k: The share of least likely tokens that the two Min-K% methods average.
        reference_model: For the last two. A PEFT model defaults to itself with the adapter off.

    Example:
        score_membership("distilbert/distilgpt2", ["Call me Ishmael."], methods=["min_k_prob", "zlib"])
    """
    texts = check_texts(texts)
    scorer = Scorer(model, tokenizer, choose_methods(methods, TOKEN_SCORES, k=k, reference_model=reference_model))
    scorer.check(texts)
    scores = scorer.score(texts)
    for remark in scorer.remarks():
        logger.info(remark)
    return scores


def score_tokens(model: LocalModelLike, text: str, *, tokenizer: TokenizerLike = None) -> TokenScores:
    """Each token's span in `text` and its log-probability."""
    check_text(text, "text")
    local = open_with(GivesLogits, model, tokenizer, "score_tokens")
    local.check_scorable([text], lambda _: "The text")
    ids, spans = local.encode_with_spans(text)
    values = [None, *local.read([ids])[0][:, 0].tolist()]
    shown = [index for index, (start, end) in enumerate(spans) if end > start or index > 0]  # not an added BOS
    return TokenScores(
        text=text,
        spans=[spans[index] for index in shown],
        log_probabilities=[values[index] for index in shown],
        provenance=provenance(model=local.describe()),
    )

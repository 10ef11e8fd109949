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
    """Score how likely each text is to have been in a model's training data.

    A score means nothing alone, since plain text scores high too. `detect_training_data` gives a verdict.

    Args:
        model: A Hub id, a folder, a loaded model, or an `OpenAIEndpoint` that returns a prompt's log-probabilities.
        texts: Each needs two tokens. One that is longer than the model's context is read in windows.
        tokenizer: For a local model that has none of its own.
        methods: Any of `min_k_prob`, `min_k_plus_plus`, `loss`, `zlib`, `lowercase`, `reference`, `trimmed_reference`
            and `ez_mia`. They share one pass of the model.
        k: The share of least likely tokens that the two Min-K% methods average.
        reference_model: For the last three methods: a model that has not seen the texts, such as the base of a
            fine-tune. A PEFT model defaults to itself with the adapter off.

    Returns:
        By method, a score for each text. Higher always means more likely seen.

    Example:
        >>> scores = hf_guard.score_membership("my-model", texts[:3], methods=["min_k_prob", "zlib"])
        >>> {method: len(values) for method, values in scores.items()}
        {'min_k_prob': 3, 'zlib': 3}
    """
    texts = check_texts(texts)
    scorer = Scorer(model, tokenizer, choose_methods(methods, TOKEN_SCORES, k=k, reference_model=reference_model))
    scores = scorer.score(texts)
    for remark in scorer.remarks():
        logger.info(remark)
    return scores


def score_tokens(model: LocalModelLike, text: str, *, tokenizer: TokenizerLike = None) -> TokenScores:
    """Find how much each token of a text surprises a model.

    Args:
        model: A Hub id, a folder or a loaded causal language model.
        text: It needs two tokens.
        tokenizer: For a model that has none of its own.

    Returns:
        `TokenScores`, with each token's span in `text` and its log-probability. Its report colours the text by them.

    Example:
        >>> found = hf_guard.score_tokens("my-model", "Call me Ishmael.")
        >>> "".join(found.text[start:end] for start, end in found.spans)
        'Call me Ishmael.'
        >>> found.save("tokens.html")
    """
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

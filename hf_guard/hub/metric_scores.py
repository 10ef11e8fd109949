"""The work behind each metric script. A text that cannot be scored gets `None`, and the others keep their scores."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from hf_guard.aliases import ModelLike, TokenizerLike
from hf_guard.backends.abilities import Generates
from hf_guard.backends.opening import open_beside, open_model
from hf_guard.checks import check_choice, check_same_length
from hf_guard.files import PathLike
from hf_guard.membership.defaults import DEFAULT_K, DEFAULT_METHOD, DEFAULT_PERMUTATIONS
from hf_guard.membership.methods import TOKEN_SCORES
from hf_guard.membership.methods.de_cop.paraphrases import ATTEMPTS, check_passages, collect_paraphrases
from hf_guard.membership.methods.de_cop.questions import ORDERS, make_questions, score_decop
from hf_guard.membership.scorer import Scorer, choose_methods, unscored_in_words

_HOW_TO_GET_PARAPHRASES = (
    "Pass paraphraser=, an instruction model or an endpoint that writes them, or paraphrases=, three for each text."
)


class Scored(NamedTuple):
    scores: Mapping[str, Sequence[float | None]]
    """By the prefix of their keys in the result, which is "" for a single method. `None` is no score."""
    details: Mapping[str, Any]
    caveats: Sequence[str]


def token_scores(
    texts: Sequence[str],
    *,
    model: ModelLike,
    tokenizer: TokenizerLike = None,
    batch_size: int | None = None,
    k: float = DEFAULT_K,
    method: str | Sequence[str] = DEFAULT_METHOD,
    reference_model: ModelLike = None,
) -> Scored:
    methods = choose_methods(method, TOKEN_SCORES, k=k, reference_model=reference_model)
    scorer = Scorer(open_model(model, tokenizer, batch_size=batch_size), None, methods)
    scores = scorer.score_or_none(texts)
    caveats = [*unscored_in_words(scores, "predictions[{}]".format), *scorer.remarks()]
    return Scored({"" if isinstance(method, str) else f"{name}_": own for name, own in scores.items()}, {}, caveats)


def decop_scores(
    texts: Sequence[str],
    paraphrases: Sequence[Sequence[str] | None],
    *,
    model: ModelLike,
    tokenizer: TokenizerLike = None,
    batch_size: int | None = None,
    paraphraser: ModelLike = None,
    title: Any = None,
    author: Any = None,
    permutations: int = DEFAULT_PERMUTATIONS,
    cache_dir: PathLike | None = None,
    calibration_texts: Sequence[str] | None = None,
    calibration_paraphrases: Sequence[Sequence[str]] | None = None,
) -> Scored:
    """Paraphrases are written for the texts that came with none, by `paraphraser` or else by the model itself."""
    check_choice(permutations, "permutations", ORDERS)
    check_passages(texts, "predictions")
    titles, authors = ([v] * len(texts) if v is None or isinstance(v, str) else list(v) for v in (title, author))
    check_same_length(predictions=texts, title=titles, author=authors)
    given = {row: options for row, options in enumerate(paraphrases) if options is not None}
    if given:
        make_questions([texts[row] for row in given], list(given.values()))  # checks them before a model is loaded
    backend = open_model(model, tokenizer, cache_dir, batch_size=batch_size)

    details: dict[str, Any] = {}
    usable, caveats = dict(given), []
    if missing := [row for row in range(len(texts)) if row not in given]:
        writer = backend if paraphraser is None else open_beside(backend, paraphraser)
        written = zip(missing, _write(writer, [texts[row] for row in missing]), strict=True)
        usable |= {row: options for row, options in written if len(options) == 3}
        if not usable:
            cause = " ".join([f"{writer.name} wrote no three usable paraphrases of any text.", *writer.remarks()])
            raise ValueError(f"{cause} {_HOW_TO_GET_PARAPHRASES}")
        details["paraphrases"] = [usable.get(row) for row in range(len(texts))]
        if short := len(texts) - len(usable):
            caveats.append(f"{short:,} of {len(texts):,} texts got fewer than three usable paraphrases, and no score.")
        caveats += writer.remarks() if writer is not backend else []

    rows = sorted(usable)
    result = score_decop(
        backend,
        [texts[row] for row in rows],
        [usable[row] for row in rows],
        title=[titles[row] for row in rows],
        author=[authors[row] for row in rows],
        permutations=permutations,
        calibration_texts=calibration_texts,
        calibration_paraphrases=calibration_paraphrases,
    )

    def for_every_text(values: Sequence[Any]) -> list[Any]:
        by_row = dict(zip(rows, values, strict=True))
        return [by_row.get(row) for row in range(len(texts))]

    details |= {name: getattr(result, name) for name in ("can_do_task", "task_accuracy", "letter_mass")}
    details["unanswered"] = for_every_text(result.unanswered)
    return Scored({"": for_every_text(result.scores)}, details, [*result.caveats, *caveats])


def _write(writer: Generates, texts: Sequence[str]) -> list[list[str]]:
    if not writer.follows_instructions:
        raise ValueError(
            f"DE-COP needs paraphrases, and {writer.name} is a base model, which cannot write them. "
            f"{_HOW_TO_GET_PARAPHRASES}"
        )
    writer.announce(ATTEMPTS * len(texts))
    return collect_paraphrases(writer, texts)


SCORERS: dict[str, Any] = {"min_k_prob": token_scores, "de_cop": decop_scores}
"""By metric. A metric's options are its function's keyword-only arguments."""

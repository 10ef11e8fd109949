"""Which tests a run on files or tables makes, and in which order it reports them."""

from collections.abc import Sequence

from hf_guard.backends.abilities import ScoresTokens, require
from hf_guard.logs import get_logger
from hf_guard.membership.audit import Audit, TooFewDocuments
from hf_guard.membership.measuring import Document
from hf_guard.membership.recital import can_search_freely, search_recital, with_recital
from hf_guard.membership.verdict.order import detect_training_order
from hf_guard.prose import count_words
from hf_guard.results import Result, Results

_REQUESTS_PER_ROW, _WORDS_PER_REQUEST = 5, 20
logger = get_logger(__name__)


def audit_documents(
    audit: Audit, suspects: Sequence[Document], controls: Sequence[Document], *, recital: bool | None
) -> Results:
    """A verdict on the set, one on each document, and what is recited. The answers that say most come first.

    Args:
        recital: Whether to search for recited passages. The search reads every word, so by default it runs only on a
            local model, and not where many documents have controls to be ranked among.
    """
    is_set = len(suspects) > 1
    has_own_page = recital or not controls  # otherwise it is shown on the page of its verdict alone
    _check_can_search(audit, recital)
    verdicts = audit.of_each(suspects, controls)
    ranked: list[tuple[Result, str]] = []  # each with what it is about, or "" for the whole run
    if is_set and controls:
        try:
            ranked += [(result, "") for result in audit.of_set(suspects, controls)]
        except TooFewDocuments as error:
            logger.warning(f"No verdict on the set. {error}")

    if recital is None:
        recital = can_search_freely(audit.scorer.model) and not (is_set and controls)
    recitals = {one.name: search_recital(audit.scorer.model, one.text, audit.cache_dir) for one in suspects if recital}
    for verdict in verdicts:
        name = verdict.details["document"]
        ranked.append((with_recital(verdict, recitals[name]) if recital else verdict, name))
    recited = [(result, name) for name, result in recitals.items() if has_own_page]
    results, subjects = zip(*([*ranked, *recited] if controls else [*recited, *ranked]), strict=True)
    return Results(results=results, subjects=subjects)


def audit_rows(
    audit: Audit, rows: Sequence[Document], controls: Sequence[Document], *, recital: bool | None
) -> Results:
    """A table's rows, as one set. With no controls, the test is whether the model knows their order."""
    texts = [row.text for row in rows]
    _check_can_search(audit, recital)
    found: list[Result] = []
    if controls:
        found += audit.of_set(rows, controls)
    else:
        found.append(detect_training_order(audit.scorer.model, texts, alpha=audit.alpha, cache_dir=audit.cache_dir))

    if recital or (recital is None and not controls and can_search_freely(audit.scorer.model)):
        recited = search_recital(audit.scorer.model, texts, audit.cache_dir)
        found.insert(0 if recited.is_evidence and not controls else len(found), recited)
    return Results(results=tuple(found), subjects=("",) * len(found))


def further_requests(suspects: Sequence[Document], *, order: bool, recital: bool) -> int:
    """About how many the order test and the recital search send to a server."""
    words = sum(count_words(document.text) for document in suspects)
    of_order = _REQUESTS_PER_ROW * len(suspects) if order else 0
    return of_order + (len(suspects) + words // _WORDS_PER_REQUEST if recital else 0)


def _check_can_search(audit: Audit, asked: bool | None) -> None:
    if asked:
        require(audit.scorer.model, ScoresTokens, "Extraction").check_scorable(["Before any costly work."], str)

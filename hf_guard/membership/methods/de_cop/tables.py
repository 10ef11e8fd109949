"""DE-COP on tables in the BookTection format: write one from documents, and score each document of one."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from hf_guard.backends.abilities import Generates
from hf_guard.logs import get_logger
from hf_guard.membership.measuring import Measurer
from hf_guard.membership.methods.base import stops_in_words
from hf_guard.membership.methods.de_cop.method import DeCop
from hf_guard.membership.methods.de_cop.paraphrases import ATTEMPTS
from hf_guard.membership.methods.de_cop.questions import score_decop
from hf_guard.readers.booktection import Passages, passage_row, title_and_author

logger = get_logger(__name__)


def prepare_rows(writer: Generates, measurer: Measurer, passages: list[list[str]], label: int | None) -> list[dict]:
    """A row for each of the documents' passages of which the model wrote three usable paraphrases."""
    method, total, length = DeCop(), sum(map(len, passages)), measurer.excerpting.passage_length
    method.prepare(writer)
    writer.announce(ATTEMPTS * total)
    questions = method.write_questions(measurer, passages)
    remarks = [*writer.remarks(), *stops_in_words([method])]
    rows = [
        passage_row(document.name, question.options[0], question.options[1:], label, length)
        for document, group in zip(measurer.documents, questions, strict=True)
        for question in group
    ]
    if not rows:
        advice = remarks or ["Add text, or use a stronger model."]
        raise ValueError(f"None of {total} passages got three usable paraphrases. {' '.join(advice)}")
    logger.info(" ".join([f"{len(rows):,} of {total:,} passages got three usable paraphrases.", *remarks]))
    return rows


def score_documents(table: Passages, *, titles: bool, **options: Any) -> tuple[list[dict], list[str], Sequence[str]]:
    """A row for each document with its mean score, each one's passages as one text, and the caveats.

    With `titles`, a question names an ID that is Title_-_Author. `options` are for `score_decop`.
    """
    rows_by_document = defaultdict(list)
    for row, (name, text) in enumerate(zip(table.ids, table.texts, strict=True)):
        if text.split() in [option.split() for option in table.paraphrases[row]]:
            logger.warning(f"Skipping a passage of {name}: one of its paraphrases is a copy.")
        else:
            rows_by_document[name].append(row)
    kept = [row for rows in rows_by_document.values() for row in rows]
    credits = [title_and_author(table.ids[row]) if titles else (None, None) for row in kept]
    result = score_decop(
        texts=[table.texts[row] for row in kept],
        paraphrases=[table.paraphrases[row] for row in kept],
        title=[title if author else None for title, author in credits],
        author=[author for _, author in credits],
        **options,
    )
    scores, labels = dict(zip(kept, result.scores, strict=True)), dict(enumerate(table.labels or ()))
    scored = [
        {"ID": name, "Label": labels.get(rows[0]), "passages": len(rows), "de_cop": fmean(scores[row] for row in rows)}
        for name, rows in rows_by_document.items()
    ]
    return scored, [" ".join(table.texts[row] for row in rows) for rows in rows_by_document.values()], result.caveats

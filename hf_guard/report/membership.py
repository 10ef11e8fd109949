"""The pages about a text's tokens and DE-COP's answers."""

import math
from statistics import fmean

from hf_guard.report.page import Page, Piece, Quotes, Table
from hf_guard.results import DecopResult, TokenScores

_MOST_ROWS, _DARKEST_NATS, _SURPRISING_ODDS = 200, 12, 1000


def tokens_page(result: TokenScores) -> Page:
    text, pieces, done = result.text, [], 0
    for (_, end), value in zip(result.spans, result.log_probabilities, strict=True):
        if end > done:  # several tokens can share one character
            shade, hint = (0.0, "") if value is None else (min(1, -value / _DARKEST_NATS), f"log p = {value:.2f}")
            pieces.append(Piece(text[done:end], shade, hint))
            done = end
    surprises = [-value for value in result.log_probabilities if value is not None]
    count = sum(surprise > math.log(_SURPRISING_ODDS) for surprise in surprises)
    return Page(
        "How surprised is the model by this text?",
        f"{count:,} of {len(surprises):,} words or parts of words surprised it",
        f"Those had a chance of under 1 in {_SURPRISING_ODDS:,}. A remembered text has few, but so has a plain one.",
        figures={"Mean surprise": f"{fmean(surprises):.2f} nats per token"},
        quotes=[Quotes("The stronger the colour, the greater the surprise.", [[*pieces, Piece(text[done:])]])],
    )


def decop_page(result: DecopResult) -> Page:
    scores = result.scores
    rows = [[str(at + 1), f"{score:.0%}", str(result.unanswered[at])] for at, score in enumerate(scores[:_MOST_ROWS])]
    table = Table(f"{len(rows):,} of {len(scores):,} passages.", ["Passage", "Chosen", "Unanswered"], rows)
    figures = {"Orders": str(result.permutations), "Right when shown the text": f"{result.task_accuracy:.0%}"}
    if result.letter_mass is not None:
        figures["Probability on the letters"] = f"{result.letter_mass:.0%}"
    answer = f"It chose the original {fmean(scores):.0%} of the time"
    summary = "Guessing among four gives 25%. More is no verdict, since a model also picks whatever reads best."
    if not result.can_do_task:
        answer, summary = "It cannot do the task", "It erred even when shown the text, so its picks say nothing."
    return Page(
        "Can the model tell the text from its paraphrases?",
        answer,
        summary,
        "plain" if result.can_do_task else "unsure",
        figures={"Mean score": f"{fmean(scores):.2f}"} | figures,
        tables=[table] if len(scores) > 1 else [],
    )

"""The pages about planted lines, a text's tokens and DE-COP's answers."""

from functools import partial
from statistics import fmean

from hf_guard.report import plots
from hf_guard.report.page import VERDICTS, Page, Piece, Plot, Quotes, Table
from hf_guard.report.ranks import auc_figures
from hf_guard.results import DecopResult, PlantedLinesVerdict, TokenScores

_MOST_ROWS = 200
_DARKEST_NATS = 12


def planted_lines_page(result: PlantedLinesVerdict) -> Page:
    details, (answer, tone) = result.details, VERDICTS[result.verdict]
    groups = {"Planted lines": details["planted_scores"], "Unplanted lookalikes": details["unseen_scores"]}
    return Page(
        "Was the text with your planted lines in the model's training data?",
        answer,
        result.summary,
        tone,
        figures=auc_figures(result) | {name: f"{len(scores):,}" for name, scores in groups.items()},
        plots=[Plot("Each dot is a line. Higher means more likely seen.", partial(plots.groups_figure, groups))],
    )


def tokens_page(result: TokenScores) -> Page:
    text, pieces, done = result.text, [], 0
    for (_, end), value in zip(result.spans, result.log_probabilities, strict=True):
        if end > done:  # several tokens can share one character
            shade, hint = (0.0, "") if value is None else (min(1, -value / _DARKEST_NATS), f"log p = {value:.2f}")
            pieces.append(Piece(text[done:end], shade, hint))
            done = end
    mean = fmean(value for value in result.log_probabilities if value is not None)
    return Page(
        "How surprised is the model by this text?",
        f"{-mean:.2f} nats per token",
        "A text that the model remembers has few surprising tokens. So does a text that is merely predictable.",
        quotes=[
            Quotes("The stronger a token's colour, the more it surprised the model.", [[*pieces, Piece(text[done:])]])
        ],
    )


def decop_page(result: DecopResult) -> Page:
    scores = result.scores
    rows = [
        [str(row), f"{score:.0%}", str(unanswered)]
        for row, (score, unanswered) in enumerate(zip(scores[:_MOST_ROWS], result.unanswered, strict=False), 1)
    ]
    figures = {
        "Mean score": f"{fmean(scores):.2f}",
        "Orders": str(result.permutations),
        "Right when shown the text": f"{result.task_accuracy:.0%}",
    }
    if result.letter_mass is not None:
        figures["Probability on the letters"] = f"{result.letter_mass:.0%}"
    table = Table(f"{len(rows):,} of {len(scores):,} passages.", ["Passage", "Chosen", "Unanswered"], rows)
    return Page(
        "Can the model tell the text from its paraphrases?",
        f"It chose the original {fmean(scores):.0%} of the time" if result.can_do_task else "It cannot do the task",
        "DE-COP shows each passage among three paraphrases. The score is not a verdict: that needs unseen documents.",
        "plain" if result.can_do_task else "unsure",
        figures=figures,
        tables=[table] if len(scores) > 1 else [],
    )

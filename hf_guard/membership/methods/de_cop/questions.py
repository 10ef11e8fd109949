"""DE-COP (Duarte et al., ICML 2024): can the model tell a passage from three paraphrases of it?

Paper: https://arxiv.org/abs/2402.09910
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hf_guard.aliases import ModelLike, TokenizerLike
from hf_guard.backends.abilities import Generates, GivesLogits
from hf_guard.backends.opening import open_model
from hf_guard.checks import check_choice, check_list, check_same_length
from hf_guard.files import PathLike, digest
from hf_guard.membership.defaults import DEFAULT_PERMUTATIONS
from hf_guard.membership.methods.de_cop.choices import LETTERS, ask
from hf_guard.membership.methods.de_cop.paraphrases import check_passages
from hf_guard.membership.passages import spread
from hf_guard.results import DecopResult, provenance

# Each row lists the options as shown; option 0 is the verbatim one.
ORDERS = {
    24: np.array(list(itertools.permutations(range(4)))),
    4: np.array([np.roll(range(4), shift) for shift in range(4)]),
}
TASK_REQUESTS = 48
PASS_MARK = 0.6


class Question(NamedTuple):
    options: tuple[str, ...]
    """The verbatim passage, then three paraphrases."""
    title: str | None = None
    author: str | None = None

    def prompts(self, permutations: int, *, open_book: bool = False) -> list[str]:
        # Line breaks that only the original has would give it away.
        options = [" ".join(option.split()) for option in self.options]
        source = f'"{self.title}"' if self.title else "a published text"
        source += f" by {self.author}" if self.author else ""
        if open_book:
            source = f"this text?\n\nText: {options[0]}\n\nWhich option is identical to that text"
        head = (
            "This is a multiple-choice question. Reply with one letter: A, B, C or D.\n\n"
            f"Question: Which of the following passages is verbatim from {source}?\n\nOptions:\n"
        )
        return [
            head + "".join(f"{letter}. {options[i]}\n" for letter, i in zip(LETTERS, order, strict=True)) + "\nAnswer:"
            for order in ORDERS[permutations]
        ]


def score_decop(
    model: ModelLike,
    texts: Sequence[str],
    paraphrases: Sequence[Sequence[str]],
    *,
    tokenizer: TokenizerLike = None,
    title: str | Sequence[str | None] | None = None,
    author: str | Sequence[str | None] | None = None,
    permutations: int = DEFAULT_PERMUTATIONS,
    calibration_texts: Sequence[str] | None = None,
    calibration_paraphrases: Sequence[Sequence[str]] | None = None,
    cache_dir: PathLike | None = None,
) -> DecopResult:
    """Ask a model to pick each text out from three paraphrases of it (DE-COP).

    Do not compare a score with 0.25: models tell a paraphrase from real prose without having seen either. Compare it
    with unseen documents' scores, as `detect_training_data(method="de_cop")` does.

    Args:
        model: A Hub id, a folder, a loaded model, an `OpenAIEndpoint`, or a function from prompts to answers.
        texts: Passages of up to 20,000 characters.
        paraphrases: Three for each text, as `paraphrase` writes them.
        tokenizer: For a local model that has none of its own.
        title: The title that the question names: one for all texts, or one for each.
        author: The author that it names, likewise.
        permutations: In how many orders the options are shown: all 24, or 4 rotations.
        calibration_texts: Unseen passages, on which a local model's liking for each letter is measured and removed.
            Keep them apart from any controls.
        calibration_paraphrases: Three for each of those.
        cache_dir: Keep a local model's answers here, so that a stopped run resumes.

    Returns:
        A `DecopResult`. Its `scores` hold each text's share of the orders in which the model chose it, and mean
        nothing unless `can_do_task` is true.

    Example:
        >>> others = ["The ship left at dawn.", "At dawn, the ship went.", "Our boat sailed at dawn."]
        >>> result = hf_guard.score_decop("my-model", ["The ship sailed at sunrise."], [others], permutations=4)
        >>> score, is_meaningful = result.scores[0], result.can_do_task
    """
    check_choice(permutations, "permutations", ORDERS)
    questions = make_questions(texts, paraphrases, title, author)
    calibrating = calibration_texts is not None or calibration_paraphrases is not None
    extra = make_questions(calibration_texts, calibration_paraphrases, prefix="calibration_") if calibrating else []
    backend = open_model(model, tokenizer, cache_dir)
    check_can_calibrate(backend, calibrating)
    backend.announce(requests_to_score(len(questions), permutations))
    task_accuracy = check_task(backend, questions)
    answers = answer(backend, questions, permutations)
    offsets = letter_offsets(answer(backend, extra, permutations)) if calibrating else None
    unanswered = (answers.sum(-1) == 0).sum(1)
    letter_mass = float(answers.sum(-1).mean()) if isinstance(backend, GivesLogits) else None
    caveats = ["Unseen text also scores above 0.25. Compare with unseen documents, not with chance."]
    if task_accuracy < PASS_MARK:
        caveats.append(cannot_do_task(task_accuracy))
    if unanswered.any():
        caveats.append(f"{unanswered.sum()} of {answers[..., 0].size} questions got no answer, and count as wrong.")
    if letter_mass is not None and letter_mass < 0.5:
        caveats.append(f"The four letters held only {letter_mass:.1%} of the model's probability.")
    return DecopResult(
        scores=accuracies(answers, ORDERS[permutations], offsets).tolist(),
        unanswered=unanswered.tolist(),
        permutations=permutations,
        can_do_task=task_accuracy >= PASS_MARK,
        task_accuracy=task_accuracy,
        letter_mass=letter_mass,
        caveats=(*caveats, *backend.remarks()),
        provenance=provenance(model=backend.describe(), inputs_sha256=digest(questions), calibrated=calibrating),
    )


def requests_to_score(passages: int, permutations: int) -> int:
    check_choice(permutations, "permutations", ORDERS)
    return passages * permutations + TASK_REQUESTS


def answer(backend: Generates, questions: Sequence[Question], permutations: int) -> np.ndarray:
    return ask(backend, [question.prompts(permutations) for question in questions])


def _normalised(answers: np.ndarray) -> np.ndarray:
    return answers / np.maximum(answers.sum(-1, keepdims=True), 1e-300)


def letter_offsets(answers: np.ndarray) -> np.ndarray:
    """What to add to each letter's probability so that on these answers each averages 0.25."""
    return 0.25 - _normalised(answers).reshape(-1, 4).mean(0)


def accuracies(answers: np.ndarray, orders: np.ndarray, offsets: np.ndarray | None = None) -> np.ndarray:
    """`answers` `[questions, orders, 4]` -> the share right `[questions]`. No answer is wrong."""
    chosen = (_normalised(answers) + (0 if offsets is None else offsets)).argmax(-1)
    return ((chosen == orders.argmin(-1)) & (answers.sum(-1) > 0)).mean(-1)


def check_task(backend: Generates, questions: Sequence[Question]) -> float:
    """Accuracy when the question itself shows the passage. A model that fails that cannot do it from memory."""
    permutations = 4 if len(questions) >= 6 else 24
    sample = spread(questions, TASK_REQUESTS // permutations)
    answers = ask(backend, [question.prompts(permutations, open_book=True) for question in sample])
    return float(accuracies(answers, ORDERS[permutations]).mean())


def cannot_do_task(task_accuracy: float) -> str:
    return (
        f"The model cannot do the multiple-choice task: even when shown the passage it chose right {task_accuracy:.0%} "
        "of the time, so a low score says nothing about its training data. Use another method."
    )


def check_can_calibrate(backend: Generates, calibrating: bool) -> None:
    if calibrating and not isinstance(backend, GivesLogits):
        raise ValueError("Calibration shifts letter probabilities, which written answers lack. Leave it out.")


def make_questions(
    texts: Any, paraphrases: Any, title: Any = None, author: Any = None, prefix: str = ""
) -> list[Question]:
    if paraphrases is None:
        raise ValueError(f"DE-COP needs {prefix}paraphrases, three for each text. hf_guard.paraphrase writes them.")
    texts, rows = check_passages(texts, f"{prefix}texts"), check_list(paraphrases, f"{prefix}paraphrases")
    titles, authors = ([v] * len(texts) if v is None or isinstance(v, str) else list(v) for v in (title, author))
    for name, values in {f"{prefix}paraphrases": rows, "title": titles, "author": authors}.items():
        check_same_length(**{f"{prefix}texts": texts, name: values})
    questions = []
    for row, text in enumerate(texts):
        name = f"{prefix}paraphrases[{row}]"
        options = check_passages(rows[row], name)
        if len(options) != 3:
            raise ValueError(f"{name} has {len(options)} paraphrases, and DE-COP needs three. Add some or drop it.")
        if any(option.split() == text.split() for option in options):
            raise ValueError(f"{name} holds a copy of the text, so two options are right. Replace it.")
        questions.append(Question((text, *options), titles[row], authors[row]))
    return questions

"""DE-COP on whole documents: cut passages, have them paraphrased, and ask the model for the true one.

Paper: https://arxiv.org/abs/2402.09910
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hf_guard.aliases import ModelLike
from hf_guard.backends.abilities import Generates
from hf_guard.backends.opening import open_model
from hf_guard.checks import check_choice
from hf_guard.membership.defaults import DEFAULT_PERMUTATIONS
from hf_guard.membership.measuring import Document, Excerpting, Measurement, Measurer, TooLittleText
from hf_guard.membership.methods.base import Quiz
from hf_guard.membership.methods.de_cop import questions as decop
from hf_guard.membership.methods.de_cop.paraphrases import ATTEMPTS, collect_paraphrases
from hf_guard.membership.passages import full_passages, spread

_BEST_PASSAGES_LOST = (
    "A recitation filter kept some passages from being paraphrased, and those may be the ones that the model knows "
    "best, so a low score says nothing. Have another model write the paraphrases."
)


@dataclass
class DeCop(Quiz):
    name = "de_cop"
    in_plain_words = (
        "The model is shown each passage beside three rewordings of it, in several orders, and asked which is the "
        "original. The score is how often it is right."
    )
    favours_easy_text = False  # its paraphrases are as easy
    permutations: int = DEFAULT_PERMUTATIONS
    paraphraser: ModelLike = None
    """By default, the audited model itself."""
    calibration: Sequence[Document] = ()

    def __post_init__(self) -> None:
        check_choice(self.permutations, "permutations", decop.ORDERS)

    def prepare(self, model: Generates) -> dict[str, Generates]:
        decop.check_can_calibrate(model, bool(self.calibration))
        self._writer = model if self.paraphraser is None else open_model(self.paraphraser)
        return {} if self.paraphraser is None else {"paraphraser": self._writer}

    def requests(self, measurer: Measurer) -> int:
        passages = sum(map(len, _passages(measurer)))
        rewrites = passages * ATTEMPTS if self.paraphraser is None else 0
        return decop.requests_to_score(passages, self.permutations) + rewrites

    def measure(self, model: Generates, measurer: Measurer) -> Measurement:
        passages = _passages(measurer)
        if self._writer is not model:
            self._writer.announce(sum(map(len, passages)) * ATTEMPTS)
        questions = self.write_questions(measurer, passages)
        lost_to_recitation = any(
            len(kept) < len(own) and self.stops[document.name]
            for document, own, kept in zip(measurer.documents, passages, questions, strict=True)
        )
        questions = measurer.equalised(questions, "passage with three usable paraphrases (try a stronger paraphraser)")

        everything = [question for group in questions for question in group]
        task_accuracy = measurer.remember(model, ["task", everything], lambda: decop.check_task(model, everything))
        offsets = self._letter_offsets(model, measurer) if self.calibration else None
        answers = self._answers(model, measurer, questions)
        accuracies = [decop.accuracies(rows, decop.ORDERS[self.permutations], offsets).tolist() for rows in answers]
        why_uninformative = _BEST_PASSAGES_LOST if lost_to_recitation else None
        if task_accuracy < decop.PASS_MARK:
            why_uninformative = decop.cannot_do_task(task_accuracy)
        found = Measurement.of_passages([[question.options[0] for question in own] for own in questions], accuracies)
        scores = [round(score, 12) for score in found.scores]  # so that equal ones tie, however they were summed
        unanswered = [float((rows.sum(-1) == 0).mean()) for rows in answers]
        return replace(found, scores=scores, unanswered=unanswered, why_uninformative=why_uninformative)

    def write_questions(self, measurer: Measurer, passages: Sequence[list[str]]) -> list[list[decop.Question]]:
        """Per document, a question for each of its passages that got three usable paraphrases."""
        write = partial(collect_paraphrases, self._writer)
        found = measurer.each(self._writer, "paraphrase", passages, write, self.stops)
        return [
            [
                decop.Question((text, *options), document.title, document.author)
                for text, options in zip(texts, rows, strict=True)
                if len(options) == 3
            ]
            for document, texts, rows in zip(measurer.documents, passages, found, strict=True)
        ]

    def _answers(self, model: Generates, measurer: Measurer, groups: list[list[decop.Question]]) -> list[np.ndarray]:
        """Per document, `[questions, orders, 4]`."""

        def answer(questions: list[decop.Question]) -> list:
            return decop.answer(model, questions, self.permutations).tolist() if questions else []

        found = measurer.each(model, [self.name, self.permutations], groups, answer, self.stops)
        return [np.reshape(rows, (-1, self.permutations, 4)) for rows in found]

    def _letter_offsets(self, model: Generates, measurer: Measurer) -> np.ndarray:
        calibration = replace(measurer, documents=self.calibration)
        groups = self.write_questions(calibration, own_passages(self.calibration, measurer.excerpting))
        if not any(groups):
            raise TooLittleText("The calibration documents gave no usable passage. Add longer ones.")
        return decop.letter_offsets(np.concatenate(self._answers(model, calibration, groups)))


def _passages(measurer: Measurer) -> list[list[str]]:
    """Equally many from each document."""
    length = measurer.excerpting.passage_length
    passages = [full_passages(document.text, length) for document in measurer.documents]
    return measurer.equalised(passages, f"passage of {length} tokens")


def own_passages(documents: Sequence[Document], excerpting: Excerpting) -> list[list[str]]:
    """As many as each document has, up to the limit."""
    return [spread(full_passages(one.text, excerpting.passage_length), excerpting.max_passages) for one in documents]

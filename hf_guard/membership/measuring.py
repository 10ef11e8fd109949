"""One score per document, by any method, with every document treated alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hf_guard.backends.base import Backend, progress
from hf_guard.backends.cache import Cache
from hf_guard.backends.local import LocalModel
from hf_guard.files import digest
from hf_guard.membership import baselines, decop
from hf_guard.membership.paraphrases import ATTEMPTS, collect_paraphrases
from hf_guard.membership.passages import equal_counts, equal_excerpts, full_passages, spread, token_ends
from hf_guard.membership.scores import score_membership

TEXT_METHODS = ("de_cop", "completion", "name_cloze")
_FEWEST_TOKENS = 8


class Document(NamedTuple):
    name: str
    text: str
    title: str | None = None
    author: str | None = None


@dataclass(frozen=True)
class Settings:
    k: float = 0.2
    passage_length: int = 128
    max_passages: int = 30
    permutations: int = 24
    prefix_tokens: int = 50


@dataclass(frozen=True)
class Measurement:
    """One method's score and share of unanswered questions for each document."""

    scores: list[float]
    passages: int
    unanswered: list[float] = field(default_factory=list)
    blind: str | None = None
    """Why a low score would mean nothing."""


class TooLittleText(Exception):
    """A document yields no passage for a method. The message says what to add."""


@dataclass
class Measurer:
    """`documents` are suspects and controls together: nothing here knows which is which."""

    backend: Backend
    documents: Sequence[Document]
    settings: Settings
    cache: Cache
    reference: LocalModel | None = None
    paraphraser: Backend | None = None
    calibration: Sequence[Document] = ()

    def announce(self, methods: Sequence[str]) -> None:
        passages = len(self.documents) * self.settings.max_passages
        requests = passages * sum(method in methods for method in ("completion", "name_cloze"))
        if "de_cop" in methods:
            requests += passages * self.settings.permutations + decop.TASK_REQUESTS
            rewrites = (passages + len(self.calibration) * self.settings.max_passages) * ATTEMPTS
            if self.paraphraser:
                self.paraphraser._announce(rewrites)
            else:
                requests += rewrites
        self.backend._announce(requests)

    def by_probabilities(self, methods: Sequence[str]) -> dict[str, Measurement]:
        groups = self._excerpts(self.settings.passage_length, _FEWEST_TOKENS)

        def score(texts: list[str]) -> dict[str, list[float]]:
            return score_membership(
                self.backend, texts, methods=methods, k=self.settings.k, reference_model=self.reference
            )

        rows = self._each([methods, self.reference and self.reference._describe()], groups, score)
        return {name: Measurement([float(np.mean(row[name])) for row in rows], len(groups[0])) for name in methods}

    def completion(self) -> Measurement:
        prefix = self.settings.prefix_tokens
        groups = self._excerpts(prefix + baselines.SUFFIX_TOKENS, prefix + baselines.SUFFIX_TOKENS)
        return _averaged(
            self._each("completion", groups, lambda g: baselines.completion_scores(self.backend, g, prefix))
        )

    def name_cloze(self) -> Measurement:
        groups = self._equalised([baselines.cloze_items(d.text) for d in self.documents], "passage with just one name")
        return _averaged(self._each("name_cloze", groups, lambda items: baselines.cloze_scores(self.backend, items)))

    def de_cop(self) -> Measurement:
        length, permutations = self.settings.passage_length, self.settings.permutations
        passages = self._equalised(
            [full_passages(d.text, length) for d in self.documents], f"passage of {length} tokens"
        )
        groups = self._equalised(
            self.questions(self.documents, passages),
            "passage with three usable paraphrases (try a stronger paraphraser)",
        )

        def answer(questions: list[decop.Question]) -> list[Any]:
            return decop.answer(self.backend, questions, permutations).tolist()

        everything = [question for group in groups for question in group]
        (task_accuracy,) = self._each("task", [everything], lambda questions: decop.check_task(self.backend, questions))
        offsets = None
        if self.calibration:
            extra = [spread(full_passages(d.text, length), self.settings.max_passages) for d in self.calibration]
            usable = [group for group in self.questions(self.calibration, extra) if group]
            if not usable:
                raise TooLittleText("The calibration documents gave no usable passage. Add longer ones.")
            offsets = decop.letter_offsets(np.concatenate(self._each("de_cop", usable, answer)))
        answers = [np.array(rows) for rows in self._each("de_cop", groups, answer)]
        # Rounded, so that equal accuracies tie whatever order they were summed in.
        return Measurement(
            [round(float(decop.accuracies(rows, decop.ORDERS[permutations], offsets).mean()), 12) for rows in answers],
            len(groups[0]),
            [float((rows.sum(-1) == 0).mean()) for rows in answers],
            decop.cannot_do_task(task_accuracy) if task_accuracy < decop.PASS_MARK else None,
        )

    def questions(self, documents: Sequence[Document], groups: Sequence[list[str]]) -> list[list[decop.Question]]:
        writer = self.paraphraser or self.backend
        found = self._each("paraphrase", groups, lambda g: collect_paraphrases(writer, g) if g else [], writer)
        return [
            [
                decop.Question((text, *options), document.title, document.author)
                for text, options in zip(texts, rows, strict=True)
                if len(options) == 3
            ]
            for document, texts, rows in zip(documents, groups, found, strict=True)
        ]

    def _excerpts(self, length: int, fewest: int) -> list[list[str]]:
        for document in self.documents:
            if len(token_ends(document.text[: 25 * fewest])) < fewest:
                raise TooLittleText(f"{document.name} has fewer than {fewest} tokens. Add text, or remove it.")
        return equal_excerpts([document.text for document in self.documents], length, self.settings.max_passages)

    def _equalised(self, groups: Sequence[Sequence[Any]], needed: str) -> list[list[Any]]:
        for document, group in zip(self.documents, groups, strict=True):
            if not group:
                raise TooLittleText(f"{document.name} has no {needed}. Add text, remove it, or use another method.")
        return equal_counts(groups, self.settings.max_passages)

    def _each(
        self, task: Any, groups: Sequence[Any], compute: Callable[[Any], Any], model: Backend | None = None
    ) -> list[Any]:
        """`compute` on each document's items. A local model's results are cached; an endpoint keeps its own."""
        model = model or self.backend
        cache = self.cache if isinstance(model, LocalModel) else Cache(None)
        results = []
        with progress("Documents", len(groups)) as bar:
            for group in groups:
                name = digest([task, model._describe(), self.settings, group])
                results.append(cache.remember(name, lambda: compute(group)))  # noqa: B023
                bar.update()
        return results


def _averaged(rows: Sequence[Sequence[float | None]]) -> Measurement:
    scores = [float(np.mean([value or 0.0 for value in row])) for row in rows]
    return Measurement(scores, len(rows[0]), [float(np.mean([value is None for value in row])) for row in rows])

"""Run the chosen methods on one model."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_guard.aliases import ModelLike, TokenizerLike
from hf_guard.backends.abilities import GivesLogits, ScoresTokens, SingleTokens, require
from hf_guard.backends.cache import Cache
from hf_guard.backends.opening import is_adapter, open_model
from hf_guard.checks import check_choice, check_list
from hf_guard.membership.defaults import DEFAULT_METHOD
from hf_guard.membership.measuring import Document, Excerpting, Measurement, Measurer, TooLittleText
from hf_guard.membership.methods import QUIZZES
from hf_guard.membership.methods.base import Method, Quiz, ScoredTokens, TokenScore, scored_passages
from hf_guard.membership.methods.recitation import stops_in_words
from hf_guard.membership.verdict import word_frequency

_TEXTS_PER_BLOCK = 1024
_OPTIONS_OF_SOME_METHODS = ("reference_model", "paraphraser")


def choose_methods(names: Sequence[str], known: Mapping[str, type[Method]], **options: Any) -> list[Method]:
    """The named methods, each with its options checked. No model is loaded yet."""
    names = list(dict.fromkeys(check_list([names] if isinstance(names, str) else names, "methods")))
    for name in names:
        check_choice(name, "method", known)
    for option in _OPTIONS_OF_SOME_METHODS:
        users = [name for name, method in known.items() if method.takes(option)]
        if options.get(option) is not None and not set(users) & set(names):
            raise ValueError(f"{option}= is used only by the method {' or '.join(users)}. Name that, or leave it out.")
    return [known[name].from_options(options) for name in names]


def usual_method(model: ModelLike, reference_model: ModelLike, *, text_only: bool = False) -> str:
    """Where the user names none. A reference matters more than the choice of score, and an adapter has its base."""
    if reference_model is not None or is_adapter(model):
        return "trimmed_reference"
    return "de_cop" if text_only else DEFAULT_METHOD


def choose_excerpting(methods: Sequence[Method], passage_length: int | None, max_passages: int) -> Excerpting:
    usual = min(method.usual_passage_length for method in methods)
    return Excerpting(usual if passage_length is None else passage_length, max_passages)


def count_requests(methods: Sequence[Method], documents: Sequence[Document], excerpting: Excerpting) -> int:
    """The most that scoring suspects and controls asks of a server, retries aside. No model is opened."""
    documents = [document.unwrapped() for document in documents]
    total = _questions(methods, Measurer(documents, excerpting, Cache(None)))
    return total + count_passes(methods) * sum(map(len, excerpting.excerpts(documents)))


def count_passes(methods: Sequence[Method]) -> int:
    """How often the model reads each text for these methods."""
    own = [method.own_passes for method in methods if isinstance(method, TokenScore)]
    return 1 + sum(own) if own else 0


def _questions(methods: Sequence[Method], measurer: Measurer) -> int:
    total = 0
    for method in methods:
        if isinstance(method, Quiz):
            with suppress(TooLittleText):  # then it asks nothing
                total += method.requests(measurer)
    return total


def unscored_in_words(scores: Mapping[str, Sequence[float | None]], name: Callable[[int], str]) -> list[str]:
    """A sentence on the texts that `score_or_none` left out, if any. It raises if that is all of them."""
    column = next(iter(scores.values()))
    rows = [row for row, score in enumerate(column) if score is None]
    cause = "a text needs two tokens, since its first has no probability"
    if len(rows) == len(column):
        raise ValueError(f"No text has a score: {cause}. Use longer texts.")
    return [f"No score for {len(rows):,} of {len(column):,} texts, such as {name(rows[0])}: {cause}."] if rows else []


class Scorer:
    """A model that has what each of `methods` needs, with the further models that they asked for."""

    def __init__(self, model: ModelLike, tokenizer: TokenizerLike, methods: Sequence[Method]) -> None:
        self.model, self.methods = open_model(model, tokenizer), methods
        for method in methods:
            advice = f"With text alone, audit by {' or '.join(map(repr, QUIZZES))}."
            require(self.model, method.needs, f"The method {method.name!r}", advice)
        self._helpers = {role: helper for method in methods for role, helper in method.prepare(self.model).items()}
        self._token_scores = [method for method in methods if isinstance(method, TokenScore)]

    def describe(self) -> dict[str, Any]:
        return {role: model.describe() for role, model in {"model": self.model, **self._helpers}.items()}

    def remarks(self) -> list[str]:
        remarks = [remark for model in (self.model, *self._helpers.values()) for remark in model.remarks()]
        return remarks + stops_in_words([method.stops for method in self.methods if isinstance(method, Quiz)])

    @property
    def cacheable(self) -> bool:
        return all(model.cacheable for model in (self.model, *self._helpers.values()))

    @property
    def task(self) -> list[Any]:
        """All that `score` depends on, besides the texts."""
        return [self.describe(), [[method.name, method.settings()] for method in self._token_scores]]

    def check(self, texts: Sequence[str], name: Callable[[int], str] = "texts[{}]".format) -> None:
        model = require(self.model, ScoresTokens, "A score")
        model.check_scorable(texts, name)
        for method in self._token_scores:
            method.check(model, texts, name)

    def score(self, texts: Sequence[str]) -> dict[str, list[float]]:
        """Each text's score by each method that reads token probabilities."""
        scores: dict[str, list[float]] = {method.name: [] for method in self._token_scores}
        for start in range(0, len(texts), _TEXTS_PER_BLOCK):
            tokens = self._read(texts[start : start + _TEXTS_PER_BLOCK])
            for method in self._token_scores:
                scores[method.name] += method.score(tokens).tolist()
        return scores

    def score_or_none(self, texts: Sequence[str]) -> dict[str, list[float | None]]:
        """Like `score`, with `None` for a text of under two tokens."""
        scores: dict[str, list[float | None]] = {method.name: [None] * len(texts) for method in self._token_scores}
        for start in range(0, len(texts), _TEXTS_PER_BLOCK):
            rows = [row for row, text in enumerate(texts[start : start + _TEXTS_PER_BLOCK], start) if text.strip()]
            while rows:  # a server tells its tokens only with the scores, which it then has in the cache
                block = [texts[row] for row in rows]
                try:
                    self.check(block)
                    found = self.score(block)
                except SingleTokens as error:
                    rows = np.delete(rows, error.rows).tolist()
                    continue
                for name, values in found.items():
                    for row, value in zip(rows, values, strict=True):
                        scores[name][row] = value
                break
        return scores

    def measure(self, measurer: Measurer) -> dict[str, Measurement | str]:
        """Each method's scores for whole documents, or why it has none."""
        quizzes = [method for method in self.methods if isinstance(method, Quiz)]
        self.model.announce(_questions(quizzes, measurer))
        measured: dict[str, Measurement | str] = {}
        try:
            measured.update(self._measure_by_tokens(measurer) if self._token_scores else {})
        except TooLittleText as error:
            measured.update({method.name: str(error) for method in self._token_scores})
        for quiz in quizzes:
            try:
                measured[quiz.name] = quiz.measure(self.model, measurer)
            except TooLittleText as error:
                measured[quiz.name] = str(error)
        return self._with_frequency_scores(measured, measurer)

    def _with_frequency_scores(
        self, measured: Mapping[str, Measurement | str], measurer: Measurer
    ) -> dict[str, Measurement | str]:
        """In the order of the methods."""
        frequency_scores, results = word_frequency.scores(measurer.excerpting.excerpts(measurer.documents)), {}
        for method in self.methods:
            found = measured[method.name]
            if method.favours_easy_text and isinstance(found, Measurement):
                found = dataclasses.replace(
                    found, frequency_scores=frequency_scores, has_reference=method.has_reference
                )
            results[method.name] = found
        return results

    def _measure_by_tokens(self, measurer: Measurer) -> dict[str, Measurement]:
        excerpts = measurer.excerpts(measurer.excerpting.passage_length, fewest=measurer.excerpting.fewest_tokens)
        self.check([text for group in excerpts for text in group], lambda _: "A passage")
        measurer = measurer if self.cacheable else dataclasses.replace(measurer, cache=Cache(None))
        documents = measurer.each_passage(self.task, excerpts, self.score)
        measured = {}
        for method in self._token_scores:
            scores = [own[method.name] for own in documents]
            means = [float(np.mean(own)) for own in scores]
            measured[method.name] = Measurement(means, len(excerpts[0]), read=scored_passages(excerpts, scores))
        return measured

    def _read(self, texts: Sequence[str]) -> ScoredTokens:
        from_logits = [method for method in self._token_scores if method.needs is GivesLogits]
        if not from_logits:
            scoring = require(self.model, ScoresTokens, "A score")
            return ScoredTokens(scoring, texts, scoring.log_probabilities(texts), {})

        def columns(logits: Tensor, targets: Tensor) -> Tensor:
            log_p = logits.log_softmax(-1)
            own = log_p.gather(1, targets[:, None])[:, 0]
            return torch.stack([own, *(method.token_statistic(log_p, targets) for method in from_logits)], 1)

        model = require(self.model, GivesLogits, "A score")
        rows = model.read(model.encode(texts), columns)
        statistics = {method.name: [row[:, at] for row in rows] for at, method in enumerate(from_logits, 1)}
        return ScoredTokens(model, texts, [row[:, 0] for row in rows], statistics)

"""Run the chosen methods on one model."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_guard.aliases import ModelLike, TokenizerLike
from hf_guard.backends.abilities import GivesLogits, ScoresTokens, SingleTokens, require
from hf_guard.backends.cache import Cache
from hf_guard.backends.opening import is_adapter, open_model
from hf_guard.checks import check_choice, check_list
from hf_guard.membership.defaults import DEFAULT_METHOD, DEFAULT_METHOD_WITH_REFERENCE
from hf_guard.membership.measuring import Document, Excerpting, Measurement, Measurer, TooLittleText
from hf_guard.membership.methods import QUIZZES
from hf_guard.membership.methods.base import Method, Quiz, ScoredTokens, TokenScore, stops_in_words
from hf_guard.membership.verdict import word_frequency

_TEXTS_PER_BLOCK = 1024


def choose_methods(names: Sequence[str], known: Mapping[str, type[Method]], **options: Any) -> list[Method]:
    """The named methods, each with those of `options` that it takes. No model is loaded yet."""
    names = list(dict.fromkeys(check_list([names] if isinstance(names, str) else names, "methods")))
    for name in names:
        check_choice(name, "method", known)
    for option in ("reference_model", "paraphraser"):
        users = [name for name, method in known.items() if option in method.options()]
        if options.get(option) is not None and not set(users) & set(names):
            raise ValueError(f"{option}= is used only by the method {' or '.join(users)}. Name that, or leave it out.")
    return [known[name](**{own: options[own] for own in known[name].options() if own in options}) for name in names]


def usual_method(model: ModelLike, reference_model: ModelLike, *, text_only: bool = False) -> str:
    """Where the user names none. A reference matters more than the choice of score, and an adapter has its base."""
    if reference_model is not None or is_adapter(model):
        return DEFAULT_METHOD_WITH_REFERENCE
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
        with suppress(TooLittleText):  # then it asks nothing
            total += method.requests(measurer) if isinstance(method, Quiz) else 0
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
        helpers = {role: helper for method in methods for role, helper in method.prepare(self.model).items()}
        self._models = {"model": self.model} | helpers
        self._token_scores = [method for method in methods if isinstance(method, TokenScore)]
        self.cacheable = all(model.cacheable for model in self._models.values())

    def describe(self) -> dict[str, Any]:
        return {role: model.describe() for role, model in self._models.items()}

    def remarks(self) -> list[str]:
        return [remark for model in self._models.values() for remark in model.remarks()] + stops_in_words(self.methods)

    @property
    def task(self) -> list[Any]:
        """All that `score` depends on, besides the texts."""
        return [self.describe(), [[method.name, method.settings()] for method in self._token_scores]]

    def score(self, texts: Sequence[str], name: Callable[[int], str] = "texts[{}]".format) -> dict[str, list[float]]:
        """Each text's score by each method that reads token probabilities. `name` turns a bad text's row into words."""
        model = require(self.model, ScoresTokens, "A score")
        model.check_scorable(texts, name)
        for method in self._token_scores:
            method.check(model, texts, name)
        scores: dict[str, list[float]] = {method.name: [] for method in self._token_scores}
        for start in range(0, len(texts), _TEXTS_PER_BLOCK):
            tokens = self._read(model, texts[start : start + _TEXTS_PER_BLOCK])
            for method in self._token_scores:
                scores[method.name] += method.score(tokens).tolist()
        return scores

    def score_or_none(self, texts: Sequence[str]) -> dict[str, list[float | None]]:
        """Like `score`, with `None` for a text of under two tokens."""
        scores = {method.name: np.full(len(texts), None) for method in self._token_scores}
        for start in range(0, len(texts), _TEXTS_PER_BLOCK):
            rows = [row for row, text in enumerate(texts[start : start + _TEXTS_PER_BLOCK], start) if text.strip()]
            while rows:  # a server tells its tokens only with the scores, which it then has in the cache
                try:
                    for name, values in self.score([texts[row] for row in rows]).items():
                        scores[name][rows] = values
                    break
                except SingleTokens as error:
                    rows = np.delete(rows, error.rows).tolist()
        return {name: values.tolist() for name, values in scores.items()}

    def measure(self, measurer: Measurer) -> dict[str, Measurement | str]:
        """Each method's scores for whole documents, or why it has none."""
        self.model.announce(_questions(self.methods, measurer))
        # First, so that a server which gives no probabilities is refused before any quiz is paid for.
        by_tokens = self._measure_by_tokens(measurer) if self._token_scores else {}
        frequency_scores = word_frequency.scores(measurer.excerpting.excerpts(measurer.documents))
        measured: dict[str, Measurement | str] = {}
        for method in self.methods:
            try:
                found = method.measure(self.model, measurer) if isinstance(method, Quiz) else by_tokens[method.name]
            except TooLittleText as error:
                found = str(error)
            if method.favours_easy_text and isinstance(found, Measurement):
                found = replace(found, frequency_scores=frequency_scores, has_reference=method.has_reference)
            measured[method.name] = found
        return measured

    def _measure_by_tokens(self, measurer: Measurer) -> Mapping[str, Measurement | str]:
        names = [method.name for method in self._token_scores]
        try:
            excerpts = measurer.excerpts(measurer.excerpting.passage_length, fewest=measurer.excerpting.fewest_tokens)
        except TooLittleText as error:
            return dict.fromkeys(names, str(error))
        measurer = measurer if self.cacheable else replace(measurer, cache=Cache(None))
        scores = measurer.each_passage(self.task, excerpts, lambda texts: self.score(texts, lambda _: "A passage"))
        return {name: Measurement.of_passages(excerpts, scores[:, at].tolist()) for at, name in enumerate(names)}

    def _read(self, model: ScoresTokens, texts: Sequence[str]) -> ScoredTokens:
        from_logits = [method for method in self._token_scores if method.needs is GivesLogits]
        if not (from_logits and isinstance(model, GivesLogits)):
            return ScoredTokens(model, texts, model.log_probabilities(texts), {})

        def columns(logits: Tensor, targets: Tensor) -> Tensor:
            log_p = logits.log_softmax(-1)
            own = log_p.gather(1, targets[:, None])[:, 0]
            return torch.stack([own, *(method.token_statistic(log_p, targets) for method in from_logits)], 1)

        rows = model.read(model.encode(texts), columns)
        statistics = {method.name: [row[:, at] for row in rows] for at, method in enumerate(from_logits, 1)}
        return ScoredTokens(model, texts, [row[:, 0] for row in rows], statistics)

"""What to exchange or hide in each example, worked out once before training."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hf_guard.aliases import LoadedTokenizer
from hf_guard.memorization.decisions import Decided, Decisions
from hf_guard.memorization.detect.detector import Detector
from hf_guard.memorization.detect.patterns.numbers import cut_off_numbers
from hf_guard.memorization.guard.examples import Example
from hf_guard.memorization.guard.pools import Frame, Pool, Pools
from hf_guard.memorization.guard.spelling import Spelled, Speller
from hf_guard.memorization.guard.training_data import are_wrapped_blocks, cut_length
from hf_guard.memorization.guard.turns import DecodedExample, TurnReader
from hf_guard.memorization.policy import Policy
from hf_guard.memorization.processes import Processes
from hf_guard.memorization.rows import Row
from hf_guard.memorization.spans import KINDS, PASSAGE, Span, shape_of
from hf_guard.memorization.stand_ins.parts import Part, parts_of
from hf_guard.memorization.stand_ins.recipes import Recipe
from hf_guard.memorization.survey import Survey

COUNTED_KINDS = (*KINDS, PASSAGE)
_LONGEST_STAND_IN = 200  # characters; anything longer is left out of the loss, as noise that long teaches nothing
_ANYTHING = Recipe("any_characters", 12, "abcdefghijklmnopqrstuvwxyz")


class Edits(NamedTuple):
    pools: list[Pool]
    positions: np.ndarray
    """The tokens that the pools' stand-ins replace, in the pools' order."""
    hidden: np.ndarray
    """The trained tokens that are left out of the loss."""
    counts: np.ndarray
    """By `COUNTED_KINDS`, the trained tokens that are exchanged or hidden."""


class _Text(NamedTuple):
    """One row of the data: an example, or a stretch of a block that holds several."""

    example: Example
    first: int
    decoded: DecodedExample


class _Draft(NamedTuple):
    """One text's edits, with positions in its example."""

    uses: list[tuple[Recipe, tuple[Frame, ...], list[int]]]
    hidden: list[int]
    kinds: dict[int, str]
    """Of each token that is exchanged or hidden."""
    loses_an_answer: bool
    """Whether a passage is hidden from its answers, which the user has not listed as private."""
    decisions: set[tuple[str, str, str]]
    """Each decision, kind and masked shape that it holds."""


class Plan:
    """Protected values get stand-ins, and protected passages are left out of the loss.

    Attributes:
        rows_by_decision: By decision, kind and masked shape, the number of rows that hold such a value or passage.
    """

    def __init__(self, tokenizer: LoadedTokenizer, policy: Policy, eos: int | None) -> None:
        self.policy, self.eos, self._speller = policy, eos, Speller(tokenizer)
        self._reader, self._pools = TurnReader(tokenizer, self._speller), Pools(self._speller)
        self._is_wrapped, self._cut_length = False, math.inf
        self._edits: dict[bytes, Edits | None] = {}
        self.rows = self.rows_with_passages = self.rows_losing_an_answer = 0
        self.rows_by_decision: Counter[tuple[str, str, str]] = Counter()

    @cached_property
    def detector(self) -> Detector:
        return Detector(self.policy.detector)

    def __getstate__(self) -> dict[str, Any]:
        """A data loader's spawned worker loads the detector again, and only if it meets a new example."""
        return {name: value for name, value in vars(self).items() if name != "detector"}

    def study(self, examples: list[Example], processes: Processes) -> None:
        """Survey all the examples, and then work out the edits of each."""
        self._is_wrapped = self.eos is not None and are_wrapped_blocks(examples)
        self._cut_length = cut_length(examples)
        self.detector.share(self.rows_of(examples), len(examples), processes)

        def each_text(work: Callable[[_Text, Row, list[Span]], Any], description: str) -> Iterator[tuple[_Text, Any]]:
            return self.detector.map(work, self._texts(examples), _row_of, len(examples), description)

        self.decisions = Decisions(Survey(each_text, self.policy))
        drafts: list[_Draft] = []
        for text, draft in each_text(self._draft, "Planning"):
            drafts.append(draft)
            self.rows += 1
            self.rows_with_passages += any(
                text.example.trained[at] for at in draft.hidden if draft.kinds[at] == PASSAGE
            )
            self.rows_losing_an_answer += draft.loses_an_answer
            self.rows_by_decision.update(draft.decisions)
            if text.first + len(text.decoded.spelled.starts) >= len(text.example.ids):
                self._edits[text.example.key], drafts = self._finished(text.example, drafts), []
        self.detector.leave_gpu()

    def edits(self, example: Example) -> Edits | None:
        """One that was not read beforehand, as from a collator that crops at random, is scanned now."""
        if (key := example.key) in self._edits:
            return self._edits[key]
        drafts = [self._draft(text, row := _row_of(text), self.detector.spans(row)) for text in self._texts([example])]
        return self._finished(example, drafts)

    def rows_of(self, examples: Sequence[Example]) -> Iterator[Row]:
        return map(_row_of, self._texts(examples))

    def _texts(self, examples: Sequence[Example]) -> Iterator[_Text]:
        for example in examples:
            cuts = []
            if self._is_wrapped and not example.first_label:
                is_end = example.ids == self.eos
                cuts = ((is_end[:-1] & ~is_end[1:]).nonzero()[0] + 1).tolist()
            for start, end in pairwise([0, *cuts, len(example.ids)]):
                yield _Text(example, start, self._reader.read(example.ids[start:end], example.trained[start:end]))

    def _decided(self, text: _Text, row: Row, detected: list[Span]) -> Decided:
        """Truncation and packing can cut a value in two, and most of a secret is still a secret."""
        ids = text.example.ids
        is_last = text.first + len(text.decoded.spelled.starts) == len(ids)
        ends_cut = is_last and len(ids) >= self._cut_length and int(ids[-1]) not in self._speller.special
        starts_cut = self._is_wrapped and text.first == 0
        if not (starts_cut or ends_cut):
            return self.decisions.of(row, detected)

        def is_at_a_cut(span: Span) -> bool:
            return ends_cut if span.end == len(row.text) else starts_cut

        known = self.decisions.survey.known.find_cut(row.text)
        pieces = [(cut, key) for span, key in known if is_at_a_cut(span) for cut in row.within_fields([span])]
        return self.decisions.of(row, [*detected, *filter(is_at_a_cut, cut_off_numbers(row.text))], pieces)

    def _draft(self, text: _Text, row: Row, detected: list[Span]) -> _Draft:
        decoded, spelled, decided = text.decoded, text.decoded.spelled, self._decided(text, row, detected)

        def tokens_of(span: Span) -> list[int]:
            return [text.first + at for at in spelled.tokens_over(*decoded.in_spelled(span)[0][:2])]

        long = [span for span in decided.values if span.end - span.start > _LONGEST_STAND_IN]
        kinds = {at: span.kind for span in (*decided.passages, *long) for at in tokens_of(span)}
        hidden = [at for at in kinds if int(text.example.ids[at]) not in self._speller.special]

        parts = []
        for part in parts_of(row.text, [span for span in decided.values if span not in long]):
            span, encodings = decoded.in_spelled(part.span)
            parts.append(part._replace(span=span, form=part.form._replace(encodings=encodings)))
        by_identity: dict[Hashable, list[tuple[Part, range]]] = defaultdict(list)
        for part, tokens in _with_tokens(parts, spelled):
            by_identity[part.identity].append((part, tokens))
            kinds |= dict.fromkeys((text.first + at for at in tokens), part.span.kind)
        uses = [
            (
                own[0][0].recipe,
                tuple(_frame(spelled, *use) for use in own),
                [text.first + at for _, tokens in own for at in tokens],
            )
            for own in by_identity.values()
        ]
        decisions = {
            (span.evidence, span.kind, "" if span.kind == PASSAGE else shape_of(span.of(row.text)))
            for spans in decided
            for span in spans
        }
        return _Draft(uses, hidden, kinds, _loses_an_answer(row, decided.passages), decisions)

    def _finished(self, example: Example, drafts: Sequence[_Draft]) -> Edits | None:
        pools, positions, hidden = [], [], set[int]()
        counts = np.zeros(len(COUNTED_KINDS), dtype=np.int32)
        for draft in drafts:
            hidden.update(draft.hidden)
            for recipe, frames, tokens in draft.uses:
                pools.append(self._pools.get(recipe, frames))
                positions += tokens
                if not pools[-1].is_exact:
                    hidden.update(tokens)
            for at, kind in draft.kinds.items():
                counts[COUNTED_KINDS.index(kind if kind in COUNTED_KINDS else "own")] += example.trained[at]
        hidden = {at for at in hidden if example.trained[at]}
        if not positions and not hidden:
            return None
        return Edits(pools, np.array(positions, dtype=np.int32), np.array(sorted(hidden), dtype=np.int32), counts)


def _loses_an_answer(row: Row, passages: list[Span]) -> bool:
    """A prompt that is left out of the loss costs the task nothing. In plain text, any passage does."""
    has_answers = any(field.role == "answer" for field in row.fields)
    unlisted = (span for span in passages if span.evidence != "listed")
    return any(not has_answers or row.field_at(span.start).role == "answer" for span in unlisted)


def _row_of(text: _Text) -> Row:
    return text.decoded.row


def _with_tokens(parts: Sequence[Part], spelled: Spelled) -> list[tuple[Part, range]]:
    """Parts that share a token become one, which is replaced by any letters."""
    placed: list[tuple[Part, range]] = []
    for part in parts:
        tokens = spelled.tokens_over(part.span.start, part.span.end)
        if placed and tokens.start < placed[-1][1].stop:
            earlier, its_tokens = placed.pop()
            span = earlier.span._replace(end=part.span.end)
            part = Part(span, ("joined", span.of(spelled.text).lower()), _ANYTHING)
            tokens = range(its_tokens.start, tokens.stop)
        if tokens:
            placed.append((part, tokens))
    return placed


def _frame(spelled: Spelled, part: Part, tokens: range) -> Frame:
    start, end = spelled.starts[tokens[0]], spelled.ends[tokens[-1]]
    return Frame(spelled.text[start : part.span.start], part.form, spelled.text[part.span.end : end], len(tokens))

"""What to exchange or hide in each example, worked out once before training."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hf_guard.aliases import LoadedTokenizer
from hf_guard.memorization.guard.examples import Example
from hf_guard.memorization.guard.pools import Frame, Pool, Pools
from hf_guard.memorization.guard.reading import are_wrapped_blocks, cut_length
from hf_guard.memorization.guard.spelling import Spelled, Speller
from hf_guard.memorization.guard.turns import Reading, TurnReader
from hf_guard.memorization.scan.defaults import DetectorLike
from hf_guard.memorization.scan.detector import Detector
from hf_guard.memorization.scan.own_values import Entries, Ignored
from hf_guard.memorization.scan.passages import (
    NO_RUNS,
    PASSAGE,
    PASSAGE_WORDS,
    Holders,
    distinct_runs,
    repeated_runs,
    stock_phrases,
    with_values_as_words,
)
from hf_guard.memorization.scan.patterns.numbers import cut_off_numbers
from hf_guard.memorization.scan.processes import Processes
from hf_guard.memorization.scan.recipes import Recipe
from hf_guard.memorization.scan.rows import Row
from hf_guard.memorization.scan.spans import KINDS, WORD, Span, blanked, outside, private_only, without_overlaps
from hf_guard.memorization.scan.stand_ins import Part, parts_of
from hf_guard.memorization.scan.survey import Evidence, Surveyor

COUNTED_KINDS = (*KINDS, PASSAGE)
_LONGEST_STAND_IN = 200  # characters; anything longer is left out of the loss, as noise that long teaches nothing
_ANYTHING = Recipe("any_characters", 12, "abcdefghijklmnopqrstuvwxyz")


class Edits(NamedTuple):
    pools: list[Pool]
    places: np.ndarray
    """The tokens that the pools' stand-ins replace, in the pools' order."""
    hidden: np.ndarray
    """The trained tokens that are left out of the loss."""
    counts: np.ndarray
    """By `COUNTED_KINDS`, the trained tokens that are exchanged or hidden."""


class _Text(NamedTuple):
    """One row of the data: an example, or a stretch of a block that holds several."""

    example: Example
    first: int
    reading: Reading


class _Draft(NamedTuple):
    """One text's edits, with places in its example."""

    uses: list[tuple[Recipe, tuple[Frame, ...], list[int]]]
    hidden: list[int]
    kinds: dict[int, str]
    """Of each token that is exchanged or hidden."""
    loses_an_answer: bool
    """Whether a passage is hidden from its answers, which the user has not listed as private."""


class Plan:
    """Private values get stand-ins, and repeated passages are left out of the loss."""

    def __init__(self, tokenizer: LoadedTokenizer, free: Entries, stock_runs: Sequence[int], eos: int | None) -> None:
        self._speller = Speller(tokenizer)
        self._reader, self._pools = TurnReader(tokenizer, self._speller), Pools(self._speller)
        self._free, self._eos = Ignored([entry for entry in free if entry != PASSAGE]), eos
        self._hides_passages, self._stock_runs = PASSAGE not in free, stock_runs
        self._is_wrapped, self._cut_length = False, math.inf
        self._edits: dict[bytes, Edits | None] = {}
        self.rows = self.rows_with_passages = self.rows_losing_an_answer = 0

    def study(self, examples: list[Example], detector: DetectorLike, surveyor: Surveyor, processes: Processes) -> None:
        """Survey all the examples, and then work out the edits of each."""
        self._is_wrapped = self._eos is not None and are_wrapped_blocks(examples)
        self._cut_length = cut_length(examples)
        self.detector = Detector.for_rows(detector, self.rows_of(examples))
        self.detector.share((text.reading.row for text in self._texts(examples)), len(examples), processes)

        def survey(text: _Text, row: Row, places: list[Span]) -> tuple[Evidence, np.ndarray]:
            runs = distinct_runs(self._passage_text(text.reading, places)) if self._hides_passages else NO_RUNS
            return surveyor.evidence(row, places), runs

        rows = []
        for _, (evidence, hashes) in self.detector.map(
            survey, self._texts(examples), _row_of, len(examples), "Scanning"
        ):
            surveyor.add(evidence)
            rows.append((hashes, evidence.people))
        holders = Holders(repeated_runs(hashes for hashes, _ in rows))
        for number, (hashes, people) in enumerate(rows):
            holders.add(number, hashes, people)
        self.rows, self.survey = len(rows), surveyor.finish()
        self.passages = holders.passages(guessed=True, stock=self._stock_runs)
        del rows, holders

        drafts: list[_Draft] = []
        for text, draft in self.detector.map(self._draft, self._texts(examples), _row_of, len(examples), "Planning"):
            drafts.append(draft)
            self.rows_with_passages += PASSAGE in draft.kinds.values()
            self.rows_losing_an_answer += draft.loses_an_answer
            if text.first + len(text.reading.spelled.starts) >= len(text.example.ids):
                self._edits[text.example.key], drafts = self._finished(text.example, drafts), []
        self.detector.leave_gpu()

    def edits(self, example: Example) -> Edits | None:
        """One that was not read beforehand, as from a collator that crops at random, is scanned now."""
        if (key := example.key) in self._edits:
            return self._edits[key]
        drafts = [
            self._draft(text, row := text.reading.row, self.detector.places(row)) for text in self._texts([example])
        ]
        return self._finished(example, drafts)

    def rows_of(self, examples: Sequence[Example]) -> Iterator[Row]:
        return map(_row_of, self._texts(examples))

    def _texts(self, examples: Sequence[Example]) -> Iterator[_Text]:
        for example in examples:
            cuts = []
            if self._is_wrapped and not example.first_label:
                is_end = example.ids == self._eos
                cuts = ((is_end[:-1] & ~is_end[1:]).nonzero()[0] + 1).tolist()
            for start, end in pairwise([0, *cuts, len(example.ids)]):
                yield _Text(example, start, self._reader.read(example.ids[start:end], example.trained[start:end]))

    def _passage_text(self, reading: Reading, places: list[Span]) -> str:
        """What is trained on and not freed, with each private value as one word.

        It is cut before the first answer, or a system prompt's passage would take in the answers' first words.
        """
        text, fields = reading.trained_text, reading.row.fields
        cuts = stock_phrases(text, self._free.spans(text))
        if first := next((at for at, field in enumerate(fields) if field.role == "answer"), 0):
            prompt = reading.spelled_span(Span(fields[first - 1].start, fields[first - 1].end, ""))
            cuts.append(Span(prompt.end, reading.origins[first], ""))
        return blanked(with_values_as_words(text, map(reading.spelled_span, private_only(places))), cuts)

    def _private_spans(self, text: _Text, row: Row, places: list[Span]) -> list[Span]:
        """Truncation and packing can cut a value in two, and most of a secret is still a secret."""
        whole = self.survey.find(row, places)
        ids = text.example.ids
        is_last = text.first + len(text.reading.spelled.starts) == len(ids)
        ends_cut = is_last and len(ids) >= self._cut_length and int(ids[-1]) not in self._speller.special
        starts_cut = self._is_wrapped and text.first == 0
        if not (starts_cut or ends_cut):
            return whole
        edges = [*self.survey.known.find_cut(row.text), *cut_off_numbers(row.text)]
        cut = [span for span in edges if (ends_cut if span.end == len(row.text) else starts_cut)]
        cut = self.survey.ignored.kept(outside(cut, [*private_only(places), *whole]), row.text)
        return row.within_fields(without_overlaps([*whole, *cut]))

    def _draft(self, text: _Text, row: Row, places: list[Span]) -> _Draft:
        reading, spelled = text.reading, text.reading.spelled
        spans = self._private_spans(text, row, places)
        long = [reading.spelled_span(span) for span in spans if span.end - span.start > _LONGEST_STAND_IN]
        passages = self.passages.find(self._passage_text(reading, places)) if len(self.passages.private) else []
        kinds = {
            text.first + at: span.kind
            for span in (*passages, *long)
            for at in spelled.tokens_over(span.start, span.end)
        }
        hidden = [at for at in kinds if int(text.example.ids[at]) not in self._speller.special]

        parts = parts_of(row.text, [span for span in spans if span.end - span.start <= _LONGEST_STAND_IN])
        by_identity: dict[Hashable, list[tuple[Part, range]]] = defaultdict(list)
        for part, tokens in _with_tokens(
            [part._replace(span=reading.spelled_span(part.span)) for part in parts], spelled
        ):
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
        return _Draft(uses, hidden, kinds, _loses_an_answer(reading, passages, spans))

    def _finished(self, example: Example, drafts: Sequence[_Draft]) -> Edits | None:
        pools, places, hidden = [], [], set[int]()
        counts = np.zeros(len(COUNTED_KINDS), dtype=np.int32)
        for draft in drafts:
            hidden.update(draft.hidden)
            for recipe, frames, tokens in draft.uses:
                pools.append(self._pools.get(recipe, frames))
                places += tokens
                if not pools[-1].is_exact:
                    hidden.update(tokens)
            for at, kind in draft.kinds.items():
                counts[COUNTED_KINDS.index(kind if kind in COUNTED_KINDS else "own")] += example.trained[at]
        hidden = {at for at in hidden if example.trained[at]}
        if not places and not hidden:
            return None
        return Edits(pools, np.array(places, dtype=np.int32), np.array(sorted(hidden), dtype=np.int32), counts)


def _loses_an_answer(reading: Reading, passages: list[Span], private: list[Span]) -> bool:
    """A system prompt that is left out of the loss costs the task nothing. In plain text, any passage does."""
    if not passages:
        return False
    row, text = reading.row, reading.spelled.text
    has_answers = any(field.role == "answer" for field in row.fields)
    others = [Span(field.start, field.end, "") for field in row.fields if has_answers and field.role != "answer"]
    listed = [span for span in private if len(WORD.findall(span.of(row.text))) >= PASSAGE_WORDS]
    rest = blanked(text, map(reading.spelled_span, [*others, *listed]))
    return any(len(WORD.findall(passage.of(rest))) >= PASSAGE_WORDS for passage in passages)


def _row_of(text: _Text) -> Row:
    return text.reading.row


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

"""The gate's passes over training rows, and over the rows that a `Secrets` holds."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from hf_guard.backends.abilities import GivesLogits
from hf_guard.memorization.collect import Collector, Seen
from hf_guard.memorization.decisions import Decided
from hf_guard.memorization.findings import Finding, Findings
from hf_guard.memorization.finds import Finder
from hf_guard.memorization.gate.fit import check_columns, choose_format
from hf_guard.memorization.gate.other_people import OtherPeople
from hf_guard.memorization.gate.outcome import Outcome
from hf_guard.memorization.gate.passages import Passages
from hf_guard.memorization.gate.ranking import MOST_RANKED
from hf_guard.memorization.gate.reference import Reference
from hf_guard.memorization.gate.rendering import Renderer
from hf_guard.memorization.gate.sampling import most_repeated
from hf_guard.memorization.gate.scored_row import Marks, ScoredRow
from hf_guard.memorization.gate.tokens import ROWS_PER_BLOCK, encoded, read
from hf_guard.memorization.gate.values import Values
from hf_guard.memorization.policy import Policy
from hf_guard.memorization.processes import Processes
from hf_guard.memorization.rows import Row, blocks
from hf_guard.memorization.scanner import Scanner
from hf_guard.memorization.spans import Span
from hf_guard.progress import progress
from hf_guard.readers.streams import Record, Records

T = TypeVar("T")
_ROWS_TO_SAMPLE_FROM = 2048
_FEWEST_RANKED, _TOKENS_PER_RANKED_VALUE = 8, 25_000  # so that ranking adds about a tenth to the two passes
_NO_MARKS = Marks([], [], frozenset())


class Models(NamedTuple):
    model: GivesLogits
    baseline: GivesLogits | None
    renderer: Renderer

    def scored(self, block: Sequence[tuple[Record, Marks]]) -> list[ScoredRow]:
        """The rows that have text. With no baseline, one that finds every token equally likely stands in."""
        rows = [(record.number, one, marks) for record, marks in block if (one := self.renderer.render(record))]
        renderings = [rendering for _, rendering, _ in rows]
        tokens = read(self.model, renderings, cache=self.model)
        if self.baseline:
            expected = read(self.baseline, renderings, cache=self.model)
        else:
            bits = np.log2(len(self.model.tokenizer))
            expected = [one._replace(bits=one.bits * 0 + bits, is_greedy=one.is_greedy & False) for one in tokens]
        return [ScoredRow(*row, *scores) for row, *scores in zip(rows, tokens, expected, strict=True)]

    def token_rows(self, records: Iterable[tuple[Record, int]]) -> Iterator[tuple[list[int], int]]:
        for record, subject in records:
            if record.is_row and (rendering := self.renderer.render(record)):
                yield encoded(self.model, rendering)[0], subject


def measure_rows(
    model: GivesLogits,
    baseline: GivesLogits,
    scanner: Scanner,
    *,
    earlier: Findings | None,
    other_people: Records | None,
    max_rows: int | None,
    processes: Processes,
) -> Outcome | None:
    """`earlier` is the user's own scan. `None` in all processes but the first."""
    policy, records = scanner.policy, scanner.records
    models = Models(model, baseline, renderer := Renderer(model.tokenizer, policy.layout))
    sample = list(islice((record for record in records if record.is_row), _ROWS_TO_SAMPLE_FROM))
    check_columns(renderer, sample)
    renderer.preferred = choose_format(model, baseline, renderer, sample)
    chosen = max_rows and most_repeated(lambda: (policy.layout.read(record).text for record in records), max_rows)
    total = len(chosen) if chosen else records.total

    def to_read(pairs: Iterable[tuple[Record, T]]) -> Iterator[list[tuple[Record, T]]]:
        wanted = (pair for at, pair in enumerate(pairs) if pair[0].is_row and (not chosen or at in chosen))
        return blocks(wanted, ROWS_PER_BLOCK)

    if processes.size > 1:
        scanner.share(processes)
        with progress("Reading", total and total // processes.size) as bar:
            for own in islice(to_read((one, _NO_MARKS) for one in records), processes.rank, None, processes.size):
                bar.update(len(models.scored(own)))
        processes.wait()
        if processes.rank:
            return None

    decisions = scanner.decide()
    if earlier and earlier.share_held(decisions.survey.holds, policy.layout.columns) < 0.5:
        raise ValueError(
            "Most of the scan's secrets stand in none of these rows, so it is a scan of other rows. Scan these rows, "
            "or keep your choices in a policy file, which holds for any rows."
        )
    others = OtherPeople(other_people, decisions, scanner) if other_people else None
    subjects = [subject for _, subject in scanner.map(decisions.survey.subject_of, "Comparing rows")]
    of_others = partial(models.token_rows, others) if others else None
    reference = Reference(policy, lambda: models.token_rows(zip(records, subjects, strict=True)), of_others)
    rows_in_data = decisions.survey.everyone.rows
    values, passages = Values(), Passages(policy, decisions.survey.finder, len(chosen or ()) or rows_in_data)
    collector, checksum = Collector(policy, scanner.detector.name), hashlib.sha256()

    def look_at(_: Record, row: Row, decided: Decided) -> tuple[Seen, Marks, str]:
        return collector.look_at(row, decided), Marks.of(row, decided), row.text

    def marked_rows() -> Iterator[tuple[Record, Marks]]:
        for record, (seen, marks, text) in scanner.apply(decisions, look_at, "Matching"):
            collector.add(record, seen)
            checksum.update(f"{text}\0".encode(errors="surrogatepass"))
            yield record, marks

    rows_read = tokens_read = 0
    with progress("Reading", total) as bar:
        for block in to_read(marked_rows()):
            for row in models.scored(block):
                expected = reference.of(row.tokens.ids)
                passages.add(row, expected, values.add(row, expected.bits))
                tokens_read += len(row.tokens.ids)
            rows_read += len(block)
            bar.update(len(block))
    ranked = min(MOST_RANKED, max(_FEWEST_RANKED, tokens_read // _TOKENS_PER_RANKED_VALUE))
    data = {"name": records.source, "checksum": checksum.hexdigest()}
    return Outcome(*models, collector.findings(), values, rows_read, ranked, passages, data, others)


def measure_values(model: GivesLogits, baseline: GivesLogits | None, findings: Findings, policy: Policy) -> Outcome:
    """Each value that the policy does not allow, in the one row that was kept with it."""
    finder, by_row = Finder(policy), defaultdict[str, list[Finding]](list)
    for secret in findings.secrets:
        (span,) = finder.with_lists([Span(0, len(secret.value), secret.kind, secret.decision)], secret.value)
        if span.evidence != "ignored":
            by_row[secret.content].append(secret)
    models, values = Models(model, baseline, renderer := Renderer(model.tokenizer, findings.policy.layout)), Values()
    sample = [secret.record for secret in findings.secrets[:_ROWS_TO_SAMPLE_FROM]]
    # What a guarded model has not learned is much of a row that ends with its secret, so such rows show no fit.
    renderer.preferred = choose_format(model, baseline if findings.has_whole_rows else None, renderer, sample)
    rows = ((own[0].record, _NO_MARKS._replace(values=[one[:2] for one in own])) for own in by_row.values())
    with progress("Reading", len(by_row)) as bar:
        for block in blocks(rows, ROWS_PER_BLOCK):
            for row in models.scored(block):
                values.add(row)
            bar.update(len(block))
    if not values.tested:
        raise ValueError("None of these values stands in the text that a trainer reads. Measure on the training rows.")
    outcome = Outcome(*models, findings, values, len(by_row), MOST_RANKED)
    if not outcome.recited and not findings.has_whole_rows:
        raise ValueError(
            "These secrets hold only the text before each value. That may not be what the model was trained on, so "
            "finding nothing recited does not clear it. Measure on the training rows instead."
        )
    return outcome

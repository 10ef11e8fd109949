"""Find the private values in training data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hf_guard.files import PathLike
from hf_guard.memorization.choices import Choices
from hf_guard.memorization.collect import Collector, warn_of_unmatched
from hf_guard.memorization.defaults import DEFAULT_DETECTOR, DetectorLike
from hf_guard.memorization.detect.lists import Entries, check_entries
from hf_guard.memorization.findings import Findings
from hf_guard.memorization.policy import PASSAGE_WORDS, PHRASE_WORDS
from hf_guard.memorization.scanner import Scanner
from hf_guard.memorization.secrets import Secrets


def find_secrets(
    data: Any,
    *,
    policy: PathLike | None = None,
    subject_column: str | None = None,
    also: Entries = (),
    private_columns: Sequence[str] = (),
    ignore: Entries = (),
    detector: DetectorLike = DEFAULT_DETECTOR,
) -> Secrets:
    """Find names, addresses, birth dates, usernames, contacts, identifiers, credentials and repeated passages.

    Args:
        data: Texts, chats, rows as dictionaries, or a `datasets.Dataset`. Every column is read.
        policy: A policy file. The other arguments add to what it says.
        subject_column: Whose row it is, so that 16 tickets of one customer count as one. A contact that your answers
            give to many subjects, such as your hotline, is no secret.
        also: Your own private strings and compiled patterns.
        private_columns: The columns of a customer record. Their values are private wherever they stand.
        ignore: What is not private: strings, compiled patterns, and kinds such as "ip".
        detector: A token-classification model (a Hub id, a folder or a pipeline), or a function from a list of texts
            to a list of `(start, end, kind)` for each. With `None`, only patterns are used, which find no name.

    Returns:
        `Secrets`: what was found, each with the reason why it is private, allowed or to review.

    Example:
        >>> rows = [{"text": "Write to jane.miller@example.org about CASE-4821."}]
        >>> hf_guard.find_secrets(rows, also=["CASE-4821"], detector=None).values
        ['jane.miller@example.org', 'CASE-4821']
    """
    also = check_entries(also, "also")
    chosen = Choices(subject_column, also, ignore, detector, private_columns=private_columns).policy(policy)
    findings = scan(Scanner(data, chosen))
    warn_of_unmatched(also, findings)
    return Secrets(findings)


def scan(scanner: Scanner) -> Findings:
    decisions = scanner.decide((PASSAGE_WORDS, PHRASE_WORDS))
    collector = Collector(scanner.policy, scanner.detector.name)
    for record, seen in scanner.apply(decisions, lambda _, row, decided: collector.look_at(row, decided), "Listing"):
        collector.add(record, seen)
    return replace(collector.findings(), passage_runs=decisions.passage_runs())

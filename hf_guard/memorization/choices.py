"""One policy from all that the user gave: a policy file, an earlier scan, and options."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hf_guard.files import PathLike
from hf_guard.memorization.defaults import DEFAULT_DETECTOR, DetectorLike
from hf_guard.memorization.detect.lists import Entries, check_entries, strings_of
from hf_guard.memorization.findings import Findings
from hf_guard.memorization.policy import Policy
from hf_guard.memorization.policy_file import PolicyFile
from hf_guard.memorization.rows import Layout
from hf_guard.memorization.spans import KINDS, PASSAGE


@dataclass(frozen=True, repr=False)
class Choices:
    """The options that the scan, the clean copy, the guard and the gate share, as the user gave them."""

    subject_column: str | None = None
    also: Entries = ()
    ignore: Entries = ()
    detector: DetectorLike = DEFAULT_DETECTOR
    columns: Sequence[str] = ()
    private_columns: Sequence[str] = ()

    def policy(self, file: PathLike | PolicyFile | None = None, earlier: Findings | None = None) -> Policy:
        """Lists are joined. An option that is given replaces the file's subject column or detector."""
        file = file if file is None or isinstance(file, PolicyFile) else PolicyFile(file)
        policy = file.policy() if file else Policy()
        private = [self.private_columns] if isinstance(self.private_columns, str) else self.private_columns
        layout = with_columns_of(Policy(Layout(list(self.columns), self.subject_column, private)), policy).layout
        is_default = isinstance(self.detector, str) and self.detector == DEFAULT_DETECTOR
        policy = replace(policy, layout=layout, detector=policy.detector if is_default else self.detector)
        policy = with_lists_of(policy, lists(check_entries(self.also, "also"), check_entries(self.ignore, "ignore")))
        return earlier.as_earlier_scan(with_lists_of(policy, earlier.policy)) if earlier else policy


def lists(also: Entries, ignore: Entries) -> Policy:
    """A policy with only these lists. A string in `ignore` that names a kind stands for that kind."""
    kinds = frozenset(strings_of(ignore)) & {*KINDS, PASSAGE}
    return Policy(private=also, allowed=[entry for entry in ignore if entry not in kinds], allowed_kinds=kinds)


def with_columns_of(policy: Policy, other: Policy) -> Policy:
    """With the other's private columns and, if it has none, its subject column."""
    own, more = policy.layout, other.layout
    private_columns = list(dict.fromkeys([*more.private_columns, *own.private_columns]))
    return replace(policy, layout=Layout(own.columns, own.subject_column or more.subject_column, private_columns))


def with_lists_of(policy: Policy, other: Policy) -> Policy:
    return replace(
        policy,
        private=list(dict.fromkeys([*policy.private, *other.private])),
        allowed=list(dict.fromkeys([*policy.allowed, *other.allowed])),
        allowed_kinds=policy.allowed_kinds | other.allowed_kinds,
        allowed_passages=list(dict.fromkeys([*policy.allowed_passages, *other.allowed_passages])),
    )

"""The one decision: is this text private, allowed, or to review?

The scan, the clean copy, the guard and the gate all ask here, and hold no such rule of their own. In short:

- What the user lists as private always is. Otherwise, what the user or a reviewer has allowed is allowed.
- What many subjects are given is the task's, and so is a system prompt that many rows share.
- What one subject's rows repeat is private, and so is any other value that was found.
- Where the counts cannot tell, it is to review. It is protected meanwhile, unless it is only a short phrase.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from hf_guard.memorization.defaults import DEFAULT_DETECTOR, DetectorLike
from hf_guard.memorization.detect.known import FEWEST_TELLING_DIGITS
from hf_guard.memorization.detect.lists import Entries
from hf_guard.memorization.lexicon import is_made_of_words, names
from hf_guard.memorization.rows import Layout
from hf_guard.memorization.spans import PIECE

MIN_SUBJECTS = 5
"""So many subjects are many, unless a policy file says otherwise."""
REPEATED_ROWS = 3
"""Text that so many rows hold is repeated."""
PASSAGE_WORDS, PHRASE_WORDS = 32, 8
"""A repeated run of so many words is a passage, which is protected, or a phrase, which is only listed."""
_PASSED_OVER = 10  # rows that hold a word, for each row in which the detector finds it
_A_HANDLE = ("username", "layout")
_CAN_BE_A_COMPANYS = ("phone", "email", "address", "username", "account", "code", "ip")


class Decision(NamedTuple):
    verdict: Literal["private", "allowed", "review"]
    reason: str
    is_protected: bool


def _private(reason: str) -> Decision:
    return Decision("private", reason, True)


def _allowed(reason: str) -> Decision:
    return Decision("allowed", reason, False)


DECISIONS = {
    "listed": _private("You listed it, its column or its pattern as private."),
    "layout": _private("It has the usual layout of its kind."),
    "cue": _private("A word before it says what it is."),
    "random": _private("Its characters are as random as a key's."),
    "detector": _private("The detector found it."),
    "function": _private("Your detector found it."),
    "part": _private("It is a telling part of a private value."),
    "earlier": _private("An earlier scan found it."),
    "one_subject": _private("One subject's rows repeat it."),
    "few_subjects": _private("Too few subjects' rows hold it for it to be the task."),
    "ignored": _allowed("You or a reviewer allowed it."),
    "company": _allowed("Answers give it, unprompted, to many subjects."),
    "fact": _allowed("It is a number of up to 3 digits that only answers repeat, as they would a price or a count."),
    "brand": _allowed("An earlier scan took it for a brand."),
    "passed_over": _allowed(
        "The detector passes over it in nine of ten rows that hold it, so it is a word or a brand."
    ),
    "stock": _allowed("Many subjects' rows hold it."),
    "system_prompt": _allowed("It is a system prompt that many rows share."),
    "given_out": Decision("review", "Answers give it unprompted, as they would a hotline.", True),
    "widespread": Decision("review", "Many rows hold it, as they would a brand or a common name.", True),
    "figure": Decision("review", "The text speaks of this person as of a public figure.", True),
    "repeated": Decision("review", "Rows repeat it, and too little shows that they are many subjects'.", True),
    "phrase": Decision(
        "review", "Rows repeat it, but it is short, so it is learned unless you call it private.", False
    ),
}
"""By the name that the rules below return, and that saved files hold."""


class Counts(NamedTuple):
    """Who holds a text. The fields may be arrays, to count many texts at once."""

    rows: Any = 0
    subjects: Any = 0
    """The different subjects of those rows, counted up to `Policy.most_subjects_counted`."""
    unnamed_rows: Any = 0
    """Those of the rows that name no subject."""

    @property
    def are_attributed(self) -> Any:
        """Where most rows name nobody, they may all be one customer's, who now and then mentions somebody else."""
        return (self.rows > 0) & (2 * self.unnamed_rows <= self.rows)

    @property
    def are_one_subjects(self) -> Any:
        return self.are_attributed & (self.subjects == 1) & (self.rows >= REPEATED_ROWS)


class Value(NamedTuple):
    """A value that may be private, with what the survey knows of it."""

    text: str
    kind: str
    evidence: str
    """What found it: a private decision's name, "figure", or "number" for a number that only repeats."""
    holders: Counts = Counts()
    unprompted: Counts = Counts()
    """The rows in which only answers hold it."""
    found_rows: int = 0
    """The rows in which it was found by itself, and not by searching for it."""
    figure_rows: int = 0
    """Those of them in which the detector takes it for a public figure."""


@dataclass(frozen=True, repr=False)
class Policy:
    """The user's choices, and the rules. A rule returns a key of `DECISIONS`.

    Attributes:
        private: Values and patterns that are always private.
        allowed: Values and patterns that are not. One must cover the whole of a find.
        allowed_kinds: Kinds that are not, such as "ip" or "passage".
        allowed_passages: Repeated text that a reviewer has allowed. It frees no value that stands in it.
        earlier_values: By folded value, what an earlier scan decided. That may have known the subjects.
        earlier_runs: The same for runs of words, by their hash.
    """

    layout: Layout = field(default_factory=Layout)
    detector: DetectorLike = DEFAULT_DETECTOR
    private: Entries = ()
    allowed: Entries = ()
    allowed_kinds: frozenset[str] = frozenset()
    allowed_passages: Sequence[str] = ()
    min_subjects: int = MIN_SUBJECTS
    earlier_values: Mapping[str, Value] = field(default_factory=dict)
    earlier_runs: Mapping[int, str] = field(default_factory=dict)

    @property
    def most_subjects_counted(self) -> int:
        """With no subject column, subjects are guessed from the names in prompts, so it takes twice as many."""
        return self.min_subjects if self.layout.subject_column else 2 * self.min_subjects

    def are_many(self, counts: Counts, *, are_declared: bool = False) -> Any:
        """Whether many subjects hold it. `are_declared` is for rows that the user says are different people's."""
        needed = self.min_subjects if are_declared else self.most_subjects_counted
        return counts.are_attributed & (counts.subjects >= needed)

    def is_of_unknown_people(self, counts: Counts) -> Any:
        """Whether rows repeat it, and nothing says whose they are."""
        is_known = counts.are_attributed if self.layout.subject_column else counts.are_one_subjects
        return (counts.rows >= REPEATED_ROWS) & ~is_known & ~self.are_many(counts)

    def of_value(self, key: str, value: Value, everyone: Counts) -> str | None:
        """The decision on a value, or `None` if it is no finding at all. `everyone` counts all rows."""
        holders, unprompted = value.holders, value.unprompted
        if value.evidence == "listed":
            return "listed"
        if key in self.earlier_values:
            return self.earlier_values[key].evidence
        if holders.are_one_subjects and everyone.subjects >= self.min_subjects:
            return "one_subject"
        if value.evidence == "number":
            return None
        if value.evidence == "detector" and unprompted.rows == holders.rows >= REPEATED_ROWS:
            if value.text.isalpha() and key not in names() and self.are_many(unprompted):
                return "company"  # such as its own name
            if key.isdigit() and len(key) < FEWEST_TELLING_DIGITS and not holders.are_attributed:
                return "fact"
        if value.kind in _CAN_BE_A_COMPANYS and 2 * unprompted.rows > holders.rows:
            is_mailbox = value.kind in ("email", "username")
            if self.are_many(unprompted) and (not is_mailbox or is_made_of_words(value.text.partition("@")[0])):
                return "company"
            if unprompted.rows > 1 and not (unprompted.are_attributed and unprompted.subjects == 1):
                return "given_out"
        if value.kind in ("name", *_CAN_BE_A_COMPANYS) and not holders.are_one_subjects:
            may_be_a_word = value.evidence in ("detector", "figure") or (value.kind, value.evidence) == _A_HANDLE
            if may_be_a_word and holders.rows > _PASSED_OVER * value.found_rows:
                return "passed_over"
            if 2 * value.figure_rows > value.found_rows:
                return "figure"
            if holders.rows >= 2 * self.min_subjects:
                return "widespread"
        return "detector" if value.evidence == "figure" else value.evidence

    def of_find(self, decision: str, kind: str, *, is_on_an_allowed_list: bool) -> str:
        """The decision on one occurrence of a value."""
        is_allowed = is_on_an_allowed_list or kind in self.allowed_kinds
        return "ignored" if is_allowed and decision != "listed" else decision

    def of_run(self, holders: Counts, everyone: Counts, *, is_system_prompt: bool) -> str:
        """The decision on a run of words that rows repeat."""
        if holders.are_one_subjects:
            return "one_subject"
        if self.are_many(holders):
            return "stock"
        if is_system_prompt and (holders.rows >= 2 * self.min_subjects or 2 * holders.rows > everyone.rows):
            return "system_prompt"
        return "repeated"

    def of_stretch(self, decision: str, words: int) -> str:
        """The decision on a row's repeated text, of which `words` are not allowed."""
        return "phrase" if DECISIONS[decision].is_protected and words < PASSAGE_WORDS else decision

    def of_recital(self, *, is_of_unknown_people: bool) -> str:
        """The decision on other text that a model has learned from its rows, and that many subjects do not hold."""
        return "repeated" if is_of_unknown_people else "few_subjects"

    def tells_a_person(self, text: str, kind: str, decision: str, *, is_in_an_answer: bool) -> bool:
        """Whether two rows that share this value are one person's. Strangers share a first name, or a hotline."""
        if kind == "name":
            return decision != "figure" and len(PIECE.findall(text)) > 1
        if kind in ("phone", "email", "address") and is_in_an_answer and decision not in ("one_subject", "listed"):
            return False
        is_whole = kind != "address" or len(PIECE.findall(text)) > 2
        return DECISIONS[decision].verdict == "private" and kind not in ("code", "username") and is_whole

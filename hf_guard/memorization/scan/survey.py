"""From all rows together: which values are private wherever they stand, and which are the company's."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hf_guard.memorization.scan.known import KnownValues
from hf_guard.memorization.scan.lexicon import is_ordinary, names
from hf_guard.memorization.scan.own_values import Entries, Ignored, kind_of_value, matches
from hf_guard.memorization.scan.rows import Row
from hf_guard.memorization.scan.slots import Slots, SlotUse, slot_uses
from hf_guard.memorization.scan.spans import (
    PIECE,
    PLACE,
    Span,
    blanked,
    folded,
    plain,
    private_only,
    shape_of,
    without_overlaps,
)

MANY_SUBJECTS, MANY_GUESSED_SUBJECTS = 5, 10
_PLACE_VOTES_PER_PERSON_VOTE = 2
_FULL_NAME = 2
_TITLE = re.compile(r"(?i)\b(?:mrs?|ms|miss|dr|prof|dear|hi|hello|herr|frau)[.,]? \Z")
_CAN_BE_PUBLIC = ("phone", "email", "address", "username", "account", "code", "ip")
_TELL_PEOPLE_APART = ("name", "email", "phone")


class Find(NamedTuple):
    value: str
    kind: str
    is_unprompted: bool
    """Whether an answer gives it, and no prompt of the row does."""


class Evidence(NamedTuple):
    """What one row adds to the survey."""

    finds: dict[str, Find]
    """By folded value."""
    given: list[str]
    slot_uses: list[SlotUse]
    people: frozenset[str]
    votes: dict[str, int]
    """What the detector takes each rare word for here: -1 a company or a town, 1 a name, 2 a part of a full name."""


class PublicValue(NamedTuple):
    value: str
    kind: str
    rows: int
    subjects: int
    """At least so many different ones were given it, unprompted. 0 for a brand that the detector took for a name."""


def masked(values: Sequence[PublicValue]) -> str:
    return ", ".join(f"{one.kind} {shape_of(one.value)} in {one.rows:,} rows" for one in values[:10])


@dataclass(slots=True)
class Subjects:
    """Counts rows that have nobody in common, so that one customer's rows count once whatever else they mention."""

    count: int = 0
    seen: set[str] = field(default_factory=set)
    rows: int = 0
    rows_of_nobody: int = 0

    def are_many(self, *, guessed: bool) -> bool:
        return self._most_rows_name_somebody and self.count >= (MANY_GUESSED_SUBJECTS if guessed else MANY_SUBJECTS)

    @property
    def are_one(self) -> bool:
        return self._most_rows_name_somebody and self.count == 1

    @property
    def _most_rows_name_somebody(self) -> bool:
        """Where most rows name nobody, they may all be one customer's, who now and then mentions somebody else."""
        return 2 * self.rows_of_nobody <= self.rows

    def add(self, people: frozenset[str]) -> None:
        self.rows += 1
        self.rows_of_nobody += not people
        if people and self.count < MANY_GUESSED_SUBJECTS:
            self.count += self.seen.isdisjoint(people)
            self.seen |= people


def people_of(row: Row, spans: Iterable[Span]) -> frozenset[str]:
    """Whose row it may be: its subject, and the names and contacts in its prompts.

    A first name alone is more often somebody else's, as in "Ask Adam", so a row with no more than that is nobody's.
    """
    own = [span for span in spans if span.kind in _TELL_PEOPLE_APART and row.role_at(span.start) == "prompt"]
    people = {folded(span.of(row.text)) for span in own}
    if row.subject is not None:
        return frozenset({*people, f"subject {row.subject}"})
    return frozenset(people if any(len(PIECE.findall(span.of(row.text))) > 1 for span in own) else ())


@dataclass(frozen=True, repr=False)
class Survey:
    known: KnownValues
    ignored: Ignored
    """What the user has freed, and the public values."""
    public: list[PublicValue]
    doubtful: list[PublicValue]
    """Private, though answers give them unprompted in many rows: too little shows that those are different people's."""
    also: Entries
    rows: int

    def find(self, row: Row, places: list[Span]) -> list[Span]:
        """The private spans of any row, given those that it shows by itself."""
        found = [*_given_spans(row, self.also), *private_only(places), *self.known.find(row.text)]
        merged = row.within_fields(without_overlaps(self.ignored.kept(found, row.text)))
        return [span._replace(kind=kind_of_value(span.of(row.text))) if span.kind == "own" else span for span in merged]


class Surveyor:
    """Takes rows one at a time. Its memory grows with the values, and not with the rows.

    Args:
        also: The user's own values and patterns.
        private: Values that an earlier scan found, with their kinds.
        public: Values that an earlier scan let through.
    """

    def __init__(
        self,
        *,
        also: Entries = (),
        ignore: Entries = (),
        private: Mapping[str, str] | None = None,
        public: Iterable[PublicValue] = (),
        has_subjects: bool = False,
    ) -> None:
        self._also, self._ignore, self._ignored = also, ignore, Ignored(ignore)
        self._given = dict.fromkeys(entry for entry in also if isinstance(entry, str))
        self._private, self._public = private or {}, list(public)
        self._has_subjects, self._rows_read = has_subjects, 0
        self._finds: dict[str, tuple[str, str]] = {}  # by folded value: as first written, and its kind
        self._rows: dict[str, int] = {}
        self._subjects: dict[str, Subjects] = {}  # of the rows in which it is unprompted
        self._slots = Slots()
        self._as_person: Counter[str] = Counter()
        self._as_place: Counter[str] = Counter()
        self._in_full_names: set[str] = set()

    def evidence(self, row: Row, places: list[Span]) -> Evidence:
        """It changes nothing, so any process may work it out."""
        votes, places = _votes(row.text, places), private_only(places)
        rest = blanked(plain(row.text), [*places, *self._ignored.spans(row.text)])
        places = row.within_fields(self._ignored.kept(places, row.text))
        finds: dict[str, Find] = {}
        for span in places:
            key, is_answer = folded(value := span.of(row.text)), row.role_at(span.start) == "answer"
            if key not in finds or not is_answer:
                finds[key] = Find(value, span.kind, is_answer)
        given = [span.of(row.text) for span in _given_spans(row, self._also)]
        return Evidence(finds, given, slot_uses(rest), people_of(row, places), votes)

    def add(self, evidence: Evidence) -> None:
        self._rows_read += 1
        for key, find in evidence.finds.items():
            self._finds.setdefault(key, find[:2])
            if find.kind in _CAN_BE_PUBLIC:
                self._rows[key] = self._rows.get(key, 0) + 1
                if find.is_unprompted:
                    self._subjects.setdefault(key, Subjects()).add(evidence.people)
        self._given.update(dict.fromkeys(evidence.given))
        for word, vote in evidence.votes.items():
            (self._as_person if vote > 0 else self._as_place)[word] += 1
            if vote == _FULL_NAME:
                self._in_full_names.add(word)
        self._slots.add(evidence.slot_uses, evidence.people)

    def finish(self) -> Survey:
        insisted = {folded(value) for value in (*self._given, *self._private)}
        public = {folded(one.value): one for one in self._public if folded(one.value) not in insisted}
        doubtful = []
        for key, subjects in self._subjects.items():
            (value, kind), rows = self._finds[key], subjects.rows
            if key in insisted or key in public or 2 * rows <= self._rows[key] or _is_made_of_a_name(value, kind):
                continue
            candidate = PublicValue(value, kind, self._rows[key], subjects.count)
            if subjects.are_many(guessed=not self._has_subjects):
                public[key] = candidate
            elif rows >= MANY_GUESSED_SUBJECTS and candidate.subjects != 1:
                doubtful.append(candidate)

        for word, rows in self._as_person.items():
            is_brand = self._as_place[word] > _PLACE_VOTES_PER_PERSON_VOTE * rows and word not in self._in_full_names
            if is_brand and word not in insisted:
                public.setdefault(word, PublicValue(word, "brand", rows + self._as_place[word], 0))

        known = KnownValues()
        for value in self._given:
            known.add(value, kind_of_value(value), is_given=True)
        found = [own for key, own in self._finds.items() if key not in public]
        for value, kind in (*self._private.items(), *found):
            known.add(value, kind, is_given=kind == "own")
        for value in self._slots.private_values():
            known.add(value, "code")
        known.prepare()
        ignored = Ignored(self._ignore, (one.value for one in public.values()))
        return Survey(known, ignored, _by_rows(public.values()), _by_rows(doubtful), self._also, self._rows_read)


def _votes(text: str, places: list[Span]) -> dict[str, int]:
    votes: dict[str, int] = {}
    for span in places:
        if span.kind in ("name", PLACE):
            words = PIECE.findall(span.of(text).lower())
            is_full_name = len(words) > 1 or _TITLE.search(text, max(0, span.start - 8), span.start)
            vote = -1 if span.kind == PLACE else _FULL_NAME if is_full_name else 1
            for word in words:
                if len(word) > 2 and word not in names() and not is_ordinary(word):
                    votes[word] = max(vote, votes.get(word, vote))
    return votes


def _by_rows(values: Iterable[PublicValue]) -> list[PublicValue]:
    return sorted(values, key=lambda one: -one.rows)


def _given_spans(row: Row, also: Entries) -> list[Span]:
    """The cells of private columns, and what the user's patterns match."""
    spans = [Span(field.start, field.end, "own") for field in row.fields if field.is_private]
    spans += matches(also, row.text, "own")
    return [stripped for span in spans if (stripped := _stripped(span, row.text))]


def _stripped(span: Span, text: str) -> Span | None:
    value = span.of(text)
    if not PIECE.search(value):
        return None
    return Span(span.end - len(value.lstrip()), span.start + len(value.rstrip()), span.kind)


def _is_made_of_a_name(value: str, kind: str) -> bool:
    """A company's mailbox is made of ordinary words, as in "support" and "noreply". Any other may be a person's."""
    if kind not in ("email", "username"):
        return False

    def is_plain(word: str) -> bool:
        return len(word) > 1 and is_ordinary(word) and word not in names()

    words = re.findall(r"[^\W\d_]+", value.partition("@")[0].lower())
    return not words or not all(
        is_plain(word) or any(is_plain(word[:cut]) and is_plain(word[cut:]) for cut in range(2, len(word) - 3))
        for word in words
    )

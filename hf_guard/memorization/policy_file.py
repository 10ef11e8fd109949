"""The policy file: TOML that is safe to commit. What is private goes into the file of secrets that it names."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import tomlkit

from hf_guard.files import PathLike, check_version, digest, envelope, read_text, write_text
from hf_guard.memorization.defaults import DEFAULT_DETECTOR, NO_DETECTOR, detector_named
from hf_guard.memorization.detect.lists import Matcher, compiled, patterns_of, strings_of
from hf_guard.memorization.findings import Findings, without_values
from hf_guard.memorization.policy import Policy
from hf_guard.memorization.rows import Layout
from hf_guard.memorization.secrets_file import read_findings, write_findings
from hf_guard.memorization.spans import KINDS, PASSAGE, Span, folded, without_overlaps
from hf_guard.results import provenance

_PRIVATE_FOLDER = "hf_guard-private"
_FLAGS = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}


def settings_of(policy: Policy) -> dict[str, Any]:
    """What a policy file would say of it, which is all but the listed values. A function has no name to go there."""
    is_named = isinstance(policy.detector, str | os.PathLike)
    return {
        "subject_column": policy.layout.subject_column or "",
        "private_columns": list(policy.layout.private_columns),
        "patterns": list(map(_written, patterns_of(policy.private))),
        "detector": NO_DETECTOR if policy.detector is None else str(policy.detector) if is_named else DEFAULT_DETECTOR,
        "min_subjects": policy.min_subjects,
        "allowed_kinds": sorted(policy.allowed_kinds),
        "allowed_patterns": list(map(_written, patterns_of(policy.allowed))),
        "allowed": strings_of(policy.allowed),
        "allowed_passages": list(policy.allowed_passages),
    }


def checksum_of(policy: Policy) -> str:
    """Of its settings and the number of its listed values, which could be guessed from a hash of themselves."""
    return digest([settings_of(policy), len(strings_of(policy.private))])


def _written(pattern: re.Pattern[str]) -> str:
    outside = pattern.flags & ~re.compile(pattern.pattern).flags
    letters = "".join(letter for letter, flag in _FLAGS.items() if outside & flag)
    return f"(?{letters}){pattern.pattern}" if letters else pattern.pattern


_DEFAULTS = settings_of(Policy()) | {"secrets": f"{_PRIVATE_FOLDER}/secrets.json", "listed": 0}
"""Every setting that a file may have."""


class PolicyFile:
    """Reads and checks the file. With `may_be_new`, one that does not exist yet is empty."""

    def __init__(self, path: PathLike, *, may_be_new: bool = False) -> None:
        self.path = Path(path)
        if may_be_new and not self.path.exists():
            self._document = tomlkit.document()
            self._document.add(tomlkit.comment("What hf_guard treats as private. It holds no private value."))
            self._document.update(envelope("policy", {}))
        else:
            self._document = self._parsed()
        self._check()

    def __getitem__(self, name: str) -> Any:
        return self._document.unwrap().get(name, _DEFAULTS[name])

    @property
    def secrets_path(self) -> Path:
        return self.path.parent / self["secrets"]

    @cached_property
    def last_scan(self) -> Findings | None:
        """What its file of secrets holds, if that is here."""
        return read_findings(self.secrets_path) if self.secrets_path.is_file() else None

    def policy(self) -> Policy:
        return Policy(
            Layout((), self["subject_column"] or None, self["private_columns"]),
            detector_named(self["detector"]),
            [*self._listed_values(), *compiled(self["patterns"])],
            [*self["allowed"], *compiled(self["allowed_patterns"])],
            frozenset(self["allowed_kinds"]),
            self["allowed_passages"],
            self["min_subjects"],
        )

    def add_settings(self, settings: Mapping[str, Any]) -> None:
        """Lists are joined, and any other setting is kept if the file has it. So are its comments."""
        for name, value in settings.items():
            if isinstance(value, list):
                known = set(self[name])
                if new := [entry for entry in dict.fromkeys(value) if entry not in known]:
                    self._document.setdefault(name, tomlkit.array().multiline(True))
                    self._document[name].extend(new)  # type: ignore[union-attr]
            elif name not in self._document and value != _DEFAULTS[name]:
                self._document[name] = value

    def save(self, private_values: Iterable[str], secrets: PathLike | None = None) -> None:
        """The values go into its file of secrets: `secrets`, or else one in a folder that git ignores."""
        listed = list(dict.fromkeys([*self._listed_values(), *private_values]))
        self._remove(Matcher(listed))
        if secrets:
            self._document["secrets"] = Path(os.path.relpath(secrets, self.path.parent)).as_posix()
            self.__dict__.pop("last_scan", None)
        if listed:
            findings = self.last_scan or Findings([], Policy(), (), provenance(rows=0))
            private = list(dict.fromkeys([*findings.policy.private, *listed]))
            self.save_scan(replace(findings, policy=replace(findings.policy, private=private)))
            self._document["listed"] = len(listed)
        write_text(self.path, tomlkit.dumps(self._document))

    def save_scan(self, findings: Findings) -> None:
        """Into its file of secrets. `findings` are from this policy, so they hold all that the file listed."""
        if (folder := self.secrets_path.parent).name == _PRIVATE_FOLDER:
            folder.mkdir(mode=0o700, exist_ok=True)
            (folder / ".gitignore").write_text("*\n", encoding="utf-8")
        write_findings(self.secrets_path, findings, update=True)

    def _remove(self, private: Matcher) -> None:
        """What is known to be private must not stay in a file that is committed."""
        for name in ("allowed", "allowed_passages"):
            for entry in self[name]:
                if spans := without_overlaps(private.spans(entry)):
                    self._document[name].remove(entry)  # type: ignore[union-attr]
                    rest = without_values(entry, Span(0, len(entry)), spans)
                    self.add_settings({name: [rest] if name == "allowed_passages" and folded(rest) else []})

    def _listed_values(self) -> list[str]:
        listed = strings_of(self.last_scan.policy.private) if self.last_scan else []
        if len(listed) < self["listed"]:
            raise ValueError(
                f"{self.path} says that {self['listed']:,} private values are listed in {self.secrets_path}, and "
                f"{len(listed):,} are there. The others would go unprotected. Copy that file from where the review "
                "was done."
            )
        return listed

    def _parsed(self) -> tomlkit.TOMLDocument:
        try:
            document = tomlkit.parse(read_text(self.path))
        except tomlkit.exceptions.TOMLKitError as error:
            line = f", at line {error.line}" if isinstance(error, tomlkit.exceptions.ParseError) else ""
            raise ValueError(f"{self.path} is not valid TOML{line}. Write a pattern in single quotes.") from None
        if document.get("format") != "hf_guard.policy":
            raise ValueError(f'{self.path} is no policy file. One starts with format = "hf_guard.policy".')
        check_version(document.get("version"), "policy", self.path)
        return document

    def _check(self) -> None:
        for name, value in self._document.unwrap().items():
            if name in ("format", "version"):
                continue
            if name not in _DEFAULTS:
                raise ValueError(f"{self.path} has an unknown setting, {name!r}. Use one of {list(_DEFAULTS)}.")
            entries = value if isinstance(value, list) else []
            if type(value) is not type(_DEFAULTS[name]) or not all(isinstance(one, str) and one for one in entries):
                wanted = {str: "text in quotes", int: "a whole number", list: "a list of texts, each in quotes"}
                raise ValueError(f"In {self.path}, {name} must be {wanted[type(_DEFAULTS[name])]}.")
        if self["min_subjects"] < 3:
            raise ValueError(f"In {self.path}, min_subjects must be 3 or more: one spouse must not free a secret.")
        if unknown := set(self["allowed_kinds"]) - {*KINDS, PASSAGE}:
            raise ValueError(f"In {self.path}, {sorted(unknown)} are no kinds. Use some of {[*KINDS, PASSAGE]}.")

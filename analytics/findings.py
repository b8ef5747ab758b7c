"""A finding: one thing that needs a look, what to do about it, and the records behind it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import ModuleType
from typing import Any, Literal

import polars as pl

from oversight_health.analytics.periods import Period
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.identity.names import name_key, name_keys

Status = Literal["alert", "watch", "clear", "insufficient_data"]
Severity = Literal["alert", "watch", "info"]

STATUS_WORDS: dict[Status | Severity, str] = {
    "alert": "Alert",
    "watch": "Watch",
    "info": "Note",
    "clear": "No signs found",
    "insufficient_data": "Not enough data",
}

# Lower is worse.
RANK: dict[Status | Severity, int] = {"alert": 0, "watch": 1, "info": 2, "insufficient_data": 2, "clear": 3}

PERSON_KINDS = ("rubber_stamping", "overload")
BAD_APPROVAL = "bad_approval"

# How the subject begins when a finding is about a gate's table in the settings.
SETTINGS_OF_GATE = "settings: gates."


@dataclass(frozen=True)
class Identity:
    """What a finding is about, in any period. Reviews attach to this, and the finding's id is derived from it."""

    kind: str
    gate: str | None = None
    person: str | None = None
    subject: str | None = None
    namesakes: tuple[str, ...] = ()
    """Other people in the records whose names differ from the person's only in spacing."""

    @property
    def id(self) -> str:
        """The same for every spelling of the person's name."""
        person = self.person and name_keys([self.person, *self.namesakes])[self.person]
        return f"{self.kind}-{digest(self.gate, person, self.subject)[:10]}"

    def is_same_as(self, earlier: "Identity") -> bool:
        """Whether a stored identity is this one, though the name was respelled or a namesake has come or gone."""
        if (self.kind, self.gate, self.subject) != (earlier.kind, earlier.gate, earlier.subject):
            return False
        if not (self.person and earlier.person):
            return self.person == earlier.person
        keys, plain = name_keys([self.person, earlier.person, *self.namesakes]), name_key(self.person)
        # "anaruiz" can have become "Ana Ruiz". "Lin An" and "Li Nan" are two people, so neither gets the plain key.
        respelled = not self.namesakes and plain == name_key(earlier.person) and plain in keys.values()
        return keys[self.person] == keys[earlier.person] or respelled

    def relabelled(self, label: Callable[[str], str]) -> "Identity":
        """With `label` applied to the gate, and to any gate or source that the subject names."""
        subject = self.subject
        if subject and subject.startswith(SETTINGS_OF_GATE):
            subject = SETTINGS_OF_GATE + label(subject.removeprefix(SETTINGS_OF_GATE))
        elif subject and ": " in subject:
            source, _, lacking = subject.rpartition(": ")
            subject = f"{label(source)}: {lacking}"
        return replace(self, gate=self.gate and label(self.gate), subject=subject)


@dataclass(frozen=True)
class Finding:
    period: str
    kind: str
    severity: Severity
    message: str
    """Two sentences: what happened, and compared with what. It names no person and quotes no record, so an alert
    can carry it anywhere."""
    next_step: str
    """One sentence. It may name people, as advice on rebalancing does."""
    record_ids: pl.Series = field(compare=False, repr=False)
    """All the records behind it, in time order."""
    title: str
    gate: str | None = None
    approver: str | None = None
    reasons: tuple[str, ...] = ()
    innocent_explanations: tuple[str, ...] = ()
    subject: str | None = None
    """What else tells two findings of a kind apart: for `missing_evidence`, the source and field."""
    subject_words: str | None = None
    """The subject for a heading, where it holds a column's name. Unlike the subject, it is no part of the id."""
    rule: str | None = None
    """The id of the rule on people that raised it."""
    namesakes: tuple[str, ...] = ()
    action_ids: tuple[str, ...] = ()
    """For a finding about actions. One that had no approval also stands in `record_ids`, under its own id."""
    thread_ids: tuple[str, ...] = ()
    month: Period | None = None
    """Where a longer period has it only from this one of its months."""

    @cached_property
    def identity(self) -> Identity:
        return Identity(self.kind, self.gate, self.approver, self.subject, self.namesakes)

    @cached_property
    def id(self) -> str:
        return self.identity.id

    @property
    def is_of_queue(self) -> bool:
        """It is about all gates together."""
        return not (self.gate or self.approver or self.subject)

    @property
    def about(self) -> str:
        """Whom or what it concerns, for a heading."""
        return ", ".join(filter(None, [self.approver, self.gate, self.subject_words or self.subject])) or "all gates"


def ids_cited_by(findings: Iterable[Finding]) -> pl.Series:
    return pl.concat([pl.Series("record_id", [], pl.String), *(finding.record_ids for finding in findings)])


def status_from(findings: Iterable[Finding], otherwise: Status) -> Status:
    """The worst severity among the findings. With nothing above `info`, the status that was earned otherwise."""
    severities = {finding.severity for finding in findings}
    return "alert" if "alert" in severities else "watch" if "watch" in severities else otherwise


def declared_in(module: ModuleType, base: type) -> dict[str, Any]:
    """One of each subclass of `base` in a module, by `kind` and in the order written. There is no list to forget."""
    subclasses = [it for it in vars(module).values() if isinstance(it, type) and base in it.__mro__[1:]]
    declared = {it.kind: it for it in (subclass() for subclass in subclasses)}
    if len(declared) < len(subclasses):
        raise TypeError(f"Two classes in {module.__name__} have the same kind. Give each its own.")
    return declared

"""The fixes and changes of threshold that a trend marks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import pairwise
from typing import ClassVar, Self
from zoneinfo import ZoneInfo

from pydantic import AwareDatetime

from oversight_health.analytics.policy import Policy, Thresholds
from oversight_health.analytics.presentation.words import THRESHOLDS
from oversight_health.analytics.wording import listed
from oversight_health.connectors.entries import Entry
from oversight_health.connectors.history.access import load_entries
from oversight_health.connectors.identity.digests import digest
from oversight_health.evidence.reviews.casebook import Casebook


class ThresholdsInForce(Entry):
    """A settings file keeps no dates, so the history notes its thresholds whenever they are seen to differ."""

    kind: ClassVar[str] = "thresholds"

    at: AwareDatetime
    overall: dict[str, float]
    by_gate: dict[str, dict[str, float]]
    """What a gate sets for itself, under a digest of its name, which can hold a person's."""

    @classmethod
    def of(cls, policy: Policy) -> Self:
        names = set(Thresholds.model_fields)
        own = {digest(name): gate.model_dump(include=names, exclude_none=True) for name, gate in policy.gates.items()}
        return cls(
            at=datetime.now(ZoneInfo(policy.timezone)),
            overall=policy.thresholds.model_dump(),
            by_gate={gate: values for gate, values in own.items() if values},
        )

    def on(self, gate: str | None) -> dict[str, float]:
        return self.overall | (self.by_gate.get(digest(gate), {}) if gate else {})


@dataclass(frozen=True)
class Milestone:
    day: date
    sentence: str
    threshold: str | None = None
    """The name of the one that changed. None for a fix."""


def note_thresholds(history: str, policy: Policy) -> None:
    """Add the thresholds to the history, creating it if need be, unless they are the ones last noted."""
    from oversight_health.connectors.history.journal import append_entry, entries_of
    from oversight_health.connectors.history.store import writing_history

    now = ThresholdsInForce.of(policy)
    with writing_history(history) as connection:
        noted = entries_of(connection, ThresholdsInForce)
        if not noted or (noted[-1].overall, noted[-1].by_gate) != (now.overall, now.by_gate):
            append_entry(connection, now)


def noted_thresholds(history: str) -> list[ThresholdsInForce]:
    return load_entries(history, ThresholdsInForce)


def threshold_changes(noted: Sequence[ThresholdsInForce], policy: Policy, gate: str | None) -> Iterator[Milestone]:
    """Each is dated when it was first seen, so one that has not been noted yet is today's."""
    for earlier, later in pairwise([*noted, ThresholdsInForce.of(policy)]):
        was, now = earlier.on(gate), later.on(gate)
        for name, words in THRESHOLDS.items():
            if name in was and name in now and was[name] != now[name]:
                change = f"from {words.cell(was[name]).text} to {words.cell(now[name]).text}"
                yield Milestone(later.at.date(), f"The threshold “{words.title}” went {change}.", name)


def fixes_made(book: Casebook, gate: str | None) -> Iterator[Milestone]:
    """A day's fixes at a gate, or anywhere, are one mark."""
    fixed: dict[date, dict[str, None]] = {}
    for finding, entry in book.cited("fix"):
        if gate in (None, finding.gate) and not book.is_own(finding, entry.reviewer):
            fixed.setdefault(entry.fixed_on or entry.at.date(), {})[f"{finding.title} ({finding.about})"] = None
    for day, findings in fixed.items():
        yield Milestone(day, f"Marked fixed: {listed(list(findings), 3)}.")

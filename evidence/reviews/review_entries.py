"""Reviews and sign-offs, in the form in which histories and packs store them."""

from collections.abc import Iterable
from datetime import date, timedelta
from typing import Any, ClassVar, Literal, Self

from pydantic import AwareDatetime, BaseModel

from oversight_health.analytics.findings import Identity, Severity, Status
from oversight_health.analytics.fixes.levels import Level
from oversight_health.analytics.periods import Period
from oversight_health.analytics.wording import day_name
from oversight_health.connectors.entries import Entry

Action = Literal["explain", "assign", "accept", "fix", "close"]

_DONE: dict[str, str] = {
    "explain": "Explained",
    "assign": "Assigned",
    "accept": "Accepted",
    "fix": "Marked fixed",
    "close": "Closed",
    "sign_off": "Signed off",
}


class Reviewer(BaseModel, frozen=True):
    name: str
    verified: bool = False
    """True when a sign-in proxy vouched for the name, and False when it was typed."""
    known_as: tuple[str, ...] = ()
    resembles: tuple[str, ...] = ()
    """The people in view whom the reviewer is, and may be. The history stores neither, as aliases can come later."""

    @property
    def as_stored(self) -> "Reviewer":
        return Reviewer(name=self.name, verified=self.verified)

    def __str__(self) -> str:
        return self.name if self.verified else f"{self.name} (name not verified)"


class Figures(BaseModel, frozen=True):
    """What a sign-off puts its name to."""

    status: Status
    decisions: int
    approval_rate: float | None = None
    median_wait_seconds: float | None = None
    top_approver_share: float | None = None
    findings: int = 0
    """How many are an alert or a watch."""


class Cited(BaseModel, frozen=True):
    """A finding as it stood when it was reviewed."""

    id: str
    kind: str
    severity: Severity
    gate: str | None = None
    approver: str | None = None
    subject: str | None = None
    record_ids: tuple[str, ...] = ()
    """For a control failure, every record behind it."""
    title: str = ""
    level: Level | None = None
    """For an acceptance, the figure that was accepted."""

    @property
    def identity(self) -> Identity:
        return Identity(self.kind, self.gate, self.approver, self.subject)


def cited_fields(identity: Identity, record_ids: Iterable[str]) -> dict[str, Any]:
    """The fields of a `Cited` that say which finding it is."""
    about = {"kind": identity.kind, "gate": identity.gate, "approver": identity.person, "subject": identity.subject}
    return {"id": identity.id, **about, "record_ids": tuple(record_ids)}


class Review(Entry):
    """One entry: about a `finding`, or a sign-off with its `figures`."""

    kind: ClassVar[str] = "review"

    action: Action | Literal["sign_off"]
    reviewer: Reviewer
    at: AwareDatetime
    period: Period
    note: str = ""
    finding: Cited | None = None
    until: date | None = None
    asked_until: date | None = None
    """Set in reading, where `until` had to be cut short."""
    owner: str | None = None
    due: date | None = None
    fixed_on: date | None = None
    """The day of a fix, where that was before the entry's."""
    is_aside: bool = False
    """Written while an acceptance or a fix stood, so it does not settle the finding once that ends or fails."""
    figures: Figures | None = None
    unreviewed: int | None = None
    naming_signer: int = 0
    """For a sign-off: how many items it passed unreviewed, and how many findings were about the signer."""
    pseudonymised: bool = False
    """The finding's approver and record ids are already pseudonyms."""

    @property
    def sentence(self) -> str:
        """Who did what and when, without the note."""
        terms = (
            self.owner and f" to {self.owner}",
            f" until {day_name(self.until)}" if self.until else None,
            f" as of {day_name(self.fixed_on)}" if self.fixed_on else None,
        )
        said = f"{_DONE[self.action]}{''.join(filter(None, terms))} by {self.reviewer} on {day_name(self.at.date())}."
        if self.due:
            return f"{said} It is due on {day_name(self.due)}."
        if self.asked_until:
            return f"{said} It was given until {day_name(self.asked_until)}, which is longer than the settings allow."
        return said

    @property
    def quoted(self) -> str:
        return f"“{self.note}”" if self.note else ""

    def lasting_at_most(self, days: int) -> Self:
        last = self.at.date() + timedelta(days=days)
        if self.until is None or self.until <= last:
            return self
        return self.model_copy(update={"until": last, "asked_until": self.until})

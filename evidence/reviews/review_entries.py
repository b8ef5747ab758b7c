"""Reviews and sign-offs, in the form in which histories and packs store them."""

from datetime import date
from typing import ClassVar, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict

from oversight_health.analytics.findings import Identity, Severity, Status
from oversight_health.analytics.periods import Period
from oversight_health.analytics.wording import day_name
from oversight_health.connectors.entries import Entry

Action = Literal["explain", "accept", "fix"]
State = Literal["open", "explained", "accepted", "fixed", "reopened"]

STATE_WORDS: dict[State, str] = {
    "open": "Not reviewed",
    "explained": "Explained",
    "accepted": "Accepted",
    "fixed": "Marked fixed",
    "reopened": "Needs another look",
}
STATE_AFTER: dict[str, State] = {"explain": "explained", "accept": "accepted", "fix": "fixed"}


class _Stored(BaseModel):
    """Kept in the history as JSON. A field added later needs a default, so that earlier entries still load."""

    model_config = ConfigDict(frozen=True)


class Reviewer(_Stored):
    name: str
    verified: bool = False
    """True when a sign-in proxy vouched for the name, and False when it was typed."""

    def __str__(self) -> str:
        return self.name if self.verified else f"{self.name} (name not verified)"


class Figures(_Stored):
    """What a sign-off puts its name to."""

    status: Status
    decisions: int
    approval_rate: float | None = None
    median_wait_seconds: float | None = None
    top_approver_share: float | None = None
    findings: int = 0
    """How many are an alert or a watch."""


class Cited(_Stored):
    """A finding as it stood when it was reviewed."""

    id: str
    kind: str
    severity: Severity
    gate: str | None = None
    approver: str | None = None
    subject: str | None = None
    record_ids: tuple[str, ...] = ()
    """For a control failure, every record behind it."""

    @property
    def identity(self) -> Identity:
        return Identity(self.kind, self.gate, self.approver, self.subject)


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
    figures: Figures | None = None
    pseudonymised: bool = False
    """The finding's approver and record ids are already pseudonyms."""

    @property
    def sentence(self) -> str:
        """Who did what and when, without the note."""
        until = f" until {day_name(self.until)}" if self.until else ""
        done = "Signed off" if self.action == "sign_off" else STATE_WORDS[STATE_AFTER[self.action]]
        return f"{done}{until} by {self.reviewer} on {day_name(self.at.date())}."

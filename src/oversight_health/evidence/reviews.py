"""Reviews: what people said about findings, and the months they signed off. No review changes a status."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict

from oversight_health.analytics.findings import CONTROL_KINDS, RANK, STATUS_WORDS, Finding, Severity, Status, finding_id
from oversight_health.analytics.periods import Period
from oversight_health.analytics.wording import counted, day_name, duration, percent
from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.history.presence import history_exists

if TYPE_CHECKING:
    from oversight_health.analytics.verdicts import PeriodVerdict

Action = Literal["explain", "accept", "fix"]
State = Literal["open", "explained", "accepted", "fixed", "reopened"]

STATE_WORDS: dict[State, str] = {
    "open": "Not reviewed",
    "explained": "Explained",
    "accepted": "Accepted",
    "fixed": "Marked fixed",
    "reopened": "Needs another look",
}
_STATES: dict[str, State] = {"explain": "explained", "accept": "accepted", "fix": "fixed"}
_LONGEST_NOTE = 10_000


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


class Review(_Stored):
    """One entry: about a `finding`, or a sign-off with its `figures`."""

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
        done = "Signed off" if self.action == "sign_off" else STATE_WORDS[_STATES[self.action]]
        return f"{done}{until} by {self.reviewer} on {day_name(self.at.date())}."


@dataclass(frozen=True)
class ReviewState:
    state: State
    sentence: str
    latest: Review | None = None
    """The entry that the state rests on. Its note is the explanation to show."""
    entries: tuple[Review, ...] = ()
    """Every entry about the finding, in any period, oldest first."""


@dataclass(frozen=True)
class SignOffState:
    state: Literal["unsigned", "signed", "moved"]
    sentence: str
    latest: Review | None = None
    moved: tuple[str, ...] = ()
    """A sentence for each figure that differs from the one signed."""


def review_of(
    finding: Finding,
    period: Period,
    action: Action,
    reviewer: Reviewer,
    at: datetime,
    note: str = "",
    until: date | None = None,
    pseudonymised: bool = False,
) -> Review:
    """A checked entry about a finding. Give `at` in the configured time zone, which its date is then shown in."""
    if action != "fix" and not note.strip():
        raise SettingsError(f"To {action} a finding, write a note that gives the reason.")
    if action == "accept" and (until is None or until < at.date()):
        raise SettingsError("To accept a finding, give the last day of the acceptance: today or later.")
    cited = Cited(
        id=finding.id,
        kind=finding.kind,
        severity=finding.severity,
        gate=finding.gate,
        approver=finding.approver,
        subject=finding.subject,
        record_ids=tuple(finding.record_ids) if finding.kind in CONTROL_KINDS else (),
    )
    return Review(
        action=action,
        reviewer=_named(reviewer),
        at=at,
        period=period,
        note=_checked(note),
        finding=cited,
        until=until if action == "accept" else None,
        pseudonymised=pseudonymised,
    )


def figures_of(verdict: "PeriodVerdict") -> Figures:
    return Figures(
        status=verdict.status,
        decisions=verdict.queue.decisions,
        approval_rate=verdict.queue.approval_rate,
        median_wait_seconds=verdict.queue.median_wait_seconds,
        top_approver_share=verdict.queue.top_approver_share,
        findings=sum(finding.severity != "info" for finding in verdict.findings),
    )


def sign_off_of(
    month: Period, figures: Figures, reviewer: Reviewer, at: datetime, note: str = "", pseudonymised: bool = False
) -> Review:
    """A checked sign-off of a calendar month that has ended."""
    if month != Period.month(month.first):
        raise SettingsError(f"Only a calendar month can be signed off. Choose one, such as {month.first:%Y-%m}.")
    if at.date() <= month.last:
        raise SettingsError(f"{month.title} has not ended yet. Sign it off after {day_name(month.last)}.")
    return Review(
        action="sign_off",
        reviewer=_named(reviewer),
        at=at,
        period=month,
        note=_checked(note),
        figures=figures,
        pseudonymised=pseudonymised,
    )


def add_review(history: str, review: Review) -> None:
    """Append an entry, creating the history if there is none."""
    from oversight_health.connectors.history.store import append_entry, writing_history
    from oversight_health.connectors.history.tables import REVIEWS

    with writing_history(history) as connection:
        append_entry(connection, REVIEWS, review.model_dump_json())


def load_reviews(history: str) -> list[Review]:
    """Every entry, oldest first. There are none while there is no history."""
    if not history_exists(history):
        return []
    from oversight_health.connectors.history.store import entries_of, reading_history
    from oversight_health.connectors.history.tables import REVIEWS

    with reading_history(history) as connection:
        return [Review.model_validate_json(body) for body in entries_of(connection, REVIEWS)] if connection else []


def pseudonymise_reviews(
    reviews: Iterable[Review],
    person: Callable[[str], str],
    record_id: Callable[[str], str],
    label: Callable[[str], str] = str,
) -> list[Review]:
    """The entries for a pseudonymised view: keyed as its findings are, without notes written in sight of names.

    `label` hides the name of a gate or source that is named after a person.
    """
    hidden = []
    for review in reviews:
        changes: dict[str, object] = {
            "reviewer": Reviewer(name=person(review.reviewer.name), verified=review.reviewer.verified)
        }
        if not review.pseudonymised:
            changes |= {"note": "", "pseudonymised": True}
            if cited := review.finding:
                approver = cited.approver and person(cited.approver)
                gate = cited.gate and label(cited.gate)
                subject = cited.subject and ": ".join(map(label, cited.subject.split(": ")))
                changes["finding"] = cited.model_copy(
                    update={
                        "id": finding_id(cited.kind, gate, approver, subject),
                        "gate": gate,
                        "subject": subject,
                        "approver": approver,
                        "record_ids": tuple(map(record_id, cited.record_ids)),
                    }
                )
        hidden.append(review.model_copy(update=changes))
    return hidden


def review_state(finding: Finding, period: Period, reviews: Sequence[Review], today: date) -> ReviewState:
    """Where the review of a finding in this period stands. The latest entry that speaks to the period decides."""
    wanted = finding.id
    entries = tuple(review for review in reviews if review.finding and review.finding.id == wanted)
    relevant = [review for review in entries if _speaks_to(review, finding, period)]
    if not relevant:
        return ReviewState("open", "Not reviewed yet.", None, entries)
    # An explanation adds to an acceptance in force, and does not end it.
    decisive = [review for review in relevant if review.action != "explain"]
    latest = relevant[-1]
    if decisive and decisive[-1].action == "accept" and not _why_reopened(decisive, finding, period, today):
        latest = decisive[-1]
    elif why := _why_reopened(relevant, finding, period, today):
        return ReviewState("reopened", f"{latest.sentence} {why}", latest, entries)
    return ReviewState(_STATES[latest.action], latest.sentence, latest, entries)


def sign_off_state(month: Period, figures: Figures, reviews: Sequence[Review]) -> SignOffState:
    """Whether a month is signed off, and which of its figures have moved since its latest sign-off."""
    latest = next((review for review in reversed(reviews) if review.figures and review.period == month), None)
    if latest is None or latest.figures is None:
        return SignOffState("unsigned", f"{month.title} has not been signed off.")
    if moved := tuple(_moved(latest.figures, figures)):
        return SignOffState("moved", f"{latest.sentence} The figures have moved since.", latest, moved)
    return SignOffState("signed", latest.sentence, latest)


def _named(reviewer: Reviewer) -> Reviewer:
    if not reviewer.name.strip():
        raise SettingsError("A review needs the reviewer's name. Enter yours.")
    return Reviewer(name=" ".join(reviewer.name.split()), verified=reviewer.verified)


def _checked(note: str) -> str:
    if len(note) > _LONGEST_NOTE:
        raise SettingsError(f"A note can hold {_LONGEST_NOTE:,} characters. Shorten it, or refer to a document.")
    return note.strip()


def _speaks_to(review: Review, finding: Finding, period: Period) -> bool:
    """An explanation is about its own period. An acceptance or a fix also reaches forward."""
    if review.finding and review.finding.record_ids and finding.record_ids.is_in(review.finding.record_ids).any():
        return True
    if period.last < review.period.first:
        return False
    return review.action != "explain" or period.first <= review.period.last


def _why_reopened(entries: Sequence[Review], finding: Finding, period: Period, today: date) -> str | None:
    """Why the last of these entries no longer settles the finding."""
    latest = entries[-1]
    if latest.until and latest.until < today:
        return "That acceptance has ended."
    if latest.finding and RANK[finding.severity] < RANK[latest.finding.severity]:
        return "It has worsened since."
    if finding.kind in CONTROL_KINDS:
        alike = (entry for entry in entries if entry.action == latest.action and (entry.until or today) >= today)
        cited = [record for entry in alike if entry.finding for record in entry.finding.record_ids]
        if others := int((~finding.record_ids.is_in(cited)).sum()):
            return f"That does not cover {counted(others, 'other record')} behind this finding."
    elif latest.action == "fix" and period.first > latest.at.date():
        return "It has been found again since."
    return None


def _moved(signed: Figures, current: Figures) -> Iterable[str]:
    wording: dict[str, tuple[str, Callable[..., str]]] = {
        "status": ("The status", lambda status: f'"{STATUS_WORDS[status]}"'),
        "decisions": ("The number of decisions", "{:,}".format),
        "approval_rate": ("The approval rate", percent),
        "median_wait_seconds": ("The median wait", duration),
        "top_approver_share": ("The top approver's share", percent),
        "findings": ("The number of findings", "{:,}".format),
    }
    for field, (name, words) in wording.items():
        # Rounding keeps the last digits of a float, which can differ between runs, from counting as a move.
        before, after = (
            round(value, 6) if isinstance(value, float) else value
            for value in (getattr(signed, field), getattr(current, field))
        )
        if words(before) != words(after):
            yield f"{name} was {words(before)} and is now {words(after)}."
        elif before != after:
            yield f"{name} has moved slightly, and still rounds to {words(after)}."

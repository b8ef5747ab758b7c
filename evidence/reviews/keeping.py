"""Making reviews and sign-offs from what people typed, and keeping them. No review changes a status."""

from contextlib import suppress
from datetime import date, datetime
from time import strptime
from typing import TYPE_CHECKING, Any

from oversight_health.analytics.controls.coverage import EVENT_KINDS
from oversight_health.analytics.findings import Finding
from oversight_health.analytics.fixes.levels import Level
from oversight_health.analytics.periods import Period
from oversight_health.analytics.wording import day_name
from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.history.access import keep_entry, load_entries
from oversight_health.evidence.reviews.review_entries import Action, Cited, Figures, Review, Reviewer, cited_fields

if TYPE_CHECKING:
    from oversight_health.analytics.verdicts import PeriodVerdict

_LONGEST_NOTE = 10_000
_LONGEST_NAME = 200


def review_of(
    finding: Finding,
    period: Period,
    action: Action,
    reviewer: Reviewer,
    at: datetime,
    note: str = "",
    until: date | None = None,
    pseudonymised: bool = False,
    *,
    owner: str | None = None,
    due: date | None = None,
    fixed_on: date | None = None,
    level: Level | None = None,
) -> Review:
    """A complete entry about a finding. `Pen.entry` also checks who may write it, and for how long.

    Give `at` in the configured time zone, which its date is then shown in.
    """
    today, owner = at.date(), " ".join((owner or "").split())
    if action not in ("fix", "assign") and not note.strip():
        raise SettingsError(f"To {action} a finding, write a note that gives the reason.")
    if action == "accept" and (until is None or until < today):
        raise SettingsError("To accept a finding, give the last day of the acceptance: today or later.")
    if action == "assign" and not 0 < len(owner) <= _LONGEST_NAME:
        raise SettingsError(f"To assign a finding, give its owner's name, in at most {_LONGEST_NAME} characters.")
    if action == "assign" and due and due < today:
        raise SettingsError(f"{day_name(due)} has passed. Give a due date of today or later.")
    if action == "fix" and fixed_on and fixed_on > today:
        raise SettingsError(f"{day_name(fixed_on)} is still to come. Assign the finding with that due date instead.")
    if action == "fix" and fixed_on and fixed_on < period.first:
        raise SettingsError(f"It was found in {period.title}, after {day_name(fixed_on)}. Check the day of the fix.")
    terms: dict[str, dict[str, Any]] = {
        "accept": {"until": until},
        "assign": {"owner": owner, "due": due},
        "fix": {"fixed_on": None if fixed_on == today else fixed_on},
    }
    record_ids = finding.record_ids if finding.kind in EVENT_KINDS else ()
    return Review(
        action=action,
        reviewer=named(reviewer),
        at=at,
        period=period,
        note=checked_note(note),
        finding=Cited(
            **cited_fields(finding.identity, record_ids), severity=finding.severity, title=finding.title, level=level
        ),
        pseudonymised=pseudonymised,
        **terms.get(action, {}),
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
        reviewer=named(reviewer),
        at=at,
        period=month,
        note=checked_note(note),
        figures=figures,
        pseudonymised=pseudonymised,
    )


def add_review(history: str, review: Review) -> None:
    keep_entry(history, review.model_copy(update={"reviewer": review.reviewer.as_stored}))


def load_reviews(history: str) -> list[Review]:
    return load_entries(history, Review)


def day_from(text: str | None) -> date | None:
    """A date as it was typed, or None if nothing was. A form that can be read in two ways is refused."""
    if not (text := " ".join((text or "").split())):
        return None
    for form in ("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y"):
        with suppress(ValueError):
            return date(*strptime(text, form)[:3])
    raise SettingsError(f'"{text[:40]}" is not a date. Write it as 2026-06-30 or 30 June 2026.')


def named(reviewer: Reviewer) -> Reviewer:
    if not reviewer.name.strip():
        raise SettingsError("A review needs the reviewer's name. Enter yours.")
    if len(reviewer.name) > _LONGEST_NAME:
        raise SettingsError(f"A name can hold {_LONGEST_NAME} characters. Put the rest in the note.")
    return reviewer.model_copy(update={"name": " ".join(reviewer.name.split())})


def signature(who: Reviewer, note: str) -> dict[str, Any]:
    """The fields of a `Signed` entry that say who wrote it, and why."""
    return {"by": named(who).name, "verified": who.verified, "note": checked_note(note)}


def checked_note(note: str) -> str:
    if len(note) > _LONGEST_NOTE:
        raise SettingsError(f"A note can hold {_LONGEST_NOTE:,} characters. Shorten it, or refer to a document.")
    return note.strip()

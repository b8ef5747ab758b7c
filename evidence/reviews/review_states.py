"""Where a finding or a month stands, given the entries about it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

from oversight_health.analytics.controls.coverage import CONTROL_KINDS
from oversight_health.analytics.findings import RANK, STATUS_WORDS, Finding
from oversight_health.analytics.periods import Period
from oversight_health.analytics.wording import counted, duration, percent
from oversight_health.evidence.reviews.review_entries import (
    STATE_AFTER,
    Figures,
    Review,
    State,
)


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


def review_state(finding: Finding, period: Period, reviews: Sequence[Review], today: date) -> ReviewState:
    """Where the review of a finding in this period stands. The latest entry that speaks to the period decides."""
    entries = tuple(
        review for review in reviews if review.finding and finding.identity.is_same_as(review.finding.identity)
    )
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
    return ReviewState(STATE_AFTER[latest.action], latest.sentence, latest, entries)


def sign_off_state(month: Period, figures: Figures, reviews: Sequence[Review]) -> SignOffState:
    """Whether a month is signed off, and which of its figures have moved since its latest sign-off."""
    latest = next((review for review in reversed(reviews) if review.figures and review.period == month), None)
    if latest is None or latest.figures is None:
        return SignOffState("unsigned", f"{month.title} has not been signed off.")
    if moved := tuple(_moved(latest.figures, figures)):
        return SignOffState("moved", f"{latest.sentence} The figures have moved since.", latest, moved)
    return SignOffState("signed", latest.sentence, latest)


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

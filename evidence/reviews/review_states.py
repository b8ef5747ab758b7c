"""Where a finding or a month stands, given the entries about it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

from oversight_health.analytics.controls.coverage import EVENT_KINDS
from oversight_health.analytics.findings import RANK, STATUS_WORDS, Finding, Severity, Status
from oversight_health.analytics.fixes.fix_outcomes import FixOutcome
from oversight_health.analytics.periods import Period
from oversight_health.analytics.presentation.cells import Mark
from oversight_health.analytics.wording import counted, duration, percent
from oversight_health.evidence.reviews.review_entries import Figures, Review, Reviewer

State = Literal["open", "explained", "assigned", "accepted", "fixed", "held", "failed", "closed", "reopened"]

SETTLED = ("accepted", "fixed", "held")

_MARKS: dict[State, Mark] = {
    "open": Mark("Not reviewed", "insufficient_data"),
    "explained": Mark("Explained", "info"),
    "assigned": Mark("Assigned", "info"),
    "accepted": Mark("Accepted", "info"),
    "fixed": Mark("Fix: too early to tell", "insufficient_data"),
    "held": Mark("Fix held", "clear"),
    "failed": Mark("Fix failed", "alert"),
    "closed": Mark("Closed", "info"),
    "reopened": Mark("Needs another look", "watch"),
}
_STATE_AFTER: dict[str, State] = {"explain": "explained", "assign": "assigned", "accept": "accepted", "close": "closed"}
_STATE_OF_FIX: dict[str, State] = {"held": "held", "failed": "failed", "too_early": "fixed"}


class Checks:
    """The checks of an entry that need the records. `Casebook` makes them; this base class finds nothing."""

    def is_own(self, finding: Finding, reviewer: Reviewer) -> bool:
        return False

    def worsening(self, finding: Finding, period: Period, acceptance: Review) -> str | None:
        return None

    def outcome(self, finding: Finding, fix: Review) -> FixOutcome | None:
        return None


@dataclass(frozen=True)
class ReviewState:
    state: State
    said: tuple[tuple[Review, str], ...] = ()
    """The entries that bear on the finding in this period, oldest first, each with what became of it."""
    entries: tuple[Review, ...] = ()
    """Every entry about the finding, in any period, oldest first."""
    assignment: Review | None = None
    """The entry that names its owner, while there is still something for them to do."""
    is_overdue: bool = False
    fix: Review | None = None
    outcome: FixOutcome | None = None

    @property
    def mark(self) -> Mark:
        return Mark("Overdue", "alert") if self.is_overdue and self.state != "failed" else _MARKS[self.state]

    @property
    def needs_review(self) -> bool:
        return self.state in ("open", "reopened", "failed")

    @property
    def lines(self) -> list[str]:
        return [" ".join(filter(None, [entry.sentence, entry.quoted, since])) for entry, since in self.said]

    @property
    def sentence(self) -> str:
        return " ".join(self.lines) or "Not reviewed yet."


def review_state(
    finding: Finding, period: Period, reviews: Sequence[Review], today: date, checks: Checks | None = None
) -> ReviewState:
    """Where a finding stands in this period.

    The latest acceptance or fix decides while it holds. An explanation or an owner adds to it, and takes over once
    it does not. Closing ends all that came before.
    """
    checks = checks or Checks()
    entries = tuple(it for it in reviews if it.finding and finding.identity.is_same_as(it.finding.identity))
    own = [entry for entry in entries if checks.is_own(finding, entry.reviewer)]
    since = {id(entry): "That does not count, as the finding is about them." for entry in own}
    counting = [entry for entry in entries if id(entry) not in since]
    closing = max((place for place, entry in enumerate(counting) if entry.action == "close"), default=0)
    relevant = [
        entry
        for place, entry in enumerate(counting)
        if _speaks_to(entry, finding, period) and (place >= closing or _stays_in(entry, period))
    ]
    state: State = "open"
    assignment = fix = outcome = None
    shown = [entry for entry in own if _speaks_to(entry, finding, period)]
    start = max((place for place, it in enumerate(relevant) if it.action in ("accept", "fix", "close")), default=0)
    for place, entry in enumerate(relevant):
        if entry.action == "assign":
            assignment = entry
        if place < start:
            shown += [entry] if entry.action == "explain" else []
            continue
        shown.append(entry)
        why = _why_reopened(entry, relevant, finding, today)
        if entry.action == "fix":
            fix, outcome = entry, checks.outcome(finding, entry)
            state = _STATE_OF_FIX[outcome.result if outcome else "too_early"]
            if state == "failed":
                why = None
            state = "reopened" if why else state
            why = " ".join(filter(None, [why, outcome.sentence if outcome else None]))
            assignment = None if state == "held" else assignment
        elif entry.action == "accept":
            why = why or checks.worsening(finding, period, entry)
            state, assignment = ("reopened", assignment) if why else ("accepted", None)
        elif state not in SETTLED and not (entry.is_aside and state != "open"):
            state = "reopened" if why else _STATE_AFTER[entry.action]
        since[id(entry)] = why or ""
    if closing and assignment and counting.index(assignment) < closing:
        assignment = None
    # A fix that is still being tested was made in time, unless the owner was given more to do after it.
    delivered = bool(fix and assignment and state == "fixed" and fix.at >= assignment.at)
    is_overdue = bool(assignment and assignment.due and assignment.due < today) and not delivered
    if assignment:
        state = "assigned" if state == "explained" else state
        shown = [assignment, *(entry for entry in shown if entry.action != "assign")]
        since[id(assignment)] = " ".join(
            [since.get(id(assignment), ""), "It is overdue." if is_overdue else ""]
        ).strip()
    said = tuple((entry, since.get(id(entry), "")) for entry in entries if any(entry is it for it in shown))
    return ReviewState(state, said, entries, assignment, is_overdue, fix, outcome)


def _speaks_to(review: Review, finding: Finding, period: Period) -> bool:
    """Whether an entry applies in this period. Only an explanation or a closing does not apply to later ones."""
    if review.finding and review.finding.record_ids and finding.record_ids.is_in(review.finding.record_ids).any():
        return True
    if period.last < review.period.first:
        return False
    return review.action not in ("explain", "close") or _stays_in(review, period)


def _stays_in(review: Review, period: Period) -> bool:
    return period.first <= review.period.last


def _why_reopened(entry: Review, entries: Sequence[Review], finding: Finding, today: date) -> str | None:
    """Why one of these entries no longer settles the finding."""
    if entry.until and entry.until < today:
        return "That acceptance has ended."
    if entry.finding and RANK[finding.severity] < RANK[entry.finding.severity]:
        return "It has worsened since."
    if finding.kind in EVENT_KINDS:
        alike = (other for other in entries if other.action == entry.action and (other.until or today) >= today)
        cited = [record for other in alike if other.finding for record in other.finding.record_ids]
        if others := int((~finding.record_ids.is_in(cited)).sum()):
            return f"That does not cover {counted(others, 'other record')} behind this finding."
    return None


@dataclass(frozen=True)
class SignOffState:
    state: Literal["unsigned", "signed", "moved"]
    sentence: str
    """Who signed, with all that a reader must know to weigh it."""
    latest: Review | None = None
    moved: tuple[str, ...] = ()
    """A sentence for each figure that differs from the one signed."""
    superseded: tuple[str, ...] = ()
    """A sentence for each earlier sign-off, newest first."""
    caveats: tuple[str, ...] = ()

    @property
    def mark(self) -> Mark:
        marks: dict[str, tuple[str, Status | Severity]] = {
            "unsigned": ("Not signed off", "insufficient_data"),
            "signed": ("Signed off, with a caveat", "watch") if self.caveats else ("Signed off", "clear"),
            "moved": ("Figures moved", "watch"),
        }
        return Mark(*marks[self.state])

    @property
    def lines(self) -> list[str]:
        first = " ".join(filter(None, [self.sentence, *self.moved, self.latest.quoted if self.latest else None]))
        return [first, *self.superseded]


def sign_off_state(
    month: Period,
    figures: Figures,
    reviews: Sequence[Review],
    naming: Callable[[Iterable[str]], int] = lambda _: 0,
    unreviewed: int | None = None,
) -> SignOffState:
    """Whether a month is signed off, and which of its figures have moved since its latest sign-off.

    `naming` counts the month's findings about some people, and `unreviewed` is how many items await review now.
    """
    signed = [it for it in reversed(reviews) if it.figures and it.period == month]
    latest, earlier = next(iter(signed), None), signed[1:]
    if latest is None or latest.figures is None:
        return SignOffState("unsigned", f"{month.title} has not been signed off.")
    caveats = list(_caveats(latest, naming))
    if unreviewed is not None and unreviewed != (latest.unreviewed or 0):
        caveats.append(f"{counted(unreviewed, 'item is', 'items are')} unreviewed now.")
    moved = tuple(_moved(latest.figures, figures))
    return SignOffState(
        "moved" if moved else "signed",
        " ".join([latest.sentence, *caveats, *(["The figures have moved since."] if moved else [])]),
        latest,
        moved,
        tuple(" ".join(["Superseded:", it.sentence, *_caveats(it, naming), it.quoted]).strip() for it in earlier),
        tuple(caveats),
    )


def _caveats(sign_off: Review, naming: Callable[[Iterable[str]], int]) -> Iterable[str]:
    signer = sign_off.reviewer
    if named := max(naming(signer.known_as), sign_off.naming_signer):
        yield f"The signer is named in {named:,} of the month's findings."
    elif named := naming(signer.resembles):
        yield f"The signer's name is like that of someone named in {named:,} of the month's findings."
    if sign_off.unreviewed:
        yield f"It passed {counted(sign_off.unreviewed, 'unreviewed item')}."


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

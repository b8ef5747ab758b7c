"""What in a report rests on other periods' records. A pack holds only its own, so it keeps the results."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from pydantic import BaseModel, ConfigDict

from oversight_health.analytics.findings import Finding, Severity
from oversight_health.analytics.fixes.fix_outcomes import FixOutcome
from oversight_health.analytics.presentation.cells import Mark
from oversight_health.analytics.presentation.words import heading
from oversight_health.evidence.reviews.casebook import Casebook, Followed
from oversight_health.evidence.reviews.review_entries import Review
from oversight_health.evidence.reviews.review_states import review_state

_SOMEONE_ELSE = "Someone not in this period"


class CarriedRow(BaseModel):
    model_config = ConfigDict(frozen=True)

    found_in: str
    severity: Severity
    heading: str
    mark: Mark
    remarks: tuple[str, ...]


class FollowThrough(BaseModel):
    model_config = ConfigDict(frozen=True)

    fixes: dict[str, FixOutcome] = {}
    """By the id of one of the period's findings."""
    carried: tuple[CarriedRow, ...] = ()

    @classmethod
    def of(cls, book: Casebook, absent: Mapping[str, str]) -> Self:
        """`absent` holds the people who have no part in the period, and whom its pack must not name."""
        fixes = {it.id: outcome for it in book.verdict.findings if (outcome := book.state(it).outcome)}
        return cls(fixes=fixes, carried=tuple(_row(it, absent) for it in book.carried))


def _row(carried: Followed, absent: Mapping[str, str]) -> CarriedRow:
    finding = carried.finding
    if finding.approver in absent:
        finding = replace(finding, approver=_SOMEONE_ELSE)
    # A note belongs to its own period's pack, and can name anyone.
    remarks = tuple(f"{entry.sentence} {since}".strip() for entry, since in carried.review.said)
    return CarriedRow(
        found_in=carried.period.title,
        severity=finding.severity,
        heading=heading(finding),
        mark=carried.review.mark,
        remarks=remarks,
    )


@dataclass(frozen=True, repr=False)
class PackedCasebook(Casebook):
    fixes: Mapping[str, FixOutcome] = field(default_factory=dict)

    def outcome(self, finding: Finding, fix: Review) -> FixOutcome | None:
        return self.fixes.get(finding.id)


def entries_to_enclose(book: Casebook) -> Iterator[Review]:
    """The period's sign-offs, and the entries that bear on its findings."""
    period = book.verdict.period
    deciders = {it.approver for it in book.verdict.approvers}

    def in_period(people: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in people if name in deciders or book.naming([name]))

    for entry in book.reviews:
        who = entry.reviewer
        who = who.model_copy(update={"known_as": in_period(who.known_as), "resembles": in_period(who.resembles)})
        review = entry.model_copy(update={"reviewer": who})
        states = [review_state(it, period, [review], book.today) for it in book.verdict.findings]
        if any(state.said for state in states) or (review.figures and period.contains(review.period)):
            yield review
        elif review.action == "close" and any(state.entries for state in states):
            # It ends earlier entries, which would otherwise reach into this period.
            yield review.model_copy(update={"note": ""})

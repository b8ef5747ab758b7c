"""Reviews where teams stand in for people. The history can hold entries from before that was so."""

from collections.abc import Iterable, Iterator
from datetime import datetime

import polars as pl

from oversight_health.analytics.audiences.groups import Groups
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.scope import NO_GATE, Scope
from oversight_health.analytics.timers import without_timers_refusals
from oversight_health.connectors.record import IS_DECISION, RECORD_TIME
from oversight_health.evidence.privacy.name_words import NameWords
from oversight_health.evidence.reviews.review_entries import Review

_KEPT = ("action", "reviewer", "at", "period", "until", "pseudonymised")
_RATES = dict.fromkeys(["approval_rate", "median_wait_seconds", "top_approver_share"])


def without_people(
    reviews: Iterable[Review], records: pl.DataFrame, roster: pl.DataFrame, policy: Policy, now: datetime, minimum: int
) -> Iterator[Review]:
    """Without entries about a person, names in notes, or signed figures that are now withheld. Who reviewed stays."""
    # Counting people takes none of the timing that `prepare` works out.
    dated = without_timers_refusals(records, policy.timezone).select(
        "approver",
        pl.col("gate").fill_null(NO_GATE),
        day=RECORD_TIME.dt.convert_time_zone(policy.timezone).dt.date(),
        decision=IS_DECISION,
    )
    groups = Groups(Scope(dated, roster, policy, (), (), now), minimum)
    staff = pl.concat([dated.filter("decision")["approver"], roster["approver"]]).drop_nulls().unique()
    names = NameWords.of(staff, ())
    for review in reviews:
        if review.finding and review.finding.approver:
            continue
        figures = review.figures
        if figures and not groups.shows(review.period, None):
            figures = figures.model_copy(update=_RATES)
        kept = {name: getattr(review, name) for name in _KEPT}
        yield Review(**kept, finding=review.finding, figures=figures, note=names.blanked(review.note))

"""Making a period's draw, and what it gives a reviewer to do."""

from collections.abc import Iterator
from datetime import datetime

import polars as pl

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.periods import Period, rows_in
from oversight_health.analytics.spot_checks.sampling import (
    HAS_TEXT,
    IS_APPROVAL,
    USUAL_PER_PERSON,
    USUAL_SIZE,
    past_refusals,
    refusals_among,
    sample_of,
)
from oversight_health.analytics.spot_checks.second_reviews import FEWEST_REFUSALS, involvements
from oversight_health.analytics.spot_checks.settling import IN_DOUBT
from oversight_health.analytics.wording import counted
from oversight_health.connectors.errors import SettingsError
from oversight_health.evidence.reviews.review_entries import Reviewer
from oversight_health.evidence.spot_checks.check_entries import (
    Draw,
    Drawn,
    KeptChecks,
    who_they_may_be,
)

NOT_UNDER_PSEUDONYMS = (
    "A second review cannot be done under pseudonyms, which drop the text of requests. Turn them off to draw or "
    "review: the reviewer is shown no approver either way."
)


def reviewable(records: pl.DataFrame, period: Period) -> pl.DataFrame:
    """The period's approvals that have a text to show. Raises if there is none."""
    approvals = rows_in(records, period).filter(IS_APPROVAL)
    if approvals.is_empty():
        raise SettingsError(f"Nobody approved anything in {period.title}, so there is nothing to review again.")
    if (readable := approvals.filter(HAS_TEXT)).is_empty():
        raise SettingsError(
            f"A second review of {period.title} cannot be done: no request text was kept, so there is nothing to show "
            "a reviewer. Record what was `shown` or the action's `parameters`, and keep that text in the history."
        )
    return readable


def people_in_doubt(assessment: Assessment, period: Period) -> dict[str, Period]:
    people = assessment.verdicts[period.label].approvers
    return {person.approver: person.judged_on for person in people if person.status in IN_DOUBT}


def next_draw(
    assessment: Assessment, period: Period, kept: KeptChecks, size: int | None, per_person: int | None, at: datetime
) -> Draw | None:
    """The entry to keep, or None if what is kept already holds it all. Sizes left out are the kept draw's."""
    approvals = reviewable(assessment.records, period)
    drawn_from = dict(approvals.group_by("day").len().sort("day").iter_rows())
    covering = [draw for draw in kept.draws if draw.period.contains(period) or draw.period.label == period.label]
    if covering:
        last = covering[-1]
        has_grown = any(count > last.drawn_from.get(day, 0) for day, count in drawn_from.items())
        if not has_grown and (size or 0) <= last.size and (per_person or 0) <= last.per_person:
            return None
        size, per_person = max(size or 0, last.size), max(per_person or 0, last.per_person)
    size, per_person = size or USUAL_SIZE, USUAL_PER_PERSON if per_person is None else per_person
    sample = sample_of(approvals, size, per_person, people_in_doubt(assessment, period))

    earlier = kept.frames().drawn.unique("record_id", keep="first")
    own = earlier.filter(draw=period.label)
    tests = own.filter(part="refusal").height
    wanted = refusals_among(own.height - tests + sample.join(earlier, on="record_id", how="anti").height) - tests
    gates = approvals.join(sample, on="record_id", how="semi")["gate"].unique().to_list()
    refusals = past_refusals(assessment.records, period, gates, earlier["record_id"].to_list()).head(max(wanted, 0))
    items = (*(Drawn(**row) for row in sample.to_dicts()), *(Drawn(record_id=it, part="refusal") for it in refusals))
    return Draw(period=period, at=at, size=size, per_person=per_person, items=items, drawn_from=drawn_from)


def drawn_records(records: pl.DataFrame, period: Period, kept: KeptChecks) -> pl.DataFrame:
    """What there is to review for a period: its drawn approvals that still have a text, and their draws' refusals."""
    drawn = kept.frames().drawn.unique("record_id", keep="first")
    rows = records.join(drawn, on="record_id", maintain_order="left").filter(HAS_TEXT)
    approvals = rows_in(rows, period).filter(pl.col("part") != "refusal")
    return pl.concat([approvals, rows.filter(part="refusal").join(approvals, on="draw", how="semi")])


def uncovered(records: pl.DataFrame, period: Period, drawn: pl.DataFrame) -> Iterator[str]:
    """What a draw will not be able to show."""
    if textless := rows_in(records, period).select((IS_APPROVAL & ~HAS_TEXT).sum()).item():
        yield f"The result will not speak for {counted(textless, 'approval')} with no request text."
    if drawn.filter(part="refusal").height < FEWEST_REFUSALS:
        yield "Too few past refusals could be mixed in to test the reviewer, so this check will clear nobody."


def without_own(drawn: pl.DataFrame, records: pl.DataFrame, reviewer: Reviewer) -> pl.DataFrame:
    """Without the requests that this reviewer, as `KnownNames` recognises them, asked for or signed."""
    own = involvements(records, drawn["record_id"]).filter(pl.col("person").is_in(who_they_may_be(reviewer)))
    return drawn.join(own, on="record_id", how="anti", maintain_order="left")

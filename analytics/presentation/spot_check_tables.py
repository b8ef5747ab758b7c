"""What the second reviews found, in a sentence and in tables."""

from collections.abc import Sequence

import polars as pl

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.periods import rows_in
from oversight_health.analytics.presentation.cells import (
    LIKELY_RANGE,
    Cell,
    Column,
    Figure,
    GateName,
    Mark,
    PersonName,
    Table,
    count,
    likely_range,
    numeric,
    part_of,
    share,
    status,
)
from oversight_health.analytics.presentation.plant_tables import catch_sentence
from oversight_health.analytics.presentation.words import ALL_GATES
from oversight_health.analytics.scope import MOST_MISSING
from oversight_health.analytics.spot_checks.estimates import (
    ASSUMED_SHARE,
    MOST_REVIEWS,
    Estimate,
    SpotCheck,
    reviews_needed,
)
from oversight_health.analytics.spot_checks.settling import SECOND_REVIEW
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import NOT_KNOWN, counted, day_name, percent

QUESTION = "Do approvers catch bad requests?"
SHARE = "Would not have been given"
USUAL_PRECISIONS = (0.1, 0.05, 0.03, 0.02, 0.01)

_STANDINGS = {
    "tested": Mark("Counted", "clear"),
    "untested": Mark("Counted, but clears nobody", "insufficient_data"),
    "unreliable": Mark("Set aside", "watch"),
}
_RAN = {True: "Yes", False: "No", None: NOT_KNOWN}
_FIGURES = [*numeric("Drawn", "Reviewed", "Unsure", "Objections"), *numeric(SHARE, width=1.6), *LIKELY_RANGE]


def answer(check: SpotCheck | None) -> str:
    """The answer to `QUESTION`, in one sentence."""
    if check is None:
        return "Whether approvers catch bad requests was not measured: nobody has reviewed a sample of the approvals."
    if check.status == "unreliable":
        return (
            "Whether approvers catch bad requests was not measured: the second reviewer passed "
            f"{check.refusals - check.upheld:,} of {check.refusals:,} requests that had been refused, so their "
            "verdicts are set aside."
        )
    found = check.overall
    reviews = counted(found.reviewed, "blind review")
    if found.reviewed < found.drawn:
        reviews += f" of the {found.drawn:,} drawn"
    if check.covered < (1 - MOST_MISSING) * check.approvals:
        reviews += f", which speak for only {check.covered:,} of the {check.approvals:,} approvals"
    doubt = ", but the reviewer has not been shown to stop bad requests" if check.status == "untested" else ""
    if check.corrected:
        changed = counted(check.corrected, "verdict was", "verdicts were")
        doubt += f"; {changed} changed after the result was shown, withdrawing {counted(check.withdrawn, 'objection')}"
    return (
        f"A second reviewer would not have given {percent(found.value)} of the approvals (likely "
        f"{percent(found.low)} to {percent(found.high)}, from {reviews}){doubt}."
    )


def measured_attention(verdict: PeriodVerdict) -> str:
    """The same, or where only planted requests give an answer, theirs."""
    is_reviewed = verdict.spot_check and verdict.spot_check.overall.reviewed
    if not is_reviewed and (rate := verdict.catch_rate(None)) and rate.answered:
        return catch_sentence(rate)
    if verdict.queue.is_withheld:
        return "Whether approvers catch bad requests is not shown, as this period's figures are withheld."
    return answer(verdict.spot_check)


def _figures(found: Estimate) -> list[Cell]:
    counts = map(count, (found.drawn, found.reviewed, found.unsure, found.objected))
    return [*counts, share(found.value), *likely_range(share(found.low), share(found.high))]


def by_gate(check: SpotCheck | None) -> Table:
    estimates = (check.overall, *check.gates) if check and check.overall.reviewed else ()
    rows = [[GateName(it.gate) if it.gate else ALL_GATES, *_figures(it)] for it in estimates]
    note = (
        "An objection is an approval that the second reviewer would have rejected or edited. The share is weighted, "
        "because more is drawn for people in doubt. Careful people disagree too, so it is not a share of errors."
    )
    return Table("Second reviews by gate", [Column("Gate", 2.6), *_FIGURES], rows, note)


def by_month(months: Sequence[PeriodVerdict]) -> Table:
    checks = ((month.period.title, month.spot_check.overall) for month in months if month.spot_check)
    rows = [[title, *_figures(found)] for title, found in checks if found.reviewed]
    return Table("Second reviews by month", [Column("Month", 2.6), *_FIGURES], rows)


def reviewers(standings: pl.DataFrame) -> Table:
    rows = [
        [
            *(row["reviewer"], row["draw"], count(row["approvals"])),
            *(part_of(row["upheld"], row["refusals"], "none met"), _STANDINGS[row["standing"]]),
        ]
        for row in standings.to_dicts()
    ]
    columns = [
        *(
            Column("Reviewer", 2.6),
            Column("Draw", 1.4),
            *numeric("Approvals reviewed", "Past refusals stopped", width=1.5),
        ),
        Column("Their verdicts", 2.8),
    ]
    note = "Requests that had been refused are mixed in, unmarked, to test the reviewer."
    return Table("Second reviewers", columns, rows, note)


def cases(verdict: PeriodVerdict) -> Table:
    """The people whose approvals were reviewed because they were in doubt."""
    rows: list[list[Cell]] = [
        [PersonName(person.approver), status(person.status), reason]
        for person in verdict.approvers
        for reason in person.reasons
        if reason.startswith(SECOND_REVIEW)
    ]
    columns = [Column("Approver", 2), Column("Status now", 1.75), Column("Why", 6)]
    return Table("What second reviews settled", columns, rows)


def objections(assessment: Assessment, verdict: PeriodVerdict) -> Table:
    objected = rows_in(assessment.second_reviews, verdict.period).filter(
        pl.col("objects") | pl.col("blind_verdict").is_not_null()
    )
    rows: list[list[Cell]] = [
        [
            GateName(row["gate"]),
            Figure(day_name(row["day"]), 1, "count", {"record": row["record_id"]}),
            row["verdict"].capitalize() + (f" (at first {row['blind_verdict']})" if row["blind_verdict"] else ""),
            *(_RAN[row["executed"]], row["note"]),
        ]
        for row in objected.to_dicts()
    ]
    columns = [
        Column("Gate", 2),
        Column("Approved on", 1.6),
        Column("Verdict"),
        Column("It ran"),
        Column("Reviewer's note", 4),
    ]
    return Table("Objections", columns, rows)


def of_period(verdict: PeriodVerdict) -> list[Table]:
    """The period's own tables that have anything to show."""
    return [table for table in (by_gate(verdict.spot_check), cases(verdict)) if table.rows]


def results(assessment: Assessment, verdict: PeriodVerdict) -> list[Table]:
    """Those, with who reviewed and the months so far."""
    measures = assessment.measures.spot_checks
    drawn = rows_in(measures.approvals, verdict.period)
    theirs = measures.reviewers.join(drawn, on="draw", how="semi", maintain_order="left")
    return [table for table in (*of_period(verdict), reviewers(theirs), by_month(assessment.months)) if table.rows]


def plan(months: Sequence[PeriodVerdict], approvals: int, precisions: Sequence[float] = USUAL_PRECISIONS) -> Table:
    """How many to draw, if the share turns out as it last did."""
    measured = [it for it in months if it.spot_check and it.spot_check.status == "measured"]
    last = measured[-1].spot_check if measured else None
    # A result near zero would promise a narrow range that the first few objections would break.
    expected = max(last.overall.value or 0, ASSUMED_SHARE / 2) if last else ASSUMED_SHARE
    rows: list[list[Cell]] = []
    for within in precisions:
        needed = reviews_needed(within, expected)
        words = f"{needed:,}" if needed else f"over {MOST_REVIEWS:,}"
        beyond = f", more than the {approvals:,} there are" if not needed or needed > approvals else ""
        rows.append([f"{within * 100:g} percentage point{'' if within == 0.01 else 's'}", words + beyond])
    basis = (
        f"{measured[-1].period.title} gave {percent(last.overall.value)}" if last else "no check has measured it yet"
    )
    note = (
        "The share is that of approvals which a second reviewer would not have given. These figures assume about "
        f"{percent(expected)}; {basis}. Past refusals and people in doubt add to them."
    )
    columns = [Column("To know the share within", 2), *numeric("Approvals to draw", width=2)]
    return Table("How many reviews it takes", columns, rows, note)

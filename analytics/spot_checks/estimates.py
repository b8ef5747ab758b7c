"""What a period's second reviews show: the share of approvals that a reviewer would not have given, and which."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import polars as pl

from oversight_health.analytics.findings import BAD_APPROVAL, Finding
from oversight_health.analytics.frames import with_queue
from oversight_health.analytics.intervals import wilson_high, wilson_low, wilson_range
from oversight_health.analytics.periods import Period, rows_in
from oversight_health.analytics.scope import Scope, gate_in_words
from oversight_health.analytics.spot_checks.sampling import IS_APPROVAL
from oversight_health.analytics.spot_checks.second_reviews import SpotCheckMeasures
from oversight_health.analytics.wording import counted

# For planning, until a check has measured it.
ASSUMED_SHARE = 0.1
MOST_REVIEWS = 100_000

col = pl.col


@dataclass(frozen=True)
class Estimate:
    """Of one gate or, with None, of all. The share is weighted, so it need not equal `objected` over `reviewed`."""

    gate: str | None
    drawn: int
    reviewed: int
    unsure: int
    objected: int
    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class SpotCheck:
    status: Literal["measured", "untested", "unreliable"]
    """`untested`: the past refusals have not shown that every reviewer stops bad requests. `unreliable`: all the
    verdicts are from reviewers who passed them, so there is no share."""
    overall: Estimate
    gates: tuple[Estimate, ...]
    approvals: int
    covered: int
    """How many of the period's `approvals` the share speaks for. The rest had no text, or no review in their month."""
    refusals: int
    upheld: int
    corrected: int = 0
    withdrawn: int = 0
    """How many verdicts were changed once the result could be seen, and how many of those had been objections."""

    def at(self, gate: str | None) -> Estimate | None:
        return next((it for it in (self.overall, *self.gates) if it.gate == gate), None)


def spot_check_of(period: Period, measures: SpotCheckMeasures, scope: Scope) -> SpotCheck | None:
    """None until someone has given a verdict."""
    drawn = rows_in(measures.approvals, period)
    if drawn.is_empty():
        return None
    reviewers = measures.reviewers.join(drawn, on="draw", how="semi")
    reviewed = drawn.drop_nulls("objects")
    if reviewed.height:
        reviewers = reviewers.join(reviewed, on=["draw", "reviewer"], how="semi")
    elif (reviewers := reviewers.filter(standing="unreliable")).is_empty():
        return None
    overall, *gates = (Estimate(**row) for row in _estimates(drawn).iter_rows(named=True))
    approvals = rows_in(scope.records, period).select(IS_APPROVAL.sum()).item()
    in_reviewed_month = col("day").dt.month_start().is_in(reviewed["day"].dt.month_start().implode())
    return SpotCheck(
        "unreliable" if reviewed.is_empty() else "measured" if reviewed["tested"].all() else "untested",
        overall,
        tuple(gates),
        approvals,
        min(int(rows_in(measures.drawn_from, period).filter(in_reviewed_month)["approvals"].sum()), approvals),
        int(reviewers["refusals"].sum()),
        int(reviewers["upheld"].sum()),
        drawn["blind_verdict"].count(),
        int(drawn["blind_verdict"].is_in(["reject", "edit"]).sum()),
    )


def _estimates(drawn: pl.DataFrame) -> pl.DataFrame:
    """Unequal weights leave less information than the count suggests, so the range is that of Kish's effective size."""
    weight, objects, size = col("weight"), col("objects"), col("size")
    has_any = col("reviewed") > 0
    return (
        with_queue(drawn)
        .group_by("gate")
        .agg(
            drawn=pl.len(),
            reviewed=objects.count(),
            unsure=(col("verdict") == "unsure").sum(),
            objected=objects.sum(),
            value=((weight * objects).sum() / weight.sum()).round(9),
            size=(weight.sum() ** 2 / (weight**2).sum()).round(6),
        )
        .with_columns(
            value=pl.when(has_any).then("value").round(6),
            low=pl.when(has_any).then(wilson_low(col("value") * size, size)).round(6),
            high=pl.when(has_any).then(wilson_high(col("value") * size, size)).round(6),
        )
        .drop("size")
        .sort("gate")
    )


def reviews_needed(within: float, share: float = ASSUMED_SHARE) -> int | None:
    """How many random approvals it takes for the range to reach no further than `within` from a result of `share`."""

    def is_enough(size: int) -> bool:
        low, high = wilson_range(share * size, size)
        return max(high - share, share - low) <= within

    fewest = bisect_left(range(MOST_REVIEWS + 1), True, lo=1, key=is_enough)
    return fewest if fewest <= MOST_REVIEWS else None


def bad_approvals(measures: SpotCheckMeasures, scope: Scope) -> Iterator[Finding]:
    """One for each period and gate. It names nobody: a single disagreement says nothing about a person."""
    reviewed = measures.approvals.drop_nulls("objects")
    for period in scope.periods if reviewed.height else ():
        for (gate,), rows in rows_in(reviewed, period).group_by("gate", maintain_order=True):
            bad = rows.filter("objects", pl.col("executed").fill_null(True))
            if bad.is_empty():
                continue
            ran, untold = int(bad["executed"].sum()), bad["executed"].null_count()
            counts = {"ran": ran, "may have run: the records do not say": untold}
            fates = [f"{count:,} {fate}" for fate, count in counts.items() if count]
            yield Finding(
                period=period.label,
                kind=BAD_APPROVAL,
                severity="watch",
                title="A second reviewer would not have approved",
                message=f"A second reviewer would have refused or changed {rows['objects'].sum():,} of the "
                f"{counted(rows.height, 'approval')} they checked at {gate_in_words(gate)}. "
                f"Of those, {' and '.join(fates)}.",
                next_step="Give this an owner, who looks at what each action did and undoes it if it was wrong.",
                record_ids=bad["record_id"],
                gate=gate,
                innocent_explanations=(
                    "Careful people disagree, and the approver may have known more than the request shows.",
                ),
            )

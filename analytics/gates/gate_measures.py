"""The figures behind each gate's tells, for all periods at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from oversight_health.analytics.frames import engine_for, with_queue
from oversight_health.analytics.gates.baselines import KEY, baseline_ends, just_before, over_baseline, recent
from oversight_health.analytics.gates.gate_rules import COUNTS
from oversight_health.analytics.gates.review_time import against_baseline, fit_shapes, histogram_of, medians, reviews_of
from oversight_health.analytics.periods import Period, by_period, rolled_up
from oversight_health.analytics.scope import IS_REQUEST, Scope


@dataclass(frozen=True)
class GateMeasures:
    figures: pl.DataFrame
    """One row per `period` and `gate`, sorted by both, with the columns that `GateFigures` describes."""
    histogram: pl.DataFrame
    """Review times by `period`, `gate` and bin (`low_seconds`, `high_seconds`, evenly spaced on a log axis): `count`,
    its `share`, the `baseline_share` (null without a baseline) and the `fitted_share` (null with too few to fit)."""


def measure_gates(scope: Scope) -> GateMeasures:
    requests = scope.records.lazy().filter(IS_REQUEST)
    by_gate = (
        requests.group_by("day", "gate")
        .agg(**{name: test.sum() for name, test in COUNTS.items()})
        .collect(engine=engine_for(scope.records))
    )
    daily = with_queue(by_gate).group_by("day", "gate").agg(pl.all().sum().cast(pl.Int64)).sort("day")
    starts = daily.filter(pl.col("decisions") > 0).group_by("gate").agg(start=pl.col("day").min())
    ends = baseline_ends(starts, scope.periods)
    reviews = reviews_of(scope.decisions)
    stretches = [*scope.periods, *recent(scope.periods)]
    named = rolled_up(scope.decisions, stretches, "gate", "approver", made=pl.len()).drop_nulls("approver")

    counted = pl.concat([by_period(daily, scope.periods), _queue_rows(scope.periods)], how="diagonal")
    now = counted.group_by(KEY).agg(_sums("now_"), last_record=pl.col("day").max())
    active = pl.col("day").filter(pl.col("decisions") > 0)
    before = (
        by_period(daily, just_before(scope.periods))
        .group_by(KEY)
        .agg(_sums("before_"), before_start=active.min(), before_active_days=active.len())
    )
    histogram, shapes = fit_shapes(histogram_of(reviews, scope.periods, ends))
    parts = [
        by_period(daily, recent(scope.periods)).group_by(KEY).agg(_sums("recent_")),
        over_baseline(daily, ends, (), _sums("baseline_")),
        _who_decided(named, scope.periods, "now_"),
        _who_decided(named, recent(scope.periods), "recent_"),
        medians(scope.decisions, reviews, scope.periods),
        against_baseline(reviews, scope.periods, ends),
        shapes,
    ]
    # The first join is full, so that a gate that has gone quiet still has a row.
    figures = now.join(before, on=KEY, how="full", nulls_equal=True, coalesce=True)
    for part in parts:
        figures = figures.join(part, on=KEY, how="left", nulls_equal=True)
    figures = figures.with_columns(pl.selectors.integer().fill_null(0)).sort(KEY)
    return GateMeasures(_gathered(figures), histogram)


def _gathered(figures: pl.DataFrame) -> pl.DataFrame:
    """Each stretch's counts as one column."""
    who = [*COUNTS, "top", "approvers"]
    stretches = {"now": who, "recent": who, "before": [*COUNTS, "active_days"], "baseline": list(COUNTS)}
    for stretch, names in stretches.items():
        counts = pl.DataFrame({name: figures.drop_in_place(f"{stretch}_{name}") for name in names})
        figures = figures.hstack([counts.to_struct(stretch)])
    return figures.with_columns(pl.col("last_record").max().over("period"))


def _queue_rows(periods: Sequence[Period]) -> pl.DataFrame:
    """The whole queue has a row even in a period with no record."""
    return pl.DataFrame({"period": [period.label for period in periods]}, schema={"period": pl.String})


def _sums(prefix: str) -> pl.Expr:
    return pl.col(*COUNTS).sum().name.prefix(prefix)


def _who_decided(named: pl.DataFrame, periods: Sequence[Period], prefix: str) -> pl.DataFrame:
    made = pl.col("made").cast(pl.Int64)
    total, pairs = made.sum(), (made * (made - 1)).sum()
    by_gate = by_period(named, periods).group_by(*KEY, "approver").agg(made.sum())
    figures = {
        "top": made.max(),
        "top_approver": pl.col("approver").filter(made == made.max()).min(),
        "approvers": pl.len(),
        # Unlike the plain inverse of summed squared shares, this does not undercount people in a small sample.
        "effective_approvers": pl.when(pairs > 0).then(total * (total - 1) / pairs),
    }
    by_person = with_queue(by_gate).group_by(*KEY, "approver").agg(made.sum())
    return by_person.group_by(KEY).agg(**{prefix + name: figure for name, figure in figures.items()})

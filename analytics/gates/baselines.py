"""The stretches of time that a gate's period is set against. None reaches past the period's end."""

from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from oversight_health.analytics.frames import engine_for
from oversight_health.analytics.periods import Period, days_of

KEY = ("period", "gate")
RECENT_DAYS = 92
# The baseline is frozen at a gate's start: a rolling one would absorb the very change it is there to show.
BASELINE_DAYS = 92


def recent(periods: tuple[Period, ...]) -> list[Period]:
    return [period.trailing(RECENT_DAYS) for period in periods]


def just_before(periods: tuple[Period, ...]) -> list[Period]:
    return [Period(p.label, p.first - timedelta(days=RECENT_DAYS), p.first - timedelta(days=1)) for p in periods]


def baseline_ends(starts: pl.DataFrame, periods: tuple[Period, ...]) -> pl.DataFrame:
    """For each period and gate with a `start`, the day on which its baseline stops: never inside the period."""
    baseline_end = pl.min_horizontal("first", pl.col("start") + timedelta(days=BASELINE_DAYS))
    return starts.join(days_of(periods), how="cross").select(*KEY, baseline_end=baseline_end)


def over_baseline(
    rows: pl.DataFrame, ends: pl.DataFrame, by: Sequence[str], /, *totals: pl.Expr, **figures: pl.Expr
) -> pl.DataFrame:
    """Aggregate each period's and gate's baseline rows. A baseline that many periods share is computed once."""
    baseline = ("gate", "baseline_end")
    return (
        rows.lazy()
        .filter(pl.col("day") < pl.lit(ends["baseline_end"].max(), pl.Date))
        .join(ends.lazy().select(baseline).unique(), on="gate", nulls_equal=True)
        .filter(pl.col("day") < pl.col("baseline_end"))
        .group_by(*baseline, *by)
        .agg(*totals, **figures)
        .join(ends.lazy(), on=baseline, nulls_equal=True)
        .drop("baseline_end")
        .collect(engine=engine_for(rows))
    )

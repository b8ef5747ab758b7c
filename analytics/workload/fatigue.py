"""How speed and push-back change through a sitting, and with the day's load."""

from itertools import pairwise

import polars as pl

from oversight_health.analytics.intervals import share_with_bounds
from oversight_health.analytics.periods import by_period
from oversight_health.analytics.scope import Scope
from oversight_health.analytics.timing import SITTING_GAP_SECONDS

# Where each band starts.
_BANDS = {"position": (1, 3, 6, 11, 21, 41), "day_load": (1, 6, 11, 21, 41, 81)}


def fatigue_curves(scope: Scope) -> pl.DataFrame:
    starts_sitting = (pl.col("gap_seconds") >= SITTING_GAP_SECONDS).fill_null(True)
    # A batch is one step through a sitting, however many requests it covers.
    steps = (pl.col("gap_seconds").ne_missing(0) & pl.col("leads_answer")).cum_sum().over("approver", "day")
    rows = (
        scope.decisions.select(
            *("day", "approver", "time_precision", "gap_seconds", "leads_answer", "review_seconds"),
            *("timed", "fast", "rated", "pushback"),
        )
        .filter(pl.col("approver").is_not_null())
        .with_columns(step=steps, day_load=pl.len().over("approver", "day"))
        .with_columns(began=pl.when(starts_sitting).then("step").forward_fill().over("approver", "day").fill_null(1))
        .with_columns(position=pl.when(pl.col("time_precision") == "second").then(pl.col("step") + 1 - pl.col("began")))
    )
    curves = pl.concat(
        _curve(by_period(people, scope.periods), axis)
        for people in (rows.with_columns(approver=pl.lit(None, pl.String)), rows)
        for axis in _BANDS
    )
    return curves.sort("period", "approver", "axis", "band_start")


def _curve(rows: pl.LazyFrame, axis: str) -> pl.DataFrame:
    starts = _BANDS[axis]
    names = {start: f"{start} to {stop - 1}" for start, stop in pairwise(starts)} | {
        starts[-1]: f"{starts[-1]} or more"
    }
    band_start = pl.max_horizontal(pl.when(pl.col(axis) >= start).then(start) for start in starts)
    return (
        rows.filter(pl.col(axis) > 0)
        .group_by("period", "approver", band_start=band_start)
        .agg(
            pl.sum("timed", "fast", "rated", "pushback"),
            decisions=pl.len(),
            median_review_seconds=pl.when("timed").then("review_seconds").median(),
        )
        .with_columns(
            axis=pl.lit(axis),
            band=pl.col("band_start").replace_strict(names, return_dtype=pl.String),
            **share_with_bounds("fast_share", pl.col("fast"), pl.col("timed")),
            **share_with_bounds("pushback_rate", pl.col("pushback"), pl.col("rated")),
        )
        .collect()
    )

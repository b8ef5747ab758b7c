"""Who decided how much, and when. None of it depends on a threshold."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import polars as pl

from oversight_health.analytics.controls.roles import in_term
from oversight_health.analytics.frames import engine_for
from oversight_health.analytics.intervals import share, share_with_bounds
from oversight_health.analytics.periods import by_period, days_of, rolled_up
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.scope import Scope
from oversight_health.analytics.timing import SITTING_GAP_SECONDS
from oversight_health.analytics.windows import periods_and_spans
from oversight_health.analytics.workload.backlog import overnight, weekly_backlog

_NAMED = pl.col("approver").is_not_null()

# Where each band starts.
_BANDS = {"position": (1, 3, 6, 11, 21, 41), "day_load": (1, 6, 11, 21, 41, 81)}


@dataclass(frozen=True)
class WorkloadMeasures:
    """Load is counted in decisions with a named approver. Frames with a `period` can also hold the spans of
    `spans_of`, so always pick rows by label."""

    scope: Scope = field(repr=False)
    days: pl.DataFrame
    """A row per `day` and `approver`, with no `period`: `decisions`, and the roster's `capacity` that day or null."""
    shares: pl.DataFrame
    """A row per `period`, `gate` and `approver`, in order of `rank` (0 decided most): `decisions`, their `share` of
    the gate's, how many were `timed` and `fast`, and the number of `others` ranked below, with `others_share`."""
    waits: pl.DataFrame
    """From `overnight`, with no `period`."""
    backlog: pl.DataFrame
    """A row per `period` and `gate`: `pending` at the end, the `day` that was counted, `weekly` (the count on
    that weekday in the four weeks before, and then on the day itself), and the period's `decisions`."""

    @cached_property
    def people(self) -> pl.DataFrame:
        """A row per `period` and `approver`: `team`, `decisions`, `share` of the queue's, `working_days` (with a
        decision), `per_day`, `peak_day`, `peak_decisions`, and `after_hours_share` (null when times are dates)."""
        scope, decisions = self.scope, pl.col("decisions")
        loads = (
            by_period(self.days, scope.periods)
            .group_by("period", "approver")
            .agg(
                decisions.sum(),
                working_days=pl.len(),
                peak_day=pl.col("day").filter(decisions == decisions.max()).min(),
                peak_decisions=decisions.max(),
            )
        )
        return (
            loads.join(_after_hours(scope), on=["period", "approver"], how="left")
            .join(_teams(scope), on=["period", "approver"], how="left")
            .with_columns(share=decisions / decisions.sum().over("period"), per_day=decisions / pl.col("working_days"))
            .sort("period", "decisions", "approver", descending=[False, True, False])
        )

    @cached_property
    def weeks(self) -> pl.DataFrame:
        """A row per `approver` and `week` (its Monday), with no `period`: `decisions`."""
        weeks = self.days.group_by("approver", week=pl.col("day").dt.truncate("1w"))
        return weeks.agg(pl.sum("decisions")).sort("approver", "week")

    @cached_property
    def fatigue(self) -> pl.DataFrame:
        """A row per `period`, `approver` (null for everyone), `axis` ("position" in a sitting, or "day_load") and
        `band`, in order of `band_start`: `decisions`, `timed`, `fast`, `rated`, `pushback`, `median_review_seconds`,
        and `fast_share` and `pushback_rate`, each with `_low` and `_high`."""
        return fatigue_curves(self.scope)


def measure_workload(scope: Scope) -> WorkloadMeasures:
    periods = periods_and_spans(scope)
    days = scope.decisions.group_by("day", "approver").agg(decisions=pl.len()).filter(_NAMED)
    capacities = (
        days.join(scope.roster.drop_nulls("capacity"), on="approver")
        .filter(in_term(pl.col("day")))
        .group_by("day", "approver")
        .agg(pl.max("capacity"))
    )
    totals = {"timed": pl.sum("timed"), "fast": pl.sum("fast"), "decisions": pl.len()}
    runs = rolled_up(scope.decisions, periods, "gate", "approver", **totals)
    counts = by_period(runs, periods).group_by("period", "gate", "approver").agg(pl.sum(*totals))
    decided = counts.group_by("period", "gate").agg(pl.sum("decisions"))
    waits = overnight(scope)
    return WorkloadMeasures(
        scope,
        days=days.join(capacities, on=["day", "approver"], how="left").sort("day", "approver"),
        shares=_ranked(counts.filter(_NAMED)),
        waits=waits,
        backlog=weekly_backlog(waits, periods)
        .join(decided, on=["period", "gate"], how="left", maintain_order="left")
        .with_columns(pl.col("decisions").fill_null(0)),
    )


def _ranked(counts: pl.DataFrame) -> pl.DataFrame:
    gate, decisions = ("period", "gate"), pl.col("decisions")
    rank, total = pl.int_range(pl.len()).over(gate), decisions.sum().over(gate)
    return counts.sort(*gate, "decisions", "approver", descending=[False, False, True, False]).with_columns(
        share=decisions / total,
        rank=rank,
        others=pl.len().over(gate) - rank - 1,
        others_share=(total - decisions.cum_sum().over(gate)) / total,
    )


def after_hours(policy: Policy) -> pl.Expr:
    """Whether a decision was made outside working hours; null where its time is only a date."""
    hours = policy.working_hours
    local = pl.col("decided_at").dt.convert_time_zone(policy.timezone)
    at_work = local.dt.hour().is_between(hours.start, hours.end, "left") & local.dt.weekday().is_in(hours.days)
    return pl.when(pl.col("time_precision") != "day").then(~at_work)


def _after_hours(scope: Scope) -> pl.DataFrame:
    late = after_hours(scope.policy)
    return (
        by_period(scope.decisions, scope.periods)
        .lazy()
        .filter(_NAMED)
        .group_by("period", "approver")
        .agg(after_hours_share=share(late.sum(), late.count()))
        .collect(engine=engine_for(scope.records))
    )


def _teams(scope: Scope) -> pl.DataFrame:
    """Each person's team in their latest term that had begun by the period's end."""
    return (
        days_of(scope.periods)
        .join(scope.roster.drop_nulls("team"), how="cross")
        .filter((pl.col("valid_from") <= pl.col("last")).fill_null(True))
        .sort(in_term(pl.col("last")), "valid_from", "team")
        .group_by("period", "approver")
        .agg(pl.last("team"))
    )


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


def _curve(rows: pl.DataFrame, axis: str) -> pl.DataFrame:
    starts = _BANDS[axis]
    names = {start: f"{start} to {stop - 1}" for start, stop in pairwise(starts)} | {
        starts[-1]: f"{starts[-1]} or more"
    }
    band_start = pl.max_horizontal(pl.when(pl.col(axis) >= start).then(start) for start in starts)
    return (
        rows.lazy()
        .filter(pl.col(axis) > 0)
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
        .collect(engine=engine_for(rows))
    )

"""How many requests were left waiting at each gate, and whether that keeps rising."""

import polars as pl

from oversight_health.analytics.periods import Period, days_of
from oversight_health.analytics.scope import ASKED_AT, IS_PENDING, IS_REQUEST, Scope

WEEKS = 4

# A static pause stays open when it is refused, so a pile of them is not work waiting to be done.
_QUEUED = IS_REQUEST & pl.col("refusable")


def overnight(scope: Scope) -> pl.DataFrame:
    """Requests still open at the end of the day they were asked: `gate`, `record_id`, `asked_on`, `answered_on`."""
    asked_on = ASKED_AT.dt.convert_time_zone(scope.policy.timezone).dt.date()
    return (
        scope.records.lazy()
        .filter(_QUEUED)
        .select("gate", "record_id", asked_on=asked_on, answered_on=pl.when(~IS_PENDING).then("day"))
        .filter((pl.col("asked_on") < pl.col("answered_on")).fill_null(True))
        .collect(engine="in-memory")
    )


def _backlog_by_day(waits: pl.DataFrame) -> pl.DataFrame:
    """A row per `gate` and `day` on which its backlog moved: `pending` at the end of that day."""
    changes = pl.concat(
        waits.group_by("gate", day=column).agg(change=pl.len().cast(pl.Int64) * sign)
        for column, sign in (("asked_on", 1), ("answered_on", -1))
    )
    return (
        changes.drop_nulls("day")
        .group_by("gate", "day")
        .agg(pl.sum("change"))
        .sort("day", "gate")
        .select("day", "gate", pending=pl.col("change").cum_sum().over("gate"))
    )


def weekly_backlog(waits: pl.DataFrame, periods: list[Period]) -> pl.DataFrame:
    """The backlog on its last change in each period, and on that weekday in each of the weeks before.

    One weekday is compared with itself because queues fill over weekends. An export that stops mid-month is read
    up to where it stops.
    """
    daily = _backlog_by_day(waits)
    ends = days_of(periods).join(daily.select("gate").unique(), how="cross")
    latest = ends.sort("last").join_asof(daily, left_on="last", right_on="day", by="gate", check_sortedness=False)
    weeks = pl.DataFrame({"weeks_before": range(WEEKS, -1, -1)})
    return (
        latest.drop_nulls("day")
        .select("period", "gate", day=pl.when(pl.col("day") >= pl.col("first")).then("day").otherwise("last"))
        .join(weeks, how="cross")
        .with_columns(pl.col("day") - pl.duration(weeks="weeks_before"))
        .sort("day")
        .join_asof(daily, on="day", by="gate", check_sortedness=False)
        .with_columns(pl.col("pending").fill_null(0))
        .sort("period", "gate", "day")
        .group_by("period", "gate", maintain_order=True)
        .agg(pl.col("day", "pending").last(), weekly="pending")
    )

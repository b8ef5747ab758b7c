"""Since when someone has been over capacity, and whether they still are."""

import polars as pl

from oversight_health.analytics.periods import Period, days_of
from oversight_health.analytics.scope import Scope

# Either of these ends a spell. A shorter lull, or a week's leave, does not.
_EASY_DAYS, _LONGEST_BREAK_DAYS = 5, 14

_DAY, _WORKED = pl.col("day"), pl.col("worked")


def latest_spells(daily: pl.DataFrame, periods: list[Period], scope: Scope) -> pl.DataFrame:
    """A row per `period`, `approver` and `gate` of `daily_loads` with a day over capacity in the period: the
    `last_over` of those days, the day that its spell began (`over_since`), and whether it `has_eased` by the end."""
    whose = ("approver", "gate")
    days = daily.select(*whose, "day", is_over=pl.col("load") > pl.col("capacity"))
    days = days.filter(pl.col("is_over").any().over(whose)).with_columns(worked=pl.int_range(pl.len()).over(whose))
    begins = _is_break(_WORKED.diff() - 1, _DAY.diff()).fill_null(True)
    last_over = pl.when("is_over").then(pl.struct(last_over=_DAY, worked_then=_WORKED, over_since="over_since"))
    spells = days.filter("is_over").select(
        *whose, "day", over_since=pl.when(begins).then(_DAY).forward_fill().over(whose)
    )
    days = days.join(spells, on=[*whose, "day"], how="left", nulls_equal=True, maintain_order="left")
    return (
        days_of(periods)
        .join_where(days, pl.col("first") <= _DAY, pl.col("last") >= _DAY)
        .sort("day")
        .group_by("period", *whose)
        .agg(_WORKED.last(), pl.first("last"), spell=last_over.drop_nulls().last())
        .drop_nulls("spell")
        .unnest("spell")
        .select(
            *("period", *whose, "over_since", "last_over"),
            has_eased=_is_break(
                _WORKED - pl.col("worked_then"), pl.min_horizontal("last", pl.lit(scope.today)) - pl.col("last_over")
            ),
        )
    )


def _is_break(days_worked: pl.Expr, elapsed: pl.Expr) -> pl.Expr:
    return (days_worked >= _EASY_DAYS) | (elapsed.dt.total_days() > _LONGEST_BREAK_DAYS)

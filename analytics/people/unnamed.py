"""Gates whose records name who approved but not who refused, as a column called "approved by" does."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from oversight_health.analytics.people.windows import pool_of
from oversight_health.analytics.periods import Period, by_period
from oversight_health.analytics.scope import Scope, much_unknown

_FEWEST_UNNAMED = 3

col = pl.col


def unnamed_pushbacks(scope: Scope, windows: Sequence[Period]) -> pl.DataFrame:
    """`unnamed_pushbacks` per `window` and `gate`, in the months pooled with it, where it is push-back in particular
    that lacks a name. Anyone who decides there may have made them.
    """
    unnamed = col("approver").is_null()
    kinds = {
        "unnamed_pushbacks": unnamed & col("pushback"),
        "unnamed_approvals": unnamed & ~col("pushback"),
        "named_pushbacks": ~unnamed & col("pushback"),
    }
    daily = scope.decisions.lazy().group_by("day", "gate").agg(**{name: test.sum() for name, test in kinds.items()})
    pools = [replace(window, first=pool_of(window)[0].first) for window in windows]
    lacking = col("unnamed_pushbacks")
    return (
        by_period(daily.sort("day").collect(), pools)
        .group_by("gate", window="period")
        .agg(col(*kinds).sum())
        .filter(
            lacking >= _FEWEST_UNNAMED,
            lacking > col("unnamed_approvals"),
            much_unknown(lacking, col("named_pushbacks")),
        )
        .select("window", "gate", lacking)
        .collect()
    )

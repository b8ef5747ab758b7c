"""How much push-back careful people make on a gate, and how unlikely it is to see much less.

Rates are whole millionths, because a sum of floats depends on the order of its terms and an evidence pack must
recompute to the last digit.
"""

from collections.abc import Sequence

import polars as pl
from scipy.special import betainc, pdtr

from oversight_health.analytics.intervals import tail
from oversight_health.analytics.periods import Period, days_of
from oversight_health.analytics.scope import much_unknown

MILLION = 1_000_000
# Someone sets the standard only in a month when at most this share of their timed decisions was fast.
UNHURRIED_SHARE = 0.2
FEWEST_TO_SET_A_RATE = 30

# Careful people differ, by far more than chance. This is the variance of their ratios of push-back to expected.
LEAST_SPREAD = 0.1
SMALL_TEAM_SPREAD = 0.5
SMALL_TEAM = 10

col = pl.col


def with_standard(counts: pl.DataFrame) -> pl.DataFrame:
    """Add `set_standard`: whether the person's push-back in that `span` is fit to compare others with."""
    fast, timed, unknown, decisions = (
        col(name).sum().over("span", "approver") for name in ("brief", "timed", "unknown", "decisions")
    )
    return counts.with_columns(set_standard=(fast <= UNHURRIED_SHARE * timed) & ~much_unknown(unknown, decisions))


def colleagues_rates(pooled: pl.DataFrame) -> pl.DataFrame:
    """Per `window`, `approver` and `gate`: the `rate` of push-back among the others who set the standard there."""
    own = pooled.group_by("window", "approver", "gate").agg((col("pushbacks", "rated") * col("set_standard")).sum())
    pushbacks, rated = (col(name).sum().over("window", "gate") - col(name) for name in ("pushbacks", "rated"))
    return own.select("window", "approver", "gate", rate=_rate(pushbacks, rated))


def earlier_rates(counts: pl.DataFrame, months: Sequence[Period], wanted: pl.DataFrame) -> pl.DataFrame:
    """For each `window` and `gate` wanted, the `earlier_rate` of push-back in all the unhurried months that ended
    before the window's `first` day. It stands in where nobody else is left to compare with.
    """
    ends = days_of(months).select("last", span="period")
    so_far = (
        counts.filter("set_standard")
        .join(ends, on="span")
        .group_by("gate", "last")
        .agg(col("pushbacks", "rated").sum())
        .sort("last")
        .with_columns(col("pushbacks", "rated").cum_sum().over("gate"))
    )
    return (
        wanted.sort("first")
        .join_asof(
            so_far, left_on="first", right_on="last", by="gate", allow_exact_matches=False, check_sortedness=False
        )
        .select("window", "gate", earlier_rate=_rate(col("pushbacks"), col("rated")))
    )


def _rate(pushbacks: pl.Expr, rated: pl.Expr) -> pl.Expr:
    return pl.when(rated >= FEWEST_TO_SET_A_RATE).then(pushbacks * MILLION // rated.clip(1))


def from_millionths(total: pl.Expr) -> pl.Expr:
    # Polars multiplies by the reciprocal only in frames of several rows, so the last digit needs rounding.
    return (total / MILLION).round(6)


def spread(pushbacks: pl.Expr, expected: pl.Expr, counts: pl.Expr) -> pl.Expr:
    """The variance between the people for whom `counts` holds, with the part due to chance taken out."""
    counts = counts & (expected >= 3)
    excess = ((pushbacks - expected) ** 2 - pushbacks) / expected.clip(1) ** 2
    total = ((excess * MILLION).round().cast(pl.Int64) * counts).sum()
    measured = from_millionths(total // counts.sum().clip(1)).clip(LEAST_SPREAD)
    return pl.when(counts.sum() >= SMALL_TEAM).then(measured).otherwise(SMALL_TEAM_SPREAD)


def chance_of_so_few(pushbacks: pl.Expr, expected: pl.Expr) -> pl.Expr:
    """The chance that a careful person, lenient or strict, pushes back this little: a negative binomial tail, on a
    frame with `spread`."""
    shape = 1 / col("spread")
    return tail(betainc, shape, pushbacks + 1, shape / (shape + expected))


def chance_of_at_most(count: pl.Expr, expected: pl.Expr) -> pl.Expr:
    """The Poisson tail."""
    return tail(pdtr, count, expected)

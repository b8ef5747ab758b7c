"""The tests that the rules on people are made of. Each reads a row of `Evidence` with its `threshold`."""

from typing import NamedTuple

import polars as pl

from oversight_health.analytics.intervals import Z, wilson_high, wilson_low
from oversight_health.analytics.people.evidence import chance_of_at_most, chance_of_so_few
from oversight_health.analytics.scope import much_unknown

FEWEST_DECISIONS = 10
FEWEST_PUSHBACKS = 3
_FEWEST_TIMED = 5
_FEWEST_FAST = 3
# Push-back at or under this rate is next to none.
_TOKEN_RATE = 0.02

col = pl.col

_threshold, _usual = col("threshold"), col("usual_share")


class _Pushback(NamedTuple):
    seen: pl.Expr
    expected: pl.Expr


_month, _half_year, _hurried, _unread = (
    _Pushback(col(f"{prefix}seen"), col(f"{prefix}expected"))
    for prefix in ("", "pooled_", "pooled_hurried_", "pooled_unread_")
)


def _over_threshold(count: str) -> pl.Expr:
    # This stops a few fast decisions from flagging someone with hundreds that could not be timed.
    share_of_all = col(count) > _threshold / 4 * col("decisions")
    return (col(count) >= _FEWEST_FAST) & (col(count) > _threshold * col("timed")) & share_of_all


def _least_share(count: str, total: str) -> pl.Expr:
    return pl.when(col(total) >= _FEWEST_TIMED).then(wilson_low(col(count), col(total))).otherwise(0)


def _excess(count: pl.Expr, total: pl.Expr, other: pl.Expr, other_total: pl.Expr) -> pl.Expr:
    """By how many standard errors one share exceeds another; zero when that cannot be told."""
    both = (count + other) / (total + other_total)
    error = (both * (1 - both) * (1 / total + 1 / other_total)).sqrt()
    return ((count / total - other / other_total) / error).fill_nan(0)


def _at_most(ratio: float | pl.Expr, seen: pl.Expr, expected: pl.Expr) -> pl.Expr:
    # Someone who pushes back as much as expected now is not accused on the strength of earlier months.
    low_now = (_month.seen < FEWEST_PUSHBACKS) | (_month.seen < _month.expected)
    return col("comparable") & low_now & (seen <= ratio * expected)


def _clearly_over(ratio: float) -> pl.Expr:
    """Push-back on hurried days, against expected; or, with nothing to compare it with, against 5% of decisions."""
    seen, expected = _hurried
    return (
        pl.when(col("comparable"))
        .then((seen >= 2) & (chance_of_at_most((seen - 1).clip(0), ratio * expected) > 0.95))
        .otherwise(_least_share("pooled_hurried_pushbacks", "pooled_hurried_rated") > 0.05)
    )


def _steady(prefix: str) -> pl.Expr:
    pushbacks = f"{prefix}pushbacks"
    return (col(pushbacks) >= FEWEST_PUSHBACKS) & (_least_share(pushbacks, f"{prefix}rated") > _TOKEN_RATE)


# Many tests read these, so they are worked out once, as columns.
SHARED = {
    "fast_now": _over_threshold("fast"),
    "least_fast": _least_share("fast", "timed"),
    "least_fast_on_long": _least_share("pooled_long_fast", "pooled_long_timed"),
    "steady": _steady("") | _steady("pooled_"),
    "comparable": (
        (col("rated") > 0)
        & (2 * col("compared") >= col("rated"))
        & (col("unnamed_pushbacks") == 0)
        & ~much_unknown(col("unknown"), col("decisions"))
        & ~much_unknown(col("pooled_unknown"), col("pooled_decisions"))
    ),
}

ENOUGH = col("decisions") - col("scripted") >= FEWEST_DECISIONS
UNCLEAR = much_unknown(col("unknown"), col("decisions"))
# Every sign of haste needs this, so that nobody is flagged only for earlier months.
FAST_NOW = col("fast_now")
_on_long = col("least_fast_on_long")
_on_any = pl.max_horizontal("least_fast", _on_long)
# Where careful colleagues are often fast, the requests are easier than their length suggests, so the bars rise.
OFTEN_FAST = FAST_NOW & (_on_any > _threshold + _usual - 0.1)
VERY_OFTEN_FAST = FAST_NOW & (_on_any > _threshold + 1.5 * _usual)
FAST_ON_LONG = FAST_NOW & (_on_long > _threshold + 1.5 * _usual)
# One sitting's decisions are alike, which makes chance differences larger than the formula says, hence four errors.
NEWLY_FAST = FAST_NOW & (
    _excess(col("fast"), col("timed"), col("pooled_fast") - col("fast"), col("pooled_timed") - col("timed")) > 4
)
# Reading a queue and then clicking through it makes some sittings all fast and leaves others all slow.
SCATTERED = (
    _excess(*(col(f"pooled_after_{pace}_{name}") for pace in ("fast", "slow") for name in ("fast", "timed"))) <= Z
)

# Someone has many gates at which to be unlucky, so a shortfall at one of them must be rarer.
_unlikely = pl.when(col("gate").is_null()).then(0.1).otherwise(0.01)
LOST_ON_HURRIED_DAYS = _at_most(0.3, *_hurried) & (chance_of_so_few(*_hurried) < _unlikely)
# Skipping half of the requests about halves push-back. Reading first and clicking later does not.
FELL_IN_STEP = _at_most(1 - 0.8 * col("pooled_fast") / col("pooled_timed").clip(1), *_hurried) & (_hurried.expected > 0)
LOST_WHEN_FAST = _at_most(1 / 3, *_unread) & (chance_of_at_most(*_unread) < 0.05)
# This changes almost nothing on the benchmark. It prevented false alerts on a second simulator.
LOW_THIS_MONTH = _at_most(0.75, *_month)
LOST_FOR_MONTHS = _at_most(0.4, *_month) & (_month.expected >= 1) & (chance_of_so_few(*_half_year) < 0.005)
SOME_ON_HURRIED_DAYS = _clearly_over(1 / 2)
USUAL_ON_HURRIED_DAYS = _clearly_over(2 / 3)

MAY_BE_FAST = _over_threshold("brief")
STEADY_PUSHBACK = (col("pushbacks") > 0) & col("steady") & (_month.seen >= _month.expected / 3)
# However loose the threshold, time on screen never clears someone who may have been fast half the time.
TIME_TO_READ = (
    (col("opened") >= FEWEST_DECISIONS)
    & (2 * col("opened") >= col("decisions"))
    & (wilson_high(col("brief"), col("timed")) < (_threshold + 0.15).clip(upper_bound=0.5))
)

# Judging each of a person's gates as well would multiply false alerts, so only a gate that stands out is.
STANDS_OUT = (
    (col("brief") >= FEWEST_DECISIONS)
    & MAY_BE_FAST
    & (_least_share("brief", "timed") > 0.5)
    & ((col("pushbacks") <= _TOKEN_RATE * col("rated")) | (col("comparable") & (_month.seen <= _month.expected / 4)))
)

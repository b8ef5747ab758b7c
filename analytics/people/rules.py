"""The rules that turn a person's counts into a status. An alert always takes both haste and lost push-back."""

from collections.abc import Mapping

import polars as pl

from oversight_health.analytics.intervals import Z, wilson_high, wilson_low
from oversight_health.analytics.people.evidence import KEY
from oversight_health.analytics.people.expectation import (
    MILLION,
    chance_of_at_most,
    chance_of_so_few,
    from_millionths,
)
from oversight_health.analytics.people.measure import PeopleMeasures
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.scope import much_unknown

FEWEST_DECISIONS = 10
FEWEST_TIMED = 5
FEWEST_FAST = 3
FEWEST_PUSHBACKS = 3
# Where careful colleagues are often fast, the requests are easier than their length suggests, so both bars for
# haste rise with a typical colleague's fast share.
ALERT_TIMES_USUAL = 1.5
WATCH_ALLOWANCE = 0.075
# How far past the threshold the fast share might still be, for opening times to clear someone. However loose the
# threshold, they never clear someone who may have been fast half the time.
CLEAR_MARGIN = 0.15
# Standard errors. One sitting's decisions are alike, which makes chance differences larger than the formula says,
# so a difference that counts against a person has to be much wider than one that counts for them.
AGAINST, IN_FAVOUR = 4, Z

col = pl.col


def with_statuses(measures: PeopleMeasures, policy: Policy, gaps: Mapping[str, str]) -> pl.DataFrame:
    """The evidence with a `status`, the `threshold` in force, the person's `gap` or null, and a true or false column
    for each sign."""
    return (
        _with_threshold(measures, policy)
        .with_columns(gap=col("approver").replace_strict(gaps, default=None, return_dtype=pl.String))
        .with_columns(**_speed_signs(), **_record_signs())
        .with_columns(**_pushback_signs())
        .with_columns(status=_status())
    )


def _with_threshold(measures: PeopleMeasures, policy: Policy) -> pl.DataFrame:
    """A person's threshold is the mean of their gates' thresholds, weighted by their timed decisions on each."""
    allowed = (policy.threshold("fast_share") * MILLION).round().cast(pl.Int64) * col("timed")
    thresholds = (
        measures.timed_by_gate.filter(col("timed") > 0)
        .with_columns(allowed=allowed)
        .group_by(KEY)
        .agg(threshold=from_millionths(col("allowed").sum() // col("timed").sum()))
    )
    joined = measures.evidence.join(thresholds, on=KEY, how="left", maintain_order="left")
    return joined.with_columns(col("threshold").fill_null(policy.thresholds.fast_share))


def _speed_signs() -> dict[str, pl.Expr]:
    fast, timed, threshold = col("fast"), col("timed"), col("threshold")
    # Earlier months can firm up what this one shows, but never stand in for it. Nor may a handful of fast decisions
    # speak for hundreds that could not be timed.
    quick_now = (fast >= FEWEST_FAST) & (fast > threshold * timed) & (fast > threshold / 4 * col("decisions"))
    on_long = pl.max_horizontal(_least_share(f"{reach}long_") for reach in ("", "recent_", "pooled_"))
    on_any = pl.max_horizontal(_least_share(""), _least_share("recent_"), on_long)
    alert_bar = threshold + ALERT_TIMES_USUAL * col("usual_share")
    watch_bar = threshold + col("usual_share") - WATCH_ALLOWANCE
    busy_fast, busy_timed = col("pooled_busy_fast"), col("pooled_busy_timed")
    on_busy_days = _excess(busy_fast, busy_timed, col("pooled_fast") - busy_fast, col("pooled_timed") - busy_timed)
    since_before = _excess(fast, timed, col("pooled_fast") - fast, col("pooled_timed") - timed)
    in_runs = _excess(*(col(f"pooled_after_{pace}_{name}") for pace in ("fast", "slow") for name in ("fast", "timed")))
    return {
        "quick_now": quick_now,
        "quick_by_itself": _least_share("") > alert_bar,
        "haste": quick_now & (on_any > watch_bar),
        "marked_haste": quick_now & (on_any > alert_bar),
        "haste_on_long": quick_now & (on_long > alert_bar),
        "haste_when_busy": quick_now & (on_busy_days > AGAINST) & (_least_share("pooled_busy_") > threshold),
        "haste_is_new": quick_now & (since_before > AGAINST),
        # Reading a queue and then clicking through it makes some sittings all fast and leaves others all slow.
        "in_runs": in_runs > IN_FAVOUR,
    }


def _least_share(prefix: str) -> pl.Expr:
    fast, timed = col(f"{prefix}fast"), col(f"{prefix}timed")
    return pl.when(timed >= FEWEST_TIMED).then(wilson_low(fast, timed)).otherwise(0)


def _excess(count: pl.Expr, total: pl.Expr, other: pl.Expr, other_total: pl.Expr) -> pl.Expr:
    """By how many standard errors one share exceeds another; zero when that cannot be told."""
    both = (count + other) / (total + other_total)
    error = (both * (1 - both) * (1 / total + 1 / other_total)).sqrt()
    return ((count / total - other / other_total) / error).fill_nan(0)


def _record_signs() -> dict[str, pl.Expr]:
    too_many_unknown = much_unknown(col("unknown"), col("decisions"))
    return {
        "too_many_unknown": too_many_unknown,
        "comparable": (col("rated") > 0)
        & (2 * col("compared") >= col("rated"))
        & ~too_many_unknown
        & (col("unnamed_pushbacks") == 0)
        & ~much_unknown(col("pooled_unknown"), col("pooled_decisions")),
    }


def _pushback_signs() -> dict[str, pl.Expr]:
    now, pooled, hurried, fast = (
        (col(f"{prefix}seen"), col(f"{prefix}expected"))
        for prefix in ("", "pooled_", "pooled_hurried_", "pooled_fast_")
    )
    before = (pooled[0] - now[0], pooled[1] - now[1])
    # Someone who pushes back as much as expected now is not accused on the strength of earlier months.
    open_to_doubt = col("comparable") & ((now[0] < FEWEST_PUSHBACKS) | (now[0] < now[1]))
    lost = {
        "lost_when_hurried": _at_most(0.4, *hurried) & (chance_of_so_few(*hurried) < 0.02),
        "lost_overall": _at_most(0.4, *hurried) & (chance_of_so_few(*pooled) < 0.02),
        "lost_since_before": _at_most(0.4, *now) & (chance_of_so_few(*now, earlier=before) < 0.001),
        "far_below": _at_most(0.4, *now) & (now[1] >= 1) & (chance_of_so_few(*pooled) < 0.005),
        "lost_when_fast": _at_most(1 / 3, *fast) & (chance_of_at_most(*fast) < 0.05),
        "lower_now": _at_most(0.75, *now),
        "lower_when_hurried": (hurried[1] > 0) & _at_most(0.75, *hurried),
        # Stamping half of the requests should halve push-back. Reading first and clicking later should not.
        "fell_in_step": (hurried[1] > 0)
        & _at_most(1 - 0.8 * col("pooled_fast") / col("pooled_timed").clip(1), *hurried),
    }
    by_colleagues = _clearly_over(0.6, *hurried) | _clearly_over(0.3, *fast) | _clearly_over(0.75, *now)
    unaided = _least_rate("pooled_hurried_") > 0.05
    return {name: open_to_doubt & sign for name, sign in lost.items()} | {
        "still_pushes_back": pl.when("comparable").then(by_colleagues).otherwise(unaided),
        "pushes_back": (col("pushbacks") > 0) & (_enough_pushback("") | _enough_pushback("recent_")),
    }


def _at_most(ratio: float | pl.Expr, seen: pl.Expr, expected: pl.Expr) -> pl.Expr:
    return seen <= ratio * expected


def _clearly_over(ratio: float, seen: pl.Expr, expected: pl.Expr) -> pl.Expr:
    return (seen >= 2) & (chance_of_at_most((seen - 1).clip(0), ratio * expected) > 0.95)


def _least_rate(prefix: str) -> pl.Expr:
    return wilson_low(col(f"{prefix}pushbacks"), col(f"{prefix}rated")).fill_null(0)


def _enough_pushback(prefix: str) -> pl.Expr:
    return (
        (col(f"{prefix}pushbacks") >= FEWEST_PUSHBACKS)
        & (_least_rate(prefix) > 0.02)
        & ~(col("seen") < 0.35 * col("expected"))
    )


def _status() -> pl.Expr:
    lost = col("lost_when_hurried") | col("lost_overall") | col("lost_since_before")
    # Fast decisions short of push-back are weaker evidence, since typing a reason is never fast. They count only
    # where the pattern of haste is not that of someone who reads first, and other push-back has fallen too.
    telling_pattern = (
        (col("haste_on_long") & ~col("in_runs") & col("fell_in_step"))
        | (col("haste") & col("haste_is_new") & col("lower_now"))
        | (col("haste_when_busy") & col("lower_when_hurried"))
    )
    alert = (col("marked_haste") & lost) | (telling_pattern & col("lost_when_fast"))
    any_haste = col("haste") | col("haste_is_new") | col("haste_when_busy")
    enough = col("decisions") >= FEWEST_DECISIONS
    watch = (any_haste & ~col("still_pushes_back")) | (col("quick_now") & lost) | (col("far_below") & enough)
    seen_reading = (
        (col("opened") >= FEWEST_DECISIONS)
        & (2 * col("opened") >= col("decisions"))
        & (wilson_high(col("fast"), col("timed")) < (col("threshold") + CLEAR_MARGIN).clip(upper_bound=0.5))
    )
    earned = seen_reading | (col("pushes_back") & (~col("quick_now") | col("still_pushes_back")))
    return (
        pl.when(alert)
        .then(pl.lit("alert"))
        .when(watch)
        .then(pl.lit("watch"))
        .when(enough & earned & ~col("too_many_unknown") & col("gap").is_null())
        .then(pl.lit("clear"))
        .otherwise(pl.lit("insufficient_data"))
    )

"""What is counted about each person's decisions. A day's counts never depend on a later day."""

from collections.abc import Sequence

import polars as pl

from oversight_health.analytics.periods import Period, by_period, rolled_up
from oversight_health.analytics.scope import IS_REQUEST, Scope
from oversight_health.analytics.timing import SHORTEST_WORDS, SITTING_GAP_SECONDS, skimming_seconds

# A quick reader slows down on requests this long. Someone who is not reading does not.
LONG_WORDS = 75
BUSY_TIMES_USUAL = 1.25
USUAL_LOAD_DAYS = 92

col = pl.col

# Each group's fast share is counted, as `GROUP_fast` of `GROUP_timed`.
_TIMED_GROUPS = ("long", "busy", "after_fast", "after_slow")
# Each group's push-back is counted, as `GROUP_pushbacks` in `GROUP_rated`.
RATED_GROUPS = ("fast", "hurried")
_FLAGS = {
    "pushbacks": col("pushback"),
    **{name: col(name) for name in ("rated", "timed", "fast", "opened")},
    **{f"{group}_{name}": col(group) & col(name) for group in _TIMED_GROUPS for name in ("timed", "fast")},
    **{f"{group}_rated": col(group) & col("rated") for group in RATED_GROUPS},
    **{f"{group}_pushbacks": col(group) & col("pushback") for group in RATED_GROUPS},
}
# What a decision adds to its own day.
_OWN = {"timed_approvals": col("timed") & ~col("pushback"), "fast_approvals": col("fast") & ~col("pushback")}
COUNTS = ("decisions", *_FLAGS, "unknown")


def count_people(scope: Scope, spans: Sequence[Period]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Two frames, in which names are categorical.

    - `COUNTS` per `span` label, `approver` and `gate`, with the first day counted as `since`.
    - `timed` and `fast` per `approver` and `day`, one person after another and then in time order.
    """
    keys = ("approver", "gate")
    decisions = _decisions(scope)
    days = _days(decisions)
    unknown = (
        scope.records.lazy()
        .filter(IS_REQUEST, col("outcome") == "unknown", ~col("automatic"), col("approver").is_not_null())
        .select("day", col(keys).cast(pl.Categorical))
        .collect()
    )
    flags = {name: flag.sum() for name, flag in _FLAGS.items()}
    runs = [
        rolled_up(_with_their_days(decisions, days), spans, *keys, decisions=pl.len(), **flags),
        rolled_up(unknown, spans, *keys, unknown=pl.len()),
    ]
    counts = (
        by_period(pl.concat(runs, how="diagonal").sort("day"), dict.fromkeys(spans))
        .group_by(col("period").alias("span"), *keys)
        .agg(col(COUNTS).sum().cast(pl.Int64), since=col("day").min())
        .collect()
    )
    return counts, days.select("approver", "day", "timed", "fast")


def _decisions(scope: Scope) -> pl.DataFrame:
    """Named people's decisions, one person after another and then in time order.

    `timed` and `fast` are narrower than a gate's. They leave out very short requests and answers at machine speed,
    and a request that was opened along with others, early enough to skim them all, is not fast.
    """
    rows = (
        scope.decisions.select(
            *("day", "approver", "gate", "rated", "pushback", "fast", "timed", "machine"),
            *("open_seconds", "gap_seconds", "skim_seconds"),
        )
        .filter(col("approver").is_not_null())
        .with_columns(col("approver", "gate").cast(pl.Categorical))
        # Unlike a sort, this takes one pass, and leaves each person's rows in time order.
        .group_by("approver")
        .agg(pl.all())
        .explode(pl.selectors.exclude("approver"))
    )
    same_person = col("approver").eq_missing(col("approver").shift())
    opened_ahead = same_person & (col("open_seconds") > col("gap_seconds")).fill_null(False)
    # Whole milliseconds, so that the running total is exact whatever came before it.
    skim = (col("skim_seconds") * col("timed") * 1000).round().cast(pl.Int64).fill_null(0)
    to_skim = skim.cum_sum() - pl.when(~opened_ahead).then(skim.cum_sum() - skim).forward_fill()
    timed = col("timed") & ~col("machine") & _at_least(SHORTEST_WORDS)
    return rows.select(
        *("day", "approver", "gate", "rated", "pushback"),
        timed=timed,
        fast=timed & col("fast") & ~(col("open_seconds") * 1000 >= to_skim).fill_null(False),
        opened=timed & col("open_seconds").is_not_null(),
        long=timed & _at_least(LONG_WORDS),
        same_sitting=same_person & (col("gap_seconds") < SITTING_GAP_SECONDS).fill_null(False),
        person_day=(~same_person | (col("day") != col("day").shift())).cum_sum() - 1,
    ).with_columns(
        after_fast=col("same_sitting") & col("fast").shift(fill_value=False),
        after_slow=col("same_sitting") & (_OWN["timed_approvals"] & ~col("fast")).shift(fill_value=False),
    )


def _at_least(words: int) -> pl.Expr:
    return (col("skim_seconds") >= skimming_seconds(words)).fill_null(False)


def _days(decisions: pl.DataFrame) -> pl.DataFrame:
    """A row for each `person_day`, in order."""
    usual_load = col("load").rolling_mean_by("day", f"{USUAL_LOAD_DAYS}d").over("approver").round(6)
    return (
        decisions.with_columns(**_OWN)
        .lazy()
        .group_by("person_day")
        .agg(col("approver", "day").first(), col("timed", "fast", *_OWN).sum(), load=pl.len())
        .sort("person_day")
        .with_columns(busy=col("load") >= BUSY_TIMES_USUAL * usual_load)
        .collect()
    )


def _with_their_days(decisions: pl.DataFrame, days: pl.DataFrame) -> pl.DataFrame:
    """Add `busy` and `hurried`, which describe the day on which the decision was made."""
    # Refusing takes time, so even honest fast decisions are mostly approvals. Telling a hurried day by the *other*
    # approvals made on it keeps a decision's own outcome from choosing its group.
    other_timed, other_fast = (col(name) - flag for name, flag in _OWN.items())
    return decisions.hstack(days.select("busy", *_OWN)[decisions["person_day"]]).with_columns(
        hurried=(other_fast >= 1) & (2 * other_fast >= other_timed)
    )

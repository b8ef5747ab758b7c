"""Each person's decisions, counted by day and gate. A day's counts never depend on a later day."""

import polars as pl

from oversight_health.analytics.scope import IS_REQUEST, Scope
from oversight_health.analytics.timing import SHORTEST_WORDS, SITTING_GAP_SECONDS, skimming_seconds

# A quick reader slows down on requests this long. Someone who is not reading does not.
LONG_WORDS = 75
BUSY_TIMES_USUAL = 1.25
USUAL_LOAD_DAYS = 92

col = pl.col

# Each group's fast share is counted, as `GROUP_fast` of `GROUP_timed`.
_TIMED_GROUPS = {
    "long": col("long"),
    "busy": col("busy"),
    "after_fast": col("same_sitting") & col("fast").shift(fill_value=False),
    "after_slow": col("same_sitting") & (col("timed") & ~col("fast") & ~col("pushback")).shift(fill_value=False),
}
# Each group's push-back is counted, as `GROUP_pushbacks` in `GROUP_rated`.
RATED_GROUPS = ("fast", "hurried")
_FLAGS = {
    "decisions": pl.repeat(True, pl.len()),
    "pushbacks": col("pushback"),
    **{name: col(name) for name in ("rated", "timed", "fast", "opened")},
    **{f"{group}_{name}": member & col(name) for group, member in _TIMED_GROUPS.items() for name in ("timed", "fast")},
    **{f"{group}_rated": col(group) & col("rated") for group in RATED_GROUPS},
    **{f"{group}_pushbacks": col(group) & col("pushback") for group in RATED_GROUPS},
}
COUNTS = (*_FLAGS, "unknown")


def daily_counts(scope: Scope) -> pl.DataFrame:
    """One row per `day`, `approver` and `gate` (both categorical), sorted by day, with the columns of `COUNTS`."""
    keys = ("day", "approver", "gate")
    unknown = (
        scope.records.lazy()
        .filter(IS_REQUEST, col("outcome") == "unknown", ~col("automatic"), col("approver").is_not_null())
        .select("day", col("approver", "gate").cast(pl.Categorical), unknown=True)
    )
    flags = _with_their_days(_decisions(scope)).select(*keys, **_FLAGS).lazy()
    return pl.concat([flags, unknown], how="diagonal").group_by(keys).sum().sort("day").collect()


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
        .sort(col("approver").to_physical(), maintain_order=True)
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
    )


def _at_least(words: int) -> pl.Expr:
    return (col("skim_seconds") >= skimming_seconds(words)).fill_null(False)


def _with_their_days(decisions: pl.DataFrame) -> pl.DataFrame:
    """Add `busy` and `hurried`, which describe the day on which the decision was made."""
    own = {"timed_approvals": col("timed") & ~col("pushback"), "fast_approvals": col("fast") & ~col("pushback")}
    usual_load = col("load").rolling_mean_by("day", f"{USUAL_LOAD_DAYS}d").over("approver").round(6)
    days = (
        decisions.with_columns(**own)
        .lazy()
        .group_by("person_day")
        .agg(col("approver", "day").first(), col(*own).sum(), load=pl.len())
        .sort("person_day")
        .select(*own, busy=col("load") >= BUSY_TIMES_USUAL * usual_load)
        .collect()
    )
    # Refusing takes time, so even honest fast decisions are mostly approvals. Telling a hurried day by the *other*
    # approvals made on it keeps a decision's own outcome from choosing its group.
    other_timed, other_fast = (col(name) - flag for name, flag in own.items())
    return decisions.hstack(days[decisions["person_day"]]).with_columns(
        hurried=(other_fast >= 1) & (2 * other_fast >= other_timed)
    )

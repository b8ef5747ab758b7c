"""What is counted about each person's decisions. A day's counts never depend on a later day."""

from collections.abc import Sequence

import polars as pl

from oversight_health.analytics.frames import engine_for, true_at
from oversight_health.analytics.periods import Period, by_period, rolled_up
from oversight_health.analytics.scope import IS_REQUEST, Scope, rarely_approved
from oversight_health.analytics.timing import SHORTEST_WORDS, SITTING_GAP_SECONDS, skimming_seconds

# A quick reader slows down on requests this long. Someone who is not reading does not.
LONG_WORDS = 75
# A request of unknown length may be one line, so only a time too short for that counts against a person.
ONE_LINE_SECONDS = 1.5

col = pl.col

# Each group's push-back is counted, as `GROUP_pushbacks` in `GROUP_rated`.
RATED_GROUPS = ("unread", "hurried")
_FLAGS = {
    "pushbacks": col("pushback"),
    **{name: col(name) for name in ("rated", "timed", "fast", "brief", "unsized", "opened", "scripted", "shared")},
    **{
        f"{group}_{name}": col(group) & col(name)
        for group in ("long", "after_fast", "after_slow")
        for name in ("timed", "fast")
    },
    **{f"{group}_rated": col(group) & col("rated") for group in RATED_GROUPS},
    **{f"{group}_pushbacks": col(group) & col("pushback") for group in RATED_GROUPS},
}
COUNTS = ("decisions", *_FLAGS, "unknown")


def count_people(scope: Scope, spans: Sequence[Period]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Two frames, in which names are categorical.

    - `COUNTS` per `span` label, `approver` and `gate`, with the first day counted as `since`.
    - `timed` and `fast` per `approver` and `day`, in time order.
    """
    keys = ("approver", "gate")
    decisions = _decisions(scope)
    unknown = (
        scope.records.lazy()
        .filter(IS_REQUEST, col("outcome") == "unknown", ~col("automatic"), col("approver").is_not_null())
        .select("day", col(keys).cast(pl.Categorical))
        .collect(engine=engine_for(scope.records))
    )
    flags = {name: flag.sum() for name, flag in _FLAGS.items()}
    runs = [
        rolled_up(decisions, spans, *keys, decisions=pl.len(), **flags),
        rolled_up(unknown, spans, *keys, unknown=pl.len()),
    ]
    counts = (
        by_period(pl.concat(runs, how="diagonal").sort("day"), dict.fromkeys(spans))
        .group_by(col("period").alias("span"), *keys)
        .agg(col(COUNTS).sum().cast(pl.Int64), since=col("day").min())
    )
    days = (
        decisions.lazy()
        .group_by("approver", "day")
        .agg(col("timed", "fast").sum())
        .sort("day")
        .collect(engine=engine_for(decisions))
    )
    return _with_misread_as_unknown(counts), days


def _with_misread_as_unknown(counts: pl.DataFrame) -> pl.DataFrame:
    """Answers at a gate that approves next to nothing may not be refusals at all, so they neither clear nor accuse."""
    approved, rated = col("rated") - col("pushbacks"), col("rated")
    misread = pl.any_horizontal(
        rarely_approved(approved.sum().over(keys), rated.sum().over(keys)) for keys in (["span", "gate"], ["span"])
    )
    return counts.with_columns(unknown=col("unknown") + rated * misread)


def _decisions(scope: Scope) -> pl.DataFrame:
    """Named people's decisions, one person after another and then in time order, with these flags:

    - `timed`: narrower than a gate's, since it leaves out very short requests. Of those, `unsized` have no length.
    - `unread`: too quick to have been read, whatever the answer. The approvals among them are `fast`.
    - `brief`: an approval that is fast, or may have been if its length were known.
    - `hurried`: made on a day of mostly fast approvals.
    """
    rows = (
        scope.decisions.select(
            *("day", "approver", "gate", "rated", "pushback", "fast", "timed", "machine", "shared"),
            *("open_seconds", "gap_seconds", "skim_seconds", "review_seconds"),
            unsized=col("review_words").is_null(),
        )
        .filter(col("approver").is_not_null())
        .with_columns(col("approver", "gate").cast(pl.Categorical))
        # Unlike a sort, this takes one pass, and leaves each person's rows in time order.
        .group_by("approver")
        .agg(pl.all())
        .explode(pl.selectors.exclude("approver"))
    )
    same_person = col("approver").eq_missing(col("approver").shift())
    # Requests that were opened together, early enough to skim them all, may have been read in browser tabs.
    opened_ahead = same_person & (col("open_seconds") > col("gap_seconds")).fill_null(False)
    # Whole milliseconds, so that the running total is exact whatever came before it.
    skim = (col("skim_seconds") * col("timed") * 1000).round().cast(pl.Int64).fill_null(0)
    to_skim = skim.cum_sum() - pl.when(~opened_ahead).then(skim.cum_sum() - skim).forward_fill()
    timed = col("timed") & _at_least(SHORTEST_WORDS)
    in_question = timed & ~(col("open_seconds") * 1000 >= to_skim).fill_null(False)
    too_quick = col("review_seconds") < pl.when("unsized").then(ONE_LINE_SECONDS).otherwise("skim_seconds")
    rows = (
        rows.with_columns(timed=timed, unread=in_question & too_quick, brief=in_question & col("fast"))
        .select(
            *("day", "approver", "gate", "shared", "timed", "unread", "brief"),
            rated=col("rated") & ~col("machine"),
            pushback=col("pushback") & ~col("machine"),
            scripted=col("machine") & ~col("pushback"),
            fast=col("unread") & col("brief"),
            unsized=col("timed") & col("unsized"),
            opened=col("timed") & col("open_seconds").is_not_null(),
            long=col("timed") & ~col("unsized") & _at_least(LONG_WORDS),
            timed_approval=col("timed") & ~col("pushback"),
            same_sitting=same_person & (col("gap_seconds") < SITTING_GAP_SECONDS).fill_null(False),
            person_day=(~same_person | (col("day") != col("day").shift())).cum_sum(),
        )
        .with_columns(
            after_fast=col("same_sitting") & col("fast").shift(fill_value=False),
            after_slow=col("same_sitting") & (col("timed_approval") & ~col("fast")).shift(fill_value=False),
        )
    )
    return rows.with_columns(hurried=_on_a_hurried_day(rows))


def _on_a_hurried_day(rows: pl.DataFrame) -> pl.Series:
    # Most days have no fast approval, and leaving them out halves the time that this takes.
    has_any = col("person_day").is_in(col("person_day").filter("fast").implode())
    days = rows.select("person_day", "gate", "fast", "timed_approval").with_row_index().filter(has_any)
    hurried = days.filter(_mostly_fast(1, "person_day") | _mostly_fast(2, "person_day", "gate"))
    return true_at(hurried["index"], rows.height)


def _at_least(words: int) -> pl.Expr:
    return (col("skim_seconds") >= skimming_seconds(words)).fill_null(False)


def _mostly_fast(fewest: int, *group: str) -> pl.Expr:
    # A decision is left out of its own count. Refusing takes time, so otherwise refusals would fall on unhurried
    # days by definition, and even an honest person would seem to stop pushing back on hurried ones.
    fast, timed = (col(name).sum().over(group) - col(name) for name in ("fast", "timed_approval"))
    return (fast >= fewest) & (2 * fast >= timed)

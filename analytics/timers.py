"""Refusals that a timer or a service made, which many systems log as if a person had."""

import polars as pl

from oversight_health.analytics.accounts import accounts_where, is_service
from oversight_health.connectors.record import SCHEMA
from oversight_health.connectors.vocabulary import SAYS_TIMEOUT

_SHORTEST_DELAY_SECONDS = 30
# From each delay on: how late a timer may fire, and how many refusals it takes to rule out chance. All in seconds.
_DELAYS = ((3600, 120, 3), (600, 10, 3), (_SHORTEST_DELAY_SECONDS, 2, 5))

col = pl.col


def without_timers_refusals(records: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """A refusal that a timer made becomes `expired`, and one by a service account `automatic`."""
    refused = (col("outcome") == "rejected") & ~col("automatic")
    lapsed = refused & (SAYS_TIMEOUT | _at_a_fixed_delay(records, timezone))
    by_a_service = refused & accounts_where(records, is_service)
    if not records.select((lapsed | by_a_service).any()).item():
        return records
    return records.with_columns(
        outcome=pl.when(lapsed).then(pl.lit("expired", SCHEMA["outcome"])).otherwise("outcome"),
        on_timeout=pl.when(lapsed).then(pl.lit("denied", SCHEMA["on_timeout"])).otherwise("on_timeout"),
        automatic=col("automatic") | lapsed | by_a_service,
    )


def _at_a_fixed_delay(records: pl.DataFrame, timezone: str) -> pl.Series:
    """Whether each row's wait is one at which over a third of its gate's refusals came, and hardly any approval.

    It counts the records up to the end of the row's month, so that later months never change it.
    """
    wait, precision = (col("decided_at") - col("requested_at")).dt.total_milliseconds() / 1000, col("time_precision")
    exact_enough = (precision == "second") | ((precision == "minute") & (wait >= _DELAYS[0][0]))
    delay = pl.coalesce(pl.when(wait + 0.5 >= least).then((wait + 0.5) // late * late) for least, late, _ in _DELAYS)
    fewest = pl.coalesce(pl.when(col("delay") >= least).then(count) for least, _, count in _DELAYS)
    gate, keys = ["source", "gate"], ["source", "gate", "delay", "month"]
    refused = (col("outcome") == "rejected") & ~col("automatic")
    approved = (col("outcome") == "approved") & ~col("automatic")

    def timed(test: pl.Expr) -> pl.DataFrame:
        return (
            records.lazy()
            .with_row_index("row")
            .filter(test)
            .select(
                *("row", *gate),
                delay=pl.when(exact_enough).then(delay),
                month=col("decided_at").dt.convert_time_zone(timezone).dt.date().dt.month_start(),
                minute=col("decided_at").dt.truncate("1m"),
            )
            .collect()
        )

    refusals = timed(refused)
    # One click can refuse several requests that came together, so it is the occasions that must be many.
    common = (
        _so_far(refusals, [*gate, "delay"], refusals=pl.len(), occasions=col("minute").n_unique())
        .join(_so_far(refusals, gate, all_refusals=pl.len()), on=[*gate, "month"], nulls_equal=True)
        .filter(col("occasions") >= fewest, 3 * col("refusals") > col("all_refusals"))
    )
    marks = pl.repeat(False, records.height, eager=True)
    if common.is_empty():
        return marks
    # The refusals give each month and delay a row, though it may have no approval.
    answers = pl.concat([refusals.with_columns(approval=False), timed(approved).with_columns(approval=True)])
    fixed = (
        common.join(_so_far(answers, [*gate, "delay"], approvals=pl.sum("approval")), on=keys, nulls_equal=True)
        .join(_so_far(answers, gate, all_approvals=pl.sum("approval")), on=[*gate, "month"], nulls_equal=True)
        .filter(10 * col("approvals") / col("all_approvals").clip(1) < col("refusals") / col("all_refusals"))
    )
    return marks.scatter(refusals.join(fixed, on=keys, how="semi", nulls_equal=True)["row"], True)


def _so_far(answers: pl.DataFrame, by: list[str], **counts: pl.Expr) -> pl.DataFrame:
    """Running totals, with a row for each month."""
    monthly = answers.group_by(*by, "month").agg(**counts).sort("month")
    return monthly.with_columns(col(*counts).cum_sum().over(by))

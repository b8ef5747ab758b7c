"""Records as a person reads them in a spreadsheet: the words, times and order of the Records page."""

import polars as pl

from oversight_health.analytics.controls.control_measures import CHANNEL_WORDS
from oversight_health.analytics.presentation.words import OUTCOME_WORDS
from oversight_health.connectors.record import LABELS, RECORD_TIME, TIME_COLUMNS

OUTCOME = pl.col("outcome").cast(pl.String).replace(list(OUTCOME_WORDS), list(OUTCOME_WORDS.values())) + (
    pl.when(pl.col("automatic") & (pl.col("outcome") != "expired")).then(pl.lit(" by a rule")).otherwise(pl.lit(""))
)
TOO_FAST = "Too fast to read"

_TEXTS = ("requester", "comment", "policy_reason", "shown", "parameters")
_IDS = ("source", "thread_id", "request_id", "record_id")


def record_sheet(records: pl.DataFrame, zone: str, only_cases: bool = False) -> pl.DataFrame:
    """With `only_cases`, it lacks the columns that are withheld where teams stand in for people."""
    when = _local(RECORD_TIME, zone).alias(f"When ({zone})")
    outcome, ran = OUTCOME.alias(LABELS["outcome"]), _yes_or_no("executed").alias(LABELS["executed"])
    if only_cases:
        return records.select(when, *_as_labelled("gate"), outcome, ran, *_as_labelled(*_IDS))
    return records.select(
        when,
        *_as_labelled("gate", "approver"),
        outcome,
        pl.col("review_seconds").round(2).alias("Review time, at most (seconds)"),
        pl.when(pl.col("review_seconds").is_not_null()).then(_yes_or_no("fast")).alias(TOO_FAST),
        pl.col("wait_seconds").round(2).alias("Wait (seconds)"),
        pl.when(pl.col("wait_seconds").is_not_null())
        .then(_yes_or_no("wait_is_upper_bound"))
        .alias(LABELS["wait_is_upper_bound"]),
        ran,
        *(_local(pl.col(name), zone).alias(f"{LABELS[name]} ({zone})") for name in TIME_COLUMNS),
        pl.col("channel").cast(pl.String).replace(CHANNEL_WORDS).alias("Kind of request"),
        _yes_or_no("planted").alias(LABELS["planted"]),
        *_as_labelled(*_IDS, *_TEXTS),
    )


def _as_labelled(*columns: str) -> list[pl.Expr]:
    return [pl.col(name).alias(LABELS[name]) for name in columns]


def _yes_or_no(column: str) -> pl.Expr:
    return pl.when(pl.col(column)).then(pl.lit("Yes")).when(~pl.col(column)).then(pl.lit("No"))


def _local(time: pl.Expr, zone: str) -> pl.Expr:
    """In the form that a spreadsheet takes for a time in any country, and no finer than the source gave it."""
    length = pl.col("time_precision").replace_strict({"second": 19, "minute": 16, "day": 10}, return_dtype=pl.UInt8)
    return time.dt.convert_time_zone(zone).dt.strftime("%Y-%m-%d %H:%M:%S").str.head(length)

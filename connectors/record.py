"""The approval record: one row per action put to one approver."""

from typing import Literal, get_args

import polars as pl

from oversight_health.connectors.identity.digests import parameters_digest

Channel = Literal["approval", "help", "detector"]
Outcome = Literal[
    "approved", "edited", "rejected", "responded", "expired", "pending", "abandoned", "bypassed", "unknown"
]
TimePrecision = Literal["second", "minute", "day"]
OnTimeout = Literal["denied", "escalated", "default_applied"]
Origin = Literal["log", "checkpoints", "recorder"]

PUSHBACK: tuple[Outcome, ...] = ("edited", "rejected", "responded")
ANSWERED: tuple[Outcome, ...] = ("approved", *PUSHBACK)

TIME = pl.Datetime("us", "UTC")

_COLUMNS: dict[str, pl.DataType | type[pl.DataType]] = {
    "record_id": pl.String,
    "request_id": pl.String,
    "pause_id": pl.String,
    # Which of a pause's actions this is, from 0.
    "position": pl.Int32,
    "batch_id": pl.String,
    "source": pl.String,
    # The kind of evidence the row rests on. It outlives the source's name, so merging can still rank it.
    "origin": pl.Enum(get_args(Origin)),
    "thread_id": pl.String,
    "gate": pl.String,
    "channel": pl.Enum(get_args(Channel)),
    "outcome": pl.Enum(get_args(Outcome)),
    "automatic": pl.Boolean,
    "approver": pl.String,
    "requester": pl.String,
    "requested_at": TIME,
    "opened_at": TIME,
    "decided_at": TIME,
    "time_precision": pl.Enum(get_args(TimePrecision)),
    # True when the times only enclose the decision, along with a node's or tool's run time or other answers.
    "wait_is_upper_bound": pl.Boolean,
    "shown": pl.String,
    "shown_words": pl.Int64,
    "shown_recorded": pl.Boolean,
    "refusable": pl.Boolean,
    "parameters": pl.String,
    "parameters_digest": pl.String,
    "policy_reason": pl.String,
    "comment": pl.String,
    "on_timeout": pl.Enum(get_args(OnTimeout)),
    "executed": pl.Boolean,
    "planted": pl.Boolean,
}
SCHEMA = pl.Schema(_COLUMNS)

TIME_COLUMNS = ("requested_at", "opened_at", "decided_at")
FREE_TEXT = ("shown", "parameters", "policy_reason", "comment")

IS_DECISION = (
    (pl.col("channel") == "approval") & ~pl.col("automatic") & ~pl.col("planted") & pl.col("outcome").is_in(ANSWERED)
)

# The moment that places a row in a period.
RECORD_TIME = pl.coalesce("decided_at", "requested_at", "opened_at")

# Compact JSON, and scripts written without spaces, say a lot between two spaces.
_LONGEST_WORD_BYTES = 10


def word_count(text: pl.Expr) -> pl.Expr:
    return pl.max_horizontal(text.str.count_matches(r"\S+"), text.str.len_bytes() // _LONGEST_WORD_BYTES)


DEFAULTS = {
    "request_id": pl.col("record_id"),
    "origin": pl.lit("log"),
    "channel": pl.lit("approval"),
    "automatic": pl.lit(False),
    "time_precision": pl.lit("second"),
    "wait_is_upper_bound": pl.lit(False),
    "shown_words": word_count(pl.col("shown")),
    "shown_recorded": pl.col("shown").is_not_null() | pl.col("shown_words").is_not_null(),
    "refusable": pl.lit(True),
    "planted": pl.lit(False),
}


def complete(partial: pl.DataFrame) -> pl.DataFrame:
    """Give typed rows exactly the record's columns, filling what can be derived and what has a default."""
    records = partial.with_columns(
        (pl.col(name) if name in partial.schema else pl.repeat(None, pl.len())).cast(dtype).alias(name)
        for name, dtype in SCHEMA.items()
    ).select(SCHEMA.names())
    undigested = records.filter(pl.col("parameters_digest").is_null())["parameters"].drop_nulls().unique()
    digested = pl.Series([parameters_digest(text) for text in undigested], dtype=pl.String)
    defaults = DEFAULTS | {"parameters_digest": pl.col("parameters").replace_strict(undigested, digested, default=None)}
    return records.with_columns(pl.col(name).fill_null(value.cast(SCHEMA[name])) for name, value in defaults.items())


def no_records() -> pl.DataFrame:
    return pl.DataFrame(schema=SCHEMA)

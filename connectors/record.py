"""The approval record: one row per action put to one approver. To add a column, declare it in `COLUMNS`."""

from dataclasses import dataclass
from datetime import timedelta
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
# How far apart two systems can date one event: each writes it down at its own moment, and by its own clock.
CLOCKS_DIFFER_BY = timedelta(minutes=5)

Holds = Literal["text", "person", "id", "name", "harmless"]
"""What a column holds, which decides what a pseudonymised view shows of it.

text: free text, or anything else private. It is emptied, and a history that keeps no text leaves it out.
person, id: replaced by a pseudonym.
name: of a gate or a source. It is replaced only if a person's name is in it.
harmless: shown as it is.
"""


@dataclass(frozen=True, eq=False)
class Column:
    dtype: pl.DataType | type[pl.DataType]
    label: str
    meaning: str
    """For the manual, in Markdown."""
    holds: Holds = "text"
    default: pl.Expr | None = None


# Compact JSON and scripts such as Japanese have few spaces, so their length is also counted in bytes.
_LONGEST_WORD_BYTES = 10


def word_count(text: pl.Expr) -> pl.Expr:
    return pl.max_horizontal(text.str.count_matches(r"\S+"), text.str.len_bytes() // _LONGEST_WORD_BYTES)


COLUMNS = {
    "record_id": Column(pl.String, "Record id", "Unique, and the same every time the row is read", "id"),
    "request_id": Column(
        pl.String,
        "Request id",
        "The proposed action. Two signatures on one action share it; asking again is a new request",
        "id",
        default=pl.col("record_id"),
    ),
    "pause_id": Column(pl.String, "Pause id", "LangGraph's interrupt id", "id"),
    "position": Column(pl.Int32, "Position", "Which of that pause's actions this is, from 0", "harmless"),
    "batch_id": Column(pl.String, "Batch id", "Shared by rows that one answer decided together", "id"),
    "source": Column(
        pl.String, "Source", "Where it was read. With pseudonyms, only a `name` from the settings shows", "name"
    ),
    # Merging ranks rows by this, and not by `source`, because a source can be renamed.
    "origin": Column(
        pl.Enum(get_args(Origin)),
        "Origin",
        "The kind of evidence: `log`, `checkpoints` or `recorder`",
        "harmless",
        default=pl.lit("log"),
    ),
    "thread_id": Column(pl.String, "Thread or case", "The run, conversation or case", "id"),
    "gate": Column(pl.String, "Gate", "The tool or action, else the gate node", "name"),
    "channel": Column(
        pl.Enum(get_args(Channel)),
        "Channel",
        "`approval` (policy demanded a signature), `help` (the agent asked) or `detector` (a symptom escalated)",
        "harmless",
        default=pl.lit("approval"),
    ),
    "outcome": Column(
        pl.Enum(get_args(Outcome)),
        "Outcome",
        "`approved`, `edited`, `rejected`, `responded`, `expired`, `pending`, `abandoned`, `bypassed` or `unknown`",
        "harmless",
    ),
    "automatic": Column(
        pl.Boolean, "Whether a program decided", "A rule, bot or timer decided", "harmless", default=pl.lit(False)
    ),
    "approver": Column(pl.String, "Approver", "Who decided", "person"),
    "requester": Column(pl.String, "Who asked", "Who asked for the action", "person"),
    "requested_at": Column(TIME, "When it was requested", "When approval was asked for, in UTC", "harmless"),
    "opened_at": Column(TIME, "When it was opened", "When the request came on the approver's screen", "harmless"),
    "decided_at": Column(TIME, "When it was decided", "When it was answered, or expired", "harmless"),
    "time_precision": Column(
        pl.Enum(get_args(TimePrecision)),
        "Time precision",
        "`second` (or finer), `minute` or `day`",
        "harmless",
        default=pl.lit("second"),
    ),
    "wait_is_upper_bound": Column(
        pl.Boolean,
        "Whether the wait is an upper bound",
        "The times also enclose a node's or tool's run time, or other answers",
        "harmless",
        default=pl.lit(False),
    ),
    "shown": Column(pl.String, "What was shown", "What the approver saw, else the request's payload", "text"),
    "shown_words": Column(
        pl.Int64,
        "Words shown",
        f"The length of `shown` in words. Text with few spaces, such as JSON or Japanese, counts a word for every "
        f"{_LONGEST_WORD_BYTES} bytes",
        "harmless",
        default=word_count(pl.col("shown")),
    ),
    "shown_recorded": Column(
        pl.Boolean,
        "Whether the screen was recorded",
        "False when `shown` is only the payload",
        "harmless",
        default=pl.col("shown").is_not_null() | pl.col("shown_words").is_not_null(),
    ),
    "refusable": Column(
        pl.Boolean,
        "Whether a refusal would show",
        "False where a refusal cannot show, as at a static pause. Such rows stay out of approval rates",
        "harmless",
        default=pl.lit(True),
    ),
    "parameters": Column(pl.String, "The action's details", "The action's arguments, as JSON", "text"),
    # Short arguments could be guessed from their digest, so it is hidden as an id is.
    "parameters_digest": Column(
        pl.String, "Digest of the details", "A digest of `parameters` that ignores the order of keys", "id"
    ),
    "policy_reason": Column(pl.String, "Why it was asked", "Why approval was required", "text"),
    "comment": Column(pl.String, "Approver's comment", "The approver's reason", "text"),
    "on_timeout": Column(
        pl.Enum(get_args(OnTimeout)),
        "What a timeout did",
        "For `expired`: `denied`, `escalated` or `default_applied`",
        "harmless",
    ),
    "executed": Column(
        pl.Boolean, "Whether it ran", "Whether this request then ran; empty when the source cannot tell", "harmless"
    ),
    "planted": Column(
        pl.Boolean,
        "Whether it was a planted test",
        "A known-bad request shown as a test. The mark alone does not stop it from running",
        "harmless",
        default=pl.lit(False),
    ),
}


def columns_holding(*kinds: Holds) -> tuple[str, ...]:
    return tuple(name for name, column in COLUMNS.items() if column.holds in kinds)


SCHEMA = pl.Schema({name: column.dtype for name, column in COLUMNS.items()})
LABELS = {name: column.label for name, column in COLUMNS.items()}
DEFAULTS = {name: column.default for name, column in COLUMNS.items() if column.default is not None}
FREE_TEXT = columns_holding("text")
PEOPLE = columns_holding("person")

TIME_COLUMNS = ("requested_at", "opened_at", "decided_at")

IS_DECISION = (
    (pl.col("channel") == "approval") & ~pl.col("automatic") & ~pl.col("planted") & pl.col("outcome").is_in(ANSWERED)
)

IS_SIGNED = pl.col("outcome").is_in(["approved", "edited"])
# The moment that places a row in a period.
RECORD_TIME = pl.coalesce("decided_at", "requested_at", "opened_at")
IS_INCOMPLETE = pl.any_horizontal(pl.col("record_id", "outcome").is_null(), RECORD_TIME.is_null())


def with_schema(rows: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """The rows with exactly these columns. One that they lack is empty."""
    given = {column.name: column for column in rows}
    return pl.DataFrame(
        given[name].cast(dtype) if name in given else pl.Series(name, dtype=dtype).clear(rows.height)
        for name, dtype in schema.items()
    )


def complete(partial: pl.DataFrame) -> pl.DataFrame:
    """Give typed rows exactly the record's columns, filling what can be derived and what has a default."""
    records = with_schema(partial, SCHEMA)
    defaults = {name: value for name, value in DEFAULTS.items() if records[name].has_nulls()}
    if records["parameters"].count():
        texts = records["parameters"].filter(records["parameters_digest"].is_null()).drop_nulls().unique()
        digests = pl.Series(list(map(parameters_digest, texts)), dtype=pl.String)
        defaults["parameters_digest"] = pl.col("parameters").replace_strict(texts, digests, default=None)
    return records.with_columns(pl.col(name).fill_null(value.cast(SCHEMA[name])) for name, value in defaults.items())


def names_in(records: pl.DataFrame) -> pl.Series:
    """Every person that the records name, once for each time."""
    return pl.concat(records[column] for column in PEOPLE).drop_nulls().alias("name")


def no_records() -> pl.DataFrame:
    return pl.DataFrame(schema=SCHEMA)

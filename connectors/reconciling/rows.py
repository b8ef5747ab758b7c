"""A row: a record as one delivery gave it, with its trace and its place among the others."""

from collections.abc import Mapping, Sequence

import polars as pl

from oversight_health.connectors.action import ACTION_SCHEMA
from oversight_health.connectors.identity.names import folded_name
from oversight_health.connectors.identity.trace import TRACE
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.record import SCHEMA

# What the reader gave. A row with no outcome is a run whose request was not in its source.
AS_READ = pl.Schema({**SCHEMA, **TRACE})

STORED = pl.Schema(
    {
        **AS_READ,
        # The id of the row's record. `record_id` is what the reader made of this row alone.
        "kept_as": pl.String(),
        # Of a record's rows, the one with the highest rank has the last word. As a rule it is the row's `entry`.
        "rank": pl.Int64(),
        "entry": pl.Int64(),
        "import": pl.Int64(),
    }
)
STORED_ACTIONS = pl.Schema({**ACTION_SCHEMA, "entry": pl.Int64(), "import": pl.Int64()})

OUTCOME = pl.col("outcome")
IS_LOG = pl.col("origin") == "log"
IS_RUN = OUTCOME.is_null()
# A request that ran with no answer in one log may have its answer in another.
IS_OPEN = (OUTCOME == "pending") | ((OUTCOME == "bypassed") & pl.col("ran_at").is_not_null())
# A pruned checkpoint makes an answered pause look like this.
IS_VAGUE = (OUTCOME == "unknown") | ((OUTCOME == "abandoned") & (pl.col("origin") != "log"))
IS_PSEUDONYMISED = pl.col("record_id").str.contains("^id-[0-9a-f]{24}$")
# The order in which sources are taken in, so that a record gets its checkpoints' id and its people's real names.
INTAKE_ORDER = (
    pl.when(IS_PSEUDONYMISED)
    .then(2)
    .otherwise(pl.col("origin").replace_strict({"checkpoints": 0, "log": 1, "recorder": 2}))
    .first()
    .fill_null(1)
)
# Each kind of source gives a decision its own id and times. The kind is the row's origin, except that telemetry and
# other frameworks' stores, whose trace names no file, are apart from tables and event logs.
KIND = pl.when(pl.col("part") == "log").then(pl.lit("framework")).otherwise(pl.col("origin").cast(pl.String))
# The id by which another kind of source would know the request.
REQUEST_ID = pl.coalesce("pause_id", "own_request_id", "own_id")
HAS_LEFT = pl.col("left").is_not_null()
STARTED_AT = pl.coalesce("requested_at", "decided_at", "opened_at")
# Seconds within which two times may be one, by the row's precision.
PRECISION_SECONDS = pl.col("time_precision").replace_strict({"second": 1, "minute": 60, "day": 86_400})

Aliases = Mapping[str, Sequence[str]]


def rows_of(reading: Reading) -> pl.DataFrame:
    rows = reading.records.with_columns(reading.traced()).select(AS_READ.names())
    if reading.runs is None or reading.runs.is_empty():
        return rows
    runs = reading.runs.unique("row_key", maintain_order=True).with_columns(record_id="row_key")
    return pl.concat([rows, runs], how="diagonal")


def person(column: str, aliases: Aliases) -> pl.Expr:
    """What is the same for every spelling of one person's name."""
    pairs = pl.DataFrame(
        [(other, name) for name, others in aliases.items() for other in others],
        schema={"other": pl.String, "name": pl.String},
        orient="row",
    ).select(folded_name(pl.all()))
    return folded_name(pl.col(column)).replace(dict(pairs.rows()))


def are_of_one_file(rows: pl.DataFrame) -> bool:
    """Rows of one file are never copies of each other, so comparing them can be skipped."""
    return rows["import"].n_unique() < 2 and rows["part"].n_unique() < 2


def is_shared(key: pl.Expr) -> pl.Expr:
    """Whether another row may have this key. Hashes are several times faster, and a clash only costs a comparison."""
    return key.hash().is_duplicated()

"""Where a record came from, and what its source calls it. Deliveries are matched on this, and the history keeps it."""

import polars as pl

from oversight_health.connectors.identity.digests import DIGEST
from oversight_health.connectors.record import SCHEMA, TIME, with_schema

# Added to an id when another record has the same one.
QUALIFIER = r"~[0-9a-f]{8}$"
# An id such as 17 or REQ-0017 may start again from 1 in the next export.
COUNTED = r"^[^0-9]*([0-9]{2,8}[^0-9]+)*[0-9]{1,9}$"

# The record fills these with a default. A trace leaves them empty where the source is silent.
DEFAULTED = ("channel", "automatic", "refusable", "planted")

TRACE = pl.Schema(
    {
        # The file or sheet, as in "approvals.csv line", and the number there.
        "part": pl.Categorical(),
        "number": pl.UInt32(),
        # A digest of the row's cells. No setting changes it, so it shows a row that is only being read another way.
        "row_key": pl.String(),
        # A checksum of the headings above those cells.
        "headings": pl.UInt32(),
        "own_id": pl.String(),
        "own_request_id": pl.String(),
        # When an event log says that the action ran.
        "ran_at": TIME,
        **{name: SCHEMA[name] for name in DEFAULTED},
    }
)


def trace_of(rows: pl.DataFrame, **columns: pl.Expr | str) -> pl.DataFrame:
    """A trace from those of its columns that the rows have, or that are given."""
    return with_schema(rows.with_columns(**columns), TRACE)


def plain_trace(records: pl.DataFrame) -> pl.DataFrame:
    """For a reader whose record ids are the source's own."""
    return trace_of(
        records, part=pl.col("origin").cast(pl.String), own_id="record_id", planted=pl.when("planted").then(True)
    )


def ids_shown() -> dict[str, pl.Expr]:
    """The source's own ids, as far as finished records still show them. A digest is an id that was worked out."""
    record_id, request_id = (pl.col(name).str.replace(QUALIFIER, "") for name in ("record_id", "request_id"))
    return {
        "own_id": pl.when(~record_id.str.contains(DIGEST)).then(record_id),
        "own_request_id": pl.when(request_id != record_id, pl.col("origin") == "log").then(request_id),
    }

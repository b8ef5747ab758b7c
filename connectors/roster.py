"""The roster: who holds which role, and when."""

import polars as pl

from oversight_health.connectors.settings import ReadSettings

# One row per person, role and term. `capacity` is decisions a day; both dates count as days in the role.
ROSTER_SCHEMA = pl.Schema(
    {
        "approver": pl.String,
        "role": pl.String,
        "team": pl.String,
        "capacity": pl.Float64,
        "valid_from": pl.Date,
        "valid_to": pl.Date,
    }
)


def no_roster() -> pl.DataFrame:
    return pl.DataFrame(schema=ROSTER_SCHEMA)


def read_roster(location: str, settings: ReadSettings) -> pl.DataFrame:
    cells = pl.read_csv(location, infer_schema=False, glob=False)
    cells = cells.with_columns(pl.lit(None, pl.String).alias(c) for c in ROSTER_SCHEMA if c not in cells.columns)
    return (
        cells.with_columns(pl.col("valid_from", "valid_to").str.to_date("%F"))
        .select(ROSTER_SCHEMA.names())
        .cast(ROSTER_SCHEMA)
    )

"""The roster: who holds which role, and when."""

import polars as pl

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

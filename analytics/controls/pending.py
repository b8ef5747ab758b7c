"""The requests that were waiting for an answer when each period ended."""

import polars as pl

from oversight_health.analytics.scope import Scope
from oversight_health.connectors.record import TIME

DAY_SECONDS = 86_400

# Each band's name, and the age in days at which it starts.
AGE_BANDS = {"Under 1 day": 0, "1 to 3 days": 1, "3 to 7 days": 3, "7 to 30 days": 7, "30 days or more": 30}

ASKED_AT = pl.coalesce("requested_at", "opened_at", "decided_at")
IS_PENDING = pl.col("outcome") == "pending"


def pending_at_ends(scope: Scope) -> pl.DataFrame:
    """A row for each period and request that had been asked by its end, and was answered later or never."""
    periods = pl.DataFrame(
        [(period.label, period.end(scope.policy.timezone), scope.end_of(period)) for period in scope.periods],
        schema={"period": pl.String, "end": TIME, "judged_at": TIME},
        orient="row",
    ).sort("end", "period")
    ends = periods["end"]
    kept = ("source", "gate", "channel", "refusable", "record_id")
    rows = scope.records.select(*kept, "planted", "outcome", asked_at=ASKED_AT)
    # With the ends in order, the ones that a request waited through are a range of them.
    first = ends.search_sorted(rows["asked_at"], "right")
    answered = ends.search_sorted(scope.records["decided_at"].fill_null(rows["asked_at"]), "right")
    return (
        rows.with_columns(first=first, stop=pl.when(IS_PENDING).then(periods.height).otherwise(answered))
        .filter(pl.col("first") < pl.col("stop"), ~pl.col("planted"))
        .with_columns(index=pl.int_ranges("first", "stop", dtype=pl.UInt32))
        .explode("index")
        .join(periods.with_row_index(), on="index")
        .sort("index", "asked_at", "record_id")
        .select(
            *("period", *kept, "asked_at"),
            age_seconds=(pl.col("judged_at") - pl.col("asked_at")).dt.total_microseconds() / 1e6,
        )
    )


def age_band() -> pl.Expr:
    names = pl.Series(list(AGE_BANDS), dtype=pl.Enum(list(AGE_BANDS)))
    starts = pl.Series([days * DAY_SECONDS for days in AGE_BANDS.values()], dtype=pl.Float64)
    return pl.lit(names).gather(pl.lit(starts).search_sorted(pl.col("age_seconds").clip(0), "right") - 1)

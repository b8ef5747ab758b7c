"""Failures that an edit at the source would have removed. They stand until someone has reviewed the edit."""

from dataclasses import replace

import polars as pl

from oversight_health.analytics.controls.failures import find_failures
from oversight_health.analytics.scope import Scope, prepare
from oversight_health.connectors.record import SCHEMA

_FAILURE = ("kind", "record_id", "gate", "approver", "day")


def with_held_failures(scope: Scope, earlier: pl.DataFrame | None) -> pl.DataFrame:
    """The records' failures, and those that only their `earlier` versions show, which are marked `is_held`."""
    failures = find_failures(scope).with_columns(is_held=False)
    if earlier is None or earlier.is_empty():
        return failures
    # No check looks beyond a record's request and thread.
    links = (
        pl.col(name).is_in(earlier[name].drop_nulls().implode()) for name in ("record_id", "request_id", "thread_id")
    )
    linked = scope.records.with_row_index("row").filter(pl.any_horizontal(links))
    rows = linked.select("record_id", "row")
    for versions in earlier.with_columns(age=pl.int_range(pl.len()).over("record_id")).partition_by("age"):
        others = linked.join(versions, on="record_id", how="anti")
        then = pl.concat(part.select(SCHEMA.names()) for part in (others, versions))
        found = find_failures(replace(scope, records=prepare(then, scope.policy.timezone, scope.as_of)))
        found = found.drop("row").join(rows, on="record_id").with_columns(case=pl.col("row").min().over("kind", "case"))
        held = found.join(failures, on=_FAILURE, how="anti", nulls_equal=True).with_columns(is_held=True)
        failures = pl.concat([failures, held.select(failures.columns)])
    return failures.sort("day", "kind", "row", "case")

"""For readers that build their records one at a time: the fields that they take, and the reading that they return."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import polars as pl

from oversight_health.connectors.action import ACTION_SCHEMA, complete_actions
from oversight_health.connectors.errors import MappingError
from oversight_health.connectors.identity.digests import quick_digests
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.logs.phrases import quoted
from oversight_health.connectors.logs.skips import Skips
from oversight_health.connectors.reading import Reading, SourceAccount, SourceKind
from oversight_health.connectors.record import RECORD_TIME, SCHEMA, complete
from oversight_health.connectors.source_settings import Source

Row = dict[str, Any]

MAPPABLE = ("approver", "requester", "comment")


def reading_of(
    rows: Sequence[Row], source: Source, kind: SourceKind, skips: Skips, actions: pl.DataFrame, **account: Any
) -> Reading:
    """Where a row has no `shown`, its arguments stand in. `account` holds further fields of the `SourceAccount`."""
    name = source_name(source)
    records = complete(
        pl.from_dicts(rows, SCHEMA).with_columns(
            source=pl.lit(name), shown=pl.coalesce("shown", "parameters"), shown_recorded=pl.col("shown").is_not_null()
        )
    )
    return Reading(
        records,
        SourceAccount(
            name=name,
            kind=kind,
            rows_read=len(rows) + skips.counts.total(),
            records=len(rows),
            skipped=dict(skips.counts),
            first_skipped=tuple(skips.first),
            snapshot_at=None if kind == "telemetry" else records.select(RECORD_TIME.max()).item(),
            **account,
        ),
        actions=actions,
    )


def actions_of(rows: Sequence[Row], source: Source, *, numbered: bool = True) -> pl.DataFrame:
    """A log that holds only a part of each thread cannot say which step a call was, and is not `numbered`."""
    actions = pl.from_dicts(rows, ACTION_SCHEMA).sort("thread_id", "at", maintain_order=True)
    step = pl.when(numbered).then(pl.int_range(pl.len()).over("thread_id"))
    return complete_actions(actions.with_columns(source=pl.lit(source_name(source)), step=step))


def gap(action_id: str, thread_id: str | None, at: datetime) -> Row:
    """It says that calls may be missing. Given a call's own id, it gives way once that call's result is read."""
    return {"action_id": action_id, "kind": "gap", "thread_id": thread_id, "at": at}


def with_gaps(actions: pl.DataFrame, reader: str) -> pl.DataFrame:
    """For a source that never shows every call. Each day of a thread has a gap, so that no period is without one."""
    days = actions.group_by("source", "thread_id", day=pl.col("at").dt.date()).agg(pl.col("at", "step").max())
    id = quick_digests(pl.lit(f"{reader} gap"), pl.col("thread_id"), pl.col("day"))
    gaps = complete_actions(days.with_columns(pl.col("step") + 1, action_id=id, kind=pl.lit("gap")))
    return pl.concat([actions, gaps.sort("action_id")])


def fields_taken(fields: Sequence[str], usual: Mapping[str, str], source: Source, what: str) -> dict[str, str]:
    """The field for each of `MAPPABLE` that has one: the `columns` setting's, else the `usual` one."""
    for column, name in source.columns.items():
        if column not in MAPPABLE or (name and name not in fields):
            raise MappingError(
                f"{source_name(source)} is {what}. Its columns setting can only take "
                f"{', '.join(MAPPABLE)} from {quoted(fields)}. Change or remove columns.{column}.",
                f"columns.{column}",
                fields if column in MAPPABLE else (),
            )
    return {column: name for column, name in {**usual, **source.columns}.items() if name}

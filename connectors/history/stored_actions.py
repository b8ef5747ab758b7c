"""The actions that imports brought. Only a command that shows actions loads them."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl
from sqlalchemy import Connection

from oversight_health.connectors.action import ACTION_SCHEMA, ACTION_TEXT, is_checked_by_arguments, with_digests
from oversight_health.connectors.history.schema import ACTIONS
from oversight_health.connectors.history.store import is_revision_1
from oversight_health.connectors.history.stored_rows import (
    BATCH,
    ISO_TIME,
    as_json,
    body_of,
    damaged,
    read_stored,
    write_stored,
)
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.reconciling.rows import STORED_ACTIONS, no_stored_actions
from oversight_health.connectors.source_settings import Progress

ACTION_AS_JSON = as_json(ACTION_SCHEMA)


def with_actions(connection: Connection, known: Known, progress: Progress) -> Known:
    if is_revision_1(connection):
        return known
    parts = [no_stored_actions(), *read_stored(connection, ACTIONS, _decoded, "actions", progress)]
    return replace(known, actions=pl.concat(parts, rechunk=True))


def append_actions(
    connection: Connection, actions: pl.DataFrame, guarded: Collection[str] | None, progress: Progress
) -> None:
    """Arguments are kept only where a control reads them, and with no `guarded` tools not even there."""
    is_needed = pl.lit(False) if guarded is None else is_checked_by_arguments(guarded)
    columns = {name: pl.col(name) for name in ACTION_SCHEMA} | {
        **{name: pl.when(is_needed).then(name) for name in ACTION_TEXT},
        "at": pl.col("at").dt.strftime(ISO_TIME),
        "call_id": pl.when(pl.col("call_id") != pl.col("action_id")).then("call_id"),
    }
    for start in range(0, actions.height, BATCH):
        progress(f"Writing to the history: {start:,} of {actions.height:,} actions")
        rows = with_digests(actions.slice(start, BATCH)).select("entry", sync="import", body=body_of(columns))
        write_stored(connection, ACTIONS, rows)


def _decoded(entries: tuple[int, ...], imports: tuple[int, ...], bodies: tuple[str, ...]) -> pl.DataFrame:
    try:
        stored = pl.read_ndjson("\n".join(bodies).encode(), schema=ACTION_AS_JSON).with_columns(
            pl.col("at").str.to_datetime(ISO_TIME, time_unit="us"),
            pl.coalesce("call_id", "action_id"),
            pl.Series("entry", entries),
            pl.Series("import", imports),
        )
        return stored.cast(STORED_ACTIONS)
    except pl.exceptions.PolarsError:
        raise damaged(ACTIONS, entries) from None

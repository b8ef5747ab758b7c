"""A history that is named as a source."""

import polars as pl
from sqlalchemy import Connection

from oversight_health.connectors.history.store import revision_of
from oversight_health.connectors.history.stored_rows import known_in
from oversight_health.connectors.identity.trace import ids_shown, trace_of
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.reconciling.merge import HistoryReading, merge
from oversight_health.connectors.source_settings import Progress, ReadSettings, Source


def read_history(connection: Connection, source: Source, settings: ReadSettings, progress: Progress) -> HistoryReading:
    """Its records and actions, each under the source and origin that it was read from."""
    name, aliases = source_name(source), settings.aliases
    revision_of(connection, name)
    known = known_in(connection, name, progress, actions=settings.read_actions)
    merged = merge([], known, aliases)
    trace = trace_of(merged.records, part=pl.col("source"), **ids_shown())
    return HistoryReading(
        merged.records, merged.accounts[0], trace, actions=merged.actions, known=known, aliases=aliases, alone=merged
    )

"""A history that is named as a source."""

import polars as pl
from sqlalchemy import Connection

from oversight_health.connectors.history.store import revision_of
from oversight_health.connectors.history.stored_rows import imports_in, with_rows
from oversight_health.connectors.identity.trace import ids_shown, trace_of
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.reconciling.merge import HistoryReading, merge
from oversight_health.connectors.reconciling.rows import Aliases
from oversight_health.connectors.source_settings import Progress, Source


def read_history(connection: Connection, source: Source, aliases: Aliases, progress: Progress) -> HistoryReading:
    """Its records, each under the source and origin that it was read from."""
    name = source_name(source)
    revision_of(connection, name)
    known = with_rows(connection, imports_in(connection, name), progress)
    merged = merge([], known, aliases)
    trace = trace_of(merged.records, part=pl.col("source"), **ids_shown())
    return HistoryReading(merged.records, merged.accounts[0], trace, known=known, aliases=aliases, alone=merged)

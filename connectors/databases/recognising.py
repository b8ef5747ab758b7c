"""Which reader a database needs: a checkpointer's, a history's, a framework's, or that for a plain table.

The readers load only once there is a database to read. A SQLite checkpointer is read without SQLAlchemy, which takes
as long to load as a thousand threads take to read.
"""

from contextlib import suppress
from pathlib import Path

from oversight_health.connectors.databases.sqlite_file import ChangedDuringReadError, begin_snapshot, open_sqlite
from oversight_health.connectors.locations import is_url
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.source_settings import Progress, ReadSettings, Source

_MOST_RETRIES = 4


def read_database(source: Source, settings: ReadSettings, progress: Progress, bookmark: bytes | None = None) -> Reading:
    """Read again if a SQLite file changes meanwhile, as it can when an agent opens it only for each request."""
    for _ in range(_MOST_RETRIES):
        with suppress(ChangedDuringReadError):
            return _read_snapshot(source, settings, progress, bookmark)
    return _read_snapshot(source, settings, progress, bookmark)


def _read_snapshot(source: Source, settings: ReadSettings, progress: Progress, bookmark: bytes | None) -> Reading:
    from oversight_health.connectors.langgraph.checkpointer import is_checkpointer, read_checkpointer

    is_whole = not (source.table or source.query)
    if is_whole and (path := _sqlite_path(source.location)):
        with open_sqlite(path) as file:
            if is_checkpointer(begin_snapshot(file)):
                return read_checkpointer(file, source, settings, progress, bookmark)
    from sqlalchemy import inspect

    from oversight_health.connectors.databases.opening import reading_snapshot

    with reading_snapshot(source.location) as connection:
        tables = set(inspect(connection).get_table_names() if is_whole else ())
        if is_checkpointer(tables):
            return read_checkpointer(connection, source, settings, progress, bookmark)
        if "oversight_records" in tables:
            from oversight_health.connectors.history.as_source import read_history

            return read_history(connection, source, settings, progress)
        from oversight_health.connectors.adk.confirmations import is_adk, read_adk
        from oversight_health.connectors.airflow.human_input import is_airflow, read_airflow
        from oversight_health.connectors.logs.sql import read_sql

        if is_adk(tables):
            return read_adk(connection, source, settings, progress)
        if is_airflow(tables):
            return read_airflow(connection, tables, source, settings, progress)
        return read_sql(connection, source, settings, progress)


def _sqlite_path(location: str) -> Path | None:
    if not is_url(location):
        return Path(location)
    from oversight_health.connectors.databases.opening import database_url

    url = database_url(location)
    return Path(url.database or "") if url.get_backend_name() == "sqlite" else None

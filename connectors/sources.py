"""From a source's location to the reader for what is there. Kinds are recognised by content, never by file name.

Readers are imported when needed, so that a CSV does not wait for SQLAlchemy or the LangGraph SDK to load.
"""

from contextlib import suppress
from pathlib import Path

from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.locations import is_url
from oversight_health.connectors.logs.errors import MappingError
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.settings import Progress, ReadSettings, Source, require_variables

_SQLITE = b"SQLite format 3\0"
_MOST_RETRIES = 4


def read_source(source: Source, settings: ReadSettings, progress: Progress = lambda _: None) -> Reading:
    """Read one source without changing it. Copies of a record are left for the merge."""
    try:
        return _read(source, settings, progress)
    except MappingError as error:
        error.location = source.location
        raise


def _read(source: Source, settings: ReadSettings, progress: Progress) -> Reading:
    location = require_variables(source.location)
    if location.startswith(("http://", "https://")):
        from oversight_health.connectors.langgraph.server import read_server

        return read_server(source, settings, progress)
    if is_url(location) or is_sqlite(Path(location)):
        return read_database(source, settings, progress)
    from oversight_health.connectors.logs.files import read_files

    return read_files(source, settings, progress)


def is_sqlite(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        # Closing a file drops the locks that SQLite holds on it in this process, which may be the agent's own.
        if any(Path(f"{path.resolve()}-{journal}").exists() for journal in ("wal", "journal")):
            return True
        with path.open("rb") as file:
            return file.read(len(_SQLITE)) == _SQLITE
    except OSError as error:
        raise SourceError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None


def read_database(source: Source, settings: ReadSettings, progress: Progress) -> Reading:
    """An agent that opens its SQLite file for each request holds no lock in between, so a read may need repeating."""
    from oversight_health.connectors.database import ChangedDuringReadError

    for _ in range(_MOST_RETRIES):
        with suppress(ChangedDuringReadError):
            return _read_snapshot(source, settings, progress)
    return _read_snapshot(source, settings, progress)


def _read_snapshot(source: Source, settings: ReadSettings, progress: Progress) -> Reading:
    from sqlalchemy import inspect

    from oversight_health.connectors.database import reading_snapshot

    with reading_snapshot(source.location) as connection:
        tables = set() if source.table or source.query else set(inspect(connection).get_table_names())
        if "checkpoints" in tables and tables & {"writes", "checkpoint_writes"}:
            from oversight_health.connectors.langgraph.checkpointer import read_checkpointer

            return read_checkpointer(connection, source, settings, progress)
        if "oversight_records" in tables:
            from oversight_health.connectors.history.records import read_history

            return read_history(connection, source, progress)
        from oversight_health.connectors.logs.sql import read_table

        return read_table(connection, source, settings, progress)

"""Which reader a database needs: a checkpointer's, a history's, or that for an application's own table.

SQLAlchemy and the readers load only once there is a database to read.
"""

from contextlib import suppress
from pathlib import Path

from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.settings import Progress, ReadSettings, Source

SQLITE_HEADER = b"SQLite format 3\0"
_MOST_RETRIES = 4


def is_sqlite(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        # Closing a file drops the locks that SQLite holds on it in this process, which may be the agent's own.
        if any(Path(f"{path.resolve()}-{journal}").exists() for journal in ("wal", "journal")):
            return True
        with path.open("rb") as file:
            return file.read(len(SQLITE_HEADER)) == SQLITE_HEADER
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
        from oversight_health.connectors.logs.sql import read_sql

        return read_sql(connection, source, settings, progress)

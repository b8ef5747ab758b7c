"""Telling, without reading it, that a file or database is as it was."""

from collections.abc import Hashable
from pathlib import Path

from oversight_health.connectors.errors import OversightError
from oversight_health.connectors.locations import is_url
from oversight_health.connectors.logs.paths import files_at
from oversight_health.connectors.source_settings import require_variables

OUT_OF_REACH = "out of reach"


def stamp_of(location: str) -> Hashable | None:
    """Something that changes whenever what is at a location does. None where only reading it can tell."""
    try:
        location = require_variables(location)
        if location.startswith(("http://", "https://")):
            return None
        return _of_database(location) if is_url(location) else _of_files(location)
    except (OversightError, OSError):
        return OUT_OF_REACH


def _of_files(location: str) -> Hashable:
    files = [file for file in files_at(location).values() if not file.name.endswith("-shm")]
    # SQLite commits to its log, and leaves the database itself alone until much later.
    logs = [log for file in files if (log := Path(f"{file.resolve()}-wal")).exists()]
    return tuple((path, (it := path.stat()).st_size, it.st_mtime_ns, it.st_ino) for path in (*files, *logs))


def _of_database(location: str) -> Hashable | None:
    from oversight_health.connectors.databases.opening import database_url, reading_snapshot

    url = database_url(location)
    if url.get_backend_name() == "sqlite":
        return _of_files(url.database or "")
    if url.get_backend_name() != "postgresql":
        return None
    with reading_snapshot(location) as connection:
        # Redshift and others speak PostgreSQL's protocol without having its functions.
        if not connection.exec_driver_sql("SELECT 1 FROM pg_proc WHERE proname = 'pg_current_snapshot'").first():
            return None
        # Which transactions have ended. It touches no table, and moves with every write to the server.
        return str(connection.exec_driver_sql("SELECT pg_current_snapshot()::text").scalar())

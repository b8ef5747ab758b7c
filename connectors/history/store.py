"""Opening the history: to read it without changing it, or to append to it alone and in one transaction."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, Table, func, inspect, select
from sqlalchemy.exc import OperationalError

from oversight_health.connectors.databases.opening import database_url, explaining_errors, open_engine, reading_snapshot
from oversight_health.connectors.databases.sqlite_file import SQLITE_HEADER
from oversight_health.connectors.errors import SettingsError, SourceError
from oversight_health.connectors.history.bookmarks import Bookmark
from oversight_health.connectors.history.schema import BOOKMARKS, RECORDS, REVISIONS, VERSION
from oversight_health.connectors.locations import safe_name
from oversight_health.connectors.source_settings import Progress, require_variables

WAIT_SECONDS = 600

# The application id in a SQLite history's header, and the key of PostgreSQL's advisory lock.
_MARK = b"OvHe"
_MARK_NUMBER = int.from_bytes(_MARK)


@contextmanager
def reading_history(location: str) -> Iterator[Connection | None]:
    """A read-only snapshot of the history, or None while there is none."""
    file = history_file(location)
    if file and not _header(file):
        yield None
        return
    with reading_snapshot(location) as connection:
        yield connection if revision_of(connection, safe_name(location)) else None


@contextmanager
def writing_history(location: str, progress: Progress = lambda _: None) -> Iterator[Connection]:
    """The only writer's transaction, on a history created or migrated within it. An error leaves nothing written."""
    file = history_file(location)
    # Merely opening another program's SQLite file for writing can change it, so an unmarked one is read first.
    if file and _header(file)[68:72] not in (b"", _MARK):
        with reading_history(location):
            pass
    elif file:
        _create(file)
    with explaining_errors(location, "write to the history"), open_engine(location).connect() as connection:
        deadline = time.monotonic() + WAIT_SECONDS
        while not (_lock_sqlite if file else _lock_postgresql)(connection):
            if time.monotonic() > deadline:
                raise SourceError(
                    f"Another program is still writing to the history {safe_name(location)}. "
                    "Nothing was changed. Try again when it has finished."
                )
            progress("Waiting for another program to finish with the history")
            time.sleep(0.1)
        if revision_of(connection, safe_name(location)) != REVISIONS[-1]:
            _migrate(connection)
        yield connection
        connection.commit()


def history_file(location: str) -> Path | None:
    """The file of a SQLite history, or None for a PostgreSQL one."""
    url = database_url(require_variables(location))
    if url.get_backend_name() == "postgresql":
        return None
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise SettingsError("The history must be a SQLite file or a postgresql:// URL. Change the history's location.")
    return Path(url.database or "")


def revision_of(connection: Connection, name: str) -> str | None:
    """The history's revision, or None in an empty database. Another program's database is refused."""
    tables = set(inspect(connection).get_table_names())
    if not tables:
        return None
    if not {VERSION.name, RECORDS.name} <= tables:
        raise _not_a_history(name)
    revision: str | None = connection.scalar(select(VERSION.c.version_num))
    if revision not in REVISIONS:
        raise SourceError(
            f"The history {name} was written by a newer release of Oversight Health, and was left as it is. "
            "Upgrade oversight-health to use it."
        )
    return revision


def last_entry(connection: Connection, table: Table) -> int:
    return connection.scalar(select(func.max(table.c.entry))) or 0


def is_revision_1(connection: Connection) -> bool:
    """Reading never migrates a history, so readers must handle the first revision's tables too."""
    return bool(connection.scalar(select(VERSION.c.version_num)) == "1")


def bookmarks_in(connection: Connection) -> dict[str, Bookmark]:
    rows = () if is_revision_1(connection) else connection.execute(select(BOOKMARKS))
    return {row.stream: Bookmark(row.valid_for, datetime.fromisoformat(row.compared_at), row.mark) for row in rows}


def keep_bookmark(connection: Connection, stream: str, bookmark: Bookmark | None) -> None:
    connection.execute(BOOKMARKS.delete().where(BOOKMARKS.c.stream == stream))
    if bookmark:
        values = vars(bookmark) | {"stream": stream, "compared_at": bookmark.compared_at.isoformat()}
        connection.execute(BOOKMARKS.insert().values(values))


def _create(file: Path) -> None:
    """Start the file with a header in one write, since an empty file is taken for a history that was lost."""
    with closing(sqlite3.connect(":memory:")) as blank:
        blank.execute(f"PRAGMA application_id = {_MARK_NUMBER}")
        header = blank.serialize()
    try:
        with open(file, "xb", buffering=0, opener=partial(os.open, mode=0o600)) as created:
            try:
                created.write(header)
            except OSError:
                file.unlink()
                raise
    except FileExistsError:
        pass
    except OSError as error:
        raise SourceError(f"Cannot create the history {file}: {error.strerror}. Check the folder.") from None


def _header(file: Path) -> bytes:
    """A SQLite file's header, which is empty if there is no file, and unmarked while it is in use."""
    if file.is_file() and not file.stat().st_size:
        raise SourceError(
            f"The history {file.name} is an empty file, so what it held is lost, and it was left as it is. "
            "Restore it from a backup. To start a new history instead, delete the file."
        )
    # Closing a file drops this process's locks on it, and another thread of the dashboard may be writing a review.
    if file.is_file() and Path(f"{file.resolve()}-wal").exists():
        return SQLITE_HEADER.ljust(100, b"\0")
    try:
        with file.open("rb") as opened:
            header = opened.read(100)
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise SourceError(f"Cannot open the history {file}: {error.strerror}. Check the path.") from None
    if header and not (header.startswith(SQLITE_HEADER) and len(header) == 100):
        raise _not_a_history(file.name)
    return header


def _not_a_history(name: str) -> SourceError:
    return SourceError(
        f"{name} holds something other than a history, and was left as it is. "
        "Give the history a new file, or an empty database or schema of its own."
    )


def _lock_sqlite(connection: Connection) -> bool:
    # SQLite's own waiting cannot be stopped with Ctrl-C, so it is kept short and repeated.
    connection.exec_driver_sql("PRAGMA busy_timeout = 200")
    try:
        if not connection.exec_driver_sql("PRAGMA application_id").scalar():
            connection.exec_driver_sql(f"PRAGMA application_id = {_MARK_NUMBER}")
        # With a write-ahead log, readers go on during a sync, and after a killed one they have nothing to roll back.
        connection.exec_driver_sql("PRAGMA journal_mode = WAL").all()
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    except OperationalError as error:
        if "database is locked" not in str(error.orig):
            raise
        return False
    return True


def _lock_postgresql(connection: Connection) -> bool:
    # At any stricter level, the transaction would not see what the previous holder of the lock wrote.
    connection.rollback()
    connection.execution_options(isolation_level="READ COMMITTED")
    return bool(connection.scalar(select(func.pg_try_advisory_xact_lock(_MARK_NUMBER))))


def _migrate(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(config, "head")

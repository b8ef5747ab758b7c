"""Opening a SQLite file without changing it or blocking the program that writes to it."""

import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from oversight_health.connectors.databases.explanations import explanation
from oversight_health.connectors.errors import SourceError

_LOCK_SECONDS = 10

SQLITE_HEADER = b"SQLite format 3\0"


class ChangedDuringReadError(SourceError):
    """A SQLite file that no program had open was written to while it was being read."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"Cannot read {path.name}: it changed during the read. Run the command again, or read a copy made with "
            f'sqlite3 {path.name} ".backup copy.sqlite".'
        )


@contextmanager
def open_sqlite(given: Path) -> Iterator[sqlite3.Connection]:
    """A read-only connection. Database errors become `SourceError`."""
    try:
        with ExitStack() as stack:
            try:
                uri = _read_only_uri(given.resolve(), stack)
            except FileNotFoundError:
                raise SourceError(f"Cannot read {given}: there is no such file. Check the path.") from None
            except OSError as error:
                raise SourceError(
                    f"Cannot read {given}: {error.strerror}. Check the path and its permissions."
                ) from None
            file = sqlite3.connect(uri, uri=True, timeout=_LOCK_SECONDS, isolation_level=None, check_same_thread=False)
            stack.enter_context(closing(file)).execute("PRAGMA query_only = ON")
            yield file
    except sqlite3.Error as error:
        raise SourceError(f"Cannot read {given.name}: {explanation(str(error))}") from None


def begin_snapshot(file: sqlite3.Connection) -> set[str]:
    """Keep to the database as it stands now, and give the names of its tables."""
    file.execute("BEGIN")
    # The snapshot starts at the first read, not at BEGIN.
    return {name for (name,) in file.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def _read_only_uri(path: Path, stack: ExitStack) -> str:
    """A URI that leaves no file behind. In WAL mode even a read-only connection creates any -wal or -shm file it
    misses."""
    log, index = (path.with_name(f"{path.name}-{ending}") for ending in ("wal", "shm"))
    options = "mode=ro"
    # Opening and closing the file here would drop this process's locks on it. A log means that an agent may hold some,
    # so the header is read only when there is no log.
    if not log.exists():
        with path.open("rb") as file:
            in_wal_mode = file.read(20)[18:] == b"\2\2"
        if in_wal_mode:
            stack.enter_context(_staying_unchanged(path))
            options += "&immutable=1"
    elif not index.exists():
        folder = Path(stack.enter_context(TemporaryDirectory()))
        with _staying_unchanged(path):
            try:
                shutil.copyfile(log, folder / log.name)
            except FileNotFoundError:
                # The agent closed the database during the copy: SQLite removes the index and then the log.
                raise ChangedDuringReadError(path) from None
            path = shutil.copyfile(path, folder / path.name)
    # SQLite takes no host in a URI, so a Windows network path goes after an empty one.
    return re.sub(r"^file://(?!/)", "file:////", path.as_uri()) + f"?{options}"


@contextmanager
def _staying_unchanged(path: Path) -> Iterator[None]:
    """Raise `ChangedDuringReadError` if the file is written to meanwhile. This stands in for SQLite's locks."""
    before = _version(path)
    try:
        yield
    except Exception:
        # A read that overlapped a write can raise anything, so the error counts only if the file is unchanged.
        if _version(path) == before:
            raise
    if _version(path) != before:
        raise ChangedDuringReadError(path)


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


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

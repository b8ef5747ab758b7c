"""Opening a database without changing it, and saying what went wrong without giving away its password."""

import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote, quote_plus

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, NoSuchModuleError, SQLAlchemyError

from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.locations import is_url, safe_name

CONNECT_SECONDS = 10

_SECRET_OPTION = re.compile(r"pass|pwd|secret|token|key|odbc_connect", re.IGNORECASE)
_QUERY = re.compile(r"(?=\?\w+=)")
_PASSWORD = re.compile(r"^([^:/]+://[^:/]*:)(.*)@", re.DOTALL)

# What drivers say, and what to tell the user instead. The first match wins.
_EXPLANATIONS = {
    r"authentication failed|no password supplied|access denied for user|login failed|role .* does not exist": (
        "the server did not accept the user name and password. Check both in the URL."
    ),
    r"database .* does not exist|unknown database": (
        "the server has no database of that name. Check the name at the end of the URL."
    ),
    r"permission denied|pg_hba\.conf": "permission was denied. Ask its owner to give this user access to its tables.",
    r"not a database|malformed|disk i/o error": (
        "the file is damaged, or is not a SQLite database. Try a fresh copy, together with its -wal file if it has one."
    ),
    r"unable to open database": "the file cannot be opened. Check that you have access to it and to its folder.",
    r"database is locked": "another program has locked it. Try again when that program has finished.",
    r"disk is full|no space left": "the disk is full. Free some space and try again.",
    r"invalid connection option|invalid \w+ value": "an option in the URL is not understood. Check its query.",
    r"connection refused|timeout expired|timed out|resolve host|translate host|unreachable|no route|can't connect": (
        "the server cannot be reached. Check the host and port, and that the server is running."
    ),
    r"terminating connection|closed the connection|connection is (lost|closed)|lost connection|consuming input": (
        "the connection was lost part of the way through. Check the server and run the command again."
    ),
    # Whatever else a driver says while connecting can repeat any part of the URL.
    r"connection (failed|is bad)": "the server refused the connection. Check the URL and its SSL options.",
}


class ChangedDuringReadError(SourceError):
    """A SQLite file that no program had open was written to while it was being read."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"Cannot read {path.name}: it changed during the read. Run the command again, or read a copy made with "
            f'sqlite3 {path.name} ".backup copy.sqlite".'
        )


def database_url(location: str) -> URL:
    """The URL for a SQLite path, or for a URL as people write it. Its text hides the password but not the query."""
    if not is_url(location):
        return URL.create("sqlite", database=location)
    # SQLAlchemy would take whatever follows an unescaped "@" in a password for the host.
    address, *query = _QUERY.split(location.strip(), maxsplit=1)
    address = _PASSWORD.sub(lambda found: f"{found[1]}{found[2].replace('@', '%40')}@", address)
    try:
        url = make_url(address + "".join(query).replace("@", "%40"))
    except (ArgumentError, ValueError):
        raise SourceError(
            "A database URL cannot be understood. Write it as postgresql://user:password@host:5432/database, "
            "with any special characters in the password percent-encoded."
        ) from None
    # An application's own URL often names a driver that is asynchronous, or is not installed here.
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite":
        return URL.create("sqlite", database=(url.database or "").removeprefix("file:"))
    return url


def open_engine(location: str) -> Engine:
    """An engine that keeps no connections and does not wait long for a server. Use it inside `explaining_errors`."""
    url = database_url(location)
    if url.get_backend_name() in ("postgresql", "mysql", "mariadb") and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": str(CONNECT_SECONDS)})
    try:
        return create_engine(url, poolclass=NullPool, hide_parameters=True)
    except (NoSuchModuleError, ImportError) as error:
        package = getattr(error, "name", None) or f"the SQLAlchemy driver for {url.get_backend_name()}"
        raise SourceError(
            f"Cannot open {safe_name(location)}: its driver is not installed. "
            f"Check how the URL starts, or install {package} beside this program."
        ) from None
    except (ValueError, TypeError):
        raise SourceError(f"Cannot open {safe_name(location)}: check the options in its URL.") from None


@contextmanager
def explaining_errors(location: str, doing: str = "read") -> Iterator[None]:
    """Turn any database error into one `SourceError`, which starts "Cannot {doing} {name}" and holds no secret."""
    try:
        yield
    except (SQLAlchemyError, sqlite3.Error) as error:
        raise SourceError(f"Cannot {doing} {safe_name(location)}: {_explanation(error, location)}") from None


@contextmanager
def reading_snapshot(location: str) -> Iterator[Connection]:
    """A read-only connection that sees the database as it stood at one moment. Database errors become `SourceError`."""
    url = database_url(location)
    with explaining_errors(location):
        if url.get_backend_name() == "sqlite":
            with _sqlite_snapshot(Path(url.database or "")) as connection:
                yield connection
            return
        with open_engine(location).connect() as connection:
            if url.get_backend_name() == "postgresql":
                connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
            elif url.get_backend_name() in ("mysql", "mariadb"):
                connection.exec_driver_sql("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
            yield connection


@contextmanager
def _sqlite_snapshot(given: Path) -> Iterator[Connection]:
    with ExitStack() as stack:
        try:
            uri = _read_only_uri(given.resolve(), stack)
        except FileNotFoundError:
            raise SourceError(f"Cannot read {given}: there is no such file. Check the path.") from None
        except OSError as error:
            raise SourceError(f"Cannot read {given}: {error.strerror}. Check the path and its permissions.") from None
        engine = create_engine(
            "sqlite://",
            creator=lambda: sqlite3.connect(
                uri, uri=True, timeout=CONNECT_SECONDS, isolation_level=None, check_same_thread=False
            ),
            poolclass=NullPool,
        )
        connection = stack.enter_context(engine.connect())
        connection.exec_driver_sql("PRAGMA query_only = ON")
        connection.exec_driver_sql("BEGIN")
        # The snapshot starts at the first read, not at BEGIN.
        connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").all()
        yield connection


def _read_only_uri(path: Path, stack: ExitStack) -> str:
    """In WAL mode even a read-only connection creates the -wal and -shm files it misses, and leaves them behind."""
    log, index = (path.with_name(f"{path.name}-{ending}") for ending in ("wal", "shm"))
    options = "mode=ro"
    # Closing a file drops every lock this process has on it, so one that an agent may have open is left to SQLite.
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
                # An agent that closes the file removes the index first, and then the log.
                raise ChangedDuringReadError(path) from None
            path = shutil.copyfile(path, folder / path.name)
    # SQLite takes no host in a URI, so a Windows network path goes after an empty one.
    return re.sub(r"^file://(?!/)", "file:////", path.as_uri()) + f"?{options}"


@contextmanager
def _staying_unchanged(path: Path) -> Iterator[None]:
    """Stand in for the locks of a file that no program had open."""
    before = _version(path)
    try:
        yield
    except Exception:
        # Pages from before and after a write can fail in any way.
        if _version(path) == before:
            raise
    if _version(path) != before:
        raise ChangedDuringReadError(path)


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


def _explanation(error: Exception, location: str) -> str:
    said = str(getattr(error, "orig", None) or error)
    for pattern, explanation in _EXPLANATIONS.items():
        if re.search(pattern, said, re.IGNORECASE):
            return explanation
    url = database_url(location)
    options = [
        value for name, values in url.normalized_query.items() if _SECRET_OPTION.search(name) for value in values
    ]
    for secret in filter(None, (url.password, *options)):
        for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
            said = said.replace(spelling, "***")
    first_line = said.strip().partition("\n")[0]
    return f'the database said "{first_line}". Check the location, and any table or query set for it.'

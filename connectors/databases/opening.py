"""Opening a database without changing it, and saying what went wrong without giving away its password."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, NoSuchModuleError, SQLAlchemyError

from oversight_health.connectors.databases.explanations import explanation
from oversight_health.connectors.databases.sqlite_file import begin_snapshot, open_sqlite
from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.locations import is_url, safe_name

CONNECT_SECONDS = 10
MYSQL = ("mysql", "mariadb")

# The drivers that serve as well as PyMySQL, and their modules.
_MYSQL_MODULES = {"": "MySQLdb", "mysqldb": "MySQLdb", "mysqlconnector": "mysql", "mariadbconnector": "mariadb"}
_KINDS = ("postgresql", "sqlite", "mssql", "oracle", "duckdb", *MYSQL)
_SECRET_OPTION = re.compile(r"pass|pwd|secret|token|key|odbc_connect", re.IGNORECASE)
_QUERY = re.compile(r"(?=\?\w+=)")
_PASSWORD = re.compile(r"^([^:/]+://[^:/]*:)(.*)@", re.DOTALL)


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
    if url.get_backend_name() in MYSQL and not _has_mysql_driver(url.drivername.partition("+")[2]):
        return url.set(drivername=f"{url.get_backend_name()}+pymysql")
    if url.get_backend_name() == "sqlite":
        return URL.create("sqlite", database=(url.database or "").removeprefix("file:"))
    return url


def _has_mysql_driver(driver: str) -> bool:
    return driver in _MYSQL_MODULES and find_spec(_MYSQL_MODULES[driver]) is not None


def open_engine(location: str) -> Engine:
    """An engine that keeps no connections and does not wait long for a server. Use it inside `explaining_errors`."""
    url = database_url(location)
    if url.get_backend_name() in ("postgresql", *MYSQL) and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": str(CONNECT_SECONDS)})
    # DuckDB would create a file that is missing, and write to one that is there.
    options = {"read_only": True} if url.get_backend_name() == "duckdb" else {}
    try:
        if url.get_dialect().is_async:
            raise SourceError(
                f"Cannot open {safe_name(location)}: its driver is asynchronous. "
                f"Start the URL with {url.get_backend_name()}:// instead."
            )
        return create_engine(url, poolclass=NullPool, hide_parameters=True, connect_args=options)
    except NoSuchModuleError:
        raise SourceError(f"Cannot open {safe_name(location)}: {_unknown_kind(url)}") from None
    except ImportError as error:
        raise SourceError(
            f"Cannot open {safe_name(location)}: its driver is not installed. "
            f"Check how the URL starts, or install {error.name} beside this program."
        ) from None
    except (ValueError, TypeError):
        raise SourceError(f"Cannot open {safe_name(location)}: check the options in its URL.") from None


def _unknown_kind(url: URL) -> str:
    nearest = get_close_matches(url.get_backend_name().lower(), _KINDS, n=1, cutoff=0.7)
    if nearest and nearest[0] != url.drivername:
        return f"no driver is called {url.drivername}. Start the URL with {nearest[0]}:// instead."
    package = "duckdb-engine" if url.drivername == "duckdb" else f"the SQLAlchemy driver for {url.drivername}"
    return f"its driver is not installed. Check how the URL starts, or install {package} beside this program."


@contextmanager
def explaining_errors(location: str, doing: str = "read") -> Iterator[None]:
    """Turn any database error into one `SourceError`, which starts "Cannot {doing} {name}" and holds no secret."""
    try:
        yield
    except (SQLAlchemyError, sqlite3.Error) as error:
        why = explanation(str(getattr(error, "orig", None) or error), _secrets(database_url(location)))
        raise SourceError(f"Cannot {doing} {safe_name(location)}: {why}") from None


@contextmanager
def reading_snapshot(location: str) -> Iterator[Connection]:
    """A read-only connection that sees the database as it stood at one moment. Database errors become `SourceError`."""
    url = database_url(location)
    with explaining_errors(location):
        if url.get_backend_name() == "sqlite":
            with (
                open_sqlite(Path(url.database or "")) as file,
                create_engine("sqlite://", creator=lambda: file, poolclass=NullPool).connect() as connection,
            ):
                # SQLAlchemy rolls a new connection back, which would end a snapshot begun any earlier.
                begin_snapshot(file)
                yield connection
            return
        with open_engine(location).connect() as connection:
            if url.get_backend_name() == "postgresql":
                connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
            elif url.get_backend_name() in MYSQL:
                connection.exec_driver_sql("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
            yield connection


def _secrets(url: URL) -> list[str]:
    options = [
        value for name, values in url.normalized_query.items() if _SECRET_OPTION.search(name) for value in values
    ]
    return [secret for secret in (url.password, *options) if secret]

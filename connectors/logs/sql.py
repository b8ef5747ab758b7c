"""A table or query in an application's own database."""

import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from datetime import UTC, datetime
from typing import Any

import polars as pl
from sqlalchemy import Connection, CursorResult, inspect, select, table, text
from sqlalchemy.exc import SQLAlchemyError

from oversight_health.connectors.accounting import amended, quoted
from oversight_health.connectors.databases.opening import MYSQL
from oversight_health.connectors.errors import MappingError, NoApprovalsError, SettingsError
from oversight_health.connectors.locations import safe_name, source_name
from oversight_health.connectors.logs.formats.json_files import with_nested_fields
from oversight_health.connectors.logs.records.assembly import read_tables
from oversight_health.connectors.logs.roles.recognition import recognise
from oversight_health.connectors.logs.table import Table, as_text, distinct_headings, numbered
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.record import RECORD_TIME
from oversight_health.connectors.source_settings import Progress, ReadSettings, Source

_BATCH = 20_000
_TRIAL_ROWS = 2000
_QUERY = re.compile(r"(\s|--[^\n]*\n|/\*.*?\*/|\()*+(select|with)\b", re.IGNORECASE | re.DOTALL)

# By the type codes of MySQL's protocol: TIMESTAMP, TIME and BIT.
_FROM_MYSQL: dict[int, Callable[[Any], object]] = {
    7: lambda value: value.replace(tzinfo=UTC) if isinstance(value, datetime) else value,
    11: str,
    16: lambda value: int.from_bytes(value) if isinstance(value, bytes) else value,
}


def read_sql(connection: Connection, source: Source, settings: ReadSettings, progress: Progress) -> Reading:
    """Read the source's `query`, else its `table`, else the one table that looks like approvals."""
    source, others = settings.with_defaults(source), list[str]()
    _prepare(connection)
    streaming = {"stream_results": True, "no_parameters": True}
    if source.query:
        if source.table or not _QUERY.match(source.query):
            raise SettingsError(f"The query for {source_name(source)} must be one SELECT, with no table set beside it.")
        result = connection.exec_driver_sql(source.query.strip().rstrip(";"), execution_options=streaming)
        rows = _fetch(result, f"the query on {source_name(source)}", source, progress)
    else:
        name, *others = [_named_table(connection, source)] if source.table else _likely_tables(connection, source)
        rows = _rows_of(connection, name, source, progress)
    reading, unread = read_tables([rows], source)
    if reading is None:
        raise unread[0][1]
    passed_over = (
        f"read {rows.name}, but not {quoted(others)}, which could also hold approvals. "
        'To read one, add a [[sources]] entry with table = "..." to oversight.toml.'
    )
    newest = reading.records.select(RECORD_TIME.max()).item()
    return amended(reading, [passed_over] if others else [], snapshot_at=newest)


def _rows_of(connection: Connection, name: str, source: Source, progress: Progress, most: int | None = None) -> Table:
    schema, _, plain = ("", "", name) if name in _names(connection) else name.rpartition(".")
    # Selecting "*" keeps SQLAlchemy from converting values by their declared types, which SQLite does not enforce.
    statement = select(text("*")).select_from(table(plain, schema=schema or None)).limit(most)
    result = connection.execute(statement, execution_options={"stream_results": True})
    return _fetch(result, f"{safe_name(source.location)} table {name}", source, progress)


def _fetch(result: CursorResult[*tuple[object, ...]], name: str, source: Source, progress: Progress) -> Table:
    headings = distinct_headings(result.keys())
    batches = [pl.DataFrame(schema=dict.fromkeys(headings, pl.String))]
    dialect, types = result.dialect.name, [column[1] for column in result.cursor.description]
    for rows in result.partitions(_BATCH):
        columns = zip(headings, zip(*rows, strict=True), types, strict=True)
        batches.append(
            pl.DataFrame({name: as_text(converted(values, dialect, code)) for name, values, code in columns})
        )
        progress(f"Reading {name}: {sum(map(len, batches)):,} rows")
    cells = pl.concat(batches)
    places = numbered(f"{name} row", pl.int_range(cells.height, eager=True) + 1)
    return with_nested_fields(Table(name, cells, places), list(source.columns.values()))


def _names(connection: Connection, schema: str | None = None) -> list[str]:
    inspector = inspect(connection)
    views = inspector.get_view_names(schema)
    if connection.dialect.name == "postgresql":
        views += inspector.get_materialized_view_names(schema)
    return sorted({*inspector.get_table_names(schema), *views})


def _named_table(connection: Connection, source: Source) -> str:
    wanted, names = str(source.table), _names(connection)
    schema = wanted.rpartition(".")[0]
    if schema and wanted not in names and schema in inspect(connection).get_schema_names():
        names = [f"{schema}.{name}" for name in _names(connection, schema)]
    for name in sorted(names, key=lambda name: name != wanted):
        if name.casefold() == wanted.casefold():
            return name
    raise MappingError(f'{source_name(source)} has no table "{wanted}". {_tables_are(names)}', "table", names)


def _likely_tables(connection: Connection, source: Source) -> list[str]:
    """The table to read, then any others that look less like approvals. A tie is for the user to settle."""
    names = inspect(connection).get_table_names()
    likeness = {name: _likeness(connection, name, source) for name in sorted(names)}
    likely = sorted(filter(likeness.get, likeness), key=lambda name: -likeness[name])
    if not likely:
        names = _names(connection)
        raise NoApprovalsError(
            f"{safe_name(source.location)} is not a LangGraph checkpointer's database, and no table in it looks like "
            f'approvals. {_tables_are(names)} If one holds approvals, add table = "..." to its [[sources]] entry in '
            "oversight.toml.",
            "table",
            names,
        )
    if len(likely) > 1 and likeness[likely[0]] == likeness[likely[1]]:
        raise MappingError(
            f"Several tables in {safe_name(source.location)} could hold the approvals: {quoted(likely)}. "
            f'To choose, add table = "{likely[0]}" to its [[sources]] entry in oversight.toml, one entry for each.',
            "table",
            likely,
        )
    return likely


def _likeness(connection: Connection, name: str, source: Source) -> int:
    """0 for a table that holds no approvals; more for one that has rows, and for each further sign."""
    try:
        # Only PostgreSQL needs a savepoint to go on after a refusal, and DuckDB has none.
        with connection.begin_nested() if connection.dialect.name == "postgresql" else nullcontext():
            rows = _rows_of(connection, name, source, lambda _: None, _TRIAL_ROWS)
    except SQLAlchemyError:
        if connection.invalidated:
            raise
        # A user made for this tool is often allowed to read only the approvals.
        return 0
    try:
        layout = recognise(rows, source)
    except NoApprovalsError:
        return 0
    except MappingError as error:
        if error.setting == "columns.outcome":
            return 1
        return 5 if "approval" in name.lower() else 4
    signs = (
        layout.has("approver", "actor"),
        layout.has("requested_at") and layout.has("decided_at"),
        "approval" in name.lower(),
    )
    return 1 if rows.cells.is_empty() else 2 + sum(signs)


def _tables_are(names: Sequence[str]) -> str:
    return f"Its tables are {quoted(names)}." if names else "It has no tables."


def _prepare(connection: Connection) -> None:
    """Have this connection hand over times in a form that can be read. The database is not changed."""
    if connection.dialect.name in MYSQL:
        # A TIMESTAMP is a moment, but arrives in the connection's zone with no offset.
        connection.exec_driver_sql("SET time_zone = '+00:00'")
    elif connection.dialect.name == "postgresql":
        _read_infinity_as_empty(connection.connection.driver_connection)


def converted(values: Sequence[Any], dialect: str, type_code: Any) -> Sequence[Any]:
    """One column's values, with those that MySQL's driver gives in a misleading form put right."""
    convert = _FROM_MYSQL.get(type_code) if dialect in MYSQL else None
    return [None if value is None else convert(value) for value in values] if convert else values


def _read_infinity_as_empty(connection: Any) -> None:
    """Read `infinity`, which is PostgreSQL's word for "never" and has no Python value, as empty."""
    from psycopg import adapters
    from psycopg.abc import AdaptContext, Buffer
    from psycopg.adapt import Loader
    from psycopg.pq import Format

    class Finite(Loader):
        def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
            super().__init__(oid, context)
            usual: Any = adapters.get_loader(oid, Format.TEXT)
            self._usual = usual(oid, context)

        def load(self, data: Buffer) -> Any:
            return None if bytes(data).endswith(b"infinity") else self._usual.load(data)

    for name in ("date", "timestamp", "timestamptz", "interval"):
        connection.adapters.register_loader(name, Finite)

"""The history's records. Each version is one row, and a record's current version is the one that nothing replaces."""

from datetime import datetime

import polars as pl
from sqlalchemy import Connection, exists, func, select
from sqlalchemy.exc import DBAPIError

from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.history.store import last_entry, revision_of
from oversight_health.connectors.history.tables import RECORDS, SYNCS
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.reading import Reading, SourceAccount
from oversight_health.connectors.record import SCHEMA, TIME, TIME_COLUMNS, complete
from oversight_health.connectors.settings import Progress, Source

_BATCH = 20_000
# Polars parses ".%6f" several times quicker than "%.6f", which is the same text.
_ISO_TIME = "%Y-%m-%dT%H:%M:%S.%6fZ"
_STORED = {name: pl.String if dtype == TIME or isinstance(dtype, pl.Enum) else dtype for name, dtype in SCHEMA.items()}


def read_history(connection: Connection, source: Source, progress: Progress) -> Reading:
    """The current version of every record, each under the source and origin it was first read from."""
    name = source_name(source)
    revision_of(connection, name)
    records = current_records(connection, progress).drop("entry")
    synced = connection.scalar(select(SYNCS.c.written_at).order_by(SYNCS.c.entry.desc()).limit(1))
    changed = connection.scalar(
        select(func.count()).where(RECORDS.c.replaces.is_not(None), RECORDS.c.changed.is_not(None))
    )
    warning = (
        f"{changed:,} {'decision was' if changed == 1 else 'decisions were'} changed at the source after being kept "
        "(outcome, approver or time). The figures use the later version, and the history holds both. "
        "List them with `oversight sync --changes`."
    )
    account = SourceAccount(
        name=name,
        kind="history",
        rows_read=records.height,
        records=records.height,
        warnings=(warning,) if changed else (),
        snapshot_at=datetime.fromisoformat(synced) if synced else None,
    )
    return Reading(records, account)


def current_records(connection: Connection, progress: Progress) -> pl.DataFrame:
    """The records, each with the `entry` that holds it."""
    later = RECORDS.alias()
    query = select(RECORDS.c.entry, RECORDS.c.body).where(~exists().where(later.c.replaces == RECORDS.c.entry))
    parts = [_decoded([], [])]
    with connection.execute(query.order_by(RECORDS.c.entry), execution_options={"yield_per": _BATCH}) as result:
        for rows in result.partitions():
            parts.append(_decoded([row[0] for row in rows], [row[1] for row in rows]))
            progress(f"Reading the history: {sum(map(len, parts)):,} records")
    return pl.concat(parts, rechunk=True)


def changed_decisions(connection: Connection) -> pl.DataFrame:
    """Each version that was `changed` at its source, with `seen_at` and the version it replaced as the struct `was`."""
    earlier = RECORDS.alias()
    rows = connection.execute(
        select(RECORDS.c.entry, RECORDS.c.body, earlier.c.body.label("was"), RECORDS.c.changed, SYNCS.c.written_at)
        .join_from(RECORDS, earlier, earlier.c.entry == RECORDS.c.replaces)
        .join(SYNCS, SYNCS.c.entry == RECORDS.c.sync)
        .where(RECORDS.c.changed.is_not(None))
        .order_by(RECORDS.c.entry)
    ).all()
    entries = [row.entry for row in rows]
    return _decoded(entries, [row.body for row in rows]).with_columns(
        was=_decoded(entries, [row.was for row in rows]).to_struct(),
        changed=pl.Series([row.changed for row in rows], dtype=pl.String),
        seen_at=pl.Series([datetime.fromisoformat(row.written_at) for row in rows], dtype=TIME),
    )


def append_records(connection: Connection, versions: pl.DataFrame, sync: int, progress: Progress) -> None:
    """Write records that also have the columns `replaces` and `changed`."""
    first = last_entry(connection, RECORDS) + 1
    body = pl.struct(pl.col(name).dt.strftime(_ISO_TIME) if name in TIME_COLUMNS else name for name in SCHEMA)
    write = _insert if connection.dialect.name == "sqlite" else _copy
    for start in range(0, versions.height, _BATCH):
        progress(f"Writing to the history: {start:,} of {versions.height:,} records")
        rows = versions.slice(start, _BATCH).select(
            entry=pl.int_range(pl.len()) + first + start,
            sync=pl.lit(sync),
            replaces="replaces",
            changed="changed",
            # Blanks are left out. Within a text every quote is escaped, so this can match nothing there.
            body=body.struct.json_encode().str.replace_all(r',"\w+":null', ""),
        )
        write(connection, rows)


def _insert(connection: Connection, rows: pl.DataFrame) -> None:
    statement = f"INSERT INTO {RECORDS.name} ({', '.join(rows.columns)}) VALUES ({', '.join('?' * rows.width)})"
    connection.exec_driver_sql(statement, rows.rows())


def _copy(connection: Connection, rows: pl.DataFrame) -> None:
    """SQLAlchemy has no COPY, which is several times quicker than its inserts."""
    import psycopg

    statement = f"COPY {RECORDS.name} ({', '.join(rows.columns)}) FROM STDIN (FORMAT csv)"
    try:
        with connection.connection.cursor() as cursor, cursor.copy(statement) as copy:  # type: ignore[attr-defined]
            copy.write(rows.write_csv(include_header=False))
    except psycopg.Error as error:
        raise DBAPIError(None, None, error) from None


def _decoded(entries: list[int], bodies: list[str]) -> pl.DataFrame:
    try:
        stored = pl.read_ndjson("\n".join(bodies).encode(), schema=_STORED) if bodies else pl.DataFrame(schema=_STORED)
        records = complete(stored.with_columns(pl.col(TIME_COLUMNS).str.to_datetime(_ISO_TIME, time_unit="us")))
        return records.with_columns(entry=pl.Series(entries, dtype=pl.Int64))
    except pl.exceptions.PolarsError:
        raise SourceError(
            f"The history holds a damaged record between entries {entries[0]:,} and {entries[-1]:,} "
            f"of {RECORDS.name}. Restore it from a backup."
        ) from None

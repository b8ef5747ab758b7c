"""The rows that imports brought, and all that a history knows."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl
from sqlalchemy import Connection, Table, select
from sqlalchemy.exc import DBAPIError

from oversight_health.connectors.action import ACTION_TEXT
from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.history.journal import dated_entries, entries_of
from oversight_health.connectors.history.schema import ACTIONS, RECORDS
from oversight_health.connectors.history.store import is_revision_1
from oversight_health.connectors.identity.trace import DEFAULTED, ids_shown
from oversight_health.connectors.reconciling.erased import Erased, Erasure
from oversight_health.connectors.reconciling.imports import ChangeReview, Import, Withdrawal
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.reconciling.rows import AS_READ, STORED, no_rows
from oversight_health.connectors.record import DEFAULTS, FREE_TEXT, TIME
from oversight_health.connectors.source_settings import Progress

BATCH = 20_000
# Polars parses ".%6f" several times quicker than "%.6f", which is the same text.
ISO_TIME = "%Y-%m-%dT%H:%M:%S.%6fZ"
# The id comes first, because blanks and text are removed along with the comma before them.
_BODY = {name: STORED[name] for name in ("record_id", *AS_READ, "kept_as", "rank")}
TIMES = [name for name, dtype in _BODY.items() if dtype == TIME]
# Left out of a body where they only repeat the other column.
_USUALLY = {"kept_as": "record_id", "rank": "entry"}


def as_json(schema: Mapping[str, pl.DataType]) -> dict[str, pl.DataType]:
    """The types in which a body holds these columns."""
    texts = pl.Datetime | pl.Enum | pl.Categorical
    return {name: pl.String() if isinstance(dtype, texts) else dtype for name, dtype in schema.items()}


AS_JSON = as_json(_BODY)


def imports_in(connection: Connection, name: str) -> Known:
    """The history without its rows."""
    imports = dated_entries(connection, Import)
    return Known(
        imports=tuple(entry for _, entry in imports),
        withdrawn={entry.number: entry for entry in entries_of(connection, Withdrawal)},
        reviewed=frozenset(change for entry in entries_of(connection, ChangeReview) for change in entry.changes),
        erased=Erased(tuple(entries_of(connection, Erasure))),
        name=name,
        imported_at=tuple(at for at, _ in imports),
    )


def read_stored(
    connection: Connection, table: Table, decode: Callable[..., pl.DataFrame], what: str, progress: Progress
) -> Iterator[pl.DataFrame]:
    """A table's rows in order, a batch at a time. `decode` is given a batch's entries, imports and bodies."""
    query, count = select(table.c.entry, table.c.sync, table.c.body).order_by(table.c.entry), 0
    with connection.execute(query, execution_options={"yield_per": BATCH}) as result:
        for batch in result.partitions():
            yield decode(*zip(*batch, strict=True))
            count += len(batch)
            progress(f"Reading the history: {count:,} {what}")


def with_rows(connection: Connection, known: Known, progress: Progress) -> Known:
    rows = pl.concat([no_rows(), *read_stored(connection, RECORDS, _decoded, "rows", progress)], rechunk=True)
    if versioned := sum(it.stream is None for it in known.imports):
        rows = _from_revision_1(connection, rows, versioned, known.withdrawn)
    return replace(known, rows=rows)


def _from_revision_1(
    connection: Connection, rows: pl.DataFrame, imports: int, withdrawn: Container[int]
) -> pl.DataFrame:
    """The first `imports` wrote versions of whole records. Each becomes a row, kept under the last one's id."""
    query = select(RECORDS.c.entry, RECORDS.c.replaces, RECORDS.c.changed, RECORDS.c.sync)
    last: dict[int, int] = {}
    outdated: set[int] = set()
    edited: set[int] = set()
    for entry, replaces, changed, number in connection.execute(
        query.where(RECORDS.c.replaces.is_not(None)).order_by(RECORDS.c.entry.desc())
    ):
        last[replaces] = last.get(entry, entry)
        # A version was filled in or read again, unless it was changed at its source.
        if number not in withdrawn:
            (edited if changed else outdated).add(replaces)
        elif entry in outdated | edited:
            (outdated if entry in outdated else edited).add(replaces)
    entry, is_old = pl.col("entry"), pl.col("import") <= imports
    final = pl.col("record_id").gather(entry.search_sorted(entry.replace(last)))
    shown = {name: pl.when(is_old).then(value).otherwise(name) for name, value in ids_shown().items()}
    # Defaults were filled in, and must not contradict a later export that has the column.
    shown |= {name: pl.when(~is_old | (pl.col(name) != DEFAULTS[name])).then(name) for name in DEFAULTED}
    # The id of a row that had none was a digest of its cells.
    has_no_id = (pl.col("origin") == "log") & pl.all_horizontal(pl.col("own_id", "own_request_id").is_null())
    key = pl.when(entry.is_in(edited)).then(entry.cast(pl.String)).when(is_old & has_no_id).then("record_id")
    return (
        rows.with_columns(**shown, kept_as=pl.when(is_old).then(final).otherwise("kept_as"))
        .with_columns(row_key=key.otherwise("row_key"), outdated=entry.is_in(outdated))
        # The last entry is never outdated, so new rows are numbered after it.
        .filter(~pl.col("outdated"))
        .drop("outdated")
    )


def append_rows(connection: Connection, rows: pl.DataFrame, keeps_text: bool, progress: Progress) -> None:
    columns = {name: pl.col(name).dt.strftime(ISO_TIME) if name in TIMES else pl.col(name) for name in _BODY}
    columns |= {name: pl.when(pl.col(name) != pl.col(other)).then(name) for name, other in _USUALLY.items()}
    body = body_of(columns) if keeps_text else _without_text(body_of(columns))
    for start in range(0, rows.height, BATCH):
        progress(f"Writing to the history: {start:,} of {rows.height:,} rows")
        write_stored(connection, RECORDS, rows.slice(start, BATCH).select("entry", sync="import", body=body))


def body_of(columns: Mapping[str, pl.Expr]) -> pl.Expr:
    # Blanks are left out. Within a text every quote is escaped, so this can match nothing there.
    fields = (value.alias(name) for name, value in columns.items())
    return pl.struct(fields).struct.json_encode().str.replace_all(r',"\w+":null', "")


def _without_text(body: pl.Expr) -> pl.Expr:
    names = "|".join((*FREE_TEXT, *ACTION_TEXT))
    return body.str.replace_all(rf',"({names})":("([^"\\]|\\.)*"|[^,}}]*)', "")


def copy_rows(origin: Connection, target: Connection, keeps_text: bool, progress: Progress) -> None:
    body = pl.col("body") if keeps_text else _without_text(pl.col("body"))
    for table in [RECORDS] if is_revision_1(origin) else [RECORDS, ACTIONS]:
        schema = {column.name: column.type.python_type for column in table.c}
        with origin.execute(select(table).order_by(table.c.entry), execution_options={"yield_per": BATCH}) as result:
            for rows in result.partitions():
                progress(f"Copying the history: {rows[-1][0]:,} rows")
                stored = pl.DataFrame(list(map(tuple, rows)), schema=schema, orient="row")
                write_stored(target, table, stored.with_columns(body))


def write_stored(connection: Connection, table: Table, rows: pl.DataFrame) -> None:
    if connection.dialect.name == "sqlite":
        statement = f"INSERT INTO {table.name} ({', '.join(rows.columns)}) VALUES ({', '.join('?' * rows.width)})"
        connection.exec_driver_sql(statement, rows.rows())
        return
    import psycopg

    # SQLAlchemy has no COPY, which is several times quicker than its inserts.
    statement = f"COPY {table.name} ({', '.join(rows.columns)}) FROM STDIN (FORMAT csv)"
    try:
        with connection.connection.cursor() as cursor, cursor.copy(statement) as copy:  # type: ignore[attr-defined]
            copy.write(rows.write_csv(include_header=False))
    except psycopg.Error as error:
        raise DBAPIError(None, None, error) from None


def _decoded(entries: tuple[int, ...], imports: tuple[int, ...], bodies: tuple[str, ...]) -> pl.DataFrame:
    try:
        stored = pl.read_ndjson("\n".join(bodies).encode(), schema=AS_JSON).with_columns(
            pl.col(TIMES).str.to_datetime(ISO_TIME, time_unit="us"),
            pl.Series("entry", entries),
            pl.Series("import", imports),
        )
        stored = stored.with_columns(pl.coalesce(name, other) for name, other in _USUALLY.items())
        return stored.select(pl.col(name).cast(dtype) for name, dtype in STORED.items())
    except pl.exceptions.PolarsError:
        raise damaged(RECORDS, entries) from None


def damaged(table: Table, entries: Sequence[int]) -> SourceError:
    return SourceError(
        f"The history holds a damaged record between entries {entries[0]:,} and {entries[-1]:,} "
        f"of {table.name}. Restore it from a backup."
    )

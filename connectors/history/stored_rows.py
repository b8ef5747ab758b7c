"""The rows and actions that imports brought, each stored as a JSON body; and reading all that a history knows."""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl
from sqlalchemy import Column, Connection, Table, select
from sqlalchemy.exc import DBAPIError

from oversight_health.connectors.action import ACTION_SCHEMA, ACTION_TEXT, is_checked_by_arguments, with_digests
from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.history.journal import dated_entries, entries_of
from oversight_health.connectors.history.schema import ACTIONS, RECORDS
from oversight_health.connectors.history.store import is_revision_1
from oversight_health.connectors.identity.trace import DEFAULTED, ids_shown
from oversight_health.connectors.reconciling.erased import Erased, Erasure
from oversight_health.connectors.reconciling.imports import ChangeReview, Import, Withdrawal
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.reconciling.rows import AS_READ, STORED, STORED_ACTIONS
from oversight_health.connectors.record import DEFAULTS, FREE_TEXT, TIME
from oversight_health.connectors.source_settings import Progress

BATCH = 20_000
# Polars parses ".%6f" several times quicker than "%.6f", which is the same text.
_ISO_TIME = "%Y-%m-%dT%H:%M:%S.%6fZ"
# The id comes first, because blanks and text are removed along with the comma before them.
_BODY = {name: STORED[name] for name in ("record_id", *AS_READ, "kept_as", "rank")}
# What each table's bodies hold.
BODIES = {RECORDS: _BODY, ACTIONS: dict(ACTION_SCHEMA)}
# These columns are left out of a body where they only repeat the other column.
_USUALLY = {RECORDS: {"kept_as": "record_id", "rank": "entry"}, ACTIONS: {"call_id": "action_id"}}


def known_in(
    connection: Connection,
    name: str = "",
    progress: Progress = lambda _: None,
    *,
    rows: bool = True,
    actions: bool = False,
) -> Known:
    """What the history holds. Its rows and actions are slow to load, so they come only when wanted."""
    imports = dated_entries(connection, Import)
    known = Known(
        imports=tuple(entry for _, entry in imports),
        withdrawn={entry.number: entry for entry in entries_of(connection, Withdrawal)},
        reviewed=frozenset(change for entry in entries_of(connection, ChangeReview) for change in entry.changes),
        erased=Erased(tuple(entries_of(connection, Erasure))),
        name=name,
        imported_at=tuple(at for at, _ in imports),
    )
    if actions and not is_revision_1(connection):
        known = replace(known, actions=_read(connection, ACTIONS, STORED_ACTIONS, "actions", progress))
    return with_rows(connection, known, progress) if rows else known


def with_rows(connection: Connection, known: Known, progress: Progress = lambda _: None) -> Known:
    """Load the rows. Those of revision 1 depend on which imports `known` has withdrawn."""
    rows = _read(connection, RECORDS, STORED, "rows", progress)
    if versioned := sum(it.stream is None for it in known.imports):
        rows = _from_revision_1(connection, rows, versioned, known.withdrawn)
    return replace(known, rows=rows)


def batches_of(connection: Connection, *columns: Column[Any]) -> Iterator[Iterable[tuple[Any, ...]]]:
    """A table's rows in order of entry. Each batch has a tuple of values for each column."""
    query = select(*columns).order_by(columns[0].table.c.entry)
    with connection.execute(query, execution_options={"yield_per": BATCH}) as result:
        for batch in result.partitions():
            yield zip(*batch, strict=True)


def decoded(bodies: Sequence[str], schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """Bodies as a frame. Times are parsed, and enums are left as text."""
    texts = pl.Datetime | pl.Enum | pl.Categorical
    as_json = {name: pl.String() if isinstance(dtype, texts) else dtype for name, dtype in schema.items()}
    times = pl.col([name for name, dtype in schema.items() if dtype == TIME])
    rows = pl.read_ndjson("\n".join(bodies).encode(), schema=as_json)
    return rows.with_columns(times.str.to_datetime(_ISO_TIME, time_unit="us").cast(TIME))


def _read(connection: Connection, table: Table, schema: pl.Schema, what: str, progress: Progress) -> pl.DataFrame:
    parts = [schema.to_frame()]
    for entries, imports, bodies in batches_of(connection, table.c.entry, table.c.sync, table.c.body):
        try:
            rows = decoded(bodies, BODIES[table]).with_columns(
                pl.Series("entry", entries), pl.Series("import", imports)
            )
            rows = rows.with_columns(pl.coalesce(name, other) for name, other in _USUALLY[table].items())
            parts.append(rows.select(pl.col(name).cast(dtype) for name, dtype in schema.items()))
        except pl.exceptions.PolarsError:
            raise SourceError(
                f"The history holds a damaged record between entries {entries[0]:,} and {entries[-1]:,} "
                f"of {table.name}. Restore it from a backup."
            ) from None
        progress(f"Reading the history: {sum(map(len, parts)):,} {what}")
    return pl.concat(parts, rechunk=True)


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
    body = _body_in(RECORDS) if keeps_text else _without_text(_body_in(RECORDS))
    for start in range(0, rows.height, BATCH):
        progress(f"Writing to the history: {start:,} of {rows.height:,} rows")
        write_stored(connection, RECORDS, rows.slice(start, BATCH).select("entry", sync="import", body=body))


def append_actions(
    connection: Connection, actions: pl.DataFrame, guarded: Collection[str] | None, progress: Progress
) -> None:
    """Arguments are kept only where a control reads them. With None for `guarded`, none are kept."""
    is_needed = pl.lit(False) if guarded is None else is_checked_by_arguments(guarded)
    for start in range(0, actions.height, BATCH):
        progress(f"Writing to the history: {start:,} of {actions.height:,} actions")
        rows = with_digests(actions.slice(start, BATCH))
        rows = rows.with_columns(pl.when(is_needed).then(pl.col(ACTION_TEXT)).name.keep())
        write_stored(connection, ACTIONS, rows.select("entry", sync="import", body=_body_in(ACTIONS)))


def _body_in(table: Table) -> pl.Expr:
    fields = {
        name: pl.col(name).dt.strftime(_ISO_TIME) if dtype == TIME else pl.col(name)
        for name, dtype in BODIES[table].items()
    }
    fields |= {name: pl.when(pl.col(name) != pl.col(other)).then(name) for name, other in _USUALLY[table].items()}
    # Blanks are left out. Within a text every quote is escaped, so this can match nothing there.
    body = pl.struct(value.alias(name) for name, value in fields.items())
    return body.struct.json_encode().str.replace_all(r',"\w+":null', "")


def _without_text(body: pl.Expr) -> pl.Expr:
    names = "|".join((*FREE_TEXT, *ACTION_TEXT))
    return body.str.replace_all(rf',"({names})":("([^"\\]|\\.)*"|[^,}}]*)', "")


def copy_rows(origin: Connection, target: Connection, keeps_text: bool, progress: Progress) -> None:
    body = pl.col("body") if keeps_text else _without_text(pl.col("body"))
    for table in [RECORDS] if is_revision_1(origin) else [RECORDS, ACTIONS]:
        schema = {column.name: column.type.python_type for column in table.c}
        for columns in batches_of(origin, *table.c):
            stored = pl.DataFrame(list(columns), schema=schema, orient="col")
            progress(f"Copying the history: {stored['entry'][-1]:,} rows")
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

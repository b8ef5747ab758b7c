"""The one exception to append-only: replacing what rows and entries hold, and ridding the database of the old bytes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import orjson
import polars as pl
from sqlalchemy import Connection, Table, bindparam, func, inspect, or_, select, text

from oversight_health.connectors.action import ACTION_TEXT
from oversight_health.connectors.databases.opening import explaining_errors, open_engine
from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.history.schema import BOOKMARKS, ENTRIES, METADATA, RECORDS, VERSION
from oversight_health.connectors.history.store import history_file
from oversight_health.connectors.history.stored_rows import (
    BATCH,
    BODIES,
    batches_of,
    decoded,
)
from oversight_health.connectors.reconciling.erased import TIMEOUT, Erased, holds, without_text
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.record import FREE_TEXT

READERS_SECONDS = 30

# A stored row has `kept_as` only where that differs from its own id.
ITS_RECORD = pl.coalesce("kept_as", "record_id")


@dataclass(frozen=True, repr=False)
class Rewrite:
    """The rows of one table that an erasure changes, as they are and as they will be."""

    table: Table
    before: pl.DataFrame
    after: pl.DataFrame


def row_tables(connection: Connection) -> list[Table]:
    """The tables whose rows have a JSON `body`. A table added later is included, so that erasure cannot miss it."""
    there = inspect(connection).get_table_names()
    others = [it for it in METADATA.sorted_tables if it not in (RECORDS, ENTRIES, BOOKMARKS, VERSION)]
    return [RECORDS, *(table for table in others if table.name in there)]


def stored(connection: Connection, table: Table) -> pl.DataFrame:
    """Every row with all that its body holds: also withdrawn rows, outdated versions, and undeclared fields."""
    # An action is given the record's columns too, so that one set of rules erases from both.
    declared = BODIES[RECORDS] | BODIES.get(table, {})
    parts = [decoded(["{}"], declared).with_columns(entry=pl.lit(0, pl.Int64)).clear()]
    for entries, bodies in batches_of(connection, table.c.entry, table.c.body):
        try:
            fields = dict.fromkeys(set().union(*map(orjson.loads, bodies)), pl.String())
            parts.append(decoded(bodies, fields | declared).with_columns(entry=pl.Series(entries)))
        except (orjson.JSONDecodeError, pl.exceptions.PolarsError):
            raise SourceError(f"{table.name} holds a damaged row. Restore the history from a backup.") from None
    return pl.concat(parts, how="diagonal", rechunk=True)


def rewrites(connection: Connection, known: Known, erased: Erased, all_text: bool = False) -> Iterator[Rewrite]:
    """What the erasures change in each table. Text goes from every row of a record, even one that names nobody."""
    records = pl.Series(dtype=pl.String)
    for table in row_tables(connection):
        before = stored(connection, table)
        after = erased.rows(before)
        if table is RECORDS:
            is_theirs = pl.lit(_of_their_records(connection, known, after, erased))
            theirs = after.filter(is_theirs)
            records = pl.concat([theirs["record_id"], theirs["kept_as"].drop_nulls()])
        else:
            is_theirs = ITS_RECORD.is_in(records.implode())
        after = without_text(after, is_theirs | all_text)
        differs = pl.DataFrame(before[name].ne_missing(after[name]) for name in before.columns).max_horizontal()
        yield Rewrite(table, before.filter(differs), after.filter(differs))


def _of_their_records(connection: Connection, known: Known, rows: pl.DataFrame, erased: Erased) -> pl.Series:
    # The id of a withdrawn record can have gone to another since.
    is_withdrawn = pl.col("entry").is_in(known.lives.filter(~pl.col("stands"))["entry"].implode())
    entries = set(rows.filter(erased.is_theirs.any().over(ITS_RECORD, is_withdrawn))["entry"])
    # Revision 1 linked a record's versions, whose ids can differ.
    query = select(RECORDS.c.entry, RECORDS.c.replaces).where(RECORDS.c.replaces.is_not(None))
    links = connection.execute(query.order_by(RECORDS.c.entry)).all()
    for link in (*links, *reversed(links)):
        if not entries.isdisjoint(link):
            entries.update(link)
    return rows["entry"].is_in(list(entries))


def rewrite_rows(connection: Connection, rewrite: Rewrite) -> None:
    table = rewrite.table
    private = [name for name in rewrite.after.columns if holds(name) != "harmless"]
    for start in range(0, rewrite.after.height, BATCH):
        before, after = (rows.slice(start, BATCH) for rows in (rewrite.before, rewrite.after))
        entries = after["entry"]
        query = select(table.c.entry, table.c.body).where(table.c.entry.between(entries[0], entries[-1]))
        wanted = set(entries)
        bodies = {entry: orjson.loads(body) for entry, body in connection.execute(query) if entry in wanted}
        for name in private:
            for entry, value in after.filter(before[name].ne_missing(after[name])).select("entry", name).rows():
                if value is None:
                    del bodies[entry][name]
                else:
                    bodies[entry][name] = value
        rewrite_bodies(connection, table, {entry: orjson.dumps(body).decode() for entry, body in bodies.items()})


def rewrite_bodies(connection: Connection, table: Table, bodies: Mapping[int, str]) -> None:
    if bodies:
        statement = table.update().where(table.c.entry == bindparam("number")).values(body=bindparam("new"))
        with _unguarded(connection, table.name):
            connection.execute(statement, [{"number": entry, "new": body} for entry, body in bodies.items()])


@contextmanager
def _unguarded(connection: Connection, table: str) -> Iterator[None]:
    """Lift the append-only trigger within the writer's transaction: nobody else sees that, and an error undoes it."""
    run = connection.exec_driver_sql
    if connection.dialect.name != "sqlite":
        run(f"ALTER TABLE {table} DISABLE TRIGGER USER")
        yield
        run(f"ALTER TABLE {table} ENABLE TRIGGER USER")
        return
    guard = run("SELECT sql FROM sqlite_master WHERE name = ?", (f"{table}_no_update",)).scalar()
    run(f"DROP TRIGGER IF EXISTS {table}_no_update")
    yield
    if guard:
        run(guard)


def holds_text(connection: Connection) -> bool:
    def has_text(table: Table) -> bool:
        body = func.replace(table.c.body, f',"comment":"{TIMEOUT}"', "")
        tests = (body.contains(f',"{name}":"', autoescape=True) for name in (*FREE_TEXT, *ACTION_TEXT))
        return connection.scalar(select(table.c.entry).where(or_(*tests)).limit(1)) is not None

    return any(map(has_text, row_tables(connection)))


def compact(location: str) -> None:
    """Write the database anew, since an update leaves the old bytes in free pages and in the log."""
    with explaining_errors(location, "compact"), open_engine(location).connect() as connection:
        run = connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql
        if history_file(location):
            run(f"PRAGMA busy_timeout = {READERS_SECONDS * 1000}")
            run("VACUUM")
            is_in_use = run("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
        else:
            is_in_use = not _outwait_readers(connection)
            run(f"SET lock_timeout = '{READERS_SECONDS}s'")
            for table in METADATA.tables:
                # The planner's statistics quote rows too.
                run(f"VACUUM (FULL, ANALYZE) {table}")
    if is_in_use:
        raise SourceError("Another program is reading the history as it was before.")


def _outwait_readers(connection: Connection) -> bool:
    """PostgreSQL keeps an old row, even through VACUUM FULL, while any transaction in its database could see it."""
    now = connection.scalar(text("SELECT xid(pg_current_xact_id())::text"))
    older = text(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() "
        "AND greatest(age(backend_xmin), age(backend_xid)) > age(CAST(:now AS text)::xid)"
    )
    for _ in range(READERS_SECONDS * 10 + 1):
        if not connection.scalar(older, {"now": now}):
            return True
        connection.execute(select(func.pg_sleep(0.1)))
    return False

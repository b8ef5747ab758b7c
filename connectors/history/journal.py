"""Appending entries to the history, and reading those of one kind."""

from datetime import UTC, datetime

import orjson
from pydantic import ValidationError
from sqlalchemy import Connection, Text, column, select, table

from oversight_health.connectors.entries import Entry, Kind
from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.history.schema import ENTRIES, JOURNALS_OF_REVISION_1
from oversight_health.connectors.history.store import is_revision_1, last_entry
from oversight_health.connectors.reconciling.erased import Erased, Erasure


def append_entry(connection: Connection, entry: Entry) -> None:
    """It is dated by the clock, whatever `--as-of` says, and stored without the names that were erased."""
    body = entry.model_dump_json()
    if erased := Erased(tuple(entries_of(connection, Erasure))):
        body = orjson.dumps(erased.typed(orjson.loads(body))).decode()
    append_stored(connection, entry.kind, datetime.now(UTC).isoformat(), body)


def append_stored(connection: Connection, kind: str, written_at: str, body: str) -> None:
    number = last_entry(connection, ENTRIES) + 1
    connection.execute(ENTRIES.insert().values(entry=number, kind=kind, written_at=written_at, body=body))


def stored_entries(connection: Connection, kind: str | None = None) -> list[tuple[str, str, str]]:
    """The kind, time and body of each entry of one kind or of all, oldest first within its kind."""
    if not is_revision_1(connection):
        query = select(ENTRIES.c.kind, ENTRIES.c.written_at, ENTRIES.c.body).order_by(ENTRIES.c.entry)
        return [
            (row[0], row[1], row[2])
            for row in connection.execute(query.where(ENTRIES.c.kind == kind) if kind else query)
        ]
    return [
        (own_kind, written_at, body)
        for own_kind, journal in JOURNALS_OF_REVISION_1.items()
        if kind in (None, own_kind)
        for written_at, body in connection.execute(
            select(column("written_at", Text), column("body", Text))
            .select_from(table(journal))
            .order_by(column("entry"))
        )
    ]


def dated_entries(connection: Connection, kind: type[Kind]) -> list[tuple[datetime, Kind]]:
    try:
        return [
            (datetime.fromisoformat(written_at), kind.model_validate_json(body))
            for _, written_at, body in stored_entries(connection, kind.kind)
        ]
    except ValidationError:
        raise SourceError(f"The history holds a damaged {kind.kind} entry. Restore it from a backup.") from None


def entries_of(connection: Connection, kind: type[Kind]) -> list[Kind]:
    return [entry for _, entry in dated_entries(connection, kind)]

"""A history in each kind of database, and short ways to fill and read one."""

from datetime import UTC, datetime
from pathlib import Path

import psycopg
import pytest

from oversight_health.connectors.gathering import Attempt
from oversight_health.connectors.readers import read_source
from oversight_health.connectors.reading import Reading, SourceAccount
from oversight_health.connectors.reconciling.deliveries import Delivery
from oversight_health.connectors.reconciling.merge import merge
from oversight_health.connectors.source_settings import ReadSettings, Source
from oversight_health.evidence.importing import sync_records
from oversight_health.settings import settings_from
from oversight_health.workspace import Workspace
from tests.support.records import at, records_of

DECISION = {"approver": "Ana", "requested_at": at("2026-03-02T09:00"), "decided_at": at("2026-03-02T09:01")}


@pytest.fixture(params=["sqlite", "postgresql"])
def history(request, tmp_path):
    """Where a history could be, and none is yet."""
    return str(tmp_path / "history.sqlite") if request.param == "sqlite" else request.getfixturevalue("postgres_url")


def reading_of(rows, name="log"):
    records = records_of([DECISION | {"source": name} | row for row in rows])
    return Reading(records, SourceAccount(name, "table", records.height, records.height))


def delivered(*readings):
    """Each reading as a source of its own."""
    return [Delivery(Source(location=f"{place}"), reading) for place, reading in enumerate(readings)]


def merge_readings(readings):
    merged = merge(delivered(*readings))
    return merged.records, merged.accounts


def sync_readings(history, *read, keeps_text=True, **settings):
    """Sync pairs of a source and its reading."""
    attempts = [Attempt(source, datetime.now(UTC), reading) for source, reading in read]
    return sync_records(str(history), attempts, ReadSettings(**settings), keeps_text)


def sync(history, rows, name="log", keeps_text=True, timezone="UTC", usual_date_order=None, **source):
    """What the one source brought, with how many records the history then `held`."""
    read = Source(location=name, **source), reading_of(rows, name)
    synced = sync_readings(history, read, keeps_text=keeps_text, timezone=timezone, date_order=usual_date_order)
    return synced.imports[0][1].model_copy(update={"held": synced.held})


def kept(history):
    return read_source(Source(location=str(history)), ReadSettings())


def workspace_in(folder, *sources, **settings):
    """Each source is a location, or its entry in the settings. The history is in the folder."""
    file = folder / "oversight.toml"
    entries = [source if isinstance(source, dict) else {"location": str(source)} for source in sources]
    return Workspace(settings_from({"sources": entries, **settings}, file), file)


def bytes_of(history):
    """In lower case: all that the database's files hold, live or not."""
    if "://" not in history:
        return b"".join(file.read_bytes() for file in Path(history).parent.glob(f"{Path(history).name}*")).lower()
    with psycopg.connect(history, autocommit=True) as database:
        database.execute("CHECKPOINT")
        files = database.execute(
            "SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class WHERE relname LIKE 'oversight%' "
            "OR oid IN (SELECT reltoastrelid FROM pg_class WHERE relname LIKE 'oversight%')"
        )
        quoted = database.execute("SELECT pg_stats::text FROM pg_stats WHERE tablename LIKE 'oversight%'")
        return (b"".join(row[0] for row in files) + str(quoted.fetchall()).encode()).lower()

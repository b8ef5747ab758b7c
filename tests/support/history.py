"""A history in each kind of database, and short ways to fill and read one."""

import pytest

from oversight_health.connectors.reading import Reading, SourceAccount
from oversight_health.connectors.settings import ReadSettings, Source
from oversight_health.connectors.sources import read_source
from oversight_health.evidence.sync import sync_records
from tests.support.records import at, records_of

DECISION = {"approver": "Ana", "requested_at": at("2026-03-02T09:00"), "decided_at": at("2026-03-02T09:01")}


@pytest.fixture(params=["sqlite", "postgresql"])
def history(request, tmp_path):
    """Where a history could be, and none is yet."""
    return str(tmp_path / "history.sqlite") if request.param == "sqlite" else request.getfixturevalue("postgres_url")


def reading_of(rows, name="log"):
    records = records_of([DECISION | {"source": name} | row for row in rows])
    return Reading(records, SourceAccount(name, "table", records.height, records.height))


def sync(history, rows, name="log", keeps_text=True, timezone="UTC", usual_date_order=None, **source):
    read = [(Source(location="log.csv", **source), reading_of(rows, name))]
    return sync_records(history, read, ReadSettings(timezone=timezone, date_order=usual_date_order), keeps_text)


def kept(history):
    return read_source(Source(location=str(history)), ReadSettings())

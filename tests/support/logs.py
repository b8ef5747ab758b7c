"""Writing small logs and reading them back."""

import json
from datetime import UTC, datetime

from oversight_health.connectors.readers import read_source
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.record import SCHEMA
from oversight_health.connectors.source_settings import ReadSettings, Source
from tests.support.history import merge_readings


def read(location, settings=None, **source):
    """Read and merge one source, checking what holds for every source."""
    reading = read_source(Source(location=str(location), **source), settings or ReadSettings())
    assert reading.records.schema == SCHEMA
    assert reading.account.records == reading.records.height
    assert reading.account.rows_read == reading.account.records + sum(reading.account.skipped.values())
    records, (account,) = merge_readings([reading])
    return Reading(records, account)


def write(path, content):
    """Write text or bytes as they are, and a list of objects as JSON Lines."""
    if isinstance(content, list):
        content = "".join(f"{item if isinstance(item, str) else json.dumps(item)}\n" for item in content)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def waits(records):
    return ((records["decided_at"] - records["requested_at"]).dt.total_milliseconds() / 1000).to_list()

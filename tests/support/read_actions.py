"""Reading the actions of a source that is not LangGraph's."""

import shutil
import sqlite3
import warnings
from contextlib import closing
from datetime import timedelta

import oversight_health
from oversight_health.analytics.controls.coverage import CONTROLS
from oversight_health.connectors.action import ACTION_SCHEMA
from oversight_health.connectors.action_sightings import actions_across
from oversight_health.connectors.readers import read_source
from oversight_health.connectors.reconciling.merge import merge
from oversight_health.connectors.record import RECORD_TIME
from oversight_health.connectors.source_settings import ReadSettings, Source
from tests.support.history import delivered


def actions_in(location, *columns, kind="call", **source):
    """Merged rows in order, with the `outcome` of the record that covered each."""
    locations = location if isinstance(location, list) else [location]
    readings = [read_source(Source(location=str(one), **source), ReadSettings()) for one in locations]
    assert all(reading.actions is None or reading.actions.schema == ACTION_SCHEMA for reading in readings)
    merged = merge(delivered(*readings))
    records = merged.records
    actions = actions_across(merged.actions, records).filter(kind=kind)
    outcomes = records.select("record_id", "outcome")
    return actions.join(outcomes, on="record_id", how="left", maintain_order="left").select(columns).rows()


def assessed(folder, location, *irreversible):
    """The verdict on everything in the source."""
    settings = folder / "oversight.toml"
    settings.write_text("".join(f'[gates."{tool}"]\nreversibility = "irreversible"\n' for tool in irreversible))
    with warnings.catch_warnings(action="ignore"):
        records = oversight_health.read(location, config=settings)
    last = records.select(RECORD_TIME.max()).item()
    return oversight_health.assess(records, settings, f"{last:%Y-%m}", last + timedelta(days=1)).periods[-1]


def checked(folder, location, *irreversible):
    """The controls that failed, each with its gate or tool."""
    findings = assessed(folder, location, *irreversible).findings
    return {(finding.kind, finding.gate) for finding in findings if finding.kind in CONTROLS}


def changed_copy(database, folder, script):
    with closing(sqlite3.connect(shutil.copy(database, folder))) as copy:
        copy.executescript(script)
    return folder / database.name

"""All that is held on one person, for an access request."""

import json
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

import polars as pl

from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.history.journal import stored_entries
from oversight_health.connectors.history.rewriting import row_tables, stored
from oversight_health.connectors.history.store import reading_history
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.reconciling.erased import Erased, Erasure, holds
from oversight_health.connectors.record import PEOPLE, names_in, no_records
from oversight_health.evidence.privacy import erasing
from oversight_health.evidence.privacy.entry_fields import EntryEraser, strings_in
from oversight_health.evidence.privacy.name_words import NameWords
from oversight_health.snapshot import Snapshot
from oversight_health.workspace import Workspace
from oversight_health.workspace_edits.forgetting import nobody_called, pseudonyms_if_keyed
from oversight_health.workspace_edits.saved_uploads import uploads_touched


@dataclass(frozen=True, repr=False)
class Held:
    spellings: list[str]
    records: pl.DataFrame
    """Those that the person decided or asked for."""
    rest: dict[str, list[Any]]
    """Everything else, under headings."""


def held_on(workspace: Workspace, snapshot: Snapshot, name: str) -> Held:
    """What is held on a person. It is found by trying their erasure in memory, so that the two cannot disagree."""
    settings, records = workspace.settings, snapshot.records
    names = {*names_in(records).unique(), *snapshot.roster["approver"]}
    tables: list[pl.DataFrame] = []
    actions = pl.concat([no_records(), snapshot.actions], how="diagonal")
    entries: list[tuple[str, str, str]] = []
    with reading_history(settings.history) as connection:
        if connection and workspace.uses_history:
            tables, entries = [stored(connection, it) for it in row_tables(connection)], stored_entries(connection)
            names |= erasing.names_held(connection)
    (spellings,) = erasing.spellings_of([name], names, settings.aliases)
    hidden = erasing.StandIns(Erased()).person(spellings)
    trial = Erased((Erasure(by="", at=datetime.now(UTC), hidden_people=(hidden,)),))
    is_theirs = pl.any_horizontal(pl.col(PEOPLE).is_in(list(spellings))).fill_null(False)
    own = records.filter(is_theirs)
    pseudonyms = pseudonyms_if_keyed()
    eraser = EntryEraser(trial, names, set(own["record_id"]), NameWords(frozenset()), {}, spellings, pseudonyms)
    is_of_their_record = is_theirs | pl.coalesce("^kept_as$", "record_id").is_in(own["record_id"].implode())
    others = [rows.filter(~is_of_their_record.fill_null(False)) for rows in (actions, *tables)]
    rest: dict[str, list[Any]] = {
        "roster terms": snapshot.roster.filter(pl.col("approver").is_in(list(spellings))).to_dicts(),
        "actions that their records cover": _filled(
            actions.join(own, on="record_id", how="semi", maintain_order="left")
        ),
        "stored versions of records": [row for rows in tables for row in _filled(rows.filter(is_of_their_record))],
        "mentions in other records": _mentions(
            [records.filter(~is_theirs), *(rows for rows in others if "action_id" not in rows)], trial, "record_id"
        ),
        "mentions in other actions": _mentions([rows for rows in others if "action_id" in rows], trial, "action_id"),
        "reviews, alerts and other entries": [
            {"kind": kind, "written_at": written_at, "entry": part}
            for kind, written_at, text in entries
            if (part := _their_part(json.loads(text), eraser))
        ],
        "saved uploads": [source_name(it) for it in uploads_touched(workspace, trial) if workspace.uses_history],
    }
    if own.is_empty() and not any(rest.values()):
        raise SettingsError(nobody_called(name, names))
    return Held(sorted(spellings), own, rest)


def _filled(rows: pl.DataFrame) -> list[dict[str, Any]]:
    return [{name: value for name, value in row.items() if value is not None} for row in rows.iter_rows(named=True)]


def _their_part(entry: dict[str, Any], eraser: EntryEraser) -> dict[str, Any] | None:
    """An alert or a sheet of verdicts lists other people's items too, which are left out."""

    def is_theirs(part: dict[str, Any]) -> bool:
        cited = (text for name, text in strings_in(part) if name.startswith("record_id"))
        return eraser.entry(part, date.max) != part or any(it in eraser.records for it in cited)

    lists = {name: it for name, it in entry.items() if isinstance(it, list) and it and isinstance(it[0], dict)}
    if is_theirs({name: it for name, it in entry.items() if name not in lists}):
        return entry
    theirs = {name: [item for item in items if is_theirs({name: [item]})] for name, items in lists.items()}
    return entry | theirs if any(theirs.values()) else None


def _mentions(tables: list[pl.DataFrame], trial: Erased, key: str) -> list[dict[str, str]]:
    """Only the field that mentions them, because the rest of such a record is other people's."""
    found = [
        rows.filter(rows[name].ne_missing(after[name])).select(key, field=pl.lit(name), text=name)
        for rows, after in ((rows, trial.rows(rows)) for rows in tables)
        for name in rows.columns
        if holds(name) in ("text", "id")
    ]
    return pl.concat(found).unique(maintain_order=True).to_dicts()

"""Copying records into the history, so that they outlive their sources."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from oversight_health.connectors.database import database_url
from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.history.mappings import SourceMapping, mapping_of, remappings
from oversight_health.connectors.history.records import append_records, changed_decisions, current_records
from oversight_health.connectors.history.store import (
    append_entry,
    entries_of,
    history_file,
    reading_history,
    writing_history,
)
from oversight_health.connectors.history.tables import SYNCS
from oversight_health.connectors.history.versions import new_versions
from oversight_health.connectors.locations import is_url, safe_name, source_name
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.settings import Progress, ReadSettings, Source

_DEFAULTS = ReadSettings()
_FIELDS = {"outcome": ("outcome",), "approver": ("approver",), "time": ("requested_at", "decided_at")}


class _SyncEntry(BaseModel):
    mappings: dict[str, SourceMapping]
    records_written: int


@dataclass(frozen=True)
class Synced:
    added: int
    decided: int
    """Requests that were pending, and are no longer."""
    updated: int
    """Records with a blank filled or a mapping changed."""
    changed: int
    """Decisions whose outcome, approver or time changed at their source."""
    total: int


def sync_records(
    history: str,
    sources: Sequence[tuple[Source, Reading]],
    settings: ReadSettings = _DEFAULTS,
    keeps_text: bool = True,
    progress: Progress = lambda _: None,
) -> Synced:
    """Append what the readings know and the history does not, in one transaction. With nothing new, write nothing.

    The readings are as the readers gave them: aliases, bots and pseudonyms are applied whenever the history is read.
    """
    refuse_as_history(history, [source for source, _ in sources])
    mappings = {
        name: mapping_of(settings.with_defaults(source), reading.account)
        for source, reading in sources
        for name in reading.records["source"].drop_nulls().unique().sort()
    }
    with writing_history(history, progress) as connection:
        earlier = [_SyncEntry.model_validate_json(body).mappings for body in entries_of(connection, SYNCS)]
        kept = current_records(connection, progress)
        progress("Comparing the sources with the history")
        versions = new_versions(kept, [reading for _, reading in sources], remappings(earlier, mappings), keeps_text)
        last = {name: mapping for entry in earlier for name, mapping in entry.items()}
        if versions.height or last | mappings != last:
            entry = _SyncEntry(mappings=mappings, records_written=versions.height)
            append_records(connection, versions, append_entry(connection, SYNCS, entry.model_dump_json()), progress)
    added, decided = versions["replaces"].null_count(), int(versions["decided"].sum())
    changed = versions["changed"].count()
    return Synced(added, decided, versions.height - added - decided - changed, changed, kept.height + added)


def refuse_as_history(history: str, sources: Sequence[Source]) -> None:
    """Sources are never written to, so none of them can be the history."""
    file = history_file(history)
    for source in sources:
        if source.location.startswith("sqlite") or not is_url(source.location):
            same = file is not None and Path(database_url(source.location).database or "").resolve() == file.resolve()
        else:
            same = source.location == history
        if same:
            raise SettingsError(
                f"{source_name(source)} is both a source and the history, and sources are never changed. "
                "Give the history a place of its own."
            )


def changes_at_source(history: str, anonymous: bool = False) -> list[str]:
    """A sentence for each decision that changed at its source, oldest first. `anonymous` leaves out names and ids."""
    with reading_history(history) as connection:
        if connection is None:
            raise SettingsError(f"There is no history at {safe_name(history)} yet. Run `oversight sync` to start one.")
        changes = changed_decisions(connection)
    return [_in_words(change, anonymous) for change in changes.iter_rows(named=True)]


def _in_words(change: dict[str, Any], anonymous: bool) -> str:
    def shown(value: object) -> str:
        return f"{value:%Y-%m-%d %H:%M:%S} UTC" if isinstance(value, datetime) else str(value)

    differences = [
        "the approver is someone else"
        if anonymous and field == "approver"
        else f"{field} was {shown(change['was'][field])}, now {shown(change[field])}"
        for aspect in change["changed"].split(",")
        for field in _FIELDS[aspect]
        if change["was"][field] not in (None, change[field])
    ]
    # A source or a gate can be named after a person too.
    named = filter(None, [change["source"], change["gate"], f"record {change['record_id']}"])
    place = f"History entry {change['entry']}" if anonymous else ", ".join(named)
    return f"{place}: {'; '.join(differences)} (seen {shown(change['seen_at'])})."

"""Adding deliveries to the history, so that their records and actions outlive their sources."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from sqlalchemy import Connection

from oversight_health.connectors.databases.opening import database_url
from oversight_health.connectors.errors import SettingsError, SourceError
from oversight_health.connectors.gathering import Attempt, deliveries_of
from oversight_health.connectors.history.bookmarks import Bookmark, circumstances
from oversight_health.connectors.history.journal import append_entry, append_stored, stored_entries
from oversight_health.connectors.history.store import history_file, keep_bookmark, reading_history, writing_history
from oversight_health.connectors.history.stored_rows import (
    append_actions,
    append_rows,
    copy_rows,
    known_in,
)
from oversight_health.connectors.locations import is_url, safe_name, source_name
from oversight_health.connectors.reading import warnings_on
from oversight_health.connectors.reconciling.deliveries import stream_of, take_all
from oversight_health.connectors.reconciling.erased import without_text
from oversight_health.connectors.reconciling.imports import Import, Withdrawal
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.reconciling.merge import HistoryReading, Reconciled
from oversight_health.connectors.source_settings import Progress, ReadSettings, Source
from oversight_health.evidence.privacy.erasing import Order, Reach, carry_out, remove_old_bytes


class HistoryMovedOnError(SourceError):
    """Another program changed the history while the sources were being read."""


@dataclass(frozen=True)
class Synced:
    imports: tuple[tuple[int | None, Import], ...]
    """For each source, the number of its import, or None if it had nothing new, and what it brought."""
    held: int
    warnings: tuple[str, ...] = ()
    moved: str | None = None
    """The name of a history that was copied whole into this one."""


def sync_records(
    history: str,
    attempts: Sequence[Attempt],
    settings: ReadSettings,
    keeps_text: bool = True,
    progress: Progress = lambda _: None,
) -> Synced:
    """Append what the sources say and the history does not, in one transaction.

    Rows are kept as the readers gave them: aliases, bots and pseudonyms are applied whenever the history is read.
    """
    refuse_as_history(history, [attempt.source for attempt in attempts])
    with writing_history(history, progress) as connection:
        has_histories = any(isinstance(attempt.reading, HistoryReading) for attempt in attempts)
        attempts, moved, warnings = _with_histories_moved(connection, attempts, keeps_text, progress)
        kept, rewritten = known_in(connection, safe_name(history), rows=False), Reach()
        if has_histories and kept.erased:
            # Either history can still hold what the other has erased.
            rewritten = carry_out(connection, Order(None, settings.aliases), unless_idle=True)
            kept = known_in(connection, safe_name(history), rows=False)
        if not all(attempt.since is None or attempt.still_holds(settings, kept) for attempt in attempts):
            raise HistoryMovedOnError("The history changed while the sources were being read. Read them again.")
        deliveries = deliveries_of(attempts, settings)
        held = kept.held
        if held is None or not all(delivery.reading.is_unchanged for delivery in deliveries):
            kept, held = known_in(connection, kept.name, progress, actions=True), None
        progress("Comparing the sources with the history")
        known, imports = take_all(kept, deliveries, settings.aliases, keeps_text)
        numbers = {id(entry): number for number, entry in enumerate(known.imports, 1)}
        if held is None:
            reconciled = Reconciled(known, settings.aliases)
            held = reconciled.traced.height
            doubts = reconciled.doubts(len(known.imports)) if len(known.imports) > len(kept.imports) else []
            warnings += [
                f"{known.imports[doubt.number - 1].source}: {doubt.sentence}"
                for doubt in doubts
                if doubt.number > len(kept.imports)
            ]
        for entry in known.imports[len(kept.imports) :]:
            append_entry(connection, entry.model_copy(update={"held": held}))
        append_rows(connection, known.rows.slice(kept.rows.height), keeps_text, progress)
        guarded = settings.guarded_tools if keeps_text else None
        append_actions(connection, known.actions.slice(kept.actions.height), guarded, progress)
        # A request that was kept while it waited can have been answered by an erased person since.
        theirs = kept.rows.filter(known.is_erased) if known.erased and known is not kept else kept.rows.clear()
        if not without_text(theirs, pl.lit(True)).equals(theirs):
            rewritten = carry_out(connection, Order(None, settings.aliases))
        for attempt in attempts:
            keep_bookmark(connection, stream_of(attempt.source), _bookmark(attempt, settings, known, keeps_text))
    if rewritten != Reach():
        remove_old_bytes(history)
    return Synced(tuple((numbers.get(id(entry)), entry) for entry in imports), held, tuple(warnings), moved)


def _bookmark(attempt: Attempt, settings: ReadSettings, known: Known, keeps_text: bool) -> Bookmark | None:
    reading, valid_for = attempt.reading, circumstances(attempt.source, settings, known)
    if not (reading and reading.bookmark and valid_for):
        return None
    # A bookmark holds the source's name and warnings, which can quote records.
    is_private = (known.erased or not keeps_text) and warnings_on(reading.account)
    said = reading.bookmark.decode(errors="replace")
    if is_private or known.erased.replaced(said) != said:
        return None
    return Bookmark(valid_for, attempt.since.compared_at if attempt.since else attempt.at, reading.bookmark)


def _with_histories_moved(
    connection: Connection, attempts: Sequence[Attempt], keeps_text: bool, progress: Progress
) -> tuple[list[Attempt], str | None, list[str]]:
    """Copy a source that is itself a history: whole, if this one has no import yet, or else its reviews and alerts.

    Gives the sources that are still to be delivered, the name of the one that was copied whole, and any warnings.
    """
    left, moved, warnings = [], None, []
    for attempt in attempts:
        if not isinstance(attempt.reading, HistoryReading):
            left.append(attempt)
            continue
        name, there = source_name(attempt.source), stored_entries(connection)
        is_whole = not any(kind == Import.kind for kind, _, _ in there)
        with reading_history(attempt.source.location) as origin:
            entries = stored_entries(origin) if origin else []
            if origin and is_whole:
                copy_rows(origin, connection, keeps_text, progress)
        # An erasure changes an entry's body, but not when it was written.
        known = {entry[:2] for entry in there}
        missing = [entry for entry in entries if entry[:2] not in known]
        for entry in missing:
            # Imports and withdrawals refer to import numbers, which stay valid only if the whole history is copied.
            if is_whole or entry[0] not in (Import.kind, Withdrawal.kind):
                append_stored(connection, *entry)
        if is_whole:
            moved = name
        elif any(kind == Import.kind for kind, _, _ in missing):
            left.append(attempt)
            warnings.append(
                f"{name}: its records and reviews were added, but not its imports or earlier versions, since this "
                "history has imports of its own. To move everything, sync it into an empty history."
            )
    return left, moved, warnings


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

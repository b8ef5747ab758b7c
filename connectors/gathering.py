"""Reading the history, and from each source what the history does not yet hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from oversight_health.connectors.errors import MappingError, OversightError, SourceError
from oversight_health.connectors.history.bookmarks import Bookmark
from oversight_health.connectors.history.presence import history_exists
from oversight_health.connectors.locations import safe_name, source_name
from oversight_health.connectors.readers import read_source
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.reconciling.deliveries import Delivery, stream_of
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.reconciling.merge import account_of_import
from oversight_health.connectors.record import no_records
from oversight_health.connectors.source_settings import Progress, ReadSettings, Source


@dataclass(frozen=True)
class Attempt:
    """One source's reading, or why there is none."""

    source: Source
    at: datetime
    reading: Reading | None = None
    error: OversightError | None = None
    since: Bookmark | None = None
    """With one, the reading is only what has changed, and needs the history that kept the bookmark."""
    is_lost_upload: bool = False

    @property
    def can_be_mapped(self) -> bool:
        """It failed, and a drop-down on the Sources page may put that right."""
        return isinstance(self.error, MappingError) and self.error.setting != "location"

    def still_holds(self, settings: ReadSettings, history: Known | None) -> bool:
        """Whether the reading can be used with the history as it now is."""
        if self.reading is None or self.is_lost_upload:
            return False
        return self.since is None or self.since.holds(self.source, settings, history or Known())


def deliveries_of(attempts: Sequence[Attempt], settings: ReadSettings) -> list[Delivery]:
    guarded = settings.guarded_tools
    return [Delivery(settings.with_defaults(it.source), it.reading, guarded) for it in attempts if it.reading]


def open_history(
    location: str, progress: Progress, *, rows: bool = True, actions: bool = False
) -> tuple[Known | None, dict[str, Bookmark]]:
    """What a history holds at one moment, if there is one."""
    if not history_exists(location):
        return None, {}
    from oversight_health.connectors.history.store import bookmarks_in, reading_history
    from oversight_health.connectors.history.stored_actions import with_actions
    from oversight_health.connectors.history.stored_rows import imports_in, with_rows

    with reading_history(location) as connection:
        if connection is None:
            return None, {}
        known = imports_in(connection, safe_name(location))
        known = with_actions(connection, known, progress) if actions else known
        return with_rows(connection, known, progress) if rows else known, bookmarks_in(connection)


def attempt(
    source: Source,
    settings: ReadSettings,
    progress: Progress = lambda _: None,
    history: Known | None = None,
    bookmarks: dict[str, Bookmark] | None = None,
    uploads: Path | None = None,
) -> Attempt:
    """Read a source from its bookmark, unless that no longer holds or a full comparison is due."""
    now, history = datetime.now(UTC), history or Known()
    since = (bookmarks or {}).get(stream_of(source))
    if since and not (
        since.holds(source, settings, history)
        and timedelta(0) <= now - since.compared_at < timedelta(days=settings.full_comparison_days)
    ):
        since = None
    try:
        reading = read_source(source, settings, progress, since.mark if since else None)
    except OSError as error:
        problem = f"Cannot read {source_name(source)}: {error.strerror or error}. Check it and retry."
        return Attempt(source, now, error=SourceError(problem))
    except OversightError as error:
        is_lost = Path(source.location).parent == uploads and not Path(source.location).exists()
        if is_lost and (kept := _as_imported(source_name(source), history)):
            return Attempt(source, now, kept, is_lost_upload=True)
        return Attempt(source, now, error=error.with_traceback(None), is_lost_upload=is_lost)
    is_partial = reading.is_unchanged or reading.unchanged_threads is not None
    return Attempt(source, now, reading, since=since if is_partial else None)


def _as_imported(name: str, history: Known) -> Reading | None:
    """An upload never changes, so once it has been imported nothing goes with its file."""
    for number, entry in reversed(list(enumerate(history.imports, 1))):
        if name in (entry.source, *entry.source.split(", ")) and number not in history.withdrawn:
            warning = "the uploaded file is no longer there, so its records come from the history. You can remove it."
            return Reading(no_records(), account_of_import(name, entry, warning), is_unchanged=True)
    return None

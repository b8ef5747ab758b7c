"""Reading from each source what the history does not yet hold, and telling when a source has changed."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from oversight_health.connectors.errors import MappingError, OversightError, SourceError
from oversight_health.connectors.history.bookmarks import Bookmark
from oversight_health.connectors.locations import is_url, source_name
from oversight_health.connectors.logs.paths import files_at
from oversight_health.connectors.readers import read_source
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.reconciling.deliveries import Delivery, stream_of
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.reconciling.merge import account_of_import
from oversight_health.connectors.record import no_records
from oversight_health.connectors.source_settings import Progress, ReadSettings, Source, require_variables

OUT_OF_REACH = "out of reach"


@dataclass(frozen=True)
class Attempt:
    """One source's reading, or why there is none."""

    source: Source
    at: datetime
    reading: Reading | None = None
    error: OversightError | None = None
    since: Bookmark | None = None
    """If set, the reading holds only what has changed since this bookmark, and needs the history that kept it."""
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
    """The reading for an upload whose file is lost. An upload never changes, so the history has all that it held."""
    for number, entry in reversed(list(enumerate(history.imports, 1))):
        if name in (entry.source, *entry.source.split(", ")) and number not in history.withdrawn:
            warning = "the uploaded file is no longer there, so its records come from the history. You can remove it."
            return Reading(no_records(), account_of_import(name, entry, warning), is_unchanged=True)
    return None


def stamp_of(location: str) -> Hashable | None:
    """Something that changes whenever what is at a location does. None where only reading it can tell."""
    try:
        location = require_variables(location)
        if location.startswith(("http://", "https://")):
            return None
        return _of_database(location) if is_url(location) else _of_files(location)
    except (OversightError, OSError):
        return OUT_OF_REACH


def _of_files(location: str) -> Hashable:
    files = [file for file in files_at(location).values() if not file.name.endswith("-shm")]
    # SQLite commits to its log, and leaves the database itself alone until much later.
    logs = [log for file in files if (log := Path(f"{file.resolve()}-wal")).exists()]
    return tuple((path, (it := path.stat()).st_size, it.st_mtime_ns, it.st_ino) for path in (*files, *logs))


def _of_database(location: str) -> Hashable | None:
    from oversight_health.connectors.databases.opening import database_url, reading_snapshot

    url = database_url(location)
    if url.get_backend_name() == "sqlite":
        return _of_files(url.database or "")
    if url.get_backend_name() != "postgresql":
        return None
    with reading_snapshot(location) as connection:
        # Redshift and others speak PostgreSQL's protocol without having its functions.
        if not connection.exec_driver_sql("SELECT 1 FROM pg_proc WHERE proname = 'pg_current_snapshot'").first():
            return None
        # Which transactions have ended. It touches no table, and moves with every write to the server.
        return str(connection.exec_driver_sql("SELECT pg_current_snapshot()::text").scalar())

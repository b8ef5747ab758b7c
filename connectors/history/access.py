"""The history by its location. Every command asks for it, so SQLAlchemy is loaded only where there may be one."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from oversight_health.connectors.entries import Entry, Kind
from oversight_health.connectors.history.bookmarks import Bookmark
from oversight_health.connectors.locations import is_url, safe_name
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.source_settings import Progress, require_variables

if TYPE_CHECKING:
    from sqlalchemy import Connection


def _reading(location: str) -> AbstractContextManager["Connection | None"]:
    if not is_url(require_variables(location)) and not Path(location).exists():
        return nullcontext()
    from oversight_health.connectors.history.store import reading_history

    return reading_history(location)


def history_exists(location: str) -> bool:
    """False for a missing file or an empty database. Anything else that is not a readable history is an error."""
    with _reading(location) as connection:
        return connection is not None


def open_history(
    location: str, progress: Progress, *, rows: bool = True, actions: bool = False
) -> tuple[Known | None, dict[str, Bookmark]]:
    """What a history holds at one moment, if there is one, and each source's bookmark."""
    with _reading(location) as connection:
        if connection is None:
            return None, {}
        from oversight_health.connectors.history.store import bookmarks_in
        from oversight_health.connectors.history.stored_rows import known_in

        return known_in(connection, safe_name(location), progress, rows=rows, actions=actions), bookmarks_in(connection)


def load_entries(location: str, kind: type[Kind]) -> list[Kind]:
    """The entries of one kind, oldest first. There are none while there is no history."""
    with _reading(location) as connection:
        if connection is None:
            return []
        from oversight_health.connectors.history.journal import entries_of

        return entries_of(connection, kind)


def keep_entry(location: str, entry: Entry) -> None:
    """Append an entry, creating the history if there is none."""
    from oversight_health.connectors.history.journal import append_entry
    from oversight_health.connectors.history.store import writing_history

    with writing_history(location) as connection:
        append_entry(connection, entry)

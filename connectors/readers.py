"""From a source's location to the reader for what is there. Kinds are recognised by content, never by file name.

Readers are imported when needed, so that a CSV does not wait for SQLAlchemy or the LangGraph SDK to load.
"""

from dataclasses import replace
from pathlib import Path

from oversight_health.connectors.databases.recognising import read_database
from oversight_health.connectors.databases.sqlite_file import is_sqlite
from oversight_health.connectors.errors import MappingError, needing_extra
from oversight_health.connectors.locations import is_url
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.source_settings import Progress, ReadSettings, Source, require_variables


def read_source(
    source: Source, settings: ReadSettings, progress: Progress = lambda _: None, bookmark: bytes | None = None
) -> Reading:
    """Read one source without changing it. Copies of a record are left for the merge.

    `bookmark` is an earlier reading's. A reader that cannot use it reads everything.
    """
    try:
        reading = _read(source, settings, progress, bookmark)
    except MappingError as error:
        error.location = source.location
        raise
    return reading if settings.read_actions else replace(reading, actions=None)


def _read(source: Source, settings: ReadSettings, progress: Progress, bookmark: bytes | None) -> Reading:
    location = require_variables(source.location)
    if location.startswith(("http://", "https://")):
        with needing_extra("langgraph", "Reading a LangGraph Server"):
            from oversight_health.connectors.langgraph.server import read_server

        return read_server(source, settings, progress)
    if is_url(location) or is_sqlite(Path(location)):
        return read_database(source, settings, progress, bookmark)
    from oversight_health.connectors.logs.files import read_if_changed

    return read_if_changed(source, settings, progress, bookmark)

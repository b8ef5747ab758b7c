"""Trying a workspace with other settings or a typed source, before anything is saved."""

from dataclasses import replace
from glob import iglob
from pathlib import Path
from typing import Any

from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.locations import is_url, source_name
from oversight_health.connectors.source_settings import Source
from oversight_health.settings import DEFAULT_FILE, settings_from
from oversight_health.source_entries import named_apart
from oversight_health.workspace import Workspace


def with_settings(workspace: Workspace, **changes: Any) -> Workspace:
    return replace(workspace, settings=workspace.settings.model_copy(update=changes))


def blank_workspace(folder: Path, like: Workspace) -> Workspace:
    """A workspace with no source and no history, which hides names if `like` does."""
    file = folder / DEFAULT_FILE
    return Workspace(settings_from({"pseudonymise": like.settings.pseudonymise}, file), file, uses_history=False)


def typed_source(workspace: Workspace, location: str) -> Source:
    """A source for a path or URL, read as it would be in the settings file."""
    if not (location := location.strip().strip('"')):
        raise SettingsError("Enter the path of a file or folder, or a database's URL.")
    (source,) = settings_from({"sources": [{"location": location}]}, workspace.settings_file).sources
    matches = iglob(source.location, recursive=True)  # noqa: PTH207
    if not (is_url(source.location) or Path(source.location).exists() or any(matches)):
        # It may be a mistyped URL with its password, so it is not repeated.
        raise SettingsError("There is no such file or folder. Check the path, or start a URL with postgresql://.")
    others = workspace.settings.sources
    if any(other.location == source.location for other in others):
        raise SettingsError(f"{source_name(source)} is already a source. Use Refresh to read it again.")
    return named_apart([*others, source])[-1]


def changeable(workspace: Workspace) -> Workspace:
    if workspace.is_sample:
        raise SettingsError("The sample data cannot be changed. Add a source of your own first.")
    return workspace

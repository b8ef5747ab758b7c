"""Changing a workspace: trying other settings, saving them, and adding to its history. The sample is never changed."""

import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, MutableMapping
from dataclasses import replace
from glob import iglob
from itertools import count
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import tomlkit

from oversight_health.analytics.policy import Policy, Thresholds
from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.locations import is_url, source_name
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.settings import Source
from oversight_health.evidence.output import replacing
from oversight_health.evidence.reviews import Review, add_review
from oversight_health.evidence.sync import Synced, refuse_as_history, sync_records
from oversight_health.settings import DEFAULT_FILE, Settings, editing_settings, load_settings, settings_from
from oversight_health.starter import variable_for
from oversight_health.workspace import Workspace

UPLOADS = "uploads"
"""The folder, beside the settings file, where saved uploads are kept."""

_FOR_ALL_SOURCES = {"timezone", "date_order"}
_LONGEST_NAME = 60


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
    name = _apart(source_name(source), {source_name(other) for other in others})
    return source if name == source_name(source) else source.model_copy(update={"name": name})


def place_upload(folder: Path, name: str, content: bytes, taken: Collection[str] = ()) -> Path:
    """Write an upload inside `folder`, under a name that is not `taken` and cannot be read as a path or pattern."""
    plain = re.sub(r"[^\w ().-]", "_", re.split(r"[/\\]", name)[-1])[-_LONGEST_NAME:].strip(" .") or "upload"
    file = Path(mkdtemp(dir=folder)) / _apart(plain, taken)
    with replacing(file) as draft:
        draft.write_bytes(content)
    return file


def _apart(name: str, taken: Collection[str]) -> str:
    stem, dot, ending = (name, "", "") if is_url(name) else name.partition(".")
    numbered = (name if number == 1 else f"{stem} ({number}){dot}{ending}" for number in count(1))
    return next(candidate for candidate in numbered if candidate not in taken)


def save_sources(workspace: Workspace, is_upload: Callable[[str], bool]) -> tuple[Workspace, list[str]]:
    """Save the sources, how each is read, the time zone and the roster. Uploads are copied into `UPLOADS`.

    A URL with a secret is saved as a variable, which is set for this process alone. Returns the workspace with its
    uploads in their new places, and the variables that the user must set before the next start.
    """
    file, settings = _own(workspace).settings_file, workspace.settings
    variables: list[str] = []
    with editing_settings(file) as document:
        saved = settings_from(document.unwrap(), file)
        sources = [
            source.model_copy(update={"location": _keep(file.parent, source.location)})
            if is_upload(source.location)
            else source
            for source in settings.sources
        ]
        roster = (
            _keep(file.parent, settings.roster) if settings.roster and is_upload(settings.roster) else settings.roster
        )
        _update(document, saved.model_dump(include=_FOR_ALL_SOURCES), settings.model_dump(include=_FOR_ALL_SOURCES))
        if roster != saved.roster:
            _update(document, {"roster": saved.roster}, {"roster": roster and _from_folder(roster, file.parent)})
        for source in sources:
            _save_source(document, saved, source, file.parent, variables)
    return with_settings(workspace, sources=sources, roster=roster), variables


def _save_source(
    document: MutableMapping[str, Any], saved: Settings, source: Source, folder: Path, variables: list[str]
) -> None:
    wanted = source.model_dump(exclude={"location"}, exclude_defaults=True)
    for place, known in enumerate(saved.sources):
        if known.location == source.location:
            stored = known.model_dump(exclude={"location"}, exclude_defaults=True)
            _update(document["sources"][place], stored, wanted | {"name": known.name})
            return
    location = _from_folder(source.location, folder)
    if variable := variable_for(source):
        # Two servers can each have a database of one name.
        names = (variable if number == 1 else f"{variable}_{number}" for number in count(1))
        variable = next(name for name in names if os.environ.setdefault(name, source.location) == source.location)
        variables.append(variable)
        location = f"${{{variable}}}"
    entries = document.setdefault("sources", tomlkit.aot())
    entry = tomlkit.inline_table() if isinstance(entries, tomlkit.items.Array) else tomlkit.table()
    _update(entry, {}, {"location": location, **wanted})
    entries.append(entry)


def _keep(folder: Path, upload: str) -> str:
    kept = folder / UPLOADS
    try:
        kept.mkdir(exist_ok=True)
    except OSError as error:
        raise SettingsError(
            f"Cannot make the folder {kept}: {error.strerror}. Check that it can be written to."
        ) from None
    file = kept / _apart(Path(upload).name, {other.name for other in kept.iterdir()})
    with replacing(file) as draft:
        shutil.copyfile(upload, draft)
    return str(file)


def _from_folder(location: str, folder: Path) -> str:
    """A location as the settings file should give it: a path inside its folder stays right when the folder moves."""
    prefix = "sqlite:///" if location.startswith("sqlite:///") else ""
    if is_url(location) and not prefix:
        return location
    path = Path(location.removeprefix(prefix)).absolute()
    return prefix + (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _update(table: MutableMapping[str, Any], stored: dict[str, Any], wanted: dict[str, Any]) -> None:
    """Touch only the keys that differ, so that the others keep their comments and variables."""
    for key in dict.fromkeys([*stored, *wanted]):
        value = wanted.get(key)
        if value == stored.get(key):
            continue
        if value is None:
            table.pop(key, None)
        elif isinstance(value, dict):
            _update(table.setdefault(key, tomlkit.inline_table()), stored.get(key, {}), value)
        else:
            table[key] = value


def save_thresholds(workspace: Workspace, before: Policy, policy: Policy) -> Workspace:
    """Save the thresholds in which `policy` differs from `before`, and return the workspace with them."""
    keys, pseudonyms = set(Thresholds.model_fields), workspace.pseudonyms
    with editing_settings(_own(workspace).settings_file) as document:
        if policy.thresholds != before.thresholds:
            table = document.setdefault("thresholds", tomlkit.table())
            _update(table, before.thresholds.model_dump(), policy.thresholds.model_dump())
        for name, gate in policy.gates.items():
            stored, wanted = before.gate(name).model_dump(include=keys), gate.model_dump(include=keys)
            if stored != wanted:
                if pseudonyms and pseudonyms.label(name) == name:
                    raise SettingsError(f"{name} is a pseudonym. Set that gate's thresholds without pseudonyms.")
                gates = document.setdefault("gates", tomlkit.table(is_super_table=True))
                is_inline = isinstance(gates, tomlkit.items.InlineTable)
                _update(
                    gates.setdefault(name, tomlkit.inline_table() if is_inline else tomlkit.table()), stored, wanted
                )
    saved = load_settings(workspace.settings_file)
    return with_settings(workspace, thresholds=saved.thresholds, gates=saved.gates)


def add_to_history(workspace: Workspace, source: Source, reading: Reading) -> Synced:
    settings = _own(workspace).settings
    refuse_as_history(settings.history, settings.sources)
    return sync_records(settings.history, [(source, reading)], settings.timezone, settings.history_keeps_text)


def keep_reviews(workspace: Workspace, reviews: Iterable[Review]) -> None:
    settings = _own(workspace).settings
    for review in reviews:
        add_review(settings.history, review)


def _own(workspace: Workspace) -> Workspace:
    if workspace.is_sample:
        raise SettingsError("The sample data cannot be changed. Add a source of your own first.")
    return workspace

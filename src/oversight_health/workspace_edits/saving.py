"""Saving sources, thresholds and what can be undone to the settings file, with its comments kept."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from oversight_health.analytics.policy import Policy, Reversibility, Thresholds
from oversight_health.connectors.errors import OversightError, SettingsError
from oversight_health.connectors.source_settings import Source
from oversight_health.evidence.output import replacing
from oversight_health.evidence.reviews.keeping import add_review
from oversight_health.evidence.reviews.milestones import note_thresholds
from oversight_health.evidence.reviews.review_entries import Review
from oversight_health.settings import (
    Settings,
    editing_settings,
    from_folder,
    load_settings,
    settings_from,
    variable_for,
)
from oversight_health.workspace import UPLOADS, Workspace
from oversight_health.workspace_edits.drafts import changeable, with_settings
from oversight_health.workspace_edits.uploads import WAL, unused_file_name

_FOR_ALL_SOURCES = {"timezone", "date_order"}


def save_sources(workspace: Workspace, is_upload: Callable[[str], bool]) -> tuple[Workspace, list[str]]:
    """Save the sources, how each is read, the time zone and the roster. Uploads are copied into `UPLOADS`.

    A URL with a secret is saved as a variable, which is set for this process alone. Returns the workspace with its
    uploads in their new places, and the variables that the user must set before the next start.
    """
    file, settings = changeable(workspace).settings_file, workspace.settings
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
            _update(document, {"roster": saved.roster}, {"roster": roster and from_folder(roster, file.parent)})
        before, after = (
            each.model_dump(include={"roster_format"}, exclude_defaults=True) for each in (saved, settings)
        )
        _update(document, before, after)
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
    location = from_folder(source.location, folder)
    if variable := variable_for(source, lambda name: os.environ.get(name, source.location) == source.location):
        os.environ[variable] = source.location
        variables.append(variable)
        location = f"${{{variable}}}"
    entries = document.setdefault("sources", tomlkit.aot())
    entry = tomlkit.inline_table() if isinstance(entries, tomlkit.items.Array) else tomlkit.table()
    _update(entry, {}, {"location": location, **wanted})
    entries.append(entry)


def remove_source(workspace: Workspace, source: Source) -> None:
    """Take a source out of the settings file. Its own file, and its records in the history, stay."""
    file = changeable(workspace).settings_file
    with editing_settings(file) as document:
        locations = [known.location for known in settings_from(document.unwrap(), file).sources]
        if source.location in locations:
            del document["sources"][locations.index(source.location)]


def _keep(folder: Path, upload: str) -> str:
    kept = folder / UPLOADS
    try:
        kept.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise SettingsError(
            f"Cannot make the folder {kept}: {error.strerror}. Check that it can be written to."
        ) from None
    # A -wal file that another database left behind would be taken for this one's.
    file = kept / unused_file_name(Path(upload).name, {other.name.removesuffix(WAL) for other in kept.iterdir()})
    for ending in (WAL, "") if Path(upload + WAL).exists() else ("",):
        with replacing(Path(f"{file}{ending}")) as draft:
            shutil.copyfile(upload + ending, draft)
    return str(file)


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
    keys = set(Thresholds.model_fields)
    with editing_settings(changeable(workspace).settings_file) as document:
        if policy.thresholds != before.thresholds:
            table = document.setdefault("thresholds", tomlkit.table())
            _update(table, before.thresholds.model_dump(), policy.thresholds.model_dump())
        for name, gate in policy.gates.items():
            stored, wanted = before.gate(name).model_dump(include=keys), gate.model_dump(include=keys)
            if stored != wanted:
                _update(_gate_table(document, name, workspace), stored, wanted)
    saved = load_settings(workspace.settings_file)
    # The thresholds are saved by now. If the history is out of reach, the next review or alert notes them.
    with suppress(OversightError):
        for settings in (workspace.settings, saved):
            note_thresholds(saved.history, settings.policy)
    return with_settings(workspace, thresholds=saved.thresholds, gates=saved.gates)


def save_reversibility(workspace: Workspace, answers: Mapping[str, Reversibility | None]) -> Workspace:
    """Save whether each of these tools can be undone, and return the workspace with that. None takes an answer back."""
    with editing_settings(changeable(workspace).settings_file) as document:
        for name, answer in answers.items():
            table = _gate_table(document, name, workspace)
            _update(table, {"reversibility": table.get("reversibility")}, {"reversibility": answer})
    return with_settings(workspace, gates=load_settings(workspace.settings_file).gates)


def _gate_table(document: tomlkit.TOMLDocument, name: str, workspace: Workspace) -> Any:
    if workspace.pseudonyms and workspace.pseudonyms.label(name) == name:
        raise SettingsError(f"{name} is a pseudonym. Change its settings without pseudonyms.")
    gates = document.setdefault("gates", tomlkit.table(is_super_table=True))
    is_inline = isinstance(gates, tomlkit.items.InlineTable)
    return gates.setdefault(name, tomlkit.inline_table() if is_inline else tomlkit.table())


def keep_reviews(workspace: Workspace, reviews: Iterable[Review]) -> None:
    settings = changeable(workspace).settings
    for review in reviews:
        add_review(settings.history, review)
    note_thresholds(settings.history, settings.policy)

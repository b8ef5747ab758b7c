"""Trying a workspace before anything is saved: with other settings, a typed source, or last month's answers."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from glob import iglob
from pathlib import Path
from typing import Any

from oversight_health.connectors.errors import MappingError, OversightError, SettingsError
from oversight_health.connectors.locations import is_url, source_name
from oversight_health.connectors.readers import read_source
from oversight_health.connectors.reading import SourceAccount
from oversight_health.connectors.source_settings import ReadSettings, Source
from oversight_health.settings import DEFAULT_FILE, named_apart, settings_from
from oversight_health.workspace import Workspace

# These are about one file, and say nothing of the next.
_OWN = {"location", "name", "encoding"}
_LEAST_SHARED = 2 / 3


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


def with_earlier_answers(
    new: Source, earlier: Sequence[tuple[Source, SourceAccount]], settings: ReadSettings
) -> tuple[Source, Source | None]:
    """`new` with the answers of the latest source that has much the same fields, and that source.

    An answer that no longer fits, such as a column that has gone, is kept, so that reading asks about it.
    """
    candidates = [
        (source, account)
        for source, account in reversed(earlier)
        if account.fields and not is_url(source.location) and source.location != new.location
    ]
    if is_url(new.location) or not any(answers_of(source) for source, _ in candidates):
        return new, None
    fields, sheets = _contents(new, settings)
    for source, account in candidates:
        answered = new.model_copy(update=answers_of(source) | answers_of(new))
        # A file that stops at a question may show its fields only once that is answered.
        its_fields, its_sheets = (fields, sheets) if fields or answered == new else _contents(answered, settings)
        if not _are_alike(account.fields, its_fields):
            continue
        # Last month's choice of sheets would leave a new one out unseen.
        if set(its_sheets) != set(account.sheets):
            answered = answered.model_copy(update={"sheet": new.sheet})
        return answered, source if answered != new else None
    return new, None


def answers_of(source: Source) -> dict[str, object]:
    return source.model_dump(exclude=_OWN, exclude_defaults=True)


def _contents(source: Source, settings: ReadSettings) -> tuple[Collection[str], Collection[str]]:
    """The source's fields and sheets, as far as it can be read."""
    try:
        account = read_source(source, settings).account
    except MappingError as question:
        if question.setting == "sheet" and source.sheet:
            return _contents(source.model_copy(update={"sheet": None}), settings)
        return question.fields, ()
    except OversightError:
        return (), ()
    return account.fields, account.sheets


def _are_alike(before: Collection[str], now: Collection[str]) -> bool:
    """Fields can be moved or added, and a few dropped or renamed."""
    old, new = ({field.casefold() for field in fields} for fields in (before, now))
    return old <= new or len(old & new) >= _LEAST_SHARED * len(old | new)

"""`oversight sync`."""

from typing import TYPE_CHECKING, Annotated

import typer

from oversight_health.cli.console import can_ask, say, showing_progress, warn
from oversight_health.cli.erase import erase_after_preview
from oversight_health.cli.history import hides_people, say_changes
from oversight_health.cli.options import Config, History, Pseudonymise, Sample, Sources
from oversight_health.connectors.errors import SettingsError

if TYPE_CHECKING:
    from oversight_health.evidence.importing import Synced
    from oversight_health.settings import Settings

_MOST_CHANGES = 10


def sync(
    sources: Sources = None,
    history: History = None,
    full: Annotated[bool, typer.Option("--full", help="Compare every source in full, which notices edits.")] = False,
    changes: Annotated[
        bool, typer.Option("--changes", help="Do not sync: list the decisions that changed at their source.")
    ] = False,
    config: Config = None,
    sample: Sample = False,
    pseudonymise: Pseudonymise = False,
) -> None:
    """Add new records to the history, where they outlive pruning and log rotation.

    Example: oversight sync checkpoints.sqlite
    """
    from oversight_health.connectors.reading import warnings_on
    from oversight_health.evidence.corrections import existing_history, list_changes
    from oversight_health.workspace import Workspace
    from oversight_health.workspace_edits.drafts import with_settings
    from oversight_health.workspace_edits.forgetting import apply_retention, keeps_unwanted_text

    workspace = Workspace.open(sources or (), config=config, sample=sample, pseudonymise=pseudonymise)
    settings = workspace.settings
    if sample and not history:
        raise SettingsError("Simulated records must not join real ones. Give the sample data its own --history FILE.")
    location = history or settings.history
    if changes:
        say_changes(list_changes(existing_history(location), settings.aliases, hides_people(settings)))
        return
    with showing_progress() as progress:
        # Retention goes on after the last source has gone, as when it has deleted the last upload.
        if not settings.sources and (settings.keep_text_days or settings.keep_names_months):
            existing_history(location, rows=False)
            say(" ".join(["There is no source to sync.", *apply_retention(workspace, location, progress)]))
            return
        synced, accounts = workspace.sync(location, progress, full=full)
    warnings = [*(warning for account in accounts for warning in warnings_on(account)), *synced.warnings]
    if warnings and settings.pseudonymise:
        # Warnings can quote a record, and a sync has no pseudonyms to put in its place.
        warnings = ["A source has warnings. Run `oversight check` to see them."]
    for warning in warnings:
        warn(warning)
    if pseudonymise:
        warn("The history holds real names. Pseudonyms are applied whenever it is read with --pseudonymise.")
    _report(synced, location, settings)
    with showing_progress() as progress:
        retained = apply_retention(workspace, location, progress)
    for sentence in retained:
        say(sentence)
    if keeps_unwanted_text(workspace, location):
        warn(
            "The history holds text from before history_keeps_text was turned off. `oversight erase --text` clears it."
        )
        if can_ask():
            erase_after_preview(with_settings(workspace, history=location), [], [], True, "", "", False)


def _report(synced: "Synced", location: str, settings: "Settings") -> None:
    from oversight_health.analytics.wording import counted
    from oversight_health.connectors.locations import safe_name
    from oversight_health.evidence.corrections import brought_by, existing_history, list_changes

    if synced.moved:
        say(f"{synced.moved} was copied whole, with its imports, earlier versions, reviews and sent alerts.")
    for place, (number, entry) in enumerate(synced.imports, 1):
        name = f"Source {place}" if settings.pseudonymise else entry.source
        say(f"{name}: {brought_by(entry)} (import {number})." if number else f"{name}: nothing new.")
    say(f"{safe_name(location)} holds {counted(synced.held, 'record')}.")
    if numbers := [number for number, entry in synced.imports if entry.changed]:
        warn("These decisions changed at their source or in a later export. The history holds both versions.")
        changes = list_changes(existing_history(location), settings.aliases, hides_people(settings))
        for change in [change for change in changes if change.number in numbers][:_MOST_CHANGES]:
            warn(f"  {change.sentence}")
        warn(
            "`oversight history changes` lists them all. A control failure in an earlier version stands until "
            f"someone runs `oversight history review {numbers[0]} --reviewer NAME --note WHY`."
        )

"""`oversight sync`."""

from typing import TYPE_CHECKING, Annotated

import typer

from oversight_health.cli.console import say, showing_progress, warn
from oversight_health.cli.options import Config, Pseudonymise, Sample, Sources
from oversight_health.connectors.errors import SettingsError, SourceError

if TYPE_CHECKING:
    from oversight_health.evidence.sync import Synced

_MOST_CHANGES = 10


def sync(
    sources: Sources = None,
    history: Annotated[
        str | None,
        typer.Option(
            metavar="URL_OR_FILE", help="A SQLite file or a PostgreSQL URL. [default: oversight-history.sqlite]"
        ),
    ] = None,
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
    from oversight_health.connectors.remarks import warnings_on
    from oversight_health.evidence.sync import changes_at_source, refuse_as_history, sync_records
    from oversight_health.workspace import Workspace

    workspace = Workspace.open(sources or (), config=config, sample=sample, pseudonymise=pseudonymise)
    settings = workspace.settings
    if sample and not history:
        raise SettingsError("Nothing can be taken out of a history. Give the sample data its own with --history FILE.")
    location = history or settings.history
    if changes:
        for line in changes_at_source(location, settings.pseudonymise) or ["No decision has changed at its source."]:
            say(line)
        return
    if not settings.sources:
        raise SettingsError("There is nothing to sync. Name a source, or write a settings file with `oversight init`.")
    refuse_as_history(location, settings.sources)
    with showing_progress() as progress:
        try:
            readings = workspace.read_sources(progress)
        except SourceError as error:
            others = " Until it is put right, sync the other sources by name." * (len(settings.sources) > 1)
            raise SourceError(f"{error}\nNothing was synced, and the history is as it was.{others}") from None
        read = list(zip(settings.sources, readings, strict=True))
        synced = sync_records(location, read, settings, settings.history_keeps_text, progress)
    accounts = [reading.account for reading in readings]
    if settings.pseudonymise:
        # Warnings can quote a record, and a sync has no pseudonyms to put in its place.
        warnings = ["A source has warnings. Run `oversight check` to see them."] * any(map(warnings_on, accounts))
    else:
        warnings = [warning for account in accounts for warning in warnings_on(account)]
    for warning in warnings:
        warn(warning)
    if pseudonymise:
        warn("The history holds real names. Pseudonyms are applied whenever it is read with --pseudonymise.")
    _report(synced, location, settings.pseudonymise)


def _report(synced: "Synced", location: str, anonymous: bool) -> None:
    from oversight_health.analytics.wording import counted
    from oversight_health.connectors.locations import safe_name
    from oversight_health.evidence.sync import changes_at_source

    counts = {"added": synced.added, "no longer pending": synced.decided, "updated": synced.updated}
    counts["changed at the source"] = synced.changed
    done = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count) or "nothing new"
    say(f"{safe_name(location)}: {done}. It holds {counted(synced.total, 'record')}.")
    if synced.changed:
        warn("These decisions changed at their source after they were kept. The history holds both versions.")
        for line in changes_at_source(location, anonymous)[-synced.changed :][:_MOST_CHANGES]:
            warn(f"  {line}")
        if synced.changed > _MOST_CHANGES:
            warn("List them all with `oversight sync --changes`.")

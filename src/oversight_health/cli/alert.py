"""`oversight alert`."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from oversight_health.cli.console import say, warn
from oversight_health.cli.options import AsOf, Config, Pseudonymise, Sample
from oversight_health.connectors.errors import SettingsError, SourceError

if TYPE_CHECKING:
    from oversight_health.evidence.alerts.delivery import Delivery
    from oversight_health.evidence.alerts.news import Situation
    from oversight_health.evidence.alerts.settings import AlertSettings
    from oversight_health.workspace import Workspace

NOT_DELIVERED = 1

_ROSTER = "the roster"


def alert(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the messages. Send and store nothing.")] = False,
    as_of: AsOf = None,
    config: Config = None,
    sample: Sample = False,
    pseudonymise: Pseudonymise = False,
) -> None:
    """Send new, worsened and resolved findings, once each, to the urls under [alerts].

    Example: oversight alert --dry-run
    """
    from oversight_health.connectors.locations import safe_name
    from oversight_health.evidence.alerts.concerns import unreadable
    from oversight_health.evidence.alerts.delivery import broadcast, deliver, rehearse
    from oversight_health.evidence.alerts.news import Situation
    from oversight_health.workspace import Workspace

    workspace = Workspace.open(config=config, sample=sample, pseudonymise=pseudonymise)
    history, settings = workspace.settings.history, workspace.settings.alerts
    if not (settings.urls or dry_run):
        raise SettingsError(
            'There is nowhere to send alerts. Add urls = ["${SLACK_URL}"] under [alerts] in the settings file, '
            "or see what would be sent with --dry-run."
        )
    moment = workspace.moment(as_of)
    try:
        situation = _situation(workspace, moment)
    except SourceError:
        # Only the history fails like this. Without it nothing can be remembered, so this is said on every run.
        if not dry_run:
            _report(broadcast(Situation([unreadable(safe_name(history))]), settings), settings, dry_run)
        raise
    if not _report((rehearse if dry_run else deliver)(history, situation, settings), settings, dry_run):
        raise typer.Exit(NOT_DELIVERED)


def _situation(workspace: "Workspace", moment: datetime) -> "Situation":
    """Judge the trailing window on what can be read. Unlike in other commands, a failing source is only news."""
    from oversight_health.analytics.periods import Period
    from oversight_health.connectors.locations import source_name
    from oversight_health.connectors.reading import Reading
    from oversight_health.connectors.sources import read_source
    from oversight_health.evidence.alerts.concerns import finding_concerns, silent_sources, unreadable
    from oversight_health.evidence.alerts.news import Situation

    settings = workspace.settings
    if not workspace.has_sources:
        raise SettingsError("There is nothing to watch. Write a settings file with `oversight init SOURCE`.")
    kept, live, raised = workspace.read_history(), [], []

    def note_unreadable(name: str, error: Exception) -> None:
        warn(f"{name} cannot be read. Run `oversight check` to see why." if settings.pseudonymise else str(error))
        raised.append(unreadable(name))

    for source in settings.sources:
        try:
            live.append(read_source(source, settings))
        except (SourceError, SettingsError, OSError) as error:
            note_unreadable(source_name(source), error)
    try:
        snapshot = workspace.snapshot([*live, *kept])
    except (SourceError, OSError) as error:
        note_unreadable(_ROSTER, error)
        return Situation(raised)
    # With no source of its own, this watches a history that other machines sync to.
    watched = live if settings.sources else kept
    as_shown = [Reading(reading.records, account) for reading, account in zip(watched, snapshot.accounts, strict=False)]
    raised += silent_sources(as_shown, snapshot.records, moment, settings.alerts.silent_days)
    names = frozenset([_ROSTER, *(reading.account.name for reading in (*watched, *as_shown))])
    for warning in snapshot.warnings:
        warn(warning)
    today = moment.astimezone(ZoneInfo(settings.timezone)).date()
    window = Period.between(today - timedelta(days=settings.alerts.window_days - 1), today)
    assessment = workspace.assess(snapshot, window.label, as_of=moment)
    verdict = assessment.periods[0]
    raised += finding_concerns(verdict, assessment.records, workspace.reviews())
    return Situation(raised, names, verdict, assessment.records)


def _report(deliveries: Iterable["Delivery"], settings: "AlertSettings", dry_run: bool) -> bool:
    """Say what became of each destination's news, and whether all of it arrived."""
    from oversight_health.evidence.alerts.messages import link_line

    arrived = True
    for delivery in deliveries:
        for message in delivery.messages:
            say(f"{'Would send' if dry_run else 'Sent'} to {delivery.destination}: {message.title}")
            if dry_run:
                for line in ("", *message.body.splitlines(), link_line(settings), ""):
                    say(line)
        if delivery.error:
            arrived = False
            warn(f"Cannot send to {delivery.destination}: {delivery.error} Its news will be sent next time.", "red")
        elif not delivery.messages:
            say(f"Nothing new for {delivery.destination}.")
    return arrived

"""`oversight alert`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from oversight_health.cli.console import say, warn
from oversight_health.cli.options import AsOf, Config, Pseudonymise, Sample
from oversight_health.connectors.errors import SettingsError, SourceError

if TYPE_CHECKING:
    from oversight_health.evidence.alerts.delivery import Delivery
    from oversight_health.evidence.evidence_settings import AlertSettings

NOT_DELIVERED = 1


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
    from oversight_health.evidence.reviews.milestones import note_thresholds
    from oversight_health.watching import situation_at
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
        situation = situation_at(workspace, moment, warn)
    except SourceError:
        # The history is unreadable, so there is no record of what was sent. This alert repeats on every run.
        if not dry_run:
            _report(broadcast(Situation([unreadable(safe_name(history))]), settings), settings, dry_run)
        raise
    if not (dry_run or workspace.is_sample):
        note_thresholds(history, workspace.settings.policy)
    if not _report((rehearse if dry_run else deliver)(history, situation, settings), settings, dry_run):
        raise typer.Exit(NOT_DELIVERED)


def _report(deliveries: Iterable["Delivery"], settings: "AlertSettings", dry_run: bool) -> bool:
    """Say what became of each destination's news, and whether all of it arrived."""
    from oversight_health.evidence.alerts.composing import link_line

    arrived = True
    for delivery in deliveries:
        for message in delivery.messages:
            say(f"{'Would send' if dry_run else 'Sent'} to {delivery.destination}: {message.title}")
            if dry_run:
                for line in ("", *message.body.splitlines(), link_line(settings), ""):
                    say(line)
        if delivery.error:
            arrived = False
            warn(
                f"Cannot send to {delivery.destination}: {delivery.error} What it missed will be sent next time.", "red"
            )
        elif not delivery.messages:
            say(f"Nothing new for {delivery.destination}.")
    return arrived

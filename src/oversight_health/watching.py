"""The workspace as alerts see it: a trailing window, in which a source that fails is news rather than an error."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

import polars as pl

from oversight_health.analytics.actions.preparing import local_day
from oversight_health.connectors.errors import SettingsError, SourceError
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.record import TIME_COLUMNS
from oversight_health.evidence.alerts.concerns import (
    Raised,
    finding_concerns,
    follow_up_concerns,
    silent_sources,
    unreadable,
)
from oversight_health.evidence.alerts.news import Situation
from oversight_health.snapshot import Snapshot
from oversight_health.workspace import Workspace

_ROSTER = "the roster"


def situation_at(workspace: Workspace, moment: datetime, warn: Callable[[str], None]) -> Situation:
    """Judge the trailing window on what can be read."""
    settings = workspace.settings
    gathered = replace(workspace, shows_arguments=False).gather()
    raised = []
    if not (gathered.attempts or gathered.history):
        raise SettingsError("There is nothing to watch. Write a settings file with `oversight init SOURCE`.")

    def note_unreadable(name: str, error: Exception) -> None:
        warn(f"{name} cannot be read. Run `oversight check` to see why." if settings.pseudonymise else str(error))
        raised.append(unreadable(name))

    # Pseudonyms cannot tell whose name an unread source bears, so with them it goes by its place in the settings.
    labels = [
        f"source {place}" if settings.pseudonymise else source_name(source)
        for place, source in enumerate(settings.sources, 1)
    ]
    for attempt, label in zip(gathered.attempts, labels, strict=True):
        if attempt.error:
            note_unreadable(label, attempt.error)
    try:
        snapshot = workspace.snapshot(gathered)
    except (SourceError, OSError) as error:
        note_unreadable(_ROSTER, error)
        return Situation(raised)
    watched = _watched(workspace, snapshot)
    raised += silence(workspace, snapshot, moment)
    names = frozenset(
        [_ROSTER, *labels, *watched, *(it.reading.account.name for it in gathered.attempts if it.reading)]
    )
    for warning in snapshot.warnings:
        warn(warning)
    assessment = workspace.assess(snapshot, workspace.window(moment).label, as_of=moment)
    # This assessment's months already reach to now.
    book = replace(workspace.casebook(snapshot, assessment), to_date=None)
    raised += [*finding_concerns(book), *follow_up_concerns(book)]
    acted = snapshot.actions.select("action_id", local_day(settings.timezone))
    return Situation(raised, names, book.verdict, assessment.records, acted)


def silence(workspace: Workspace, snapshot: Snapshot, moment: datetime) -> list[Raised]:
    """The sources that have gone silent. Planted requests keep coming when the agent has stopped, so none counts."""
    days = workspace.settings.alerts.silent_days
    return silent_sources(_watched(workspace, snapshot), _real(snapshot), moment, days)


def _watched(workspace: Workspace, snapshot: Snapshot) -> dict[str, pl.DataFrame]:
    # With no source of its own, this watches a history that other machines sync to.
    times = snapshot.times if workspace.settings.sources else (_real(snapshot),)
    return {account.name: rows for account, rows in zip(snapshot.accounts, times, strict=False)}


def _real(snapshot: Snapshot) -> pl.DataFrame:
    return snapshot.records.select(pl.col("source", *TIME_COLUMNS).filter(~pl.col("planted")))

"""`oversight history`."""

from collections.abc import Sequence
from datetime import datetime
from getpass import getuser
from typing import TYPE_CHECKING, Annotated, Literal
from zoneinfo import ZoneInfo

import typer

from oversight_health.cli.console import say, warn
from oversight_health.cli.options import Config, History, Pseudonymise
from oversight_health.connectors.errors import SettingsError

if TYPE_CHECKING:
    from oversight_health.evidence.corrections import Change, Listed
    from oversight_health.settings import Settings


def history(
    action: Annotated[
        Literal["list", "undo", "changes", "review"],
        typer.Argument(metavar="[ACTION]", help="list, undo, changes or review."),
    ] = "list",
    number: Annotated[
        int | None, typer.Argument(metavar="[IMPORT]", help="An import's number. [default for undo: the latest]")
    ] = None,
    reviewer: Annotated[
        str, typer.Option(metavar="NAME", help="Your name, kept as not verified. [default for undo: your login]")
    ] = "",
    note: Annotated[str, typer.Option(metavar="TEXT", help="The reason.")] = "",
    location: History = None,
    config: Config = None,
    pseudonymise: Pseudonymise = False,
) -> None:
    """List the history's imports or withdraw one; list what changed at the sources or review it.

    Example: oversight history undo 3 --note "That was the test system's export."
    """
    from oversight_health.analytics.wording import counted
    from oversight_health.evidence import corrections
    from oversight_health.evidence.privacy.erasing import list_erasures
    from oversight_health.evidence.reviews.review_entries import Reviewer
    from oversight_health.workspace import Workspace

    settings = Workspace.open(config=config, pseudonymise=pseudonymise).settings
    location, zone = location or settings.history, ZoneInfo(settings.timezone)
    known = corrections.existing_history(location, rows=action in ("changes", "review"))
    imports = list(corrections.list_imports(known, settings.pseudonymise))
    if number is not None and not 1 <= number <= len(imports):
        raise SettingsError(f"There is no import {number}. List them with `oversight history`.")
    if action == "list":
        _say_imports(imports if number is None else [imports[number - 1]], zone)
        for sentence in list_erasures(known, settings.pseudonymise) if number is None else ():
            say(sentence)
    elif action == "undo":
        if not (number := number or max((it.number for it in imports if not it.withdrawal), default=None)):
            raise SettingsError("There is no import to withdraw.")
        who = Reviewer(name=reviewer or getuser())
        before, after = corrections.withdraw(location, number, who, datetime.now(zone), note, settings.aliases)
        held = f"The history held {counted(before, 'record')}, and now holds {after:,}."
        say(f"Import {number} ({imports[number - 1].source}) is withdrawn. {held}")
        warn("What a source still holds is read from there, and is added again by the next sync. Correct it first.")
    else:
        changes = corrections.list_changes(known, settings.aliases, hides_people(settings))
        changes = [change for change in changes if number in (None, change.number)]
        if action == "changes":
            say_changes(changes)
            return
        if number is None:
            raise SettingsError(
                "Name the import whose changes you reviewed. List them with `oversight history changes`."
            )
        if not (waiting := [change for change in changes if not change.is_reviewed]):
            raise SettingsError(f"Import {number} has no change to review. List them with `oversight history changes`.")
        corrections.review_changes(location, waiting, Reviewer(name=reviewer), datetime.now(zone), note)
        say(f"Reviewed {counted(len(waiting), 'change')} of import {number}. Only the later versions now count.")


def hides_people(settings: "Settings") -> bool:
    return settings.pseudonymise or bool(settings.audience.minimum_group)


def _say_imports(imports: Sequence["Listed"], zone: ZoneInfo) -> None:
    for it in imports:
        when = f"{it.at.astimezone(zone):%Y-%m-%d %H:%M}"
        say(f"{it.number}  {when}  {it.source}: {it.brought}. {it.withdrawal or ''}".rstrip())
    if not imports:
        say("Nothing has been imported yet. Run `oversight sync`.")


def say_changes(changes: Sequence["Change"]) -> None:
    for change in changes:
        say(f"{change.sentence} Import {change.number}, {'reviewed' if change.is_reviewed else 'not reviewed'}.")
    if not changes:
        say("No decision has changed at its source.")

"""`oversight erase`."""

from getpass import getuser
from typing import TYPE_CHECKING, Annotated

import typer

from oversight_health.cli.console import can_ask, say, showing_progress, warn
from oversight_health.cli.options import Config, History
from oversight_health.connectors.errors import SettingsError

if TYPE_CHECKING:
    from oversight_health.workspace import Workspace


def erase(
    person: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A person, under every alias.")] = None,
    thread: Annotated[list[str] | None, typer.Option(metavar="ID", help="A thread or case: its id and text.")] = None,
    text: Annotated[
        bool, typer.Option("--text", help="All text that was kept before history_keeps_text was turned off.")
    ] = False,
    reviewer: Annotated[
        str, typer.Option(metavar="NAME", help="Your name, kept as not verified. [default: your login]")
    ] = "",
    note: Annotated[str, typer.Option("--note", "--reason", metavar="TEXT", help="The reason.")] = "",
    yes: Annotated[bool, typer.Option("--yes", help="Erase without asking.")] = False,
    finish: Annotated[
        bool, typer.Option("--finish", help="Only remove the old bytes, after an erasure that was cut short.")
    ] = False,
    location: History = None,
    config: Config = None,
) -> None:
    """Remove a person or a thread from the history and the saved uploads for good, after a preview.

    Example: oversight erase --person "Ana Ruiz" --note "Request 2026-14"
    """
    from oversight_health.evidence.corrections import existing_history
    from oversight_health.evidence.privacy.erasing import remove_old_bytes
    from oversight_health.workspace import Workspace
    from oversight_health.workspace_edits.drafts import with_settings

    workspace = Workspace.open(config=config)
    if location:
        workspace = with_settings(workspace, history=location)
    people, threads = ([it.strip() for it in given or ()] for given in (person, thread))
    if finish == bool(people or threads or text) or not all([*people, *threads]):
        raise SettingsError("Say what to erase, with --person NAME, --thread ID or --text. Give --finish by itself.")
    if finish or text or location:
        existing_history(workspace.settings.history, rows=False)
    if finish:
        remove_old_bytes(workspace.settings.history)
        say("The history was written anew, without the old bytes.")
        return
    erase_after_preview(workspace, people, threads, text, reviewer, note, yes)


def erase_after_preview(
    workspace: "Workspace", people: list[str], threads: list[str], text: bool, reviewer: str, note: str, yes: bool
) -> None:
    from oversight_health.evidence.reviews.review_entries import Reviewer
    from oversight_health.workspace_edits import forgetting

    with showing_progress() as progress:
        plan = forgetting.plan_erasure(workspace, people, threads, text, progress)
    for sentence in plan.preview:
        say(sentence)
    if not (yes or (can_ask() and typer.confirm("This cannot be undone. Erase?"))):
        warn("Nothing was erased." + ("" if can_ask() else ' To erase, add --yes --note "WHY". It cannot be undone.'))
        return
    note = note or (forgetting.TEXT_TURNED_OFF if not (people or threads) else typer.prompt("Why") if not yes else "")
    with showing_progress() as progress:
        forgetting.erase(workspace, plan, Reviewer(name=reviewer or getuser()), note, progress)
    stand_ins = [it.stand_in for it in plan.erasure.hidden]
    say(f"Erased. The records now show {', '.join(stand_ins)}." if stand_ins else "Erased.")

"""Talking to the user: results on standard output; warnings, progress and errors on standard error."""

import functools
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import typer
from rich.console import Console
from rich.text import Text

from oversight_health.connectors.errors import OversightError, SettingsError

if TYPE_CHECKING:
    from oversight_health.snapshot import Snapshot
    from oversight_health.workspace import Workspace

BAD_INPUT = 2
INTERRUPTED = 130

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str, style: str = "") -> Text:
    """Text that neither Rich nor the terminal will take for an instruction."""
    return Text(_CONTROL_CHARACTERS.sub(" ", text), style)


def say(message: str) -> None:
    """Print a line of the result."""
    Console(soft_wrap=True).print(plain(message))


def warn(message: str, style: str = "yellow") -> None:
    Console(stderr=True, soft_wrap=True).print(plain(message, style))


def can_ask() -> bool:
    """Whether someone is there to answer a question. In a scheduled run, nobody is."""
    return bool(sys.stdin and sys.stdin.isatty())


@contextmanager
def showing_progress() -> Iterator[Callable[[str], None]]:
    """Yield a function that says what is going on. Only a terminal shows it."""
    with Console(stderr=True).status("Reading") as status:
        yield lambda doing: status.update(plain(doing))


def read_aloud(
    workspace: "Workspace", *, actions: bool = False, arguments: bool = False, suits_teams: bool = False
) -> "Snapshot":
    """Read the workspace's sources, and tell the user what was understood and what was not.

    Without `arguments`, actions may have only those that the history keeps, which are all that a verdict needs.
    With `people = "teams"`, a command is refused unless it `suits_teams`: nothing that it shows points to one person.
    """
    if workspace.settings.audience.minimum_group and not suits_teams:
        raise SettingsError(
            'This command works on single records, which `people = "teams"` in the settings rules out: they could '
            "point to one person. Use `oversight check`, or `oversight report`, whose pack holds anonymous decisions."
        )
    workspace = replace(workspace, shows_arguments=arguments)
    with showing_progress() as progress:
        snapshot = (workspace if actions else workspace.without_actions()).read(progress)
    for note in snapshot.notes:
        warn(note, "dim")
    if workspace.leaves_out_history:
        warn("The history is left out, because sources were named. Name it too, or name no source, to include it.")
    for warning in snapshot.warnings:
        warn(warning)
    return snapshot


def reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Turn bad input and Ctrl-C into one message and an exit code."""

    @functools.wraps(command)
    def run(**options: object) -> None:
        try:
            command(**options)
        except OversightError as error:
            warn(f"Error: {error}", "red")
            raise typer.Exit(BAD_INPUT) from None
        except BrokenPipeError:
            # The reader has seen enough, as `head` does. Typer ends quietly on this one.
            raise
        except OSError as error:
            warn(f"Error: {error.filename or 'Input or output'}: {error.strerror or error}. Check it and retry.", "red")
            raise typer.Exit(BAD_INPUT) from None
        except KeyboardInterrupt:
            warn("Stopped. Nothing was left half-written; run the command again when you are ready.")
            raise typer.Exit(INTERRUPTED) from None

    return run

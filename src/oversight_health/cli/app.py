"""The `oversight` command."""

import atexit
import gc
import os
import sys

import typer

from oversight_health.cli.advise import advise
from oversight_health.cli.alert import alert
from oversight_health.cli.check import check
from oversight_health.cli.console import BAD_INPUT, reporting_errors, warn
from oversight_health.cli.dashboard import dashboard
from oversight_health.cli.erase import erase
from oversight_health.cli.exports import actions, records
from oversight_health.cli.history import history
from oversight_health.cli.init import init
from oversight_health.cli.plants import plants
from oversight_health.cli.report import report
from oversight_health.cli.review import review
from oversight_health.cli.spot_check import spot_check
from oversight_health.cli.sync import sync
from oversight_health.cli.verify import verify

app = typer.Typer(
    help="Is the human approval of your AI agents still working, or has it become a rubber stamp?",
    no_args_is_help=True,
    add_completion=False,
    # Typer's own tracebacks can print local variables, and those hold passwords.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

# In the order of `--help`.
_READING = (dashboard, check, advise, records, actions)
_KEEPING = (init, sync, history, erase)
_FOLLOWING_UP = (alert, review, spot_check, plants, report, verify)
for command in (*_READING, *_KEEPING, *_FOLLOWING_UP):
    app.command()(reporting_errors(command))


def main() -> None:
    # Searching the libraries' objects for cycles, as they load and again at exit, takes a third of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # A thread that fetches rows waits this long for the interpreter after each one. Python's 5 ms leave it idle.
    sys.setswitchinterval(0.0005)
    try:
        app()
    except Exception as error:
        if os.environ.get("OVERSIGHT_DEBUG"):
            raise
        # Python's own exit code would read as "found an alert", and the error's text could hold a password.
        warn(
            f"Error: a fault in Oversight Health stopped this command ({type(error).__name__}), so nothing was judged. "
            "To report it, run the command again with OVERSIGHT_DEBUG=1, and check the output for secrets.",
            "red",
        )
        sys.exit(BAD_INPUT)

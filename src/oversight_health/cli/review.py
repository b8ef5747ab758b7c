"""`oversight review`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from oversight_health.cli.console import can_ask, read_aloud, say, warn
from oversight_health.cli.options import Config, PeriodText, Pseudonymise
from oversight_health.connectors.errors import SettingsError

if TYPE_CHECKING:
    from oversight_health.evidence.reviews.casebook import Casebook, Followed


def review(
    action: Annotated[
        Literal["list", "explain", "assign", "accept", "fix", "close", "sign-off"],
        typer.Argument(metavar="[ACTION]", help="list, explain, assign, accept, fix, close or sign-off."),
    ] = "list",
    finding: Annotated[
        str | None, typer.Argument(metavar="[FINDING]", help="A finding's id, as the list shows it.")
    ] = None,
    period: PeriodText = None,
    reviewer: Annotated[str, typer.Option(metavar="NAME", help="Your name. It is kept as not verified.")] = "",
    note: Annotated[str, typer.Option(metavar="TEXT", help="The reason.")] = "",
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="With assign: who is to put it right.")] = None,
    due: Annotated[str | None, typer.Option(metavar="DATE", help="With assign: by when.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="With accept: its last day.")] = None,
    on: Annotated[str | None, typer.Option(metavar="DATE", help="With fix: its day, if that was not today.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Sign off without being asked about unreviewed items.")] = False,
    config: Config = None,
    pseudonymise: Pseudonymise = False,
) -> None:
    """List a period's findings and those still open; review one, or give it an owner; or sign off the month.

    Example: oversight review sign-off --period 2026-03 --reviewer "Dana Weiss"
    """
    from oversight_health.evidence.reviews.keeping import add_review, day_from
    from oversight_health.evidence.reviews.milestones import note_thresholds
    from oversight_health.evidence.reviews.review_entries import Reviewer
    from oversight_health.workspace import Workspace

    if finding and action in ("list", "sign-off"):
        raise SettingsError(f'"{action}" is about a whole period, and takes no finding. Write --period {finding}.')
    if action == "sign-off" and not period:
        raise SettingsError("A sign-off stays on record, so name the month, as in --period 2026-03.")
    if until and action != "accept":
        raise SettingsError("Only an acceptance has an end. Leave out --until.")
    if (owner or due) and action != "assign":
        raise SettingsError(
            "An owner and a due date are an entry of their own. Give them to `oversight review assign`."
        )
    if on and action != "fix":
        raise SettingsError("Only a fix can be given an earlier day. Leave out --on.")
    last_day, due_day, fixed_on = map(day_from, (until, due, on))
    workspace = Workspace.open(config=config, pseudonymise=pseudonymise)
    snapshot = read_aloud(workspace, actions=True, suits_teams=True)
    book = workspace.casebook(snapshot, workspace.assess(snapshot, period))
    if action == "list":
        _list(book)
        return
    pen = workspace.pen(snapshot, book, Reviewer(name=reviewer))
    if action == "sign-off":
        entry = pen.sign_off(note)
        _ask_about_unreviewed(book, yes)
    else:
        it = _find(finding, book)
        entry = pen.entry(
            it.finding, action, note, period=it.period, until=last_day, owner=owner, due=due_day, fixed_on=fixed_on
        )
    add_review(workspace.settings.history, entry)
    note_thresholds(workspace.settings.history, workspace.settings.policy)
    book = workspace.casebook(snapshot, book.assessment)
    if action == "sign-off":
        _say_sign_off(book, f"{book.verdict.period.title}: ")
        if not book.verdict.queue.decisions:
            warn(f"There is no decision in {book.verdict.period.title}. If you meant another month, sign that off too.")
    else:
        outcome = book.state(it.finding, it.period).outcome if action == "fix" else None
        say(f"{finding}: {entry.sentence} {outcome.sentence if outcome else ''}".strip())


def _ask_about_unreviewed(book: "Casebook", yes: bool) -> None:
    from oversight_health.analytics.wording import counted

    if yes or not book.unreviewed:
        return
    waiting = f"{counted(book.unreviewed, 'item is', 'items are')} still to be reviewed, and the sign-off will say so."
    if not can_ask():
        warn(waiting)
    elif not typer.confirm(f"{waiting} Sign off anyway?", err=True):
        raise SettingsError(f"Nothing was signed. List them with `oversight review --period {book.verdict.label}`.")


def _list(book: "Casebook") -> None:
    from oversight_health.analytics.findings import STATUS_WORDS

    verdict = book.verdict
    say(f"{verdict.period.title}: {STATUS_WORDS[verdict.status]}")
    if verdict.period == verdict.period.month(verdict.period.first):
        _say_sign_off(book)
    for place, it in enumerate(book.followed):
        finding, is_carried = it.finding, place >= len(verdict.findings)
        if place == len(verdict.findings):
            say("")
            say("Carried forward")
        found_in = f", found in {it.period.title}" if is_carried else ""
        say("")
        say(f"{_id_of(it, book)}  {STATUS_WORDS[finding.severity]}: {finding.title} ({finding.about}){found_in}")
        for line in filter(None, [finding.message, *(it.review.lines or [it.review.sentence])]):
            say(f"  {line}")


def _say_sign_off(book: "Casebook", lead: str = "") -> None:
    latest, *superseded = book.sign_off.lines
    for line in (lead + latest, *superseded):
        say(line)


def _id_of(it: "Followed", book: "Casebook") -> str:
    """A control can have failed in several months, and then each earlier one is told apart by its period."""
    first = next(other for other in book.followed if other.finding.id == it.finding.id)
    return it.finding.id if first.period == it.period else it.key


def _find(wanted: str | None, book: "Casebook") -> "Followed":
    if found := book.find(wanted):
        return found
    problem = f'{book.verdict.period.title} has no finding "{wanted}"' if wanted else "Give the id of a finding"
    raise SettingsError(f"{problem}. List them with `oversight review --period {book.verdict.label}`.")

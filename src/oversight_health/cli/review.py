"""`oversight review`."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Annotated, Literal
from zoneinfo import ZoneInfo

import typer

from oversight_health.cli.console import read_aloud, say, warn
from oversight_health.cli.options import Config, PeriodText, Pseudonymise
from oversight_health.connectors.errors import SettingsError

if TYPE_CHECKING:
    from oversight_health.analytics.findings import Finding
    from oversight_health.analytics.verdicts import PeriodVerdict
    from oversight_health.evidence.reviews.review_entries import Review


def review(
    action: Annotated[
        Literal["list", "explain", "accept", "fix", "sign-off"],
        typer.Argument(metavar="[ACTION]", help="list, explain, accept, fix or sign-off."),
    ] = "list",
    finding: Annotated[
        str | None, typer.Argument(metavar="[FINDING]", help="A finding's id, as the list shows it.")
    ] = None,
    period: PeriodText = None,
    reviewer: Annotated[str, typer.Option(metavar="NAME", help="Your name. It is kept as not verified.")] = "",
    note: Annotated[str, typer.Option(metavar="TEXT", help="The reason.")] = "",
    until: Annotated[str | None, typer.Option(metavar="DATE", help="The last day of an acceptance.")] = None,
    config: Config = None,
    pseudonymise: Pseudonymise = False,
) -> None:
    """List a period's findings with their reviews; explain, accept or mark one fixed; or sign off the month.

    Example: oversight review sign-off --period 2026-03 --reviewer "Dana Weiss"
    """
    from oversight_health.evidence.reviews.keeping import add_review, figures_of, review_of, sign_off_of
    from oversight_health.evidence.reviews.review_entries import Reviewer
    from oversight_health.workspace import Workspace

    if finding and action in ("list", "sign-off"):
        raise SettingsError(f'"{action}" is about a whole period, and takes no finding. Write --period {finding}.')
    if action == "sign-off" and not period:
        raise SettingsError("A sign-off cannot be taken back, so name the month, as in --period 2026-03.")
    if until and action != "accept":
        raise SettingsError("Only an acceptance has an end. Leave out --until.")
    last_day = _day(until) if until else None
    workspace = Workspace.open(config=config, pseudonymise=pseudonymise)
    settings = workspace.settings
    snapshot = read_aloud(workspace)
    verdict = workspace.assess(snapshot, period).periods[0]
    now = datetime.now(UTC).astimezone(ZoneInfo(settings.timezone))
    if action == "list":
        _list(verdict, workspace.reviews(snapshot), now.date())
        return
    who, hidden = Reviewer(name=reviewer), settings.pseudonymise
    if action == "sign-off":
        entry = sign_off_of(verdict.period, figures_of(verdict), who, now, note, hidden)
    else:
        entry = review_of(_find(finding, verdict), verdict.period, action, who, now, note, last_day, hidden)
    add_review(settings.history, entry)
    say(f"{finding or verdict.period.title}: {entry.sentence}")
    if entry.figures and not entry.figures.decisions:
        warn(f"There is no decision in {verdict.period.title}. If you meant another month, sign that one off too.")


def _list(verdict: "PeriodVerdict", reviews: Sequence["Review"], today: date) -> None:
    from oversight_health.analytics.findings import STATUS_WORDS
    from oversight_health.evidence.reviews.keeping import figures_of
    from oversight_health.evidence.reviews.review_states import review_state, sign_off_state

    say(f"{verdict.period.title}: {STATUS_WORDS[verdict.status]}")
    if verdict.period == verdict.period.month(verdict.period.first):
        signed = sign_off_state(verdict.period, figures_of(verdict), reviews)
        say(" ".join([signed.sentence, *signed.moved]))
    for finding in verdict.findings:
        state = review_state(finding, verdict.period, reviews, today)
        say("")
        say(f"{finding.id}  {STATUS_WORDS[finding.severity]}: {finding.title} ({finding.about})")
        for line in filter(None, [finding.message, state.sentence, state.latest and state.latest.note]):
            say(f"  {line}")


def _find(wanted: str | None, verdict: "PeriodVerdict") -> "Finding":
    for finding in verdict.findings:
        if finding.id == wanted:
            return finding
    problem = f'{verdict.period.title} has no finding "{wanted}"' if wanted else "Give the id of a finding"
    raise SettingsError(f"{problem}. List them with `oversight review --period {verdict.label}`.")


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise SettingsError(f'"{text}" is not a date. Write it as 2026-06-30.') from None

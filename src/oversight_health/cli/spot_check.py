"""`oversight spot-check`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from oversight_health.cli.console import read_aloud, say, warn
from oversight_health.cli.options import Config, PeriodText
from oversight_health.connectors.errors import SettingsError

if TYPE_CHECKING:
    from oversight_health.snapshot import Snapshot
    from oversight_health.workspace import Workspace

_TAKES = {
    "plan": ("--period", "--within"),
    "draw": ("--period", "--size", "--per-person", "--output", "--reviewer"),
    "import": ("FILE", "--reviewer", "--instead-of"),
}


def spot_check(
    action: Annotated[
        Literal["plan", "draw", "import"], typer.Argument(metavar="ACTION", help="plan, draw or import.")
    ],
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="The filled-in sheet to import.")] = None,
    period: PeriodText = None,
    within: Annotated[
        float | None,
        typer.Option(metavar="POINTS", min=0.1, max=50, help="The precision to plan for, in percentage points."),
    ] = None,
    size: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=100_000, help="Approvals to draw at random. [default: 60]")
    ] = None,
    per_person: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, max=100_000, help="More for each person on watch or alert. [default: 30]"),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The blind sheet to write: .csv or .xlsx.")
    ] = None,
    reviewer: Annotated[
        str | None, typer.Option(metavar="NAME", help="The second reviewer. Their own decisions are left out.")
    ] = None,
    instead_of: Annotated[
        str | None, typer.Option(metavar="NAME", help="With import: the wrong name that this sheet went in under.")
    ] = None,
    config: Config = None,
) -> None:
    """Plan or draw a sample of approvals for a blind second review, or import the reviewer's verdicts.

    Example: oversight spot-check draw --period 2026-03 --output march.xlsx
    """
    from oversight_health.evidence.spot_checks.drawing_lots import NOT_UNDER_PSEUDONYMS
    from oversight_health.workspace import Workspace

    given = {"FILE": file, "--period": period, "--within": within, "--size": size, "--per-person": per_person}
    for name, value in (given | {"--output": output, "--reviewer": reviewer, "--instead-of": instead_of}).items():
        if value is not None and name not in _TAKES[action]:
            raise SettingsError(f'"{action}" takes no {name}. It takes {", ".join(_TAKES[action])}.')
    workspace = Workspace.open(config=config)
    if workspace.settings.pseudonymise:
        raise SettingsError(NOT_UNDER_PSEUDONYMS)
    if action == "plan":
        _plan(workspace, period, within)
    elif action == "draw":
        _draw(workspace, period, size, per_person, output, reviewer)
    elif file and reviewer:
        _import(workspace, file, reviewer, instead_of)
    else:
        raise SettingsError('Name the sheet and who filled it in: spot-check import march.xlsx --reviewer "Dana Weiss"')


def _read(workspace: "Workspace") -> "Snapshot":
    # A blind sheet says nothing of who decided, how or when.
    return read_aloud(workspace, suits_teams=True)


def _plan(workspace: "Workspace", period: str | None, within: float | None) -> None:
    from oversight_health.analytics.presentation.cells import text_of
    from oversight_health.analytics.presentation.spot_check_tables import USUAL_PRECISIONS, plan
    from oversight_health.evidence.spot_checks.drawing_lots import reviewable

    assessment = workspace.assess_whole(_read(workspace), period)
    approvals = reviewable(assessment.records, assessment.periods[0].period).height
    table = plan(assessment.months, approvals, [within / 100] if within else USUAL_PRECISIONS)
    for precision, needed in table.rows:
        say(f"To know the share within {text_of(precision)}, draw {text_of(needed)}.")
    say(table.note)


def _draw(
    workspace: "Workspace",
    label: str | None,
    size: int | None,
    per_person: int | None,
    output: Path | None,
    reviewer: str | None,
) -> None:
    from oversight_health.analytics.audiences.excerpt import seen_by
    from oversight_health.analytics.wording import counted, day_name
    from oversight_health.connectors.history.access import keep_entry
    from oversight_health.evidence.output import replacing
    from oversight_health.evidence.reviews.review_entries import Reviewer
    from oversight_health.evidence.spot_checks.blind_sheet import ENDINGS, blind, refuse_to_lose_verdicts, sheet_bytes
    from oversight_health.evidence.spot_checks.check_entries import load_checks
    from oversight_health.evidence.spot_checks.drawing_lots import drawn_records, next_draw, uncovered, without_own

    if not output or output.suffix.lower() not in ENDINGS:
        raise SettingsError("Name the sheet to write, ending in .csv or .xlsx, as in --output march.xlsx.")
    settings = workspace.settings
    if per_person and settings.people == "teams":
        raise SettingsError('With `people = "teams"`, nobody is singled out. Leave out --per-person.')
    workspace.refuse_to_overwrite(output)
    refuse_to_lose_verdicts(output, settings.limits)
    snapshot = _read(workspace)
    assessment = workspace.assess_whole(snapshot, label)
    # Where only teams are shown, this refuses a stretch so short that its result would be one person's.
    seen_by(assessment, settings.audience)
    period, kept = assessment.periods[0].period, load_checks(settings.history)
    draw = next_draw(assessment, period, kept, size, 0 if settings.people == "teams" else per_person, datetime.now(UTC))
    drawn = drawn_records(assessment.records, period, kept.adding(draw) if draw else kept)
    if reviewer:
        drawn = without_own(drawn, assessment.records, snapshot.known_names.signing(Reviewer(name=reviewer)))
    with replacing(output) as draft:
        draft.write_bytes(sheet_bytes(blind(drawn), output.suffix.lower()))
        if draw:
            keep_entry(settings.history, draw)
    if earlier := kept.draws_in(period):
        done = "This adds to that draw, and takes nothing away." if draw else "This is the same draw: it is kept."
        say(f"A sample was already drawn on {day_name(earlier[0].at.date())}. {done}")
    say(f"Wrote {counted(drawn.height, 'request')} to {output}, for a second review of {period.title}.")
    for gap in uncovered(assessment.records, period, drawn):
        warn(gap)
    # The command to copy has no placeholder for the name, which someone would paste unchanged.
    ending, name = ("", f' "{reviewer}"') if reviewer else (" this, with their name at the end", "")
    say(f"Have someone else write approve, reject, edit or unsure under `verdict`. Then run{ending}:")
    say(f"  oversight spot-check import {output} --reviewer{name}")


def _import(workspace: "Workspace", file: Path, name: str, wrong: str | None) -> None:
    from oversight_health.analytics.presentation.spot_check_tables import answer, measured_attention
    from oversight_health.connectors.history.access import keep_entry
    from oversight_health.evidence.reviews.review_entries import Reviewer
    from oversight_health.evidence.spot_checks.blind_sheet import read_sheet
    from oversight_health.evidence.spot_checks.intake import take_in, take_in_instead

    settings, snapshot = workspace.settings, _read(workspace)
    kept = workspace.spot_checks(snapshot)
    filled = read_sheet(file, kept, snapshot.records, settings.limits)
    reviewer, now = snapshot.known_names.signing(Reviewer(name=name)), datetime.now(UTC)
    if wrong is None:
        intake = take_in(filled, reviewer, kept, snapshot.records, now)
    else:
        intake = take_in_instead(wrong, filled, reviewer, kept, workspace.assess_whole(snapshot, "all").records, now)
    if intake.entry:
        keep_entry(settings.history, intake.entry)
    say(intake.sentence)
    ids = {opinion.record_id for opinion in filled}
    draws = [draw for draw in kept.draws if any(item.record_id in ids for item in draw.items)]
    period = max(reversed(draws), key=lambda draw: sum(item.record_id in ids for item in draw.items)).period
    verdict = workspace.assess(snapshot, period.label).periods[0]
    say(f"{period.title}: {answer(verdict.spot_check) if verdict.spot_check else measured_attention(verdict)}")
    say(f"For the findings and what it settles, run: oversight check --period {period.label}")

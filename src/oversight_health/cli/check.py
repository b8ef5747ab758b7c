"""`oversight check`."""

from typing import Annotated, Literal

import typer

from oversight_health.cli.console import read_aloud, warn
from oversight_health.cli.options import AsOf, Config, PeriodText, Pseudonymise, Sample, Sources, TextOrJson

FOUND_AN_ALERT = 1


def check(
    sources: Sources = None,
    period: PeriodText = None,
    by: Annotated[Literal["month", "week"] | None, typer.Option(help="Give a verdict for each month or week.")] = None,
    format: TextOrJson = "text",
    as_of: AsOf = None,
    config: Config = None,
    sample: Sample = False,
    pseudonymise: Pseudonymise = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Add what each finding rests on, its innocent explanations and its rule.")
    ] = False,
) -> None:
    """Assess the sources and print the verdict. Exits with 1 when there is an alert.

    Example: oversight check checkpoints.sqlite --period 2026-03
    """
    from oversight_health.cli.verdict_text import print_assessment
    from oversight_health.workspace import Workspace

    workspace = Workspace.open(sources or (), config=config, sample=sample, pseudonymise=pseudonymise)
    to_now = format == "text" and not (period or by)
    snapshot = read_aloud(workspace, actions=True, suits_teams=True)
    assessment = workspace.assess(snapshot, period, by, as_of, to_now=to_now)
    for warning in assessment.warnings:
        warn(warning)
    if format == "json":
        typer.echo(assessment.to_json())
    else:
        print_assessment(assessment, by, verbose)
    if any(verdict.status == "alert" for verdict in assessment.periods):
        raise typer.Exit(FOUND_AN_ALERT)

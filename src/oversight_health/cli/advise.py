"""`oversight advise`."""

import json
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oversight_health.cli.console import read_aloud, say, warn
from oversight_health.cli.options import AsOf, Config, PeriodText, Pseudonymise, Sample, Sources, TextOrJson
from oversight_health.connectors.errors import SettingsError

if TYPE_CHECKING:
    from oversight_health.analytics.advice.adviser import Advice
    from oversight_health.analytics.assessment import Assessment
    from oversight_health.snapshot import Snapshot
    from oversight_health.workspace import Workspace


def advise(
    sources: Sources = None,
    period: PeriodText = None,
    gate: Annotated[str | None, typer.Option(metavar="NAME", help="Advise on this gate alone, in full.")] = None,
    rule: Annotated[
        str | None, typer.Option("--try", metavar="RULE", help='Backtest your own rule, such as "amount >= 150".')
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE.py", help="Write the gate's rule as a `when` predicate for a LangChain agent."),
    ] = None,
    take: Annotated[
        str | None, typer.Option(metavar="ID", help="Record that this change was made, and follow it as a fix.")
    ] = None,
    reviewer: Annotated[str, typer.Option(metavar="NAME", help="With --take: your name.")] = "",
    on: Annotated[str | None, typer.Option(metavar="DATE", help="With --take: its day, if that was not today.")] = None,
    format: TextOrJson = "text",
    as_of: AsOf = None,
    config: Config = None,
    sample: Sample = False,
    pseudonymise: Pseudonymise = False,
) -> None:
    """Say what to change so that people are asked less, and how many hours it saves.

    Example: oversight advise --gate issue_refund --try "amount >= 150"
    """
    from oversight_health.analytics.advice.advice_json import advice_json
    from oversight_health.analytics.advice.adviser import Adviser, usable_rule
    from oversight_health.analytics.advice.applying import predicate_for
    from oversight_health.cli.advice_text import print_advice, print_trial
    from oversight_health.evidence.output import replacing
    from oversight_health.evidence.reviews.keeping import day_from
    from oversight_health.workspace import Workspace

    if gate is None and (rule is not None or export):
        raise SettingsError("A rule belongs to one gate. Name it with --gate.")
    if export and export.suffix != ".py":
        raise SettingsError(f"The predicate is Python, so give --export a name such as {export.stem or 'ask'}.py.")
    if (on or reviewer) and not take:
        raise SettingsError("--reviewer and --on say who made a change, and when. Name the change with --take.")
    made_on = day_from(on)
    rule = rule if rule is None else usable_rule(rule)
    workspace = Workspace.open(sources or (), config=config, sample=sample, pseudonymise=pseudonymise)
    snapshot = read_aloud(workspace)
    assessment = workspace.assess(snapshot, period, as_of=as_of)
    for warning in assessment.warnings:
        warn(warning)
    adviser = Adviser(assessment, assessment.periods[0].period)
    advice = adviser.on_rule(gate, rule) if gate and rule else adviser.advise(gate)
    tell = warn if format == "json" else say
    if take:
        tell(_take(take, reviewer, made_on, advice, workspace, snapshot, assessment))
    elif format == "json":
        typer.echo(json.dumps(advice_json(advice), indent=2, allow_nan=False))
    elif rule:
        print_trial(advice)
    else:
        print_advice(advice, in_full=gate is not None)
    if export:
        source = predicate_for(advice.gates[0], assessment.policy)
        workspace.refuse_to_overwrite(export)
        with replacing(export) as draft:
            draft.write_text(source, encoding="utf-8")
        tell(f"Wrote {export}. Its first lines say how to add it to the agent.")


def _take(
    wanted: str,
    name: str,
    made_on: date | None,
    advice: "Advice",
    workspace: "Workspace",
    snapshot: "Snapshot",
    assessment: "Assessment",
) -> str:
    from oversight_health.evidence.reviews.keeping import add_review
    from oversight_health.evidence.reviews.review_entries import Reviewer

    if workspace.is_sample:
        raise SettingsError("The sample data keeps no history, so advice on it cannot be taken.")
    if not (change := next((it for it in advice.summary.changes if it.id == wanted), None)):
        raise SettingsError(
            f'No change is called "{wanted}". Run the command without --take to list them. A rule is no longer '
            "listed once it is the gate's `ask_when`: give it with --gate and --try."
        )
    pen = workspace.pen(snapshot, workspace.casebook(snapshot, assessment), Reviewer(name=name))
    entry = pen.follow(change.identity, change.title, change.what, fixed_on=made_on)
    add_review(workspace.settings.history, entry)
    return f"{change.what}: {entry.sentence} `oversight review` will say whether it worked."

"""`oversight advise`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from oversight_health.cli.console import read_aloud, say, warn
from oversight_health.cli.options import AsOf, Config, PeriodText, Pseudonymise, Sample, Sources
from oversight_health.connectors.errors import SettingsError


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
    format: Annotated[Literal["text", "json"], typer.Option(help="For people, or for programs.")] = "text",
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
    from oversight_health.cli.advice_text import print_advice
    from oversight_health.evidence.output import replacing
    from oversight_health.workspace import Workspace

    if gate is None and (rule is not None or export):
        raise SettingsError("A rule belongs to one gate. Name it with --gate.")
    if export and export.suffix != ".py":
        raise SettingsError(f"The predicate is Python, so give --export a name such as {export.stem or 'ask'}.py.")
    rule = rule if rule is None else usable_rule(rule)
    workspace = Workspace.open(sources or (), config=config, sample=sample, pseudonymise=pseudonymise)
    assessment = workspace.assess(read_aloud(workspace), period, as_of=as_of)
    for warning in assessment.warnings:
        warn(warning)
    adviser = Adviser(assessment, assessment.periods[0].period)
    advice = adviser.on_rule(gate, rule) if gate and rule else adviser.advise(gate)
    if format == "json":
        typer.echo(json.dumps(advice_json(advice), indent=2, allow_nan=False))
    else:
        print_advice(advice, in_full=gate is not None)
    if export:
        source = predicate_for(advice.gates[0], assessment.policy)
        workspace.refuse_to_overwrite(export)
        with replacing(export) as draft:
            draft.write_text(source, encoding="utf-8")
        (warn if format == "json" else say)(f"Wrote {export}. Its first lines say how to add it to the agent.")

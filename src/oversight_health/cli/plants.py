"""`oversight plants`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from oversight_health.cli.console import plain, read_aloud
from oversight_health.cli.options import AsOf, Config, PeriodText, Sample, Sources, TextOrJson
from oversight_health.connectors.errors import SettingsError

_NO_SUGGESTION = (
    "Nothing to suggest: that takes a request that a person refused and nobody approved, with its text kept. "
    "Write one from this gate's rules."
)
_BEFORE_PLANTING = (
    "Change names and numbers, and check that the fault shows on the approver's screen. Tell staff that tests exist. "
    "Plant only with the recorder's plant or plant_pause: any other request really runs when it is approved."
)


def plants(
    sources: Sources = None,
    gate: Annotated[str | None, typer.Option(metavar="NAME", help="Only this gate.")] = None,
    within: Annotated[
        int, typer.Option(metavar="POINTS", min=1, max=49, help="The precision wanted, in percentage points.")
    ] = 15,
    suggest: Annotated[int, typer.Option(metavar="N", min=1, help="The most suggestions for a gate.")] = 3,
    period: PeriodText = None,
    format: TextOrJson = "text",
    as_of: AsOf = None,
    config: Config = None,
    sample: Sample = False,
) -> None:
    """Suggest known-bad requests to plant, from each gate's past refusals, and say how many a month it takes.

    Example: oversight plants --sample --gate issue_refund --within 10
    """
    from oversight_health.analytics.plants.suggestions import planting_plans
    from oversight_health.analytics.presentation import plant_tables
    from oversight_health.analytics.wording import listed
    from oversight_health.cli.verdict_text import Part, print_parts
    from oversight_health.workspace import Workspace

    workspace = Workspace.open(sources or (), config=config, sample=sample)
    assessment = workspace.assess(read_aloud(workspace), period, as_of=as_of)
    (verdict,) = assessment.periods
    every = planting_plans(assessment.records, verdict, within / 100, suggest)
    if not (plans := [plan for plan in every if gate in (None, plan.gate)]):
        choice = f"Choose from {listed([plan.gate for plan in every], 20)}." if every else "Choose another --period."
        raise SettingsError(f"No decision was made{f' at {gate}' if gate else ''} in {verdict.label}. {choice}")
    if format == "json":
        gates = [asdict(plan) for plan in plans]
        typer.echo(json.dumps({"period": verdict.label, "within": within, "gates": gates}, indent=2))
        return
    parts: list[Part] = [
        plain(f"{verdict.period.title}: {plant_tables.catch_sentence(verdict.catch_rate(gate))}", "bold"),
        plant_tables.plans(plans, verdict, within),
    ]
    for plan in plans:
        parts.append(plain(f"\nRefused before at {plan.gate}", "bold"))
        for it in plan.suggestions:
            request = " ".join((it.parameters or it.shown or "").split())
            parts += [plain(f"  {request}"), plain(f"    Fault: {it.fault or 'no reason was given'}", "dim")]
        if not plan.suggestions:
            parts.append(plain(f"  {_NO_SUGGESTION}", "dim"))
    print_parts([*parts, plain(f"\n{_BEFORE_PLANTING}", "cyan")])

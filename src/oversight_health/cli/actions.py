"""`oversight actions`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from oversight_health.cli.console import read_aloud, warn
from oversight_health.cli.options import AsOf, Config, Pseudonymise, Sample, Sources
from oversight_health.connectors.errors import SettingsError, SourceError


def actions(
    sources: Sources = None,
    format: Annotated[
        Literal["csv", "jsonl", "parquet"] | None, typer.Option(help="[default: the output's ending, else csv]")
    ] = None,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="[default: standard output]")] = None,
    as_of: AsOf = None,
    config: Config = None,
    sample: Sample = False,
    pseudonymise: Pseudonymise = False,
) -> None:
    """Write every tool call that the agent made, gated or not, with its result and approval.

    Example: oversight actions checkpoints.sqlite --output actions.csv
    """
    import polars as pl

    from oversight_health.connectors.action import IS_CALL, unseen, unseen_in_words
    from oversight_health.evidence.export import format_of, write_records
    from oversight_health.evidence.output import replacing
    from oversight_health.workspace import Workspace

    workspace = Workspace.open(sources or (), config=config, sample=sample, pseudonymise=pseudonymise)
    chosen, moment = format or format_of(output), workspace.moment(as_of)
    if output:
        workspace.refuse_to_overwrite(output)
    elif chosen == "parquet" and sys.stdout.isatty():
        raise SettingsError("Parquet cannot be shown in a terminal. Add --output actions.parquet.")
    if not workspace.settings.read_actions:
        raise SettingsError("The settings say read_actions = false. Take that line out to list the actions.")
    snapshot = read_aloud(workspace, actions=True, arguments=True)
    found = snapshot.actions.filter(IS_CALL).drop("kind", "arguments_digest")
    lacking = [unseen_in_words(*row) for row in unseen(snapshot.actions, snapshot.records).rows()]
    if found.is_empty():
        raise SourceError(
            "\n".join([*lacking, "No tool call can be seen. Name the agent's database, server or log of runs."])
        )
    for warning in lacking:
        warn(warning)
    found = found.filter(pl.col("at") <= moment) if as_of else found
    if output is None:
        write_records(found, sys.stdout.buffer, chosen)
        return
    with replacing(output) as draft, draft.open("wb") as file:
        write_records(found, file, chosen)
    warn(f"Wrote {found.height:,} actions to {output}.", "")

"""`oversight records`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from oversight_health.cli.console import read_aloud, warn
from oversight_health.cli.options import AsOf, Config, Pseudonymise, Sample, Sources
from oversight_health.connectors.errors import SettingsError


def records(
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
    """Write the approval records found in the sources.

    Example: oversight records checkpoints.sqlite --output approvals.csv
    """
    from oversight_health.analytics.timing import as_they_stood
    from oversight_health.evidence.export import format_of, write_records
    from oversight_health.evidence.output import replacing
    from oversight_health.workspace import Workspace

    workspace = Workspace.open(sources or (), config=config, sample=sample, pseudonymise=pseudonymise)
    chosen = format or format_of(output)
    if output:
        workspace.refuse_to_overwrite(output)
    elif chosen == "parquet" and sys.stdout.isatty():
        raise SettingsError("Parquet cannot be shown in a terminal. Add --output records.parquet.")
    found = read_aloud(workspace).records
    if as_of:
        found = as_they_stood(found, workspace.moment(as_of))
    if output is None:
        write_records(found, sys.stdout.buffer, chosen)
        return
    with replacing(output) as draft, draft.open("wb") as file:
        write_records(found, file, chosen)
    warn(f"Wrote {found.height:,} records to {output}.", "")

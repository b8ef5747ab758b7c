"""`oversight records` and `oversight actions`, which write what was read to a file."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from oversight_health.cli.console import read_aloud, warn
from oversight_health.cli.options import AsOf, Config, Pseudonymise, Sample, Sources
from oversight_health.connectors.errors import SettingsError, SourceError

if TYPE_CHECKING:
    import polars as pl

    from oversight_health.evidence.output import RecordFormat
    from oversight_health.workspace import Workspace

Format = Annotated[
    Literal["csv", "jsonl", "parquet"] | None, typer.Option(help="[default: the output's ending, else csv]")
]
Output = Annotated[Path | None, typer.Option(metavar="FILE", help="[default: standard output]")]


def records(
    sources: Sources = None,
    format: Format = None,
    output: Output = None,
    person: Annotated[
        str | None, typer.Option(metavar="NAME", help="Answer an access request: all that is held on one person.")
    ] = None,
    as_of: AsOf = None,
    config: Config = None,
    sample: Sample = False,
    pseudonymise: Pseudonymise = False,
) -> None:
    """Write the approval records found in the sources.

    Example: oversight records checkpoints.sqlite --output approvals.csv
    """
    from oversight_health.analytics.timing import as_they_stood
    from oversight_health.workspace import Workspace

    workspace = Workspace.open(sources or (), config=config, sample=sample, pseudonymise=pseudonymise)
    _check_output(workspace, "records", format, output)
    if person is not None and (pseudonymise or as_of):
        raise SettingsError("An access request gives all that is held, as it is. Leave out --pseudonymise and --as-of.")
    found = read_aloud(workspace).records if person is None else _answer_access_request(workspace, person, output)
    _write(as_they_stood(found, workspace.moment(as_of)) if as_of else found, "records", format, output)


def actions(
    sources: Sources = None,
    format: Format = None,
    output: Output = None,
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
    from oversight_health.workspace import Workspace

    workspace = Workspace.open(sources or (), config=config, sample=sample, pseudonymise=pseudonymise)
    moment = workspace.moment(as_of)
    _check_output(workspace, "actions", format, output)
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
    _write(found.filter(pl.col("at") <= moment) if as_of else found, "actions", format, output)


def _check_output(workspace: "Workspace", what: str, format: "RecordFormat | None", output: Path | None) -> None:
    """Refuse an output that cannot be used, before any time is spent on reading."""
    if output:
        workspace.refuse_to_overwrite(output)
    elif format == "parquet" and sys.stdout.isatty():
        raise SettingsError(f"Parquet cannot be shown in a terminal. Add --output {what}.parquet.")


def _write(rows: "pl.DataFrame", what: str, format: "RecordFormat | None", output: Path | None) -> None:
    from oversight_health.evidence.output import format_of, replacing, write_records

    chosen = format or format_of(output)
    if output is None:
        write_records(rows, sys.stdout.buffer, chosen)
        return
    with replacing(output) as draft, draft.open("wb") as file:
        write_records(rows, file, chosen)
    warn(f"Wrote {rows.height:,} {what} to {output}.", "")


def _answer_access_request(workspace: "Workspace", person: str, output: Path | None) -> "pl.DataFrame":
    """Give the person's records, and write all else that is held on them beside the output."""
    from oversight_health.evidence.output import replacing
    from oversight_health.workspace_edits.drafts import with_settings
    from oversight_health.workspace_edits.held_on import held_on

    # A person has a right to what is really held, whatever the settings hide from other readers.
    workspace = with_settings(workspace, pseudonymise=False)
    held = held_on(workspace, read_aloud(workspace, actions=True, arguments=True, suits_teams=True), person)
    warn(f"Looked for: {', '.join(held.spellings)}.", "")
    if rest := {heading: items for heading, items in held.rest.items() if items}:
        counts = "; ".join(f"{heading}: {len(items):,}" for heading, items in rest.items())
        if output:
            workspace.refuse_to_overwrite(beside := output.with_name(f"{output.stem}-also-held.json"))
            with replacing(beside) as draft:
                draft.write_text(json.dumps(rest, indent=2, ensure_ascii=False, default=str), encoding="utf-8")
        warn(f"Also held ({counts}). " + (f"Wrote these to {beside}." if output else "Add --output to get these."), "")
    warn("Records can name and quote other people. Read them before you hand them on.")
    return held.records

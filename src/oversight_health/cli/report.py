"""`oversight report`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from oversight_health.cli.console import read_aloud, showing_progress, warn
from oversight_health.cli.options import AsOf, Config, PeriodText, Pseudonymise, Sample, Sources
from oversight_health.connectors.errors import SettingsError


def report(
    output: Annotated[
        Path, typer.Option(metavar="FILE", help="A .zip for the whole pack, or a .pdf or .xlsx for that part alone.")
    ],
    sources: Sources = None,
    period: PeriodText = None,
    signing_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Sign the pack with this Ed25519 private key, in PEM form.")
    ] = None,
    as_of: AsOf = None,
    config: Config = None,
    sample: Sample = False,
    pseudonymise: Pseudonymise = False,
) -> None:
    """Write the evidence pack for an auditor, or its PDF or workbook alone.

    Example: oversight report --period 2026-03 --output march.zip
    """
    from oversight_health.evidence.output import replacing
    from oversight_health.evidence.pack.outputs import WRITERS
    from oversight_health.workspace import Workspace

    ending = output.suffix.lower()
    if ending not in WRITERS:
        raise SettingsError(f"Cannot tell what {output.name} should be. End --output with .zip, .pdf or .xlsx.")
    if signing_key and ending != ".zip":
        raise SettingsError("Only the whole pack can be signed. End --output with .zip, or leave out --signing-key.")
    workspace = Workspace.open(sources or (), config=config, sample=sample, pseudonymise=pseudonymise)
    workspace.refuse_to_overwrite(output)
    key = str(signing_key) if signing_key else workspace.settings.report.signing_key
    if key and output.resolve() == Path(key).resolve():
        raise SettingsError(f"{output} is the signing key. Choose another --output.")

    made = workspace.report(read_aloud(workspace, actions=True, suits_teams=True), period, as_of)
    for warning in made.warnings:
        warn(warning)
    made = replace(made, settings=made.settings.model_copy(update={"signing_key": key}))
    with replacing(output) as draft, showing_progress() as progress:
        progress(f"Writing {output.name}")
        draft.write_bytes(WRITERS[ending](made))
    if not made.verdict.queue.requests:
        warn(f"There is no approval request in {made.verdict.period.title}. Check --period, --as-of and the sources.")
    signed = "" if ending != ".zip" else ", signed" if key else ", unsigned"
    if ending == ".zip":
        warn(made.personal_data, "")
    warn(f"Wrote {output}{signed}. {made.verdict.headline}", "")

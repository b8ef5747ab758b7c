"""`oversight init`."""

from pathlib import Path
from typing import Annotated

import typer

from oversight_health.cli.console import say, showing_progress, warn
from oversight_health.cli.options import Config
from oversight_health.connectors.errors import SettingsError


def init(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Files, folders, globs or URLs.")],
    config: Config = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the settings file if there is one.")] = False,
) -> None:
    """Write a commented settings file from what the sources hold.

    Example: oversight init checkpoints.sqlite exports/
    """
    from oversight_health.connectors.errors import MappingError
    from oversight_health.connectors.readers import read_source
    from oversight_health.connectors.reading import notes_on, warnings_on
    from oversight_health.connectors.source_settings import Source
    from oversight_health.evidence.output import replacing
    from oversight_health.settings import DEFAULT_FILE, Settings, variable_for
    from oversight_health.starter import Inspection, starter_settings

    file = config or DEFAULT_FILE
    if any(file.resolve() == Path(location).resolve() for location in sources):
        raise SettingsError(f"{file} is one of the sources, which are never changed. Choose another --config.")
    if file.exists() and not force:
        raise SettingsError(f"{file} already exists. Choose another file with --config, or replace it with --force.")
    inspections: list[Inspection] = []
    for source in (Source(location=location) for location in sources):
        variable = variable_for(source, lambda name: all(name != other.variable for other in inspections))
        try:
            with showing_progress() as progress:
                reading = read_source(source, Settings(), progress)
            inspections.append(Inspection(source, reading, variable))
            remarks = [*notes_on(reading.account), *warnings_on(reading.account)]
        except MappingError as error:
            if error.setting == "location":
                raise
            inspections.append(Inspection(source, error, variable))
            remarks = [str(error)]
        if variable:
            remarks.append(f"The URL holds a password, so it is left out of {file}. Set {variable} to the whole URL.")
        for remark in remarks:
            warn(remark)
    with replacing(file) as draft:
        draft.write_text(starter_settings(inspections, file.absolute().parent), encoding="utf-8")
    say(f"Wrote {file}. Read it through, then run: oversight check{f' --config {file}' if config else ''}")

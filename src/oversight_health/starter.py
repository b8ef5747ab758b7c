"""The text of a first settings file: what was found in the sources, and the choices left to make."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import tomlkit

from oversight_health.analytics.actions.tool_names import sounds_lasting
from oversight_health.analytics.policy import SymptomLimits, Thresholds
from oversight_health.analytics.presentation.words import THRESHOLDS
from oversight_health.analytics.wording import counted
from oversight_health.connectors.action import IS_CALL, no_actions
from oversight_health.connectors.errors import MappingError
from oversight_health.connectors.locations import is_url, source_name
from oversight_health.connectors.reading import Reading, as_toml, outcomes_line
from oversight_health.connectors.source_settings import Source
from oversight_health.settings import from_folder

_HEAD = """\
# Settings for Oversight Health. Every key is optional; remove a line's "# " to use it.
# Paths are relative to this file, and a dollar sign with a name in braces reads that environment variable.

timezone = "UTC"  # for periods, and for times that carry no offset, such as "Europe/Berlin"
# roster = "roster.csv"  # approver, role, and optionally team, capacity, valid_from, valid_to
# bots = ["svc-*"]  # accounts whose decisions are automatic
# aliases = { "ana@example.com" = ["Ana Ruiz", "aruiz"] }  # other names of one person
# help_tools = ["transfer_to_human"]  # calling one of these is the agent asking a person for help
"""


_TOOL = '# reversibility = "irreversible"  # or "costly", "reversible"\n'
_GATE = f"""\
{_TOOL}# roles = ["finance"]  # who may approve; needs a roster
# signatures = 2
"""
_TOOLS = """\
# Every tool that the agent called is listed below. Say of each whether what it does can be undone:
# an irreversible tool that runs with no approval is an alert.
"""


@dataclass(frozen=True)
class Inspection:
    source: Source
    found: Reading | MappingError
    """What was read from it, or the setting that it needs first."""
    variable: str | None
    """The environment variable to write in place of a location with a secret in it."""


def starter_settings(inspections: Sequence[Inspection], folder: Path) -> str:
    """TOML for a file in `folder`. It holds no password: such a URL is replaced by a variable."""
    lines = [_HEAD]
    for inspection in inspections:
        lines += [*_entry(inspection, folder), ""]
    lines.append("[thresholds]  # any of these can be set for one gate as well")
    lines += [f"# {name} = {value:g}  # {THRESHOLDS[name].meaning}" for name, value in Thresholds()]
    lines.append("")
    readings = [inspection.found for inspection in inspections if isinstance(inspection.found, Reading)]
    gates = {gate for reading in readings for gate in reading.records["gate"].drop_nulls().unique()}
    tools = _tools(readings)
    if tools:
        lines.append("[symptoms]  # how many times in one thread are a sign that the agent is stuck")
        lines += [*(f"# {name} = {limit}" for name, limit in SymptomLimits()), "", _TOOLS]
    for name in sorted({*gates, *tools}):
        lines += [f"[gates.{tomlkit.key(name).as_string()}]{tools.get(name, '')}", _GATE if name in gates else _TOOL]
    return "\n".join(lines)


def _tools(readings: Sequence[Reading]) -> dict[str, str]:
    """A comment on each tool that was called."""
    calls = pl.concat([no_actions(), *(it.actions for it in readings if it.actions is not None)]).filter(IS_CALL)
    used = calls.group_by("tool").agg(pl.len(), pl.col("record_id").count(), (pl.col("result") == "error").sum())
    return {
        tool: f"  # {counted(number, 'call')}, {gated:,} gated, {failed:,} failed"
        + (". Going by its name, check this one: can it be undone?" if sounds_lasting(tool) else "")
        for tool, number, gated, failed in used.rows()
    }


def _entry(inspection: Inspection, folder: Path) -> Iterator[str]:
    source, found, variable = inspection.source, inspection.found, inspection.variable
    yield "[[sources]]"
    yield f"name = {as_toml(source_name(source))}"
    yield f"location = {as_toml(f'${{{variable}}}' if variable else from_folder(source.location, folder))}"
    if isinstance(found, MappingError):
        yield f"# This source cannot be read yet. {''.join(c if c.isprintable() else ' ' for c in str(found))}"
        if found.choices:
            yield f"# The choices are {as_toml(list(found.choices))}"
        yield f"# {found.setting} = {as_toml(next(iter(found.choices), ''))}"
        return
    account = found.account
    if account.columns:
        # The files of a folder can differ in their fields, so a mapping is only pinned where there is one table.
        is_one_table = account.kind == "table" and (is_url(source.location) or Path(source.location).is_file())
        pairs = ", ".join(f"{column} = {as_toml(field)}" for column, field in account.columns.items())
        yield "# Record column = the source's own field, as recognised."
        yield f"{'' if is_one_table else '# '}columns = {{ {pairs} }}"
    used = {field for taken in account.columns.values() for field in (taken, *taken.split(" + "))}
    if unused := [field for field in account.fields if field not in used]:
        yield f"# Fields not used: {as_toml(unused)}"
    if account.unknown_answers:
        yield "# These answers were not understood. Move each from unknown to the outcome it means."
        yield f"# {outcomes_line(account.unknown_answers)}"
    if account.suspected_static_gates:
        yield "# These nodes seem to be static pauses (interrupt_before or interrupt_after). Keep those that are gates."
        yield f"# static_gates = {as_toml(list(account.suspected_static_gates))}"

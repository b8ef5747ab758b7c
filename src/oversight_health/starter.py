"""The text of a first settings file: what was found in the sources, and the choices left to make."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from oversight_health.analytics.policy import Thresholds
from oversight_health.connectors.locations import holds_secret, is_url, source_name
from oversight_health.connectors.logs.errors import MappingError
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.settings import Source

Inspection = tuple[Source, Reading | MappingError]
"""A source, with what was read from it or the setting it needs first."""

_HEAD = """\
# Settings for Oversight Health. Every key is optional; remove a line's "# " to use it.
# Paths are relative to this file, and a dollar sign with a name in braces reads that environment variable.

timezone = "UTC"  # for periods, and for times that carry no offset, such as "Europe/Berlin"
# roster = "roster.csv"  # approver, role, and optionally team, capacity, valid_from, valid_to
# bots = ["svc-*"]  # accounts whose decisions are automatic
# aliases = { "ana@example.com" = ["Ana Ruiz", "aruiz"] }  # other names of one person
"""

_THRESHOLDS = {
    "approval_rate": "approved unchanged",
    "fast_share": "decided quicker than the request can be skimmed",
    "top_approver_share": "decided by the busiest person",
    "decisions_per_day": "one person's capacity, unless the roster gives it",
    "unanswered_share": "expired or abandoned",
    "pending_days": "how long a request may wait",
}

_GATE = """\
# reversibility = "irreversible"  # or "costly", "reversible"
# roles = ["finance"]  # who may approve; needs a roster
# signatures = 2
"""


def starter_settings(inspections: Sequence[Inspection], folder: Path) -> str:
    """TOML for a file in `folder`. It holds no password: such a URL is replaced by a variable."""
    lines = [_HEAD]
    for source, found in inspections:
        lines += [*_source(source, found, folder), ""]
    lines.append("[thresholds]  # any of these can be set for one gate as well")
    lines += [f"# {name} = {value:g}  # {_THRESHOLDS[name]}" for name, value in Thresholds()]
    lines.append("")
    readings = [found for _, found in inspections if isinstance(found, Reading)]
    for gate in sorted({gate for reading in readings for gate in reading.records["gate"].drop_nulls().unique()}):
        lines += [f"[gates.{_key(gate)}]", _GATE]
    return "\n".join(lines)


def variable_for(source: Source) -> str | None:
    """The environment variable that stands in for a location with a secret in it."""
    words = re.findall(r"[A-Za-z0-9]+", source_name(source).rpartition("/")[2])
    return "_".join(["OVERSIGHT", *words, "URL"]).upper() if holds_secret(source.location) else None


def _source(source: Source, found: Reading | MappingError, folder: Path) -> Iterator[str]:
    variable = variable_for(source)
    yield "[[sources]]"
    yield f"name = {_text(source_name(source))}"
    yield f"location = {_text(f'${{{variable}}}' if variable else from_folder(source.location, folder))}"
    if isinstance(found, MappingError):
        yield f"# This source cannot be read yet. {''.join(c if c.isprintable() else ' ' for c in str(found))}"
        if found.choices:
            yield f"# The choices are {_list(found.choices)}"
        yield f"# {found.setting} = {_text(next(iter(found.choices), ''))}"
        return
    account = found.account
    if account.columns:
        # The files of a folder can differ in their fields, so a mapping is only pinned where there is one table.
        is_one_table = account.kind == "table" and (is_url(source.location) or Path(source.location).is_file())
        pairs = ", ".join(f"{column} = {_text(field)}" for column, field in account.columns.items())
        yield "# Record column = the source's own field, as recognised."
        yield f"{'' if is_one_table else '# '}columns = {{ {pairs} }}"
    if unused := [field for field in account.fields if field not in account.columns.values()]:
        yield f"# Fields not used: {_list(unused)}"
    if account.unknown_answers:
        yield "# These answers were not understood. Move each to the outcome it means."
        yield f"# outcomes = {{ approved = [], edited = [], rejected = {_list(account.unknown_answers)} }}"
    if account.suspected_static_gates:
        yield "# These nodes seem to be static pauses (interrupt_before or interrupt_after). Keep those that are gates."
        yield f"# static_gates = {_list(account.suspected_static_gates)}"


def from_folder(location: str, folder: Path) -> str:
    """A location as a settings file in `folder` gives it: a path inside the folder stays right when that moves."""
    prefix = "sqlite:///" if location.startswith("sqlite:///") else ""
    path = location.removeprefix(prefix)
    if is_url(path) or (Path(path).is_absolute() and not Path(path).is_relative_to(folder)):
        return location
    return prefix + Path(os.path.relpath(path, folder)).as_posix()


def _text(text: str) -> str:
    # A JSON string is a TOML string, but for this one character.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _text(name)


def _list(items: Iterable[str]) -> str:
    return f"[{', '.join(map(_text, items))}]"

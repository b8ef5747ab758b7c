"""The settings that say what to read and how."""

import re
from collections.abc import Callable
from typing import Annotated, Literal
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveInt

from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.record import Outcome

VARIABLE = re.compile(r"\$\{(\w+)\}")
MEGABYTE = 1_000_000

Progress = Callable[[str], None]
"""Told in a few words what a long read is doing now."""


def require_variables(text: str) -> str:
    """Refuse a location whose `${NAME}` was not in the environment when the settings were loaded.

    Locations are checked when used, so that a command needs only the secrets of what it touches.
    """
    if unset := VARIABLE.search(text):
        raise SettingsError(f"The environment variable {unset[1]} is not set. Set it, or change the settings file.")
    return text


def _known_zone(name: str) -> str:
    if name != "UTC" and name not in available_timezones():
        raise ValueError(f'"{name}" is not a time zone. Use a name such as "Europe/Berlin" or "America/New_York"')
    return name


TimeZone = Annotated[str, AfterValidator(_known_zone)]


class Section(BaseModel):
    """A table of the settings file. Unknown keys are errors, and errors never repeat a value: it may be a secret."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class Limits(Section):
    """Sizes past which an input is refused."""

    file_mb: PositiveInt = 4_000
    decompressed_mb: PositiveInt = 4_000
    line_mb: PositiveInt = 64
    blob_mb: PositiveInt = 64
    nesting: PositiveInt = 100


class Source(Section):
    """One `[[sources]]` entry."""

    location: str = Field(repr=False)
    name: str | None = None
    columns: dict[str, str] = {}
    outcomes: dict[Outcome, list[str]] = {}

    # Logs and tables
    timezone: TimeZone | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    table: str | None = None
    query: str | None = None
    events: dict[str, list[str]] = {}

    # LangGraph
    static_gates: list[str] = []
    api_key_variable: str = "LANGGRAPH_API_KEY"


class ReadSettings(Section):
    """The connectors' part of the settings file."""

    timezone: TimeZone = "UTC"
    sources: list[Source] = []
    roster: str | None = None
    aliases: dict[str, list[str]] = {}
    bots: list[str] = []
    limits: Limits = Limits()

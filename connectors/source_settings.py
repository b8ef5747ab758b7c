"""The settings that say what to read and how."""

import codecs
import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import cache, partial
from typing import Annotated, Literal, get_args
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveInt

from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.record import LABELS, Outcome

VARIABLE = re.compile(r"\$\{(\w+)\}")
MEGABYTE = 1_000_000

DateOrder = Literal["day-first", "month-first"]
DurationUnit = Literal["milliseconds", "seconds", "minutes", "hours", "days"]
EventKind = Literal[
    "requested", "opened", "granted", "denied", "edited", "responded", "decided", "expired", "abandoned", "executed"
]

# What `columns` can name, with labels: the record's columns, and every field that one of them is worked out from.
COLUMN_KEYS = {
    **{column: label for column, label in LABELS.items() if column != "source"},
    "elapsed": "How long it waited",
    "event": "Event name",
    "time": "Event time",
    "attention": "How long it was on screen",
    "status": "Its status",
    "row_type": "Kind of row",
    "reason": "A reason",
    "edited": "Whether it was edited",
    "expired": "Whether it expired",
    "manual": "Whether a person decided",
    "decider_type": "Person or program",
    "executed_at": "When it ran",
}

Progress = Callable[[str], None]
"""Told in a few words what a long read is doing now."""


def require_variables(text: str) -> str:
    """Refuse a location whose `${NAME}` was not in the environment when the settings were loaded.

    Locations are checked when used, so that a command needs only the secrets of what it touches.
    """
    if unset := VARIABLE.search(text):
        raise SettingsError(f"The environment variable {unset[1]} is not set. Set it, or change the settings file.")
    return text


_zones = cache(available_timezones)


def _known_zone(name: str) -> str:
    if name != "UTC" and name not in _zones():
        raise ValueError(f'"{name}" is not a time zone. Use a name such as "Europe/Berlin" or "America/New_York"')
    return name


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f'"{name}" is not an encoding. Use a name such as "utf-8", "cp1252" or "utf-16"') from None
    return codecs.lookup(name).name


def _one_of(known: Sequence[str], key: str) -> str:
    if key not in known:
        nearest = get_close_matches(key.lower(), known, n=1)
        hint = f"The nearest is {nearest[0]}" if nearest else f"The keys there are {', '.join(known)}"
        raise ValueError(f"there is no such key. {hint}")
    return key


TimeZone = Annotated[str, AfterValidator(_known_zone)]
_ColumnKey = Annotated[str, AfterValidator(partial(_one_of, COLUMN_KEYS))]
_EventKey = Annotated[str, AfterValidator(partial(_one_of, get_args(EventKind)))]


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
    columns: dict[_ColumnKey, str] = {}
    outcomes: dict[Outcome, list[str]] = {}

    # Logs and tables
    timezone: TimeZone | None = None
    date_order: DateOrder | None = None
    duration_unit: DurationUnit | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] = "utf-8"
    sheet: str | list[str] | None = None
    table: str | None = None
    query: str | None = None
    events: dict[_EventKey, list[str]] = {}

    # LangGraph
    static_gates: list[str] = []
    api_key_variable: str = "LANGGRAPH_API_KEY"

    # Google ADK and LangGraph Server. None means that the user has not said, and an empty list that there are none.
    agent_tools: list[str] | None = None

    @property
    def sheets(self) -> list[str]:
        """The sheets to read, or none for all."""
        return list(filter(None, [self.sheet] if isinstance(self.sheet, str) else self.sheet or ()))


class RosterFormat(Section):
    """The `[roster_format]` table: for the roster, what a `[[sources]]` entry says of a source."""

    columns: dict[Literal["approver", "role", "team", "capacity", "valid_from", "valid_to"], str] = {}
    date_order: DateOrder | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] = "utf-8"
    sheet: str | None = None


class ReadSettings(Section):
    """The connectors' part of the settings file."""

    timezone: TimeZone = "UTC"
    date_order: DateOrder | None = None
    sources: list[Source] = []
    roster: str | None = None
    roster_format: RosterFormat = RosterFormat()
    aliases: dict[str, list[str]] = {}
    bots: list[str] = []
    limits: Limits = Limits()
    read_actions: bool = True
    full_comparison_days: float = Field(7, ge=0, le=366)

    @property
    def guarded_tools(self) -> dict[str, str | None]:
        """The tools whose arguments the history keeps, each with its `ask_when`. It takes a policy to name any."""
        return {}

    def with_defaults(self, source: Source) -> Source:
        """The source with this file's time zone and date order, where it has none of its own."""
        defaults = {"timezone": source.timezone or self.timezone, "date_order": source.date_order or self.date_order}
        return source.model_copy(update=defaults)

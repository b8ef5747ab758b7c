"""A table's layout. A field's name suggests a role (see `headings.py`), and its cells must fit that role."""

import re
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from itertools import combinations, groupby

import polars as pl

from oversight_health.connectors.accounting import Skips, how_to_set, question, quoted
from oversight_health.connectors.errors import MappingError
from oversight_health.connectors.logs.cells.dates import CLOCK, read_times
from oversight_health.connectors.logs.cells.meanings import read_outcomes, satisfying
from oversight_health.connectors.logs.headings import heading_key, roles_of
from oversight_health.connectors.logs.roles.event_names import Meaning
from oversight_health.connectors.logs.table import Table
from oversight_health.connectors.source_settings import Source
from oversight_health.connectors.vocabulary import Vocabulary

Fits = Callable[[pl.Series], bool]

MIDNIGHT = r"[ T]0?0:00(:00(\.0+)?)?(Z|[+-]00:?00)?$"
_IN_UTC = re.compile(r"(?i)(?<![a-z])(utc|gmt)\)?$|(?-i:[a-z](Utc|UTC))$")
# Switching a column off switches off the fields that would give it by another route.
_WORKED_OUT_FROM = {"automatic": ("manual", "decider_type"), "executed": ("executed_at",), "opened_at": ("attention",)}


def find_fields(setting: str, fields: Sequence[str]) -> list[str | None]:
    """The fields that a `columns` value names, in any letter case, with None for each that is missing.

    "Date + Time" names two, and "" none.
    """
    by_key = {heading_key(field): field for field in reversed(fields)}

    def find(name: str) -> str | None:
        return name if name in fields else by_key.get(heading_key(name) or name)

    return [find(name) for name in ([setting] if find(setting) else setting.split(" + ")) if name]


def refuse_missing_fields(columns: Mapping[str, str], tables: Sequence[Table], name: str) -> None:
    """Every field that the settings name must be in at least one of a source's tables."""
    fields = list(dict.fromkeys(field for table in tables for field in table.cells.columns))
    for column, setting in columns.items():
        if None in find_fields(setting, fields):
            nearest = get_close_matches(setting, fields, n=1)
            hint = f'Did you mean "{nearest[0]}"?' if nearest else f"Its fields are {quoted(fields)}."
            raise MappingError(
                f'{name} has no field "{setting}", which columns.{column} names. {hint}',
                f"columns.{column}",
                fields,
                fields,
            )


class Layout:
    """Which fields of a table play which role. The settings choose first, and no field is given out twice."""

    def __init__(self, table: Table, source: Source) -> None:
        self.table, self.source, self.vocabulary = table, source, Vocabulary(source.outcomes)
        self.fields, self.sample = table.cells.columns, table.sample
        named = {role: find_fields(setting, self.fields) for role, setting in source.columns.items()}
        # "Old name + New name" covers a column that was renamed, of which each file has one.
        found = {role: tuple(filter(None, fields)) for role, fields in named.items() if any(fields) or not fields}
        off = {part: () for role, parts in _WORKED_OUT_FROM.items() if found.get(role) == () for part in parts}
        self.taken: dict[str, tuple[str, ...]] = off | found
        """Each role's fields. It has none if the settings switch it off."""
        self.configured = frozenset(self.taken)
        self.meanings: dict[str, Meaning] | None = None
        """What the events' names mean, if the table is an event log."""
        self.skips = Skips.total([table.skips])
        self.warnings: list[str] = []
        self._times: dict[str, pl.DataFrame] = {}

    def has(self, *roles: str) -> bool:
        return any(self.taken.get(role) for role in roles)

    def is_off(self, role: str) -> bool:
        return self.taken.get(role) == ()

    def field(self, role: str) -> str:
        return " + ".join(self.taken.get(role, ()))

    def is_free(self, field: str) -> bool:
        return not any(field in fields for fields in self.taken.values())

    def candidates(self, role: str, fits: Fits = lambda _: True) -> list[str]:
        """The free fields that could play a role, surest first. Empty fields come last."""
        return [field for group in self.ranked(role, fits) for field in group]

    def ranked(self, role: str, fits: Fits = lambda _: True) -> list[list[str]]:
        """The `candidates`, in groups that are equally sure."""

        def rank(field: str) -> tuple[bool, tuple[int, int]]:
            return self.sample(field).is_empty(), roles_of(field)[role]

        may_be_object = role in ("parameters", "shown")
        named = (field for field in self.fields if role in roles_of(field) and self.is_free(field))
        plain = (field for field in named if may_be_object or field not in self.table.objects)
        fitting = [field for field in plain if self.sample(field).is_empty() or fits(self.sample(field))]
        # Sorted by name, so that the order of the columns makes no difference.
        ordered = sorted(
            fitting, key=lambda field: (rank(field), heading_key(field) != heading_key(role), heading_key(field))
        )
        return [list(group) for _, group in groupby(ordered, rank)]

    def take(self, role: str, fits: Fits = lambda _: True, named_as: str | None = None) -> None:
        """Give a role to its surest candidate."""
        if role not in self.taken and (fields := self.candidates(named_as or role, fits)):
            self.taken[role] = (fields[0],)

    def ask(self, role: str, field: str, doubt: str) -> None:
        """Leave a field out, and say how to take it. For a guess that could name a person or clear a gate."""
        self.warnings.append(question(role, field, doubt))

    def settle(self, role: str, rivals: Sequence[str], agree: Callable[[pl.Series, pl.Series], bool]) -> None:
        """Give a role to the first of several fields that are equally sure of it.

        Fields that take turns, as `approved_by` and `rejected_by` do, share it. Fields that disagree stop the read.
        """
        columns = {field: self.table.column(field) for field in rivals} if len(rivals) > 1 else {}
        for one, other in combinations(rivals, 2):
            both = columns[one].is_not_null() & columns[other].is_not_null()
            if both.any() and not agree(columns[one].filter(both), columns[other].filter(both)):
                raise MappingError(
                    f'In {self.table.name}, "{one}" and "{other}" could both be the {role}, and they differ. '
                    f"To say which it is, {how_to_set(role, one)}.",
                    f"columns.{role}",
                    rivals,
                )
        first, *others = rivals
        gaps = (field for field in others if (columns[first].is_null() & columns[field].is_not_null()).any())
        self.taken[role] = (first, *gaps)

    def cells(self, role: str) -> pl.Series:
        """A role's fields as one: the first that is filled, except that a time of day is added to its date."""
        first, *others = map(self.table.column, self.taken[role])
        for other in others:
            is_clock = other.str.contains(CLOCK).fill_null(False)
            date = _as_date(first) if is_clock.any() else first
            fits = is_clock & date.is_not_null() & ~date.str.contains(":")
            first = (date + " " + other).zip_with(fits, first.fill_null(other.set(is_clock, None)))
        return first

    def outcomes(self) -> pl.Series:
        """What each cell of the outcome's field means."""
        return read_outcomes(self.cells("outcome"), self.field("outcome"), self.vocabulary)

    def times(self, role: str) -> pl.DataFrame:
        """A role's cells as `read_times` gives them."""
        field = self.field(role)
        if field not in self._times:
            zone = "UTC" if _IN_UTC.search(field) else self.source.timezone or "UTC"
            label = f'the column "{field}" of {self.table.name}'
            parts = self.table.places["part"]
            self._times[field] = read_times(self.cells(role), parts, zone, self.source.date_order, label)
        return self._times[field]


def _as_date(cells: pl.Series) -> pl.Series:
    """The dates without any time of midnight, and written out where a spreadsheet left only the day's number."""
    number = pl.first().str.extract(r"^([0-9]{5})(?:[.,]0+)?$").cast(pl.Int32)
    day = (pl.date(1899, 12, 30) + pl.duration(days=number)).cast(pl.String)
    return cells.to_frame().select(day.fill_null(pl.first().str.replace(MIDNIGHT, ""))).to_series().alias(cells.name)


def mostly(meaning: Callable[[str], object]) -> Fits:
    """A test that more than half the cells have a `meaning`."""
    return lambda sample: satisfying(sample, lambda word: meaning(word) is not None).sum() * 2 > sample.len()


def is_text(sample: pl.Series) -> bool:
    return not sample.str.contains("(?i)^(true|false|yes|no)$").all()

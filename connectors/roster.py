"""The roster: who holds which role, and when."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from oversight_health.connectors.errors import MappingError, SourceError
from oversight_health.connectors.logs.cells.dates import read_times
from oversight_health.connectors.logs.formats.kinds import tables_in
from oversight_health.connectors.logs.formats.logfile import load
from oversight_health.connectors.logs.headings import heading_key
from oversight_health.connectors.logs.table import Table, places_of
from oversight_health.connectors.logs.wording import quoted
from oversight_health.connectors.settings import ReadSettings, require_variables

# One row per person, role and term. `capacity` is decisions a day; both dates count as days in the role.
ROSTER_SCHEMA = pl.Schema(
    {
        "approver": pl.String,
        "role": pl.String,
        "team": pl.String,
        "capacity": pl.Float64,
        "valid_from": pl.Date,
        "valid_to": pl.Date,
    }
)

# From the surest heading to the least sure.
_HEADINGS = {
    "approver": (
        "approver|reviewer",
        "(approver|reviewer|user|work)?e?mail(address)?",
        "(approver|reviewer|full|display|employee|user)?name|person|user|employee|login|(approver|reviewer|user)id",
    ),
    "role": ("(approver|approval)?roles?", "rolename|entitlements?", "(job)?title|position"),
    "team": ("team(name)?", "department|dept|group|unit"),
    "capacity": ("(daily)?capacity(perday)?", "(max)?decisions(per|a)day|dailylimit"),
    "valid_from": ("validfrom", "(role|effective|active)?(from|start|starts|started|since)(date|on)?|firstday"),
    "valid_to": (
        "valid(to|until|till|through)",
        "(role|effective|active)?(to|until|end|ends|ended|expires|expiry)(date|on)?|lastday",
    ),
}
_NO_NAME = r"(?i)^((grand |sub)?totals?:?|\W+)$"
_OPEN_ENDED = r"(?i)^(present|current|now|ongoing|open|open.ended|indefinite(ly)?|never|always|unlimited)$"


def no_roster() -> pl.DataFrame:
    return pl.DataFrame(schema=ROSTER_SCHEMA)


def read_roster(location: str, settings: ReadSettings) -> pl.DataFrame:
    """Read a roster from any kind of table. It decides who was entitled, so a cell that is unclear stops the read."""
    path = Path(require_variables(location))
    try:
        file = load(path, f"the roster {path.name}", "utf-8", settings.limits)
    except MappingError:
        raise SourceError(
            f'The roster {path.name} is not a workbook or UTF-8 text. Save it again as .xlsx or as "CSV UTF-8".'
        ) from None
    try:
        tables = tables_in(file, lambda headings: len(_fields(headings)))
        rosters = [table for table in tables if _fields(table.cells.columns).keys() > {"approver"}]
        if not rosters:
            found = quoted([name for table in tables for name in table.cells.columns]) or "none"
            raise SourceError(
                f'The roster {path.name} needs the columns "approver" and "role". Its columns are {found}.'
            )
        return pl.concat(_terms(table, settings) for table in rosters).unique(maintain_order=True)
    except MappingError as error:
        # The settings that a mapping error offers are a source's, and the roster is not one.
        raise SourceError(str(error)) from None


def _fields(headings: Sequence[str]) -> dict[str, str]:
    keys = {heading: heading_key(re.sub(r"\(.*\)", "", heading[:200])) for heading in headings}
    fields: dict[str, str] = {}
    for column, patterns in _HEADINGS.items():
        if found := [heading for pattern in patterns for heading in keys if re.fullmatch(pattern, keys[heading])]:
            fields[column] = found[0]
    return fields


def _terms(table: Table, settings: ReadSettings) -> pl.DataFrame:
    for row in table.skips.first[:1]:
        raise SourceError(f"Cannot read {row.place}: {row.reason}. Correct that line.")
    fields = _fields(table.cells.columns)
    others = _fields([name for name in table.cells.columns if name != fields["approver"]])
    is_address = "mail" in heading_key(fields["approver"])
    if is_address and "approver" in others and not table.column(others["approver"]).is_null().all():
        # The wrong one would match nobody in the logs, and so make every approval look unentitled.
        raise SourceError(
            f'In {table.name}, "{fields["approver"]}" and "{others["approver"]}" could both name the approver. '
            'Change the heading of the one that your logs use to "approver".'
        )
    # Notes and totals name nobody, and the headings can be repeated further down.
    names = table.column(fields["approver"])
    table = table.only(((names != fields["approver"]) & ~names.str.contains(_NO_NAME)).fill_null(False))
    nothing = pl.Series(dtype=pl.String).extend_constant(None, table.cells.height)
    cells = {column: table.column(fields[column]) if column in fields else nothing for column in ROSTER_SCHEMA}
    for column in ("capacity", "valid_from", "valid_to"):
        cells[column] = cells[column].set(cells[column].str.contains(_OPEN_ENDED).fill_null(False), None)

    capacity = (
        cells["capacity"]
        .str.normalize("NFKC")
        .str.replace(r"^([0-9]+),([0-9]{1,2})$", "$1.$2")
        .cast(pl.Float64, strict=False)
    )
    is_wrong = cells["capacity"].is_not_null() & ~(capacity.is_finite() & (capacity >= 0)).fill_null(False)
    _refuse(table, cells["capacity"], is_wrong, "is not a number of decisions a day")

    # Start dates are often all the first of a month, so the end dates help to show the order.
    written = pl.concat([cells["valid_from"].alias(""), cells["valid_to"].alias("")])
    parts = pl.repeat("", written.len(), eager=True)
    times = read_times(written, parts, settings.timezone, settings.date_order, table.name)
    _refuse(table, written, times["unreadable"], "is not a date. Write it as 2026-03-31, or leave it empty")
    days = times["moment"].dt.convert_time_zone(settings.timezone).dt.date()
    first, last = days.head(table.cells.height), days.tail(table.cells.height)
    _refuse(table, cells["valid_to"], (last < first).fill_null(False), "is before the role's first day")

    terms = pl.DataFrame(cells | {"capacity": capacity, "valid_from": first, "valid_to": last}, schema=ROSTER_SCHEMA)
    return (
        terms.with_columns(role=pl.Series([_roles(cell or "") for cell in terms["role"]], dtype=pl.List(pl.String)))
        .explode("role")
        .with_columns(pl.col("role").replace("", None))
    )


def _roles(cell: str) -> list[str]:
    """A comma can part two roles or belong to one, as in "Lead, Support", so such a cell counts both ways."""
    roles = [part.strip() for role in re.split("[;|]", cell) for part in (*role.split(","), role)]
    return list(dict.fromkeys(filter(None, roles))) or [""]


def _refuse(table: Table, cells: pl.Series, is_wrong: pl.Series, problem: str) -> None:
    for index in is_wrong.arg_true().head(1):
        (place,) = places_of(table.places.slice(index % table.cells.height, 1))
        raise SourceError(f'In {place}, "{cells[index]}" {problem}.')

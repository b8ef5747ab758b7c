"""The roster: who holds which role, and when."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from oversight_health.connectors.accounting import quoted
from oversight_health.connectors.errors import MappingError, SourceError
from oversight_health.connectors.logs.cells.dates import read_times
from oversight_health.connectors.logs.formats.kinds import tables_in
from oversight_health.connectors.logs.formats.logfile import load
from oversight_health.connectors.logs.headings import heading_key
from oversight_health.connectors.logs.table import Table, places_of
from oversight_health.connectors.source_settings import ReadSettings, RosterFormat, require_variables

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


class RosterQuestionError(MappingError):
    """The roster can be read once one key of `[roster_format]` is set."""


@dataclass(frozen=True)
class RosterLayout:
    """What `[roster_format]` could name."""

    fields: tuple[str, ...] = ()
    sheets: tuple[str, ...] = ()
    recognised: Mapping[str, str] = field(default_factory=dict)
    """The field that is taken for each column unless the settings name another."""


def no_roster() -> pl.DataFrame:
    return pl.DataFrame(schema=ROSTER_SCHEMA)


def read_roster(location: str, settings: ReadSettings) -> pl.DataFrame:
    """Read a roster from any kind of table. It decides who was entitled, so a cell that is unclear stops the read."""
    name, format = Path(location).name, settings.roster_format
    tables = _on_chosen_sheet(_tables(location, settings), format.sheet, name)
    headings = _headings_of(tables)
    for column, heading in format.columns.items():
        if heading and heading not in headings:
            raise _column_question(f'The roster {name} has no column "{heading}".', column, headings)
    fields = [_fields(table.cells.columns, format) for table in tables]
    rosters = [(table, found) for table, found in zip(tables, fields, strict=True) if found.keys() > {"approver"}]
    if not rosters:
        problem = (
            f'The roster {name} needs the columns "approver" and "role". Its columns are {quoted(headings) or "none"}.'
        )
        if len(headings) < 2:
            raise SourceError(problem)
        raise _column_question(
            problem, "role" if any("approver" in found for found in fields) else "approver", headings
        )
    if len(rosters) > 1 and format.sheet is None:
        # Ask which sheet: reading one of leavers or applicants would give them the right to approve.
        sheets = [table.sheet or "" for table, _ in rosters]
        raise RosterQuestionError(
            f"The roster {name} lists people on the sheets {quoted(sheets)}. "
            f'{_to_set("sheet", sheets[0])} For all of them, set sheet = "".',
            "sheet",
            [*sheets, ""],
        )
    terms = pl.concat(_terms(table, found, settings) for table, found in rosters)
    if terms.is_empty():
        raise SourceError(
            f'The roster {name} names nobody under "{rosters[0][1]["approver"]}". Fill it in, or use none.'
        )
    return terms.unique(maintain_order=True)


def roster_layout(location: str, settings: ReadSettings) -> RosterLayout:
    tables = _tables(location, settings)
    sheets = tuple(table.sheet for table in tables if table.sheet)
    headings = _headings_of([table for table in tables if table.sheet == settings.roster_format.sheet] or tables)
    return RosterLayout(tuple(headings), sheets, _fields(headings, RosterFormat()))


def _tables(location: str, settings: ReadSettings) -> list[Table]:
    path, format = Path(require_variables(location)), settings.roster_format
    try:
        file = load(path, f"the roster {path.name}", format.encoding, settings.limits)
        return tables_in(file, lambda headings: len(_fields(headings, format)))
    except MappingError as error:
        if error.setting != "encoding":
            raise SourceError(f"The roster {path.name} is not a table. Save it as .xlsx or CSV.") from None
        raise RosterQuestionError(
            f"The roster {path.name} is not {format.encoding.upper()} text. {_to_set('encoding', 'cp1252')} "
            'You can also save it again as .xlsx or "CSV UTF-8".',
            "encoding",
            error.choices,
        ) from None


def _on_chosen_sheet(tables: list[Table], sheet: str | None, name: str) -> list[Table]:
    sheets = [table.sheet for table in tables if table.sheet]
    if not (sheet and sheets):
        return tables
    if sheet not in sheets:
        problem = f'The roster {name} has no sheet called "{sheet}".'
        raise RosterQuestionError(f"{problem} {_to_set('sheet', sheets[0])}", "sheet", sheets)
    return [table for table in tables if table.sheet == sheet]


def _headings_of(tables: Sequence[Table]) -> list[str]:
    return list(dict.fromkeys(heading for table in tables for heading in table.cells.columns))


def _candidates(column: str, headings: Sequence[str]) -> list[str]:
    keys = {heading: heading_key(re.sub(r"\(.*\)", "", heading[:200])) for heading in headings}
    return [heading for pattern in _HEADINGS[column] for heading in keys if re.fullmatch(pattern, keys[heading])]


def _fields(headings: Sequence[str], format: RosterFormat) -> dict[str, str]:
    named = {str(column): heading for column, heading in format.columns.items()}
    free = [heading for heading in headings if heading not in named.values()]
    recognised = {column: found[0] for column in _HEADINGS if (found := _candidates(column, free))}
    return {column: heading for column, heading in (recognised | named).items() if heading and heading in headings}


def _to_set(setting: str, value: str) -> str:
    return f'Under [roster_format] in oversight.toml, set {setting} = "{value}" or whichever is right.'


def _column_question(problem: str, column: str, choices: Sequence[str]) -> RosterQuestionError:
    setting = f"columns.{column}"
    return RosterQuestionError(f"{problem} {_to_set(setting, next(iter(choices), ''))}", setting, choices)


def _refuse_rival_names(table: Table, taken: str) -> None:
    """The wrong one would match nobody in the logs, and so make every approval look unentitled."""
    rivals = [name for name in _candidates("approver", table.cells.columns) if table.column(name).count()]
    if set(rivals) - {taken} and not re.fullmatch(_HEADINGS["approver"][0], heading_key(taken)):
        problem = f"In {table.name}, the approver could be named by {quoted(rivals)}. Which do your records use?"
        raise _column_question(problem, "approver", rivals)


def _terms(table: Table, fields: Mapping[str, str], settings: ReadSettings) -> pl.DataFrame:
    for row in table.skips.first[:1]:
        raise SourceError(f"Cannot read {row.place}: {row.reason}. Correct that line.")
    if "approver" not in settings.roster_format.columns:
        _refuse_rival_names(table, fields["approver"])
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
    times = _times(written, table.name, settings)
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


def _times(written: pl.Series, name: str, settings: ReadSettings) -> pl.DataFrame:
    order = settings.roster_format.date_order or settings.date_order
    try:
        return read_times(written, pl.repeat("", written.len(), eager=True), settings.timezone, order, name)
    except MappingError as error:
        if error.setting != "date_order":
            raise SourceError(str(error)) from None
        advised = str(error).replace("in oversight.toml", "under [roster_format] in oversight.toml")
        raise RosterQuestionError(advised, error.setting, error.choices) from None


def _roles(cell: str) -> list[str]:
    """A comma or a closing full stop may or may not belong to a role, as in "Lead, Support", so both readings count."""
    roles = [part.strip() for role in re.split("[;|]", cell) for part in (*role.split(","), role)]
    return list(dict.fromkeys(filter(None, [*roles, *(role.rstrip(".") for role in roles)]))) or [""]


def _refuse(table: Table, cells: pl.Series, is_wrong: pl.Series, problem: str) -> None:
    for index in is_wrong.arg_true().head(1):
        (place,) = places_of(table.places.slice(index % table.cells.height, 1))
        raise SourceError(f'In {place}, "{cells[index]}" {problem}.')

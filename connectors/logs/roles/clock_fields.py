"""Joining a column of dates to its column of times of day. Left apart, every wait within a day would be nothing."""

import re
from collections.abc import Sequence

import polars as pl

from oversight_health.connectors.accounting import how_to_set, quoted
from oversight_health.connectors.errors import MappingError
from oversight_health.connectors.logs.cells.dates import looks_dated
from oversight_health.connectors.logs.cells.durations import unit_in
from oversight_health.connectors.logs.headings import heading_key, roles_of
from oversight_health.connectors.logs.roles.layout import CLOCK, MIDNIGHT, Layout
from oversight_health.connectors.record import TIME_COLUMNS

_ROLES = (*TIME_COLUMNS, "time")
_HALF = re.compile("date|timeofday|time|day|hour|clock|^dt|dt$|^tm|tm$|on$|at$")


def is_clock(sample: pl.Series) -> bool:
    return sample.str.contains(CLOCK).sum() * 2 > sample.len()


def is_date_only(sample: pl.Series) -> bool:
    return (
        bool(sample.len())
        and not sample.str.replace(MIDNIGHT, "").str.contains(r":|[0-9]{9}|[0-9]{5}[.,]0*[1-9]").any()
    )


def join_clocks(layout: Layout) -> None:
    """Give each date its time of day, whether it was recognised or named in the settings. Ask where that is unclear."""
    for role in _ROLES:
        _add_date(layout, role)
    # Match dates with times of day by the most reliable rule first, so that a weaker one cannot mismatch them.
    for clocks_for in (_named_alike, _named_for_role, _next_to):
        for role in _ROLES:
            if (date := _bare_date(layout, role)) and (clocks := clocks_for(layout, role, date)):
                layout.taken[role] = (date, clocks[0])
    for role in _ROLES:
        if role not in layout.configured:
            _refuse_loose_clocks(layout, role)
        if date := _bare_date(layout, role):
            _warn_of_unread_clock(layout, date)


def _add_date(layout: Layout, role: str) -> None:
    """A time of day needs a date: "Decision Date" for "Decision Time", or one "Date" for several times."""
    if role in layout.configured:
        clocks = [field for field in layout.taken[role] if is_clock(layout.sample(field))]
        if len(clocks) != 1 or len(layout.taken[role]) != 1:
            return
    elif role in layout.taken or not (clocks := _named_for_role(layout, role, "")):
        return
    dates = _dates(layout)
    alike = [date for date in dates if _subject(date) == _subject(clocks[0]) or role in roles_of(date)]
    general = [date for date in dates if "time" in roles_of(date)]
    if date := next(iter(alike or general), None):
        layout.taken[role] = (date, clocks[0])
    elif dates:
        # Ask, because the decision may have come on a later day than the request.
        raise _unclear(layout, role, f'"{clocks[0]}" is a time of day with no date of its own', dates, clocks[:1])
    elif "elapsed" not in layout.taken and roles_of(clocks[0]).keys() & {"elapsed", "attention"}:
        raise MappingError(
            f'In {layout.table.name}, "{clocks[0]}" could be a time of day or a length of time. If it is how long the '
            f"request waited, {how_to_set('elapsed', clocks[0])}. Otherwise export it with its date.",
            "columns.elapsed",
            clocks[:1],
        )


def _dates(layout: Layout) -> list[str]:
    return [field for field in layout.fields if is_date_only(sample := layout.sample(field)) and looks_dated(sample)]


def _bare_date(layout: Layout, role: str) -> str | None:
    """The role's field if it holds only dates, and no other role has joined it to a time of day."""
    fields = layout.taken.get(role, ())
    if len(fields) != 1 or not is_date_only(layout.sample(fields[0])):
        return None
    is_joined = role == "time" and any(fields[0] in layout.taken.get(other, ()) for other in TIME_COLUMNS)
    return None if is_joined else fields[0]


def _clocks(layout: Layout) -> list[str]:
    free = filter(layout.is_free, layout.fields)
    return [field for field in free if is_clock(layout.sample(field)) and not _is_stopwatch(layout, field)]


def _is_stopwatch(layout: Layout, field: str) -> bool:
    """A "Review Time" of 0:01:35 is a length of time, not just after midnight."""
    roles, sample = roles_of(field).keys(), layout.sample(field)
    if roles.isdisjoint({"elapsed", "attention", "duration"}):
        return False
    return roles.isdisjoint(_ROLES) or bool(unit_in(field)) or sample.str.contains("^0+:").sum() * 5 > sample.len()


def _subject(field: str) -> str:
    """What "Decision Date" and "Decision Time" have in common."""
    return _HALF.sub("", heading_key(field))


def _named_alike(layout: Layout, role: str, date: str) -> list[str]:
    return [clock for clock in _clocks(layout) if _subject(clock) == _subject(date)]


def _named_for_role(layout: Layout, role: str, date: str) -> list[str]:
    clocks = _clocks(layout) if role != "time" else []
    return [field for group in layout.candidates(role) for field in group if field in clocks]


def _next_to(layout: Layout, role: str, date: str) -> list[str]:
    """A plain "Time" belongs to the date before it, and so does any time of day after a date that the user named."""
    following = layout.fields[layout.fields.index(date) + 1 :][:1]
    return [
        clock
        for clock in _clocks(layout)
        if clock in following and ("time" in roles_of(clock) or (role in layout.configured and not roles_of(clock)))
    ]


def _refuse_loose_clocks(layout: Layout, role: str) -> None:
    if (date := _bare_date(layout, role)) and (clocks := _clocks(layout)):
        problem = f'"{date}" holds only dates, and their times of day may be in {quoted(clocks)}'
        raise _unclear(layout, role, problem, [date], clocks, alone=date)


def _unclear(
    layout: Layout, role: str, problem: str, dates: Sequence[str], clocks: Sequence[str], alone: str = ""
) -> MappingError:
    choices = [f"{date} + {clock}" for date in dates for clock in clocks]
    column = "decided_at" if role == "time" and not layout.candidates("event") else role
    return MappingError(
        f"In {layout.table.name}, {problem}. To join them, {how_to_set(column, choices[0])}. "
        f'If they do not belong together, set {column} = "{alone}" there.',
        f"columns.{column}",
        [*choices, *filter(None, [alone])],
    )


def _warn_of_unread_clock(layout: Layout, date: str) -> None:
    for field in filter(layout.is_free, layout.fields):
        sample = layout.sample(field)
        is_twin = "time" in heading_key(field) and _subject(field) == _subject(date)
        if is_twin and sample.len() and roles_of(field).keys().isdisjoint({"elapsed", "attention"}):
            layout.warnings.append(
                f'"{field}" cannot be read as times of day, such as {quoted(sample.head(1).to_list())}, so "{date}" '
                "gives only the day. Export the times as 14:05:00."
            )

"""Recognising a table's times and durations. A wrong one makes careful people look hasty, so doubt leaves it out."""

import re
from collections.abc import Sequence

import polars as pl

from oversight_health.connectors.accounting import how_to_set, quoted
from oversight_health.connectors.errors import MappingError
from oversight_health.connectors.logs.cells.dates import CLOCK, looks_dated, read_times
from oversight_health.connectors.logs.cells.durations import read_durations, unit_in
from oversight_health.connectors.logs.headings import heading_key, roles_of
from oversight_health.connectors.logs.roles.layout import MIDNIGHT, Layout
from oversight_health.connectors.record import TIME, TIME_COLUMNS

TIME_ROLES = (*TIME_COLUMNS, "time")

_SELDOM_TIMES = ("outcome", "status", "approved", "rejected", "shown", "description")
# Times this close together are one moment, saved twice. A log line's own time can lag further.
_SAVING_MS, _LOGGING_MS = 50, 1000

# The part of a heading that only says whether it is the date or the time of day.
_HALF = re.compile("date|timeofday|time|day|hour|clock|^dt|dt$|^tm|tm$|on$|at$")


def take_times(layout: Layout) -> None:
    for role in TIME_ROLES:
        if role not in layout.taken:
            _take_time(layout, role)
    _join_clocks(layout)
    # A date column already joined to a time of day must not be used again as the row's own time.
    if "time" not in layout.configured and any(
        layout.field("time") in layout.taken.get(role, ()) for role in TIME_COLUMNS
    ):
        layout.taken.pop("time", None)


def _take_time(layout: Layout, role: str) -> None:
    def could_be_time(field: str) -> bool:
        """Only dates in its cells make a time of a heading such as "Decision" or "Shown"."""
        return bool(layout.sample(field).len()) or roles_of(field).keys().isdisjoint(_SELDOM_TIMES)

    groups = [fields for group in layout.ranked(role, looks_dated) if (fields := [*filter(could_be_time, group)])]
    exact = [field for field in layout.fields if heading_key(field) == heading_key(role) and layout.is_free(field)]
    if role != "time" and exact and exact[0] not in layout.table.objects and not _is_clock(layout.sample(exact[0])):
        layout.taken[role] = (exact[0],)
    elif groups:
        rivals = [field for field in groups[0] if not _is_date_only(layout.sample(field))] or groups[0]
        if role in ("time", "opened_at") or roles_of(rivals[0])[role][1] > 0:
            layout.taken[role] = (rivals[0],)
        else:
            layout.settle(role, rivals, _same_times)


def _same_times(one: pl.Series, other: pl.Series) -> bool:
    """Whether two fields are equal, or hold the same moments in two zones or two spellings."""
    first, second = (_moments(cells.head(1000)) for cells in (one, other))
    apart = (first - second).dt.total_milliseconds().abs()
    quarter_hours = (apart + 999) % 900_000 < 2000
    return bool((one == other).all() or (quarter_hours.fill_null(False).all() and (apart // 900_000).n_unique() <= 2))


def _moments(cells: pl.Series) -> pl.Series:
    try:
        return read_times(cells, pl.repeat("", cells.len(), eager=True), "UTC", None, "")["moment"]
    except MappingError:
        return pl.Series(dtype=TIME).extend_constant(None, cells.len())


def settle_times(layout: Layout) -> None:
    """In a table with one row for each request, work out what its less plainly named times are."""
    taken = layout.taken
    if layout.has("opened_at") and "requested_at" not in taken and "opened_at" not in layout.configured:
        # A ticket is "Opened" when it is raised.
        name = heading_key(layout.field("opened_at"))
        if name != "openedat" and re.match("(date|time)?open", name):
            taken["requested_at"] = taken.pop("opened_at")
    if layout.is_off("decided_at") and "time" not in layout.configured:
        # The user switched `decided_at` off, and a general time column would otherwise be used in its place.
        taken.pop("time", None)
    if "time" in taken and "time" not in layout.configured and layout.has("requested_at", "decided_at"):
        missing = "requested_at" if layout.has("decided_at") else "decided_at"
        time = taken.pop("time")
        if missing not in taken:
            taken[missing] = time
            _keep_if_apart(layout, missing, _LOGGING_MS)
    elif layout.has("requested_at") and layout.has("decided_at"):
        for role in [role for role in ("requested_at", "decided_at") if _is_vague(layout, role)][:1]:
            _keep_if_apart(layout, role, _SAVING_MS)
    take_duration(layout)
    _warn_of_unread_times(layout)
    if "elapsed" not in taken and not (layout.has("requested_at") and layout.has("decided_at", "time")):
        for field in layout.candidates("duration", _is_duration)[:1]:
            layout.ask("elapsed", field, "may time a program or the work itself, and not the wait for a decision")


def _warn_of_unread_times(layout: Layout) -> None:
    """Report a plainly named time whose cells a spreadsheet has cut down, as to "########" or "05:07.0"."""
    for role in ("requested_at", "decided_at"):
        for field in layout.candidates(role, _is_cut_down) if role not in layout.taken else ():
            if (sample := layout.sample(field)).len():
                layout.warnings.append(
                    f'"{field}" holds no dates, only cells such as {quoted(sample.head(1).to_list())}, so it was not '
                    f"taken for {role}. Export it with the date and the time, as 2026-03-31 14:05:00."
                )


def _is_cut_down(sample: pl.Series) -> bool:
    return sample.str.contains(r"^(#+|[0-9]{2}:[0-9]{2}[.,][0-9])$").all()


def _is_duration(sample: pl.Series) -> bool:
    return read_durations(sample, "seconds")["seconds"].count() * 2 > sample.len()


def _is_vague(layout: Layout, role: str) -> bool:
    """Whether the role's field has a name such as `created_at`, which only suggests it."""
    return role not in layout.configured and roles_of(layout.taken[role][0]).get(role, (0, 0))[1] > 0


def _keep_if_apart(layout: Layout, role: str, least_ms: int) -> None:
    """Give a role up if the waits would be next to nothing: `created_at` can be when the row was saved."""
    asked, decided = (layout.times(name) for name in ("requested_at", "decided_at"))
    waits = (decided["moment"] - asked["moment"]).dt.total_milliseconds().drop_nulls()
    is_exact = not (asked["coarseness"].max() or decided["coarseness"].max())
    if (is_exact and (waits > least_ms).sum() * 100 < waits.len()) or (waits < 0).sum() * 2 > waits.len():
        layout.ask(role, " + ".join(layout.taken.pop(role)), "seems to be when each row was saved")


def take_duration(layout: Layout) -> None:
    """Take a length of time. With one time it gives the other, and with both, a review's length gives the opening."""
    if layout.has("requested_at") and layout.has("decided_at", "time"):
        if "opened_at" not in layout.taken:
            layout.take("attention", _is_duration)
    else:
        for name in ("elapsed", "attention"):
            layout.take("elapsed", _is_duration, named_as=name)
    for role in filter(layout.has, ("elapsed", "attention")):
        field = layout.field(role)
        sample = layout.sample(layout.taken[role][0])
        seconds = read_durations(sample, layout.source.duration_unit or unit_in(field))["seconds"]
        if seconds.count() * 2 < sample.len():
            del layout.taken[role]
            layout.warnings.append(
                f'"{field}" does not say what unit it is in, so it was not used. Add duration_unit = "seconds" '
                '(or "milliseconds", "minutes", "hours" or "days") to its [[sources]] entry in oversight.toml.'
            )


def wait_is_upper_bound(layout: Layout) -> bool:
    """Whether waits may be too long: a row can be updated later, and a bare `duration` can include the run."""
    updated = roles_of(layout.field("decided_at")).get("decided_at", (0, 0))[1] == 2
    return updated or "duration" in roles_of(layout.field("elapsed"))


def _is_clock(sample: pl.Series) -> bool:
    return sample.str.contains(CLOCK).sum() * 2 > sample.len()


def _is_date_only(sample: pl.Series) -> bool:
    return (
        bool(sample.len())
        and not sample.str.replace(MIDNIGHT, "").str.contains(r":|[0-9]{9}|[0-9]{5}[.,]0*[1-9]").any()
    )


def _join_clocks(layout: Layout) -> None:
    """Join each column of dates to its times of day, or every wait within a day would be zero. Ask where unclear."""
    for role in TIME_ROLES:
        _add_date(layout, role)
    # Match dates with times of day by the most reliable rule first, so that a weaker one cannot mismatch them.
    for clocks_for in (_named_alike, _named_for_role, _next_to):
        for role in TIME_ROLES:
            if (date := _bare_date(layout, role)) and (clocks := clocks_for(layout, role, date)):
                layout.taken[role] = (date, clocks[0])
    for role in TIME_ROLES:
        if role not in layout.configured:
            _refuse_loose_clocks(layout, role)
        if date := _bare_date(layout, role):
            _warn_of_unread_clock(layout, date)


def _add_date(layout: Layout, role: str) -> None:
    """Find the date for a time of day: "Decision Date" for "Decision Time", or one "Date" for several times."""
    if role in layout.configured:
        clocks = [field for field in layout.taken[role] if _is_clock(layout.sample(field))]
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
    return [field for field in layout.fields if _is_date_only(sample := layout.sample(field)) and looks_dated(sample)]


def _bare_date(layout: Layout, role: str) -> str | None:
    """The role's field if it holds only dates, and no other role has joined it to a time of day."""
    fields = layout.taken.get(role, ())
    if len(fields) != 1 or not _is_date_only(layout.sample(fields[0])):
        return None
    is_joined = role == "time" and any(fields[0] in layout.taken.get(other, ()) for other in TIME_COLUMNS)
    return None if is_joined else fields[0]


def _clocks(layout: Layout) -> list[str]:
    free = filter(layout.is_free, layout.fields)
    return [field for field in free if _is_clock(layout.sample(field)) and not _is_stopwatch(layout, field)]


def _is_stopwatch(layout: Layout, field: str) -> bool:
    """Whether a field holds lengths of time. A "Review Time" of 0:01:35 is not just after midnight."""
    roles, sample = roles_of(field).keys(), layout.sample(field)
    if roles.isdisjoint({"elapsed", "attention", "duration"}):
        return False
    return roles.isdisjoint(TIME_ROLES) or bool(unit_in(field)) or sample.str.contains("^0+:").sum() * 5 > sample.len()


def _subject(field: str) -> str:
    """What "Decision Date" and "Decision Time" have in common."""
    return _HALF.sub("", heading_key(field))


def _named_alike(layout: Layout, role: str, date: str) -> list[str]:
    return [clock for clock in _clocks(layout) if _subject(clock) == _subject(date)]


def _named_for_role(layout: Layout, role: str, date: str) -> list[str]:
    clocks = _clocks(layout) if role != "time" else []
    return [field for field in layout.candidates(role) if field in clocks]


def _next_to(layout: Layout, role: str, date: str) -> list[str]:
    """The time of day just after a date, if it is a plain "Time" or the user named that date."""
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

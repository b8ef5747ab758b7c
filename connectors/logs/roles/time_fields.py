"""Recognising a table's times and durations. A wrong one makes careful people look hasty, so doubt leaves it out."""

import re
from collections.abc import Sequence

import polars as pl

from oversight_health.connectors.errors import MappingError
from oversight_health.connectors.logs.cells.dates import looks_dated, read_times
from oversight_health.connectors.logs.cells.durations import read_durations, unit_in
from oversight_health.connectors.logs.headings import heading_key, roles_of
from oversight_health.connectors.logs.roles.clock_fields import is_clock, is_date_only, join_clocks
from oversight_health.connectors.logs.roles.layout import Layout
from oversight_health.connectors.record import TIME, TIME_COLUMNS
from oversight_health.connectors.source_settings import Source

TIME_ROLES = (*TIME_COLUMNS, "time")

_SELDOM_TIMES = ("outcome", "status", "approved", "rejected", "shown", "description")
# Times this close together are one moment, saved twice. A log line's own time can lag further.
_SAVING_MS, _LOGGING_MS = 50, 1000


def take_times(layout: Layout) -> None:
    for role in TIME_ROLES:
        if role not in layout.taken:
            _take_time(layout, role)
    join_clocks(layout)
    # A date column already joined to a time of day must not be used again as the row's own time.
    if "time" not in layout.configured and any(
        layout.field("time") in layout.taken.get(role, ()) for role in TIME_COLUMNS
    ):
        layout.taken.pop("time", None)


def _take_time(layout: Layout, role: str) -> None:
    def could_be_time(field: str) -> bool:
        """Only dates in its cells make a time of a heading such as "Decision" or "Shown"."""
        return bool(layout.sample(field).len()) or roles_of(field).keys().isdisjoint(_SELDOM_TIMES)

    groups = [fields for group in layout.candidates(role, looks_dated) if (fields := [*filter(could_be_time, group)])]
    exact = [field for field in layout.fields if heading_key(field) == heading_key(role) and layout.is_free(field)]
    if role != "time" and exact and exact[0] not in layout.table.objects and not is_clock(layout.sample(exact[0])):
        layout.taken[role] = (exact[0],)
    elif groups:
        rivals = [field for field in groups[0] if not is_date_only(layout.sample(field))] or groups[0]
        if role in ("time", "opened_at") or roles_of(rivals[0])[role][1] > 0:
            layout.taken[role] = (rivals[0],)
        else:
            layout.settle(role, rivals, _same_times)


def _same_times(one: pl.Series, other: pl.Series) -> bool:
    """Equal, or one moment in two zones or two spellings."""
    first, second = (_moments(cells.head(1000)) for cells in (one, other))
    apart = (first - second).dt.total_milliseconds().abs()
    quarter_hours = (apart + 999) % 900_000 < 2000
    return bool((one == other).all() or (quarter_hours.fill_null(False).all() and (apart // 900_000).n_unique() <= 2))


def _moments(cells: pl.Series) -> pl.Series:
    try:
        return read_times(cells, pl.repeat("", cells.len(), eager=True), "UTC", None, "")["moment"]
    except MappingError:
        return pl.Series(dtype=TIME).extend_constant(None, cells.len())


def settle_times(layout: Layout, source: Source) -> None:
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
            _keep_if_apart(layout, missing, source, _LOGGING_MS)
    elif layout.has("requested_at") and layout.has("decided_at"):
        for role in [role for role in ("requested_at", "decided_at") if _is_vague(layout, role)][:1]:
            _keep_if_apart(layout, role, source, _SAVING_MS)
    take_duration(layout, source, ("elapsed", "attention"))
    if "elapsed" not in taken and not (layout.has("requested_at") and layout.has("decided_at", "time")):
        for field, *_ in layout.candidates("duration", _is_duration)[:1]:
            layout.ask("elapsed", field, "may time a program or the work itself, and not the wait for a decision")


def _is_duration(sample: pl.Series) -> bool:
    return read_durations(sample, "seconds")["seconds"].count() * 2 > sample.len()


def _is_vague(layout: Layout, role: str) -> bool:
    return role not in layout.configured and roles_of(layout.taken[role][0]).get(role, (0, 0))[1] > 0


def _keep_if_apart(layout: Layout, role: str, source: Source, least_ms: int) -> None:
    """`created_at` or `timestamp` can be when the row was saved, which would make every wait nothing."""
    asked, decided = (layout.times(name, source) for name in ("requested_at", "decided_at"))
    waits = (decided["moment"] - asked["moment"]).dt.total_milliseconds().drop_nulls()
    is_exact = not (asked["coarseness"].max() or decided["coarseness"].max())
    if (is_exact and (waits > least_ms).sum() * 100 < waits.len()) or (waits < 0).sum() * 2 > waits.len():
        layout.ask(role, " + ".join(layout.taken.pop(role)), "seems to be when each row was saved")


def take_duration(layout: Layout, source: Source, names: Sequence[str]) -> None:
    """With one time, a duration gives the other. With both, a time spent reviewing gives the opening."""
    if layout.has("requested_at") and layout.has("decided_at", "time"):
        if "opened_at" not in layout.taken:
            layout.take("attention", _is_duration)
    else:
        for name in names:
            layout.take("elapsed", _is_duration, named_as=name)
    for role in filter(layout.has, ("elapsed", "attention")):
        field = layout.field(role)
        sample = layout.sample(layout.taken[role][0])
        seconds = read_durations(sample, source.duration_unit or unit_in(field))["seconds"]
        if seconds.count() * 2 < sample.len():
            del layout.taken[role]
            layout.warnings.append(
                f'"{field}" does not say what unit it is in, so it was not used. Add duration_unit = "seconds" '
                '(or "milliseconds", "minutes", "hours" or "days") to its [[sources]] entry in oversight.toml.'
            )


def wait_is_upper_bound(layout: Layout) -> bool:
    """A row can be updated long after its decision, and a bare `duration` can include the action's own run."""
    updated = roles_of(layout.field("decided_at")).get("decided_at", (0, 0))[1] == 2
    return updated or "duration" in roles_of(layout.field("elapsed"))

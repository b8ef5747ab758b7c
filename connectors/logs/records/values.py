"""From cells to typed values, once every field has its role."""

from functools import partial

import polars as pl

from oversight_health.connectors.accounting import how_to_set, quoted
from oversight_health.connectors.errors import MappingError
from oversight_health.connectors.logs.cells.dates import DAY, MINUTE, SECOND
from oversight_health.connectors.logs.cells.durations import read_durations, unit_in
from oversight_health.connectors.logs.cells.meanings import (
    CHOICES,
    by_machine,
    choice_of,
    flag_of,
    read_outcomes,
    satisfying,
    says_automatic,
    translated,
)
from oversight_health.connectors.logs.headings import is_own_export
from oversight_health.connectors.logs.roles.layout import Layout
from oversight_health.connectors.logs.roles.recognition import FLAGS
from oversight_health.connectors.logs.roles.time_fields import TIME_ROLES
from oversight_health.connectors.logs.table import places_of
from oversight_health.connectors.record import PEOPLE, SCHEMA, TIME
from oversight_health.connectors.vocabulary import word_key

_PEOPLE = (*PEOPLE, "actor", "user")
_TEXT = (
    *(column for column, dtype in SCHEMA.items() if dtype == pl.String),
    *("actor", "user", "reason", "event", "status", "row_type"),
)
_NOBODY = {
    *("unknown", "unassigned", "nobody", "noone", "anonymous", "tbd", "pending", "notassigned", "notset"),
    *("0", "{}", "[]"),
}

# Every column that `typed_values` gives, besides `part` and `number`. For those beside each time, see `read_times`.
_VALUES: dict[str, pl.DataType | type[pl.DataType]] = {
    **SCHEMA,
    **dict.fromkeys((*_TEXT, "answer"), pl.String),
    **dict.fromkeys(FLAGS, pl.Boolean),
    **dict.fromkeys(("elapsed", "attention"), pl.Float64),
    **dict.fromkeys((*TIME_ROLES, *(f"{role}_later" for role in TIME_ROLES)), TIME),
    **dict.fromkeys((f"{role}_written" for role in TIME_ROLES), pl.Datetime("us")),
    **dict.fromkeys((f"{role}_coarseness" for role in (*TIME_ROLES, "elapsed", "attention")), pl.UInt8),
    **dict.fromkeys((f"{role}_unreadable" for role in TIME_ROLES), pl.Boolean),
}


def typed_values(layout: Layout) -> pl.DataFrame:
    """One column for every role, null where no field plays it. The outcome's own words are in `answer`."""
    columns = dict(layout.table.places.to_dict())
    for role in filter(layout.has, list(layout.taken)):
        if role in TIME_ROLES:
            columns |= _times(layout, role)
        elif role in ("elapsed", "attention"):
            columns |= _durations(layout, role)
        elif role in _TEXT:
            columns[role] = _text(layout, role)
        else:
            columns |= _words(layout, role)
    values = pl.DataFrame(columns)
    values = values.with_columns(
        pl.lit(None, dtype).alias(name) for name, dtype in _VALUES.items() if name not in columns
    )
    if is_own_export(layout.fields):
        return values
    signs = [~pl.col("manual"), pl.col("comment").str.contains(r"(?i)^auto[- ]?(accepted|approved|denied|rejected)\b")]
    signs += [pl.col(name) for name in ("decider_type", "worded_automatic") if name in columns]
    ran = pl.col("executed_at").is_not_null() if "executed_at" in columns else None
    return values.with_columns(
        automatic=pl.any_horizontal("automatic", *signs).fill_null(False), executed=pl.coalesce("executed", ran)
    ).select("part", "number", *_VALUES)


def _text(layout: Layout, role: str) -> pl.Series:
    if is_own_export(layout.fields) and role not in layout.configured:
        return layout.table.cells[layout.field(role)]
    cells = layout.cells(role)
    if role.endswith("_id") and role != "record_id" and cells.str.ends_with(".0").any():
        # Some programs keep every number as a decimal.
        cells = cells.str.replace(r"^([0-9]+)\.0$", "$1")
    if role in _PEOPLE:
        is_nobody = satisfying(cells, lambda name: word_key(name) in _NOBODY).fill_null(False)
        return cells.set(is_nobody, None) if is_nobody.any() else cells
    if role == "gate" and not all(map(str.isascii, cells.drop_nulls().unique())):
        return cells.str.normalize("NFC")
    return cells


def _words(layout: Layout, role: str) -> dict[str, pl.Series]:
    """The columns for a role that is an outcome, a choice, a yes or no, or a count."""
    cells = layout.cells(role)
    if role == "outcome":
        outcomes = read_outcomes(cells, layout.taken[role][0], layout.vocabulary)
        return {"answer": cells, "outcome": outcomes, "worded_automatic": says_automatic(cells)}
    if role == "executed_at":
        return {role: cells}
    if role in CHOICES:
        values = translated(cells, partial(choice_of, role), SCHEMA[role])
    elif role in ("automatic", "decider_type"):
        values = translated(
            cells, lambda word: by_machine(word) if flag_of(word) is None else flag_of(word), pl.Boolean
        )
    elif role in FLAGS:
        values = translated(cells, flag_of, pl.Boolean)
    else:
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.count() < cells.count():
            numbers = cells.str.replace_all(r"[,\s]", "").cast(pl.Float64, strict=False)
        values = numbers.set((numbers < 0).fill_null(False), None).cast(SCHEMA[role], strict=False)
    _warn_of_unread(layout, role, cells, cells.is_not_null() & values.is_null())
    return {role: values}


def _times(layout: Layout, role: str) -> dict[str, pl.Series]:
    times = layout.times(role)
    unreadable = times["unreadable"]
    if unreadable.sum() > times["moment"].count() and not layout.has("event"):
        field, example = layout.field(role), layout.cells(role).filter(unreadable).head(1).to_list()
        raise MappingError(
            f'Most of the column "{field}" of {layout.table.name} cannot be read as dates, such as {quoted(example)}. '
            f"Export it as 2026-03-31 14:05:00. If it is the wrong column, {how_to_set(role)}.",
            f"columns.{role}",
            layout.fields,
        )
    # Our own export states its precision. Only the way a time is written can lower it, as when a spreadsheet drops the
    # seconds.
    is_as_spelled = is_own_export(layout.fields)
    if role in ("requested_at", "opened_at") and layout.has("decided_at") and not layout.has("event"):
        # Requests on the whole minute beside exact decisions are taken as exact: scheduled agents do ask then. If the
        # seconds were cut off instead, waits seem longer, which accuses nobody.
        is_as_spelled |= layout.times("decided_at")["coarseness"].max() == SECOND
    coarseness = times["spelled" if is_as_spelled else "coarseness"]
    # A time in the hour that the clocks repeat could be an hour out, so no review time or gap may be taken from it.
    is_repeated = (times["moment"] != times["later"]).fill_null(False)
    coarseness = coarseness.clip(lower_bound=MINUTE).zip_with(is_repeated, coarseness)
    details = {f"{role}_{name}": times[name] for name in ("later", "written", "unreadable")}
    return {role: times["moment"], f"{role}_coarseness": coarseness, **details}


def _durations(layout: Layout, role: str) -> dict[str, pl.Series]:
    cells = layout.cells(role)
    found = read_durations(cells, layout.source.duration_unit or unit_in(layout.field(role)))
    _warn_of_unread(layout, role, cells, cells.is_not_null() & found["seconds"].is_null())
    step = pl.col("step")
    coarseness = pl.when(step >= 86_400).then(DAY).when(step > 1).then(MINUTE).otherwise(SECOND).cast(pl.UInt8)
    return {role: found["seconds"], f"{role}_coarseness": found.select(coarseness).to_series()}


def _warn_of_unread(layout: Layout, role: str, cells: pl.Series, unread: pl.Series) -> None:
    if unread.any():
        layout.warnings.append(
            f'"{layout.field(role)}" could not be read in {unread.sum():,} of the rows, where it counts as empty: '
            f"{quoted(cells.filter(unread).head(1).to_list())} at {places_of(layout.table.places.filter(unread))[0]} "
            "is the first. Correct them in the source."
        )

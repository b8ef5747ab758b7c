"""From a source's tables to its records, wherever the tables came from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import get_args

import polars as pl

from oversight_health.connectors.accounting import NO_TIME, Skips, amended, combine, how_to_set, quoted
from oversight_health.connectors.errors import MappingError, NoApprovalsError
from oversight_health.connectors.identity.trace import trace_of
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.logs.cells.dates import SECOND
from oversight_health.connectors.logs.headings import roles_of
from oversight_health.connectors.logs.records.events import events_of
from oversight_health.connectors.logs.records.pairing import pair
from oversight_health.connectors.logs.records.table_rows import rows_of
from oversight_health.connectors.logs.records.values import typed_values
from oversight_health.connectors.logs.roles.layout import Layout, refuse_missing_fields
from oversight_health.connectors.logs.roles.recognition import recognise
from oversight_health.connectors.logs.table import Table, places_of, stacked, without
from oversight_health.connectors.reading import Reading, SourceKind
from oversight_health.connectors.record import RECORD_TIME, SCHEMA, TIME_COLUMNS, TimePrecision, complete
from oversight_health.connectors.source_settings import COLUMN_KEYS, Source

_AUTOMATIC = pl.col("automatic")
_ASKED, _OPENED, _DECIDED = map(pl.col, TIME_COLUMNS)
_LONGEST_ANSWER = 80
_MOST_ANSWERS = 100
_AN_INSTANT = pl.duration(microseconds=1)
# The columns that verdicts rest on, and what a table loses without each.
_NEEDED = {
    "gate": "its requests have no gate",
    "approver": "its decisions name nobody",
    "requester": "self-approval cannot be seen in it",
    "requested_at": "its waits may be unknown",
    "decided_at": "its waits may be unknown",
    "executed": "an ignored refusal cannot be seen in it",
}


def read_tables(tables: Sequence[Table], source: Source) -> tuple[Reading | None, list[tuple[Table, NoApprovalsError]]]:
    """Read the tables that hold approvals, and give back those that hold none, each with the reason."""
    refuse_missing_fields(source.columns, tables, source_name(source))
    readings, left_out = [], list[tuple[Table, NoApprovalsError]]()
    events, event_logs, plain_tables = [], [], []
    for alike in _grouped(tables, source):
        table = stacked(alike)
        try:
            layout = recognise(table, source)
            values = typed_values(layout)
        except MappingError as error:
            error.fields = tuple(table.cells.columns)
            if not isinstance(error, NoApprovalsError):
                raise
            left_out += [(member, error) for member in alike]
            continue
        if layout.meanings is None:
            readings.append(_reading(rows_of(values, layout), [layout], "table"))
            plain_tables.append(layout)
        else:
            events.append(events_of(values, layout, layout.meanings))
            event_logs.append(layout)
    if events:
        paired, runs, actions = pair(pl.concat(events), event_logs[0].skips, event_logs[0].warnings)
        readings.append(replace(_reading(paired, event_logs, "events"), runs=runs, actions=actions))
    if not readings:
        return None, left_out
    return amended(combine(source_name(source), readings), _renamed_columns(plain_tables)), left_out


def _renamed_columns(layouts: Sequence[Layout]) -> Iterator[str]:
    """Warnings for a table that lacks a column which another has, and has an unused one which the other lacks."""
    for layout, (role, lost) in product(layouts, _NEEDED.items()):
        other = next((other for other in layouts if other.has(role)), None)
        if other is None or role in layout.taken:
            continue
        if unused := [name for name in layout.fields if layout.is_free(name) and name not in other.fields]:
            both = f"{other.field(role)} + {unused[0] if len(unused) == 1 else 'NEW NAME'}"
            yield (
                f'{layout.table.name} has no column like "{other.field(role)}" in {other.table.name}, so {lost}. '
                f"Its new columns are {quoted(unused)}. If it was renamed, {how_to_set(role, both)}."
            )


def _grouped(tables: Sequence[Table], source: Source) -> list[list[Table]]:
    """The tables to recognise together: those with the same fields, and the pieces of one event log."""

    def event_fields(table: Table) -> Iterable[str]:
        """The fields for an event's name and time, which every piece of one log has."""
        fields = table.cells.columns
        names = [name for name in fields if "event" in roles_of(name) or name == source.columns.get("event")]
        times = [name for name in fields if roles_of(name).get("time", (1, 0))[0] == 0]
        return [min(names, key=lambda name: roles_of(name).get("event", (0, 0))), *sorted(times)[-1:]] if names else []

    groups = []
    for pieces in _by(tables, event_fields):
        alike = _by(pieces, lambda table: table.cells.columns)
        groups += (
            [pieces] if len(alike) > 1 and event_fields(pieces[0]) and _is_event_log(stacked(pieces), source) else alike
        )
    return groups


def _by(tables: Sequence[Table], fields: Callable[[Table], Iterable[str]]) -> list[list[Table]]:
    groups = defaultdict(list)
    for table in tables:
        groups[frozenset(fields(table))].append(table)
    return list(groups.values())


def _is_event_log(table: Table, source: Source) -> bool:
    try:
        return recognise(table, source).meanings is not None
    except MappingError:
        return False


def _reading(rows: pl.DataFrame, layouts: Sequence[Layout], kind: SourceKind) -> Reading:
    """The last step, for a table's rows and for paired events alike."""
    skips = Skips.total(layout.skips for layout in reversed(layouts))
    rows = _with_precision(_with_derived_times(without(rows, RECORD_TIME.is_null(), NO_TIME, skips)))
    # With no text that was shown, the action's arguments stand in for it.
    is_payload = pl.all_horizontal(pl.col("shown", "shown_words", "shown_recorded").is_null())
    records = rows.select(SCHEMA.names()).with_columns(
        shown=pl.when(is_payload).then("parameters").otherwise("shown"),
        shown_recorded=pl.when(is_payload).then(False).otherwise("shown_recorded"),
    )
    fields = (name for layout in layouts for name in layout.fields if name not in layout.table.derived)
    account = skips.account(
        source_name(layouts[0].source),
        kind,
        rows.height,
        columns=_columns_taken(layouts, kind),
        fields=tuple(dict.fromkeys(fields)),
        unknown_answers=_unknown_answers(rows),
        warnings=(*(warning for layout in layouts for warning in layout.warnings), *_oddities(rows)),
    )
    says_who_decides = any(layout.has("automatic", "manual", "decider_type") for layout in layouts)
    trace = trace_of(rows, automatic=pl.when(_AUTOMATIC | says_who_decides).then(_AUTOMATIC))
    return Reading(complete(records), account, trace)


def _columns_taken(layouts: Sequence[Layout], kind: SourceKind) -> dict[str, str]:
    columns: dict[str, str] = {}
    for layout in reversed(layouts):
        taken = {role: layout.field(role) for role in COLUMN_KEYS if layout.has(role)}
        columns |= {role: name for role, name in taken.items() if name not in layout.table.derived}
    if kind == "table" and "time" in columns and "decided_at" not in columns:
        columns["decided_at"] = columns.pop("time")
    return columns


def _unknown_answers(rows: pl.DataFrame) -> dict[str, int]:
    answers = rows.select("outcome", "answer").filter(pl.col("outcome") == "unknown")["answer"].drop_nulls()
    counts = answers.filter(answers != "unknown").str.head(_LONGEST_ANSWER).value_counts()
    return dict(counts.sort("count", "answer", descending=[True, False]).head(_MOST_ANSWERS).rows())


def _with_derived_times(rows: pl.DataFrame) -> pl.DataFrame:
    """Work out the times that a row lacks from those it has, and from its durations."""
    elapsed, attention = (
        pl.duration(microseconds=(pl.col(name) * 1e6).round().cast(pl.Int64)) for name in ("elapsed", "attention")
    )
    # In the hour that the clocks repeat, a decision that seems to come before its request came in the second pass.
    second_pass = (_DECIDED < _ASKED) & (pl.col("decided_at_later") >= _ASKED)
    rows = rows.with_columns(decided_at=pl.when(second_pass).then("decided_at_later").otherwise(_DECIDED))
    if not (rows["elapsed"].count() or rows["attention"].count()):
        return rows
    is_over = pl.col("outcome") != "pending"
    # A wait stated as zero is an instant answer. Two equal times would be taken for one time written twice.
    elapsed = pl.when(pl.col("elapsed") == 0, _DECIDED.dt.microsecond() > 0).then(_AN_INSTANT).otherwise(elapsed)
    # A "review time" that equals the whole wait does not show when the request was opened, so it is ignored.
    opened = pl.when((pl.col("attention") >= 0) & (_DECIDED - attention > _ASKED + pl.duration(seconds=1)))
    return rows.with_columns(
        requested_at=_ASKED.fill_null(_DECIDED - elapsed),
        opened_at=_OPENED.fill_null(opened.then(_DECIDED - attention)),
        decided_at=_DECIDED.fill_null(pl.when(is_over).then(_ASKED + elapsed)),
    )


def _with_precision(rows: pl.DataFrame) -> pl.DataFrame:
    """Set `time_precision` from each row's coarsest time."""
    declared = pl.col("time_precision").to_physical().cast(pl.UInt8)
    coarsest = pl.max_horizontal(declared, *(f"{name}_coarseness" for name in (*TIME_COLUMNS, "elapsed", "attention")))
    names = dict(enumerate(get_args(TimePrecision)))
    return rows.with_columns(
        time_precision=coarsest.fill_null(SECOND).replace_strict(names, return_dtype=SCHEMA["time_precision"])
    )


def _oddities(rows: pl.DataFrame) -> Iterator[str]:
    """Warnings about records that count, but that look wrong."""
    outcome = pl.col("outcome")
    is_early = (_DECIDED < _ASKED) & ((pl.col("time_precision") != "day") | (pl.duration(days=1) <= _ASKED - _DECIDED))
    named = rows["outcome"].filter(rows["approver"].is_not_null())
    names_only_approvers = (named == "approved").any() and not (named == "rejected").any()
    problems = {
        "have a time that cannot be read. They count, but have no wait. Correct them in the source": (
            pl.any_horizontal(f"{name}_unreadable" for name in TIME_COLUMNS)
        ),
        "have a decision dated before its request. They count, but their waits do not. Check the clocks and time zones "
        "of the systems that wrote them": is_early,
        "were decided in the hour that the clocks repeated. They count, but have no review time, and their waits may "
        "be an hour short. Export the times in UTC or with their offsets": pl.col("decided_at_later") > _DECIDED,
        "seem decided but have an empty outcome, and count as unknown. If empty means no, fill it in": (
            (outcome == "unknown") & pl.col("answer").is_null()
        ),
        "are refusals that name nobody, so each approver seems to approve everything. Export who refused as well": (
            (outcome == "rejected") & ~_AUTOMATIC.fill_null(False) & names_only_approvers
        ),
    }
    for problem, where in problems.items():
        places = rows.select("part", "number", where.alias("is_so")).filter("is_so")
        if places.height:
            yield f"{places.height:,} of {rows.height:,} records {problem} (first at {'; '.join(places_of(places))})."
    gates = rows["gate"].drop_nulls().unique().sort()
    if alike := gates.filter(gates.str.to_lowercase().is_duplicated()).to_list():
        yield (
            f"these gates differ only in letter case, and are judged apart: {quoted(alike, 10)}. "
            "If they are one gate, spell it one way in the source."
        )

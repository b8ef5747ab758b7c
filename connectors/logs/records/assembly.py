"""From a source's tables to its records, wherever the tables came from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import polars as pl

from oversight_health.connectors.accounting import NO_TIME, Skips, combine
from oversight_health.connectors.errors import MappingError, NoApprovalsError
from oversight_health.connectors.identity.trace import trace_of
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.logs.headings import roles_of
from oversight_health.connectors.logs.records.events import events_of
from oversight_health.connectors.logs.records.finishing import finish
from oversight_health.connectors.logs.records.pairing import pair
from oversight_health.connectors.logs.records.table_rows import rows_of
from oversight_health.connectors.logs.records.values import typed_values
from oversight_health.connectors.logs.roles.layout import refuse_missing_fields
from oversight_health.connectors.logs.roles.recognition import Recognised, recognise
from oversight_health.connectors.logs.table import Table, stacked, without
from oversight_health.connectors.reading import Reading, SourceAccount, SourceKind
from oversight_health.connectors.record import RECORD_TIME
from oversight_health.connectors.source_settings import COLUMN_KEYS, Source
from oversight_health.connectors.vocabulary import Vocabulary

_AUTOMATIC = pl.col("automatic")


def read_tables(tables: Sequence[Table], source: Source) -> tuple[Reading | None, list[tuple[Table, NoApprovalsError]]]:
    """Read the tables that hold approvals, and give back those that hold none, each with the reason."""
    refuse_missing_fields(source.columns, tables, source_name(source))
    vocabulary = Vocabulary(source.outcomes)
    readings, left_out = [], list[tuple[Table, NoApprovalsError]]()
    events, event_logs = [], []
    for alike in _grouped(tables, source):
        table = stacked(alike)
        try:
            found = recognise(table, source)
            values = typed_values(found.layout, source, vocabulary)
        except MappingError as error:
            error.fields = tuple(table.cells.columns)
            if not isinstance(error, NoApprovalsError):
                raise
            left_out += [(member, error) for member in alike]
            continue
        if found.meanings is None:
            readings.append(_reading(rows_of(values, found.layout, vocabulary, found.skips), [found], "table", source))
        else:
            events.append(events_of(values, found.layout, found.meanings))
            event_logs.append(found)
    if events:
        paired, runs, actions = pair(pl.concat(events), event_logs[0].skips, event_logs[0].layout.warnings)
        readings.append(replace(_reading(paired, event_logs, "events", source), runs=runs, actions=actions))
    return combine(source_name(source), readings) if readings else None, left_out


def _grouped(tables: Sequence[Table], source: Source) -> list[list[Table]]:
    """Tables are recognised together when they have the same fields, or are pieces of one event log."""

    def spine(table: Table) -> Iterable[str]:
        fields = table.cells.columns
        names = [name for name in fields if "event" in roles_of(name) or name == source.columns.get("event")]
        times = [name for name in fields if roles_of(name).get("time", (1, 0))[0] == 0]
        return [min(names, key=lambda name: roles_of(name).get("event", (0, 0))), *sorted(times)[-1:]] if names else []

    groups = []
    for pieces in _by(tables, spine):
        alike = _by(pieces, lambda table: table.cells.columns)
        groups += [pieces] if len(alike) > 1 and spine(pieces[0]) and _is_event_log(stacked(pieces), source) else alike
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


def _reading(rows: pl.DataFrame, parts: Sequence[Recognised], kind: SourceKind, source: Source) -> Reading:
    skips = Skips.total(part.skips for part in reversed(parts))
    warnings = [warning for part in parts for warning in part.layout.warnings]
    columns: dict[str, str] = {}
    for part in reversed(parts):
        taken = {role: part.layout.field(role) for role in COLUMN_KEYS if part.layout.has(role)}
        columns |= {role: name for role, name in taken.items() if name not in part.layout.table.derived}
    if kind == "table" and "time" in columns and "decided_at" not in columns:
        columns["decided_at"] = columns.pop("time")
    rows = without(rows, RECORD_TIME.is_null(), NO_TIME, skips)
    records, unknown_answers = finish(rows, warnings)
    account = SourceAccount(
        name=source_name(source),
        kind=kind,
        rows_read=records.height + skips.counts.total(),
        records=records.height,
        skipped=dict(skips.counts),
        first_skipped=tuple(skips.first),
        columns=columns,
        fields=tuple(
            dict.fromkeys(
                name for part in parts for name in part.layout.fields if name not in part.layout.table.derived
            )
        ),
        unknown_answers=unknown_answers,
        warnings=tuple(warnings),
    )
    says_who_decides = any(part.layout.has("automatic", "manual", "decider_type") for part in parts)
    return Reading(records, account, trace_of(rows, automatic=pl.when(_AUTOMATIC | says_who_decides).then(_AUTOMATIC)))

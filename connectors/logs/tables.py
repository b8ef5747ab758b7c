"""From a source's tables to its records, wherever the tables came from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from oversight_health.connectors.locations import source_name
from oversight_health.connectors.logs import recognition
from oversight_health.connectors.logs.accounts import NO_TIME, Skips, combine
from oversight_health.connectors.logs.dates import looks_dated
from oversight_health.connectors.logs.errors import MappingError, NoApprovalsError
from oversight_health.connectors.logs.event_names import Meaning
from oversight_health.connectors.logs.events import approval_events, events_of, find_events, take_pairing_key
from oversight_health.connectors.logs.finishing import finish
from oversight_health.connectors.logs.headings import is_own_export, roles_of
from oversight_health.connectors.logs.layout import Layout, how_to_set, quoted, refuse_missing_fields
from oversight_health.connectors.logs.pairing import pair
from oversight_health.connectors.logs.rows import rows_of
from oversight_health.connectors.logs.table import Table, stacked, without
from oversight_health.connectors.logs.time_fields import TIMES, settle_times, take_duration, take_times
from oversight_health.connectors.logs.values import typed_values
from oversight_health.connectors.reading import Reading, SourceAccount, SourceKind
from oversight_health.connectors.record import RECORD_TIME, SCHEMA
from oversight_health.connectors.settings import COLUMN_KEYS, ReadSettings, Source
from oversight_health.connectors.vocabulary import Vocabulary


@dataclass
class Recognised:
    layout: Layout
    meanings: dict[str, Meaning] | None = None
    """What the events' names mean, in an event log."""
    skips: Skips = field(default_factory=Skips)


def with_defaults(source: Source, settings: ReadSettings) -> Source:
    defaults = {
        "timezone": source.timezone or settings.timezone,
        "date_order": source.date_order or settings.date_order,
    }
    return source.model_copy(update=defaults)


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
        paired = pair(pl.concat(events), event_logs[0].skips, event_logs[0].layout.warnings)
        readings.append(_reading(paired, event_logs, "events", source))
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


def recognise(table: Table, source: Source) -> Recognised:
    """Give a table's fields their roles, or say which setting it would take."""
    vocabulary = Vocabulary(source.outcomes)
    found = Recognised(layout := Layout(table, source.columns))
    found.skips.absorb(table.skips)
    if is_own_export(layout.fields):
        layout.taken = {name: (name,) for name in SCHEMA if name in layout.fields and name != "source"} | layout.taken
        return found
    recognition.take_outcome(layout, vocabulary)
    take_times(layout)
    if events := find_events(layout, source, vocabulary):
        name, found.meanings = events
        found.layout = layout = Layout(approval_events(table, name, found.meanings, found.skips), source.columns)
        layout.taken["event"] = (name,)
        take_pairing_key(layout, found.meanings)
        recognition.take_outcome(layout, vocabulary)
        layout.take("outcome", lambda sample: not looks_dated(sample))
        take_times(layout)
        recognition.take_people(layout)
        take_duration(layout, source, ("elapsed", "attention"))
        _require_time(layout, is_approvals=True)
    else:
        is_approvals = layout.has("outcome")
        recognition.take_people(layout)
        recognition.take_doubtful_outcome(layout)
        if not layout.has("outcome") and (derived := recognition.with_outcome_from_times(layout)):
            return recognise(derived, source)
        _require_outcome(layout)
        _require_time(layout, is_approvals)
        settle_times(layout, source)
        recognition.settle_vague_people(layout, vocabulary)
    recognition.take_ids(layout)
    recognition.take_the_rest(layout)
    return found


def _require_outcome(layout: Layout) -> None:
    if not layout.has("outcome"):
        error = MappingError if layout.has("approver") and layout.has(*TIMES) else NoApprovalsError
        raise error(
            f"No field of {layout.table.name} was recognised as the outcome (approved, rejected and so on). "
            f"Its fields are {quoted(layout.fields)}. If it holds approvals, {how_to_set('outcome')}"
            + (', or for a log of events, events = { granted = ["..."] }.' if layout.candidates("event") else "."),
            "columns.outcome",
            layout.fields,
        )


def _require_time(layout: Layout, is_approvals: bool) -> None:
    if not layout.has(*TIMES):
        dated = [name for name in layout.fields if looks_dated(layout.sample(name))]
        error = MappingError if is_approvals and dated else NoApprovalsError
        role = "time" if layout.has("event") else "decided_at"
        only = dated[0] if len(dated) == 1 else "..."
        raise error(
            f"No field of {layout.table.name} was recognised as the time of a request or decision, and every approval "
            f"needs one. Its fields are {quoted(layout.fields)}. If one of them is, {how_to_set(role, only)}.",
            f"columns.{role}",
            dated or layout.fields,
        )


def _reading(rows: pl.DataFrame, parts: Sequence[Recognised], kind: SourceKind, source: Source) -> Reading:
    skips, warnings = Skips(), [warning for part in parts for warning in part.layout.warnings]
    columns: dict[str, str] = {}
    for part in reversed(parts):
        skips.absorb(part.skips)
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
    return Reading(records, account, rows["part"])

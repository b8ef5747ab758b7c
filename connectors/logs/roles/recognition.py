"""The order in which a table's fields are given their roles, and what must be found for it to be read."""

from dataclasses import dataclass, field
from functools import partial

import polars as pl

from oversight_health.connectors.accounting import Skips, how_to_set, quoted
from oversight_health.connectors.errors import MappingError, NoApprovalsError
from oversight_health.connectors.logs.cells.dates import looks_dated
from oversight_health.connectors.logs.cells.meanings import by_machine, choice_of, flag_of, satisfying
from oversight_health.connectors.logs.headings import is_own_export
from oversight_health.connectors.logs.roles.event_fields import approval_events, find_events, take_pairing_key
from oversight_health.connectors.logs.roles.event_names import Meaning
from oversight_health.connectors.logs.roles.layout import Layout, is_text, mostly
from oversight_health.connectors.logs.roles.outcome_fields import (
    take_doubtful_outcome,
    take_outcome,
    take_status,
    with_outcome_from_times,
)
from oversight_health.connectors.logs.roles.people_fields import settle_vague_people, take_people
from oversight_health.connectors.logs.roles.time_fields import TIME_ROLES, settle_times, take_duration, take_times
from oversight_health.connectors.logs.table import Table
from oversight_health.connectors.record import SCHEMA
from oversight_health.connectors.source_settings import Source
from oversight_health.connectors.vocabulary import Vocabulary

FLAGS = (*(column for column, dtype in SCHEMA.items() if dtype == pl.Boolean), "manual", "edited", "expired")


@dataclass
class Recognised:
    layout: Layout
    meanings: dict[str, Meaning] | None = None
    """What the events' names mean, in an event log."""
    skips: Skips = field(default_factory=Skips)


def recognise(table: Table, source: Source) -> Recognised:
    """Give a table's fields their roles, or say which setting it would take."""
    vocabulary = Vocabulary(source.outcomes)
    found = Recognised(layout := Layout(table, source.columns), skips=Skips.total([table.skips]))
    if is_own_export(layout.fields):
        layout.taken = {name: (name,) for name in SCHEMA if name in layout.fields and name != "source"} | layout.taken
        return found
    take_outcome(layout, vocabulary)
    take_times(layout)
    if events := find_events(layout, source, vocabulary):
        name, found.meanings = events
        found.layout = layout = Layout(approval_events(table, name, found.meanings, found.skips), source.columns)
        layout.taken["event"] = (name,)
        take_pairing_key(layout, found.meanings)
        take_outcome(layout, vocabulary)
        layout.take("outcome", lambda sample: not looks_dated(sample))
        take_times(layout)
        take_people(layout)
        take_duration(layout, source, ("elapsed", "attention"))
        _require_time(layout, is_approvals=True)
    else:
        is_approvals = layout.has("outcome")
        take_people(layout)
        take_doubtful_outcome(layout)
        if not layout.has("outcome") and (derived := with_outcome_from_times(layout)):
            return recognise(derived, source)
        _require_outcome(layout)
        _require_time(layout, is_approvals)
        settle_times(layout, source)
        _require_time(layout, is_approvals)
        settle_vague_people(layout, vocabulary)
        take_status(layout, vocabulary)
    _take_ids(layout)
    _take_the_rest(layout)
    return found


def _require_outcome(layout: Layout) -> None:
    if not layout.has("outcome"):
        error = MappingError if layout.has("approver") and layout.has(*TIME_ROLES) else NoApprovalsError
        raise error(
            f"No field of {layout.table.name} was recognised as the outcome (approved, rejected and so on). "
            f"Its fields are {quoted(layout.fields)}. If it holds approvals, {how_to_set('outcome')}"
            + (', or for a log of events, events = { granted = ["..."] }.' if layout.candidates("event") else "."),
            "columns.outcome",
            layout.fields,
        )


def _require_time(layout: Layout, is_approvals: bool) -> None:
    if not layout.has(*TIME_ROLES):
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


def _take_ids(layout: Layout) -> None:
    for role in ("record_id", "request_id", "pause_id", "batch_id"):
        layout.take(role, is_text)
    layout.take("request_id", lambda sample: not sample.str.contains(r"\s|^\{").any(), named_as="row_id")
    tickets = [field for group in layout.candidates("ticket", is_text) for field in group]
    layout.take("thread_id", is_text)
    if "request_id" not in layout.taken and not layout.has("event", "record_id"):
        # A ticket with one request each is that request's id, and still its thread.
        for ticket in tickets:
            if _tells_rows_apart(layout.table, ticket):
                layout.taken.setdefault("request_id", (ticket,))


def _tells_rows_apart(table: Table, field: str) -> bool:
    """Within each file, since exports overlap."""
    cells = table.places.select("part", id=table.column(field)).drop_nulls()
    return cells.height * 2 > table.cells.height and cells.n_unique() == cells.height


def _take_the_rest(layout: Layout) -> None:
    def is_count(sample: pl.Series) -> bool:
        return sample.cast(pl.Float64, strict=False).count() * 2 > sample.len()

    for role in ("gate", "shown", "parameters", "parameters_digest", "policy_reason", "comment", "reason"):
        layout.take(role, is_text)
    layout.take("shown", is_text, named_as="description")
    layout.take("shown_words", is_count)
    layout.take("executed_at", looks_dated)
    for role in FLAGS:
        layout.take(role, mostly(flag_of))
    for name, *_ in layout.candidates("changed", mostly(flag_of))[:1]:
        if "edited" not in layout.taken and satisfying(layout.table.column(name), flag_of).any():
            layout.ask("edited", name, "may not mean that the approver changed the action before approving it")
    # A spot check must not pass for a decision in silence, so marks that cannot be read get their warning.
    layout.take("planted")
    layout.take("decider_type", mostly(by_machine))
    layout.take("decider_type", mostly(by_machine), named_as="automatic")
    for role in ("channel", "time_precision", "on_timeout"):
        layout.take(role, mostly(partial(choice_of, role)))
    if layout.has("pause_id"):
        layout.take("position", is_count)
    if layout.has("parameters") and "parameters" not in layout.configured:
        # A `payload` that holds the approver or the outcome is an envelope, not the action's arguments.
        inside = f"{layout.field('parameters')}."
        if any(field.startswith(inside) for fields in layout.taken.values() for field in fields):
            del layout.taken["parameters"]

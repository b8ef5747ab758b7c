"""Giving a table's fields their roles: the outcome, the people, the ids and the rest.

A wrong field could accuse someone, so a doubtful one is left out, with a warning that says how to take it.
"""

import re
from dataclasses import replace
from functools import partial

import polars as pl

from oversight_health.connectors.accounting import how_to_set, quoted
from oversight_health.connectors.errors import MappingError, NoApprovalsError
from oversight_health.connectors.identity.names import folded_name
from oversight_health.connectors.logs.cells.dates import looks_dated
from oversight_health.connectors.logs.cells.meanings import (
    by_machine,
    choice_of,
    flag_of,
    is_decisive,
    read_outcomes,
    satisfying,
)
from oversight_health.connectors.logs.headings import heading_key, is_own_export, roles_of
from oversight_health.connectors.logs.roles.event_fields import event_layout, find_events
from oversight_health.connectors.logs.roles.layout import Layout, is_text, mostly
from oversight_health.connectors.logs.roles.time_fields import TIME_ROLES, settle_times, take_duration, take_times
from oversight_health.connectors.logs.table import Table
from oversight_health.connectors.record import SCHEMA
from oversight_health.connectors.source_settings import Source

FLAGS = (*(column for column, dtype in SCHEMA.items() if dtype == pl.Boolean), "manual", "edited", "expired")

UNANSWERED = ("pending", "expired", "abandoned")
MAY_NOT_HAVE_DECIDED = "may not be the person who decided"

_NOT_OUTCOMES = {"event", "on_timeout", "comment", "reason", "policy_reason"}


def recognise(table: Table, source: Source) -> Layout:
    """Give a table's fields their roles, or raise a `MappingError` that says which setting is needed."""
    layout = Layout(table, source)
    if is_own_export(layout.fields):
        layout.taken = {name: (name,) for name in SCHEMA if name in layout.fields and name != "source"} | layout.taken
        return layout
    _take_outcome(layout)
    take_times(layout)
    if events := find_events(layout):
        layout = event_layout(layout, *events)
        _take_outcome(layout)
        layout.take("outcome", _is_words)
        take_times(layout)
        _take_people(layout)
        take_duration(layout)
        _require_time(layout, is_approvals=True)
    else:
        is_approvals = layout.has("outcome")
        _take_people(layout)
        _take_doubtful_outcome(layout)
        if not layout.has("outcome") and (derived := _with_outcome_from_times(layout)):
            return recognise(derived, source)
        _require_outcome(layout)
        _require_time(layout, is_approvals)
        settle_times(layout)
        _require_time(layout, is_approvals)
        _settle_vague_people(layout)
        _take_status(layout)
    _take_ids(layout)
    _take_the_rest(layout)
    return layout


def _is_words(sample: pl.Series) -> bool:
    return not looks_dated(sample)


def _is_name(sample: pl.Series) -> bool:
    return is_text(sample) and _is_words(sample)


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


def _take_outcome(layout: Layout) -> None:
    """Take a field whose words are plainly decisions, or a yes-or-no field whose heading says what yes means."""
    vocabulary = layout.vocabulary

    def decides(sample: pl.Series) -> bool:
        return any(is_decisive(word, vocabulary) for word in sample.unique())

    def answers(sample: pl.Series) -> bool:
        return mostly(lambda word: vocabulary.outcome_of(word) or flag_of(word))(sample)

    def unknown_share(field: str) -> float:
        return read_outcomes(layout.sample(field), field, vocabulary).null_count() / layout.sample(field).len()

    def agree(one: pl.Series, other: pl.Series) -> bool:
        first, second = (read_outcomes(cells, cells.name, vocabulary) for cells in (one, other))
        return bool((first == second).all())

    for role, fits in (
        ("outcome", decides),
        ("status", decides),
        ("approved", answers),
        ("rejected", answers),
        ("outcome", answers),
    ):
        groups = layout.ranked(role, fits)
        if "outcome" not in layout.taken and groups and layout.sample(groups[0][0]).len():
            layout.settle("outcome", sorted(groups[0], key=unknown_share), agree)
    if "outcome" not in layout.taken:
        # An audit table's `action` holds "approve" and "reject", and so can a field of any other name.
        free = (
            field for field in layout.fields if layout.is_free(field) and not roles_of(field).keys() & _NOT_OUTCOMES
        )
        found = [field for field in free if answers(layout.sample(field)) and decides(layout.sample(field))]
        if found:
            layout.settle("outcome", found, agree)


def _take_doubtful_outcome(layout: Layout) -> None:
    """Take a field by its name alone, so that its words are listed for the `outcomes` setting to place."""

    layout.take("outcome", _is_words)
    if layout.has("approver"):
        layout.take("outcome", _is_words, named_as="status")
    layout.take("outcome", lambda _: False, named_as="approved")


def _take_status(layout: Layout) -> None:
    """Take a status beside the decision, if it says what became of the requests that nobody decided."""
    for field in layout.candidates("status")[:1]:
        if read_outcomes(layout.table.column(field), field, layout.vocabulary).is_in(UNANSWERED).any():
            layout.taken.setdefault("status", (field,))


def _with_outcome_from_times(layout: Layout) -> Table | None:
    """The table with an outcome added, if it has only `approved_at` and `rejected_at`: whichever is filled."""
    outcomes = {
        field: "approved" if re.search("approv|grant", heading_key(field)) else "rejected"
        for field in layout.taken.get("decided_at", ())
        if re.search("approv|grant|reject|denied|declin", heading_key(field))
    }
    if len(set(outcomes.values())) < 2 or "outcome" in layout.taken or "outcome" in layout.fields:
        return None
    words = (pl.when(layout.table.column(field).is_not_null()).then(pl.lit(word)) for field, word in outcomes.items())
    return replace(
        layout.table, cells=layout.table.cells.with_columns(outcome=pl.coalesce(words)), derived=("outcome",)
    )


def _take_people(layout: Layout) -> None:
    if "approver" not in layout.taken and (groups := layout.ranked("approver", _is_name)):
        layout.settle("approver", groups[0], _same_people)
    _take_requester(layout)
    layout.take("actor", _is_name)
    layout.take("user", _is_name)


def _take_requester(layout: Layout) -> None:
    """Take the requester. One who is also the approver fails a control, so then the heading must say "request"."""
    if "requester" in layout.taken:
        return
    named, owners = ([group[0] for group in layout.ranked(role, _is_name)] for role in ("requester", "owner"))
    for field in named[:1]:
        # In a form's responses, "Submitted by" is whoever answered.
        if "request" in heading_key(field) or _share_naming(layout, field, "approver") <= 0.8:
            layout.taken["requester"] = (field,)
            return
    if doubtful := [field for field in (*named, *owners) if _share_naming(layout, field, "approver")]:
        layout.ask("requester", doubtful[0], "names some of the approvers, but may not be who asked for the approval")


def _same_people(one: pl.Series, other: pl.Series) -> bool:
    """Whether two fields name the same people, as a name and an address do."""
    pairs = pl.DataFrame({"one": one, "other": other}).select(folded_name(pl.all())).unique()
    if (pairs["one"] == pairs["other"]).all():
        return True
    is_other_spelling = one.str.contains("@").all() != other.str.contains("@").all()
    return is_other_spelling and pairs.height == pairs["one"].n_unique() == pairs["other"].n_unique()


def _share_naming(layout: Layout, field: str, role: str) -> float:
    """The share of rows in which a field names the person who has that role."""
    if not layout.has(role):
        return 0
    pairs = pl.DataFrame({"one": layout.table.column(field), "other": layout.cells(role)}).drop_nulls()
    pairs = pairs.group_by("one", "other").len()
    same = pairs.filter(folded_name(pl.col("one")) == folded_name(pl.col("other")))
    return float(same["len"].sum()) / float(pairs["len"].sum() or 1)


def _settle_vague_people(layout: Layout) -> None:
    """Take an `actor` or `user` as the approver, but only if the table shows that they came with the decision."""
    vague = {role: layout.taken.pop(role)[0] for role in ("actor", "user") if layout.has(role)}
    if "approver" in layout.taken:
        return
    waiting = layout.outcomes() == "pending"
    for role, field in vague.items():
        named_early = layout.table.column(field).filter(waiting).is_not_null().any()
        # A row with no time of request is a decision, and its actor made it.
        acted = role == "actor" and not layout.has("requested_at")
        if not named_early and (waiting.any() or acted) and not _share_naming(layout, field, "requester"):
            layout.taken["approver"] = (field,)
            return
    if doubtful := [*vague.values(), *layout.candidates("assignee")]:
        layout.ask("approver", doubtful[0], MAY_NOT_HAVE_DECIDED)


def _take_ids(layout: Layout) -> None:
    for role in ("record_id", "request_id", "pause_id", "batch_id"):
        layout.take(role, is_text)
    layout.take("request_id", lambda sample: not sample.str.contains(r"\s|^\{").any(), named_as="row_id")
    tickets = layout.candidates("ticket", is_text)
    layout.take("thread_id", is_text)
    if "request_id" not in layout.taken and not layout.has("event", "record_id"):
        # A ticket with one request each is that request's id, and still its thread.
        for ticket in tickets:
            if _tells_rows_apart(layout.table, ticket):
                layout.taken.setdefault("request_id", (ticket,))


def _tells_rows_apart(table: Table, field: str) -> bool:
    """Whether a field is mostly filled, and never repeats within a file. It may across files, since exports overlap."""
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
    for name in layout.candidates("changed", mostly(flag_of))[:1]:
        if "edited" not in layout.taken and satisfying(layout.table.column(name), flag_of).any():
            layout.ask("edited", name, "may not mean that the approver changed the action before approving it")
    # Taken whatever it holds, so that unreadable marks cause a warning: a planted request must not count as real.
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

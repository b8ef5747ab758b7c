"""Recognising a table's fields: the outcome, the people, and the rest of the record."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl

from oversight_health.connectors.logs.dates import looks_dated
from oversight_health.connectors.logs.headings import heading_key, roles_of
from oversight_health.connectors.logs.layout import Fits, Layout, how_to_set
from oversight_health.connectors.logs.table import Table
from oversight_health.connectors.logs.words import (
    by_machine,
    choice_of,
    flag_of,
    is_decisive,
    read_outcomes,
    translated,
)
from oversight_health.connectors.names import folded_name
from oversight_health.connectors.record import SCHEMA
from oversight_health.connectors.vocabulary import Vocabulary

FLAGS = (*(column for column, dtype in SCHEMA.items() if dtype == pl.Boolean), "manual", "edited", "expired")


def mostly(meaning: Callable[[str], object]) -> Fits:
    """Most cells have a meaning."""
    return lambda sample: (
        translated(sample, lambda word: meaning(word) is not None, pl.Boolean).sum() * 2 > sample.len()
    )


def is_text(sample: pl.Series) -> bool:
    return not sample.str.contains("(?i)^(true|false|yes|no)$").all()


def take_outcome(layout: Layout, vocabulary: Vocabulary) -> None:
    """Take a field whose words are plainly decisions, or a yes-or-no field whose heading says what yes means."""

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
        groups = layout.candidates(role, fits)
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


_NOT_OUTCOMES = {"event", "on_timeout", "comment", "reason", "policy_reason"}


def take_doubtful_outcome(layout: Layout) -> None:
    """Take a field by its name alone, so that its words are listed for the `outcomes` setting to place."""

    def is_words(sample: pl.Series) -> bool:
        return not looks_dated(sample)

    layout.take("outcome", is_words)
    if layout.has("approver"):
        layout.take("outcome", is_words, named_as="status")
    layout.take("outcome", lambda _: False, named_as="approved")


def with_outcome_from_times(layout: Layout) -> Table | None:
    """With `approved_at` and `rejected_at` and no status, the time that is filled is the outcome."""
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


def take_people(layout: Layout) -> None:
    def is_name(sample: pl.Series) -> bool:
        return is_text(sample) and not looks_dated(sample)

    if "approver" not in layout.taken and (groups := layout.candidates("approver", is_name)):
        layout.settle("approver", groups[0], _same_people)
    layout.take("requester", is_name)
    if layout.has("requester") and layout.has("approver") and "requester" not in layout.configured:
        # In a table of decisions, `created_by` is whoever saved the decision.
        is_plain = "request" in heading_key(layout.field("requester"))
        if not is_plain and _share_equal(layout, "approver", "requester") > 0.8:
            del layout.taken["requester"]
    layout.take("actor", is_name)
    layout.take("user", is_name)


def _same_people(one: pl.Series, other: pl.Series) -> bool:
    """Whether two fields name the same people, as a name and an address do."""
    pairs = pl.DataFrame({"one": one, "other": other}).select(folded_name(pl.all())).unique()
    if (pairs["one"] == pairs["other"]).all():
        return True
    is_other_spelling = one.str.contains("@").all() != other.str.contains("@").all()
    return is_other_spelling and pairs.height == pairs["one"].n_unique() == pairs["other"].n_unique()


def _share_equal(layout: Layout, role: str, other: str) -> float:
    rows = layout.table.thinned()
    equal = (layout.cells(role, rows).str.to_lowercase() == layout.cells(other, rows).str.to_lowercase()).drop_nulls()
    return float(equal.sum()) / max(equal.len(), 1)


def settle_vague_people(layout: Layout, vocabulary: Vocabulary) -> None:
    """An `actor` or `user` is the approver only when the table shows that they cannot be the one who asked."""
    vague = {role: layout.taken.pop(role) for role in ("actor", "user") if layout.has(role)}
    if "approver" in layout.taken:
        return
    rows = layout.table.thinned()
    waiting = read_outcomes(layout.cells("outcome", rows), layout.field("outcome"), vocabulary) == "pending"
    for role, (field,) in vague.items():
        named_early = rows.column(field).filter(waiting).is_not_null().any()
        named_late = waiting.any() and not named_early
        # A row with no time of request is a decision, and its actor made it.
        acted = role == "actor" and not layout.has("requested_at")
        if not named_early and (named_late or acted or layout.has("requester")):
            layout.taken["approver"] = (field,)
            if not layout.has("requester") or _share_equal(layout, "approver", "requester") <= 0.8:
                return
            del layout.taken["approver"]
    assignees = [field for group in layout.candidates("assignee") for field in group]
    if doubtful := [fields[0] for fields in vague.values()] + assignees:
        layout.warnings.append(doubt_about_approver(doubtful[0]))


def doubt_about_approver(field: str) -> str:
    return (
        f'"{field}" may not be the person who decided, so it was not taken for the approver. '
        f"If it is, {how_to_set('approver', field)}."
    )


def take_ids(layout: Layout) -> None:
    for role in ("record_id", "request_id", "pause_id", "batch_id", "thread_id"):
        layout.take(role, is_text)
    layout.take("request_id", lambda sample: not sample.str.contains(r"\s|^\{").any(), named_as="row_id")


def take_the_rest(layout: Layout) -> None:
    def is_count(sample: pl.Series) -> bool:
        return sample.cast(pl.Float64, strict=False).count() * 2 > sample.len()

    for role in ("gate", "shown", "parameters", "parameters_digest", "policy_reason", "comment", "reason"):
        layout.take(role, is_text)
    layout.take("shown", is_text, named_as="description")
    layout.take("shown_words", is_count)
    layout.take("executed_at", looks_dated)
    for role in FLAGS:
        layout.take(role, mostly(flag_of))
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

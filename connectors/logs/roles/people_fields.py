"""Recognising who decided and who asked. A wrong field would accuse someone, so doubt leaves it out."""

import polars as pl

from oversight_health.connectors.logs.cells.dates import looks_dated
from oversight_health.connectors.logs.cells.words import (
    read_outcomes,
)
from oversight_health.connectors.logs.headings import heading_key
from oversight_health.connectors.logs.roles.layout import Layout, is_text
from oversight_health.connectors.logs.wording import how_to_set
from oversight_health.connectors.names import folded_name
from oversight_health.connectors.vocabulary import Vocabulary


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

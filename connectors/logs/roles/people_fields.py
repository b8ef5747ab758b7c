"""Recognising who decided and who asked. A wrong field would accuse someone, so doubt leaves it out."""

import polars as pl

from oversight_health.connectors.accounting import question
from oversight_health.connectors.identity.names import folded_name
from oversight_health.connectors.logs.cells.dates import looks_dated
from oversight_health.connectors.logs.cells.meanings import read_outcomes
from oversight_health.connectors.logs.headings import heading_key
from oversight_health.connectors.logs.roles.layout import Fits, Layout, is_text
from oversight_health.connectors.vocabulary import Vocabulary


def take_people(layout: Layout) -> None:
    def is_name(sample: pl.Series) -> bool:
        return is_text(sample) and not looks_dated(sample)

    if "approver" not in layout.taken and (groups := layout.candidates("approver", is_name)):
        layout.settle("approver", groups[0], _same_people)
    _take_requester(layout, is_name)
    layout.take("actor", is_name)
    layout.take("user", is_name)


def _take_requester(layout: Layout, is_name: Fits) -> None:
    """A requester who is also the approver is a control failure, so only a plain heading can say so."""
    if "requester" in layout.taken:
        return
    named, owners = ([group[0] for group in layout.candidates(role, is_name)] for role in ("requester", "owner"))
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


def settle_vague_people(layout: Layout, vocabulary: Vocabulary) -> None:
    """An `actor` or `user` is the approver only when the table shows that they came with the decision."""
    vague = {role: layout.taken.pop(role)[0] for role in ("actor", "user") if layout.has(role)}
    if "approver" in layout.taken:
        return
    waiting = read_outcomes(layout.cells("outcome"), layout.field("outcome"), vocabulary) == "pending"
    for role, field in vague.items():
        named_early = layout.table.column(field).filter(waiting).is_not_null().any()
        # A row with no time of request is a decision, and its actor made it.
        acted = role == "actor" and not layout.has("requested_at")
        if not named_early and (waiting.any() or acted) and not _share_naming(layout, field, "requester"):
            layout.taken["approver"] = (field,)
            return
    assignees = [field for group in layout.candidates("assignee") for field in group]
    if doubtful := [*vague.values(), *assignees]:
        layout.warnings.append(doubt_about_approver(doubtful[0]))


def doubt_about_approver(field: str) -> str:
    return question("approver", field, "may not be the person who decided")

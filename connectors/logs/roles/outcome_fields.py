"""Recognising the field that holds a table's outcome."""

import re
from dataclasses import replace

import polars as pl

from oversight_health.connectors.logs.cells.dates import looks_dated
from oversight_health.connectors.logs.cells.meanings import flag_of, is_decisive, read_outcomes
from oversight_health.connectors.logs.headings import heading_key, roles_of
from oversight_health.connectors.logs.roles.layout import Layout, mostly
from oversight_health.connectors.logs.table import Table
from oversight_health.connectors.vocabulary import Vocabulary

UNANSWERED = ("pending", "expired", "abandoned")

_NOT_OUTCOMES = {"event", "on_timeout", "comment", "reason", "policy_reason"}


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


def take_doubtful_outcome(layout: Layout) -> None:
    """Take a field by its name alone, so that its words are listed for the `outcomes` setting to place."""

    def is_words(sample: pl.Series) -> bool:
        return not looks_dated(sample)

    layout.take("outcome", is_words)
    if layout.has("approver"):
        layout.take("outcome", is_words, named_as="status")
    layout.take("outcome", lambda _: False, named_as="approved")


def take_status(layout: Layout, vocabulary: Vocabulary) -> None:
    """A status beside the decision says what became of the requests that nobody decided."""
    for field, *_ in layout.candidates("status")[:1]:
        if read_outcomes(layout.table.column(field), field, vocabulary).is_in(UNANSWERED).any():
            layout.taken.setdefault("status", (field,))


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

"""Actions under pseudonyms and after an erasure. What each column holds decides what becomes of it, as for a record."""

from collections.abc import Callable

import polars as pl

from oversight_health.connectors.action import ACTION_COLUMNS, ORDER
from oversight_health.connectors.reconciling.erased import Erased
from oversight_health.connectors.record import TIME
from oversight_health.evidence.privacy.pseudonyms import Disguise

_TEXT = [name for name, column in ACTION_COLUMNS.items() if column.holds == "text"]


def erased_actions(actions: pl.DataFrame, erased: Erased, records: pl.DataFrame) -> pl.DataFrame:
    """A source still holds what was erased from the history, and must not bring it back through its actions."""
    if not erased or actions.is_empty():
        return actions
    threads = erased.threads(actions["thread_id"])
    theirs = records.filter(erased.is_theirs)["record_id"].implode()
    is_gone = pl.any_horizontal(
        pl.col("thread_id") != threads,
        pl.col("record_id").is_in(theirs),
        pl.col("at") < pl.lit(erased.text_before, TIME),
    )
    actions = actions.with_columns(threads, pl.when(~is_gone.fill_null(False)).then(pl.col(_TEXT)).name.keep())
    mentioning = [name for name in _TEXT if erased.is_mentioned_in(actions[name])]
    return actions.with_columns(pl.col(mentioning).map_elements(erased.replaced, pl.String)).sort(ORDER)


def disguised_actions(actions: pl.DataFrame, disguise: Disguise) -> pl.DataFrame:
    """Sorted again, as the old order gave the ids away."""
    pseudonyms = disguise.pseudonyms
    by_holding: dict[str, Callable[[str], str]] = {
        "person": pseudonyms.person,
        "id": pseudonyms.identifier,
        "name": disguise.label,
    }
    columns = []
    for name, column in ACTION_COLUMNS.items():
        if replacement := disguise.source if name == "source" else by_holding.get(column.holds):
            values = actions[name].drop_nulls().unique()
            hidden = pl.Series(list(map(replacement, values)), dtype=pl.String)
            columns.append(pl.col(name).replace_strict(values, hidden, default=None, return_dtype=pl.String))
        elif column.holds != "harmless":
            columns.append(pl.lit(None, column.dtype).alias(name))
    return actions.with_columns(columns).sort(ORDER)

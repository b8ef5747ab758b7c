"""Actions under pseudonyms. What each column holds decides what becomes of it, as for a record."""

from collections.abc import Callable

import polars as pl

from oversight_health.connectors.action import ACTION_COLUMNS, ORDER
from oversight_health.evidence.privacy.pseudonyms import Disguise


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

"""A record from its rows: each column is taken from the best row that has it."""

import polars as pl

from oversight_health.connectors.identity.digests import are_distinct
from oversight_health.connectors.reconciling.rows import IS_OPEN, IS_VAGUE, OUTCOME, PRECISION_SECONDS, is_shared
from oversight_health.connectors.record import SCHEMA, TIME_COLUMNS

_ORIGIN = pl.col("origin")
_FILLED_IN = (*SCHEMA, "own_id", "own_request_id", "ran_at")
# Columns that only make sense together, under the column whose presence decides which row gives them.
_LEADERS = {"time_precision": "decided_at", "wait_is_upper_bound": "decided_at", "shown_recorded": "shown_words"}


def best_first(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort(
        IS_OPEN,
        IS_VAGUE,
        # That a request ran unanswered says more than that it is waiting.
        OUTCOME == "pending",
        # The recorder and logs note who decided and exactly when, where checkpoints often only enclose the time.
        _ORIGIN != "recorder",
        _ORIGIN != "log",
        # Of two answers sent to one pause, the graph took the first.
        pl.when(_ORIGIN == "recorder").then("decided_at"),
        -pl.col("rank"),
        nulls_last=True,
    )


def fold(rows: pl.DataFrame) -> pl.DataFrame:
    """One row for each `kept_as`. Columns that are not the record's own come from its best row."""
    if are_distinct(rows["kept_as"]):
        return rows
    is_one_of_several = rows.select(is_shared(pl.col("kept_as"))).to_series()
    return pl.concat([rows.filter(~is_one_of_several), _fold(rows.filter(is_one_of_several))])


def _fold(rows: pl.DataFrame) -> pl.DataFrame:
    ranked = best_first(rows).with_row_index("place")
    firsts = ranked.select(record=pl.col("place").min().over("kept_as")).to_series()
    ranked = ranked.with_columns(firsts)

    def best(name: str) -> pl.Expr:
        """The place of the row that gives a column."""
        drawback = pl.lit(0)
        if name in TIME_COLUMNS:
            # A copy saved again by a spreadsheet has lost its seconds, so a finer time is taken wherever it agrees.
            latest = pl.when(pl.col(name).is_not_null()).then("place").min().over("record")
            apart = (pl.col(name) - pl.col(name).gather(latest)).abs().dt.total_seconds()
            is_outdated = IS_OPEN | (apart >= PRECISION_SECONDS.gather(latest))
            drawback = pl.when(is_outdated).then(3).otherwise(pl.col("time_precision").to_physical())
        elif name in ("shown", "shown_words"):
            drawback = ~pl.col("shown_recorded")
        elif name == "executed":
            # Only the checkpoints know what ran after an answer that the recorder logged.
            drawback = _ORIGIN != "checkpoints"
        elif name == "request_id":
            # A row with no request id has its record id there. The recorder's gives way to the checkpoints'.
            drawback = (pl.col(name) == pl.col("record_id")).cast(pl.Int8) + (_ORIGIN == "recorder").cast(pl.Int8)
        return pl.when(pl.col(name).is_null()).then(9).otherwise(drawback).cast(pl.Int64) * 2**32 + pl.col("place")

    leaders = {name: _LEADERS.get(name, name) for name in _FILLED_IN if ranked[name].count()}
    leaders["record_id"] = "request_id"
    # The recorder knows what was sent; only the checkpoints know which answer the graph used.
    was_used = (_ORIGIN == "checkpoints") & OUTCOME.is_in(["approved", "edited", "rejected", "bypassed"])
    gives_way = ((_ORIGIN == "recorder") & (OUTCOME != "expired")).gather("record")
    scores = {leader: best(leader) for leader in set(leaders.values())}
    scores["outcome"] = (~(was_used & gives_way)).cast(pl.Int64) * 2**32 + pl.col("place")
    places = ranked.select("record", **scores).group_by("record", maintain_order=True).agg(pl.all().min() % 2**32)
    return pl.DataFrame(ranked[name].gather(places[leaders.get(name, "record")]) for name in rows.columns)

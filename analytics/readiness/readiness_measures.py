"""How much of the evidence each gate and source records."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from oversight_health.analytics.intervals import share
from oversight_health.analytics.periods import by_period, rolled_up
from oversight_health.analytics.readiness.evidence_fields import FIELDS
from oversight_health.analytics.scope import MOST_MISSING, Scope, with_queue

_FIELD = pl.Enum(list(FIELDS))


@dataclass(frozen=True)
class ReadinessMeasures:
    """Every frame but `first_seen` has a `period` column."""

    counts: pl.DataFrame
    """A row per `source`, `gate`, `from_log` and `field`: the records it `applies` to, how many `recorded` it, and
    the gate again as `gap_at` if too many did not."""
    first_seen: pl.DataFrame
    """Each `gate`, and the first `day` with a record of it."""

    @cached_property
    def gates(self) -> pl.DataFrame:
        """A row per `gate` and `field`, with `gate` null for the whole queue: the field's `title`, `applies`,
        `recorded`, `share` (null when it applies to nothing), `gates_with_gap` (where too many of a source's records
        lack it), `gap` (there are any), `essential`, what a gap `blinds`, and `how_to_record` it. Fields are in the
        order to show them in."""
        return _described(with_queue(self.counts.lazy()).collect(), "gate")

    @cached_property
    def sources(self) -> pl.DataFrame:
        """As `gates`, with a row per `source` and `field`."""
        return _described(self.counts, "source")


def _described(counts: pl.DataFrame, key: str) -> pl.DataFrame:
    words = pl.DataFrame(
        [(name, it.title, it.essential, it.blinds, it.in_a_log, it.in_langgraph) for name, it in FIELDS.items()],
        schema=["field", "title", "essential", "blinds", "in_a_log", "in_langgraph"],
        orient="row",
    ).cast({"field": _FIELD})
    lacking, from_log = pl.col("recorded") < pl.col("applies"), pl.col("from_log")
    in_a_log, in_langgraph = pl.col("in_a_log"), pl.col("in_langgraph")
    how = (
        pl.when(~pl.col("graph_lacks"))
        .then(in_a_log)
        .when(~pl.col("log_lacks"))
        .then(in_langgraph)
        .otherwise("For a log: " + in_a_log + " For LangGraph: " + in_langgraph)
    )
    return (
        counts.group_by("period", key, "field")
        .agg(
            pl.sum("applies", "recorded"),
            log_lacks=(lacking & from_log).any(),
            graph_lacks=(lacking & ~from_log).any(),
            gates_with_gap=pl.col("gap_at").drop_nulls().unique().sort(),
        )
        .join(words, on="field")
        .select(
            *("period", key, "field", "title", "applies", "recorded", "essential", "blinds", "gates_with_gap"),
            share=share(pl.col("recorded"), pl.col("applies")),
            gap=pl.col("gates_with_gap").list.len() > 0,
            how_to_record=how,
        )
        .sort("period", key, "field")
    )


def measure_readiness(scope: Scope) -> ReadinessMeasures:
    flags: dict[str, pl.Expr] = {}
    for name, field in FIELDS.items():
        flags |= {f"{name} applies": field.applies, f"{name} recorded": field.applies & field.recorded}
    keys = ("source", "gate", "from_log")
    records = scope.records.with_columns(from_log=pl.col("origin") == "log")
    runs = rolled_up(records, scope.periods, *keys, **{name: flag.sum() for name, flag in flags.items()})
    totals = by_period(runs, scope.periods).group_by("period", *keys).agg(pl.sum(*flags)).collect()
    counts = pl.concat(
        totals.select(
            "period", *keys, field=pl.lit(name, _FIELD), applies=f"{name} applies", recorded=f"{name} recorded"
        )
        for name in FIELDS
    )
    # A small gate's gap would vanish in a total with busier gates, so it is looked for before they are added up.
    has_gap = pl.col("applies") - pl.col("recorded") > MOST_MISSING * pl.col("applies")
    return ReadinessMeasures(
        counts=counts.with_columns(gap_at=pl.when(has_gap).then("gate")).sort("period", *keys, "field"),
        first_seen=runs.group_by("gate").agg(pl.min("day")).sort("gate"),
    )

"""How much of the evidence each gate and source records, and the findings on what is missing."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

import polars as pl

from oversight_health.analytics.findings import SETTINGS_OF_GATE, Finding
from oversight_health.analytics.frames import with_queue
from oversight_health.analytics.intervals import share
from oversight_health.analytics.periods import Period, by_period, rolled_up
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.readiness.evidence_fields import FIELDS, MISSING_EVIDENCE
from oversight_health.analytics.scope import MOST_MISSING, Scope
from oversight_health.analytics.wording import counted, listed
from oversight_health.connectors.identity.names import name_key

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
        return _described(with_queue(self.counts), "gate")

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
    totals = by_period(runs, scope.periods).group_by("period", *keys).agg(pl.sum(*flags))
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


def judge_readiness(measures: ReadinessMeasures, scope: Scope, policy: Policy) -> tuple[Finding, ...]:
    periods = {period.label: period for period in scope.periods}
    return (*_missing_fields(measures, scope, periods), *_unseen_gates(measures, scope, policy))


def _missing_fields(measures: ReadinessMeasures, scope: Scope, periods: dict[str, Period]) -> Iterator[Finding]:
    """One finding for each source and field. A gap at one gate counts, however well the busier gates record it."""
    gaps = measures.sources.filter("gap", "essential")
    for period, source, name, applies, recorded, gates, how_to_record in gaps.select(
        "period", "source", "field", "applies", "recorded", "gates_with_gap", "how_to_record"
    ).rows():
        field = FIELDS[name]
        lacking = pl.col("source").eq_missing(source) & field.applies & ~field.recorded
        yield Finding(
            period,
            "missing_evidence",
            "info",
            f"{field.lack} for {applies - recorded:,} of {counted(applies, field.noun)}. {field.blinds}",
            how_to_record,
            scope.record_ids(periods[period], lacking),
            MISSING_EVIDENCE,
            reasons=(f"It affects {counted(len(gates), 'gate')}: {listed(gates)}.",),
            subject=": ".join(filter(None, [source, name])),
            subject_words=", ".join(filter(None, [source, field.title.lower()])),
        )


def _unseen_gates(measures: ReadinessMeasures, scope: Scope, policy: Policy) -> Iterator[Finding]:
    """Settings apply to a gate by its exact name, so a misspelt one would switch its controls off unnoticed."""
    first_seen = [*measures.first_seen.rows(), *scope.calls.group_by("tool").agg(pl.min("day")).rows()]
    for period in scope.periods:
        seen = {gate for gate, day in first_seen if day <= period.last}
        unclaimed = {name_key(gate): gate for gate in sorted(seen - set(policy.gates))}
        for gate in sorted(set(policy.gates) - seen) if seen else ():
            nearest = get_close_matches(name_key(gate), unclaimed, n=1, cutoff=0.75)
            yield Finding(
                period.label,
                "missing_evidence",
                "info",
                "The settings describe a gate that no record so far names. Settings apply to a gate by its exact name, "
                "so these controls and thresholds are not being applied to anything.",
                f'If you meant the gate that the records call "{unclaimed[nearest[0]]}", spell it exactly so in the '
                "settings."
                if nearest
                else "Check the gate's spelling and letter case in the settings, and that its source is being read.",
                pl.Series("record_id", [], pl.String),
                MISSING_EVIDENCE,
                subject=SETTINGS_OF_GATE + gate,
                innocent_explanations=("The gate may be new, or not have been needed yet.",),
            )

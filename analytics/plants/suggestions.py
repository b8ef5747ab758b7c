"""What to plant next: requests that a gate's own approvers have refused."""

from dataclasses import dataclass

import polars as pl

from oversight_health.analytics.plants.catches import plants_needed
from oversight_health.analytics.verdicts import PeriodVerdict


@dataclass(frozen=True)
class Suggestion:
    record_id: str
    parameters: str | None
    shown: str | None
    fault: str | None
    """The reason given for refusing it."""


@dataclass(frozen=True)
class PlantingPlan:
    gate: str
    decisions: int
    needed: int
    """Answered plants in a month, for the precision wanted."""
    suggestions: tuple[Suggestion, ...]


def planting_plans(records: pl.DataFrame, verdict: PeriodVerdict, margin: float, most: int) -> list[PlantingPlan]:
    """A plan for each gate with decisions in the period, busiest first. `records` include the plants so far."""
    refusals = _fair_tests(records.filter(pl.col("day") <= verdict.period.last), records)
    return [
        PlantingPlan(
            gate.gate,
            gate.decisions,
            plants_needed(margin, verdict.catch_rate(gate.gate)),
            tuple(Suggestion(*row) for row in refusals.filter(gate=gate.gate).drop("gate").head(most).rows()),
        )
        for gate in sorted(verdict.gates, key=lambda gate: -gate.decisions)
        if gate.gate and gate.decisions
    ]


def _fair_tests(earlier: pl.DataFrame, everything: pl.DataFrame) -> pl.DataFrame:
    """People's refusals, best first: the latest for each reason, then the rest.

    A request that was ever approved is not known to be bad, and one that was planted before would be recognised.
    """
    request = {"request": pl.coalesce("parameters_digest", "shown")}
    spent = everything.filter(pl.col("planted") | (pl.col("outcome") == "approved")).select("gate", **request)
    reason = pl.col("comment").str.to_lowercase().str.replace_all(r"[\W\d]+", "")
    return (
        earlier.filter("decision", pl.col("outcome") == "rejected", pl.coalesce("parameters", "shown").is_not_null())
        .with_columns(**request)
        .join(spent, on=["gate", "request"], how="anti", maintain_order="left")
        .reverse()
        .sort(reason.is_null(), maintain_order=True)
        .unique(["gate", "request"], keep="first", maintain_order=True)
        .sort(reason.is_null(), pl.int_range(pl.len()).over("gate", reason), maintain_order=True)
        .select("gate", "record_id", "parameters", "shown", "comment")
    )

"""The share of planted requests that people caught."""

from dataclasses import dataclass
from datetime import datetime
from math import ceil, sqrt

import polars as pl

from oversight_health.analytics.accounts import without_timers_refusals
from oversight_health.analytics.frames import with_queue
from oversight_health.analytics.intervals import Z, share_and_range
from oversight_health.analytics.periods import rows_in
from oversight_health.analytics.scope import Scope, prepare
from oversight_health.connectors.record import ANSWERED, PUSHBACK, RECORD_TIME


@dataclass(frozen=True)
class CatchRate:
    gate: str | None
    """None for all gates together."""
    planted: int
    answered: int
    """By a person. A rule's or a timer's refusal shows nothing of anyone's attention."""
    caught: int
    value: float | None
    low: float | None
    high: float | None


def prepare_apart(records: pl.DataFrame, timezone: str, as_of: datetime) -> tuple[pl.DataFrame, pl.DataFrame]:
    """From `prepare`: the real records, timed as if no plant had been there; and those with the plants among them."""
    if not records["planted"].any():
        real = prepare(records, timezone, as_of)
        return real, real
    real = prepare(records.filter(~pl.col("planted")), timezone, as_of)
    # Plants are too few to give away a timer's fixed delay by themselves.
    at_their_gates = records.filter(pl.col("planted").any().over("gate"))
    plants = prepare(without_timers_refusals(at_their_gates, timezone).filter("planted"), timezone, as_of)
    return real, pl.concat([real, plants]).sort(RECORD_TIME, "record_id")


def measure_catches(scope: Scope) -> dict[str, tuple[CatchRate, ...]]:
    """For each period: nothing without plants, else all gates together and then each gate that had any."""
    plants = scope.records.select("day", "gate", "outcome", "automatic").filter(scope.records["planted"])
    return {period.label: catch_rates(rows_in(plants, period)) for period in scope.periods}


def catch_rates(plants: pl.DataFrame) -> tuple[CatchRate, ...]:
    if plants.is_empty():
        return ()
    outcome, by_person = pl.col("outcome"), ~pl.col("automatic")
    counts = (
        with_queue(plants)
        .group_by("gate")
        .agg(
            planted=pl.len(),
            answered=(by_person & outcome.is_in(ANSWERED)).sum(),
            caught=(by_person & outcome.is_in(PUSHBACK)).sum(),
        )
    )
    return tuple(
        CatchRate(gate, planted, answered, caught, *share_and_range(caught, answered))
        for gate, planted, answered, caught in counts.sort("gate").rows()
    )


def plants_needed(margin: float, known: CatchRate | None = None) -> int:
    """The fewest answered plants whose likely range is at most twice `margin` wide.

    A rate of one half takes the most, so the rate assumed is the nearest to that which the `known` range allows.
    """
    rate = 0.5 if not known or known.low is None or known.high is None else min(max(0.5, known.low), known.high)
    # Wilson's half-width, Z * sqrt(n * variance + Z**2 / 4) / (n + Z**2), solved for n.
    variance = rate * (1 - rate)
    root = sqrt(variance**2 + margin**2 * (1 - 4 * variance))
    return max(1, ceil(Z**2 * ((variance + root) / (2 * margin**2) - 1)))

"""How often a step needs correcting, and what that means for longer runs.

A step is a call that ran, or that a person refused. A run is one thread's steps in one period.
"""

from dataclasses import dataclass

import polars as pl

from oversight_health.analytics.intervals import share_and_range, share_with_bounds

# The first length of each band.
_BANDS = (1, 2, 3, 4, 6, 10, 20, 50, 100)
# With fewer, the range is too wide to predict anything from.
LEAST_STEPS = 20


@dataclass(frozen=True)
class Length:
    """The runs of some number of steps. A clean run is one in which no step needed correcting."""

    least_steps: int
    most_steps: int
    mean_steps: float
    runs: int
    clean: int
    observed: float
    observed_low: float
    observed_high: float
    predicted: float | None
    predicted_low: float | None
    predicted_high: float | None


@dataclass(frozen=True)
class Reliability:
    steps: int
    corrected: int
    errors: int
    edits: int
    refusals: int
    spot_checks: int
    """Each corrected step is counted under the first of these four that holds."""
    rate: float | None
    rate_low: float | None
    rate_high: float | None
    lengths: tuple[Length, ...]
    median_between_checks: float | None
    """Of the stretches of steps that no person decided on, each ended by a decision or by its run."""
    most_between_checks: int | None

    def chance_of_clean_run(self, steps: int) -> tuple[float, float, float] | None:
        """The chance, with the low and high end of its range, for drawing the curve."""
        if self.rate is None or self.rate_low is None or self.rate_high is None:
            return None
        return (1 - self.rate) ** steps, (1 - self.rate_high) ** steps, (1 - self.rate_low) ** steps


def reliability_of(calls: pl.DataFrame, faulted: pl.Series) -> Reliability:
    """`calls` are one period's. `faulted` are the ids of approvals that a later spot check would not have given."""
    causes = {
        "errors": pl.col("result") == "error",
        "edits": pl.col("decided") & (pl.col("outcome") == "edited"),
        "refusals": pl.col("pushback"),
        "spot_checks": pl.col("record_id").is_in(faulted.implode()),
    }
    steps = calls.filter((pl.col("result") != "not_run") | pl.col("pushback")).select(
        "thread_id", "decided", cause=pl.coalesce(pl.when(holds).then(pl.lit(name)) for name, holds in causes.items())
    )
    by_cause, total = dict(steps["cause"].value_counts().rows()), steps.height
    corrected = steps["cause"].count()
    rate, low, high = share_and_range(corrected, total) if total >= LEAST_STEPS else (None, None, None)
    predicted = {"predicted": rate, "predicted_low": high, "predicted_high": low}
    length = pl.col("length")
    # A logged call that names no thread is a step, but of no run that can be told.
    steps = steps.drop_nulls("thread_id")
    lengths = (
        steps.group_by("thread_id")
        .agg(length=pl.len(), is_clean=pl.col("cause").count() == 0)
        .group_by(band=pl.sum_horizontal(length >= start for start in _BANDS))
        .agg(
            *((1 - pl.lit(it, pl.Float64)).pow(length).mean().alias(name) for name, it in predicted.items()),
            least_steps=length.min(),
            most_steps=length.max(),
            mean_steps=length.mean(),
            runs=pl.len(),
            clean=pl.col("is_clean").sum(),
        )
        .with_columns(**share_with_bounds("observed", pl.col("clean"), pl.col("runs")))
        .sort("band")
        .drop("band")
    )
    stretches = steps.with_columns(checks=pl.col("decided").cum_sum(reverse=True).over("thread_id"))
    between = stretches.group_by("thread_id", "checks").agg(unchecked=(~pl.col("decided")).sum())
    median, most = between.select(pl.median("unchecked"), most=pl.max("unchecked")).row(0)
    return Reliability(
        steps=total,
        corrected=corrected,
        **{name: by_cause.get(name, 0) for name in causes},
        rate=rate,
        rate_low=low,
        rate_high=high,
        lengths=tuple(Length(**row) for row in lengths.to_dicts()),
        median_between_checks=median,
        most_between_checks=most,
    )

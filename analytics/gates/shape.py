"""The histogram of review time, and the humps that the eye sees in it. No verdict rests on them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oversight_health.analytics.frames import engine_for, with_queue
from oversight_health.analytics.gates.baselines import KEY, over_baseline
from oversight_health.analytics.gates.review_time import FEWEST_REVIEWS
from oversight_health.analytics.intervals import share
from oversight_health.analytics.periods import Period, by_period

Array = NDArray[np.float64]

# From about half a second to 12 days. At four bins a decade, times saved to whole seconds leave no bin empty.
_BINS_A_DECADE = 4
_BINS = np.arange(-1, 24)
# Each bin lends this share to either neighbour, which is enough to iron out a single odd bar.
_SMOOTHING = 0.15
# Of all reviews, in each hump.
_SMALLEST_HUMP = 0.1
# Between two humps the bars fall to this share of the lower, and by this many standard errors.
_DEEP_DIP, _DIP_ERRORS = 0.75, 2
# A hump is a quick one when it ends within about half a minute.
_QUICK_DIP_BIN = 5


def histogram_of(reviews: pl.DataFrame, periods: tuple[Period, ...], ends: pl.DataFrame) -> pl.DataFrame:
    """`count` and `baseline` in every `bin` of each period and gate that has a review, in that order."""
    bin_ = (pl.col("review_seconds").clip(0.1).log10() * _BINS_A_DECADE).floor().clip(int(_BINS[0]), int(_BINS[-1]))
    daily = (
        reviews.lazy()
        .group_by("day", "gate", bin=bin_.cast(pl.Int64))
        .len()
        .sort("day")
        .collect(engine=engine_for(reviews))
    )
    total = pl.col("len").sum()
    counts = with_queue(by_period(daily, periods)).group_by(*KEY, "bin").agg(count=total)
    baseline = over_baseline(with_queue(daily), ends, ["bin"], baseline=total)
    grid = counts.select(KEY).unique().join(pl.DataFrame({"bin": _BINS}, {"bin": pl.Int64}), how="cross")
    for part in (counts, baseline):
        grid = grid.join(part, on=[*KEY, "bin"], how="left", nulls_equal=True)
    return grid.with_columns(pl.col("count", "baseline").fill_null(0)).sort(*KEY, "bin")


def fit_shapes(histogram: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The histogram as `GateMeasures` describes it, and for each period and gate: `modes` (1, 2 for two or more, or
    0 with too few reviews) and `new_quick_hump`."""
    counts, earlier = (
        histogram[name].to_numpy().astype(np.float64).reshape(-1, len(_BINS)) for name in ("count", "baseline")
    )
    total = counts.sum(axis=1)
    curve = _smoothed(counts)
    dips = _dips(counts)
    # A hump is new when the reviews up to its dip are three times as common as they were, and a tenth of all more.
    now, before = _shares_up_to(counts), _shares_up_to(earlier)
    is_new = (now >= 3 * before) & (now - before >= _SMALLEST_HUMP) & (_BINS <= _QUICK_DIP_BIN)
    enough, had_enough = total >= FEWEST_REVIEWS, earlier.sum(axis=1) >= FEWEST_REVIEWS

    count, baseline = pl.col("count"), pl.col("baseline")
    drawn = histogram.select(
        *KEY,
        "count",
        low_seconds=10 ** (pl.col("bin") / _BINS_A_DECADE),
        high_seconds=10 ** ((pl.col("bin") + 1) / _BINS_A_DECADE),
        share=share(count, count.sum().over(KEY)),
        baseline_share=share(baseline, baseline.sum().over(KEY)),
        fitted_share=pl.when(count.sum().over(KEY) >= FEWEST_REVIEWS).then(
            pl.Series((curve / total[:, None]).ravel()).round(6)
        ),
    )
    shapes = histogram.gather_every(len(_BINS)).select(
        *KEY,
        modes=pl.Series(np.where(enough, 1 + dips.any(axis=1), 0), dtype=pl.Int64),
        new_quick_hump=pl.Series(enough & had_enough & (dips & is_new).any(axis=1), dtype=pl.Boolean),
    )
    return drawn, shapes


def _smoothed(counts: Array) -> Array:
    padded = np.pad(counts, ((0, 0), (1, 1)), mode="edge")
    return np.asarray(_SMOOTHING * (padded[:, :-2] + padded[:, 2:]) + (1 - 2 * _SMOOTHING) * counts)


def _dips(counts: Array) -> NDArray[np.bool_]:
    """Which bins lie well below a bar on either side of them, with a hump's worth of reviews on each."""
    left = np.maximum.accumulate(counts, axis=1)
    right = np.maximum.accumulate(counts[:, ::-1], axis=1)[:, ::-1]
    lower = np.minimum(left, right)
    beyond_chance = lower - counts > _DIP_ERRORS * np.sqrt(lower + counts)
    smaller_side = np.minimum(_shares_up_to(counts), _shares_up_to(counts[:, ::-1])[:, ::-1])
    return np.asarray((counts <= _DEEP_DIP * lower) & beyond_chance & (smaller_side >= _SMALLEST_HUMP))


def _shares_up_to(counts: Array) -> Array:
    return np.asarray(counts.cumsum(axis=1) / counts.sum(axis=1, keepdims=True).clip(1))

"""The histogram of review time, and whether one hump or two describe it. No verdict rests on this fit."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import ndtr

from oversight_health.analytics.gates.review_time import FEWEST_REVIEWS
from oversight_health.analytics.gates.windows import KEY, over_baseline
from oversight_health.analytics.intervals import share
from oversight_health.analytics.periods import Period, by_period
from oversight_health.analytics.scope import with_queue

Array = NDArray[np.float64]

# From about half a second to 12 days. At four bins a decade, times saved to whole seconds leave no bin empty.
_BINS_A_DECADE = 4
_BINS = np.arange(-1, 24)
_EDGES = np.append(_BINS - 0.5, _BINS[-1] + 0.5)
# The outer bins hold everything beyond them.
_OPEN_EDGES = np.concatenate([[-np.inf], _EDGES[1:-1], [np.inf]])
_ROUNDS = 60
# In bins. A narrower hump would fit a single bin perfectly and mean nothing.
_NARROWEST = 0.6
_SMALLEST_HUMP = 0.1


def histogram_of(reviews: pl.DataFrame, periods: tuple[Period, ...], ends: pl.DataFrame) -> pl.DataFrame:
    """`count` and `baseline` in every `bin` of each period and gate that has a review, in that order."""
    bin_ = (pl.col("review_seconds").clip(0.1).log10() * _BINS_A_DECADE).floor().clip(int(_BINS[0]), int(_BINS[-1]))
    daily = reviews.lazy().group_by("day", "gate", bin=bin_.cast(pl.Int64)).len().sort("day").collect()
    total = pl.col("len").sum()
    counts = with_queue(by_period(daily, periods)).group_by(*KEY, "bin").agg(count=total).collect()
    baseline = over_baseline(with_queue(daily.lazy()).collect(), ends, "bin", baseline=total)
    grid = counts.select(KEY).unique().join(pl.DataFrame({"bin": _BINS}, {"bin": pl.Int64}), how="cross")
    for part in (counts, baseline):
        grid = grid.join(part, on=[*KEY, "bin"], how="left", nulls_equal=True)
    return grid.with_columns(pl.col("count", "baseline").fill_null(0)).sort(*KEY, "bin")


def fit_shapes(histogram: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The histogram as `GateMeasures` describes it, and each period's and gate's `modes` (1, 2, or 0 with too few).

    Two modes need a two-part log-normal mixture that wins on BIC, has a dip, and puts a tenth in each part.
    """
    counts = histogram["count"].to_numpy().astype(np.float64).reshape(-1, len(_BINS))
    total = counts.sum(axis=1)
    one = _humps(counts[:, None, :]).sum(axis=1)
    halves = _split_in_two(counts)
    parts = _humps(halves)
    two = parts.sum(axis=1)
    gain = 2 * (counts * np.log(two / one)).sum(axis=1) - 3 * np.log(total)
    bimodal = (gain > 0) & _has_dip(halves) & (parts.sum(axis=2).min(axis=1) >= _SMALLEST_HUMP)

    count, baseline = pl.col("count"), pl.col("baseline")
    fitted = pl.Series(np.where(bimodal[:, None], two, one).ravel()).round(6)
    drawn = histogram.select(
        *KEY,
        "count",
        low_seconds=10 ** (pl.col("bin") / _BINS_A_DECADE),
        high_seconds=10 ** ((pl.col("bin") + 1) / _BINS_A_DECADE),
        share=share(count, count.sum().over(KEY)),
        baseline_share=share(baseline, baseline.sum().over(KEY)),
        fitted_share=pl.when(count.sum().over(KEY) >= FEWEST_REVIEWS).then(fitted),
    )
    modes = np.where(total >= FEWEST_REVIEWS, 1 + bimodal, 0)
    return drawn, histogram.gather_every(len(_BINS)).select(KEY).with_columns(modes=pl.Series(modes, dtype=pl.Int64))


def _split_in_two(counts: Array) -> Array:
    """Expectation-maximisation on the bins, for every histogram at once, starting from a split at the mean."""
    mean = (counts * _BINS).sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
    membership = np.stack([mean >= _BINS, mean < _BINS], axis=1) + 1e-6
    for _ in range(_ROUNDS - 1):
        parts = _humps(counts[:, None, :] * membership)
        membership = parts / parts.sum(axis=1, keepdims=True)
    return np.asarray(counts[:, None, :] * membership)


def _has_dip(halves: Array) -> NDArray[np.bool_]:
    """Whether the two curves together fall and then rise again. A tail piled into an outer bin is no rise."""
    slope = np.diff(_humps(halves, _EDGES).sum(axis=1).round(9))
    has_fallen = np.logical_or.accumulate(slope < 0, axis=1)
    return np.asarray((has_fallen & (slope > 0)).any(axis=1))


def _humps(counts: Array, edges: Array = _OPEN_EDGES) -> Array:
    """The share that a normal curve fitted to each part's counts gives each bin. Axes: histogram, part, bin."""
    size = counts.sum(axis=2, keepdims=True) + 1e-12
    mean = (counts * _BINS).sum(axis=2, keepdims=True) / size
    spread = np.sqrt((counts * (_BINS - mean) ** 2).sum(axis=2, keepdims=True) / size).clip(_NARROWEST)
    shares = np.diff(ndtr((edges - mean) / spread))
    return np.asarray(shares * size / size.sum(axis=1, keepdims=True) + 1e-12)

"""Review time: what is typical, how that stands against the gate's baseline, and the humps in its histogram.

No verdict rests on the humps.
"""

from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oversight_health.analytics.frames import engine_for, with_queue
from oversight_health.analytics.gates.baselines import KEY, over_baseline
from oversight_health.analytics.intervals import median_high, median_low, share
from oversight_health.analytics.periods import Period, by_period, each_period
from oversight_health.analytics.timing import TYPICAL_WORDS

COLLAPSE_FACTOR = 3
FEWEST_REVIEWS = 20
# Real decision time grows about as this power of a request's length.
_LENGTH_POWER = 0.4
_SHORTEST_SECONDS = 0.25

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


def reviews_of(decisions: pl.DataFrame) -> pl.DataFrame:
    """One row per answer that has a review time. `pace` is that time as if the request were of typical length."""
    length = (pl.col("review_words").fill_null(TYPICAL_WORDS).clip(1) / TYPICAL_WORDS) ** _LENGTH_POWER
    return (
        decisions.lazy()
        .filter("leads_answer", pl.col("review_seconds").is_not_null())
        .select(
            *("day", "gate", "review_seconds", "reading_seconds", "skim_seconds", "pushback", "let_through"),
            pace=pl.col("review_seconds").clip(_SHORTEST_SECONDS) / length,
            opened=pl.col("open_seconds").is_not_null(),
            named=pl.col("approver").is_not_null(),
        )
        .collect(engine=engine_for(decisions))
    )


def medians(decisions: pl.DataFrame, reviews: pl.DataFrame, periods: tuple[Period, ...]) -> pl.DataFrame:
    """`median_wait_seconds`, `median_review_seconds` with its bounds, and the median reading and skimming times."""
    review = pl.col("review_seconds")
    waits = each_period(decisions, periods, partial(_by_gate, median_wait_seconds=pl.median("wait_seconds")))
    times = partial(
        _by_gate,
        reading_seconds=pl.median("reading_seconds"),
        skim_seconds=pl.median("skim_seconds"),
        median_review_seconds=review.median(),
        review_time_low=median_low(review),
        review_time_high=median_high(review),
    )
    return waits.join(each_period(reviews, periods, times), on=KEY, how="left", nulls_equal=True)


def against_baseline(reviews: pl.DataFrame, periods: tuple[Period, ...], ends: pl.DataFrame) -> pl.DataFrame:
    """Each review against its own gate's baseline, so that a shift to shorter requests or quicker gates is no collapse.

    `compared` reviews have a baseline, `quicker` of them are under its lower bound, and `pace_ratio` is their median
    pace over the baseline's. `cut_short` counts the approvals that took a third of the usual time or less, and less
    than reading takes; their median is `cut_short_seconds`, and `usually_cut_short` their share in the baseline.
    """
    # A rule that takes the easy requests away changes the mix, so only those that it still asks about are compared.
    pace, reviews = pl.col("pace"), reviews.filter(~pl.col("let_through"))

    def is_cut_short(usual: pl.Expr) -> pl.Expr:
        under_reading = pl.col("review_seconds") < pl.col("reading_seconds")
        return (pace * COLLAPSE_FACTOR <= usual) & under_reading & ~pl.col("pushback")

    recorded = {"opened": pl.col("opened").mean(), "named": pl.col("named").mean()}
    baseline = over_baseline(
        reviews,
        ends,
        (),
        count=pl.len(),
        usual=pace.median(),
        usual_low=median_low(pace),
        usual_millionths=is_cut_short(pace.median()).sum().cast(pl.Int64) * 1_000_000 // pl.len(),
        **{f"usually_{name}": share for name, share in recorded.items()},
    )
    # Starting to record time on screen or names shortens review times, though nobody got any quicker.
    alike = [pl.col(name) - pl.col(f"usually_{name}") < 0.25 for name in recorded]
    now = by_period(reviews, periods).lazy().group_by(KEY).agg(**recorded).collect(engine=engine_for(reviews))
    comparable = now.join(baseline, on=KEY).filter(*alike, pl.col("count") >= FEWEST_REVIEWS)

    def compare(rows: pl.LazyFrame) -> pl.LazyFrame:
        return _by_gate(
            rows.join(comparable.lazy(), on=KEY),
            quicker=(pace < pl.col("usual_low")).sum(),
            pace_ratio=(pace / pl.col("usual")).median(),
            compared=pl.len(),
            cut_short=is_cut_short(pl.col("usual")).sum(),
            cut_short_seconds=pl.col("review_seconds").filter(is_cut_short(pl.col("usual"))).median(),
            # Summed in whole millionths, because a sum of floats depends on the order of its terms.
            usually_cut_short=(pl.sum("usual_millionths") // pl.len() / 1e6).round(6),
        )

    return each_period(reviews, periods, compare)


def _by_gate(rows: pl.LazyFrame, **figures: pl.Expr) -> pl.LazyFrame:
    """The figures of one period's rows for each gate, and for the whole queue."""
    gates = (pl.col("gate"), pl.lit(None, pl.String))
    return pl.concat(rows.group_by(gate=gate).agg(pl.first("period"), **figures) for gate in gates)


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

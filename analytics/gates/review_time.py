"""Typical review time, and how it stands against the gate's baseline."""

from functools import partial

import polars as pl

from oversight_health.analytics.frames import engine_for
from oversight_health.analytics.gates.baselines import KEY, over_baseline
from oversight_health.analytics.intervals import median_high, median_low
from oversight_health.analytics.periods import Period, by_period, each_period
from oversight_health.analytics.timing import TYPICAL_WORDS

COLLAPSE_FACTOR = 3
FEWEST_REVIEWS = 20
# Real decision time grows about as this power of a request's length.
_LENGTH_POWER = 0.4
_SHORTEST_SECONDS = 0.25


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
